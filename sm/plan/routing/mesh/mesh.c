#include "sm/plan/routing/mesh/mesh.h"

#include "sm/plan/routing/balance.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/mesh/dimensions.h"
#include "sm/plan/routing/mesh/shortest_paths.h"
#include "sm/plan/routing/mesh/spanning_tree.h"
#include "sm/plan/routing/mesh/turn_use.h"
#include "sm/plan/routing/tables.h"

#include <string.h>

struct mesh {
	struct graph *graph;
	struct route_plan *plan;
	struct turns turns;
	uint8_t *installed; /* a copy of the plan's tables */
	uint32_t *by_port;  /* the preference of the engine dor, or NULL */
	bool *tree;
	bool is_fresh;
};

struct mesh *mesh_new(struct graph *graph, struct route_plan *plan, bool goes_by_port)
{
	struct mesh *mesh = g_new(struct mesh, 1);

	*mesh = (struct mesh){ graph,
			       plan,
			       { .graph = graph, .plan = plan },
			       .installed = g_memdup2(plan->tables, plan->table_bytes),
			       .by_port = goes_by_port ? dimensions_by_port(graph, plan) : NULL };
	return mesh;
}

void mesh_free(struct mesh *mesh)
{
	mesh->graph->turns = NULL;
	g_clear_pointer(&mesh->turns.order, channel_order_free);
	g_free(mesh->installed);
	g_free(mesh->by_port);
	g_free(mesh->tree);
	g_free(mesh);
}

bool mesh_is_installed(const struct route_plan *plan)
{
	for (size_t at = 0; at < plan->switch_count; at++)
		if (plan->switches[at].parent_port)
			return true;
	return false;
}

static void allow_any_turn(struct mesh *mesh)
{
	g_clear_pointer(&mesh->turns.order, channel_order_free);
	mesh->graph->turns = &mesh->turns;
}

static void set_tree(struct mesh *mesh, bool *tree)
{
	g_free(mesh->tree);
	mesh->tree = tree;
}

static bool order_tree_and_routes(struct mesh *mesh, enum ties ties)
{
	allow_any_turn(mesh);
	mesh->turns.order = channel_order_new(mesh->plan);
	spanning_tree_reserve(mesh->tree, &mesh->turns);
	turn_use_admit_by_weight(mesh->graph, ties);
	return spanning_tree_complete(mesh->tree, &mesh->turns);
}

/* A tree that has lost a branch takes one that suits the routes. If none does, routes give way. */
static bool order_channels(struct mesh *mesh, enum ties ties)
{
	if (order_tree_and_routes(mesh, ties))
		return true;
	allow_any_turn(mesh);
	spanning_tree_complete(mesh->tree, &mesh->turns);
	return order_tree_and_routes(mesh, ties);
}

static bool repair_beside_tree(struct mesh *mesh)
{
	struct graph *graph = mesh->graph;
	struct route_plan *plan = mesh->plan;

	tables_set_last_hops(graph);
	if (order_channels(mesh, TIES_BY_SWITCH)) {
		turn_use_admit_all(&mesh->turns, mesh->installed);
		if (shortest_paths_fill(graph, mesh->by_port, mesh->tree, NULL)) {
			if (!mesh->by_port)
				balance_changed_routes(graph, plan, mesh->installed);
			return true;
		}
	}
	memcpy(plan->tables, mesh->installed, plan->table_bytes);
	tables_clear_unused(graph);
	tables_restore_held(graph);
	graph->turns = NULL;
	return false;
}

bool mesh_repair(struct mesh *mesh)
{
	mesh->is_fresh = false;
	set_tree(mesh, spanning_tree_installed(mesh->graph, mesh->plan));
	if (repair_beside_tree(mesh))
		return true;
	if (!mesh->graph->unwritable_count)
		return false;
	/* A route with no other way follows the tree, which an unwritable switch need not do. */
	allow_any_turn(mesh);
	spanning_tree_bypass_unwritable(mesh->tree, &mesh->turns);
	return repair_beside_tree(mesh);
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
static bool route_unbound(struct mesh *mesh, const uint32_t *preference)
{
	struct graph *graph = mesh->graph;

	allow_any_turn(mesh);
	tables_clear(graph);
	tables_set_last_hops(graph);
	if (!shortest_paths_fill(graph, preference, NULL, NULL))
		return false;
	set_tree(mesh, spanning_tree_of_routes(graph, central_lid(graph)));
	if (!preference)
		balance_all_routes(graph);
	return true;
}

/* One way to route afresh. It has tables of its own, so that two can be tried at once. */
struct trial {
	struct mesh mesh;
	uint8_t *tables;
	const uint32_t *preference;
	bool keeps_order;
	_Atomic uint64_t *limit; /* on the busiest link, for a trial to be the best so far */
	uint64_t needed_limit;	 /* under any lower one it would have been given up */
	bool has_routes;
};

static struct trial trial_new(const struct mesh *mesh, const uint32_t *preference, bool keeps_order,
			      _Atomic uint64_t *limit)
{
	uint8_t *tables = g_memdup2(mesh->installed, mesh->plan->table_bytes);
	struct graph *graph = graph_view_new(mesh->graph, mesh->plan, tables);

	return (struct trial){
		{ graph, mesh->plan, { graph, .plan = mesh->plan }, .installed = mesh->installed },
		tables,
		preference,
		keeps_order,
		.limit = limit
	};
}

static void trial_clear(struct trial *trial)
{
	g_clear_pointer(&trial->mesh.turns.order, channel_order_free);
	graph_view_free(trial->mesh.graph);
	g_free(trial->mesh.tree);
	g_free(trial->tables);
}

/* Whether the busiest link would be under the limit with its load divided by `relief`. */
static bool may_win(struct trial *trial, unsigned relief)
{
	trial->needed_limit =
		MAX(trial->needed_limit, load_heaviest(trial->mesh.graph) / relief + 1);
	return trial->needed_limit <= *trial->limit;
}

/* Orders the channels for unbound routes, and keeps those that the order allows. */
static bool begin_unbound(struct trial *trial)
{
	if (!route_unbound(&trial->mesh, trial->preference))
		return false;
	if (trial->preference)
		return order_channels(&trial->mesh, TIES_BY_SWITCH);
	return may_win(trial, 1) && order_channels(&trial->mesh, TIES_SHUFFLED);
}

/* Orders them for the installed routes and tree, and keeps no route. */
static bool begin_as_installed(struct mesh *mesh)
{
	set_tree(mesh, spanning_tree_installed(mesh->graph, mesh->plan));
	if (!order_channels(mesh, TIES_BY_SWITCH))
		return false;
	turn_use_admit_all(&mesh->turns, mesh->installed);
	tables_clear(mesh->graph);
	tables_set_last_hops(mesh->graph);
	return true;
}

static void run_trial(void *context)
{
	struct trial *trial = context;
	struct mesh *mesh = &trial->mesh;

	if (!(trial->keeps_order ? begin_as_installed(mesh) : begin_unbound(trial)) ||
	    !shortest_paths_fill(mesh->graph, trial->preference, mesh->tree, trial->limit) ||
	    !may_win(trial, MOST_RELIEF))
		return;
	balance_all_routes(mesh->graph);
	trial->has_routes = may_win(trial, 1);
	if (trial->has_routes && trial->preference)
		*trial->limit = load_heaviest(mesh->graph);
}

/*
 * Puts the better of two trials in the plan, if it is under the limit, and lowers that. Only the
 * first lowers it while they run, and the second is judged again by the last value, so that the
 * result does not depend on which is quicker.
 */
static bool try_two(struct mesh *mesh, const uint32_t *by_cabling, bool keeps_order,
		    _Atomic uint64_t *limit)
{
	struct trial first = trial_new(mesh, by_cabling, keeps_order, limit);
	struct trial second = trial_new(mesh, NULL, keeps_order, limit);

	graph_run_both(mesh->graph, run_trial, &first, &second);

	struct trial *best = second.has_routes && second.needed_limit <= *limit ? &second : &first;

	if (best->has_routes) {
		*limit = load_heaviest(best->mesh.graph);
		memcpy(mesh->plan->tables, best->tables, mesh->plan->table_bytes);
		set_tree(mesh, g_steal_pointer(&best->mesh.tree));
	}
	trial_clear(&first);
	trial_clear(&second);
	return best->has_routes;
}

/* Without the turns that were tried and not used, more of the old routes' will fit. */
static bool order_for_fresh_routes(struct mesh *mesh)
{
	mesh->is_fresh = order_channels(mesh, TIES_BY_SWITCH);
	turn_use_admit_all(&mesh->turns, mesh->installed);
	return mesh->is_fresh;
}

bool mesh_route_by_port(struct mesh *mesh)
{
	return route_unbound(mesh, mesh->by_port) && order_channels(mesh, TIES_BY_SWITCH) &&
	       shortest_paths_fill(mesh->graph, mesh->by_port, mesh->tree, NULL) &&
	       order_for_fresh_routes(mesh);
}

bool mesh_route_afresh(struct mesh *mesh, uint64_t limit)
{
	g_autofree uint32_t *by_cabling = dimensions_by_cabling(mesh->graph);
	_Atomic uint64_t least = limit;

	if (!try_two(mesh, by_cabling, false, &least))
		return false;
	if (mesh_is_installed(mesh->plan)) {
		/* It is worth a tenth that no credit loop forms on the way, and no tree moves. */
		least += least / 10 + 1;
		try_two(mesh, by_cabling, true, &least);
	}
	tables_weigh(mesh->graph);
	return order_for_fresh_routes(mesh);
}

/* The one that was, so that the ranks stay. */
static uint32_t choose_root(const struct mesh *mesh)
{
	const struct graph *graph = mesh->graph;

	EACH_VERTEX(at, graph)
		if (mesh->is_fresh ? !graph->vertices[at].level
				   : !mesh->plan->switches[at].parent_port)
			return at;
	return 0;
}

void mesh_describe(struct mesh *mesh)
{
	struct graph *graph = mesh->graph;
	struct route_plan *plan = mesh->plan;
	g_autofree uint32_t *towards = g_new0(uint32_t, graph->size);
	g_autofree uint32_t *order =
		spanning_tree_walk(mesh->tree, graph, choose_root(mesh), towards);

	turn_use_set_vls(&mesh->turns, plan, mesh->installed, mesh->is_fresh);
	plan->method = route_plan_uses_last_hop_vl(plan) ? "ordered links and a last-hop VL"
							 : "ordered links";
	EACH_VERTEX(i, graph) {
		uint32_t at = order[i];
		struct route_switch *sw = &plan->switches[at];

		sw->rank = i;
		sw->parent_port = i ? graph->channels[towards[at]].port : 0;
		graph->vertices[at].level =
			i ? graph->vertices[graph_far(graph, towards[at])].level + 1 : 0;
		for (unsigned port = 1; port <= sw->port_count; port++)
			sw->links[port].rank = channel_order_rank(mesh->turns.order, at, port);
	}
}
