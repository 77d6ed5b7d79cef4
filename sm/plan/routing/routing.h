/* Unicast routing: a pure function from a graph to forwarding tables, fit to run on a worker. */
#pragma once

#include "sm/plan/routing/plan.h"

/* The same plan always gives the same tables, and solving the result again changes nothing. */
void route_solve(struct route_plan *plan);
/* Gives only `flaw` and `heaviest_link`, of the tables as they are. It may spoil them. */
void route_judge(struct route_plan *plan);
/* Gives only `flaw`: a credit loop that needs both the multicast trees and the routes. */
void route_judge_trees(struct route_plan *plan);
