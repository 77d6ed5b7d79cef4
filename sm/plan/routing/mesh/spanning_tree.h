/*
 * One tree, all of whose turns are in the order of the channels. Multicast keeps to it, and so adds
 * no credit loop to unicast. It is also a way from any switch to any other that is always allowed.
 *
 * A tree is an array by channel, to be freed, that is true for both directions of each branch.
 */
#pragma once

#include "sm/plan/routing/mesh/turns.h"

/* What is left of the one that the plan's switches have. */
bool *spanning_tree_installed(const struct graph *graph, const struct route_plan *plan);
/* The routes to a LID. */
bool *spanning_tree_of_routes(const struct graph *graph, uint16_t lid);

/* Takes the turns between its branches, and drops any branch that they would close a loop with. */
void spanning_tree_reserve(bool *tree, struct turns *turns);
/* Joins its parts by branches whose turns can be taken. Returns whether it is then whole. */
bool spanning_tree_complete(bool *tree, struct turns *turns);
/* Makes leaves of the switches that take no Set, where the others have a way round them. */
void spanning_tree_bypass_unwritable(bool *tree, struct turns *turns);

/* Sets each switch's channel towards the root, and lists them all, to be freed, from there out. */
uint32_t *spanning_tree_walk(const bool *tree, const struct graph *graph, uint32_t root,
			     uint32_t *towards);
