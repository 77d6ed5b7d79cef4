#include "sm/plan/routing/mesh/ordered_links.h"

#include "sm/plan/routing/mesh/spanning_tree.h"
#include "sm/plan/routing/tables.h"

struct ordered_links ordered_links_of(struct graph *graph, const struct route_plan *plan)
{
	return (struct ordered_links){ graph, .turns = { graph, .plan = plan } };
}

void ordered_links_clear(struct ordered_links *links)
{
	links->graph->turns = NULL;
	g_clear_pointer(&links->turns.order, channel_order_free);
	g_clear_pointer(&links->tree, g_free);
}

struct ordered_links *ordered_links_on_copy(const struct graph *graph,
					    const struct route_plan *plan)
{
	struct ordered_links *links = g_new(struct ordered_links, 1);

	*links = ordered_links_of(graph_view_new(graph, graph->lid_count), plan);
	tables_copy(links->graph, graph);
	tables_set_last_hops(links->graph);
	return links;
}

void ordered_links_free(struct ordered_links *links)
{
	ordered_links_clear(links);
	graph_view_free(links->graph);
	g_free(links);
}

void ordered_links_set_tree(struct ordered_links *links, bool *tree)
{
	g_free(links->tree);
	links->tree = tree;
}

void ordered_links_allow_any_turn(struct ordered_links *links)
{
	g_clear_pointer(&links->turns.order, channel_order_free);
	links->graph->turns = &links->turns;
}

static void begin_order(struct ordered_links *links)
{
	ordered_links_allow_any_turn(links);
	links->turns.order = channel_order_new(links->turns.plan);
}

void ordered_links_copy(struct ordered_links *to, const struct ordered_links *from)
{
	begin_order(to);
	channel_order_copy(to->turns.order, from->turns.order);
	ordered_links_set_tree(to, g_memdup2(from->tree, from->graph->channel_count + 1));
}

static bool order_tree_and_routes(struct ordered_links *links, enum ties ties)
{
	begin_order(links);
	spanning_tree_reserve(links->tree, &links->turns);
	turn_use_admit_by_weight(links->graph, ties);
	return spanning_tree_complete(links->tree, &links->turns);
}

/* A tree that has lost a branch takes one that suits the routes. If none does, routes give way. */
bool ordered_links_fit(struct ordered_links *links, enum ties ties)
{
	if (order_tree_and_routes(links, ties))
		return true;
	ordered_links_allow_any_turn(links);
	spanning_tree_complete(links->tree, &links->turns);
	return order_tree_and_routes(links, ties);
}
