/* How the load on the busiest link compares with what the cabling allows. */
#pragma once

#include "sm/plan/routing/graph.h"

/* Here the load on a slow link counts for more, in proportion. */
static inline uint64_t load_strain(const struct graph *graph, uint32_t channel)
{
	return graph_strain(graph, channel, graph->load[channel]);
}

/* The channel with the most load. The graph must have one. */
uint32_t load_busiest_channel(const struct graph *graph);
uint64_t load_heaviest(const struct graph *graph);

/* What each cable of a switch would carry if its hosts' traffic were shared out evenly. */
uint64_t load_fair_share(const struct graph *graph, uint32_t at);

/* A link that carries no more than this is no bottleneck. */
static inline uint64_t load_on_host_cable(const struct graph *graph)
{
	return MAX(graph->hosts, 1) - 1;
}

/* No routing gets every link between switches below this. It is quick to find. */
uint64_t load_lower_bound_between_switches(const struct graph *graph);

/* The same, for the links of hosts too. */
static inline uint64_t load_lower_bound(const struct graph *graph)
{
	return MAX(load_on_host_cable(graph), load_lower_bound_between_switches(graph));
}

/*
 * The heaviest if each switch split its traffic evenly over all shortest paths. It is slow, and so
 * may stop once it has reached `enough`.
 */
uint64_t load_with_ecmp(const struct graph *graph, uint64_t enough);
