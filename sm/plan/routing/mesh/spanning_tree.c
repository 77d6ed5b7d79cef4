#include "sm/plan/routing/mesh/spanning_tree.h"

#include <string.h>

static void set_branch(bool *tree, const struct graph *graph, uint32_t channel)
{
	if (channel != NO_CHANNEL)
		tree[channel] = tree[graph->channels[channel].back] = true;
}

bool *spanning_tree_installed(const struct graph *graph, const struct route_plan *plan)
{
	bool *tree = g_new0(bool, graph->channel_count + 1);

	EACH_VERTEX(at, graph)
		set_branch(tree, graph,
			   graph_channel_at(graph, at, plan->switches[at].parent_port));
	return tree;
}

bool *spanning_tree_of_routes(const struct graph *graph, uint16_t lid)
{
	bool *tree = g_new0(bool, graph->channel_count + 1);

	EACH_VERTEX(at, graph)
		set_branch(tree, graph, graph_route(graph, at, lid));
	return tree;
}

/* Notes in `taken` a turn that the order did not have. */
static bool take(struct turns *turns, struct turn turn, GArray *taken)
{
	if (!turns->order || channel_order_has(turns->order, turn))
		return true;
	if (!turns_take(turns, turn, false))
		return false;
	g_array_append_val(taken, turn);
	return true;
}

/* Both ways between a new branch and those at the switch that it leaves. */
static bool take_turns_beside(const bool *tree, struct turns *turns, uint32_t branch, GArray *taken)
{
	const struct graph *graph = turns->graph;
	const struct channel *channels = graph->channels;

	EACH_CHANNEL(other, graph, graph_near(graph, branch))
		if (tree[other] &&
		    !(take(turns, graph_turn(graph, channels[other].back, branch), taken) &&
		      take(turns, graph_turn(graph, channels[branch].back, other), taken)))
			return false;
	return true;
}

static bool add_branch(bool *tree, struct turns *turns, uint32_t branch)
{
	g_autoptr(GArray) taken = g_array_new(false, false, sizeof(struct turn));
	bool fits = take_turns_beside(tree, turns, branch, taken) &&
		    take_turns_beside(tree, turns, turns->graph->channels[branch].back, taken);

	if (fits)
		set_branch(tree, turns->graph, branch);
	for (unsigned i = 0; !fits && i < taken->len; i++)
		channel_order_revoke(turns->order, g_array_index(taken, struct turn, i));
	return fits;
}

/* Kruskal's method, over the candidates or else all channels. Returns whether the tree is whole. */
static bool grow(bool *tree, struct turns *turns, const bool *candidates)
{
	const struct graph *graph = turns->graph;
	g_autofree uint32_t *parts = indices_new(graph->size);
	uint32_t branches = 0;

	for (uint32_t i = 0; i < graph->channel_count; i++)
		branches += tree[i] && sets_join(parts, graph_near(graph, i), graph_far(graph, i));
	for (uint32_t i = 0; i < graph->channel_count; i++) {
		uint32_t near = graph_near(graph, i), far = graph_far(graph, i);

		if (near < far && (!candidates || candidates[i]) &&
		    sets_find(parts, near) != sets_find(parts, far) && add_branch(tree, turns, i))
			branches += sets_join(parts, near, far);
	}
	return branches + 1 == graph->size;
}

static void prepare_order(const bool *tree, struct turns *turns)
{
	const struct graph *graph = turns->graph;
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct turn));

	for (uint32_t in = 0; in < graph->channel_count; in++)
		if (tree[in])
			EACH_CHANNEL(out, graph, graph_far(graph, in))
				if (tree[out] && out != graph->channels[in].back) {
					struct turn turn = graph_turn(graph, in, out);

					g_array_append_val(all, turn);
				}
	channel_order_prepare(turns->order, (const struct turn *)all->data, all->len);
}

void spanning_tree_reserve(bool *tree, struct turns *turns)
{
	g_autofree bool *wanted = g_memdup2(tree, turns->graph->channel_count + 1);

	prepare_order(tree, turns);
	memset(tree, 0, turns->graph->channel_count);
	grow(tree, turns, wanted);
}

bool spanning_tree_complete(bool *tree, struct turns *turns)
{
	return grow(tree, turns, NULL);
}

void spanning_tree_bypass_unwritable(bool *tree, struct turns *turns)
{
	const struct graph *graph = turns->graph;
	g_autofree bool *is_writable = g_new(bool, graph->channel_count + 1);

	for (uint32_t i = 0; i < graph->channel_count; i++) {
		is_writable[i] = !graph->vertices[graph_near(graph, i)].held &&
				 !graph->vertices[graph_far(graph, i)].held;
		tree[i] &= is_writable[i];
	}
	grow(tree, turns, is_writable);
	grow(tree, turns, NULL);
}

uint32_t *spanning_tree_walk(const bool *tree, const struct graph *graph, uint32_t root,
			     uint32_t *towards)
{
	uint32_t *order = g_new0(uint32_t, graph->size), count = 0;

	order[count++] = root;
	towards[root] = NO_CHANNEL;
	for (uint32_t i = 0; i < count; i++)
		EACH_CHANNEL(out, graph, order[i])
			if (tree[out] && out != towards[order[i]]) {
				order[count++] = graph_far(graph, out);
				towards[graph_far(graph, out)] = graph->channels[out].back;
			}
	return order;
}
