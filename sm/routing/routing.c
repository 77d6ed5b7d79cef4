#include "sm/routing/routing.h"

#include <string.h>

#include "sm/routing/check.h"
#include "sm/routing/engines.h"
#include "sm/routing/fill.h"
#include "sm/routing/order.h"

struct route_policy *route_policy_new(const struct config *config)
{
	struct route_policy *policy = g_new0(struct route_policy, 1);

	policy->engines = g_strdupv(config->routing_engine);
	/* Nothing changes these once they are read, and the routes can run to millions. */
	if (config->root_guids)
		policy->root_guids = g_array_ref(config->root_guids);
	if (config->file_routes)
		policy->file_routes = g_array_ref(config->file_routes);
	return policy;
}

static void route_policy_free(struct route_policy *policy)
{
	g_strfreev(policy->engines);
	g_clear_pointer(&policy->root_guids, g_array_unref);
	g_clear_pointer(&policy->file_routes, g_array_unref);
	g_free(policy);
}

void route_problem_free(struct route_problem *problem)
{
	for (size_t i = 0; i < problem->switch_count; i++) {
		g_free(problem->switches[i].name);
		g_free(problem->switches[i].links);
		g_free(problem->switches[i].lft);
	}
	g_free(problem->switches);
	g_free(problem->targets);
	g_clear_pointer(&problem->policy, route_policy_free);
	g_free(problem->fallback);
	g_free(problem->flaw);
	g_free(problem);
}

/* Clears every entry, or those of LIDs that no target has. Returns whether any route is left. */
static bool clear_tables(const struct graph *graph, unsigned lid_count, bool keep_routes)
{
	g_autofree uint8_t *mask = g_malloc(lid_count + 1);
	uint8_t common = LFT_NO_ROUTE;

	memset(mask, LFT_NO_ROUTE, lid_count);
	if (keep_routes)
		EACH_DESTINATION(to, graph)
			mask[to->lid] = 0;
	EACH_VERTEX(at, graph)
		for (uint8_t *entry = graph->vertices[at].lft, *end = entry + lid_count,
			     *bits = mask;
		     entry < end; entry += LFT_BLOCK_SIZE, bits += LFT_BLOCK_SIZE)
			for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
				common &= entry[i] |= bits[i];
	return common != LFT_NO_ROUTE;
}

/*
 * The order under which the routes were made is stored nowhere, and the one that the fabric
 * suggests today may differ. So it is read back from the turns that the routes take.
 */
static void repair(struct graph *graph, uint32_t *order, enum discipline discipline)
{
	struct turns *turns = turns_new(graph);
	g_autofree uint32_t *arriving = tables_survey(graph, turns);

	if (!order || order_fit(graph, order, turns)) {
		order_impose(graph, order);
	} else if (discipline == UP_THEN_DOWN) {
		order_impose(graph, order);
		g_free(arriving);
		arriving = tables_survey(graph, NULL);
	}
	turns_free(turns);
	tables_fill(graph, arriving);
}

void route_solve(struct route_problem *problem)
{
	g_clear_pointer(&problem->fallback, g_free);
	g_clear_pointer(&problem->flaw, g_free);
	problem->engine = "auto";
	if (!problem->switch_count)
		return;

	struct graph *graph = graph_new(problem);
	enum discipline discipline = engine_choose(graph, problem)->discipline;
	g_autofree uint32_t *order = discipline == SHORTEST ? NULL : order_by_levels(graph);

	graph_sort_destinations(graph);
	if (clear_tables(graph, problem->lid_count,
			 !problem->rebalance || discipline == AS_GIVEN)) {
		repair(graph, order, discipline);
	} else {
		order_impose(graph, order);
		tables_fill(graph, NULL);
	}
	problem->flaw = tables_check(graph, problem, discipline != UP_THEN_DOWN);
	EACH_VERTEX(at, graph)
		problem->switches[at].level = MIN(graph->vertices[at].level, UINT8_MAX);
	graph_free(graph);
}
