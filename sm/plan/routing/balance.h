/* Evens out the load that damage or an uneven fabric leaves, by moving routes off busy channels. */
#pragma once

#include "sm/plan/routing/trace.h"

/* Balancing seldom divides the load on the busiest link by more. */
#define MOST_RELIEF 3

/* A LID whose routes were just chosen, and so may still change. */
struct new_routes {
	const struct destination *to;
	uint8_t *chosen; /* a bit for each switch whose route is new; NULL if all are */
};

/* An array of them, which frees each `chosen`. */
GArray *new_routes_array(void);

static inline bool new_routes_keep(const struct new_routes *movable, uint32_t at)
{
	return movable->chosen && !(movable->chosen[at / 8] >> at % 8 & 1);
}

/* No route gets longer. `movable` holds struct new_routes. */
void balance_routes(struct graph *graph, const GArray *movable);
/* Those whose entries differ from those of another view. */
void balance_changed_routes(struct graph *graph, const struct graph *before);
/* Those in use too. */
void balance_all_routes(struct graph *graph);
