/*
 * In a fat tree, all routes to a host meet at one top switch and share one path down from it, and
 * neighbouring hosts take the top switches in turn. On a whole tree that is D-mod-k routing, under
 * which no two flows of a shift pattern share a link; but it needs no regular numbering.
 */
#pragma once

#include "sm/plan/routing/graph.h"

struct funnel;

/*
 * Takes the graph's load as paths that are already given out. Hosts are numbered as they come or,
 * given the places from places_new, by where they are plugged in: then those that
 * are switched on one at a time end up as if they had all been there from the start.
 */
struct funnel *funnel_new(const struct graph *graph, const uint32_t *place);
void funnel_free(struct funnel *funnel);

/* By switch: the channel that it should take to one more host, or NO_CHANNEL. */
const uint32_t *funnel_lay(struct funnel *funnel, const struct destination *to);
