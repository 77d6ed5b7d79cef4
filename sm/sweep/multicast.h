/*
 * Keeps the switches' multicast tables in step with the groups, by watching the state. Nobody waits
 * for it: changes are merged, and one pass writes the blocks that differ.
 */
#pragma once

#include "sm/sweep/router.h"

/* Calls back when it has found a credit loop that no move of a tree mends. */
struct multicast *multicast_new(struct subnet *subnet, void (*loop_remains)(void *context),
				void *context);
void multicast_free(struct multicast *multicast);

/* Switches, links or routes have changed. Branches that still work are kept, unless `afresh`. */
void multicast_replan_all(struct multicast *multicast, bool afresh);
/* The passes that follow a change of the links between switches are over. */
bool multicast_is_repaired(const struct multicast *multicast);
/* A switch, if writes have failed ever since before then. */
const struct node *multicast_failing_switch(const struct multicast *multicast, uint64_t before_us);
/* Has the trees checked for credit loops with them. */
void multicast_routes_changed(struct multicast *multicast, struct routing_summary routes);
