#include "sm/plan/routing/relief.h"

#include <string.h>

#define MAX_PASSES 12
/* Channels looked at, after which no further pass begins. Time would not be repeatable. */
#define MAX_EFFORT 100000000

struct relief {
	struct graph *graph;
	struct trace *trace;
	uint64_t *limit;	    /* by channel: it is busy above this load */
	bool *must_descend;	    /* by switch, for the LID in hand */
	uint32_t *busy, busy_count; /* the channels that were when the pass began */
	uint64_t effort;
};

/* What each cable of a switch would carry if its hosts' traffic were shared out evenly. */
static uint64_t fair_share(const struct graph *graph, uint32_t at)
{
	uint64_t hosts = graph->vertices[at].hosts, degree = MAX(graph_degree(graph, at), 1);

	return DIV_ROUND_UP(hosts * (graph->hosts - hosts), degree);
}

/*
 * Needless moves spoil the shift patterns. No routing gets the heaviest channel below the greatest
 * fair share, and one that carries no more than a host's own cable is no bottleneck. But a single
 * crippled switch should not excuse a heavy load everywhere else.
 */
static void set_limits(struct relief *relief)
{
	const struct graph *graph = relief->graph;
	g_autofree uint64_t *share = g_new(uint64_t, graph->size);
	uint64_t greatest = 0, total = 0, used = 0;

	EACH_VERTEX(at, graph) {
		share[at] = fair_share(graph, at);
		greatest = MAX(greatest, share[at]);
		EACH_CHANNEL(out, graph, at) {
			total += graph->load[out];
			used += graph->load[out] > 0;
		}
	}

	uint64_t mean = total / MAX(used, 1), on_host_cable = MAX(graph->hosts, 1) - 1;

	EACH_VERTEX(at, graph)
		EACH_CHANNEL(out, graph, at) {
			uint64_t due = MAX(mean, MAX(share[at], share[graph_far(graph, out)]));

			relief->limit[out] = MAX(MIN(greatest, due + due / 4), on_host_cable);
		}
}

static bool is_busy(const struct relief *relief, uint32_t channel)
{
	return relief->graph->load[channel] > relief->limit[channel];
}

/* Returns whether there are any. */
static bool list_busy(struct relief *relief)
{
	relief->busy_count = 0;
	for (uint32_t channel = 0; channel < relief->graph->channel_count; channel++)
		if (is_busy(relief, channel))
			relief->busy[relief->busy_count++] = channel;
	return relief->busy_count;
}

/* Where a large tree lacks a few cables, this spares following the routes to most LIDs. */
static bool may_cross_busy(struct relief *relief, uint16_t lid)
{
	const struct graph *graph = relief->graph;

	for (uint32_t i = 0; i < relief->busy_count; i++) {
		uint32_t channel = relief->busy[i];

		relief->effort++;
		if (is_busy(relief, channel) &&
		    graph->vertices[graph_near(graph, channel)].lft[lid] ==
			    graph->channels[channel].port)
			return true;
	}
	return false;
}

static uint32_t onward(const struct trace *trace, uint32_t channel)
{
	return trace->via[graph_far(trace->graph, channel)];
}

/*
 * The heaviest load on another way from a switch once its flow has moved there, as far as the
 * point where the two ways meet. UINT64_MAX unless that relieves a busy channel for a lighter one.
 */
static uint64_t cost_of_move(struct relief *relief, uint32_t at, uint32_t other)
{
	const struct graph *graph = relief->graph;
	const struct trace *trace = relief->trace;
	uint64_t before = 0, after = 0;

	for (uint32_t own = trace->via[at]; own != other;) {
		if (is_busy(relief, own))
			before = MAX(before, graph->load[own]);
		after = MAX(after, graph->load[other] + trace->flow[at]);
		own = onward(trace, own);
		other = onward(trace, other);
		relief->effort++;
	}
	return after < before ? after : UINT64_MAX;
}

static void move(struct relief *relief, uint32_t at, uint32_t other, uint16_t lid)
{
	struct graph *graph = relief->graph;
	struct trace *trace = relief->trace;
	uint32_t own = trace->via[at], flow = trace->flow[at];

	trace->via[at] = other;
	graph->vertices[at].lft[lid] = graph->channels[other].port;
	relief->must_descend[graph_far(graph, other)] |= graph->channels[other].down;
	while (own != other) {
		graph->load[own] -= flow;
		graph->load[other] += flow;
		trace->flow[graph_far(graph, own)] -= flow;
		trace->flow[graph_far(graph, other)] += flow;
		own = onward(trace, own);
		other = onward(trace, other);
	}
}

static bool relieve_switch(struct relief *relief, uint32_t at, uint16_t lid)
{
	const struct graph *graph = relief->graph;
	const struct trace *trace = relief->trace;
	uint32_t best = NO_CHANNEL;
	uint64_t least = 0;

	for (uint32_t own = trace->via[at]; own != NO_CHANNEL; own = onward(trace, own))
		if (is_busy(relief, own))
			least = MAX(least, graph->load[own]);
	if (!least)
		return false;
	relief->effort += graph_degree(graph, at);
	EACH_CHANNEL(out, graph, at) {
		const struct channel *channel = &graph->channels[out];

		if (graph->load[out] + trace->flow[at] >= least ||
		    trace->hops[channel->to] != trace->hops[at] - 1 ||
		    (channel->down ? !trace_descends(trace, channel->to)
				   : relief->must_descend[at]))
			continue;

		uint64_t cost = cost_of_move(relief, at, out);

		if (cost < least) {
			least = cost;
			best = out;
		}
	}
	if (best != NO_CHANNEL)
		move(relief, at, best, lid);
	return best != NO_CHANNEL;
}

static bool relieve_destination(struct relief *relief, const struct open_routes *open)
{
	const struct graph *graph = relief->graph;
	struct trace *trace = relief->trace;
	bool moved = false;

	if (!may_cross_busy(relief, open->to->lid))
		return false;
	trace_follow(trace, open->to);
	trace_weigh(trace);
	relief->effort += graph->size;
	memset(relief->must_descend, 0, graph->size * sizeof(bool));
	for (uint32_t i = 1; i < trace->count; i++) {
		const struct channel *channel = &graph->channels[trace->via[trace->order[i]]];

		relief->must_descend[channel->to] |= channel->down;
	}
	for (uint32_t i = 1; i < trace->count; i++) {
		uint32_t at = trace->order[i];

		if (trace->flow[at] && !open_routes_keep(open, at))
			moved |= relieve_switch(relief, at, open->to->lid);
	}
	return moved;
}

void relieve(struct graph *graph, const GArray *open)
{
	g_autofree uint64_t *limit = g_new0(uint64_t, graph->channel_count + 1);
	g_autofree bool *must_descend = g_new(bool, graph->size);
	g_autofree uint32_t *busy = g_new(uint32_t, graph->channel_count + 1);
	struct relief relief = { graph, trace_new(graph), limit, must_descend, busy, 0, 0 };
	const struct open_routes *routes = (const struct open_routes *)open->data;
	bool moved = true;

	set_limits(&relief);
	for (unsigned pass = 0; pass < MAX_PASSES && relief.effort < MAX_EFFORT; pass++) {
		if (!moved || !list_busy(&relief))
			break;
		moved = false;
		/* Scattered, since neighbouring hosts that are moved alike collide in a shift. */
		for (uint64_t i = 0; i < open->len; i++)
			moved |=
				relieve_destination(&relief, &routes[i * GOLDEN_RATIO % open->len]);
	}
	trace_free(relief.trace);
}
