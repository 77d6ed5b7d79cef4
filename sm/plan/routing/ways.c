#include "sm/plan/routing/ways.h"

#include <string.h>

struct ways *ways_new(const struct graph *graph)
{
	struct ways *ways = g_new0(struct ways, 1);

	ways->graph = graph;
	ways->choices = g_new(struct choice, graph->size);
	ways->hops = g_new(uint32_t, graph->size);
	ways->descends = g_new(bool, graph->size);
	ways->is_seed = g_new(bool, graph->size);
	ways->seeds = g_new(uint32_t, graph->size);
	ways->queue = g_new(uint32_t, graph->size);
	ways->pool = g_new(uint32_t, graph->channel_count + 1);
	return ways;
}

void ways_free(struct ways *ways)
{
	g_free(ways->choices);
	g_free(ways->hops);
	g_free(ways->descends);
	g_free(ways->is_seed);
	g_free(ways->seeds);
	g_free(ways->queue);
	g_free(ways->pool);
	g_free(ways);
}

/* Lists the switches that arrive and have a lost neighbour, the nearest first. */
static uint32_t find_seeds(struct ways *ways, const struct trace *trace)
{
	const struct graph *graph = ways->graph;
	uint32_t count = 0;

	if (trace->count == 1) {
		ways->seeds[0] = trace->order[0];
		return 1;
	}
	memset(ways->is_seed, 0, graph->size * sizeof(bool));
	EACH_VERTEX(at, graph) {
		if (trace->hops[at] != FAR_AWAY)
			continue;
		EACH_CHANNEL(out, graph, at) {
			uint32_t far = graph_far(graph, out);

			if (trace->hops[far] != FAR_AWAY && !ways->is_seed[far]) {
				ways->is_seed[far] = true;
				ways->seeds[count++] = far;
			}
		}
	}
	sort_by_key(ways->seeds, count, trace->hops);
	return count;
}

static void list_choices(struct ways *ways, uint32_t at)
{
	const struct graph *graph = ways->graph;
	const uint32_t *hops = ways->hops, nearer = hops[at] - 1;
	uint32_t *list = &ways->pool[graph->vertices[at].first];
	uint32_t ups[UINT8_MAX], up_count = 0, down_count = 0;

	EACH_CHANNEL(out, graph, at) {
		const struct channel *channel = &graph->channels[out];

		if (hops[channel->to] != nearer)
			continue;
		if (!channel->down)
			ups[up_count++] = out;
		else if (ways->descends[channel->to])
			list[down_count++] = out;
	}
	memcpy(list + down_count, ups, up_count * sizeof(*ups));
	ways->descends[at] = down_count > 0;
	ways->choices[ways->count++] =
		(struct choice){ at, list, down_count + up_count, down_count };
}

/*
 * Breadth first. No switch is left out: the earliest in the order that has a way must descend, so
 * its earlier neighbours get one too, and so on to the first switch, which all can climb to.
 */
void ways_find(struct ways *ways, const struct trace *trace)
{
	const struct graph *graph = ways->graph;
	uint32_t *hops = ways->hops, *queue = ways->queue;
	uint32_t seeds = find_seeds(ways, trace), lost = graph->size - trace->count;

	EACH_VERTEX(at, graph) {
		hops[at] = trace->hops[at];
		ways->descends[at] = hops[at] != FAR_AWAY && trace_descends(trace, at);
	}
	ways->count = 0;
	for (uint32_t seed = 0, tail = 0; seed < seeds || ways->count < tail;) {
		bool seed_first =
			ways->count == tail ||
			(seed < seeds && hops[ways->seeds[seed]] <= hops[queue[ways->count]]);
		uint32_t at = seed_first ? ways->seeds[seed++] : queue[ways->count];

		if (!seed_first)
			list_choices(ways, at);
		if (tail == lost)
			continue;
		EACH_CHANNEL(out, graph, at) {
			const struct channel *channel = &graph->channels[out];

			if (hops[channel->to] == FAR_AWAY &&
			    (ways->descends[at] || !graph->channels[channel->back].down)) {
				hops[channel->to] = hops[at] + 1;
				queue[tail++] = channel->to;
			}
		}
	}
}
