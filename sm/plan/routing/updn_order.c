#include "sm/plan/routing/updn_order.h"

#include <string.h>

/* How fit a switch is to come next in the order: the first kind is the least so. */
enum standing {
	APART, /* it has no neighbour yet, or is placed */
	PUT_OFF,
	BEHIND_UNWRITABLE,
	READY,
};

struct ordering {
	const struct graph *graph;
	enum placement placement;
	uint32_t *order, count;
	bool *placed;
	uint8_t *standing;
};

static bool is_bypassed(const struct ordering *ordering, uint32_t at)
{
	return ordering->placement != AS_ANY_OTHER && ordering->graph->vertices[at].held;
}

static void place(struct ordering *ordering, uint32_t at)
{
	ordering->order[ordering->count++] = at;
	ordering->placed[at] = true;
	ordering->standing[at] = APART;
	EACH_CHANNEL(out, ordering->graph, at) {
		uint32_t far = graph_far(ordering->graph, out);
		enum standing standing = is_bypassed(ordering, at) ? BEHIND_UNWRITABLE : READY;

		if (ordering->placement == LAST && is_bypassed(ordering, far))
			standing = PUT_OFF;
		if (!ordering->placed[far])
			ordering->standing[far] = MAX(ordering->standing[far], standing);
	}
}

static void place_with_ancestors(struct ordering *ordering, uint32_t start)
{
	const struct graph *graph = ordering->graph;
	uint32_t head = ordering->count;

	place(ordering, start);
	for (; head < ordering->count; head++) {
		uint32_t at = ordering->order[head];

		EACH_CHANNEL(out, graph, at) {
			uint32_t far = graph_far(graph, out);

			if (ordering->standing[far] == READY && graph_is_above(graph, far, at))
				place(ordering, far);
		}
	}
}

/* The leaf with the most paths to the top, or the root if the levels are not those of a tree. */
static uint32_t choose_first(const struct ordering *ordering, const uint32_t *by_level)
{
	const struct graph *graph = ordering->graph;
	g_autofree double *paths = g_new0(double, graph->size);
	uint32_t best = by_level[0];

	EACH_VERTEX(i, graph) {
		uint32_t at = by_level[i];

		if (is_bypassed(ordering, at))
			continue;
		if (!graph_has_tiers(graph))
			return at;
		paths[at] = 1;
		EACH_CHANNEL(out, graph, at)
			if (graph_is_above(graph, graph_far(graph, out), at))
				paths[at] += paths[graph_far(graph, out)];
		if (paths[at] > paths[best])
			best = at;
	}
	return best;
}

/*
 * Putting the top level first would leave no route from one spine to another. So a leaf comes
 * first, and every switch is followed at once by its ancestors. Each of those has one earlier
 * neighbour, and so forbids no turn. Any other switch is taken from the highest level within
 * reach, and has only its parents before it, so it forbids only the turn from down to up.
 */
uint32_t *updn_order_by_levels(const struct graph *graph, enum placement placement)
{
	g_autofree uint32_t *by_level = indices_new(graph->size);
	g_autofree uint32_t *levels = g_new(uint32_t, graph->size);
	g_autofree bool *placed = g_new0(bool, graph->size);
	g_autofree uint8_t *standing = g_new0(uint8_t, graph->size);
	struct ordering ordering = { graph, placement, g_new(uint32_t, graph->size),
				     0,	    placed,    standing };

	EACH_VERTEX(at, graph)
		levels[at] = graph->vertices[at].level;
	sort_by_key(by_level, graph->size, levels);
	place_with_ancestors(&ordering, choose_first(&ordering, by_level));
	for (uint32_t highest = 0; ordering.count < graph->size;) {
		while (placed[by_level[highest]])
			highest++;

		uint32_t best = by_level[highest];

		for (uint32_t i = highest; i < graph->size && standing[best] != READY; i++)
			if (standing[by_level[i]] > standing[best])
				best = by_level[i];
		place_with_ancestors(&ordering, best);
	}
	return ordering.order;
}

uint32_t *updn_order_below(const struct graph *graph, uint32_t root)
{
	g_autofree uint32_t *distance = g_new(uint32_t, graph->size);
	uint32_t *order = indices_new(graph->size);

	graph_measure(graph, root, distance);
	sort_by_key(order, graph->size, distance);
	return order;
}

bool updn_order_is_connected(const struct graph *graph, const uint32_t *ranks)
{
	uint32_t firsts = 0;

	EACH_VERTEX(at, graph) {
		bool is_first = true;

		EACH_CHANNEL(out, graph, at)
			is_first = is_first && ranks[graph_far(graph, out)] >= ranks[at];
		firsts += is_first;
	}
	return firsts == 1;
}

/* An order is fitted from its end, by taking away one switch at a time. */
struct fitting {
	const struct graph *graph;
	const struct cdg *cdg;
	bool *gone;
	uint32_t *transit;	/* by switch: the turns there between switches that remain */
	uint32_t *found, clock; /* for the search that fills is_cut */
	bool *is_cut;
	uint32_t *rank; /* by switch, in the given order */
};

/* The turns at a switch from or to the far end of one channel, and a switch that remains. */
static uint32_t turns_beside(const struct fitting *fitting, uint32_t at, uint32_t side)
{
	const struct channel *channels = fitting->graph->channels;
	uint32_t count = 0;

	EACH_CHANNEL(out, fitting->graph, at)
		if (!fitting->gone[channels[out].to])
			count += cdg_has_turn(fitting->cdg, channels[side].back, out) +
				 cdg_has_turn(fitting->cdg, channels[out].back, side);
	return count;
}

/* Hopcroft and Tarjan's search for cut vertices. Returns the earliest that the subtree touches. */
static uint32_t find_cut_vertices(struct fitting *fitting, uint32_t at, bool is_root)
{
	uint32_t earliest = fitting->found[at] = fitting->clock++, children = 0;

	fitting->is_cut[at] = false;
	EACH_CHANNEL(out, fitting->graph, at) {
		uint32_t far = graph_far(fitting->graph, out), reach = fitting->found[far];

		if (fitting->gone[far])
			continue;
		if (reach == NO_SWITCH) {
			reach = find_cut_vertices(fitting, far, false);
			if (is_root ? ++children > 1 : reach >= fitting->found[at])
				fitting->is_cut[at] = true;
		}
		earliest = MIN(earliest, reach);
	}
	return earliest;
}

/* The index of the last switch that is no cut vertex, for choice one at which no route turns. */
static uint32_t choose_last(struct fitting *fitting, const uint32_t *order, uint32_t count)
{
	uint32_t spare = NO_SWITCH;

	unset_array(fitting->found, fitting->graph->size);
	fitting->clock = 0;
	for (uint32_t i = 0; i < count; i++)
		if (fitting->found[order[i]] == NO_SWITCH)
			find_cut_vertices(fitting, order[i], true);
	for (uint32_t i = count; i-- > 0;) {
		if (fitting->is_cut[order[i]])
			continue;
		if (!fitting->transit[order[i]])
			return i;
		if (spare == NO_SWITCH)
			spare = i;
	}
	return spare;
}

static bool has_earlier_neighbour(const struct fitting *fitting, uint32_t at, uint32_t except)
{
	EACH_CHANNEL(out, fitting->graph, at) {
		uint32_t far = graph_far(fitting->graph, out);

		if (!fitting->gone[far] && far != except && fitting->rank[far] < fitting->rank[at])
			return true;
	}
	return false;
}

/* Whether a later switch has no earlier neighbour but this one. */
static bool is_needed(const struct fitting *fitting, uint32_t at)
{
	EACH_CHANNEL(out, fitting->graph, at) {
		uint32_t far = graph_far(fitting->graph, out);

		if (!fitting->gone[far] && fitting->rank[far] > fitting->rank[at] &&
		    !has_earlier_neighbour(fitting, far, at))
			return true;
	}
	return false;
}

static void take_away(struct fitting *fitting, uint32_t at)
{
	const struct channel *channels = fitting->graph->channels;

	fitting->gone[at] = true;
	EACH_CHANNEL(out, fitting->graph, at)
		if (!fitting->gone[channels[out].to])
			fitting->transit[channels[out].to] -=
				turns_beside(fitting, channels[out].to, channels[out].back);
}

static void count_transit(struct fitting *fitting)
{
	const struct graph *graph = fitting->graph;

	EACH_VERTEX(at, graph)
		EACH_CHANNEL(side, graph, at)
			fitting->transit[at] +=
				cdg_count_turns(fitting->cdg, graph->channels[side].back);
}

/* Taking a switch away never adds a turn to another, so the greedy choice is as good as any. */
bool updn_order_fit(const struct graph *graph, uint32_t *order, const struct cdg *cdg)
{
	g_autofree bool *gone = g_new0(bool, graph->size);
	g_autofree bool *is_cut = g_new0(bool, graph->size);
	g_autofree uint32_t *transit = g_new0(uint32_t, graph->size);
	g_autofree uint32_t *found = g_new0(uint32_t, graph->size);
	g_autofree uint32_t *rank = g_new0(uint32_t, graph->size);
	struct fitting fitting = { graph, cdg, gone, transit, found, 0, is_cut, rank };
	bool in_order = true, fits = true;

	count_transit(&fitting);
	EACH_VERTEX(i, graph)
		rank[order[i]] = i;
	for (uint32_t count = graph->size; count > 1; count--) {
		uint32_t i = count - 1;

		/* While each has an earlier neighbour, one that none needs is no cut vertex. */
		while (i && transit[order[i]])
			i--;
		if (!in_order || !i || is_needed(&fitting, order[i]))
			i = choose_last(&fitting, order, count);

		uint32_t last = order[i];

		in_order = in_order && i && !is_needed(&fitting, last);
		fits = fits && !transit[last];
		memmove(&order[i], &order[i + 1], (count - 1 - i) * sizeof(*order));
		order[count - 1] = last;
		take_away(&fitting, last);
	}
	return fits;
}

uint32_t updn_order_count_wasted(const struct graph *graph, const uint32_t *order)
{
	g_autofree bool *is_earlier = g_new0(bool, graph->size);
	uint32_t wasted = 0;

	for (uint32_t i = 0; graph_has_tiers(graph) && i < graph->size; i++) {
		uint32_t at = order[i], children = 0, earlier = 0;

		EACH_CHANNEL(out, graph, at)
			if (graph_is_above(graph, at, graph_far(graph, out))) {
				children++;
				earlier += is_earlier[graph_far(graph, out)];
			}
		wasted += 2 * earlier > children;
		is_earlier[at] = true;
	}
	return wasted;
}

void updn_order_impose(struct graph *graph, const uint32_t *order)
{
	g_autofree uint32_t *rank = g_new0(uint32_t, graph->size);

	for (uint32_t i = 0; order && i < graph->size; i++)
		rank[order[i]] = i;
	EACH_VERTEX(at, graph)
		EACH_CHANNEL(out, graph, at)
			graph->channels[out].down = rank[graph_far(graph, out)] > rank[at];
}
