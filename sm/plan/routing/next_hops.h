/* For each switch with no route to a LID, the next hops on its shortest up/down paths there. */
#pragma once

#include "sm/plan/routing/choice.h"
#include "sm/plan/routing/trace.h"

struct next_hops {
	const struct graph *graph;
	struct choice *choices; /* one for each switch that gets a route, the nearest first */
	uint32_t count;
	uint32_t *hops; /* by switch */
	bool *descends; /* by switch: it does, or has a choice that does */
	bool *is_seed;
	uint32_t *seeds, *queue, *pool;
};

struct next_hops *next_hops_new(const struct graph *graph);
void next_hops_free(struct next_hops *next_hops);

void next_hops_find(struct next_hops *next_hops, const struct trace *trace, uint16_t lid);

/*
 * The weight of the switches left with no route although cables and held entries would give them
 * one: it is the order that forbids it. A host counts for more than all switches together.
 */
uint64_t next_hops_weigh_stranded(const struct next_hops *next_hops, const struct destination *to);

/* Whether a channel is among a switch's choices, and its down ones if it must descend. */
static inline bool next_hops_allow(const struct next_hops *next_hops, uint32_t at, uint32_t out,
				   bool must_descend)
{
	const struct channel *channel = &next_hops->graph->channels[out];

	return next_hops->hops[channel->to] + 1 == next_hops->hops[at] &&
	       (channel->down ? next_hops->descends[channel->to] : !must_descend);
}
