#include "sm/plan/routing/mesh/dimensions.h"

static void equate_parallel_cables(const struct graph *graph, uint32_t *preference)
{
	EACH_VERTEX(at, graph)
		EACH_CHANNEL(out, graph, at)
			EACH_CHANNEL(other, graph, at)
				if (graph_far(graph, out) == graph_far(graph, other))
					preference[out] = MIN(preference[out], preference[other]);
}

uint32_t *dimensions_by_port(const struct graph *graph, const struct route_plan *plan)
{
	const GArray *listed = plan->policy->port_orders;
	uint32_t *preference = g_new0(uint32_t, graph->channel_count + 1);

	for (uint32_t i = 0; i < graph->channel_count; i++)
		preference[i] = PORT_VALUES + graph->channels[i].port;
	for (unsigned i = 0; listed && i < listed->len; i++) {
		const struct port_order *entry = &g_array_index(listed, struct port_order, i);
		const struct route_switch *sw = route_plan_switch(plan, entry->switch_guid);
		uint32_t out =
			sw ? graph_channel_at(graph, sw - plan->switches, entry->port) : NO_CHANNEL;

		if (out != NO_CHANNEL)
			preference[out] = entry->place;
	}
	equate_parallel_cables(graph, preference);
	return preference;
}

/*
 * In a product of graphs, two cables of a switch that lie in different dimensions span exactly one
 * square, whose opposite sides lie in the same. The sides of a triangle all do.
 */
struct factoring {
	const struct graph *graph;
	uint32_t *dimensions; /* disjoint sets of channels */
	uint32_t *first;      /* by switch: the first channel to it from the one in hand */
	uint32_t *ways;	      /* by switch: how many neighbours of that one adjoin it */
	uint32_t (*way)[2];   /* by switch: the channels of the first such way */
	GArray *corners;      /* pairs of channels that span a square */
};

/* Whether no earlier channel of its switch leads to the same one. Channels are in port order. */
static bool is_first_cable(const struct graph *graph, uint32_t channel)
{
	uint32_t other = graph->vertices[graph_near(graph, channel)].first;

	while (graph_far(graph, other) != graph_far(graph, channel))
		other++;
	return other == channel;
}

static void look_two_hops(struct factoring *factoring, uint32_t at, uint32_t one, uint32_t two,
			  bool is_counted)
{
	uint32_t end = graph_far(factoring->graph, two), *way = factoring->way[end];

	if (end == at)
		return;
	if (factoring->first[end] != NO_CHANNEL) {
		sets_join(factoring->dimensions, one, two);
	} else if (!is_counted) {
		if (!factoring->ways[end]++) {
			way[0] = one;
			way[1] = two;
		}
	} else if (factoring->ways[end] == 2 && way[0] != one) {
		sets_join(factoring->dimensions, one, way[1]);
		sets_join(factoring->dimensions, two, way[0]);
		g_array_append_vals(factoring->corners, (uint32_t[]){ one, way[0] }, 1);
	}
}

static void look_around(struct factoring *factoring, uint32_t at, const bool *is_first)
{
	const struct graph *graph = factoring->graph;

	EACH_VERTEX(other, graph) {
		factoring->first[other] = NO_CHANNEL;
		factoring->ways[other] = 0;
	}
	EACH_CHANNEL(out, graph, at) {
		uint32_t *first = &factoring->first[graph_far(graph, out)];

		*first = MIN(*first, out);
		sets_join(factoring->dimensions, out, *first);
		sets_join(factoring->dimensions, out, graph->channels[out].back);
	}
	for (unsigned is_counted = false; is_counted <= true; is_counted++)
		EACH_CHANNEL(one, graph, at)
			EACH_CHANNEL(two, graph, graph_far(graph, one))
				if (is_first[one] && is_first[two])
					look_two_hops(factoring, at, one, two, is_counted);
}

static bool span_a_square(const struct factoring *factoring, uint32_t a, uint32_t b)
{
	for (unsigned i = 0; i < factoring->corners->len; i++) {
		const uint32_t *corner = &g_array_index(factoring->corners, uint32_t, 2 * i);
		uint32_t left = sets_find(factoring->dimensions, corner[0]);
		uint32_t right = sets_find(factoring->dimensions, corner[1]);

		if (MIN(left, right) == MIN(a, b) && MAX(left, right) == MAX(a, b))
			return true;
	}
	return false;
}

/* What is left to join are the cables that follow each other in a row or a ring. */
static void join_in_line(struct factoring *factoring)
{
	const struct graph *graph = factoring->graph;
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

	EACH_VERTEX(at, graph)
		EACH_CHANNEL(out, graph, at)
			for (uint32_t other = graph->vertices[at].first; other < out; other++) {
				uint32_t a = sets_find(factoring->dimensions, out);
				uint32_t b = sets_find(factoring->dimensions, other);
				size_t pair = (size_t)MIN(a, b) * graph->channel_count + MAX(a, b);

				if (a != b && g_hash_table_add(seen, GSIZE_TO_POINTER(pair)) &&
				    !span_a_square(factoring, a, b))
					sets_join(factoring->dimensions, a, b);
			}
}

/* A dragonfly with several cables between two groups has some squares too. */
static bool most_corners_span_a_square(const struct factoring *factoring, const bool *is_first,
				       const uint32_t *preference)
{
	const struct graph *graph = factoring->graph;
	uint64_t corners = 0;

	EACH_VERTEX(at, graph)
		EACH_CHANNEL(out, graph, at)
			for (uint32_t other = graph->vertices[at].first; other < out; other++)
				corners += is_first[out] && is_first[other] &&
					   dimension_of(preference[out]) !=
						   dimension_of(preference[other]);
	return corners && factoring->corners->len > corners / 2;
}

struct dimensions dimensions_by_cabling(const struct graph *graph)
{
	g_autofree uint32_t *dimensions = indices_new(graph->channel_count);
	g_autofree uint32_t *first = g_new(uint32_t, graph->size);
	g_autofree uint32_t *ways = g_new(uint32_t, graph->size);
	g_autofree void *way = g_malloc0_n(graph->size, sizeof(uint32_t[2]));
	g_autofree bool *is_first = g_new0(bool, graph->channel_count + 1);
	g_autoptr(GArray) corners = g_array_new(false, false, sizeof(uint32_t[2]));
	struct factoring factoring = { graph, dimensions, first, ways, way, corners };
	uint32_t *preference = g_new0(uint32_t, graph->channel_count + 1), count = 0;

	for (uint32_t i = 0; i < graph->channel_count; i++)
		is_first[i] = is_first_cable(graph, i);
	EACH_VERTEX(at, graph)
		look_around(&factoring, at, is_first);
	join_in_line(&factoring);
	/* A set is named by its first channel. */
	for (uint32_t i = 0; i < graph->channel_count; i++) {
		uint32_t name = sets_find(dimensions, i);

		count += name == i && count < UINT8_MAX;
		preference[i] = (name == i ? count : dimension_of(preference[name])) * PORT_VALUES +
				graph->channels[i].port;
	}
	equate_parallel_cables(graph, preference);
	return (struct dimensions){ preference,
				    most_corners_span_a_square(&factoring, is_first, preference) };
}
