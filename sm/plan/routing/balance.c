#include "sm/plan/routing/balance.h"

#include <string.h>

#include "sm/plan/routing/load.h"
#include "sm/plan/routing/mesh/turns.h"

#define MAX_PASSES 12
#define TRACES_PER_HALF 8
/* Channels looked at, after which no further pass begins. A time limit would not be repeatable. */
#define MAX_EFFORT 100000000
/* This much is spent even where it seems to do no good. */
#define SLIGHT_EFFORT 12000000
#define LOOKS_PER_PASS 4

/* Moves for one LID change no other's routes, so several are followed at once, on both cores. */
struct half {
	const struct new_routes *routes[TRACES_PER_HALF];
	struct trace *traces[TRACES_PER_HALF];
	unsigned count;
};

struct balancer {
	struct graph *graph;
	struct trace *trace;	    /* of the LID in hand */
	uint64_t *limit;	    /* by channel: it is busy above this load */
	bool *must_descend;	    /* by switch, for the LID in hand */
	uint64_t *worst;	    /* the same: the heaviest busy channel on its route, or 0 */
	uint32_t *busy, busy_count; /* the channels that were when the pass began */
	uint64_t effort;
	uint64_t heaviest; /* when has_levelled_off last looked */
	struct half halves[2];
};

/*
 * Needless moves spoil the shift patterns. No routing gets the heaviest channel below the greatest
 * fair share, and one that carries no more than a host's own cable is no bottleneck. But a single
 * crippled switch should not excuse a heavy load everywhere else. A mesh has no such patterns to
 * spoil, and in a Dragonfly+ they share the few cables between two groups in any case.
 */
static void set_limits(struct balancer *balancer)
{
	const struct graph *graph = balancer->graph;
	g_autofree uint64_t *share = g_new0(uint64_t, graph->size);
	uint64_t greatest = 0, total = 0, used = 0;

	EACH_VERTEX(at, graph) {
		share[at] = load_fair_share(graph, at);
		greatest = MAX(greatest, share[at]);
		EACH_CHANNEL(out, graph, at) {
			total += graph->load[out];
			used += graph->load[out] > 0;
		}
	}

	uint64_t mean = total / MAX(used, 1);
	uint64_t on_host_cable =
		graph->shape == SHAPE_DRAGONFLY_PLUS ? 0 : load_on_host_cable(graph);

	EACH_VERTEX(at, graph)
		EACH_CHANNEL(out, graph, at) {
			uint64_t due = MAX(mean, MAX(share[at], share[graph_far(graph, out)]));
			uint64_t limit = graph->turns
						 ? mean
						 : MAX(MIN(greatest, due + due / 4), on_host_cable);

			/* A route cannot be split, so a share is seldom met to the last one. */
			limit += limit / 512;
			balancer->limit[out] =
				limit * (FULL_RATE - graph->channels[out].shortfall) / FULL_RATE;
		}
}

static bool is_busy(const struct balancer *balancer, uint32_t channel)
{
	return balancer->graph->load[channel] > balancer->limit[channel];
}

static uint64_t strain_if_busy(const struct balancer *balancer, uint32_t channel)
{
	return is_busy(balancer, channel) ? load_strain(balancer->graph, channel) : 0;
}

/* Returns whether there are any. */
static bool list_busy(struct balancer *balancer)
{
	balancer->busy_count = 0;
	for (uint32_t channel = 0; channel < balancer->graph->channel_count; channel++)
		if (is_busy(balancer, channel))
			balancer->busy[balancer->busy_count++] = channel;
	return balancer->busy_count;
}

static bool sends(const struct graph *graph, uint32_t channel, uint16_t lid)
{
	return graph->vertices[graph_near(graph, channel)].lft[lid] ==
	       graph->channels[channel].port;
}

static bool may_have_flow(const struct graph *graph, uint32_t at, uint16_t lid)
{
	if (graph->vertices[at].hosts)
		return true;
	EACH_CHANNEL(out, graph, at)
		if (sends(graph, graph->channels[out].back, lid))
			return true;
	return false;
}

/* Where a large tree lacks a few cables, this spares following the routes to most LIDs. */
static bool may_cross_busy(struct balancer *balancer, uint16_t lid)
{
	const struct graph *graph = balancer->graph;

	for (uint32_t i = 0; i < balancer->busy_count; i++) {
		uint32_t channel = balancer->busy[i];

		balancer->effort++;
		if (is_busy(balancer, channel) && sends(graph, channel, lid) &&
		    may_have_flow(graph, graph_near(graph, channel), lid))
			return true;
	}
	return false;
}

static uint32_t onward(const struct trace *trace, uint32_t channel)
{
	return trace->via[graph_far(trace->graph, channel)];
}

/*
 * The heaviest load on another path from a switch once its flow has moved there, as far as the
 * point where the two paths meet. UINT64_MAX unless that relieves a busy channel for a lighter one.
 */
static uint64_t cost_of_move(struct balancer *balancer, uint32_t at, uint32_t other)
{
	const struct graph *graph = balancer->graph;
	const struct trace *trace = balancer->trace;
	uint64_t before = 0, after = 0;

	for (uint32_t own = trace->via[at]; own != other;) {
		if (after >= balancer->worst[at])
			return UINT64_MAX;
		before = MAX(before, strain_if_busy(balancer, own));
		after = MAX(after,
			    graph_strain(graph, other, graph->load[other] + trace->flow[at]));
		own = onward(trace, own);
		other = onward(trace, other);
		balancer->effort++;
	}
	return after < before ? after : UINT64_MAX;
}

static void move(struct balancer *balancer, uint32_t at, uint32_t other, uint16_t lid)
{
	struct graph *graph = balancer->graph;
	struct trace *trace = balancer->trace;
	uint32_t own = trace->via[at], flow = trace->flow[at];

	trace->via[at] = other;
	graph->vertices[at].lft[lid] = graph->channels[other].port;
	balancer->must_descend[graph_far(graph, other)] |= graph->channels[other].down;
	while (own != other) {
		graph->load[own] -= flow;
		graph->load[other] += flow;
		trace->flow[graph_far(graph, own)] -= flow;
		trace->flow[graph_far(graph, other)] += flow;
		own = onward(trace, own);
		other = onward(trace, other);
	}
}

static bool balance_switch(struct balancer *balancer, uint32_t at, const struct destination *to)
{
	const struct graph *graph = balancer->graph;
	const struct trace *trace = balancer->trace;
	uint32_t ways[PORT_VALUES], best = NO_CHANNEL;
	uint32_t count = graph_list_ways(graph, at, trace->hops, trace->hops[at] - 1, ways);
	uint64_t least = balancer->worst[at];

	balancer->effort += graph_degree(graph, at);
	for (uint32_t i = 0; i < count; i++) {
		const uint32_t out = ways[i];
		const struct channel *channel = &graph->channels[out];

		if (out == trace->via[at] || balancer->worst[channel->to] > balancer->worst[at] ||
		    graph_strain(graph, out, graph->load[out] + trace->flow[at]) >= least ||
		    (channel->down ? !trace_descends(trace, channel->to)
				   : balancer->must_descend[at]) ||
		    graph_repeats_way(graph, at, out, to->lid, graph_degree(graph, at)))
			continue;

		uint64_t cost = cost_of_move(balancer, at, out);

		if (cost < least && (!graph->turns || turns_send(graph->turns, out, to))) {
			least = cost;
			best = out;
		}
	}
	if (best != NO_CHANNEL)
		move(balancer, at, best, to->lid);
	return best != NO_CHANNEL;
}

/* No route that was kept leads to these, so all their flow is their own. */
static uint32_t list_chosen(const struct graph *graph, const struct new_routes *movable,
			    uint32_t *chosen)
{
	uint32_t count = 0;

	/* In a mesh, an entry that has not changed may lead to one that has, from far away. */
	for (uint32_t at = 0; movable->chosen && !graph->turns && at < graph->size; at += 8)
		for (unsigned left = movable->chosen[at / 8]; left; left &= left - 1)
			chosen[count++] = at + __builtin_ctz(left);
	return count;
}

static void follow_half(void *context)
{
	struct half *half = context;

	for (unsigned i = 0; i < half->count; i++) {
		struct trace *trace = half->traces[i];

		trace_follow_around(trace, half->routes[i]->to, trace->queue,
				    list_chosen(trace->graph, half->routes[i], trace->queue));
		trace_weigh(trace, half->routes[i]->to);
	}
}

static bool balance_destination(struct balancer *balancer, const struct new_routes *movable)
{
	const struct graph *graph = balancer->graph;
	const struct trace *trace = balancer->trace;
	bool moved = false;

	balancer->effort += graph->size;
	memset(balancer->must_descend, 0, graph->size * sizeof(bool));
	/* Moves outdate this, so it only picks the candidates, and cost_of_move decides. */
	balancer->worst[trace->order[0]] = 0;
	for (uint32_t i = 1; i < trace->count; i++) {
		uint32_t at = trace->order[i];
		const struct channel *channel = &graph->channels[trace->via[at]];

		balancer->must_descend[channel->to] |= channel->down;
		balancer->worst[at] =
			MAX(balancer->worst[channel->to], strain_if_busy(balancer, trace->via[at]));
	}
	for (uint32_t i = 1; i < trace->count; i++) {
		uint32_t at = trace->order[i];

		if (balancer->worst[at] && trace->flow[at] && !graph->vertices[at].held &&
		    !new_routes_keep(movable, at))
			moved |= balance_switch(balancer, at, movable->to);
	}
	return moved;
}

static bool balance_halves(struct balancer *balancer)
{
	struct half *halves = balancer->halves;
	bool moved = false;

	graph_run_halves(balancer->graph, follow_half, &halves[0], &halves[1]);
	for (struct half *half = halves; half < halves + 2; half++) {
		for (unsigned i = 0; i < half->count; i++) {
			balancer->trace = half->traces[i];
			moved |= balance_destination(balancer, half->routes[i]);
		}
		half->count = 0;
	}
	return moved;
}

/* Returns whether a route has moved. */
static bool balance_range(struct balancer *balancer, const GArray *movable, uint64_t first,
			  uint64_t end)
{
	const struct new_routes *all = (const struct new_routes *)movable->data;
	struct half *halves = balancer->halves;
	unsigned batch = graph_count_halves(balancer->graph) == 2 ? 2 * TRACES_PER_HALF : 1;
	unsigned waiting = 0;
	bool moved = false;

	for (uint64_t i = first; i < end && !*balancer->graph->is_abandoned; i++) {
		/* Scattered, since neighbouring hosts that are moved alike collide in a shift. */
		const struct new_routes *routes = &all[i * GOLDEN_RATIO % movable->len];
		struct half *half = &halves[waiting % 2];

		if (!may_cross_busy(balancer, routes->to->lid))
			continue;
		if (!half->traces[half->count])
			half->traces[half->count] = trace_new(balancer->graph);
		half->routes[half->count++] = routes;
		waiting = (waiting + 1) % batch;
		if (!waiting)
			moved |= balance_halves(balancer);
	}
	return (waiting && balance_halves(balancer)) || moved;
}

/* Half the channels of a mesh are always busy, so moves go on long after they cease to pay. */
static bool has_levelled_off(struct balancer *balancer)
{
	const struct graph *graph = balancer->graph;
	uint64_t before = balancer->heaviest;

	balancer->heaviest = load_heaviest(graph);
	return (graph->turns || graph->shape == SHAPE_MESH) && balancer->effort > SLIGHT_EFFORT &&
	       balancer->heaviest >= before - before / 256;
}

/* Returns whether another may help. The first is always whole, so that each LID has its turn. */
static bool make_pass(struct balancer *balancer, const GArray *movable, bool is_first)
{
	uint64_t looks = is_first ? 1 : LOOKS_PER_PASS;
	bool moved = false;

	for (uint64_t i = 0; i < looks; i++) {
		moved |= balance_range(balancer, movable, i * movable->len / looks,
				       (i + 1) * movable->len / looks);
		if (has_levelled_off(balancer))
			return false;
	}
	return moved;
}

void balance_routes(struct graph *graph, const GArray *movable)
{
	g_autofree uint64_t *limit = g_new0(uint64_t, graph->channel_count + 1);
	g_autofree bool *must_descend = g_new(bool, graph->size);
	g_autofree uint32_t *busy = g_new(uint32_t, graph->channel_count + 1);
	g_autofree uint64_t *worst = g_new(uint64_t, graph->size);
	struct balancer balancer = { graph, .limit = limit, must_descend,
				     worst, busy,	    .heaviest = load_heaviest(graph) };

	set_limits(&balancer);
	for (unsigned pass = 0; pass < MAX_PASSES && balancer.effort < MAX_EFFORT; pass++)
		if (!list_busy(&balancer) || !make_pass(&balancer, movable, !pass))
			break;
	for (unsigned i = 0; i < 2 * TRACES_PER_HALF; i++)
		g_clear_pointer(&balancer.halves[i % 2].traces[i / 2], trace_free);
}

static void clear_new_routes(void *movable)
{
	g_free(((struct new_routes *)movable)->chosen);
}

GArray *new_routes_array(void)
{
	GArray *movable = g_array_new(false, false, sizeof(struct new_routes));

	g_array_set_clear_func(movable, clear_new_routes);
	return movable;
}

void balance_changed_routes(struct graph *graph, const struct graph *before)
{
	g_autoptr(GArray) movable = new_routes_array();

	EACH_DESTINATION(to, graph) {
		struct new_routes routes = { .to = to };

		EACH_VERTEX(at, graph) {
			if (graph->vertices[at].lft[to->lid] == before->vertices[at].lft[to->lid] ||
			    !graph_weight(graph, to))
				continue;
			if (!routes.chosen)
				routes.chosen = g_malloc0(DIV_ROUND_UP(graph->size, 8));
			routes.chosen[at / 8] |= 1 << at % 8;
		}
		if (routes.chosen)
			g_array_append_val(movable, routes);
	}
	balance_routes(graph, movable);
}

void balance_all_routes(struct graph *graph)
{
	g_autoptr(GArray) movable = new_routes_array();

	EACH_DESTINATION(to, graph)
		if (graph_weight(graph, to))
			g_array_append_vals(movable, &(struct new_routes){ .to = to }, 1);
	balance_routes(graph, movable);
}
