/*
 * Which turns the routes of a mesh may take. A switch picks a packet's VL by its input and output
 * ports, so a turn onto a route's last link between switches can have a VL of its own. Packets on
 * that VL wait only for a host, and so need no place in the order of the channels.
 */
#pragma once

#include "sm/plan/routing/graph.h"
#include "sm/plan/routing/mesh/channel_order.h"

struct turns {
	const struct graph *graph;
	const struct route_plan *plan;
	struct channel_order *order; /* NULL: any turn will do */
};

/* Whether the switch has the last-hop VL on this turn, or can be given it. */
bool turns_may_change_vl(const struct turns *turns, struct turn turn);

/* These two return whether routes may go this way, and if so see to it that they still may. */
bool turns_take(struct turns *turns, struct turn turn, bool is_last);
/* The turn at the next switch, and those here of the neighbours that send the LID to this one. */
bool turns_send(struct turns *turns, uint32_t out, const struct destination *to);
