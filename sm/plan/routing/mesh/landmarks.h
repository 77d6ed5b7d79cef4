/*
 * A reachability index of the channel dependency graph: which of a few channels, the landmarks,
 * each channel leads to and follows from. What it says stays true while turns are only added.
 */
#pragma once

#include "sm/base/port_mask.h"

struct turn_graph {
	uint32_t size;
	const struct port_mask
		*turns;		     /* by channel: the ports by which they leave the next switch */
	const uint32_t *first_after; /* by channel: the one at port 0 of that switch */
};

/* `sorted` has all the channels, in an order under which each turn rises. */
struct landmarks *landmarks_new(const struct turn_graph *graph, const uint32_t *sorted);
void landmarks_free(struct landmarks *landmarks);

/* Whether turns lead from one channel to the other by way of a landmark. */
bool landmarks_show_path(const struct landmarks *landmarks, uint32_t from, uint32_t to);
