/*
 * In a fat tree, all routes to a host meet at one top switch and share one path down from it, and
 * neighbouring hosts take the top switches in turn. On a whole tree that is D-mod-k routing, under
 * which no two flows of a shift pattern share a link; but it needs no regular numbering.
 */
#pragma once

#include "sm/plan/routing/graph.h"

#define SEVERAL_WAYS UINT8_MAX

/*
 * Without its leaves a fat tree falls into planes, and so does each plane without its lowest
 * level. A host's number, read digit by digit, names one plane at each level. Planes, unlike a
 * switch's own list of cables, are the same for every switch, whatever cables it has lost.
 */
struct dmodk {
	const struct graph *graph;
	const uint32_t *level_index;
	uint32_t next_host;
	uint32_t bottom;  /* the lowest level */
	uint32_t *plane;  /* by switch: which one it lies in, as seen from the level below */
	uint32_t *planes; /* by switch: how many there are above it */
	uint32_t *paths;  /* by climbing channel: the paths down that its cable carries */
	uint8_t *ways_up; /* see dmodk_way_up */
	uint32_t stride;  /* of that: room for all switches */
	uint32_t *queue;
};

struct dmodk_step {
	uint32_t at, down; /* a switch, and its channel to the step before */
	uint32_t number;   /* what is left of the host's */
};

/* From above a host's own switch, upwards. Levels beyond these are left to balancing. */
struct dmodk_path {
	struct dmodk_step steps[4];
	uint8_t count;
	bool reaches_top; /* or else a cable that it needs is missing */
};

/*
 * Takes the graph's load as paths that are already given out. Hosts are numbered as they come or,
 * given level_index_new's array, by where they are plugged in: then those that are switched on one
 * at a time end up as if they had all been there from the start.
 */
struct dmodk *dmodk_new(const struct graph *graph, const uint32_t *level_index);
void dmodk_free(struct dmodk *dmodk);

/* Gives one more host its path. Each further LID of a port takes that of the next number. */
struct dmodk_path dmodk_place(struct dmodk *dmodk, const struct destination *to);

/* To a switch on some path: zero for none, SEVERAL_WAYS, or one more than the only slot. */
static inline uint8_t *dmodk_way_up(const struct dmodk *dmodk, uint32_t from, uint32_t to)
{
	return &dmodk->ways_up[(size_t)to * dmodk->stride + from];
}

/* The same for each switch, to the first step of a path that it has a way to. */
void dmodk_list_ways(const struct dmodk *dmodk, const struct dmodk_path *path, uint8_t *ways);

uint32_t dmodk_choose_way_up(const struct dmodk *dmodk, const struct dmodk_step *step, uint32_t at,
			     const uint64_t *load);

/* The channel by which a switch meets the path soonest, or NO_CHANNEL. */
static inline uint32_t dmodk_wanted(const struct dmodk *dmodk, const struct dmodk_path *path,
				    uint32_t at, const uint64_t *load)
{
	for (const struct dmodk_step *step = path->steps; step < path->steps + path->count;
	     step++) {
		uint8_t way = *dmodk_way_up(dmodk, at, step->at);

		if (way == SEVERAL_WAYS)
			return at == step->at ? step->down
					      : dmodk_choose_way_up(dmodk, step, at, load);
		if (way)
			return dmodk->graph->vertices[at].first + way - 1;
	}
	return NO_CHANNEL;
}
