#include "sm/plan/routing/routing.h"

#include <assert.h>
#include <string.h>

#include "sm/plan/routing/balance.h"
#include "sm/plan/routing/check.h"
#include "sm/plan/routing/engines.h"
#include "sm/plan/routing/fill.h"
#include "sm/plan/routing/levels.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/mesh/mesh.h"
#include "sm/plan/routing/tables.h"
#include "sm/plan/routing/updn_order.h"

/* How many table entries may be worked out just to compare roots. */
#define MAX_TRIAL_ENTRIES 500000

struct routing {
	struct graph *graph;
	enum deadlock_policy policy;
	uint32_t *order;   /* with shortest paths, only multicast keeps to it */
	struct cdg *cdg;   /* of all routes, where a repair has it at hand */
	bool is_unordered; /* routes were kept that fit no order */
	uint32_t *ranks;   /* by switch, as installed */
	enum placement placement;
	enum mesh_policy mesh_policy;
	struct mesh *mesh; /* if it may be used. It is in force while graph->turns is set */
};

static void routing_clear(struct routing *routing)
{
	g_clear_pointer(&routing->mesh, mesh_free);
	g_clear_pointer(&routing->cdg, cdg_free);
	g_free(routing->order);
	g_free(routing->ranks);
}

/* This, and each function below that routes, returns what fill.h's do. */
static uint64_t route_afresh(struct graph *graph, const uint32_t *order)
{
	updn_order_impose(graph, order);
	return fill_afresh(graph);
}

/* In a mesh the root decides the balance, and only trying tells how. Central ones go first. */
static void route_from_best_root(struct graph *graph, const uint32_t *roots)
{
	uint64_t entries = (uint64_t)graph->size * graph->destination_count + 1, least = UINT64_MAX;
	uint32_t tries = MIN(graph->size, MAX_TRIAL_ENTRIES / entries), best = roots[0];

	for (uint32_t i = 0; tries > 1 && i < tries; i++) {
		g_autofree uint32_t *order = updn_order_below(graph, roots[i]);

		if (!route_afresh(graph, order) && load_heaviest(graph) < least) {
			least = load_heaviest(graph);
			best = roots[i];
		}
	}

	g_autofree uint32_t *order = updn_order_below(graph, best);

	route_afresh(graph, order);
}

/* Whether the order forbids a turn of a route between hosts. Such a route has a dead end. */
static bool forbids_host_route(const struct routing *routing, const struct dead_ends *ends)
{
	struct graph *graph = routing->graph;
	bool forbids = false;

	updn_order_impose(graph, NULL);

	struct cdg *cdg = cdg_of_hosts(graph, ends);

	updn_order_impose(graph, routing->order);
	EACH_VERTEX(at, graph)
		forbids = forbids || cdg_has_forbidden_turn(cdg, at);
	cdg_free(cdg);
	return forbids;
}

/* Imposes an order that the routes do not all keep to. Returns whether routes are then lacking. */
static bool prune_to_order(const struct routing *routing, struct dead_ends *ends, bool spares_hosts)
{
	struct graph *graph = routing->graph;

	updn_order_impose(graph, routing->order);
	EACH_VERTEX(at, graph)
		if (cdg_has_forbidden_turn(routing->cdg, at))
			dead_ends_add_forbidden(ends, graph, at);
	if (!spares_hosts || !forbids_host_route(routing, ends))
		return dead_ends_prune(ends, graph, false);
	updn_order_impose(graph, NULL);

	struct cdg *cdg = cdg_of_hosts(graph, NULL);

	updn_order_fit(graph, routing->order, cdg);
	cdg_free(cdg);
	updn_order_impose(graph, routing->order);
	return dead_ends_prune(ends, graph, true);
}

/*
 * OpenSM's minhop turns from down to up between switches, where no traffic flows. Such tables fit
 * no order, and stay as long as hosts make no credit loop in them and there is nothing to mend.
 */
static bool keep_unordered(struct routing *routing)
{
	struct cdg *cdg = cdg_of_hosts(routing->graph, NULL);
	g_autoptr(GArray) loop = cdg_find_cycle(cdg);

	routing->is_unordered = !loop;
	if (routing->is_unordered)
		updn_order_fit(routing->graph, routing->order, cdg);
	cdg_free(cdg);
	return routing->is_unordered;
}

/*
 * The routes may be another SM's or a file's, and the order that the fabric suggests today need not
 * be the one that they were made under. So it is read back from the turns that they take.
 *
 * Routes that no host uses give way if there is no such order, or if it would keep new routes off
 * some spines: tables made while the hosts were off need not suit the tree that now shows.
 */
static uint64_t repair(struct routing *routing, enum placement placement, const uint32_t *ranks)
{
	struct graph *graph = routing->graph;
	uint32_t *order = routing->order;
	g_autofree uint32_t *suggested = g_memdup2(order, graph->size * sizeof(*order));
	bool imposes_order = routing->policy == UP_THEN_DOWN || placement != AS_ANY_OTHER;

	updn_order_impose(graph, NULL);
	tables_set_last_hops(graph);

	struct dead_ends *ends = dead_ends_find(graph);
	bool lacking = dead_ends_prune(ends, graph, false);

	routing->cdg = cdg_of_all(graph);

	/* Several orders may fit, and multicast trees have kept to the one in force. */
	if (ranks && placement == AS_ANY_OTHER && routing->policy != SHORTEST &&
	    updn_order_is_connected(graph, ranks))
		sort_by_key(order, graph->size, ranks);

	bool fits = routing->policy != SHORTEST && placement == AS_ANY_OTHER &&
		    updn_order_fit(graph, order, routing->cdg);

	if (!fits && !lacking && routing->policy == UP_THEN_DOWN && !graph->unwritable_count) {
		memcpy(order, suggested, graph->size * sizeof(*order));
		lacking = dead_ends_prune(ends, graph, true);
		imposes_order = lacking || !keep_unordered(routing);
	}
	if (imposes_order &&
	    (!fits || (lacking && updn_order_count_wasted(graph, order) >
					  updn_order_count_wasted(graph, suggested)))) {
		memcpy(order, suggested, graph->size * sizeof(*order));
		lacking = prune_to_order(routing, ends, placement != LAST);
		fits = false;
	} else if (fits) {
		updn_order_impose(graph, order);
	} else if (!routing->is_unordered) {
		lacking = dead_ends_prune(ends, graph, true);
	}
	tables_weigh(graph);

	uint64_t stranded = lacking ? fill_gaps(graph, ends) : 0;

	if (fits)
		cdg_add_filled(routing->cdg, ends);
	else
		g_clear_pointer(&routing->cdg, cdg_free);
	dead_ends_free(ends);
	return stranded;
}

struct attempt {
	bool afresh;
	enum placement placement;
};

static bool has_free_root(const struct routing *routing)
{
	return routing->policy != SHORTEST && routing->graph->shape == SHAPE_MESH;
}

static uint64_t route(struct routing *routing, struct attempt attempt)
{
	struct graph *graph = routing->graph;

	g_clear_pointer(&routing->cdg, cdg_free);
	g_free(routing->order);
	routing->is_unordered = false;
	routing->placement = attempt.placement;
	routing->order = updn_order_by_levels(graph, attempt.placement);
	tables_restore_held(graph);
	if (!attempt.afresh && tables_clear_unused(graph))
		return repair(routing, attempt.placement, routing->ranks);
	if (!has_free_root(routing) || attempt.placement != AS_ANY_OTHER)
		return route_afresh(graph, routing->policy == SHORTEST ? NULL : routing->order);
	route_from_best_root(graph, routing->order);
	/* This moves no route. It gives the order that a later repair will find. */
	tables_restore_held(graph);
	tables_clear_unused(graph);
	return repair(routing, AS_ANY_OTHER, NULL);
}

/*
 * An order that suits writable switches may allow no way round an unwritable one, or forbid the
 * turn that its packets must take next. Each attempt gives up more of what was asked for than the
 * one before, and the first that strands nobody is taken, or else the one that strands the fewest.
 */
static void route_around_unwritable(struct routing *routing, const struct route_plan *plan,
				    bool afresh)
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

		uint64_t stranded = route(routing, attempts[i]);

		if (!stranded)
			return;
		if (stranded < least) {
			least = stranded;
			best = attempts[i];
		}
		memcpy(plan->tables, installed, plan->table_bytes);
	}
	route(routing, best);
}

static void route_up_down(struct routing *routing, const struct route_plan *plan, bool afresh)
{
	routing->graph->turns = NULL;
	if (routing->graph->unwritable_count)
		route_around_unwritable(routing, plan, afresh);
	else
		route(routing, (struct attempt){ afresh, AS_ANY_OTHER });
}

static bool may_be_mesh(const struct graph *graph)
{
	return graph->shape == SHAPE_MESH || !levels_join_most_hosts(graph);
}

/* Up/down is kept unless it is clearly worse, since it spreads multicast over many trees. */
static bool route_mesh_if_better(const struct routing *routing, const struct route_plan *plan)
{
	/* On one VL, the turns of a second LID often take a quarter off the busiest link. */
	struct sample *sample =
		sample_for_fresh_routes(routing->graph, plan->has_spare_vls ? 1 : 2);
	struct routing up_down = { sample->graph, .policy = routing->policy };

	route_up_down(&up_down, plan, true);
	routing_clear(&up_down);
	updn_order_impose(routing->graph, NULL);

	uint64_t limit = 10 * load_heaviest(sample->graph) / 11;
	bool is_better = limit && mesh_route_afresh(routing->mesh, sample, limit);

	sample_free(sample);
	return is_better;
}

/* Returns false if it leaves the routing to up/down. */
static bool route_mesh(struct routing *routing, const struct route_plan *plan, bool afresh)
{
	struct graph *graph = routing->graph;
	bool by_port = routing->mesh_policy == MESH_BY_PORT;

	updn_order_impose(graph, NULL);
	if (afresh && !graph->unwritable_count)
		return by_port ? mesh_route_by_port(routing->mesh)
			       : may_be_mesh(graph) && route_mesh_if_better(routing, plan);
	tables_restore_held(graph);
	if (!(by_port || mesh_is_installed(plan)) || !mesh_repair(routing->mesh))
		return false;
	/* Fresh routes would seldom suit what the unwritable switches hold. */
	if (afresh && !by_port)
		balance_all_routes(graph);
	return true;
}

static void route_all(struct routing *routing, const struct route_plan *plan, bool afresh)
{
	if (routing->mesh) {
		afresh = !tables_clear_unused(routing->graph) || afresh;
		if (route_mesh(routing, plan, afresh))
			return;
	}
	if (!plan->is_abandoned)
		route_up_down(routing, plan, afresh);
}

static bool is_within_a_tenth(const struct graph *graph, uint64_t load)
{
	return 10 * load_heaviest(graph) <= 11 * load;
}

/* The routes on the busiest links move, and all only if that is not enough. Returns if any did. */
static bool even_out(struct routing *routing, const struct route_plan *plan)
{
	struct graph *graph = routing->graph;
	g_autofree uint8_t *installed = g_memdup2(plan->tables, plan->table_bytes);

	route_all(routing, plan, true);

	uint64_t fresh = MAX(load_heaviest(graph), load_on_host_cable(graph));

	memcpy(plan->tables, installed, plan->table_bytes);
	route_all(routing, plan, false);
	if (is_within_a_tenth(graph, fresh))
		return false;
	balance_all_routes(graph);
	route_all(routing, plan, !is_within_a_tenth(graph, fresh));
	return true;
}

/* Keeps the installed routes, mended, unless fresh ones are better by a tenth. */
static bool adopt(struct routing *routing, const struct route_plan *plan)
{
	struct graph *graph = routing->graph;

	route_all(routing, plan, false);
	if (is_within_a_tenth(graph, load_lower_bound_between_switches(graph)))
		return true;

	uint64_t load = load_heaviest(graph);
	g_autofree uint8_t *mended = g_memdup2(plan->tables, plan->table_bytes);

	route_all(routing, plan, true);
	if (10 * load > 11 * load_heaviest(graph))
		return false;
	memcpy(plan->tables, mended, plan->table_bytes);
	route_all(routing, plan, false);
	return true;
}

static void describe_shape(const struct graph *graph, struct route_plan *plan)
{
	plan->hosts = graph->hosts;
	plan->tiers = graph->shape == SHAPE_TREE ? graph_bottom(graph) + 1 : 0;
}

static void drop_last_hop_vls(struct route_plan *plan)
{
	for (size_t at = 0; at < plan->switch_count; at++)
		g_clear_pointer(&plan->switches[at].last_hop_inputs, g_free);
}

static void describe_up_down(const struct routing *routing, struct route_plan *plan)
{
	struct graph *graph = routing->graph;

	assert(routing->order);
	plan->method = routing->policy == SHORTEST ? "any shortest path" : "up/down";
	if (has_free_root(routing))
		levels_by_order(graph, routing->order);
	drop_last_hop_vls(plan);
	EACH_VERTEX(i, graph)
		plan->switches[routing->order[i]].rank = i;
	EACH_VERTEX(at, graph) {
		struct route_switch *sw = &plan->switches[at];

		sw->parent_port = 0;
		for (unsigned port = 1; port <= sw->port_count; port++)
			sw->links[port].rank = routing->policy != SHORTEST &&
					       route_plan_far_end(plan, at, port) &&
					       plan->switches[sw->links[port].far].rank > sw->rank;
	}
}

void route_judge(struct route_plan *plan)
{
	if (!plan->switch_count)
		return;

	struct graph *graph = graph_new(plan);
	struct dead_ends *ends = dead_ends_find(graph);

	plan->flaw = tables_check(graph, plan, NULL, true);
	dead_ends_prune(ends, graph, true);
	tables_weigh(graph);
	plan->heaviest_link = load_heaviest(graph);
	dead_ends_free(ends);
	graph_free(graph);
}

void route_judge_trees(struct route_plan *plan)
{
	struct graph *graph = graph_new(plan);

	plan->flaw = tables_check_trees(graph, plan);
	graph_free(graph);
}

static bool may_use_mesh(const struct engine *engine, const struct graph *graph,
			 const struct route_plan *plan)
{
	return engine->mesh_policy == MESH_BY_PORT ||
	       (engine->mesh_policy == MESH_IF_BETTER &&
		(mesh_is_installed(plan) || may_be_mesh(graph)));
}

/* Fresh routes have avoided an unwritable switch, or a repair has given up the installed order. */
static bool is_stopgap(const struct routing *routing, const struct route_plan *plan, bool is_fresh)
{
	const struct graph *graph = routing->graph;

	return graph->unwritable_count &&
	       (is_fresh ||
		(!graph->turns && (mesh_is_installed(plan) || routing->placement == LAST)));
}

/* Describes the routes that were made, and checks them. */
static void conclude(struct routing *routing, struct route_plan *plan, bool is_fresh)
{
	struct graph *graph = routing->graph;

	plan->has_unwritable = graph->unwritable_count;
	plan->is_stopgap = is_stopgap(routing, plan, is_fresh);
	if (graph->turns && may_be_mesh(graph))
		graph->shape = SHAPE_MESH;
	describe_shape(graph, plan);
	plan->heaviest_link = load_heaviest(graph);
	plan->imbalance = tables_check_balance(graph, plan);
	if (graph->turns) {
		g_clear_pointer(&routing->cdg, cdg_free);
		mesh_describe(routing->mesh);
	} else {
		describe_up_down(routing, plan);
	}
	tables_restore_held(graph);
	plan->is_ordered =
		graph->turns || (routing->policy == UP_THEN_DOWN && !routing->is_unordered);
	plan->would_be_ordered = !plan->is_ordered && routing->is_unordered;
	plan->flaw = tables_check(graph, plan, routing->cdg,
				  !plan->is_ordered || graph->unwritable_count);
}

static void solve_with(const struct engine *engine, struct graph *graph, struct route_plan *plan)
{
	enum deadlock_policy policy = engine->deadlock_policy;
	bool afresh = plan->rebalance && policy != AS_GIVEN;
	struct routing routing = { graph, .policy = policy, .mesh_policy = engine->mesh_policy };

	routing.ranks = g_new(uint32_t, graph->size);
	EACH_VERTEX(at, graph)
		routing.ranks[at] = plan->switches[at].rank;
	if (may_use_mesh(engine, graph, plan))
		routing.mesh = mesh_new(graph, plan, engine->mesh_policy == MESH_BY_PORT);
	plan->depends_on_vls = routing.mesh;
	plan->adopt = plan->adopt && afresh && tables_clear_unused(graph);
	if (plan->adopt)
		plan->adopt = adopt(&routing, plan);
	else
		route_all(&routing, plan, afresh);
	plan->may_be_uneven = !afresh && policy != AS_GIVEN &&
			      engine->mesh_policy != MESH_BY_PORT &&
			      !is_within_a_tenth(graph, load_lower_bound(graph));
	plan->even_out = plan->even_out && plan->may_be_uneven && even_out(&routing, plan);
	if (!plan->is_abandoned)
		conclude(&routing, plan, afresh && !plan->adopt);
	routing_clear(&routing);
}

void route_solve(struct route_plan *plan)
{
	route_plan_clear_texts(plan);
	plan->engine = "auto";
	plan->method = NULL;
	if (!plan->switch_count)
		return;
	if (!plan->has_spare_vls)
		drop_last_hop_vls(plan);

	struct graph *graph = graph_new(plan);
	const struct engine *engine = engine_choose(graph, plan);

	if (engine) {
		solve_with(engine, graph, plan);
	} else {
		describe_shape(graph, plan);
		plan->adopt = plan->even_out = plan->may_be_uneven = false;
		plan->flaw = tables_check(graph, plan, NULL, true);
	}
	EACH_VERTEX(at, graph)
		plan->switches[at].level = MIN(graph->vertices[at].level, UINT8_MAX);
	graph_free(graph);
}
