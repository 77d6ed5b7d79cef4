#include "sm/routing/tables.h"

#include <string.h>

#include "sm/routing/trace.h"

void tables_clear(struct graph *graph)
{
	for (uint32_t at = 0; graph->lid_count && at < graph->size; at++)
		memset(graph->vertices[at].lft, LFT_NO_ROUTE, graph->lid_count);
	memset(graph->load, 0, graph->channel_count * sizeof(*graph->load));
}

/* Written so that it compiles to a few vector instructions. Returns the bits that all share. */
static uint8_t clear_in_block(uint8_t *restrict entries, const uint8_t *restrict unused)
{
	uint8_t common = LFT_NO_ROUTE;

	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++) {
		entries[i] |= unused[i];
		common &= entries[i];
	}
	return common;
}

bool tables_clear_unused(struct graph *graph)
{
	g_autofree uint8_t *unused = g_malloc(graph->lid_count + 1);
	uint8_t common = LFT_NO_ROUTE;

	memset(unused, LFT_NO_ROUTE, graph->lid_count);
	EACH_DESTINATION(to, graph)
		unused[to->lid] = 0;
	EACH_VERTEX(at, graph)
		for (size_t block = 0; block < graph->lid_count; block += LFT_BLOCK_SIZE)
			common &= clear_in_block(graph->vertices[at].lft + block, unused + block);
	return common != LFT_NO_ROUTE;
}

void tables_set_last_hops(struct graph *graph)
{
	EACH_DESTINATION(to, graph)
		graph->vertices[to->home].lft[to->lid] = to->port;
}

uint32_t *tables_count_ends(const struct graph *graph)
{
	uint32_t *ends = g_new0(uint32_t, graph->lid_count + 1);

	EACH_VERTEX(at, graph) {
		const uint8_t *lft = graph->vertices[at].lft, *slots = graph->slots[at];

		for (uint32_t lid = 0, end = graph->lid_count; lid < end; lid++)
			if (G_UNLIKELY(slots[lft[lid]] == NO_SLOT))
				ends[lid]++;
	}
	return ends;
}

bool tables_prune(struct graph *graph, bool thorough)
{
	g_autofree uint32_t *ends = tables_count_ends(graph);
	struct trace *trace = trace_new(graph);
	bool lacking = false;

	EACH_DESTINATION(to, graph) {
		if (!thorough && ends[to->lid] == 1)
			continue;
		trace_follow(trace, to);
		lacking = lacking || trace->count < graph->size;
		EACH_VERTEX(at, graph)
			if (trace->hops[at] == FAR_AWAY)
				graph->vertices[at].lft[to->lid] = LFT_NO_ROUTE;
	}
	trace_free(trace);
	return lacking;
}

void tables_weigh(struct graph *graph)
{
	struct trace *trace = trace_new(graph);

	memset(graph->load, 0, graph->channel_count * sizeof(*graph->load));
	EACH_DESTINATION(to, graph) {
		if (!destination_draws_load(to))
			continue;
		trace_follow(trace, to);
		trace_weigh(trace);
		for (uint32_t i = 1; i < trace->count; i++)
			graph->load[trace->via[trace->order[i]]] += trace->flow[trace->order[i]];
	}
	trace_free(trace);
}
