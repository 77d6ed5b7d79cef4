#include "sm/plan/routing/fill.h"

#include <string.h>

#include "sm/plan/routing/balance.h"
#include "sm/plan/routing/fresh.h"
#include "sm/plan/routing/level_index.h"
#include "sm/plan/routing/next_hops.h"
#include "sm/plan/routing/tables.h"

struct filler {
	struct graph *graph;
	const struct dead_ends *ends; /* NULL if the tables are empty */
	const uint32_t *level_index;  /* from level_index_new */
	struct trace *trace;
	struct next_hops *next_hops;
	const struct destination *next_hops_to; /* where they lead if no route was kept, or NULL */
	uint64_t stranded;
	bool is_as_wanted; /* for the LID in hand: each new route with flow takes dmodk's channel */
	struct dmodk *dmodk;
	uint32_t *flow;	    /* by switch: the hosts whose new routes pass it */
	bool *must_descend; /* by switch: a new route comes down to it */
	GArray *movable;    /* struct new_routes */
};

static uint32_t choose_for_lid(const struct filler *filler, struct choice choice,
			       const struct destination *to, uint32_t wanted)
{
	const struct graph *graph = filler->graph;
	bool must_descend = filler->must_descend[choice.at];
	uint32_t channels[UINT8_MAX];

	if (must_descend)
		choice = choice_descending(choice);
	if (choice.count < 2)
		return choice.channels[0];
	if (wanted != NO_CHANNEL &&
	    next_hops_allow(filler->next_hops, choice.at, wanted, must_descend) &&
	    !graph_repeats_way(graph, choice.at, wanted, to->lid, choice.count))
		return wanted;
	choice = choice_apart(graph, choice, to->lid, channels);
	return choose_by_load(graph, graph->load, choice, to->lid, filler->flow[choice.at]);
}

/* The farthest switches choose first, so that each knows what reaches it. */
static void choose_routes(struct filler *filler, const struct destination *to,
			  const struct dmodk_path *path)
{
	struct graph *graph = filler->graph;
	const struct trace *trace = filler->trace;
	uint32_t *flow = filler->flow;

	memset(filler->must_descend, 0, graph->size * sizeof(bool));
	memset(flow, 0, graph->size * sizeof(*flow));
	filler->is_as_wanted = true;
	for (uint32_t i = filler->next_hops->count; i-- > 0;) {
		const struct choice *choice = &filler->next_hops->choices[i];
		uint32_t at = choice->at;

		flow[at] += graph->vertices[at].hosts * graph_weight(graph, to);

		uint32_t wanted =
			path ? dmodk_wanted(filler->dmodk, path, at, graph->load) : NO_CHANNEL;
		uint32_t out = choose_for_lid(filler, *choice, to, wanted);
		const struct channel *channel = &graph->channels[out];

		graph->vertices[at].lft[to->lid] = channel->port;
		filler->must_descend[channel->to] |= channel->down;
		if (flow[at]) {
			filler->is_as_wanted &= out == wanted && !channel->shortfall;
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

static uint8_t *chosen_switches(const struct next_hops *next_hops)
{
	uint8_t *chosen = g_malloc0(DIV_ROUND_UP(next_hops->graph->size, 8));

	for (uint32_t i = 0; i < next_hops->count; i++)
		chosen[next_hops->choices[i].at / 8] |= 1 << next_hops->choices[i].at % 8;
	return chosen;
}

static bool share_next_hops(const struct graph *graph, const struct destination *a,
			    const struct destination *b)
{
	if (!a || a->home != b->home)
		return false;
	EACH_UNWRITABLE(at, graph)
		if (at != a->home &&
		    graph->vertices[at].held[a->lid] != graph->vertices[at].held[b->lid])
			return false;
	return true;
}

static void fill_destination(struct filler *filler, const struct destination *to)
{
	bool has_no_routes =
		!filler->ends || filler->ends->counts[to->lid] == filler->graph->size - 1;
	bool bears_load = graph_weight(filler->graph, to);

	if (!has_no_routes || !share_next_hops(filler->graph, filler->next_hops_to, to)) {
		if (has_no_routes)
			trace_follow(filler->trace, to);
		else
			dead_ends_trace(filler->ends, filler->trace, to);
		next_hops_find(filler->next_hops, filler->trace, to->lid);
		filler->next_hops_to = has_no_routes ? to : NULL;
	}
	if (filler->next_hops->count < filler->trace->lost)
		filler->stranded += next_hops_weigh_stranded(filler->next_hops, to);
	if (has_no_routes && bears_load && graph_has_tiers(filler->graph)) {
		struct dmodk_path path = dmodk_place(filler->dmodk, to);

		choose_routes(filler, to, &path);
	} else {
		choose_routes(filler, to, NULL);
	}
	/*
	 * A host that came late keeps its place: those that follow will even out the load. And when
	 * a core dies, most LIDs lose only entries that no host uses, which leaves nothing to move.
	 */
	if (bears_load && !(filler->ends && filler->is_as_wanted)) {
		struct new_routes movable = { to, has_no_routes
							  ? NULL
							  : chosen_switches(filler->next_hops) };

		g_array_append_val(filler->movable, movable);
	}
}

static void fill_in_batches(struct filler *filler, const uint32_t *order, uint32_t count)
{
	fresh_fill(filler->graph, filler->dmodk, order, count);
	for (uint32_t i = 0; i < count; i++) {
		struct new_routes movable = { .to = &filler->graph->destinations[order[i]] };

		if (graph_weight(filler->graph, movable.to))
			g_array_append_val(filler->movable, movable);
	}
}

/* Hosts are taken in the site's order, or by leaf and port, as jobs tend to number them. */
static uint32_t list_lacking(const struct filler *filler, uint32_t *lacking)
{
	const struct graph *graph = filler->graph;
	g_autofree uint32_t *keys = g_new(uint32_t, graph->destination_count);
	uint32_t count = 0;

	for (uint32_t i = 0; i < graph->destination_count; i++) {
		const struct destination *to = &graph->destinations[i];
		uint32_t height = UINT8_MAX - MIN(graph->vertices[to->home].level, UINT8_MAX);

		keys[i] = height << 24 | filler->level_index[to->home] << 8 | to->port;
		if (to->offset == graph->offset && (!filler->ends || filler->ends->counts[to->lid]))
			lacking[count++] = i;
	}
	sort_by_key(lacking, count, keys);
	for (uint32_t i = 0; i < graph->destination_count; i++)
		keys[i] = graph->destinations[i].place;
	sort_by_key(lacking, count, keys);
	return count;
}

/* By the uplinks of its leaves, a tree was built for several times the hosts that are on. */
static bool is_mostly_off(const struct graph *graph)
{
	uint32_t bottom = graph_bottom(graph), uplinks = 0;

	EACH_VERTEX(at, graph)
		uplinks += graph->vertices[at].level == bottom ? graph_degree(graph, at) : 0;
	return 4 * graph->hosts < uplinks;
}

/* Routes the LIDs at the graph's offset. */
static void fill_lids(struct filler *filler)
{
	struct graph *graph = filler->graph;
	g_autofree uint32_t *lacking = g_new(uint32_t, graph->destination_count);
	g_autoptr(GArray) movable = new_routes_array();
	uint32_t count = list_lacking(filler, lacking);

	if (!count)
		return;
	if (graph->offset && filler->ends)
		tables_weigh(graph);
	filler->movable = movable;
	filler->dmodk =
		dmodk_new(graph, filler->ends || is_mostly_off(graph) ? filler->level_index : NULL);
	if (!filler->ends && !graph->unwritable_count)
		fill_in_batches(filler, lacking, count);
	else
		for (uint32_t i = 0; i < count; i++)
			fill_destination(filler, &graph->destinations[lacking[i]]);
	dmodk_free(filler->dmodk);
	balance_routes(graph, movable);
}

/* A job may send all its traffic to the LIDs at one offset, so each is balanced on its own. */
static void fill_further_lids(struct filler *filler)
{
	struct graph *graph = filler->graph;
	uint64_t *base_load = graph->load;
	uint8_t last = 0;

	EACH_DESTINATION(to, graph)
		last = MAX(last, to->offset);
	for (graph->offset = 1; graph->offset <= last; graph->offset++) {
		graph->load = g_new0(uint64_t, graph->channel_count + 1);
		fill_lids(filler);
		g_free(graph->load);
	}
	graph->offset = 0;
	graph->load = base_load;
}

static uint64_t fill(struct graph *graph, const struct dead_ends *ends)
{
	g_autofree uint32_t *level_index = level_index_new(graph);
	g_autofree uint32_t *flow = g_new(uint32_t, graph->size);
	g_autofree bool *must_descend = g_new(bool, graph->size);
	struct filler filler = {
		.graph = graph,
		.ends = ends,
		.level_index = level_index,
		.trace = trace_new(graph),
		.next_hops = next_hops_new(graph),
		.flow = flow,
		.must_descend = must_descend,
	};

	fill_lids(&filler);
	fill_further_lids(&filler);
	next_hops_free(filler.next_hops);
	trace_free(filler.trace);
	return filler.stranded;
}

uint64_t fill_afresh(struct graph *graph)
{
	tables_clear(graph);
	tables_set_last_hops(graph);
	return fill(graph, NULL);
}

uint64_t fill_gaps(struct graph *graph, const struct dead_ends *ends)
{
	return fill(graph, ends);
}
