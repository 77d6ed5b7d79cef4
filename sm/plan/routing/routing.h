/* Unicast routing: a pure function from a graph to forwarding tables, fit to run on a worker. */
#pragma once

#include "sm/plan/routing/plan.h"

/* The same plan always gives the same tables, and solving the result again changes nothing. */
void route_solve(struct route_plan *plan);
