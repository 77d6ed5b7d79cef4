#include "sm/plan/routing/graph.h"

#include <string.h>

/* Disjoint sets of switches, as the cables admitted so far join them. */
struct parts {
	uint32_t *whole;
	uint32_t *writable; /* a switch that takes no Set cannot be given a way for new routes */
};

/* Returns whether the cable holds the fabric together. A drain is not broken for new routes. */
static bool join_parts(struct parts parts, const struct route_plan *plan, uint32_t near,
		       uint32_t far, unsigned avoidance)
{
	bool joins_writable =
		avoidance <= AVOID_QUARANTINED && !plan->switches[near].is_unwritable &&
		!plan->switches[far].is_unwritable && sets_join(parts.writable, near, far);

	return sets_join(parts.whole, near, far) || joins_writable;
}

/*
 * Marks the slots of the cables of one avoidance: all if that is zero, or else those that hold the
 * fabric together. Returns the next higher that any cable has, or zero.
 */
static unsigned admit_cables(struct graph *graph, const struct route_plan *plan, struct parts parts,
			     unsigned avoidance)
{
	unsigned next = 0;

	EACH_VERTEX(at, graph)
		for (unsigned port = 1; port <= plan->switches[at].port_count; port++) {
			const struct route_link *link = &plan->switches[at].links[port];
			const struct route_link *back = route_plan_far_end(plan, at, port);

			if (!back || link->far < at)
				continue;

			unsigned its = MAX(link->avoidance, back->avoidance);

			if (its > avoidance && (!next || its < next))
				next = its;
			if (its != avoidance ||
			    (!join_parts(parts, plan, at, link->far, its) && avoidance))
				continue;
			graph->slots[at][port] = graph->slots[link->far][link->far_port] = 0;
			graph->channel_count += 2;
		}
	return next;
}

static void add_channels(struct graph *graph, const struct route_plan *plan)
{
	uint32_t count = 0;

	graph->channels = g_new0(struct channel, graph->channel_count + 1);
	EACH_VERTEX(at, graph) {
		const struct route_switch *sw = &plan->switches[at];
		struct vertex *vertex = &graph->vertices[at];

		vertex->lft = sw->lft;
		if (sw->is_unwritable) {
			vertex->held = g_memdup2(sw->lft, graph->lid_count);
			graph->unwritable[graph->unwritable_count++] = at;
		}
		vertex->first = count;
		for (unsigned port = 1; port <= sw->port_count; port++) {
			if (graph->slots[at][port] == NO_SLOT)
				continue;

			const struct route_link *link = &sw->links[port];
			struct channel *channel = &graph->channels[count];

			channel->to = link->far;
			channel->port = port;
			channel->shortfall = link->shortfall;
			graph->has_slow_link |= link->shortfall != 0;
			channel->slot = graph->slots[at][port] = count - vertex->first;
			if (link->far < at) {
				channel->back = graph_channel_at(graph, link->far, link->far_port);
				graph->channels[channel->back].back = count;
			}
			count++;
		}
		vertex->end = count;
		graph->max_degree = MAX(graph->max_degree, graph_degree(graph, at));
	}
}

static uint16_t *places_of_targets(const struct route_plan *plan)
{
	const GArray *guids = plan->policy ? plan->policy->routing_order : NULL;
	uint16_t *places = g_new(uint16_t, plan->target_count + 1), count = 0;

	for (size_t i = 0; i < plan->target_count; i++)
		places[i] = UNLISTED;
	for (unsigned i = 0; guids && i < guids->len; i++) {
		const struct route_target *target =
			route_plan_target(plan, g_array_index(guids, uint64_t, i));

		if (target)
			places[target - plan->targets] = count++;
	}
	return places;
}

/*
 * A LID that two targets claim goes to the first. One that its own switch cannot be made to deliver
 * is left out, though its port still counts as a sender.
 */
static void add_destinations(struct graph *graph, const struct route_plan *plan)
{
	struct destination *by_lid = g_new0(struct destination, plan->lid_count + 1);
	g_autofree uint16_t *places = places_of_targets(plan);

	for (size_t i = 0; i < plan->target_count; i++) {
		const struct route_target *target = &plan->targets[i];
		unsigned end = MIN(target->lid + (1U << target->lmc), plan->lid_count);
		bool is_host = target->port && !target->is_aggregation_node;

		for (unsigned lid = target->lid; lid && lid < end && !by_lid[lid].lid; lid++)
			by_lid[lid] = (struct destination){
				.home = target->home,
				.lid = lid,
				.port = target->port,
				.offset = lid - target->lid,
				.is_host = is_host,
				.weight = is_host,
				.place = places[i],
			};
	}
	graph->destinations = by_lid;
	for (unsigned lid = 1; lid < plan->lid_count; lid++) {
		const struct destination *to = &by_lid[lid];
		struct vertex *home = &graph->vertices[to->home];

		home->hosts += graph_weight(graph, to);
		graph->hosts += graph_weight(graph, to);
		if (to->lid && (!home->held || home->held[lid] == to->port))
			graph->destinations[graph->destination_count++] = *to;
	}
}

struct graph *graph_new(const struct route_plan *plan)
{
	struct graph *graph = g_new0(struct graph, 1);
	g_autofree uint32_t *whole = indices_new(plan->switch_count);
	g_autofree uint32_t *writable = indices_new(plan->switch_count);
	struct parts parts = { whole, writable };

	graph->size = plan->switch_count;
	graph->lid_count = plan->lid_count;
	graph->run_both = plan->run_both;
	graph->is_abandoned = &plan->is_abandoned;
	graph->vertices = g_new0(struct vertex, graph->size);
	graph->unwritable = g_new(uint32_t, graph->size);
	graph->slots = g_malloc_n(graph->size, sizeof(*graph->slots));
	memset(graph->slots, NO_SLOT, graph->size * sizeof(*graph->slots));
	for (unsigned avoidance = admit_cables(graph, plan, parts, 0); avoidance;)
		avoidance = admit_cables(graph, plan, parts, avoidance);
	add_channels(graph, plan);
	add_destinations(graph, plan);
	graph->load = g_new0(uint64_t, graph->channel_count + 1);
	return graph;
}

void graph_free(struct graph *graph)
{
	EACH_UNWRITABLE(at, graph)
		g_free(graph->vertices[at].held);
	g_free(graph->unwritable);
	g_free(graph->vertices);
	g_free(graph->channels);
	g_free(graph->slots);
	g_free(graph->destinations);
	g_free(graph->load);
	g_free(graph);
}

struct graph *graph_view_new(const struct graph *graph, uint32_t lid_count)
{
	struct graph *view = g_memdup2(graph, sizeof(*graph));
	uint8_t *tables = g_malloc_n(graph->size, lft_stride(lid_count));

	view->lid_count = lid_count;
	view->vertices = g_memdup2(graph->vertices, graph->size * sizeof(*graph->vertices));
	view->load = g_new0(uint64_t, graph->channel_count + 1);
	EACH_VERTEX(at, view)
		view->vertices[at].lft = tables + at * lft_stride(lid_count);
	return view;
}

void graph_view_free(struct graph *view)
{
	g_free(view->vertices->lft);
	g_free(view->vertices);
	g_free(view->load);
	g_free(view);
}

void graph_spread(const struct graph *graph, uint32_t *distance)
{
	g_autofree uint32_t *queue = g_new(uint32_t, graph->size);
	uint32_t seeds = 0;

	EACH_VERTEX(at, graph)
		if (distance[at] != FAR_AWAY)
			queue[seeds++] = at;
	sort_by_key(queue, seeds, distance);

	/* The seeds and the switches found are each in order of distance: merge the two. */
	for (uint32_t seed = 0, head = seeds, tail = seeds; seed < seeds || head < tail;) {
		bool seed_first = head == tail ||
				  (seed < seeds && distance[queue[seed]] <= distance[queue[head]]);
		uint32_t at = queue[seed_first ? seed++ : head++];

		EACH_CHANNEL(out, graph, at) {
			uint32_t far = graph_far(graph, out);

			if (distance[far] == FAR_AWAY) {
				distance[far] = distance[at] + 1;
				queue[tail++] = far;
			}
		}
	}
}

void graph_measure(const struct graph *graph, uint32_t root, uint32_t *distance)
{
	unset_array(distance, graph->size);
	distance[root] = 0;
	graph_spread(graph, distance);
}

void graph_join_under(const struct graph *graph, uint32_t *sets, uint32_t level)
{
	EACH_VERTEX(at, graph)
		if (graph->vertices[at].level == level)
			EACH_CHANNEL(out, graph, at)
				if (graph_is_above(graph, at, graph_far(graph, out)))
					sets_join(sets, at, graph_far(graph, out));
}

bool graph_are_cabled_alike(const struct graph *graph, uint32_t a, uint32_t b)
{
	const struct channel *other = graph->channels + graph->vertices[b].first;

	if (graph_degree(graph, a) != graph_degree(graph, b))
		return false;
	EACH_CHANNEL(out, graph, a) {
		const struct channel *own = &graph->channels[out];

		if (own->to != other[own->slot].to || own->port != other[own->slot].port)
			return false;
	}
	return true;
}

uint32_t *graph_sort_by_cabling(const struct graph *graph)
{
	g_autofree uint32_t *hashes = g_new0(uint32_t, graph->size);
	uint32_t *sorted = indices_new(graph->size);

	EACH_VERTEX(at, graph)
		EACH_CHANNEL(out, graph, at)
			hashes[at] = mix64((uint64_t)hashes[at] << 32 | graph_far(graph, out));
	sort_by_key(sorted, graph->size, hashes);
	return sorted;
}

void graph_run_both(const struct graph *graph, void (*work)(void *part), void *first, void *second)
{
	if (graph->run_both) {
		graph->run_both(work, first, second);
	} else {
		work(first);
		work(second);
	}
}

void graph_run_halves(const struct graph *graph, void (*work)(void *half), void *first,
		      void *second)
{
	if (graph_count_halves(graph) == 1)
		work(first);
	else
		graph_run_both(graph, work, first, second);
}

uint32_t graph_bottom(const struct graph *graph)
{
	uint32_t bottom = 0;

	EACH_VERTEX(at, graph)
		bottom = MAX(bottom, graph->vertices[at].level);
	return bottom;
}
