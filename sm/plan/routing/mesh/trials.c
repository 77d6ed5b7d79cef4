#include "sm/plan/routing/mesh/trials.h"

#include "sm/plan/routing/balance.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/mesh/shortest_paths.h"
#include "sm/plan/routing/mesh/spanning_tree.h"
#include "sm/plan/routing/tables.h"

struct trial {
	struct ordered_links *links;
	const uint32_t *preference;
	const struct ordered_links *in_force;
	_Atomic uint64_t *limit; /* on the busiest link, for a trial to be the best so far */
	uint64_t needed_limit;	 /* under any lower one it would have been given up */
	bool has_routes;
};

/* For one core, and with no route but the last hops. */
static struct ordered_links *empty_view(const struct graph *graph, const struct route_plan *plan)
{
	struct ordered_links *links = ordered_links_on_copy(graph, plan);

	links->graph->run_both = NULL;
	tables_clear(links->graph);
	tables_set_last_hops(links->graph);
	return links;
}

/* The routes to a central switch make a tree that takes few turns that the others do not. */
static uint16_t central_lid(const struct graph *graph)
{
	const struct destination *best = graph->destinations;

	EACH_DESTINATION(to, graph)
		if (graph->vertices[to->home].level < graph->vertices[best->home].level)
			best = to;
	return best->lid;
}

/* The best routes there are, if any turn may be taken. */
static bool route_unbound(struct ordered_links *links, const uint32_t *preference)
{
	struct graph *graph = links->graph;

	ordered_links_allow_any_turn(links);
	if (!shortest_paths_fill(graph, preference, NULL, NULL))
		return false;
	ordered_links_set_tree(links, spanning_tree_of_routes(graph, central_lid(graph)));
	if (!preference)
		balance_all_routes(graph);
	return true;
}

struct ordered_links *trials_by_preference(const struct graph *graph, const struct route_plan *plan,
					   const uint32_t *preference)
{
	struct ordered_links *links = empty_view(graph, plan);

	if (route_unbound(links, preference) && ordered_links_fit(links, TIES_BY_SWITCH) &&
	    shortest_paths_fill(links->graph, preference, links->tree, NULL))
		return links;
	ordered_links_free(links);
	return NULL;
}

/* Whether the busiest link would be under the limit with its load divided by `relief`. */
static bool may_win(struct trial *trial, unsigned relief)
{
	trial->needed_limit =
		MAX(trial->needed_limit, load_heaviest(trial->links->graph) / relief + 1);
	return trial->needed_limit <= *trial->limit;
}

static bool order_links(struct trial *trial)
{
	if (trial->in_force) {
		ordered_links_copy(trial->links, trial->in_force);
		return true;
	}
	if (!route_unbound(trial->links, trial->preference))
		return false;
	if (trial->preference)
		return ordered_links_fit(trial->links, TIES_BY_SWITCH);
	return may_win(trial, 1) && ordered_links_fit(trial->links, TIES_SHUFFLED);
}

static void run_trial(void *context)
{
	struct trial *trial = context;
	struct graph *graph = trial->links->graph;

	if (!order_links(trial) ||
	    !shortest_paths_fill(graph, trial->preference, trial->links->tree, trial->limit) ||
	    !may_win(trial, MOST_RELIEF))
		return;
	balance_all_routes(graph);
	trial->has_routes = may_win(trial, 1);
	if (trial->has_routes && trial->preference)
		*trial->limit = load_heaviest(graph);
}

/*
 * Only the first lowers the limit while they run, and the second is judged again by the last value,
 * so that the result does not depend on which is quicker.
 */
struct ordered_links *trials_best_of_two(const struct graph *graph, const struct route_plan *plan,
					 const uint32_t *preference,
					 const struct ordered_links *in_force, uint64_t limit)
{
	_Atomic uint64_t least = limit;
	struct trial first = { empty_view(graph, plan), preference, in_force, .limit = &least };
	struct trial second = { empty_view(graph, plan), NULL, in_force, .limit = &least };

	graph_run_both(graph, run_trial, &first, &second);

	struct trial *best = second.has_routes && second.needed_limit <= least ? &second : &first;
	struct ordered_links *routed = best->has_routes ? g_steal_pointer(&best->links) : NULL;

	g_clear_pointer(&first.links, ordered_links_free);
	g_clear_pointer(&second.links, ordered_links_free);
	return routed;
}
