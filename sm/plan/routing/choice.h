/* How a switch chooses among the channels that bring it a hop nearer to a LID. */
#pragma once

#include "sm/plan/routing/graph.h"

/* Those that go down come first. */
struct choice {
	uint32_t at;
	uint32_t *channels;
	uint32_t count, down_count;
};

/*
 * For an entry that no host uses yet, though balancing may send some this way. It follows from the
 * LID alone, so that a fault elsewhere does not move it.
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
