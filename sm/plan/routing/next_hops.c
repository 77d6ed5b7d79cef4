#include "sm/plan/routing/next_hops.h"

#include <string.h>

struct next_hops *next_hops_new(const struct graph *graph)
{
	struct next_hops *next_hops = g_new0(struct next_hops, 1);

	next_hops->graph = graph;
	next_hops->choices = g_new(struct choice, graph->size);
	next_hops->hops = g_new(uint32_t, graph->size);
	next_hops->descends = g_new(bool, graph->size);
	next_hops->is_seed = g_new(bool, graph->size);
	next_hops->seeds = g_new(uint32_t, graph->size);
	next_hops->queue = g_new(uint32_t, graph->size);
	next_hops->pool = g_new(uint32_t, graph->channel_count + 1);
	return next_hops;
}

void next_hops_free(struct next_hops *next_hops)
{
	g_free(next_hops->choices);
	g_free(next_hops->hops);
	g_free(next_hops->descends);
	g_free(next_hops->is_seed);
	g_free(next_hops->seeds);
	g_free(next_hops->queue);
	g_free(next_hops->pool);
	g_free(next_hops);
}

/* Lists the switches that have a route and a neighbour with none, the nearest first. */
static uint32_t find_seeds(struct next_hops *next_hops, const struct trace *trace)
{
	const struct graph *graph = next_hops->graph;
	uint32_t count = 0;

	if (trace->count == 1) {
		next_hops->seeds[0] = trace->order[0];
		return 1;
	}
	memset(next_hops->is_seed, 0, graph->size * sizeof(bool));
	EACH_VERTEX(at, graph) {
		if (trace->hops[at] != FAR_AWAY)
			continue;
		EACH_CHANNEL(out, graph, at) {
			uint32_t far = graph_far(graph, out);

			if (trace->hops[far] != FAR_AWAY && !next_hops->is_seed[far]) {
				next_hops->is_seed[far] = true;
				next_hops->seeds[count++] = far;
			}
		}
	}
	sort_by_key(next_hops->seeds, count, trace->hops);
	return count;
}

static void list_choices(struct next_hops *next_hops, uint32_t at, uint16_t lid)
{
	const struct graph *graph = next_hops->graph;
	const uint32_t *hops = next_hops->hops, nearer = hops[at] - 1;
	uint32_t *list = &next_hops->pool[graph->vertices[at].first];
	uint32_t ups[UINT8_MAX], up_count = 0, down_count = 0;

	EACH_CHANNEL(out, graph, at) {
		const struct channel *channel = &graph->channels[out];

		if (hops[channel->to] != nearer || !graph_may_send(graph, at, out, lid))
			continue;
		if (!channel->down)
			ups[up_count++] = out;
		else if (next_hops->descends[channel->to])
			list[down_count++] = out;
	}
	memcpy(list + down_count, ups, up_count * sizeof(*ups));
	next_hops->descends[at] = down_count > 0;
	next_hops->choices[next_hops->count++] =
		(struct choice){ at, list, down_count + up_count, down_count };
}

/*
 * Breadth first. If all switches are writable none is left out: the earliest in the order that has
 * a route must descend, so its earlier neighbours get one too, and so on to the first switch, which
 * all can climb to.
 */
void next_hops_find(struct next_hops *next_hops, const struct trace *trace, uint16_t lid)
{
	const struct graph *graph = next_hops->graph;
	uint32_t *hops = next_hops->hops, *queue = next_hops->queue;
	uint32_t seeds = find_seeds(next_hops, trace), lost = trace->lost;

	memcpy(hops, trace->hops, graph->size * sizeof(*hops));
	memset(next_hops->descends, 0, graph->size * sizeof(bool));
	for (uint32_t i = 0; i < trace->count; i++)
		next_hops->descends[trace->order[i]] = trace_descends(trace, trace->order[i]);
	next_hops->count = 0;
	for (uint32_t seed = 0, tail = 0; seed < seeds || next_hops->count < tail;) {
		bool seed_first = next_hops->count == tail ||
				  (seed < seeds &&
				   hops[next_hops->seeds[seed]] <= hops[queue[next_hops->count]]);
		uint32_t at = seed_first ? next_hops->seeds[seed++] : queue[next_hops->count];

		if (!seed_first)
			list_choices(next_hops, at, lid);
		if (tail == lost)
			continue;
		EACH_CHANNEL(out, graph, at) {
			const struct channel *channel = &graph->channels[out];

			if (hops[channel->to] == FAR_AWAY &&
			    (next_hops->descends[at] || !graph->channels[channel->back].down) &&
			    graph_may_send(graph, channel->to, channel->back, lid)) {
				hops[channel->to] = hops[at] + 1;
				queue[tail++] = channel->to;
			}
		}
	}
}

static bool has_way_to(const struct graph *graph, uint32_t at, uint16_t lid, const bool *arrives)
{
	EACH_CHANNEL(out, graph, at)
		if (arrives[graph_far(graph, out)] && graph_may_send(graph, at, out, lid))
			return true;
	return false;
}

/*
 * Hosts count for more than switches, and one pair on writable switches for more than all the rest.
 * There are fewer than 2^32 pairs of LIDs.
 */
static uint64_t weigh_route(const struct graph *graph, const struct vertex *from,
			    const struct destination *to)
{
	uint64_t hosts = to->is_host ? from->hosts : 0;

	if (from->held)
		return hosts * graph->size;
	return 1 + (graph->vertices[to->home].held ? hosts * graph->size : hosts << 32);
}

/* An unwritable switch's own few packets go on all the same, since the next switch has a route. */
uint64_t next_hops_weigh_stranded(const struct next_hops *next_hops, const struct destination *to)
{
	const struct graph *graph = next_hops->graph;
	g_autofree bool *arrives = g_new(bool, graph->size);
	uint64_t weight = 0;

	EACH_VERTEX(at, graph)
		arrives[at] = next_hops->hops[at] != FAR_AWAY;
	for (bool found = true; found;) {
		found = false;
		EACH_VERTEX(at, graph) {
			if (arrives[at] || !has_way_to(graph, at, to->lid, arrives))
				continue;
			found = arrives[at] = true;
			weight += weigh_route(graph, &graph->vertices[at], to);
		}
	}
	return weight;
}
