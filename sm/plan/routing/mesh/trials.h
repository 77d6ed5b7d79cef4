/* Fresh routes for a mesh, each set in tables of its own, so that two can be tried at once. */
#pragma once

#include "sm/plan/routing/mesh/dimensions.h"
#include "sm/plan/routing/mesh/ordered_links.h"

/* These two return the routes and their turns, on a view of `graph`, or NULL if they have none. */
struct ordered_links *trials_by_preference(const struct graph *graph, const struct route_plan *plan,
					   const uint32_t *preference);
/*
 * The best of the shortest paths by `dimensions` and by load, if its busiest link is under
 * `limit`. They begin with the tree and turns of `in_force`, unless that is NULL.
 */
struct ordered_links *trials_best(const struct graph *graph, const struct route_plan *plan,
				  struct dimensions dimensions,
				  const struct ordered_links *in_force, uint64_t limit);
