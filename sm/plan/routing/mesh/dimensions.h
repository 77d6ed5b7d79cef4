/*
 * Preferences for dimension-order routing, which on a mesh, a hypercube or a HyperX is as even as
 * can be and has no credit loop. Each is an array by channel, to be freed: the lowest goes first,
 * and cables that run side by side are equal.
 */
#pragma once

#include "sm/plan/routing/graph.h"

/* By port_search_ordering_file, and then by port number. */
uint32_t *dimensions_by_port(const struct graph *graph, const struct route_plan *plan);

/* By the dimensions that the cabling shows, whichever ports it uses, and then by port number. */
uint32_t *dimensions_by_cabling(const struct graph *graph);
