/*
 * In a fat tree, all routes to a host meet at one top switch and share one path down from it, and
 * neighbouring hosts take the top switches in turn. On a whole tree that is D-mod-k routing, under
 * which no two flows of a shift pattern share a link; but it needs no regular numbering.
 */
#pragma once

#include "sm/plan/routing/graph.h"

struct dmodk;

/*
 * Takes the graph's load as paths that are already given out. Hosts are numbered as they come or,
 * given level_index_new's array, by where they are plugged in: then those that are switched on one
 * at a time end up as if they had all been there from the start.
 */
struct dmodk *dmodk_new(const struct graph *graph, const uint32_t *level_index);
void dmodk_free(struct dmodk *dmodk);

/* By switch: the channel that it should take to one more host, or NO_CHANNEL. */
const uint32_t *dmodk_route(struct dmodk *dmodk, const struct destination *to);
