/* The shortest allowed ways by which lost switches can join the routes that arrive. */
#pragma once

#include "sm/plan/routing/trace.h"

/* The channels that bring one switch a hop nearer. Those that go down come first. */
struct choice {
	uint32_t at;
	uint32_t *channels;
	uint32_t count, down_count;
};

struct ways {
	const struct graph *graph;
	struct choice *choices; /* one for each switch that was lost, the nearest first */
	uint32_t count;
	uint32_t *hops; /* by switch */
	bool *descends; /* by switch: it does, or has a choice that does */
	bool *is_seed;
	uint32_t *seeds, *queue, *pool;
};

struct ways *ways_new(const struct graph *graph);
void ways_free(struct ways *ways);

void ways_find(struct ways *ways, const struct trace *trace);

/* Whether a channel is among a switch's choices, and its down ones if it must descend. */
static inline bool ways_allow(const struct ways *ways, uint32_t at, uint32_t out, bool must_descend)
{
	const struct channel *channel = &ways->graph->channels[out];

	return ways->hops[channel->to] + 1 == ways->hops[at] &&
	       (channel->down ? ways->descends[channel->to] : !must_descend);
}
