/*
 * Credit loops are ruled out by one total order of the switches: no route passes a switch between
 * two that come before it. A channel to a later switch is "down", so routes go up, then down. Each
 * switch but the first has an earlier neighbour, so there is such a route between any two.
 *
 * An order is an array of switches, to be freed.
 */
#pragma once

#include "sm/plan/routing/cdg.h"

/* Where an order puts the unwritable switches. */
enum placement {
	AS_ANY_OTHER,
	BYPASSED, /* each writable switch has an earlier writable neighbour, if the cables allow */
	LAST,	  /* that too, and no route passes them but to switches that have no other way */
};

/* In a fat tree it allows the paths that climb the levels and then descend them. */
uint32_t *updn_order_by_levels(const struct graph *graph, enum placement placement);

/* By distance from a root. */
uint32_t *updn_order_below(const struct graph *graph, uint32_t root);

/* Whether, by these ranks, each switch but one has an earlier neighbour. */
bool updn_order_is_connected(const struct graph *graph, const uint32_t *ranks);

/* Changes an order so that it allows the CDG's turns. Returns false if some remain forbidden. */
bool updn_order_fit(const struct graph *graph, uint32_t *order, const struct cdg *cdg);

/* How many switches of a tree come after most of their children, and so can join few of them. */
uint32_t updn_order_count_wasted(const struct graph *graph, const uint32_t *order);

/* Marks the down channels. With no order there are none, and any route is allowed. */
void updn_order_impose(struct graph *graph, const uint32_t *order);
