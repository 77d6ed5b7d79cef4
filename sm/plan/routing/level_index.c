#include "sm/plan/routing/level_index.h"

static uint32_t count_children(const struct graph *graph, uint32_t at)
{
	uint32_t count = 0;

	EACH_CHANNEL(out, graph, at)
		count += graph_is_above(graph, at, graph_far(graph, out));
	return count;
}

/* Joins the subtrees under a level. Returns, by joined subtree, its parent with the most cables. */
static uint32_t *join_under(const struct graph *graph, uint32_t *subtrees, uint32_t level)
{
	uint32_t *fullest = unset_array_new(graph->size);

	graph_join_under(graph, subtrees, level);
	EACH_VERTEX(at, graph) {
		uint32_t *parent = &fullest[sets_find(subtrees, at)];

		if (graph->vertices[at].level == level &&
		    (*parent == NO_SWITCH ||
		     count_children(graph, at) > count_children(graph, *parent)))
			*parent = at;
	}
	return fullest;
}

/* Sorts the subtrees under a level by the ports of that parent, and keeps the order within each. */
static void sort_under(const struct graph *graph, uint32_t *row, uint32_t *subtrees, uint32_t level)
{
	g_autofree uint32_t *subtree_of = g_new0(uint32_t, graph->size);
	g_autofree uint32_t *port = g_new0(uint32_t, graph->size);
	g_autofree uint32_t *keys = g_new(uint32_t, graph->size);

	EACH_VERTEX(at, graph) {
		subtree_of[at] = sets_find(subtrees, at);
		port[at] = PORT_VALUES;
	}

	g_autofree uint32_t *fullest = join_under(graph, subtrees, level);

	EACH_VERTEX(at, graph)
		if (fullest[sets_find(subtrees, at)] == at)
			EACH_CHANNEL(out, graph, at) {
				uint32_t *lowest = &port[subtree_of[graph_far(graph, out)]];

				*lowest = MIN(*lowest, graph->channels[out].port);
			}
	EACH_VERTEX(at, graph)
		keys[at] = port[subtree_of[at]] * graph->size + subtree_of[at];
	sort_by_key(row, graph->size, keys);
}

uint32_t *level_index_new(const struct graph *graph)
{
	g_autofree uint32_t *row = indices_new(graph->size);
	g_autofree uint32_t *subtrees = indices_new(graph->size);
	g_autofree uint32_t *next = g_new0(uint32_t, graph->size);
	uint32_t *level_index = g_new(uint32_t, graph->size);

	for (uint32_t level = graph_bottom(graph); level-- > 0;)
		sort_under(graph, row, subtrees, level);
	EACH_VERTEX(i, graph)
		level_index[row[i]] = next[graph->vertices[row[i]].level]++;
	return level_index;
}
