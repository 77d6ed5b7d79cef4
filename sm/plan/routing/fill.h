/*
 * Chooses the routes that the tables lack. Both functions return the sum of
 * next_hops_weigh_stranded, which is zero if all switches are writable.
 */
#pragma once

#include "sm/plan/routing/dead_ends.h"

/* Replaces whatever the tables hold, and leaves the graph's load set. */
uint64_t fill_afresh(struct graph *graph);

/* Keeps every route that the tables hold. The dead ends are pruned, and the load is set. */
uint64_t fill_gaps(struct graph *graph, const struct dead_ends *ends);
