#include "sm/plan/routing/mesh/turns.h"

bool turns_may_change_vl(const struct turns *turns, struct turn turn)
{
	return turns->plan->has_spare_vls &&
	       (!turns->graph->vertices[turn.at].held || route_plan_changes_vl(turns->plan, turn));
}

bool turns_take(struct turns *turns, struct turn turn, bool is_last)
{
	if (!turns->order || (is_last && turns_may_change_vl(turns, turn)))
		return true;
	if (turns->graph->vertices[turn.at].held && route_plan_changes_vl(turns->plan, turn))
		return false;
	return channel_order_admit(turns->order, turn);
}

static bool take_between(struct turns *turns, uint32_t in, uint32_t out,
			 const struct destination *to)
{
	return turns_take(turns, graph_turn(turns->graph, in, out),
			  graph_far(turns->graph, out) == to->home);
}

bool turns_send(struct turns *turns, uint32_t out, const struct destination *to)
{
	const struct graph *graph = turns->graph;
	uint32_t far = graph_far(graph, out);

	if (!turns->order)
		return true;
	if (far != to->home && !take_between(turns, out, graph_route(graph, far, to->lid), to))
		return false;
	EACH_CHANNEL(side, graph, graph_near(graph, out)) {
		uint32_t in = graph->channels[side].back;

		if (graph->vertices[graph_far(graph, side)].lft[to->lid] ==
			    graph->channels[in].port &&
		    !take_between(turns, in, out, to))
			return false;
	}
	return true;
}
