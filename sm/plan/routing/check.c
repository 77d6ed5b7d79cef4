#include "sm/plan/routing/check.h"

#include "sm/plan/routing/dead_ends.h"
#include "sm/plan/routing/updn_order.h"

#define MAX_LINKS_NAMED 16

static void append_switch(GString *text, const struct route_switch *sw)
{
	g_string_append_printf(text, "%s (" GUID_FORMAT ")", sw->name, sw->guid);
}

static char *describe_loop(const struct graph *graph, const struct route_plan *plan,
			   const GArray *loop)
{
	GString *text = g_string_new("credit loop: ");

	for (unsigned i = 0; i < MIN(loop->len, MAX_LINKS_NAMED); i++) {
		uint32_t channel = g_array_index(loop, uint32_t, i);

		append_switch(text, &plan->switches[graph_near(graph, channel)]);
		g_string_append_printf(text, " port %u -> ", graph->channels[channel].port);
	}
	if (loop->len > MAX_LINKS_NAMED)
		g_string_append_printf(text, "%u more links -> ", loop->len - MAX_LINKS_NAMED);
	append_switch(text, &plan->switches[graph_near(graph, g_array_index(loop, uint32_t, 0))]);
	return g_string_free(text, false);
}

static char *describe_loss(const struct route_plan *plan, uint32_t from, uint16_t lid)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "LID %u cannot be reached from ", lid);
	append_switch(text, &plan->switches[from]);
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
	return hosts_only ? find_loop(graph, plan, cdg_of_hosts(graph, NULL))
			  : g_steal_pointer(&loop);
}
