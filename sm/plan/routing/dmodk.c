#include "sm/plan/routing/dmodk.h"

/*
 * Without its leaves a fat tree falls into planes, and so does each plane without its lowest
 * level. A host's number, read digit by digit, names one plane at each level. Planes, unlike a
 * switch's own list of cables, are the same for every switch, whatever cables it has lost.
 */
struct dmodk {
	const struct graph *graph;
	const uint32_t *level_index;
	uint32_t next_host;
	uint32_t bottom;  /* the lowest level */
	uint32_t *plane;  /* by switch: which one it lies in, as seen from the level below */
	uint32_t *planes; /* by switch: how many there are above it */
	uint32_t *paths;  /* by climbing channel: the paths down that its cable carries */
	uint32_t *meets;  /* by switch: where its route joins the path */
	uint32_t *via, *queue;
};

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
	dmodk->meets = g_new(uint32_t, graph->size);
	dmodk->via = g_new(uint32_t, graph->size);
	dmodk->queue = g_new(uint32_t, graph->size);
	EACH_VERTEX(at, graph) {
		uint32_t senders = MAX(graph->hosts - graph->vertices[at].hosts, 1);

		EACH_CHANNEL(out, graph, at)
			dmodk->paths[out] =
				(graph->load[graph->channels[out].back] + senders / 2) / senders;
	}
	for (uint32_t level = 1; graph->shape == SHAPE_TREE && level <= dmodk->bottom; level++)
		number_planes(dmodk, sets, level);
	return dmodk;
}

void dmodk_free(struct dmodk *dmodk)
{
	g_free(dmodk->plane);
	g_free(dmodk->planes);
	g_free(dmodk->paths);
	g_free(dmodk->meets);
	g_free(dmodk->via);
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

/* Of the cables that run beside a channel, itself included, the one that a host's number names. */
static uint32_t choose_parallel(const struct graph *graph, uint32_t channel, uint32_t number)
{
	uint32_t cables[PORT_VALUES], count = 0;

	EACH_CHANNEL(out, graph, graph_near(graph, channel))
		if (graph_far(graph, out) == graph_far(graph, channel))
			cables[count++] = out;
	return count ? cables[number % count] : channel;
}

/* Points the switches below one on the path towards it, unless they already meet it lower down. */
static void gather_below(struct dmodk *dmodk, uint32_t start, uint32_t number)
{
	const struct graph *graph = dmodk->graph;
	uint32_t *via = dmodk->via, tail = 0;

	dmodk->queue[tail++] = start;
	for (uint32_t head = 0; head < tail; head++) {
		uint32_t at = dmodk->queue[head];

		EACH_CHANNEL(out, graph, at) {
			uint32_t child = graph_far(graph, out), up = graph->channels[out].back;

			if (!graph_is_above(graph, at, child))
				continue;
			if (dmodk->meets[child] == NO_SWITCH) {
				dmodk->meets[child] = start;
				via[child] = up;
				if (graph->vertices[child].level < dmodk->bottom)
					dmodk->queue[tail++] = child;
			} else if (dmodk->meets[child] != start) {
				continue;
			} else if (dmodk->level_index) {
				/* The load says nothing of hosts that are yet to come. */
				via[child] = choose_parallel(graph, up, number);
			} else if (graph->load[up] < graph->load[via[child]]) {
				via[child] = up;
			}
		}
	}
}

const uint32_t *dmodk_route(struct dmodk *dmodk, const struct destination *to)
{
	const struct graph *graph = dmodk->graph;
	uint32_t at = to->home;
	uint32_t number = dmodk->next_host++;

	if (to->place != UNLISTED)
		number = to->place;
	else if (dmodk->level_index)
		number = dmodk->level_index[at] * dmodk->planes[at] + to->port - 1;
	unset_array(dmodk->via, graph->size);
	unset_array(dmodk->meets, graph->size);
	dmodk->meets[at] = at;
	while (dmodk->planes[at]) {
		uint32_t up = climb(dmodk, at, number % dmodk->planes[at]);

		if (up == NO_CHANNEL)
			break;
		number /= dmodk->planes[at];
		at = graph_far(graph, up);

		uint32_t by_place = dmodk->level_index ? choose_parallel(graph, up, number) : up;

		if (dmodk->paths[by_place] == dmodk->paths[up])
			up = by_place;
		dmodk->paths[up]++;
		dmodk->via[at] = graph->channels[up].back;
		dmodk->meets[at] = at;
		gather_below(dmodk, at, number);
	}
	return dmodk->via;
}
