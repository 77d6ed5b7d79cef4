#include "sm/plan/routing/fresh.h"

#include "sm/plan/routing/choice.h"
#include "sm/plan/routing/wavefront.h"

#include <assert.h>
#include <string.h>

/* Enough to pay for reading all channels in each batch. An odd number of cache lines of inflow. */
#define MAX_BATCH_LIDS 800

struct target {
	struct dmodk_path path;
	uint32_t home;
	uint16_t lid;
	uint8_t weight;
};

/* Each half of the work evens out its own load, so the two share nothing that changes. */
struct half {
	struct graph *graph;
	const struct dmodk *dmodk;
	const struct target *targets;
	uint32_t count, index, halves, batch_size;
	uint64_t *load;

	/* For one batch. */
	struct wavefront *wavefront;
	const struct target *batch;
	uint32_t firsts[WAVEFRONT_HOMES + 1]; /* by home: its first target in the batch */
	uint16_t lids[MAX_BATCH_LIDS];
	uint32_t turns[MAX_BATCH_LIDS]; /* by target: how many switches have taken their turn */
	uint8_t *ways;			/* by target, from dmodk_list_ways */

	/* By switch and target: what those that are farther off send to it. It takes that away. */
	uint16_t *inflow;      /* see pass_on */
	bool *must_descend;    /* set only where it could have climbed */
	uint64_t *bound_homes; /* by switch: those for which any of that is set */
};

static size_t cell(const struct half *half, uint32_t at, uint32_t target)
{
	return (size_t)at * half->batch_size + target;
}

/* One more than the hosts that send, since a leaf whose hosts are off needs a good route too. */
static inline void pass_on(uint16_t *inflow, uint32_t flow)
{
	*inflow += flow + !*inflow;
}

/*
 * A tier's switches carry like loads, so all would find one way lightest and crowd its far end. If
 * the host's path is cut short, all of them are here, and so they take the ways in turn. Or else
 * this one lacks a cable, and it evens out its others by taking the lighter of two.
 */
static uint32_t choose_off_path(struct half *half, struct choice choice, uint32_t i, uint32_t flow)
{
	const struct target *to = &half->batch[i];

	if (!to->path.reaches_top)
		return choice.channels[(place_by_lid(to->lid, choice.count) + half->turns[i]++) %
				       choice.count];

	uint64_t dice = mix64((uint64_t)choice.at << 16 | to->lid);
	uint32_t first = (dice >> 32) * choice.count >> 32;
	uint32_t second = (dice & UINT32_MAX) * (choice.count - 1) >> 32;
	uint32_t ways[] = { choice.channels[first], choice.channels[second + (second >= first)] };

	return choose_lightest(half->graph, half->load, ways, G_N_ELEMENTS(ways), flow);
}

/* The channel by which a switch meets the target's path soonest, or NO_CHANNEL. */
static uint32_t way_to_path(const struct half *half, uint32_t at, uint32_t i)
{
	uint8_t way = half->ways[(size_t)i * half->dmodk->stride + at];

	if (way == SEVERAL_WAYS)
		return dmodk_wanted(half->dmodk, &half->batch[i].path, at, half->load);
	return way ? half->graph->vertices[at].first + way - 1 : NO_CHANNEL;
}

static uint32_t choose_for_target(struct half *half, struct choice choice, uint64_t homes,
				  uint32_t i, uint32_t flow, bool must_descend)
{
	const struct graph *graph = half->graph;
	uint32_t channels[UINT8_MAX];

	if (must_descend)
		choice = choice_descending(choice);
	if (choice.count < 2)
		return choice.channels[0];

	uint32_t wanted = way_to_path(half, choice.at, i);

	if (wanted != NO_CHANNEL && half->wavefront->leads_to[wanted] & homes &&
	    (!must_descend || graph->channels[wanted].down) &&
	    !graph_repeats_way(graph, choice.at, wanted, half->lids[i], choice.count))
		return wanted;
	choice = choice_apart(graph, choice, half->lids[i], channels);
	if (flow && graph->shape == SHAPE_TREE && choice.count > 2)
		return choose_off_path(half, choice, i, flow);
	return choose_by_load(graph, half->load, choice, half->lids[i], flow);
}

/* The homes for which a route through this channel takes a choice from the next switch. */
static uint64_t binds_next(const struct half *half, uint32_t out, uint64_t homes)
{
	const struct channel *channel = &half->graph->channels[out];

	return channel->down ? half->wavefront->climbs[channel->to] & homes : 0;
}

static void route_target(struct half *half, const struct choice *choice, uint64_t homes, uint32_t i)
{
	const struct vertex *vertex = &half->graph->vertices[choice->at];
	size_t own = cell(half, choice->at, i);
	uint8_t weight = half->batch[i].weight;
	uint32_t flow = weight ? MAX(half->inflow[own], 1U) - 1 + vertex->hosts : 0;
	bool must_descend = half->bound_homes[choice->at] & homes && half->must_descend[own];
	uint32_t out = choose_for_target(half, *choice, homes, i, flow, must_descend);
	const struct channel *channel = &half->graph->channels[out];

	half->inflow[own] = 0;
	if (must_descend)
		half->must_descend[own] = false;
	if (binds_next(half, out, homes)) {
		half->bound_homes[channel->to] |= homes;
		half->must_descend[cell(half, channel->to, i)] = true;
	}
	if (weight)
		pass_on(&half->inflow[cell(half, channel->to, i)], flow);
	half->load[out] += (uint64_t)flow * weight;
	vertex->lft[half->lids[i]] = channel->port;
}

/* A switch's choices for some homes, where no route binds it or the next switch. */
struct free_choice {
	const struct choice *choice;
	uint64_t homes;
	uint8_t unused_ports[UINT8_MAX]; /* of choice_when_unused */
	uint32_t unused_count;
};

/* Most of the work on a leaf: hosts that it is sent nothing for, and has dmodk's way to. */
static void route_from_leaf(struct half *half, const struct free_choice *choices, uint32_t first,
			    uint32_t end)
{
	const uint32_t at = choices->choice->at;
	const struct vertex vertex = half->graph->vertices[at];
	const struct channel *channels = half->graph->channels + vertex.first;
	const uint64_t *leads_to = half->wavefront->leads_to + vertex.first, homes = choices->homes;
	const uint8_t *ways = half->ways + at;
	const size_t stride = half->dmodk->stride, batch_size = half->batch_size;
	uint16_t *inflow = half->inflow, *own = inflow + cell(half, at, 0);
	uint64_t *load = half->load + vertex.first;
	const bool is_base = !half->graph->offset;

	for (uint32_t i = first; i < end; i++) {
		uint8_t slot = ways[i * stride] - 1;
		uint16_t lid = half->lids[i];

		if (slot < SEVERAL_WAYS - 1 && !own[i] && leads_to[slot] & homes &&
		    (is_base || !graph_repeats_way(half->graph, at, vertex.first + slot, lid,
						   choices->choice->count))) {
			pass_on(&inflow[channels[slot].to * batch_size + i], vertex.hosts);
			load[slot] += (uint64_t)vertex.hosts * half->batch[i].weight;
			vertex.lft[lid] = channels[slot].port;
		} else if (half->batch[i].weight) {
			route_target(half, choices->choice, homes, i);
		} else {
			vertex.lft[lid] =
				choices->unused_ports[place_by_lid(lid, choices->unused_count)];
		}
	}
}

/* And above the leaves: entries that nothing uses. */
static void route_from_above(struct half *half, const struct free_choice *choices, uint32_t first,
			     uint32_t end)
{
	const uint16_t *inflow = half->inflow + cell(half, choices->choice->at, 0);
	const uint16_t *lids = half->lids;
	const uint32_t count = choices->unused_count;
	uint8_t *lft = half->graph->vertices[choices->choice->at].lft;

	for (uint32_t i = first; i < end; i++)
		if (inflow[i])
			route_target(half, choices->choice, choices->homes, i);
		else
			lft[lids[i]] = choices->unused_ports[place_by_lid(lids[i], count)];
}

static void route_homes(struct half *half, const struct choice *choice, uint64_t homes)
{
	const struct graph *graph = half->graph;
	const struct vertex *vertex = &graph->vertices[choice->at];
	bool is_leaf = vertex->hosts || vertex->level == half->dmodk->bottom;
	uint64_t bound = half->bound_homes[choice->at] & homes;
	struct choice unused = choice_when_unused(*choice);
	struct free_choice choices;

	assert(unused.count > 0);
	choices.choice = choice;
	choices.homes = homes;
	choices.unused_count = unused.count;
	for (uint32_t i = 0; i < unused.count; i++)
		choices.unused_ports[i] = graph->channels[unused.channels[i]].port;
	for (uint32_t i = 0; i < choice->down_count; i++)
		bound |= binds_next(half, choice->channels[i], homes);
	for (uint64_t left = homes; left;) {
		uint64_t after = left + (left & -left); /* the first run of homes carries over */
		uint32_t first = half->firsts[__builtin_ctzll(left)];
		uint32_t end = half->firsts[after ? __builtin_ctzll(after) : WAVEFRONT_HOMES];

		if (bound)
			for (uint32_t i = first; i < end; i++)
				route_target(half, choice, homes, i);
		else if (is_leaf)
			route_from_leaf(half, &choices, first, end);
		else
			route_from_above(half, &choices, first, end);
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
			choice.down_count = half->graph->channels[out].down;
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

	for (; i < MIN(left, half->batch_size); i++) {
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
		half->turns[i] = 0;
		dmodk_list_ways(half->dmodk, &half->batch[i].path,
				half->ways + (size_t)i * half->dmodk->stride);
	}
	wavefront_spread(half->wavefront, homes, count);
	/* The farthest switches choose first, so that each knows what reaches it. */
	for (unsigned i = arrivals->len; i-- > 0;)
		route_switch(half, g_array_index(arrivals, struct arrival, i));
	for (unsigned i = 0; i < count; i++) {
		size_t row = cell(half, homes[i], 0);

		memset(half->inflow + row, 0, half->batch_size * sizeof(*half->inflow));
		memset(half->must_descend + row, 0, half->batch_size * sizeof(bool));
	}
	memset(half->bound_homes, 0, half->graph->size * sizeof(*half->bound_homes));
}

static void route_half(void *context)
{
	struct half *half = context;
	size_t cells = cell(half, half->graph->size, 0);
	g_autofree uint16_t *inflow = g_new0(uint16_t, cells);
	g_autofree bool *must_descend = g_new0(bool, cells);
	g_autofree uint64_t *bound_homes = g_new0(uint64_t, half->graph->size);
	g_autofree uint8_t *ways = g_malloc_n(half->dmodk->stride, half->batch_size);
	uint32_t homes[WAVEFRONT_HOMES];

	half->inflow = inflow;
	half->must_descend = must_descend;
	half->bound_homes = bound_homes;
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
			      .batch_size = MIN(count, MAX_BATCH_LIDS),
			      .load = graph->load },
		    second = first;

	for (uint32_t i = 0; i < count; i++) {
		const struct destination *to = &graph->destinations[order[i]];

		targets[i] = (struct target){ .home = to->home, to->lid, graph_weight(graph, to) };
		if (targets[i].weight && graph_has_tiers(graph))
			targets[i].path = dmodk_place(dmodk, to);
	}
	second.index = 1;
	second.load = load;
	graph_run_halves(graph, route_half, &first, &second);
	for (uint32_t i = 0; i < graph->channel_count; i++)
		graph->load[i] += load[i];
}
