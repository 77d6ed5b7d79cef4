#include "sm/routing/check.h"

#include "sm/routing/order.h"

#define MAX_LINKS_NAMED 16

static void append_switch(GString *text, const struct route_switch *sw)
{
	if (sw->name)
		g_string_append_printf(text, "%s (" GUID_FORMAT ")", sw->name, sw->guid);
	else
		g_string_append_printf(text, GUID_FORMAT, sw->guid);
}

static char *describe_loop(const struct graph *graph, const struct route_problem *problem,
			   const GArray *loop)
{
	GString *text = g_string_new("credit loop: ");

	for (unsigned i = 0; i < MIN(loop->len, MAX_LINKS_NAMED); i++) {
		uint32_t channel = g_array_index(loop, uint32_t, i);

		append_switch(text, &problem->switches[graph_near(graph, channel)]);
		g_string_append_printf(text, " port %u -> ", graph->channels[channel].port);
	}
	if (loop->len > MAX_LINKS_NAMED)
		g_string_append_printf(text, "%u more links -> ", loop->len - MAX_LINKS_NAMED);
	append_switch(text,
		      &problem->switches[graph_near(graph, g_array_index(loop, uint32_t, 0))]);
	return g_string_free(text, false);
}

static char *find_lost_switch(const struct trace *trace, const struct route_problem *problem,
			      const struct destination *to)
{
	uint32_t lost = to->home;

	if (problem->switches[to->home].lft[to->lid] == to->port) {
		if (trace->count == trace->graph->size)
			return NULL;
		for (lost = 0; trace->hops[lost] != FAR_AWAY;)
			lost++;
	}

	GString *text = g_string_new(NULL);

	g_string_printf(text, "LID %u cannot be reached from ", to->lid);
	append_switch(text, &problem->switches[lost]);
	return g_string_free(text, false);
}

char *tables_check(struct graph *graph, const struct route_problem *problem, bool hosts_only)
{
	struct trace *trace = trace_new(graph);
	struct turns *turns = turns_new(graph);
	char *flaw = NULL;

	/* The tables are judged as switches would read them, whatever the engine meant. */
	order_impose(graph, NULL);
	EACH_DESTINATION(to, graph) {
		trace_follow(trace, to);
		flaw = find_lost_switch(trace, problem, to);
		if (flaw)
			break;
		if (hosts_only)
			trace_weigh(trace);
		if (!hosts_only || to->port)
			turns_add(turns, trace, hosts_only);
	}

	g_autoptr(GArray) loop = flaw ? NULL : turns_find_loop(turns);

	if (loop)
		flaw = describe_loop(graph, problem, loop);
	turns_free(turns);
	trace_free(trace);
	return flaw;
}
