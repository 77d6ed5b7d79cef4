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

/* Returns the load on the heaviest channel. */
static uint64_t route_afresh(struct graph *graph, const uint32_t *order)
{
	uint64_t heaviest = 0;

	updn_order_impose(graph, order);
	fill_afresh(graph);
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
		uint64_t heaviest = route_afresh(graph, order);

		if (heaviest < least) {
			least = heaviest;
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
static void repair(struct graph *graph, uint32_t *order, enum deadlock_policy policy)
{
	g_autofree uint32_t *suggested = g_memdup2(order, graph->size * sizeof(*order));

	updn_order_impose(graph, NULL);
	tables_set_last_hops(graph);

	g_autofree uint32_t *ends = tables_count_ends(graph);
	bool lacking = tables_prune(graph, ends, false);
	bool fits = policy != SHORTEST && fit(graph, order, cdg_of_all(graph));

	if (policy == UP_THEN_DOWN &&
	    (!fits || (lacking && updn_order_count_wasted(graph, order) >
					  updn_order_count_wasted(graph, suggested)))) {
		memcpy(order, suggested, graph->size * sizeof(*order));
		fit(graph, order, cdg_of_hosts(graph));
		fits = false;
	}
	if (fits || policy == UP_THEN_DOWN)
		updn_order_impose(graph, order);
	if (fits ? lacking : tables_prune(graph, ends, true))
		fill_gaps(graph, ends);
}

/* Returns the order. With shortest paths, only multicast keeps to it. */
static uint32_t *route(struct graph *graph, enum deadlock_policy policy, bool rebalance)
{
	uint32_t *order = updn_order_by_levels(graph);
	bool has_free_root = policy != SHORTEST && graph->shape == SHAPE_MESH;

	if ((!rebalance || policy == AS_GIVEN) && tables_clear_unused(graph)) {
		repair(graph, order, policy);
	} else if (has_free_root) {
		route_from_best_root(graph, order);
		/* This moves no route. It gives the order that a later repair will find. */
		repair(graph, order, policy);
	} else {
		route_afresh(graph, policy == SHORTEST ? NULL : order);
	}
	if (has_free_root)
		levels_by_order(graph, order);
	return order;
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
	g_autofree uint32_t *order = route(graph, policy, plan->rebalance);

	plan->flaw = tables_check(graph, plan, policy != UP_THEN_DOWN);
	EACH_VERTEX(at, graph) {
		plan->switches[at].level = MIN(graph->vertices[at].level, UINT8_MAX);
		plan->switches[order[at]].rank = at;
	}
	graph_free(graph);
}
