#include "sm/plan/routing/funnel.h"

/*
 * Without its leaves a fat tree falls into planes, and so does each plane without its lowest
 * level. A host's number, read digit by digit, names one plane at each level. Planes, unlike a
 * switch's own list of cables, are the same for every switch, whatever cables it has lost.
 */
struct funnel {
	const struct graph *graph;
	const uint32_t *place;
	uint32_t next_host;
	uint32_t bottom;  /* the lowest level */
	uint32_t *plane;  /* by switch: which one it lies in, as seen from the level below */
	uint32_t *planes; /* by switch: how many there are above it */
	uint32_t *paths;  /* by climbing channel: the paths down that its cable carries */
	uint32_t *meets;  /* by switch: where its route joins the path */
	uint32_t *via, *queue;
};

/* `sets` joins the switches above the level, and comes to join the level's too. */
static void number_planes(struct funnel *funnel, uint32_t *sets, uint32_t level)
{
	const struct graph *graph = funnel->graph;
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
		funnel->plane[at] = number[plane_of[at]];
	}
	EACH_VERTEX(at, graph)
		if (graph->vertices[at].level == level)
			funnel->planes[at] = count[sets_find(sets, at)];
}

struct funnel *funnel_new(const struct graph *graph, const uint32_t *place)
{
	struct funnel *funnel = g_new0(struct funnel, 1);
	g_autofree uint32_t *sets = indices_new(graph->size);

	funnel->graph = graph;
	funnel->place = place;
	funnel->bottom = graph_bottom(graph);
	funnel->plane = g_new0(uint32_t, graph->size);
	funnel->planes = g_new0(uint32_t, graph->size);
	funnel->paths = g_new0(uint32_t, graph->channel_count + 1);
	funnel->meets = g_new(uint32_t, graph->size);
	funnel->via = g_new(uint32_t, graph->size);
	funnel->queue = g_new(uint32_t, graph->size);
	EACH_VERTEX(at, graph) {
		uint32_t senders = MAX(graph->hosts - graph->vertices[at].hosts, 1);

		EACH_CHANNEL(out, graph, at)
			funnel->paths[out] =
				(graph->load[graph->channels[out].back] + senders / 2) / senders;
	}
	for (uint32_t level = 1; graph->shape == SHAPE_TREE && level <= funnel->bottom; level++)
		number_planes(funnel, sets, level);
	return funnel;
}

void funnel_free(struct funnel *funnel)
{
	g_free(funnel->plane);
	g_free(funnel->planes);
	g_free(funnel->paths);
	g_free(funnel->meets);
	g_free(funnel->via);
	g_free(funnel->queue);
	g_free(funnel);
}

/*
 * The cable with the fewest paths, into the wanted plane or the nearest after it. If the wanted
 * plane is out of reach there is none: a second path on one cable would double its load.
 */
static uint32_t climb(const struct funnel *funnel, uint32_t at, uint32_t wanted)
{
	const struct graph *graph = funnel->graph;
	uint32_t best = NO_CHANNEL, planes = funnel->planes[at];
	uint64_t least = UINT64_MAX;
	bool in_reach = false;

	EACH_CHANNEL(out, graph, at) {
		uint32_t far = graph_far(graph, out);

		if (!graph_is_above(graph, far, at))
			continue;

		uint64_t miss = (funnel->plane[far] + planes - wanted) % planes;
		uint64_t cost = ((uint64_t)funnel->paths[out] * planes + miss) * graph->size + far;

		in_reach = in_reach || !miss;
		if (cost < least) {
			least = cost;
			best = out;
		}
	}
	return in_reach ? best : NO_CHANNEL;
}

/* Points the switches below one on the path towards it, unless they already meet it lower down. */
static void gather_below(struct funnel *funnel, uint32_t start)
{
	const struct graph *graph = funnel->graph;
	uint32_t *via = funnel->via, tail = 0;

	funnel->queue[tail++] = start;
	for (uint32_t head = 0; head < tail; head++) {
		uint32_t at = funnel->queue[head];

		EACH_CHANNEL(out, graph, at) {
			uint32_t child = graph_far(graph, out), up = graph->channels[out].back;

			if (!graph_is_above(graph, at, child))
				continue;
			if (funnel->meets[child] == NO_SWITCH) {
				funnel->meets[child] = start;
				via[child] = up;
				if (graph->vertices[child].level < funnel->bottom)
					funnel->queue[tail++] = child;
			} else if (funnel->meets[child] == start &&
				   graph->load[up] < graph->load[via[child]]) {
				via[child] = up;
			}
		}
	}
}

const uint32_t *funnel_lay(struct funnel *funnel, const struct destination *to)
{
	const struct graph *graph = funnel->graph;
	uint32_t at = to->home;
	uint32_t number = funnel->place ? funnel->place[at] * funnel->planes[at] + to->port - 1
					: funnel->next_host++;

	unset_array(funnel->via, graph->size);
	unset_array(funnel->meets, graph->size);
	funnel->meets[at] = at;
	while (funnel->planes[at]) {
		uint32_t up = climb(funnel, at, number % funnel->planes[at]);

		if (up == NO_CHANNEL)
			break;
		number /= funnel->planes[at];
		at = graph_far(graph, up);
		funnel->paths[up]++;
		funnel->via[at] = graph->channels[up].back;
		funnel->meets[at] = at;
		gather_below(funnel, at);
	}
	return funnel->via;
}
