#include "sm/plan/routing/tables.h"

#include <string.h>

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

/* The traffic to one block of LIDs, on its way from switch to switch. */
struct block_flow {
	struct graph *graph;
	uint32_t first_lid;
	uint32_t (*flow)[LFT_BLOCK_SIZE]; /* by switch: the hosts whose packets are there */
	uint64_t *waiting;		  /* by switch: a bit for each LID that has some */
	uint32_t *queue, head, count;	  /* a ring of the switches that have any */
};

/* Passes on the flow to some LIDs: the switch's own hosts, or else what has reached it. */
static inline void forward_flow(struct block_flow *block_flow, uint32_t at, uint64_t lids,
				uint32_t hosts)
{
	const struct graph *graph = block_flow->graph;
	const struct vertex *vertex = &graph->vertices[at];
	const struct channel *channels = graph->channels + vertex->first;
	const uint8_t *ports = vertex->lft + block_flow->first_lid, *slots = graph->slots[at];
	uint32_t(*flows)[LFT_BLOCK_SIZE] = block_flow->flow;
	uint64_t *load = graph->load + vertex->first, *waiting = block_flow->waiting;

	__builtin_prefetch(ports + LFT_BLOCK_SIZE);
	for (; lids; lids &= lids - 1) {
		unsigned i = __builtin_ctzll(lids), slot = slots[ports[i]];
		uint32_t flow = hosts ? hosts : flows[at][i];

		if (!hosts)
			flows[at][i] = 0;
		if (slot == NO_SLOT)
			continue;

		uint32_t far = channels[slot].to;

		if (!waiting[far])
			block_flow->queue[(block_flow->head + block_flow->count++) % graph->size] =
				far;
		waiting[far] |= lids & -lids;
		flows[far][i] += flow;
		load[slot] += flow;
	}
}

/* A block at a time, since following one LID through all the tables would miss the cache. */
void tables_weigh(struct graph *graph)
{
	g_autofree uint64_t *bear_load = g_new0(uint64_t, graph->lid_count / LFT_BLOCK_SIZE + 1);
	g_autofree void *flow = g_malloc0_n(graph->size, sizeof(uint32_t[LFT_BLOCK_SIZE]));
	g_autofree uint64_t *waiting = g_new0(uint64_t, graph->size);
	g_autofree uint32_t *queue = g_new(uint32_t, graph->size);
	struct block_flow block_flow = { graph, .flow = flow, .waiting = waiting, .queue = queue };

	memset(graph->load, 0, graph->channel_count * sizeof(*graph->load));
	EACH_DESTINATION(to, graph)
		bear_load[to->lid / LFT_BLOCK_SIZE] |= (uint64_t)destination_bears_load(to)
						       << to->lid % LFT_BLOCK_SIZE;
	for (; block_flow.first_lid < graph->lid_count; block_flow.first_lid += LFT_BLOCK_SIZE) {
		EACH_VERTEX(at, graph)
			if (graph->vertices[at].hosts)
				forward_flow(&block_flow, at,
					     bear_load[block_flow.first_lid / LFT_BLOCK_SIZE],
					     graph->vertices[at].hosts);
		while (block_flow.count) {
			uint32_t at = queue[block_flow.head];
			uint64_t lids = waiting[at];

			block_flow.head = (block_flow.head + 1) % graph->size;
			block_flow.count--;
			waiting[at] = 0;
			forward_flow(&block_flow, at, lids, 0);
		}
	}
}
