#include "sm/plan/routing/check.h"

#include "sm/plan/routing/dead_ends.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/updn_order.h"

#define MAX_LINKS_NAMED 16
/* Times the load that the cabling forces. A mesh needs detours to be free of credit loops. */
#define MAX_IMBALANCE 2
#define MAX_MESH_IMBALANCE 4

static char *describe_loop(const struct graph *graph, const struct route_plan *plan,
			   const GArray *loop)
{
	GString *text = g_string_new("credit loop: ");

	for (unsigned i = 0; i < MIN(loop->len, MAX_LINKS_NAMED); i++) {
		uint32_t channel = g_array_index(loop, uint32_t, i);

		route_switch_append(text, &plan->switches[graph_near(graph, channel)]);
		g_string_append_printf(text, " port %u -> ", graph->channels[channel].port);
	}
	if (loop->len > MAX_LINKS_NAMED)
		g_string_append_printf(text, "%u more links -> ", loop->len - MAX_LINKS_NAMED);
	route_switch_append(text,
			    &plan->switches[graph_near(graph, g_array_index(loop, uint32_t, 0))]);
	return g_string_free(text, false);
}

static char *describe_loss(const struct route_plan *plan, uint32_t from, uint16_t lid)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "LID %u cannot be reached from ", lid);
	route_switch_append(text, &plan->switches[from]);
	return g_string_free(text, false);
}

static bool delivers(const struct graph *graph, const struct destination *to)
{
	return graph->vertices[to->home].lft[to->lid] == to->port;
}

/* A switch that does not arrive, if it is to blame: it has an entry, or could have had one. */
static bool is_wrongly_lost(const struct trace *trace, uint32_t at, uint16_t lid)
{
	const struct graph *graph = trace->graph;

	if (trace->hops[at] != FAR_AWAY || graph->vertices[at].held)
		return false;
	EACH_CHANNEL(out, graph, at)
		if (trace->hops[graph_far(graph, out)] != FAR_AWAY)
			return true;
	return graph->vertices[at].lft[lid] != LFT_NO_ROUTE;
}

/* With no dead end, a route can fail only by going round, and that would be a loop. */
static char *find_loss(struct graph *graph, const struct route_plan *plan, bool has_loop)
{
	struct dead_ends *ends = dead_ends_find(graph);
	struct trace *trace = trace_new(graph);
	char *loss = NULL;

	EACH_DESTINATION(to, graph) {
		if (loss || (!has_loop && !ends->counts[to->lid] && delivers(graph, to)))
			continue;
		trace_follow(trace, to);
		EACH_VERTEX(at, graph)
			if (!loss && (at == to->home ? !delivers(graph, to)
						     : is_wrongly_lost(trace, at, to->lid)))
				loss = describe_loss(plan, at, to->lid);
	}
	trace_free(trace);
	dead_ends_free(ends);
	return loss;
}

/* Frees the CDG. */
static char *find_loop(const struct graph *graph, const struct route_plan *plan, struct cdg *cdg)
{
	g_autoptr(GArray) loop = cdg_find_cycle(cdg);

	cdg_free(cdg);
	return loop ? describe_loop(graph, plan, loop) : NULL;
}

char *tables_check(struct graph *graph, const struct route_plan *plan, const struct cdg *of_all,
		   bool hosts_only)
{
	g_autoptr(GArray) suspect = of_all ? cdg_find_cycle(of_all) : NULL;
	g_autofree char *loop =
		of_all && !suspect ? NULL : find_loop(graph, plan, cdg_of_all(graph));

	/* The tables are judged as switches would read them, whatever the engine meant. */
	updn_order_impose(graph, NULL);

	char *loss = find_loss(graph, plan, loop);

	if (loss || !loop)
		return loss;
	if (route_plan_uses_last_hop_vl(plan))
		return find_loop(graph, plan, cdg_of_hosts_by_vl(graph, plan));
	return hosts_only ? find_loop(graph, plan, cdg_of_hosts(graph, NULL))
			  : g_steal_pointer(&loop);
}

char *tables_check_trees(struct graph *graph, const struct route_plan *plan)
{
	struct cdg *cdg = cdg_of_hosts_by_vl(graph, plan);
	g_autoptr(GArray) of_unicast = cdg_find_cycle(cdg);

	if (of_unicast) {
		cdg_free(cdg);
		return NULL;
	}
	cdg_add_trees(cdg);
	return find_loop(graph, plan, cdg);
}

char *tables_check_balance(const struct graph *graph, const struct route_plan *plan)
{
	uint64_t factor = graph->shape == SHAPE_MESH ? MAX_MESH_IMBALANCE : MAX_IMBALANCE;
	uint64_t heaviest = load_heaviest(graph), forced = load_lower_bound(graph);

	if (heaviest > factor * forced)
		forced = MAX(load_on_host_cable(graph),
			     load_with_ecmp(graph, DIV_ROUND_UP(heaviest, factor)));
	if (heaviest <= factor * forced)
		return NULL;

	uint32_t busiest = load_busiest_channel(graph);
	GString *text = g_string_new(NULL);

	route_switch_append(text, &plan->switches[graph_near(graph, busiest)]);
	g_string_append_printf(text,
			       " port %u carries %" PRIu64 " routes between hosts, where the "
			       "cabling needs no link to carry more than %" PRIu64,
			       graph->channels[busiest].port, graph->load[busiest],
			       forced * (FULL_RATE - graph->channels[busiest].shortfall) /
				       FULL_RATE);
	return g_string_free(text, false);
}
