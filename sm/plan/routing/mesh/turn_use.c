#include "sm/plan/routing/mesh/turn_use.h"

#include "sm/plan/routing/trace.h"

/* A pair of hosts counts for more than the routes of switches, which carry next to nothing. */
#define HOST_WEIGHT 64

static void lower(uint32_t *lightness, uint32_t weight)
{
	*lightness -= MIN(*lightness, weight);
}

static void weigh_turns_to(void *context, struct trace *trace, const struct destination *to)
{
	const struct graph *graph = trace->graph;
	uint32_t *lightness = context;

	trace_follow(trace, to);
	trace_weigh(trace, to);
	for (uint32_t i = 1; i < trace->count; i++) {
		uint32_t at = trace->order[i], in = trace->via[at];
		uint32_t out = trace->via[graph_far(graph, in)];

		if (out == NO_CHANNEL ||
		    (trace->hops[at] == 2 &&
		     turns_may_change_vl(graph->turns, graph_turn(graph, in, out))))
			continue;
		lower(&lightness[in * graph->max_degree + graph->channels[out].slot],
		      1 + HOST_WEIGHT * trace->flow[at]);
	}
}

/* By channel and the slot of the next: how little the turn is used, so that they sort. */
static uint32_t *weigh_turns(struct graph *graph)
{
	uint32_t count = graph->channel_count * graph->max_degree;
	uint32_t *lightness = unset_array_new(count + 1);
	g_autofree uint32_t *second = unset_array_new(count + 1);

	trace_in_halves(graph, weigh_turns_to, lightness, second);
	for (uint32_t i = 0; i < count; i++)
		lower(&lightness[i], UINT32_MAX - second[i]);
	return lightness;
}

static void shuffle(uint32_t *items, uint32_t count)
{
	for (uint32_t i = 1; i < count; i++) {
		uint32_t other = mix64(i) % (i + 1), item = items[i];

		items[i] = items[other];
		items[other] = item;
	}
}

/* Each of these two returns how many turns are used. */
static uint32_t list_used(const struct graph *graph, const uint32_t *lightness, uint32_t *used)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < graph->channel_count * graph->max_degree; i++)
		if (lightness[i] != UINT32_MAX)
			used[count++] = i;
	return count;
}

static uint32_t list_used_in_pairs(const struct graph *graph, uint32_t *lightness, uint32_t *used)
{
	const struct channel *channels = graph->channels;
	uint32_t count = 0;

	EACH_VERTEX(at, graph)
		EACH_CHANNEL(a, graph, at)
			for (uint32_t b = graph->vertices[at].first; b < a; b++) {
				uint32_t pair[] = {
					channels[a].back * graph->max_degree + channels[b].slot,
					channels[b].back * graph->max_degree + channels[a].slot
				};
				uint32_t weights[] = { UINT32_MAX - lightness[pair[0]],
						       UINT32_MAX - lightness[pair[1]] };

				for (unsigned i = 0; i < 2; i++) {
					if (weights[i])
						used[count++] = pair[i];
					lower(&lightness[pair[i]], weights[!i]);
				}
			}
	return count;
}

void turn_use_admit_by_weight(struct graph *graph, enum ties ties)
{
	uint32_t slots = graph->max_degree;
	g_autofree uint32_t *lightness = weigh_turns(graph);
	g_autofree uint32_t *used = g_new(uint32_t, graph->channel_count * slots + 1);
	uint32_t count = ties == TIES_IN_PAIRS ? list_used_in_pairs(graph, lightness, used)
					       : list_used(graph, lightness, used);

	if (ties == TIES_SHUFFLED)
		shuffle(used, count);
	sort_by_key(used, count, lightness);

	g_autofree struct turn *turns = g_new(struct turn, count + 1);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t in = used[i] / slots;
		uint32_t out = graph->vertices[graph_far(graph, in)].first + used[i] % slots;

		turns[i] = graph_turn(graph, in, out);
	}
	channel_order_prepare(graph->turns->order, turns, count);
	for (uint32_t i = 0; i < count && !*graph->is_abandoned; i++)
		turns_take(graph->turns, turns[i], false);
}

typedef void turn_visitor(void *context, struct turn turn, bool is_last);

/* One of a switch's cables, and the turns after it that have been visited. */
struct first_hop {
	const struct route_link *onward; /* the links of the next switch. NULL if there is none */
	const uint8_t *lft;
	unsigned port_count;
	struct port_mask visited[2]; /* by whether they end a route */
};

/* Over the plan's cables, since the graph lacks those that new routes avoid. */
static void visit_turns_after(const struct route_plan *plan, const struct graph *routes,
			      uint32_t from, turn_visitor *visit, void *context)
{
	const struct route_switch *sw = &plan->switches[from];
	const uint8_t *own = routes->vertices[from].lft;
	struct first_hop hops[PORT_VALUES] = { 0 };

	for (unsigned port = 1; port <= sw->port_count; port++)
		if (route_plan_far_end(plan, from, port)) {
			uint32_t far = sw->links[port].far;
			const struct route_switch *next = &plan->switches[far];

			hops[port] = (struct first_hop){ next->links, routes->vertices[far].lft,
							 .port_count = next->port_count };
		}
	EACH_DESTINATION(to, routes) {
		struct first_hop *hop = &hops[own[to->lid]];

		if (!hop->onward || hop->lft[to->lid] > hop->port_count)
			continue;

		uint8_t out = hop->lft[to->lid];
		bool is_last = hop->onward[out].far == to->home;

		if (port_mask_has(&hop->visited[is_last], out))
			continue;
		port_mask_set(&hop->visited[is_last], out, true);

		const struct route_link *link = &sw->links[own[to->lid]];

		if (out != link->far_port && route_plan_far_end(plan, link->far, out))
			visit(context, (struct turn){ link->far, link->far_port, out }, is_last);
	}
}

/* Each turn once, or twice if only some of its routes end with it. */
static void visit_turns(const struct turns *turns, const struct graph *routes, turn_visitor *visit,
			void *context)
{
	EACH_VERTEX(from, turns->graph)
		visit_turns_after(turns->plan, routes, from, visit, context);
}

static void admit(void *turns, struct turn turn, bool is_last)
{
	turns_take(turns, turn, is_last);
}

void turn_use_admit_all(struct turns *turns, const struct graph *routes)
{
	visit_turns(turns, routes, admit, turns);
}

struct vl_choice {
	struct turns *turns;
	struct route_plan *plan;
	bool afresh;
};

static void choose_vl(void *context, struct turn turn, bool is_last)
{
	const struct vl_choice *choice = context;
	struct channel_order *order = choice->turns->order;

	if (is_last && turns_may_change_vl(choice->turns, turn) &&
	    !route_plan_changes_vl(choice->plan, turn) && !channel_order_has(order, turn) &&
	    (choice->afresh || !channel_order_admit(order, turn)))
		route_plan_set_vl(choice->plan, turn, true);
}

/* The port may have led to a switch before. A host's packets have all their links to go. */
static void keep_hosts_on_first_vl(struct route_plan *plan)
{
	for (const struct route_target *host = plan->targets;
	     host < plan->targets + plan->target_count; host++) {
		const struct route_switch *sw = &plan->switches[host->home];

		for (unsigned out = 1;
		     sw->last_hop_inputs && !sw->is_unwritable && out <= sw->port_count; out++)
			route_plan_set_vl(plan, (struct turn){ host->home, host->port, out },
					  false);
	}
}

void turn_use_set_vls(struct turns *turns, struct route_plan *plan, const struct graph *installed,
		      bool afresh)
{
	struct vl_choice choice = { turns, plan, afresh };

	if (!plan->has_spare_vls)
		return;
	keep_hosts_on_first_vl(plan);
	visit_turns(turns, turns->graph, choose_vl, &choice);
	visit_turns(turns, installed, choose_vl, &choice);
	EACH_VERTEX(at, turns->graph) {
		const struct route_switch *sw = &plan->switches[at];

		for (unsigned out = 1; sw->last_hop_inputs && out <= sw->port_count; out++)
			EACH_PORT_IN(in, &sw->last_hop_inputs[out])
				if (channel_order_has(turns->order, (struct turn){ at, in, out }))
					route_plan_set_vl(plan, (struct turn){ at, in, out },
							  false);
	}
}
