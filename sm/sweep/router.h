/* Turns the state into a routing plan and has a worker solve it. */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/plan/routing/input.h"

struct router_events {
	void *context;
	/* The plan lasts until the next router_start. It is NULL if there is no switch. */
	void (*solved)(void *context, const struct route_plan *plan);
	/* Hosts have stopped arriving, and ROUTE_EVEN_OUT may find better routes for them all. */
	void (*became_uneven)(void *context);
};

/* Literals that tell of the last tables, as in struct route_plan. Each may be NULL. */
struct routing_summary {
	const char *engine, *method, *vl_shortage;
	bool is_fat_tree, is_ordered, would_be_ordered, depends_on_vls;
	bool keeps_routes; /* they were made only for hosts that came or went */
};

struct router *router_new(struct subnet *subnet, const struct router_events *events);
void router_free(struct router *router);

/* It replaces any that is under way. The callback comes after this has returned. */
void router_start(struct router *router, enum route_goal goal);
/* One that is being made, or the last that was. */
bool router_has_plan(const struct router *router);
struct routing_summary router_summary(const struct router *router);
