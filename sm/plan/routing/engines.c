#include "sm/plan/routing/engines.h"

#include "sm/base/text.h"
#include "sm/config/engine_names.h"
#include "sm/plan/routing/levels.h"
#include "sm/plan/routing/tables.h"

/*
 * A top switch of a fat tree that the file lacks would lie below the leaves, and draw their
 * traffic. So it becomes a root too. Returns the names of such switches, or NULL.
 */
static char *add_unlisted_roots(struct graph *graph, const struct route_plan *plan,
				uint32_t *distance)
{
	bool lists_top = false;
	unsigned count = 0;

	if (!levels_of_fat_tree(graph))
		return NULL;
	EACH_VERTEX(at, graph)
		lists_top = lists_top || (!distance[at] && !graph->vertices[at].level);

	GString *text = g_string_new("root_guid_file lacks the top switch ");

	EACH_VERTEX(at, graph) {
		if (!lists_top || !distance[at] || graph->vertices[at].level)
			continue;
		distance[at] = 0;
		if (text_list_next(text, &count))
			route_switch_append(text, &plan->switches[at]);
	}
	text_list_end(text, count);
	return g_string_free(text, !count);
}

/* A host's GUID in the file stands for the switch that it hangs from. */
static const char *use_root_guids(struct graph *graph, struct route_plan *plan)
{
	const GArray *guids = plan->policy->root_guids;
	g_autofree uint32_t *distance = unset_array_new(graph->size);
	bool found = false;

	for (unsigned i = 0; i < guids->len; i++) {
		uint64_t guid = g_array_index(guids, uint64_t, i);
		const struct route_switch *sw = route_plan_switch(plan, guid);
		const struct route_target *target = route_plan_target(plan, guid);

		if (sw || target) {
			distance[sw ? sw - plan->switches : target->home] = 0;
			found = true;
		}
	}
	if (!found)
		return "no GUID in root_guid_file is in the fabric";
	plan->unlisted_roots = add_unlisted_roots(graph, plan, distance);
	levels_below_roots(graph, distance);
	return NULL;
}

/* A Dragonfly+ with few cables between its groups has tiers too, but they join few hosts. */
static bool find_tiers(struct graph *graph)
{
	return (levels_of_fat_tree(graph) && levels_join_most_hosts(graph)) ||
	       levels_of_dragonfly_plus(graph) || levels_of_fat_tree(graph);
}

static const char *prepare_auto(struct graph *graph, G_GNUC_UNUSED struct route_plan *plan)
{
	if (!find_tiers(graph))
		levels_below_centre(graph);
	return NULL;
}

static const char *prepare_ftree(struct graph *graph, struct route_plan *plan)
{
	if (plan->policy->root_guids)
		return use_root_guids(graph, plan);
	return graph->size == 1 || levels_of_fat_tree(graph) ? NULL
							     : "the fabric is not a fat tree";
}

static const char *prepare_updn(struct graph *graph, struct route_plan *plan)
{
	return plan->policy->root_guids ? use_root_guids(graph, plan) : prepare_auto(graph, plan);
}

static const char *prepare_dnup(struct graph *graph, G_GNUC_UNUSED struct route_plan *plan)
{
	/* A leaf whose hosts are off is far from any host, but is no top switch. */
	if (!find_tiers(graph))
		levels_above_hosts(graph);
	return NULL;
}

/* The LID that a line means today: its port may have had another when the file was made. */
static unsigned lid_meant(const struct route_plan *plan, const struct file_route *route)
{
	if (!route->target_guid)
		return route->lid;

	const struct route_target *target = route_plan_target(plan, route->target_guid);

	return target ? target->lid + route->lid % (1U << target->lmc) : 0;
}

static const char *prepare_file(struct graph *graph, struct route_plan *plan)
{
	const GArray *routes = plan->policy->file_routes;
	bool found = false;

	if (!routes)
		return "lfts_file is unset, missing or empty";
	for (unsigned i = 0; i < routes->len; i++) {
		const struct file_route *route = &g_array_index(routes, struct file_route, i);
		const struct route_switch *sw = route_plan_switch(plan, route->switch_guid);
		unsigned lid = lid_meant(plan, route);

		if (!sw || !lid || lid >= plan->lid_count)
			continue;
		if (!found)
			tables_clear(graph);
		found = true;
		sw->lft[lid] = route->port;
	}
	return found ? prepare_auto(graph, plan) : "no route in lfts_file is for this fabric";
}

/* clang-format off */
static const struct engine engines[] = {
	{ "auto", prepare_auto, UP_THEN_DOWN, MESH_IF_BETTER }, /* first, as the last resort */
	{ "ftree", prepare_ftree, UP_THEN_DOWN, MESH_NEVER },
	{ "updn", prepare_updn, UP_THEN_DOWN, MESH_NEVER },
	{ "dnup", prepare_dnup, UP_THEN_DOWN, MESH_NEVER },
	{ "minhop", prepare_auto, SHORTEST, MESH_NEVER },
	{ "dor", prepare_auto, UP_THEN_DOWN, MESH_BY_PORT },
	{ "file", prepare_file, AS_GIVEN, MESH_NEVER },
};
/* clang-format on */

static const struct engine *find_engine(const char *name)
{
	if (engine_runs_auto(name))
		return &engines[0];
	for (size_t i = 0; i < G_N_ELEMENTS(engines); i++)
		if (!g_ascii_strcasecmp(name, engines[i].name))
			return &engines[i];
	return NULL;
}

static void add_refusal(GString *refusals, const char *name, const char *refusal)
{
	g_string_append_printf(refusals, "%s%s: %s", refusals->len ? "; " : "", name, refusal);
}

const struct engine *engine_choose(struct graph *graph, struct route_plan *plan)
{
	GString *refusals = g_string_new(NULL);
	const struct engine *chosen = NULL;
	bool may_fall_back = true;

	for (char **name = plan->policy->engines; !chosen && name && *name; name++) {
		if (g_str_equal(*name, NO_FALLBACK)) {
			may_fall_back = false;
			continue;
		}

		const struct engine *engine = find_engine(*name);
		const char *refusal = engine ? engine->prepare(graph, plan) : "no such engine";

		if (refusal)
			add_refusal(refusals, *name, refusal);
		else
			chosen = engine;
	}
	if (!chosen) {
		/* The shape is reported even if no engine runs. */
		engines[0].prepare(graph, plan);
		if (may_fall_back || !refusals->len)
			chosen = &engines[0];
		else
			add_refusal(refusals, NO_FALLBACK, "no route is made or mended");
	}
	plan->engine = chosen ? chosen->name : "none";
	plan->fallback = g_string_free(refusals, !refusals->len);
	return chosen;
}
