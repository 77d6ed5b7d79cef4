/*
 * The LIDs that a mesh is routed for. In a large one they are a few of each switch, and the others
 * take the same routes: there are destinations enough to even out the load without them.
 */
#pragma once

#include "sm/plan/routing/graph.h"

struct sample {
	/* A view with those alone, renumbered. Each weighs for the hosts that follow it. */
	struct graph *graph;
	uint16_t *followed; /* by LID of the whole: a LID of the sample, or zero if unused */
};

/* With at least so many LIDs of each switch that has them. */
struct sample *sample_for_fresh_routes(const struct graph *whole, uint32_t least);
/* A LID follows only one whose routes it has already. An unwritable switch holds its lft. */
struct sample *sample_of_routes(const struct graph *whole);
void sample_free(struct sample *sample);

/* Gives the whole the routes and the load of the sample's graph, or of a copy of that. */
void sample_extend(const struct sample *sample, const struct graph *routed, struct graph *whole);
