/* Turns the state into a routing plan and has a worker solve it. */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/plan/routing/input.h"

/* Calls back with the solved plan, which the callee frees, or NULL if there is no switch. */
struct router *router_new(struct subnet *subnet,
			  void (*solved)(void *context, struct route_plan *plan), void *context);
void router_free(struct router *router);

/* It replaces any that is under way. The callback comes after this has returned. */
void router_start(struct router *router, enum route_goal goal);
/* The engine that made the last tables, or NULL. */
const char *router_engine(const struct router *router);
