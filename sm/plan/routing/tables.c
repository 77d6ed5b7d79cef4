#include "sm/plan/routing/tables.h"

#include <string.h>

void tables_clear(struct graph *graph)
{
	for (uint32_t at = 0; graph->lid_count && at < graph->size; at++)
		memset(graph->vertices[at].lft, LFT_NO_ROUTE, graph->lid_count);
	memset(graph->load, 0, graph->channel_count * sizeof(*graph->load));
}

void tables_copy(struct graph *to, const struct graph *from)
{
	EACH_VERTEX(at, to)
		memcpy(to->vertices[at].lft, from->vertices[at].lft, to->lid_count);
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
	uint64_t *load; /* by channel */
	uint32_t first_lid, end_lid;
	const uint8_t *weights;		  /* by LID */
	uint32_t (*flow)[LFT_BLOCK_SIZE]; /* by switch: the pairs of hosts that are there */
	uint64_t *waiting;		  /* by switch: a bit for each LID that has some */
	uint32_t *queue, head, count;	  /* a ring of the switches that have any */
	uint32_t *senders, sender_count;  /* the switches that have hosts */
	bool *is_like_last;		  /* by sender: it is cabled as the one before it is */
};

static const uint8_t *block_of(const struct block_flow *block_flow, uint32_t at)
{
	const uint8_t *ports = block_flow->graph->vertices[at].lft + block_flow->first_lid;

	__builtin_prefetch(ports + LFT_BLOCK_SIZE);
	return ports;
}

static inline void add_flow(struct block_flow *block_flow, uint32_t at, unsigned i, uint32_t flow)
{
	if (!block_flow->waiting[at])
		block_flow->queue[(block_flow->head + block_flow->count++) %
				  block_flow->graph->size] = at;
	block_flow->waiting[at] |= UINT64_C(1) << i;
	block_flow->flow[at][i] += flow;
}

/* Passes on what has reached a switch. */
static void forward_flow(struct block_flow *block_flow, uint32_t at)
{
	struct graph *graph = block_flow->graph;
	const uint8_t *ports = block_of(block_flow, at);
	uint64_t lids = block_flow->waiting[at];

	block_flow->waiting[at] = 0;
	for (; lids; lids &= lids - 1) {
		unsigned i = __builtin_ctzll(lids);
		uint32_t out = graph_channel_at(graph, at, ports[i]);
		uint32_t flow = block_flow->flow[at][i];

		block_flow->flow[at][i] = 0;
		if (out == NO_CHANNEL)
			continue;
		add_flow(block_flow, graph_far(graph, out), i, flow);
		block_flow->load[out] += flow;
	}
}

/* Sends off the traffic of the hosts of some switches, which all send it the same way. */
static void start_flow(struct block_flow *block_flow, const uint32_t *senders, uint32_t count,
		       uint64_t lids)
{
	struct graph *graph = block_flow->graph;
	const uint8_t *ports = block_of(block_flow, *senders);
	const uint8_t *weights = block_flow->weights + block_flow->first_lid;
	uint16_t weight_by_slot[PORT_VALUES] = { 0 };
	uint32_t hosts = 0;

	for (uint32_t sender = 0; sender < count; sender++)
		hosts += graph->vertices[senders[sender]].hosts;
	for (; lids; lids &= lids - 1) {
		unsigned i = __builtin_ctzll(lids);
		uint32_t out = graph_channel_at(graph, *senders, ports[i]);

		if (out == NO_CHANNEL)
			continue;
		add_flow(block_flow, graph_far(graph, out), i, hosts * weights[i]);
		weight_by_slot[graph->channels[out].slot] += weights[i];
	}
	for (uint32_t sender = 0; sender < count; sender++) {
		const struct vertex *vertex = &graph->vertices[senders[sender]];

		EACH_CHANNEL(out, graph, senders[sender])
			block_flow->load[out] +=
				(uint64_t)vertex->hosts * weight_by_slot[out - vertex->first];
	}
}

/* The first hop is most of the work, and the leaves of a subtree mostly hold the same block. */
static void start_flows(struct block_flow *block_flow, uint64_t lids)
{
	const uint32_t *senders = block_flow->senders;

	for (uint32_t first = 0, end = 1; lids && first < block_flow->sender_count; first = end++) {
		const uint8_t *ports = block_of(block_flow, senders[first]);

		while (end < block_flow->sender_count && block_flow->is_like_last[end] &&
		       !memcmp(ports, block_of(block_flow, senders[end]), LFT_BLOCK_SIZE))
			end++;
		start_flow(block_flow, senders + first, end - first, lids);
	}
}

static void list_senders(struct block_flow *block_flow)
{
	const struct graph *graph = block_flow->graph;
	uint32_t *senders = block_flow->senders, count = 0;

	EACH_VERTEX(i, graph)
		if (graph->vertices[senders[i]].hosts)
			senders[count++] = senders[i];
	for (uint32_t i = 1; i < count; i++)
		block_flow->is_like_last[i] =
			graph_are_cabled_alike(graph, senders[i - 1], senders[i]);
	block_flow->sender_count = count;
}

static void weigh_block(struct block_flow *block_flow)
{
	uint64_t lids = 0;

	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		lids |= (uint64_t)(block_flow->weights[block_flow->first_lid + i] > 0) << i;
	start_flows(block_flow, lids);
	while (block_flow->count) {
		uint32_t at = block_flow->queue[block_flow->head];

		block_flow->head = (block_flow->head + 1) % block_flow->graph->size;
		block_flow->count--;
		forward_flow(block_flow, at);
	}
}

/* A block at a time, since following one LID through all the tables would miss the cache. */
static void weigh_half(void *context)
{
	struct block_flow block_flow = *(struct block_flow *)context;
	const struct graph *graph = block_flow.graph;
	g_autofree void *flow = g_malloc0_n(graph->size, sizeof(uint32_t[LFT_BLOCK_SIZE]));
	g_autofree uint64_t *waiting = g_new0(uint64_t, graph->size);
	g_autofree uint32_t *queue = g_new(uint32_t, graph->size);

	block_flow.flow = flow;
	block_flow.waiting = waiting;
	block_flow.queue = queue;
	for (; block_flow.first_lid < block_flow.end_lid; block_flow.first_lid += LFT_BLOCK_SIZE)
		weigh_block(&block_flow);
}

void tables_weigh(struct graph *graph)
{
	g_autofree uint8_t *weights = g_new0(uint8_t, graph->lid_count + 1);
	g_autofree uint64_t *load = g_new0(uint64_t, graph->channel_count + 1);
	g_autofree uint32_t *senders = graph_sort_by_cabling(graph);
	g_autofree bool *is_like_last = g_new0(bool, graph->size);
	struct block_flow first = { graph,
				    graph->load,
				    .end_lid = graph->lid_count,
				    .weights = weights,
				    .senders = senders,
				    .is_like_last = is_like_last };

	list_senders(&first);
	memset(graph->load, 0, graph->channel_count * sizeof(*graph->load));
	EACH_DESTINATION(to, graph)
		weights[to->lid] = graph_weight(graph, to);

	struct block_flow second = first;

	first.end_lid = second.first_lid =
		graph->lid_count / LFT_BLOCK_SIZE / graph_count_halves(graph) * LFT_BLOCK_SIZE;
	second.load = load;
	graph_run_halves(graph, weigh_half, &first, &second);
	for (uint32_t i = 0; i < graph->channel_count; i++)
		graph->load[i] += load[i];
}
