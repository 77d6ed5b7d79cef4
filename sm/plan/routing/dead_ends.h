/* Where routes end short of their LID, found in one pass along the rows of the tables. */
#pragma once

#include "sm/plan/routing/trace.h"

/* Enough for the neighbours of a switch that has failed. */
#define MAX_DEAD_ENDS_LISTED 64

struct dead_ends {
	/*
	 * By LID: the switches other than its own that send it into no channel. An unwritable one
	 * that no neighbour sends it to is not counted, since there is nothing to mend.
	 */
	uint32_t *counts;
	/* By LID. From these a trace finds all that are lost, unless there are too many to list. */
	uint32_t (*switches)[MAX_DEAD_ENDS_LISTED];
	uint32_t *listed;
};

struct dead_ends *dead_ends_find(const struct graph *graph);
void dead_ends_free(struct dead_ends *ends);

/* Counts as a dead end each entry of a switch that goes down and then, at the next one, up. */
void dead_ends_add_forbidden(struct dead_ends *ends, const struct graph *graph, uint32_t at);

/* Follows at least the routes that lead to the LID's dead ends, and those of their neighbours. */
void dead_ends_trace(const struct dead_ends *ends, struct trace *trace,
		     const struct destination *to);

/*
 * Clears the routes that lead to a dead end, and keeps `ends` true. If `thorough`, it also clears
 * circles and turns that the order forbids. Returns whether routes are lacking.
 */
bool dead_ends_prune(struct dead_ends *ends, struct graph *graph, bool thorough);
