/* The shortest up/down paths from every switch to 64 homes at once, with a bit for each. */
#pragma once

#include "sm/plan/routing/graph.h"

enum {
	WAVEFRONT_HOMES = 64
};

/* A switch, and the homes that are at one distance from it. */
struct arrival {
	uint32_t at;
	uint64_t homes;
};

struct wavefront {
	const struct graph *graph;
	GArray *arrivals;   /* the nearest first, without the homes themselves */
	uint64_t *leads_to; /* by channel: the homes that it brings a hop nearer */

	uint64_t *descends, *climbs; /* by switch: the homes to which it has such a way */
	uint64_t *reached, *next;
};

struct wavefront *wavefront_new(const struct graph *graph);
void wavefront_free(struct wavefront *wavefront);

void wavefront_spread(struct wavefront *wavefront, const uint32_t *homes, unsigned count);
