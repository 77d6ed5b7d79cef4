/* Gives a mesh the routes that it lacks: the shortest that its turns allow. */
#pragma once

#include "sm/plan/routing/mesh/turns.h"

/*
 * Keeps each route that arrives by turns that may be taken, and sets the graph's load. Among ways
 * of one length a switch takes the channel of lowest `preference`, which may be NULL, and then the
 * least loaded path. `tree` is of spanning_tree.h, and needed only if turns can be refused.
 *
 * Returns false if what an unwritable switch holds cannot be fitted in, or on seeing a load that
 * balancing would not bring under `limit`. That may be NULL, and another thread may lower it.
 */
MUST_CHECK bool shortest_paths_fill(struct graph *graph, const uint32_t *preference,
				    const bool *tree, const _Atomic uint64_t *limit);
