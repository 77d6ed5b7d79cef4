/* Evens out the load that damage or an uneven fabric leaves, by moving routes off busy channels. */
#pragma once

#include "sm/plan/routing/trace.h"

/* A LID whose routes were just chosen, and so may still change. */
struct open_routes {
	const struct destination *to;
	uint8_t *kept; /* a bit for each switch whose route must stay; NULL if there is none */
};

static inline bool open_routes_keep(const struct open_routes *open, uint32_t at)
{
	return open->kept && open->kept[at / 8] >> at % 8 & 1;
}

/* No route gets longer. `open` holds struct open_routes. */
void relieve(struct graph *graph, const GArray *open);
