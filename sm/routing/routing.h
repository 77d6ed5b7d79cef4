/* Unicast routing: a pure function from a graph to forwarding tables, fit to run on a worker. */
#pragma once

#include "sm/routing/problem.h"

/* The same problem always gives the same tables, and solving the result again changes nothing. */
void route_solve(struct route_problem *problem);
