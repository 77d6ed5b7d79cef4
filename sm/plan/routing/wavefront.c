#include "sm/plan/routing/wavefront.h"

#include <string.h>

struct wavefront *wavefront_new(const struct graph *graph)
{
	struct wavefront *wavefront = g_new(struct wavefront, 1);

	*wavefront = (struct wavefront){ graph,
					 g_array_new(false, false, sizeof(struct arrival)),
					 g_new(uint64_t, graph->channel_count + 1),
					 g_new(uint64_t, graph->size),
					 g_new(uint64_t, graph->size),
					 g_new(uint64_t, graph->size),
					 g_new0(uint64_t, graph->size) };
	return wavefront;
}

void wavefront_free(struct wavefront *wavefront)
{
	g_array_unref(wavefront->arrivals);
	g_free(wavefront->leads_to);
	g_free(wavefront->reached);
	g_free(wavefront->descends);
	g_free(wavefront->climbs);
	g_free(wavefront->next);
	g_free(wavefront);
}

/* A neighbour may come down to a switch only if that can go on down. */
static void offer(struct wavefront *wavefront, struct arrival from)
{
	const struct graph *graph = wavefront->graph;
	uint64_t descending = from.homes & wavefront->descends[from.at];

	EACH_CHANNEL(out, graph, from.at) {
		uint32_t far = graph_far(graph, out), in = graph->channels[out].back;
		uint64_t homes = from.homes & ~wavefront->reached[far];

		if (homes && graph->channels[in].down)
			homes &= descending;
		if (!homes)
			continue;
		(graph->channels[in].down ? wavefront->descends : wavefront->climbs)[far] |= homes;
		wavefront->next[far] |= homes;
		wavefront->leads_to[in] |= homes;
	}
}

/* In the order of the switches, which is kindest to the cache. Returns how many have arrived. */
static unsigned take_next(struct wavefront *wavefront)
{
	EACH_VERTEX(at, wavefront->graph) {
		struct arrival arrival = { at, wavefront->next[at] };

		if (!arrival.homes)
			continue;
		g_array_append_val(wavefront->arrivals, arrival);
		wavefront->reached[at] |= arrival.homes;
		wavefront->next[at] = 0;
	}
	return wavefront->arrivals->len;
}

void wavefront_spread(struct wavefront *wavefront, const uint32_t *homes, unsigned count)
{
	const struct graph *graph = wavefront->graph;
	GArray *arrivals = g_array_set_size(wavefront->arrivals, 0);

	memset(wavefront->leads_to, 0, graph->channel_count * sizeof(uint64_t));
	memset(wavefront->reached, 0, graph->size * sizeof(uint64_t));
	memset(wavefront->climbs, 0, graph->size * sizeof(uint64_t));
	for (unsigned i = 0; i < count; i++)
		wavefront->reached[homes[i]] |= UINT64_C(1) << i;
	memcpy(wavefront->descends, wavefront->reached, graph->size * sizeof(uint64_t));
	for (unsigned i = 0; i < count; i++)
		offer(wavefront, (struct arrival){ homes[i], UINT64_C(1) << i });
	for (unsigned first = 0; take_next(wavefront) > first;)
		for (; first < arrivals->len; first++)
			offer(wavefront, g_array_index(arrivals, struct arrival, first));
}
