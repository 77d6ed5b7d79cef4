#include "sm/plan/routing/cdg.h"

#include <string.h>

#include "sm/plan/routing/tables.h"

/* An odd number of cache lines, or the rows would all compete for the same few. */
#define COUNTS_PER_PORT (PORT_VALUES + 32)

struct cdg {
	const struct graph *graph;
	const struct route_plan *plan; /* if set, each channel comes again, for the last-hop VL */
	uint32_t count, words;	       /* channels, and words for each */
	uint64_t *next; /* by channel, a bit for each slot of the switch that it enters */
};

static struct cdg *cdg_new(const struct graph *graph, const struct route_plan *plan)
{
	struct cdg *cdg = g_new(struct cdg, 1);

	cdg->graph = graph;
	cdg->plan = plan;
	cdg->count = graph->channel_count * (plan ? 2 : 1);
	cdg->words = DIV_ROUND_UP(graph->max_degree, 64);
	cdg->next = g_new0(uint64_t, (size_t)cdg->count * cdg->words);
	return cdg;
}

void cdg_free(struct cdg *cdg)
{
	g_free(cdg->next);
	g_free(cdg);
}

static void add_turn(struct cdg *cdg, uint32_t in, uint8_t slot)
{
	cdg->next[in * cdg->words + slot / 64] |= UINT64_C(1) << slot % 64;
}

/* An unwritable switch's table, to be freed, with only the entries that are in use. */
static uint8_t *entries_in_use(const struct graph *graph, uint32_t at)
{
	const struct vertex *vertex = &graph->vertices[at];
	g_autofree bool *incoming = tables_find_incoming(graph, at);
	uint8_t *entries = memset(g_malloc(graph->lid_count + 1), LFT_NO_ROUTE, graph->lid_count);

	EACH_DESTINATION(to, graph)
		if (incoming[to->lid] || (vertex->hosts && to->is_host))
			entries[to->lid] = vertex->lft[to->lid];
	return entries;
}

/* How many LIDs one switch sends out of each port, by the port that they take at the next. */
struct turn_counts {
	uint16_t by_ports[PORT_VALUES][COUNTS_PER_PORT];
	const uint8_t *next[PORT_VALUES]; /* by port: the table of the switch that it leads to */
};

/* Reads the tables along their rows, which is much faster than following each route. */
static inline void count_block(struct turn_counts *counts, const uint8_t *own, size_t block,
			       int change)
{
	for (size_t first = block; first < block + LFT_BLOCK_SIZE; first += 8) {
		size_t turns[8];

		/* All the loads first: the compiler must take each store to change the tables. */
#pragma GCC unroll 8
		for (size_t i = 0; i < 8; i++) {
			size_t port = own[first + i];

			turns[i] = port * COUNTS_PER_PORT + counts->next[port][first + i];
		}
#pragma GCC unroll 8
		for (size_t i = 0; i < 8; i++)
			((uint16_t *)counts->by_ports)[turns[i]] += change;
	}
}

static void count_turns(struct turn_counts *counts, const struct graph *graph, uint32_t at)
{
	g_autofree uint8_t *in_use = graph->vertices[at].held ? entries_in_use(graph, at) : NULL;
	const uint8_t *own = in_use ? in_use : graph->vertices[at].lft;

	/* The counts of a port with no channel are never read. */
	for (unsigned port = 0; port < PORT_VALUES; port++)
		counts->next[port] = graph->vertices[at].lft;
	EACH_CHANNEL(in, graph, at) {
		uint8_t port = graph->channels[in].port;

		counts->next[port] = graph->vertices[graph_far(graph, in)].lft;
		memset(counts->by_ports[port], 0, sizeof counts->by_ports[port]);
	}
	for (size_t block = 0; block < graph->lid_count; block += LFT_BLOCK_SIZE)
		count_block(counts, own, block, 1);
}

/* Switches that are cabled alike mostly hold the same blocks, so few need to be counted again. */
static bool recount_turns(struct turn_counts *counts, const struct graph *graph, uint32_t last,
			  uint32_t at)
{
	const uint8_t *before = graph->vertices[last].lft, *own = graph->vertices[at].lft;
	size_t differing = 0;

	if (graph->vertices[last].held || graph->vertices[at].held ||
	    !graph_are_cabled_alike(graph, last, at))
		return false;
	for (size_t block = 0; block < graph->lid_count; block += LFT_BLOCK_SIZE)
		differing += memcmp(before + block, own + block, LFT_BLOCK_SIZE) != 0;
	if (2 * differing * LFT_BLOCK_SIZE > graph->lid_count)
		return false;
	for (size_t block = 0; block < graph->lid_count; block += LFT_BLOCK_SIZE)
		if (memcmp(before + block, own + block, LFT_BLOCK_SIZE) != 0) {
			count_block(counts, before, block, -1);
			count_block(counts, own, block, 1);
		}
	return true;
}

static void add_counted_turns(struct cdg *cdg, uint32_t at, const struct turn_counts *counts)
{
	const struct graph *graph = cdg->graph;

	EACH_CHANNEL(in, graph, at) {
		const uint16_t *onward = counts->by_ports[graph->channels[in].port];
		uint64_t *turns = &cdg->next[(size_t)in * cdg->words];

		EACH_CHANNEL(out, graph, graph_far(graph, in)) {
			const struct channel *channel = &graph->channels[out];

			turns[channel->slot / 64] |= (uint64_t)(onward[channel->port] != 0)
						     << channel->slot % 64;
		}
	}
}

struct half {
	struct cdg *cdg;
	const uint32_t *switches;
	uint32_t count;
};

static void add_turns_of_half(void *context)
{
	const struct half *half = context;
	const struct graph *graph = half->cdg->graph;
	const uint32_t *sorted = half->switches;
	g_autofree struct turn_counts *counts = g_new0(struct turn_counts, 1);

	for (uint32_t i = 0; i < half->count; i++) {
		if (!i || !recount_turns(counts, graph, sorted[i - 1], sorted[i]))
			count_turns(counts, graph, sorted[i]);
		add_counted_turns(half->cdg, sorted[i], counts);
	}
}

struct cdg *cdg_of_all(const struct graph *graph)
{
	g_autofree uint32_t *sorted = graph_sort_by_cabling(graph);
	struct cdg *cdg = cdg_new(graph, NULL);
	uint32_t first = graph->size / graph_count_halves(graph);

	graph_run_halves(graph, add_turns_of_half, &(struct half){ cdg, sorted, first },
			 &(struct half){ cdg, sorted + first, graph->size - first });
	return cdg;
}

static void add_turn_after(struct cdg *cdg, uint32_t at, uint16_t lid)
{
	const struct graph *graph = cdg->graph;
	uint32_t in = graph_route(graph, at, lid);

	if (in == NO_CHANNEL || graph->vertices[at].held)
		return;

	uint32_t far = graph_far(graph, in);
	uint8_t slot = graph->slots[far][graph->vertices[far].lft[lid]];

	if (slot != NO_SLOT)
		add_turn(cdg, in, slot);
}

/* No route that was kept leads to a switch that was pruned, so each new turn begins at one. */
void cdg_add_filled(struct cdg *cdg, const struct dead_ends *pruned)
{
	const struct graph *graph = cdg->graph;
	g_autofree struct turn_counts *counts =
		graph->unwritable_count ? g_new0(struct turn_counts, 1) : NULL;

	EACH_DESTINATION(to, graph) {
		uint32_t listed = pruned->listed[to->lid];

		if (listed > MAX_DEAD_ENDS_LISTED)
			EACH_VERTEX(at, graph)
				add_turn_after(cdg, at, to->lid);
		else
			for (uint32_t i = 0; i < listed; i++)
				add_turn_after(cdg, pruned->switches[to->lid][i], to->lid);
	}
	EACH_UNWRITABLE(at, graph) {
		count_turns(counts, graph, at);
		add_counted_turns(cdg, at, counts);
	}
}

struct cdg *cdg_of_hosts(struct graph *graph, const struct dead_ends *only)
{
	struct cdg *cdg = cdg_new(graph, NULL);
	struct trace *trace = trace_new(graph);

	EACH_DESTINATION(to, graph) {
		if (!to->is_host || (only && !only->counts[to->lid]))
			continue;
		trace_follow(trace, to);
		trace_weigh(trace, to);
		for (uint32_t i = 1; i < trace->count; i++) {
			uint32_t at = trace->order[i], in = trace->via[at];
			uint32_t out = trace->via[graph_far(graph, in)];

			if (out != NO_CHANNEL && trace->flow[at])
				add_turn(cdg, in, graph->channels[out].slot);
		}
	}
	trace_free(trace);
	return cdg;
}

static uint32_t without_vl(const struct cdg *cdg, uint32_t channel)
{
	uint32_t count = cdg->graph->channel_count;

	return channel < count ? channel : channel - count;
}

static uint32_t with_vl(const struct cdg *cdg, uint32_t in, uint32_t out)
{
	return cdg->plan && route_plan_changes_vl(cdg->plan, graph_turn(cdg->graph, in, out))
		       ? cdg->graph->channel_count + out
		       : out;
}

struct turns_by_vl {
	struct cdg *cdg;
	bool *is_used; /* by channel and VL, for the LID in hand */
};

static void add_turns_by_vl(void *context, struct trace *trace, const struct destination *to)
{
	struct cdg *cdg = ((struct turns_by_vl *)context)->cdg;
	bool *is_used = ((struct turns_by_vl *)context)->is_used;
	const struct graph *graph = cdg->graph;

	if (!to->is_host)
		return;
	trace_follow(trace, to);
	for (uint32_t i = trace->count - 1; i > 0; i--) {
		uint32_t at = trace->order[i], in = trace->via[at];
		uint32_t out = trace->via[graph_far(graph, in)];

		is_used[in] |= graph->vertices[at].hosts > 0;
		for (uint32_t from = in; from < cdg->count; from += graph->channel_count) {
			if (is_used[from] && out != NO_CHANNEL) {
				add_turn(cdg, from, graph->channels[out].slot);
				is_used[with_vl(cdg, in, out)] = true;
			}
			is_used[from] = false;
		}
	}
}

struct cdg *cdg_of_hosts_by_vl(struct graph *graph, const struct route_plan *plan)
{
	struct cdg *cdg = cdg_new(graph, plan), *second = cdg_new(graph, plan);
	g_autofree bool *is_used = g_new0(bool, 2 * cdg->count + 1);

	trace_in_halves(graph, add_turns_by_vl, &(struct turns_by_vl){ cdg, is_used },
			&(struct turns_by_vl){ second, is_used + cdg->count });
	for (size_t i = 0; i < (size_t)cdg->count * cdg->words; i++)
		cdg->next[i] |= second->next[i];
	cdg_free(second);
	return cdg;
}

static bool is_tree_turn(const struct cdg *cdg, uint32_t in, uint32_t out)
{
	struct turn turn = graph_turn(cdg->graph, in, out);

	return turn.in != turn.out &&
	       port_mask_has(&cdg->plan->switches[turn.at].tree_inputs[turn.out], turn.in);
}

/* The trees are not told apart, so each turn is taken to follow any that leads to it. */
void cdg_add_trees(struct cdg *cdg)
{
	const struct graph *graph = cdg->graph;

	for (uint32_t in = 0; in < graph->channel_count; in++) {
		uint32_t last_hop = in;

		EACH_CHANNEL(side, graph, graph_near(graph, in))
			if (is_tree_turn(cdg, graph->channels[side].back, in))
				last_hop =
					MAX(last_hop, with_vl(cdg, graph->channels[side].back, in));
		EACH_CHANNEL(out, graph, graph_far(graph, in))
			if (is_tree_turn(cdg, in, out)) {
				add_turn(cdg, in, graph->channels[out].slot);
				add_turn(cdg, last_hop, graph->channels[out].slot);
			}
	}
}

bool cdg_has_turn(const struct cdg *cdg, uint32_t in, uint32_t out)
{
	uint8_t slot = cdg->graph->channels[out].slot;

	return cdg->next[in * cdg->words + slot / 64] >> slot % 64 & 1;
}

bool cdg_has_forbidden_turn(const struct cdg *cdg, uint32_t at)
{
	const struct graph *graph = cdg->graph;

	EACH_CHANNEL(in, graph, at)
		if (graph->channels[in].down)
			EACH_CHANNEL(out, graph, graph_far(graph, in))
				if (!graph->channels[out].down && cdg_has_turn(cdg, in, out))
					return true;
	return false;
}

unsigned cdg_count_turns(const struct cdg *cdg, uint32_t in)
{
	unsigned count = 0;

	for (uint32_t word = 0; word < cdg->words; word++)
		count += __builtin_popcountll(cdg->next[in * cdg->words + word]);
	return count;
}

enum visit {
	UNVISITED,
	ON_PATH,
	CLEARED
};

struct search {
	const struct cdg *cdg;
	uint8_t *visits; /* by channel */
	uint8_t *tried;	 /* by channel: how many slots after it */
	GArray *path;
};

static uint32_t next_turn(struct search *search, uint32_t in)
{
	const struct graph *graph = search->cdg->graph;
	uint32_t channel = without_vl(search->cdg, in);
	const struct vertex *far = &graph->vertices[graph_far(graph, channel)];
	const uint64_t *turns = &search->cdg->next[(size_t)in * search->cdg->words];

	for (uint32_t slot = search->tried[in]; slot < far->end - far->first; slot++) {
		uint64_t left = turns[slot / 64] >> slot % 64;

		if (!left) {
			slot |= 63;
			continue;
		}
		slot += __builtin_ctzll(left);

		uint32_t out = with_vl(search->cdg, channel, far->first + slot);

		if (search->visits[out] != CLEARED) {
			search->tried[in] = slot + 1;
			return out;
		}
	}
	return NO_CHANNEL;
}

/* Depth first, with a stack of its own: a path can be as long as the fabric has channels. */
static bool search_from(struct search *search, uint32_t start)
{
	GArray *path = search->path;

	g_array_append_val(path, start);
	while (path->len) {
		uint32_t in = g_array_index(path, uint32_t, path->len - 1);
		uint32_t out = next_turn(search, in);

		search->visits[in] = out == NO_CHANNEL ? CLEARED : ON_PATH;
		if (out == NO_CHANNEL) {
			g_array_set_size(path, path->len - 1);
		} else if (search->visits[out] == UNVISITED) {
			g_array_append_val(path, out);
		} else {
			unsigned approach = 0;

			while (g_array_index(path, uint32_t, approach) != out)
				approach++;
			g_array_remove_range(path, 0, approach);
			for (unsigned i = 0; i < path->len; i++)
				g_array_index(path, uint32_t, i) =
					without_vl(search->cdg, g_array_index(path, uint32_t, i));
			return true;
		}
	}
	return false;
}

GArray *cdg_find_cycle(const struct cdg *cdg)
{
	uint32_t count = cdg->count;
	g_autofree uint8_t *visits = g_new0(uint8_t, count);
	g_autofree uint8_t *tried = g_new0(uint8_t, count);
	struct search search = { cdg, visits, tried, g_array_new(false, false, sizeof(uint32_t)) };

	for (uint32_t start = 0; start < count; start++)
		if (visits[start] == UNVISITED && search_from(&search, start))
			return search.path;
	g_array_unref(search.path);
	return NULL;
}
