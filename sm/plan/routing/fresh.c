#include "sm/plan/routing/fresh.h"

#include "sm/plan/routing/choice.h"
#include "sm/plan/routing/wavefront.h"

#include <string.h>

enum {
	BATCH_LIDS = 256,
	WAYS_COMPARED = 2,
};

enum {
	IS_SENT = 1,
	IS_SENT_DOWN = 2,
};

struct target {
	struct dmodk_path path;
	uint32_t home;
	uint16_t lid;
	bool bears_load;
};

/* What the switches that are farther off send to one, by target. */
struct inflow {
	uint8_t sent[BATCH_LIDS]; /* IS_SENT and so on. Above the leaves, few are */
	uint16_t flow[BATCH_LIDS];
};

/* Each half of the work evens out its own load, so the two share nothing that changes. */
struct half {
	struct graph *graph;
	const struct dmodk *dmodk;
	const struct target *targets;
	uint32_t count, index, halves;
	uint64_t *load;

	/* For one batch. */
	struct wavefront *wavefront;
	const struct target *batch;
	uint32_t firsts[WAVEFRONT_HOMES + 1]; /* by home: its first target in the batch */
	uint16_t lids[BATCH_LIDS];
	uint8_t *ways;		/* by target, from dmodk_list_ways */
	struct inflow *inflows; /* by switch */
};

static uint32_t choose(const struct half *half, const struct choice *choice, uint64_t homes,
		       uint32_t target, uint32_t flow, bool must_descend)
{
	const struct graph *graph = half->graph;
	const struct target *to = &half->batch[target];
	uint8_t way = half->ways[(size_t)target * half->dmodk->stride + choice->at];
	uint32_t count = must_descend ? choice->down_count : choice->count;
	uint32_t wanted = way == SEVERAL_WAYS
				  ? dmodk_wanted(half->dmodk, &to->path, choice->at, half->load)
			  : way ? graph->vertices[choice->at].first + way - 1
				: NO_CHANNEL;

	if (wanted != NO_CHANNEL && half->wavefront->leads_to[wanted] & homes &&
	    (!must_descend || graph->channels[wanted].down))
		return wanted;
	if (!flow)
		return choice->channels[place_by_lid(to->lid, count)];
	if (graph->shape != SHAPE_TREE || count <= WAYS_COMPARED)
		return choose_lightest(graph, half->load, choice->channels, count, flow);

	/* A tier's switches carry like loads, so all would find one way lightest and crowd its end.
	 */
	uint32_t first = mix64((uint64_t)choice->at << 16 | to->lid) % count, ways[WAYS_COMPARED];

	for (uint32_t i = 0; i < WAYS_COMPARED; i++)
		ways[i] = choice->channels[(first + i * (count / WAYS_COMPARED)) % count];
	return choose_lightest(graph, half->load, ways, WAYS_COMPARED, flow);
}

static inline void pass_on(struct inflow *inflows, const struct channel *channel, uint32_t i,
			   uint32_t flow)
{
	struct inflow *next = &inflows[channel->to];

	next->flow[i] += flow;
	next->sent[i] |= channel->down ? IS_SENT_DOWN : IS_SENT;
}

static void route_target(struct half *half, const struct choice *choice, uint64_t homes, uint32_t i)
{
	const struct vertex *vertex = &half->graph->vertices[choice->at];
	const struct target *to = &half->batch[i];
	struct inflow *inflow = &half->inflows[choice->at];
	uint8_t sent = inflow->sent[i];
	uint32_t flow = (sent ? inflow->flow[i] : 0) + (to->bears_load ? vertex->hosts : 0);
	uint32_t out = choice->count == 1
			       ? choice->channels[0]
			       : choose(half, choice, homes, i, flow, sent & IS_SENT_DOWN);

	if (sent)
		inflow->flow[i] = inflow->sent[i] = 0;
	pass_on(half->inflows, &half->graph->channels[out], i, flow);
	half->load[out] += flow;
	vertex->lft[to->lid] = half->graph->channels[out].port;
}

/* Most of the work on a leaf: hosts that it is asked nothing for, and has dmodk's way to. */
static void route_from_leaf(struct half *half, const struct choice *choice, uint64_t homes,
			    uint32_t first, uint32_t end)
{
	const struct vertex vertex = half->graph->vertices[choice->at];
	const struct channel *channels = half->graph->channels + vertex.first;
	const uint64_t *leads_to = half->wavefront->leads_to + vertex.first;
	const uint8_t *sent = half->inflows[choice->at].sent, *ways = half->ways + choice->at;
	const size_t stride = half->dmodk->stride;
	struct inflow *inflows = half->inflows;
	uint64_t *load = half->load + vertex.first;

	for (uint32_t i = first; i < end; i++) {
		uint8_t slot = ways[i * stride] - 1;

		if (slot >= SEVERAL_WAYS - 1 || sent[i] || !(leads_to[slot] & homes)) {
			route_target(half, choice, homes, i);
			continue;
		}
		pass_on(inflows, &channels[slot], i, vertex.hosts);
		load[slot] += vertex.hosts;
		vertex.lft[half->lids[i]] = channels[slot].port;
	}
}

/* And above the leaves: entries that nothing uses. `ports` are those of the choices. */
static void route_from_above(struct half *half, const struct choice *choice, const uint8_t *ports,
			     uint64_t homes, uint32_t first, uint32_t end)
{
	const uint8_t *sent = half->inflows[choice->at].sent;
	const uint16_t *lids = half->lids;
	const uint32_t count = choice->count;
	uint8_t *lft = half->graph->vertices[choice->at].lft;

	for (uint32_t i = first; i < end; i++)
		if (sent[i])
			route_target(half, choice, homes, i);
		else
			lft[lids[i]] = ports[place_by_lid(lids[i], count)];
}

static void route_homes(struct half *half, const struct choice *choice, uint64_t homes)
{
	const struct graph *graph = half->graph;
	const struct vertex *vertex = &graph->vertices[choice->at];
	bool is_leaf = vertex->hosts || vertex->level == half->dmodk->bottom;
	uint8_t ports[UINT8_MAX];

	for (uint32_t i = 0; i < choice->count; i++) {
		const struct channel *channel = &graph->channels[choice->channels[i]];

		ports[i] = channel->port;
		/* The next switch must then learn that it may not take a way up. */
		is_leaf |= channel->down && half->wavefront->climbs[channel->to] & homes;
	}
	for (uint64_t left = homes; left;) {
		uint64_t after = left + (left & -left); /* the first run of homes carries over */
		uint32_t first = half->firsts[__builtin_ctzll(left)];
		uint32_t end = half->firsts[after ? __builtin_ctzll(after) : WAVEFRONT_HOMES];

		if (is_leaf)
			route_from_leaf(half, choice, homes, first, end);
		else
			route_from_above(half, choice, ports, homes, first, end);
		left &= after;
	}
}

/* Lists the choices for the first of the homes, and returns those that have the same. */
static uint64_t list_choices(const struct half *half, struct choice *choice, uint64_t homes)
{
	const struct graph *graph = half->graph;
	uint32_t ups[UINT8_MAX], up_count = 0;
	uint64_t first = homes & -homes;

	choice->down_count = 0;
	EACH_CHANNEL(out, graph, choice->at) {
		uint64_t leads_to = half->wavefront->leads_to[out];

		homes &= leads_to & first ? leads_to : ~leads_to;
		if (!(leads_to & first))
			continue;
		if (graph->channels[out].down)
			choice->channels[choice->down_count++] = out;
		else
			ups[up_count++] = out;
	}
	memcpy(choice->channels + choice->down_count, ups, up_count * sizeof(*ups));
	choice->count = choice->down_count + up_count;
	return homes;
}

static void route_switch(struct half *half, struct arrival arrival)
{
	const uint64_t *leads_to = half->wavefront->leads_to;
	uint32_t channels[UINT8_MAX];
	struct choice choice = { arrival.at, channels, .count = 1 };
	uint64_t have_one = 0, have_several = 0;

	EACH_CHANNEL(out, half->graph, arrival.at) {
		have_several |= have_one & leads_to[out];
		have_one |= leads_to[out];
	}
	have_one = arrival.homes & ~have_several;
	EACH_CHANNEL(out, half->graph, arrival.at)
		if (have_one & leads_to[out]) {
			channels[0] = out;
			route_homes(half, &choice, have_one & leads_to[out]);
		}
	for (uint64_t left = arrival.homes & have_several, alike; left; left &= ~alike) {
		alike = list_choices(half, &choice, left);
		route_homes(half, &choice, alike);
	}
}

/* Returns how many homes the batch has. */
static unsigned cut_batch(struct half *half, uint32_t left, uint32_t *homes)
{
	unsigned count = 0, i = 0;

	for (; i < MIN(left, BATCH_LIDS); i++) {
		if (count && half->batch[i].home == homes[count - 1])
			continue;
		if (count == WAVEFRONT_HOMES)
			break;
		homes[count] = half->batch[i].home;
		half->firsts[count++] = i;
	}
	half->firsts[count] = i;
	return count;
}

static void route_batch(struct half *half, const uint32_t *homes, unsigned count)
{
	const GArray *arrivals = half->wavefront->arrivals;

	for (uint32_t i = 0; i < half->firsts[count]; i++) {
		half->lids[i] = half->batch[i].lid;
		dmodk_list_ways(half->dmodk, &half->batch[i].path,
				half->ways + (size_t)i * half->dmodk->stride);
	}
	wavefront_spread(half->wavefront, homes, count);
	/* The farthest switches choose first, so that each knows what reaches it. */
	for (unsigned i = arrivals->len; i-- > 0;)
		route_switch(half, g_array_index(arrivals, struct arrival, i));
	for (unsigned i = 0; i < count; i++)
		half->inflows[homes[i]] = (struct inflow){ 0 };
}

static void route_half(void *context)
{
	struct half *half = context;
	g_autofree struct inflow *inflows = g_new0(struct inflow, half->graph->size);
	g_autofree uint8_t *ways = g_malloc_n(half->dmodk->stride, BATCH_LIDS);
	uint32_t homes[WAVEFRONT_HOMES];

	half->inflows = inflows;
	half->ways = ways;
	half->wavefront = wavefront_new(half->graph);
	for (uint32_t done = 0, batch = 0; done < half->count; batch++) {
		half->batch = half->targets + done;

		unsigned count = cut_batch(half, half->count - done, homes);

		done += half->firsts[count];
		if (batch % half->halves == half->index)
			route_batch(half, homes, count);
	}
	wavefront_free(half->wavefront);
}

void fresh_fill(struct graph *graph, struct dmodk *dmodk, const uint32_t *order, uint32_t count)
{
	g_autofree struct target *targets = g_new0(struct target, count + 1);
	g_autofree uint64_t *load = g_new0(uint64_t, graph->channel_count + 1);
	struct half first = { graph,
			      dmodk,
			      targets,
			      count,
			      .halves = graph_count_halves(graph),
			      .load = graph->load },
		    second = first;

	for (uint32_t i = 0; i < count; i++) {
		const struct destination *to = &graph->destinations[order[i]];

		targets[i] =
			(struct target){ .home = to->home, to->lid, destination_bears_load(to) };
		if (targets[i].bears_load && graph->shape == SHAPE_TREE)
			targets[i].path = dmodk_place(dmodk, to);
	}
	second.index = 1;
	second.load = load;
	graph_run_halves(graph, route_half, &first, &second);
	for (uint32_t i = 0; i < graph->channel_count; i++)
		graph->load[i] += load[i];
}
