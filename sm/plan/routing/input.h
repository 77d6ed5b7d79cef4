/*
 * Copies the topology, LIDs and LFTs from the state into a route_plan, a slice at a time. If the
 * state changes between slices the plan is out of date, but still whole and connected.
 */
#pragma once

#include "sm/model/state.h"
#include "sm/plan/routing/plan.h"

enum route_goal {
	ROUTE_REPAIR,
	ROUTE_REPAIR_AT_ONCE, /* a slow switch counts as unwritable, so that no route waits for it
			       */
	ROUTE_EVEN_OUT,
	ROUTE_REBALANCE,
	ROUTE_ADOPT, /* the same, unless what another SM left is nearly as good */
	ROUTE_JUDGE_TREES,
};

/* Of the switches that have a LID and are joined to our port. */
struct route_input *route_input_new(const struct config *config, const struct state *state,
				    const struct port *own, enum route_goal goal);
/*
 * Optional, before the first read. Frees an earlier plan but reuses its tables' memory: on a large
 * fabric, the page faults of new memory take ten times as long as the copy.
 */
void route_input_recycle(struct route_input *input, struct route_plan *earlier);
/* Returns true once there is nothing left to read. */
bool route_input_read_more(struct route_input *input);
/* Frees the input, complete or not. The plan needs route_plan_sort before it is solved. */
struct route_plan *route_input_end(struct route_input *input);
