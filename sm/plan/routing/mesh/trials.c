#include "sm/plan/routing/mesh/trials.h"

#include "sm/plan/routing/balance.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/mesh/shortest_paths.h"
#include "sm/plan/routing/mesh/spanning_tree.h"
#include "sm/plan/routing/tables.h"

/* A mesh of up to so many switches has time for a third trial. */
#define FEW_SWITCHES 600

struct trial {
	struct ordered_links *links;
	struct path_policy policy;
	const struct ordered_links *in_force;
	_Atomic uint64_t *limit; /* on the busiest link, for a trial to be the best so far */
	uint64_t needed_limit;	 /* under any lower one it would have been given up */
	bool lowers_limit, has_routes;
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
static bool route_unbound(struct ordered_links *links, struct path_policy policy)
{
	struct graph *graph = links->graph;

	ordered_links_allow_any_turn(links);
	if (!shortest_paths_fill(graph, policy, NULL, NULL))
		return false;
	ordered_links_set_tree(links, spanning_tree_of_routes(graph, central_lid(graph)));
	if (!policy.preference)
		balance_all_routes(graph);
	return true;
}

struct ordered_links *trials_by_preference(const struct graph *graph, const struct route_plan *plan,
					   const uint32_t *preference)
{
	struct ordered_links *links = empty_view(graph, plan);
	const struct path_policy policy = { .preference = preference };

	if (route_unbound(links, policy) && ordered_links_fit(links, TIES_BY_SWITCH) &&
	    shortest_paths_fill(links->graph, policy, links->tree, NULL))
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
	if (!route_unbound(trial->links, trial->policy))
		return false;
	if (trial->policy.preference)
		return ordered_links_fit(trial->links, trial->policy.keeps_dimension_order
							       ? TIES_IN_PAIRS
							       : TIES_BY_SWITCH);
	return may_win(trial, 1) && ordered_links_fit(trial->links, TIES_SHUFFLED);
}

static void run_trial(void *context)
{
	struct trial *trial = context;
	struct graph *graph = trial->links->graph;

	if (!order_links(trial) ||
	    !shortest_paths_fill(graph, trial->policy, trial->links->tree, trial->limit) ||
	    !may_win(trial, MOST_RELIEF))
		return;
	balance_all_routes(graph);
	trial->has_routes = may_win(trial, 1);
	if (trial->has_routes && trial->lowers_limit)
		*trial->limit = load_heaviest(graph);
}

/*
 * Only the first lowers the limit while they run, and the second is judged again by the last value,
 * so that the result does not depend on which is quicker.
 */
static struct ordered_links *run_two(const struct graph *graph, struct trial first,
				     struct trial second)
{
	first.lowers_limit = true;
	graph_run_both(graph, run_trial, &first, &second);

	struct trial *best =
		second.has_routes && second.needed_limit <= *first.limit ? &second : &first;
	struct ordered_links *routed = best->has_routes ? g_steal_pointer(&best->links) : NULL;

	g_clear_pointer(&first.links, ordered_links_free);
	g_clear_pointer(&second.links, ordered_links_free);
	return routed;
}

/* Frees the loser. `best` may be NULL. */
static struct ordered_links *challenge(struct ordered_links *best, struct trial trial)
{
	if (best)
		*trial.limit = load_heaviest(best->graph);
	run_trial(&trial);

	struct ordered_links *loser = trial.has_routes ? best : trial.links;

	g_clear_pointer(&loser, ordered_links_free);
	return trial.has_routes ? trial.links : best;
}

/* Of the three sets of paths in a product, those by load are least often the best. */
struct ordered_links *trials_best(const struct graph *graph, const struct route_plan *plan,
				  struct dimensions dimensions,
				  const struct ordered_links *in_force, uint64_t limit)
{
	const struct path_policy by_dimension = { .preference = dimensions.preference };
	const struct path_policy in_order = { dimensions.preference,
					      .keeps_dimension_order = true };
	_Atomic uint64_t least = limit;
	struct trial first = { empty_view(graph, plan), by_dimension, in_force, .limit = &least };
	struct trial second = { empty_view(graph, plan),
				dimensions.is_product ? in_order : PATHS_BY_LOAD, in_force,
				.limit = &least };
	struct ordered_links *best = run_two(graph, first, second);

	if (!dimensions.is_product || graph->size > FEW_SWITCHES)
		return best;
	return challenge(best, (struct trial){ empty_view(graph, plan), PATHS_BY_LOAD, in_force,
					       .limit = &least });
}
