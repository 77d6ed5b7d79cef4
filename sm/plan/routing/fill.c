#include "sm/plan/routing/fill.h"

#include <assert.h>
#include <string.h>

#include "sm/plan/routing/funnel.h"
#include "sm/plan/routing/places.h"
#include "sm/plan/routing/relief.h"
#include "sm/plan/routing/tables.h"
#include "sm/plan/routing/ways.h"

struct filler {
	struct graph *graph;
	const uint32_t *ends;  /* from tables_count_ends; NULL if the tables are empty */
	const uint32_t *place; /* from places_new */
	struct trace *trace;
	struct ways *ways;
	uint32_t bare_home; /* whose ways those are, if no route was kept; else NO_SWITCH */
	struct funnel *funnel;
	uint32_t *flow;	    /* by switch: the hosts whose new routes pass it */
	bool *must_descend; /* by switch: a new route comes down to it */
	GArray *open;	    /* struct open_routes */
};

static uint32_t lightest(const struct graph *graph, const uint32_t *channels, uint32_t count)
{
	uint32_t best = channels[0];

	for (uint32_t i = 1; i < count; i++)
		if (graph->load[channels[i]] < graph->load[best])
			best = channels[i];
	return best;
}

/* A port's LIDs stand evenly spaced among the choices, which keeps the balance of the first. */
static uint32_t after_base_lid(const struct graph *graph, const struct choice *choice,
			       uint32_t count, const struct destination *to)
{
	uint8_t port = graph->vertices[choice->at].lft[to->lid - to->offset];
	uint32_t base = 0;

	assert(count);
	while (base < count && graph->channels[choice->channels[base]].port != port)
		base++;
	return choice->channels[(base + to->offset * MAX(count >> to->lmc, 1)) % count];
}

static uint32_t choose(struct filler *filler, const struct choice *choice,
		       const struct destination *to, const uint32_t *wanted)
{
	uint32_t at = choice->at;
	bool must_descend = filler->must_descend[at];
	uint32_t count = must_descend ? choice->down_count : choice->count;

	if (count < 2)
		return choice->channels[0];
	if (to->offset)
		return after_base_lid(filler->graph, choice, count, to);
	if (wanted && wanted[at] != NO_CHANNEL &&
	    ways_allow(filler->ways, at, wanted[at], must_descend))
		return wanted[at];
	if (filler->flow[at])
		return lightest(filler->graph, choice->channels, count);
	/*
	 * No host uses this entry yet, but relief may send some this way. It follows from the LID
	 * alone, so that a fault elsewhere does not move it.
	 */
	return choice->channels[(uint64_t)(to->lid * GOLDEN_RATIO) * count >> 32];
}

/* The farthest switches choose first, so that each knows what reaches it. */
static void choose_routes(struct filler *filler, const struct destination *to,
			  const uint32_t *wanted)
{
	struct graph *graph = filler->graph;
	const struct trace *trace = filler->trace;
	uint32_t *flow = filler->flow;

	memset(filler->must_descend, 0, graph->size * sizeof(bool));
	EACH_VERTEX(at, graph)
		flow[at] = destination_draws_load(to) && trace->hops[at] == FAR_AWAY
				   ? graph->vertices[at].hosts
				   : 0;
	for (uint32_t i = filler->ways->count; i-- > 0;) {
		const struct choice *choice = &filler->ways->choices[i];
		uint32_t out = choose(filler, choice, to, wanted), at = choice->at;
		const struct channel *channel = &graph->channels[out];

		graph->vertices[at].lft[to->lid] = channel->port;
		filler->must_descend[channel->to] |= channel->down;
		if (flow[at]) {
			flow[channel->to] += flow[at];
			graph->load[out] += flow[at];
		}
	}
	for (uint32_t i = trace->count - 1; i > 0; i--) {
		uint32_t at = trace->order[i];

		flow[graph_far(graph, trace->via[at])] += flow[at];
		graph->load[trace->via[at]] += flow[at];
	}
}

static uint8_t *kept_switches(const struct trace *trace)
{
	uint8_t *kept = g_malloc0(DIV_ROUND_UP(trace->graph->size, 8));

	for (uint32_t i = 0; i < trace->count; i++)
		kept[trace->order[i] / 8] |= 1 << trace->order[i] % 8;
	return kept;
}

static void fill_destination(struct filler *filler, const struct destination *to)
{
	bool is_bare = !filler->ends || filler->ends[to->lid] == filler->graph->size;
	bool draws_load = destination_draws_load(to);

	if (!is_bare || filler->bare_home != to->home) {
		trace_follow(filler->trace, to);
		ways_find(filler->ways, filler->trace);
		filler->bare_home = is_bare ? to->home : NO_SWITCH;
	}
	choose_routes(filler, to,
		      is_bare && draws_load && filler->graph->shape == SHAPE_TREE
			      ? funnel_lay(filler->funnel, to)
			      : NULL);
	if (draws_load) {
		struct open_routes open = { to, is_bare ? NULL : kept_switches(filler->trace) };

		g_array_append_val(filler->open, open);
	}
}

/* Hosts are taken as they stand in the room, which is how jobs tend to number them. */
static void fill_lids(struct filler *filler, bool base_lids)
{
	const struct graph *graph = filler->graph;
	g_autofree uint32_t *keys = g_new(uint32_t, graph->destination_count);
	g_autofree uint32_t *lacking = g_new(uint32_t, graph->destination_count);
	uint32_t count = 0;

	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *to = &graph->destinations[i];
		uint32_t height = UINT8_MAX - MIN(graph->vertices[to->home].level, UINT8_MAX);

		keys[i] = height << 24 | filler->place[to->home] << 8 | to->port;
		if ((to->offset == 0) == base_lids && (!filler->ends || filler->ends[to->lid] > 1))
			lacking[count++] = i;
	}
	sort_by_key(lacking, count, keys);
	for (uint32_t i = 0; i < count; i++)
		fill_destination(filler, &graph->destinations[lacking[i]]);
}

static void clear_open_routes(void *open)
{
	g_free(((struct open_routes *)open)->kept);
}

static void fill(struct graph *graph, const uint32_t *ends)
{
	g_autofree uint32_t *place = places_new(graph);
	g_autofree uint32_t *flow = g_new(uint32_t, graph->size);
	g_autofree bool *must_descend = g_new(bool, graph->size);
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(struct open_routes));
	struct filler filler = {
		.graph = graph,
		.ends = ends,
		.place = place,
		.trace = trace_new(graph),
		.ways = ways_new(graph),
		.bare_home = NO_SWITCH,
		.funnel = funnel_new(graph, ends ? place : NULL),
		.flow = flow,
		.must_descend = must_descend,
		.open = open,
	};

	g_array_set_clear_func(open, clear_open_routes);
	fill_lids(&filler, true);
	relieve(graph, open);
	fill_lids(&filler, false);
	funnel_free(filler.funnel);
	ways_free(filler.ways);
	trace_free(filler.trace);
}

void fill_afresh(struct graph *graph)
{
	tables_clear(graph);
	tables_set_last_hops(graph);
	fill(graph, NULL);
}

void fill_gaps(struct graph *graph, const uint32_t *ends)
{
	tables_weigh(graph);
	fill(graph, ends);
}
