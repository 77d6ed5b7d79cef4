#include "sm/plan/routing/mesh/mesh.h"

#include "sm/plan/routing/balance.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/mesh/dimensions.h"
#include "sm/plan/routing/mesh/shortest_paths.h"
#include "sm/plan/routing/mesh/spanning_tree.h"
#include "sm/plan/routing/mesh/turn_use.h"
#include "sm/plan/routing/tables.h"

#include <string.h>

/* Balancing seldom divides the load on the busiest link by more. */
#define MOST_RELIEF 3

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
		if (shortest_paths_fill(graph, mesh->by_port, mesh->tree, UINT64_MAX)) {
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

/*
 * Orders the channels for the best routes there are, and keeps those that the order allows. Gives
 * up if even they do not get the busiest link under the limit.
 */
static bool begin_unbound(struct mesh *mesh, const uint32_t *preference, uint64_t limit)
{
	struct graph *graph = mesh->graph;

	allow_any_turn(mesh);
	tables_clear(graph);
	tables_set_last_hops(graph);
	if (!shortest_paths_fill(graph, preference, NULL, UINT64_MAX))
		return false;
	set_tree(mesh, spanning_tree_of_routes(graph, central_lid(graph)));
	if (preference)
		return order_channels(mesh, TIES_BY_SWITCH);
	balance_all_routes(graph);
	return load_heaviest(graph) < limit && order_channels(mesh, TIES_SHUFFLED);
}

/* Orders them for the installed routes and tree, and keeps no route. */
static bool begin_as_installed(struct mesh *mesh)
{
	memcpy(mesh->plan->tables, mesh->installed, mesh->plan->table_bytes);
	set_tree(mesh, spanning_tree_installed(mesh->graph, mesh->plan));
	if (!order_channels(mesh, TIES_BY_SWITCH))
		return false;
	turn_use_admit_all(&mesh->turns, mesh->installed);
	tables_clear(mesh->graph);
	tables_set_last_hops(mesh->graph);
	return true;
}

struct best {
	uint64_t limit; /* on the busiest link, for the next to be better */
	uint8_t *tables;
	bool *tree;
};

static void try_routes(struct mesh *mesh, const uint32_t *preference, bool keeps_order,
		       struct best *best)
{
	struct graph *graph = mesh->graph;

	if (!(keeps_order ? begin_as_installed(mesh)
			  : begin_unbound(mesh, preference, best->limit)) ||
	    !shortest_paths_fill(graph, preference, mesh->tree, MOST_RELIEF * best->limit))
		return;
	balance_all_routes(graph);
	if (load_heaviest(graph) >= best->limit)
		return;
	best->limit = load_heaviest(graph);
	memcpy(best->tables, mesh->plan->tables, mesh->plan->table_bytes);
	g_free(best->tree);
	best->tree = g_steal_pointer(&mesh->tree);
}

static void try_all(struct mesh *mesh, struct best *best)
{
	g_autofree uint32_t *by_cabling = dimensions_by_cabling(mesh->graph);

	try_routes(mesh, by_cabling, false, best);
	try_routes(mesh, NULL, false, best);
	if (!best->tree || !mesh_is_installed(mesh->plan))
		return;
	/* It is worth a tenth that no credit loop forms on the way, and no tree moves. */
	best->limit += best->limit / 10 + 1;
	try_routes(mesh, by_cabling, true, best);
	try_routes(mesh, NULL, true, best);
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
	return begin_unbound(mesh, mesh->by_port, UINT64_MAX) &&
	       shortest_paths_fill(mesh->graph, mesh->by_port, mesh->tree, UINT64_MAX) &&
	       order_for_fresh_routes(mesh);
}

bool mesh_route_afresh(struct mesh *mesh, uint64_t limit)
{
	struct route_plan *plan = mesh->plan;
	g_autofree uint8_t *tables = g_memdup2(plan->tables, plan->table_bytes);
	struct best best = { limit, .tables = tables };

	try_all(mesh, &best);
	memcpy(plan->tables, tables, plan->table_bytes);
	tables_weigh(mesh->graph);
	mesh->graph->turns = NULL;
	if (!best.tree)
		return false;
	set_tree(mesh, best.tree);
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
