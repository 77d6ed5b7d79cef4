#include "sm/plan/routing/trace.h"

#define UNSEEN (FAR_AWAY - 1)

struct trace *trace_new(struct graph *graph)
{
	struct trace *trace = g_new0(struct trace, 1);

	trace->graph = graph;
	trace->via = g_new(uint32_t, graph->size);
	trace->hops = g_new(uint32_t, graph->size);
	trace->flow = g_new(uint32_t, graph->size);
	trace->order = g_new(uint32_t, graph->size);
	trace->stack = g_new(uint32_t, graph->size);
	return trace;
}

void trace_free(struct trace *trace)
{
	g_free(trace->via);
	g_free(trace->hops);
	g_free(trace->flow);
	g_free(trace->order);
	g_free(trace->stack);
	g_free(trace);
}

/* Walks to a switch that was seen before, then settles the walk backwards. */
static void follow_from(struct trace *trace, uint32_t at)
{
	const struct channel *channels = trace->graph->channels;
	uint32_t depth = 0;

	for (; trace->hops[at] == UNSEEN; at = channels[trace->via[at]].to) {
		trace->hops[at] = FAR_AWAY;
		trace->stack[depth++] = at;
	}
	while (depth--) {
		uint32_t next = at;

		at = trace->stack[depth];
		if (trace->hops[next] == FAR_AWAY ||
		    (channels[trace->via[at]].down && !trace_descends(trace, next))) {
			trace->via[at] = NO_CHANNEL;
		} else {
			trace->hops[at] = trace->hops[next] + 1;
			trace->order[trace->count++] = at;
		}
	}
}

void trace_follow(struct trace *trace, const struct destination *to)
{
	const struct graph *graph = trace->graph;

	EACH_VERTEX(at, graph) {
		trace->via[at] = graph_channel_at(graph, at, graph->vertices[at].lft[to->lid]);
		trace->hops[at] = trace->via[at] == NO_CHANNEL ? FAR_AWAY : UNSEEN;
	}
	trace->via[to->home] = NO_CHANNEL;
	trace->hops[to->home] = 0;
	trace->order[0] = to->home;
	trace->count = 1;
	EACH_VERTEX(at, graph)
		if (trace->hops[at] == UNSEEN)
			follow_from(trace, at);
}

void trace_weigh(struct trace *trace)
{
	const struct graph *graph = trace->graph;

	EACH_VERTEX(at, graph)
		trace->flow[at] = graph->vertices[at].hosts;
	for (uint32_t i = trace->count - 1; i > 0; i--) {
		uint32_t at = trace->order[i];

		trace->flow[graph_far(graph, trace->via[at])] += trace->flow[at];
	}
}
