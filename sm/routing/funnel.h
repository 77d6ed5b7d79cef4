/*
 * In a fat tree, all routes to a host meet at one top switch and share one path down from it, and
 * neighbouring hosts take the top switches in turn. On a whole tree that is D-mod-k routing, under
 * which no two flows of a shift pattern share a link; but it needs no regular numbering.
 */
#pragma once

#include "sm/routing/graph.h"

struct funnel;

/* Takes the graph's present load as paths that are already given out. */
struct funnel *funnel_new(const struct graph *graph);
void funnel_free(struct funnel *funnel);

/* By switch: the channel that it should take to one more host on `home`, or NO_CHANNEL. */
const uint32_t *funnel_lay(struct funnel *funnel, uint32_t home);
