/*
 * Preferences for dimension-order routing, which on a mesh, a hypercube or a HyperX is as even as
 * can be and has no credit loop. Each is an array by channel, to be freed: the lowest goes first,
 * and cables that run side by side are equal.
 */
#pragma once

#include "sm/plan/routing/graph.h"

/* By port_search_ordering_file, and then by port number. */
uint32_t *dimensions_by_port(const struct graph *graph, const struct route_plan *plan);

struct dimensions {
	uint32_t *preference;
	bool is_product; /* of two or more rings or rows, as a torus is and a dragonfly is not */
};

/* By the dimensions that the cabling shows, whichever ports it uses, and then by port number. */
struct dimensions dimensions_by_cabling(const struct graph *graph);

/* Of one of its preferences. */
static inline uint32_t dimension_of(uint32_t preference)
{
	return preference / PORT_VALUES;
}
