/*
 * A set of turns that closes no credit loop, and an order of the channels under which each of them
 * rises. Up/down is one such set. A mesh has better ones, and this grows any of them turn by turn.
 * It knows every cable of the plan, since one that new routes avoid still carries the old.
 */
#pragma once

#include "sm/plan/routing/plan.h"

struct channel_order *channel_order_new(const struct route_plan *plan);
/* Into a new order of the same plan. */
void channel_order_copy(struct channel_order *to, const struct channel_order *from);
void channel_order_free(struct channel_order *order);

/* Ranks the channels so that most of these turns rise, and their admission needs no search. */
void channel_order_prepare(struct channel_order *order, const struct turn *turns, uint32_t count);

/*
 * Adds the turn unless it would close a loop. Returns whether the set has it. A dense mesh has
 * millions of turns, so after much searching the ranks are final, and one that falls is refused.
 */
bool channel_order_admit(struct channel_order *order, struct turn turn);
bool channel_order_has(const struct channel_order *order, struct turn turn);
/* Turns that were refused are tried again afterwards. */
void channel_order_revoke(struct channel_order *order, struct turn turn);

/* Gives each link of the plan a rank of its own. */
void channel_order_describe(const struct channel_order *order, struct route_plan *plan);
