#include "sm/plan/routing/routing.h"

#include <string.h>

#include "sm/plan/routing/check.h"
#include "sm/plan/routing/engines.h"
#include "sm/plan/routing/fill.h"
#include "sm/plan/routing/levels.h"
#include "sm/plan/routing/tables.h"
#include "sm/plan/routing/updn_order.h"

/* How many table entries may be worked out just to compare roots. */
#define MAX_TRIAL_ENTRIES 500000

/* This, and each function below that routes, returns what fill.h's do. */
static uint64_t route_afresh(struct graph *graph, const uint32_t *order)
{
	updn_order_impose(graph, order);
	return fill_afresh(graph);
}

static uint64_t heaviest_load(const struct graph *graph)
{
	uint64_t heaviest = 0;

	for (uint32_t channel = 0; channel < graph->channel_count; channel++)
		heaviest = MAX(heaviest, graph->load[channel]);
	return heaviest;
}

/* In a mesh the root decides the balance, and only trying tells how. Central ones go first. */
static void route_from_best_root(struct graph *graph, const uint32_t *roots)
{
	uint64_t entries = (uint64_t)graph->size * graph->destination_count + 1, least = UINT64_MAX;
	uint32_t tries = MIN(graph->size, MAX_TRIAL_ENTRIES / entries), best = roots[0];

	for (uint32_t i = 0; tries > 1 && i < tries; i++) {
		g_autofree uint32_t *order = updn_order_below(graph, roots[i]);

		if (!route_afresh(graph, order) && heaviest_load(graph) < least) {
			least = heaviest_load(graph);
			best = roots[i];
		}
	}

	g_autofree uint32_t *order = updn_order_below(graph, best);

	route_afresh(graph, order);
}

/* Frees the CDG. */
static bool fit(const struct graph *graph, uint32_t *order, struct cdg *cdg)
{
	bool fits = updn_order_fit(graph, order, cdg);

	cdg_free(cdg);
	return fits;
}

/*
 * The routes may be another SM's or a file's, and the order that the fabric suggests today need not
 * be the one that they were made under. So it is read back from the turns that they take.
 *
 * Routes that no host uses give way if there is no such order, or if it would keep new routes off
 * some spines: tables made while the hosts were off need not suit the tree that now shows.
 */
static uint64_t repair(struct graph *graph, uint32_t *order, enum deadlock_policy policy,
		       enum placement placement)
{
	g_autofree uint32_t *suggested = g_memdup2(order, graph->size * sizeof(*order));

	updn_order_impose(graph, NULL);
	tables_set_last_hops(graph);

	g_autofree uint32_t *ends = tables_count_ends(graph);
	bool lacking = tables_prune(graph, ends, false);
	bool fits = policy != SHORTEST && placement == AS_ANY_OTHER &&
		    fit(graph, order, cdg_of_all(graph));
	bool imposes_order = policy == UP_THEN_DOWN || placement != AS_ANY_OTHER;

	if (imposes_order &&
	    (!fits || (lacking && updn_order_count_wasted(graph, order) >
					  updn_order_count_wasted(graph, suggested)))) {
		memcpy(order, suggested, graph->size * sizeof(*order));
		if (placement != LAST)
			fit(graph, order, cdg_of_hosts(graph));
		fits = false;
	}
	if (fits || imposes_order)
		updn_order_impose(graph, order);
	return (fits ? lacking : tables_prune(graph, ends, true)) ? fill_gaps(graph, ends) : 0;
}

struct attempt {
	bool afresh;
	enum placement placement;
};

static bool has_free_root(const struct graph *graph, enum deadlock_policy policy)
{
	return policy != SHORTEST && graph->shape == SHAPE_MESH;
}

/* Sets the order. With shortest paths, only multicast keeps to it. */
static uint64_t route(struct graph *graph, enum deadlock_policy policy, struct attempt attempt,
		      uint32_t **order)
{
	g_free(*order);
	*order = updn_order_by_levels(graph, attempt.placement);
	tables_restore_held(graph);
	if (!attempt.afresh && tables_clear_unused(graph))
		return repair(graph, *order, policy, attempt.placement);
	if (!has_free_root(graph, policy) || attempt.placement != AS_ANY_OTHER)
		return route_afresh(graph, policy == SHORTEST ? NULL : *order);
	route_from_best_root(graph, *order);
	/* This moves no route. It gives the order that a later repair will find. */
	tables_restore_held(graph);
	tables_clear_unused(graph);
	return repair(graph, *order, policy, AS_ANY_OTHER);
}

/*
 * An order that suits writable switches may allow no way round an unwritable one, or forbid the
 * turn that its packets must take next. Each attempt gives up more of what was asked for than the
 * one before, and the first that strands nobody is taken, or else the one that strands the fewest.
 */
static void route_around_unwritable(struct graph *graph, const struct route_plan *plan,
				    enum deadlock_policy policy, bool afresh, uint32_t **order)
{
	static const struct attempt attempts[] = {
		{ true, AS_ANY_OTHER },	 { true, BYPASSED },  { true, LAST },
		{ false, AS_ANY_OTHER }, { false, BYPASSED }, { false, LAST },
	};
	g_autofree uint8_t *installed = g_memdup2(plan->tables, plan->table_bytes);
	struct attempt best = { 0 };
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < G_N_ELEMENTS(attempts); i++) {
		if (attempts[i].afresh && !afresh)
			continue;

		uint64_t stranded = route(graph, policy, attempts[i], order);

		if (!stranded)
			return;
		if (stranded < least) {
			least = stranded;
			best = attempts[i];
		}
		memcpy(plan->tables, installed, plan->table_bytes);
	}
	route(graph, policy, best, order);
}

void route_solve(struct route_plan *plan)
{
	g_clear_pointer(&plan->fallback, g_free);
	g_clear_pointer(&plan->flaw, g_free);
	plan->engine = "auto";
	if (!plan->switch_count)
		return;

	struct graph *graph = graph_new(plan);
	enum deadlock_policy policy = engine_choose(graph, plan)->deadlock_policy;
	bool afresh = plan->rebalance && policy != AS_GIVEN;
	g_autofree uint32_t *order = NULL;

	if (graph->unwritable_count)
		route_around_unwritable(graph, plan, policy, afresh, &order);
	else
		route(graph, policy, (struct attempt){ afresh, AS_ANY_OTHER }, &order);
	if (has_free_root(graph, policy))
		levels_by_order(graph, order);
	tables_restore_held(graph);
	plan->flaw = tables_check(graph, plan, policy != UP_THEN_DOWN || graph->unwritable_count);
	EACH_VERTEX(at, graph) {
		plan->switches[at].level = MIN(graph->vertices[at].level, UINT8_MAX);
		plan->switches[order[at]].rank = at;
	}
	graph_free(graph);
}
