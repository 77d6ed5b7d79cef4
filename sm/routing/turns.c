#include "sm/routing/turns.h"

struct turns {
	const struct graph *graph;
	uint32_t words; /* for each channel */
	uint64_t *next; /* by channel, a bit for each slot of the switch that it enters */
};

struct turns *turns_new(const struct graph *graph)
{
	struct turns *turns = g_new(struct turns, 1);

	turns->graph = graph;
	turns->words = DIV_ROUND_UP(graph->max_degree, 64);
	turns->next = g_new0(uint64_t, (size_t)graph->channel_count * turns->words);
	return turns;
}

void turns_free(struct turns *turns)
{
	g_free(turns->next);
	g_free(turns);
}

void turns_add(struct turns *turns, const struct trace *trace, bool from_hosts_only)
{
	const struct channel *channels = turns->graph->channels;

	for (uint32_t i = 1; i < trace->count; i++) {
		uint32_t at = trace->order[i], in = trace->via[at];
		uint32_t out = trace->via[channels[in].to];

		if (out == NO_CHANNEL || (from_hosts_only && !trace->flow[at]))
			continue;

		uint8_t slot = channels[out].slot;

		turns->next[in * turns->words + slot / 64] |= UINT64_C(1) << slot % 64;
	}
}

bool turns_has(const struct turns *turns, uint32_t in, uint32_t out)
{
	uint8_t slot = turns->graph->channels[out].slot;

	return turns->next[in * turns->words + slot / 64] >> slot % 64 & 1;
}

enum visit {
	UNVISITED,
	ON_PATH,
	CLEARED
};

struct search {
	const struct turns *turns;
	uint8_t *visits; /* by channel */
	uint8_t *tried;	 /* by channel: how many slots after it */
	GArray *path;
};

static uint32_t next_turn(struct search *search, uint32_t in)
{
	const struct graph *graph = search->turns->graph;
	const struct vertex *far = &graph->vertices[graph_far(graph, in)];

	for (uint32_t out = far->first + search->tried[in]; out < far->end; out++)
		if (turns_has(search->turns, in, out) && search->visits[out] != CLEARED) {
			search->tried[in] = out - far->first + 1;
			return out;
		}
	return NO_CHANNEL;
}

/* Depth first, with a stack of its own: a path can be as long as the fabric has channels. */
static bool search_from(struct search *search, uint32_t start)
{
	GArray *path = search->path;

	g_array_append_val(path, start);
	while (path->len) {
		uint32_t in = g_array_index(path, uint32_t, path->len - 1);
		uint32_t out = next_turn(search, in);

		search->visits[in] = out == NO_CHANNEL ? CLEARED : ON_PATH;
		if (out == NO_CHANNEL) {
			g_array_set_size(path, path->len - 1);
		} else if (search->visits[out] == UNVISITED) {
			g_array_append_val(path, out);
		} else {
			unsigned approach = 0;

			while (g_array_index(path, uint32_t, approach) != out)
				approach++;
			g_array_remove_range(path, 0, approach);
			return true;
		}
	}
	return false;
}

GArray *turns_find_loop(const struct turns *turns)
{
	uint32_t count = turns->graph->channel_count;
	g_autofree uint8_t *visits = g_new0(uint8_t, count);
	g_autofree uint8_t *tried = g_new0(uint8_t, count);
	struct search search = { turns, visits, tried,
				 g_array_new(false, false, sizeof(uint32_t)) };

	for (uint32_t start = 0; start < count; start++)
		if (visits[start] == UNVISITED && search_from(&search, start))
			return search.path;
	g_array_unref(search.path);
	return NULL;
}
