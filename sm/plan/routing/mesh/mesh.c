#include "sm/plan/routing/mesh/mesh.h"

#include "sm/plan/routing/balance.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/mesh/dimensions.h"
#include "sm/plan/routing/mesh/shortest_paths.h"
#include "sm/plan/routing/mesh/spanning_tree.h"
#include "sm/plan/routing/mesh/trials.h"
#include "sm/plan/routing/tables.h"

struct mesh {
	struct route_plan *plan;
	struct ordered_links links;
	struct sample *installed;
	uint32_t *by_port; /* the preference of the engine dor, or NULL */
	bool is_fresh;
};

struct mesh *mesh_new(struct graph *graph, struct route_plan *plan, bool goes_by_port)
{
	struct mesh *mesh = g_new(struct mesh, 1);

	*mesh = (struct mesh){ plan, ordered_links_of(graph, plan),
			       .installed = sample_of_routes(graph),
			       .by_port = goes_by_port ? dimensions_by_port(graph, plan) : NULL };
	return mesh;
}

void mesh_free(struct mesh *mesh)
{
	ordered_links_clear(&mesh->links);
	sample_free(mesh->installed);
	g_free(mesh->by_port);
	g_free(mesh);
}

bool mesh_is_installed(const struct route_plan *plan)
{
	for (size_t at = 0; at < plan->switch_count; at++)
		if (plan->switches[at].parent_port)
			return true;
	return false;
}

/* Frees `routed`, which is on a copy of the sample's graph. */
static void take_routes(struct mesh *mesh, const struct sample *sample,
			struct ordered_links *routed)
{
	ordered_links_copy(&mesh->links, routed);
	sample_extend(sample, routed->graph, mesh->links.graph);
	ordered_links_free(routed);
}

static bool order_with_installed(const struct mesh *mesh, struct ordered_links *links)
{
	if (!ordered_links_fit(links, TIES_BY_SWITCH))
		return false;
	turn_use_admit_all(&links->turns, mesh->installed->graph);
	return true;
}

/* On a copy of the graph, with what is left of the installed tree. */
static struct ordered_links *links_as_installed(const struct mesh *mesh, const struct graph *graph)
{
	struct ordered_links *links = ordered_links_on_copy(graph, mesh->plan);

	ordered_links_set_tree(links, spanning_tree_installed(graph, mesh->plan));
	return links;
}

static bool fill_gaps(const struct mesh *mesh, struct ordered_links *links)
{
	return order_with_installed(mesh, links) &&
	       shortest_paths_fill(links->graph,
				   (struct path_policy){ .preference = mesh->by_port }, links->tree,
				   NULL);
}

/* A route with no other way follows the tree, which an unwritable switch need not do. */
static bool fill_gaps_around_unwritable(const struct mesh *mesh, struct ordered_links *links,
					const struct graph *before)
{
	tables_copy(links->graph, before);
	tables_set_last_hops(links->graph);
	ordered_links_allow_any_turn(links);
	spanning_tree_bypass_unwritable(links->tree, &links->turns);
	return fill_gaps(mesh, links);
}

bool mesh_repair(struct mesh *mesh)
{
	struct sample *sample = sample_of_routes(mesh->links.graph);
	struct ordered_links *links = links_as_installed(mesh, sample->graph);
	bool is_mended =
		fill_gaps(mesh, links) || (links->graph->unwritable_count &&
					   fill_gaps_around_unwritable(mesh, links, sample->graph));

	mesh->is_fresh = false;
	if (is_mended && !mesh->by_port)
		balance_changed_routes(links->graph, sample->graph);
	if (is_mended)
		take_routes(mesh, sample, links);
	else
		ordered_links_free(links);
	sample_free(sample);
	return is_mended;
}

/* Without the turns that were tried and not used, more of the old routes' will fit. */
static bool take_fresh_routes(struct mesh *mesh, const struct sample *sample,
			      struct ordered_links *routed)
{
	mesh->is_fresh = order_with_installed(mesh, routed);
	take_routes(mesh, sample, routed);
	return mesh->is_fresh;
}

bool mesh_route_by_port(struct mesh *mesh)
{
	struct sample *sample = sample_for_fresh_routes(mesh->links.graph, 1);
	struct ordered_links *routed =
		trials_by_preference(sample->graph, mesh->plan, mesh->by_port);
	bool has_routes = routed && take_fresh_routes(mesh, sample, routed);

	sample_free(sample);
	return has_routes;
}

/* It is worth a tenth that no credit loop forms on the way, and no tree moves. */
static struct ordered_links *try_installed_order(const struct mesh *mesh, const struct graph *graph,
						 struct dimensions dimensions, uint64_t load)
{
	struct ordered_links *in_force = links_as_installed(mesh, mesh->installed->graph);
	struct ordered_links *routed =
		order_with_installed(mesh, in_force)
			? trials_best(graph, mesh->plan, dimensions, in_force, load + load / 10 + 1)
			: NULL;

	ordered_links_free(in_force);
	return routed;
}

bool mesh_route_afresh(struct mesh *mesh, const struct sample *sample, uint64_t limit)
{
	struct dimensions dimensions = dimensions_by_cabling(sample->graph);
	struct ordered_links *best =
		trials_best(sample->graph, mesh->plan, dimensions, NULL, limit);
	struct ordered_links *in_order =
		best && mesh_is_installed(mesh->plan)
			? try_installed_order(mesh, sample->graph, dimensions,
					      load_heaviest(best->graph))
			: NULL;

	g_free(dimensions.preference);
	if (in_order) {
		ordered_links_free(best);
		best = in_order;
	}
	return best && take_fresh_routes(mesh, sample, best);
}

/* The one that was, so that the ranks stay. */
static uint32_t choose_root(const struct mesh *mesh)
{
	const struct graph *graph = mesh->links.graph;

	EACH_VERTEX(at, graph)
		if (mesh->is_fresh ? !graph->vertices[at].level
				   : !mesh->plan->switches[at].parent_port)
			return at;
	return 0;
}

void mesh_describe(struct mesh *mesh)
{
	struct graph *graph = mesh->links.graph;
	struct route_plan *plan = mesh->plan;
	g_autofree uint32_t *towards = g_new0(uint32_t, graph->size);
	g_autofree uint32_t *order =
		spanning_tree_walk(mesh->links.tree, graph, choose_root(mesh), towards);

	turn_use_set_vls(&mesh->links.turns, plan, mesh->installed->graph, mesh->is_fresh);
	plan->method = route_plan_uses_last_hop_vl(plan) ? "ordered links and a last-hop VL"
							 : "ordered links";
	EACH_VERTEX(i, graph) {
		uint32_t at = order[i];
		struct route_switch *sw = &plan->switches[at];

		sw->rank = i;
		sw->parent_port = i ? graph->channels[towards[at]].port : 0;
		graph->vertices[at].level =
			i ? graph->vertices[graph_far(graph, towards[at])].level + 1 : 0;
	}
	channel_order_describe(mesh->links.turns.order, plan);
}
