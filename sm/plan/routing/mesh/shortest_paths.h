/* Gives a mesh the routes that it lacks: the shortest that its turns allow. */
#pragma once

#include "sm/plan/routing/mesh/turns.h"

struct path_policy {
	/* Of dimensions.h, or NULL. Among ways of one length it comes before the load. */
	const uint32_t *preference;
	/* A route goes the long way round a ring sooner than back to an earlier dimension. */
	bool keeps_dimension_order;
};

#define PATHS_BY_LOAD ((struct path_policy){ 0 })

/*
 * Keeps each route that arrives by turns that may be taken, and sets the graph's load. `tree` is of
 * spanning_tree.h, and needed only if turns can be refused.
 *
 * Returns false if what an unwritable switch holds cannot be fitted in, or on seeing a load that
 * balancing would not bring under `limit`. That may be NULL, and another thread may lower it.
 */
MUST_CHECK bool shortest_paths_fill(struct graph *graph, struct path_policy policy,
				    const bool *tree, const _Atomic uint64_t *limit);
