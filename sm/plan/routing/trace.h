/* The routes to one LID, as the tables have them. */
#pragma once

#include "sm/plan/routing/graph.h"

struct trace {
	struct graph *graph;
	uint32_t *via;	/* by switch: the channel taken; NO_CHANNEL at home and where lost */
	uint32_t *hops; /* by switch: FAR_AWAY if its route does not arrive */
	uint32_t *flow; /* by switch: the pairs of hosts whose route passes it, after trace_weigh */
	uint32_t *order; /* the switches that arrive: home first, and each after its next hop */
	uint32_t count;
	uint32_t lost; /* how many were found not to arrive */
	uint32_t *stack, *queue;
	bool *is_queued;
};

struct trace *trace_new(struct graph *graph);
void trace_free(struct trace *trace);

/* A route is lost if it ends nowhere, goes round in a circle, or goes up after going down. */
void trace_follow(struct trace *trace, const struct destination *to);

/*
 * Follows only the routes of some switches, of the lost ones that adjoin those, and of the
 * neighbours of both. The others are in neither `order` nor `lost`. Given none, or too many to
 * save work, it follows all. They may be given in the trace's own `queue`.
 */
void trace_follow_around(struct trace *trace, const struct destination *to,
			 const uint32_t *switches, uint32_t count);

void trace_weigh(struct trace *trace, const struct destination *to);

/* It is given a trace to use, which has followed nothing yet. */
typedef void trace_visitor(void *context, struct trace *trace, const struct destination *to);

/* Visits every LID, in as many halves as graph_count_halves gives. Each has its own context. */
void trace_in_halves(struct graph *graph, trace_visitor *visit, void *first, void *second);

/* Whether a switch that arrives does so by down channels alone. */
static inline bool trace_descends(const struct trace *trace, uint32_t at)
{
	return trace->via[at] == NO_CHANNEL || trace->graph->channels[trace->via[at]].down;
}
