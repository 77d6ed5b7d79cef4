#include "sm/plan/routing/tables.h"

#include <string.h>

#include "sm/plan/routing/trace.h"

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

void tables_restore_held(struct graph *graph)
{
	EACH_UNWRITABLE(at, graph)
		memcpy(graph->vertices[at].lft, graph->vertices[at].held, graph->lid_count);
}

bool *tables_find_incoming(const struct graph *graph, uint32_t at)
{
	bool *incoming = g_new0(bool, graph->lid_count + 1);

	EACH_CHANNEL(out, graph, at) {
		const uint8_t *lft = graph->vertices[graph_far(graph, out)].lft;
		uint8_t port = graph->channels[graph->channels[out].back].port;

		for (uint32_t lid = 0, end = graph->lid_count; lid < end; lid++)
			incoming[lid] |= lft[lid] == port;
	}
	return incoming;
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
	EACH_UNWRITABLE(at, graph) {
		g_autofree bool *incoming = tables_find_incoming(graph, at);
		const uint8_t *lft = graph->vertices[at].lft;

		EACH_DESTINATION(to, graph)
			ends[to->lid] -= to->home != at && !incoming[to->lid] &&
					 graph->slots[at][lft[to->lid]] == NO_SLOT;
	}
	return ends;
}

bool tables_prune(struct graph *graph, uint32_t *ends, bool thorough)
{
	struct trace *trace = trace_new(graph);
	bool lacking = false;

	EACH_DESTINATION(to, graph) {
		if (!thorough && ends[to->lid] == 1)
			continue;
		trace_follow(trace, to);
		ends[to->lid] = 1 + graph->size - trace->count;
		lacking = lacking || trace->count < graph->size;
		EACH_VERTEX(at, graph)
			if (trace->hops[at] == FAR_AWAY)
				graph->vertices[at].lft[to->lid] = LFT_NO_ROUTE;
	}
	trace_free(trace);
	return lacking;
}

/* The traffic to one block of LIDs, on its way from switch to switch. */
struct block_flow {
	struct graph *graph;
	uint32_t first_lid;
	uint32_t (*flow)[LFT_BLOCK_SIZE]; /* by switch: the hosts whose packets are there */
	bool *is_queued;
	uint32_t *queue, head, count; /* a ring */
};

static void enqueue_switch(struct block_flow *block_flow, uint32_t at)
{
	if (block_flow->is_queued[at])
		return;
	block_flow->is_queued[at] = true;
	block_flow->queue[(block_flow->head + block_flow->count++) % block_flow->graph->size] = at;
}

static void forward_flow(struct block_flow *block_flow)
{
	struct graph *graph = block_flow->graph;
	uint32_t at = block_flow->queue[block_flow->head], *flow = block_flow->flow[at];
	const uint8_t *ports = graph->vertices[at].lft + block_flow->first_lid;

	block_flow->head = (block_flow->head + 1) % graph->size;
	block_flow->count--;
	block_flow->is_queued[at] = false;
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++) {
		uint32_t out = flow[i] ? graph_channel_at(graph, at, ports[i]) : NO_CHANNEL;

		if (out == NO_CHANNEL)
			continue;
		graph->load[out] += flow[i];
		block_flow->flow[graph_far(graph, out)][i] += flow[i];
		enqueue_switch(block_flow, graph_far(graph, out));
	}
	memset(flow, 0, sizeof(*block_flow->flow));
}

/* A block at a time, since following one LID through all the tables would miss the cache. */
void tables_weigh(struct graph *graph)
{
	g_autofree bool *bears_load = g_new0(bool, graph->lid_count);
	g_autofree void *flow = g_malloc0_n(graph->size, sizeof(uint32_t[LFT_BLOCK_SIZE]));
	g_autofree bool *is_queued = g_new0(bool, graph->size);
	g_autofree uint32_t *queue = g_new(uint32_t, graph->size);
	struct block_flow block_flow = { graph, .flow = flow, .is_queued = is_queued,
					 .queue = queue };

	memset(graph->load, 0, graph->channel_count * sizeof(*graph->load));
	EACH_DESTINATION(to, graph)
		bears_load[to->lid] = destination_bears_load(to);
	for (; block_flow.first_lid < graph->lid_count; block_flow.first_lid += LFT_BLOCK_SIZE) {
		EACH_VERTEX(at, graph) {
			uint32_t hosts = graph->vertices[at].hosts;

			if (!hosts)
				continue;
			for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
				block_flow.flow[at][i] =
					bears_load[block_flow.first_lid + i] * hosts;
			enqueue_switch(&block_flow, at);
		}
		while (block_flow.count)
			forward_flow(&block_flow);
	}
}
