#include "sm/plan/routing/load.h"

uint32_t load_busiest_channel(const struct graph *graph)
{
	uint32_t busiest = 0;

	for (uint32_t channel = 1; channel < graph->channel_count; channel++)
		if (load_strain(graph, channel) > load_strain(graph, busiest))
			busiest = channel;
	return busiest;
}

uint64_t load_heaviest(const struct graph *graph)
{
	return graph->channel_count ? load_strain(graph, load_busiest_channel(graph)) : 0;
}

/* Of a part of the fabric that has these hosts, and cables of this rate in all to the rest. */
static uint64_t load_on_cut(const struct graph *graph, uint64_t hosts, uint64_t rate)
{
	return DIV_ROUND_UP(hosts * (graph->hosts - hosts) * FULL_RATE, rate ? rate : FULL_RATE);
}

static unsigned rate_of(const struct graph *graph, uint32_t channel)
{
	return FULL_RATE - graph->channels[channel].shortfall;
}

uint64_t load_fair_share(const struct graph *graph, uint32_t at)
{
	uint64_t rate = 0;

	EACH_CHANNEL(out, graph, at)
		rate += rate_of(graph, out);
	return load_on_cut(graph, graph->vertices[at].hosts, rate);
}

static uint64_t heaviest_cut(const struct graph *graph, uint32_t *parts)
{
	g_autofree uint32_t *hosts = g_new0(uint32_t, graph->size);
	g_autofree uint32_t *rates = g_new0(uint32_t, graph->size);
	uint64_t heaviest = 0;

	EACH_VERTEX(at, graph) {
		uint32_t part = sets_find(parts, at);

		hosts[part] += graph->vertices[at].hosts;
		EACH_CHANNEL(out, graph, at)
			if (sets_find(parts, graph_far(graph, out)) != part)
				rates[part] += rate_of(graph, out);
	}
	EACH_VERTEX(part, graph)
		heaviest = MAX(heaviest, load_on_cut(graph, hosts[part], rates[part]));
	return heaviest;
}

/* The cuts tried are those around each switch, and around each subtree. */
uint64_t load_lower_bound_between_switches(const struct graph *graph)
{
	g_autofree uint32_t *parts = indices_new(graph->size);
	uint64_t bound = heaviest_cut(graph, parts);

	for (uint32_t level = graph_bottom(graph); level > 1; level--) {
		graph_join_under(graph, parts, level - 1);
		bound = MAX(bound, heaviest_cut(graph, parts));
	}
	return bound;
}

static bool leads_nearer(const struct graph *graph, const uint32_t *distance, uint32_t at,
			 uint32_t out)
{
	return distance[graph_far(graph, out)] < distance[at];
}

static void add_ecmp_load(const struct graph *graph, uint32_t home, double *load)
{
	g_autofree uint32_t *distance = g_new(uint32_t, graph->size);
	g_autofree uint32_t *nearest = indices_new(graph->size);
	g_autofree double *flow = g_new0(double, graph->size);

	graph_measure(graph, home, distance);
	sort_by_key(nearest, graph->size, distance);
	for (uint32_t i = graph->size - 1; i > 0; i--) {
		uint32_t at = nearest[i], ways = 0;

		flow[at] += (double)graph->vertices[at].hosts * graph->vertices[home].hosts;
		EACH_CHANNEL(out, graph, at)
			ways += leads_nearer(graph, distance, at, out);

		double share = flow[at] / MAX(ways, 1);

		EACH_CHANNEL(out, graph, at)
			if (leads_nearer(graph, distance, at, out)) {
				load[out] += share;
				flow[graph_far(graph, out)] += share;
			}
	}
}

static uint64_t heaviest_of(const struct graph *graph, const double *load)
{
	double heaviest = 0;

	for (uint32_t channel = 0; channel < graph->channel_count; channel++)
		heaviest = MAX(heaviest, load[channel] * FULL_RATE / rate_of(graph, channel));
	return (uint64_t)(heaviest + 0.5);
}

uint64_t load_with_ecmp(const struct graph *graph, uint64_t enough)
{
	g_autofree double *load = g_new0(double, graph->channel_count + 1);

	EACH_VERTEX(home, graph) {
		if (home % 32 == 0 && heaviest_of(graph, load) >= enough)
			break;
		if (graph->vertices[home].hosts)
			add_ecmp_load(graph, home, load);
	}
	return heaviest_of(graph, load);
}
