/*
 * A routing problem, read from the state a slice at a time. The state may change between slices:
 * the problem is then out of date, but still whole and connected.
 */
#pragma once

#include "sm/routing/problem.h"
#include "sm/sweep/subnet.h"

/* Of the switches that have a LID and are joined to our port. */
struct draft *draft_new(const struct subnet *subnet, bool rebalance);
/* Returns true once there is nothing left to read. */
bool draft_read_more(struct draft *draft);
/* Frees the draft, complete or not. The problem has yet to be sorted. */
struct route_problem *draft_end(struct draft *draft);
