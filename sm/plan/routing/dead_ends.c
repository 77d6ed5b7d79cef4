#include "sm/plan/routing/dead_ends.h"

#include <string.h>

#include "sm/plan/routing/tables.h"

/* Consecutive ports that have channels. Most switches have one or two such runs. */
struct run {
	uint8_t first, length;
};

static unsigned list_runs(const struct graph *graph, uint32_t at, struct run *runs)
{
	unsigned count = 0;

	EACH_CHANNEL(out, graph, at) {
		uint8_t port = graph->channels[out].port;

		if (!count || port != runs[count - 1].first + runs[count - 1].length)
			runs[count++] = (struct run){ port, 0 };
		runs[count - 1].length++;
	}
	return count;
}

/* Written so that it compiles to a few vector instructions. */
static bool may_have_end(const uint8_t *entries, const uint8_t *is_used, const struct run *runs,
			 unsigned count)
{
	uint8_t is_end[LFT_BLOCK_SIZE], any = 0;

	memcpy(is_end, is_used, sizeof is_end);
	for (const struct run *run = runs; run < runs + count; run++) {
		uint8_t first = run->first, length = run->length;

#pragma GCC unroll 4
		for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
			is_end[i] &= (uint8_t)(entries[i] - first) >= length;
	}
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		any |= is_end[i];
	return any;
}

static void list(struct dead_ends *ends, uint16_t lid, uint32_t at)
{
	if (ends->listed[lid] < MAX_DEAD_ENDS_LISTED)
		ends->switches[lid][ends->listed[lid]] = at;
	ends->listed[lid]++;
}

static void find_in_table(struct dead_ends *ends, const struct graph *graph, uint32_t at,
			  const uint8_t *is_used, const uint32_t *homes)
{
	const struct vertex *vertex = &graph->vertices[at];
	g_autofree bool *incoming = vertex->held ? tables_find_incoming(graph, at) : NULL;
	struct run runs[PORT_VALUES / 2];
	unsigned count = list_runs(graph, at, runs);

	for (uint32_t first = 0; first < graph->lid_count; first += LFT_BLOCK_SIZE) {
		if (!may_have_end(vertex->lft + first, is_used + first, runs, count))
			continue;
		for (uint32_t lid = first; lid < first + LFT_BLOCK_SIZE; lid++) {
			if (graph->slots[at][vertex->lft[lid]] != NO_SLOT || !is_used[lid] ||
			    homes[lid] == at)
				continue;
			ends->counts[lid] += !incoming || incoming[lid];
			list(ends, lid, at);
		}
	}
}

struct dead_ends *dead_ends_find(const struct graph *graph)
{
	g_autofree uint8_t *is_used = g_new0(uint8_t, graph->lid_count + 1);
	g_autofree uint32_t *homes = g_new0(uint32_t, graph->lid_count + 1);
	struct dead_ends *ends = g_new(struct dead_ends, 1);

	*ends = (struct dead_ends){ g_new0(uint32_t, graph->lid_count + 1),
				    g_malloc_n(graph->lid_count + 1, sizeof(*ends->switches)),
				    g_new0(uint32_t, graph->lid_count + 1) };
	EACH_DESTINATION(to, graph) {
		is_used[to->lid] = true;
		homes[to->lid] = to->home;
	}
	EACH_VERTEX(at, graph)
		find_in_table(ends, graph, at, is_used, homes);
	return ends;
}

void dead_ends_free(struct dead_ends *ends)
{
	g_free(ends->counts);
	g_free(ends->switches);
	g_free(ends->listed);
	g_free(ends);
}

void dead_ends_add_forbidden(struct dead_ends *ends, const struct graph *graph, uint32_t at)
{
	EACH_DESTINATION(to, graph) {
		uint32_t in = graph_route(graph, at, to->lid);

		if (in == NO_CHANNEL || !graph->channels[in].down)
			continue;

		uint32_t far = graph_far(graph, in);
		uint32_t out = graph_route(graph, far, to->lid);

		if (out != NO_CHANNEL && !graph->channels[out].down) {
			ends->counts[to->lid]++;
			list(ends, to->lid, at);
		}
	}
}

void dead_ends_trace(const struct dead_ends *ends, struct trace *trace,
		     const struct destination *to)
{
	if (ends->listed[to->lid] > MAX_DEAD_ENDS_LISTED)
		trace_follow(trace, to);
	else
		trace_follow_around(trace, to, ends->switches[to->lid], ends->listed[to->lid]);
}

struct pruning {
	struct dead_ends *ends;
	bool is_thorough, is_lacking;
};

static void prune_destination(void *context, struct trace *trace, const struct destination *to)
{
	struct pruning *pruning = context;
	struct dead_ends *ends = pruning->ends;

	if (pruning->is_thorough)
		trace_follow(trace, to);
	else if (ends->counts[to->lid])
		dead_ends_trace(ends, trace, to);
	else
		return;
	ends->counts[to->lid] = ends->listed[to->lid] = 0;
	pruning->is_lacking = pruning->is_lacking || trace->lost;
	for (uint32_t at = 0; ends->counts[to->lid] < trace->lost; at++) {
		if (trace->hops[at] != FAR_AWAY)
			continue;
		trace->graph->vertices[at].lft[to->lid] = LFT_NO_ROUTE;
		ends->counts[to->lid]++;
		list(ends, to->lid, at);
	}
}

bool dead_ends_prune(struct dead_ends *ends, struct graph *graph, bool thorough)
{
	struct pruning first = { ends, .is_thorough = thorough }, second = first;

	trace_in_halves(graph, prune_destination, &first, &second);
	return first.is_lacking || second.is_lacking;
}
