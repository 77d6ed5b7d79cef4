#include "sm/plan/routing/dmodk.h"

#include "sm/plan/routing/choice.h"

#include <string.h>

#define WAYS_BLOCK 64

/* `sets` joins the switches above the level, and comes to join the level's too. */
static void number_planes(struct dmodk *dmodk, uint32_t *sets, uint32_t level)
{
	const struct graph *graph = dmodk->graph;
	g_autofree uint32_t *plane_of = g_new0(uint32_t, graph->size);
	g_autofree uint32_t *number = unset_array_new(graph->size);
	g_autofree uint32_t *count = g_new0(uint32_t, graph->size);

	EACH_VERTEX(at, graph)
		plane_of[at] = sets_find(sets, at);
	EACH_VERTEX(at, graph)
		if (graph->vertices[at].level == level)
			EACH_CHANNEL(out, graph, at)
				if (graph_is_above(graph, graph_far(graph, out), at))
					sets_join(sets, at, graph_far(graph, out));
	EACH_VERTEX(at, graph) {
		if (graph->vertices[at].level != level - 1)
			continue;
		if (number[plane_of[at]] == NO_SWITCH)
			number[plane_of[at]] = count[sets_find(sets, at)]++;
		dmodk->plane[at] = number[plane_of[at]];
	}
	EACH_VERTEX(at, graph)
		if (graph->vertices[at].level == level)
			dmodk->planes[at] = count[sets_find(sets, at)];
}

struct dmodk *dmodk_new(const struct graph *graph, const uint32_t *level_index)
{
	struct dmodk *dmodk = g_new0(struct dmodk, 1);
	g_autofree uint32_t *sets = indices_new(graph->size);

	dmodk->graph = graph;
	dmodk->level_index = level_index;
	dmodk->bottom = graph_bottom(graph);
	dmodk->plane = g_new0(uint32_t, graph->size);
	dmodk->planes = g_new0(uint32_t, graph->size);
	dmodk->paths = g_new0(uint32_t, graph->channel_count + 1);
	/* An odd number of cache lines, or one switch's ways would all compete for the same few. */
	dmodk->stride = DIV_ROUND_UP(graph->size, WAYS_BLOCK) * WAYS_BLOCK | WAYS_BLOCK;
	dmodk->ways_up = g_malloc0_n(graph->size, dmodk->stride);
	dmodk->queue = g_new(uint32_t, graph->size);
	EACH_VERTEX(at, graph) {
		uint32_t senders = MAX(graph->hosts - graph->vertices[at].hosts, 1);

		EACH_CHANNEL(out, graph, at)
			dmodk->paths[out] =
				(graph->load[graph->channels[out].back] + senders / 2) / senders;
	}
	for (uint32_t level = 1; graph_has_tiers(graph) && level <= dmodk->bottom; level++)
		number_planes(dmodk, sets, level);
	return dmodk;
}

void dmodk_free(struct dmodk *dmodk)
{
	g_free(dmodk->plane);
	g_free(dmodk->planes);
	g_free(dmodk->paths);
	g_free(dmodk->ways_up);
	g_free(dmodk->queue);
	g_free(dmodk);
}

/*
 * The cable with the fewest paths, into the wanted plane or the nearest after it. If the wanted
 * plane is out of reach there is none: a second path on one cable would double its load.
 */
static uint32_t climb(const struct dmodk *dmodk, uint32_t at, uint32_t wanted)
{
	const struct graph *graph = dmodk->graph;
	uint32_t best = NO_CHANNEL, planes = dmodk->planes[at];
	uint64_t least = UINT64_MAX;
	bool in_reach = false;

	EACH_CHANNEL(out, graph, at) {
		uint32_t far = graph_far(graph, out);

		if (!graph_is_above(graph, far, at))
			continue;

		uint64_t miss = (dmodk->plane[far] + planes - wanted) % planes;
		uint64_t cost = ((uint64_t)dmodk->paths[out] * planes + miss) * graph->size + far;

		in_reach = in_reach || !miss;
		if (cost < least) {
			least = cost;
			best = out;
		}
	}
	return in_reach ? best : NO_CHANNEL;
}

/* The load says nothing of hosts that are yet to come, nor of a port's other LIDs. */
static bool goes_by_number(const struct dmodk *dmodk)
{
	return dmodk->level_index || dmodk->graph->offset;
}

/* Of the cables that run beside a channel, itself included, the one that a host's number names. */
static uint32_t choose_parallel(const struct graph *graph, uint32_t channel, uint32_t number)
{
	uint32_t cables[PORT_VALUES], count = 0;

	EACH_CHANNEL(out, graph, graph_near(graph, channel))
		if (graph_far(graph, out) == graph_far(graph, channel))
			cables[count++] = out;
	return count ? cables[number % count] : channel;
}

/* The other groups of a Dragonfly+ come to a spine through those that are cabled to it. */
static bool is_on_way_to(const struct graph *graph, uint32_t top, uint32_t at, uint32_t from)
{
	return graph_is_above(graph, at, from) ||
	       (graph->shape == SHAPE_DRAGONFLY_PLUS && at == top && !graph->vertices[top].level);
}

/* Notes the ways up to a switch from those below it, unless they are known. */
static void gather_below(struct dmodk *dmodk, uint32_t top)
{
	const struct graph *graph = dmodk->graph;
	uint32_t tail = 0;

	if (*dmodk_way_up(dmodk, top, top))
		return;
	*dmodk_way_up(dmodk, top, top) = SEVERAL_WAYS;
	dmodk->queue[tail++] = top;
	for (uint32_t head = 0; head < tail; head++)
		EACH_CHANNEL(out, graph, dmodk->queue[head]) {
			uint32_t child = graph_far(graph, out);
			uint8_t *way = dmodk_way_up(dmodk, child, top);

			if (!is_on_way_to(graph, top, dmodk->queue[head], child))
				continue;
			if (!*way && graph->vertices[child].level < dmodk->bottom)
				dmodk->queue[tail++] = child;
			*way = *way ? SEVERAL_WAYS
				    : graph->channels[graph->channels[out].back].slot + 1;
		}
}

/* Written so that it compiles to a few vector instructions. */
static void overlay_block(uint8_t *restrict ways, const uint8_t *restrict lower)
{
	for (unsigned i = 0; i < WAYS_BLOCK; i++)
		ways[i] = lower[i] | (lower[i] ? 0 : ways[i]);
}

void dmodk_list_ways(const struct dmodk *dmodk, const struct dmodk_path *path, uint8_t *ways)
{
	memset(ways, 0, dmodk->stride);
	for (unsigned step = path->count; step-- > 0;)
		for (uint32_t at = 0; at < dmodk->stride; at += WAYS_BLOCK)
			overlay_block(ways + at, dmodk_way_up(dmodk, at, path->steps[step].at));
}

uint32_t dmodk_choose_way_up(const struct dmodk *dmodk, const struct dmodk_step *step, uint32_t at,
			     const uint64_t *load)
{
	const struct graph *graph = dmodk->graph;
	uint32_t ways[PORT_VALUES], count = 0;

	EACH_CHANNEL(out, graph, at)
		if (graph_is_above(graph, graph_far(graph, out), at) &&
		    *dmodk_way_up(dmodk, graph_far(graph, out), step->at))
			ways[count++] = out;
	if (!count)
		return NO_CHANNEL;
	return goes_by_number(dmodk) ? ways[step->number % count]
				     : choose_lightest(graph, load, ways, count, 0);
}

struct dmodk_path dmodk_place(struct dmodk *dmodk, const struct destination *to)
{
	const struct graph *graph = dmodk->graph;
	struct dmodk_path path = { 0 };
	uint32_t at = to->home, number = dmodk->next_host++;

	if (to->place != UNLISTED)
		number = to->place;
	else if (dmodk->level_index)
		number = dmodk->level_index[at] * dmodk->planes[at] + to->port - 1;
	number += to->offset;
	while (dmodk->planes[at] && path.count < G_N_ELEMENTS(path.steps)) {
		uint32_t up = climb(dmodk, at, number % dmodk->planes[at]);

		if (up == NO_CHANNEL)
			break;
		number /= dmodk->planes[at];
		at = graph_far(graph, up);

		uint32_t by_place = goes_by_number(dmodk) ? choose_parallel(graph, up, number) : up;

		if (dmodk->paths[by_place] == dmodk->paths[up])
			up = by_place;
		dmodk->paths[up]++;
		path.steps[path.count++] =
			(struct dmodk_step){ at, graph->channels[up].back, number };
		gather_below(dmodk, at);
	}
	path.reaches_top = !dmodk->planes[at];
	return path;
}
