/*
 * While tables are rewritten, a packet may take an old entry and then a new one. Such a mixture has
 * no credit loop as long as the new plan allows every turn that packets between hosts take. So an
 * entry waits for the neighbours that would be sent into a forbidden turn, and where the old routes
 * take one already, the log says so.
 */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/plan/routing/plan.h"

/* One for each plan that is written. */
struct turn_guard {
	struct subnet *subnet;
	const struct route_plan *plan;
	bool has_held_back, is_lifted, has_warned;
};

struct lft_change {
	const struct node *node;
	uint32_t at; /* its index in the plan */
	uint16_t lid;
	uint16_t planned_lid; /* the one whose routes it follows */
	uint8_t old, port;
};

/* Whether the entry may be written now. Takes the work that it does from `budget`. */
bool turn_guard_allows(struct turn_guard *guard, const struct lft_change *change, int *budget);
/* Nothing else can be written. Returns whether it has held entries back, which it then stops. */
bool turn_guard_lift(struct turn_guard *guard);
void turn_guard_warn(struct turn_guard *guard, const char *why);
