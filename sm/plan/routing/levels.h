/* Ways to sort the switches into levels. After one that fails, take another. */
#pragma once

#include "sm/plan/routing/graph.h"

/* The tiers of a fat tree, which may be uneven, damaged, or have a few hosts on its spines. */
MUST_CHECK bool levels_of_fat_tree(struct graph *graph);

/*
 * Groups of leaves and spines, with cables between the spines of most pairs of groups. With the
 * spines on top, up/down allows each path that climbs, crosses to another group, and descends.
 */
MUST_CHECK bool levels_of_dragonfly_plus(struct graph *graph);

/*
 * Whether nine in ten hosts are below the top, and as many pairs of them have a common ancestor or,
 * in a Dragonfly+, a cable between their groups. Up/down sends the other pairs far round.
 */
bool levels_join_most_hosts(const struct graph *graph);

/* By distance from the switches whose `distance` is 0. It overwrites the others' FAR_AWAY. */
void levels_below_roots(struct graph *graph, uint32_t *distance);

/* By distance from the switch that is nearest to the hosts. */
void levels_below_centre(struct graph *graph);

/* By distance from the switches that have hosts, which are lowest, unless all have. */
void levels_above_hosts(struct graph *graph);

/* By the number of channels that it takes to climb to the first switch of an order. */
void levels_by_order(struct graph *graph, const uint32_t *order);
