#include "sm/plan/routing/trace.h"

#include <string.h>

/* All its bytes are alike, for memset. */
#define UNSEEN 0xfefefefe

struct trace *trace_new(struct graph *graph)
{
	struct trace *trace = g_new0(struct trace, 1);

	trace->graph = graph;
	trace->via = g_new(uint32_t, graph->size);
	trace->hops = g_new(uint32_t, graph->size);
	trace->flow = g_new(uint32_t, graph->size);
	trace->order = g_new(uint32_t, graph->size);
	trace->stack = g_new(uint32_t, graph->size);
	trace->queue = g_new(uint32_t, graph->size);
	trace->is_queued = g_new(bool, graph->size);
	return trace;
}

void trace_free(struct trace *trace)
{
	g_free(trace->via);
	g_free(trace->hops);
	g_free(trace->flow);
	g_free(trace->order);
	g_free(trace->stack);
	g_free(trace->queue);
	g_free(trace->is_queued);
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

static void begin_at_home(struct trace *trace, uint32_t home)
{
	trace->via[home] = NO_CHANNEL;
	trace->hops[home] = 0;
	trace->order[0] = home;
	trace->count = 1;
}

void trace_follow(struct trace *trace, const struct destination *to)
{
	const struct graph *graph = trace->graph;

	EACH_VERTEX(at, graph) {
		trace->via[at] = graph_route(graph, at, to->lid);
		trace->hops[at] = trace->via[at] == NO_CHANNEL ? FAR_AWAY : UNSEEN;
	}
	begin_at_home(trace, to->home);
	EACH_VERTEX(at, graph)
		if (trace->hops[at] == UNSEEN)
			follow_from(trace, at);
	trace->lost = graph->size - trace->count;
}

/* Returns whether the switch arrives. */
static bool look_up_and_follow(struct trace *trace, uint32_t start, uint16_t lid)
{
	const struct graph *graph = trace->graph;

	for (uint32_t at = start; trace->hops[at] == UNSEEN && trace->via[at] == NO_CHANNEL;) {
		trace->via[at] = graph_route(graph, at, lid);
		if (trace->via[at] == NO_CHANNEL)
			trace->hops[at] = FAR_AWAY;
		else
			at = graph_far(graph, trace->via[at]);
	}
	follow_from(trace, start);
	return trace->hops[start] != FAR_AWAY;
}

void trace_follow_around(struct trace *trace, const struct destination *to,
			 const uint32_t *switches, uint32_t count)
{
	const struct graph *graph = trace->graph;

	if (!count || count > graph->size / 4) {
		trace_follow(trace, to);
		return;
	}
	memset(trace->hops, (uint8_t)UNSEEN, graph->size * sizeof(*trace->hops));
	memset(trace->is_queued, 0, graph->size * sizeof(*trace->is_queued));
	unset_array(trace->via, graph->size);
	begin_at_home(trace, to->home);
	trace->lost = 0;
	for (uint32_t i = 0; i < count; i++) {
		trace->queue[i] = switches[i];
		trace->is_queued[switches[i]] = true;
	}
	for (uint32_t i = 0; i < count; i++) {
		trace->lost += !look_up_and_follow(trace, trace->queue[i], to->lid);
		EACH_CHANNEL(out, graph, trace->queue[i]) {
			uint32_t far = graph_far(graph, out);

			if (!trace->is_queued[far] && !look_up_and_follow(trace, far, to->lid)) {
				trace->is_queued[far] = true;
				trace->queue[count++] = far;
			}
		}
	}
}

void trace_weigh(struct trace *trace, const struct destination *to)
{
	const struct graph *graph = trace->graph;

	for (uint32_t i = 0; i < trace->count; i++)
		trace->flow[trace->order[i]] = graph->vertices[trace->order[i]].hosts * to->weight;
	for (uint32_t i = trace->count - 1; i > 0; i--) {
		uint32_t at = trace->order[i];

		trace->flow[graph_far(graph, trace->via[at])] += trace->flow[at];
	}
}

struct half {
	struct graph *graph;
	trace_visitor *visit;
	void *context;
	uint32_t first, end;
};

static void visit_half(void *context)
{
	const struct half *half = context;
	struct trace *trace = trace_new(half->graph);

	for (uint32_t i = half->first; i < half->end; i++)
		half->visit(half->context, trace, &half->graph->destinations[i]);
	trace_free(trace);
}

void trace_in_halves(struct graph *graph, trace_visitor *visit, void *first, void *second)
{
	uint32_t count = graph->destination_count, middle = count / graph_count_halves(graph);

	graph_run_halves(graph, visit_half, &(struct half){ graph, visit, first, 0, middle },
			 &(struct half){ graph, visit, second, middle, count });
}
