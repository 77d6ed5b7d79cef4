#include "sm/plan/routing/mesh/shortest_paths.h"

#include "sm/plan/routing/balance.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/mesh/dimensions.h"
#include "sm/plan/routing/mesh/spanning_tree.h"
#include "sm/plan/routing/trace.h"

#include <string.h>

/* A channel is chosen by these, in falling order of weight, and then by the load on its path. */
enum {
	PREFERENCE_SHIFT = 48,
	SAME_AS_LAST_LID_SHIFT = 47,
};

struct search {
	struct graph *graph;
	struct path_policy policy;
	const bool *tree;
	struct trace *trace;
	const struct destination *to;

	/* By switch. */
	uint32_t *hops;	 /* FAR_AWAY while it has no route */
	uint64_t *cost;	 /* the load on its route */
	uint32_t *tried; /* the length of the routes that were last sought for it */

	uint32_t *reached, count; /* the switches that have a route: those that were kept first */
};

static void reach(struct search *search, uint32_t at, uint32_t out)
{
	uint32_t far = graph_far(search->graph, out);

	search->hops[at] = search->hops[far] + 1;
	search->cost[at] = search->cost[far] + load_strain(search->graph, out);
	search->reached[search->count++] = at;
}

static bool may_keep(const struct search *search, uint32_t out)
{
	const struct graph *graph = search->graph;
	uint32_t far = graph_far(graph, out), hops = search->hops[far];

	return !hops || (hops != FAR_AWAY &&
			 turns_take(graph->turns, graph_turn(graph, out, search->trace->via[far]),
				    hops == 1));
}

/* Clears the other routes. Returns whether there were none. */
static bool keep_allowed(struct search *search)
{
	struct graph *graph = search->graph;
	const struct trace *trace = search->trace;
	uint32_t home = search->to->home;

	trace_follow(search->trace, search->to);
	unset_array(search->hops, graph->size);
	search->hops[home] = 0;
	search->cost[home] = 0;
	search->reached[0] = home;
	search->count = 1;
	for (uint32_t i = 1; i < trace->count; i++)
		if (may_keep(search, trace->via[trace->order[i]]))
			reach(search, trace->order[i], trace->via[trace->order[i]]);
	if (search->count == graph->size)
		return true;
	EACH_VERTEX(at, graph)
		if (search->hops[at] == FAR_AWAY && !graph->vertices[at].held)
			graph->vertices[at].lft[search->to->lid] = LFT_NO_ROUTE;
	return false;
}

/* The LIDs of one port are spread over the ways that there are. */
static uint64_t key_of(const struct search *search, uint32_t at, uint32_t out)
{
	const struct graph *graph = search->graph;
	uint64_t preference = search->policy.preference ? search->policy.preference[out] : 0;
	uint64_t is_as_last =
		search->to->offset && graph_route(graph, at, search->to->lid - 1) == out;

	return (preference << PREFERENCE_SHIFT) + (is_as_last << SAME_AS_LAST_LID_SHIFT) +
	       search->cost[graph_far(graph, out)] + load_strain(graph, out);
}

static bool leads_to_earlier_dimension(const struct search *search, uint32_t out)
{
	const uint32_t *preference = search->policy.preference;
	uint32_t far = graph_far(search->graph, out);

	return search->hops[far] &&
	       dimension_of(preference[graph_route(search->graph, far, search->to->lid)]) <
		       dimension_of(preference[out]);
}

static void seek_route(struct search *search, uint32_t at, uint32_t hops, bool in_dimension_order)
{
	struct graph *graph = search->graph;
	uint32_t ways[PORT_VALUES], count = 0;
	uint32_t nearer = graph_list_ways(graph, at, search->hops, hops - 1, ways);
	uint64_t keys[PORT_VALUES];

	search->tried[at] = hops;
	for (uint32_t i = 0; i < nearer; i++)
		if (graph_may_send(graph, at, ways[i], search->to->lid) &&
		    !(in_dimension_order && leads_to_earlier_dimension(search, ways[i]))) {
			keys[count] = key_of(search, at, ways[i]);
			ways[count++] = ways[i];
		}
	while (count) {
		uint32_t best = 0;

		for (uint32_t i = 1; i < count; i++)
			best = keys[i] < keys[best] ? i : best;
		if (turns_send(graph->turns, ways[best], search->to)) {
			graph->vertices[at].lft[search->to->lid] = graph->channels[ways[best]].port;
			reach(search, at, ways[best]);
			return;
		}
		keys[best] = keys[--count];
		ways[best] = ways[count];
	}
}

/* Breadth first. The kept switches and the new are each in order of distance: merge the two. */
static void spread(struct search *search, bool in_dimension_order)
{
	const struct graph *graph = search->graph;
	const uint32_t *hops = search->hops, *reached = search->reached, kept = search->count;

	sort_by_key(search->reached, kept, hops);
	memset(search->tried, 0, graph->size * sizeof(*search->tried));
	for (uint32_t old = 0, new = kept;
	     (old < kept || new < search->count) && search->count < graph->size;) {
		bool old_first = new == search->count ||
				 (old < kept && hops[reached[old]] <= hops[reached[new]]);
		uint32_t at = reached[old_first ? old++ : new ++];

		EACH_CHANNEL(out, graph, at) {
			uint32_t far = graph_far(graph, out);

			if (hops[far] == FAR_AWAY && search->tried[far] <= hops[at])
				seek_route(search, far, hops[at] + 1, in_dimension_order);
		}
	}
}

/*
 * A route from or to an unwritable switch is left out if it cannot follow the tree either. Up/down
 * has an order for one such switch, but beside several it may strand the healthy.
 */
static bool is_given_up(const struct search *search, uint32_t at)
{
	const struct graph *graph = search->graph;
	uint32_t home = search->to->home;

	if (graph->unwritable_count < 2 || !search->tree ||
	    !(graph->vertices[at].held || graph->vertices[home].held))
		return false;

	g_autofree uint32_t *towards = g_new0(uint32_t, graph->size);

	g_free(spanning_tree_walk(search->tree, graph, home, towards));
	while (at != home && graph_may_send(graph, at, towards[at], search->to->lid))
		at = graph_far(graph, towards[at]);
	return at != home;
}

/* One that has no route although a neighbour's would serve, but for the turn. Or NO_SWITCH. */
static uint32_t find_stranded(const struct search *search)
{
	const struct graph *graph = search->graph;

	EACH_VERTEX(at, graph) {
		if (search->hops[at] != FAR_AWAY || is_given_up(search, at))
			continue;
		EACH_CHANNEL(out, graph, at)
			if (search->hops[graph_far(graph, out)] != FAR_AWAY &&
			    graph_may_send(graph, at, out, search->to->lid))
				return at;
	}
	return NO_SWITCH;
}

/* Such a route is never cleared, so each time one more switch has its route for good. */
static bool route_along_tree(struct search *search, uint32_t at)
{
	struct graph *graph = search->graph;
	g_autofree uint32_t *towards = g_new0(uint32_t, graph->size);

	g_free(spanning_tree_walk(search->tree, graph, search->to->home, towards));
	for (; at != search->to->home; at = graph_far(graph, towards[at])) {
		if (!graph_may_send(graph, at, towards[at], search->to->lid))
			return false;
		graph->vertices[at].lft[search->to->lid] = graph->channels[towards[at]].port;
	}
	return true;
}

static void add_load(struct search *search)
{
	struct graph *graph = search->graph;
	uint32_t *flow = search->trace->flow;
	const uint8_t weight = graph_weight(graph, search->to);

	if (!weight)
		return;
	EACH_VERTEX(at, graph)
		flow[at] = graph->vertices[at].hosts * weight;
	for (uint32_t i = search->count - 1; i > 0; i--) {
		uint32_t at = search->reached[i], out = graph_route(graph, at, search->to->lid);

		graph->load[out] += flow[at];
		flow[graph_far(graph, out)] += flow[at];
	}
}

static bool fill_destination(struct search *search)
{
	while (!keep_allowed(search)) {
		if (search->policy.keeps_dimension_order)
			spread(search, true);
		if (search->count < search->graph->size)
			spread(search, false);

		uint32_t stranded = find_stranded(search);

		if (stranded == NO_SWITCH)
			break;
		if (!route_along_tree(search, stranded))
			return false;
	}
	add_load(search);
	return true;
}

/* The first to ask for a turn gets it. */
static void sort_destinations(const struct graph *graph, uint32_t *indices, uint32_t count)
{
	g_autofree uint32_t *keys = g_new(uint32_t, graph->destination_count + 1);

	for (uint32_t i = 0; i < graph->destination_count; i++)
		keys[i] = destination_precedence(&graph->destinations[i]);
	sort_by_key(indices, count, keys);
}

bool shortest_paths_fill(struct graph *graph, struct path_policy policy, const bool *tree,
			 const _Atomic uint64_t *limit)
{
	g_autofree uint32_t *hops = g_new(uint32_t, graph->size);
	g_autofree uint64_t *cost = g_new(uint64_t, graph->size);
	g_autofree uint32_t *tried = g_new(uint32_t, graph->size);
	g_autofree uint32_t *reached = g_new(uint32_t, graph->size);
	g_autofree uint32_t *lacking = g_new(uint32_t, graph->destination_count + 1);
	struct search search = { graph,	       policy, tree,  trace_new(graph),
				 .hops = hops, cost,   tried, reached };
	uint32_t count = 0;
	bool fits = true;

	memset(graph->load, 0, graph->channel_count * sizeof(*graph->load));
	EACH_DESTINATION(to, graph) {
		search.to = to;
		if (!*graph->is_abandoned && keep_allowed(&search))
			add_load(&search);
		else
			lacking[count++] = to - graph->destinations;
	}
	sort_destinations(graph, lacking, count);
	for (uint32_t i = 0; fits && i < count; i++) {
		search.to = &graph->destinations[lacking[i]];
		fits = !*graph->is_abandoned && fill_destination(&search) &&
		       (i % 64 || !limit || load_heaviest(graph) / MOST_RELIEF < *limit);
	}
	trace_free(search.trace);
	return fits;
}
