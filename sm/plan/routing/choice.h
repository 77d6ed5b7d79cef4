/* How a switch chooses among the channels that bring it a hop nearer to a LID. */
#pragma once

#include "sm/plan/routing/graph.h"

#include <assert.h>

/* Those that go down come first. */
struct choice {
	uint32_t at;
	uint32_t *channels;
	uint32_t count, down_count;
};

/* What is left to a switch that a route comes down to. */
static inline struct choice choice_descending(struct choice choice)
{
	choice.count = choice.down_count;
	return choice;
}

/* What the port's earlier LIDs leave, which is never nothing. `room` may be used for it. */
static inline struct choice choice_apart(const struct graph *graph, struct choice choice,
					 uint16_t lid, uint32_t *room)
{
	struct choice left = { choice.at, .channels = room };

	if (!graph->offset)
		return choice;
	for (uint32_t i = 0; i < choice.count; i++)
		if (!graph_repeats_way(graph, choice.at, choice.channels[i], lid, choice.count)) {
			room[left.count++] = choice.channels[i];
			left.down_count += i < choice.down_count;
		}
	assert(left.count);
	return left;
}

/*
 * What is left for an entry that no host uses. A way down would make the next switch descend with
 * all the traffic that it has, which may crowd one channel.
 */
static inline struct choice choice_when_unused(struct choice choice)
{
	if (choice.down_count == choice.count)
		return choice;
	return (struct choice){ choice.at, choice.channels + choice.down_count,
				.count = choice.count - choice.down_count };
}

/*
 * For such an entry, though balancing may send some hosts this way. It follows from the LID alone,
 * so that a fault elsewhere does not move it.
 */
static inline uint32_t place_by_lid(uint16_t lid, uint32_t count)
{
	return (uint64_t)(lid * GOLDEN_RATIO) * count >> 32;
}

static inline uint32_t choose_lightest(const struct graph *graph, const uint64_t *load,
				       const uint32_t *channels, uint32_t count, uint32_t flow)
{
	uint32_t best = channels[0];
	uint64_t least = UINT64_MAX;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t strain = graph_strain(graph, channels[i], load[channels[i]] + flow);

		if (strain < least) {
			least = strain;
			best = channels[i];
		}
	}
	return best;
}

/* Where dmodk.h has no way to offer. */
static inline uint32_t choose_by_load(const struct graph *graph, const uint64_t *load,
				      struct choice choice, uint16_t lid, uint32_t flow)
{
	if (flow)
		return choose_lightest(graph, load, choice.channels, choice.count, flow);
	choice = choice_when_unused(choice);
	return choice.channels[place_by_lid(lid, choice.count)];
}
