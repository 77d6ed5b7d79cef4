#include "sm/routing/funnel.h"

struct climb {
	uint32_t turn; /* when this was worked out */
	uint32_t via;  /* the best channel towards the top, or NO_CHANNEL there */
	uint32_t top_turn;
};

struct funnel {
	const struct graph *graph;
	uint32_t turn;	    /* counts the hosts */
	uint32_t *top_turn; /* by switch: when it was last the top of a path */
	uint32_t *paths;    /* by climbing channel: the paths down that its cable carries */
	struct climb *climbs;
	uint32_t bottom; /* the lowest level */
	uint32_t *meets; /* by switch: where its route joins the path */
	uint32_t *via, *queue;
};

struct funnel *funnel_new(const struct graph *graph)
{
	struct funnel *funnel = g_new0(struct funnel, 1);

	funnel->graph = graph;
	funnel->top_turn = g_new0(uint32_t, graph->size);
	funnel->paths = g_new0(uint32_t, graph->channel_count + 1);
	funnel->climbs = g_new0(struct climb, graph->size);
	funnel->meets = g_new(uint32_t, graph->size);
	funnel->via = g_new(uint32_t, graph->size);
	funnel->queue = g_new(uint32_t, graph->size);
	EACH_VERTEX(at, graph) {
		uint32_t senders = MAX(graph->hosts - graph->vertices[at].hosts, 1);

		funnel->bottom = MAX(funnel->bottom, graph->vertices[at].level);
		EACH_CHANNEL(out, graph, at)
			funnel->paths[out] =
				(graph->load[graph->channels[out].back] + senders / 2) / senders;
	}
	return funnel;
}

void funnel_free(struct funnel *funnel)
{
	g_free(funnel->top_turn);
	g_free(funnel->paths);
	g_free(funnel->climbs);
	g_free(funnel->meets);
	g_free(funnel->via);
	g_free(funnel->queue);
	g_free(funnel);
}

/* Takes the cable with the fewest paths, and of those the one whose top has waited longest. */
static const struct climb *climb_from(struct funnel *funnel, uint32_t at)
{
	const struct graph *graph = funnel->graph;
	struct climb *best = &funnel->climbs[at];
	uint32_t fewest = UINT32_MAX;

	if (best->turn == funnel->turn)
		return best;
	*best = (struct climb){ funnel->turn, NO_CHANNEL, funnel->top_turn[at] };
	if (!graph->vertices[at].level)
		return best;
	EACH_CHANNEL(out, graph, at) {
		if (funnel->paths[out] > fewest ||
		    !graph_is_above(graph, graph_far(graph, out), at))
			continue;

		uint32_t top_turn = climb_from(funnel, graph_far(graph, out))->top_turn;

		if (funnel->paths[out] < fewest || top_turn < best->top_turn) {
			fewest = funnel->paths[out];
			best->via = out;
			best->top_turn = top_turn;
		}
	}
	return best;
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

const uint32_t *funnel_lay(struct funnel *funnel, uint32_t home)
{
	const struct graph *graph = funnel->graph;
	uint32_t at = home;

	funnel->turn++;
	unset_array(funnel->via, graph->size);
	unset_array(funnel->meets, graph->size);
	funnel->meets[home] = home;
	for (uint32_t up; (up = climb_from(funnel, at)->via) != NO_CHANNEL;) {
		at = graph_far(graph, up);
		funnel->paths[up]++;
		funnel->via[at] = graph->channels[up].back;
		funnel->meets[at] = at;
		gather_below(funnel, at);
	}
	funnel->top_turn[at] = funnel->turn;
	return funnel->via;
}
