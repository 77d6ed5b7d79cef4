/*
 * A walk over all facts, parents first, in steps short enough for the main loop. The state may
 * change between steps. Whoever takes both the walk and those changes, in order, ends with a copy.
 */
#pragma once

#include "sm/model/state.h"

struct walk {
	enum fact_kind kind;
	uint64_t owner; /* the first that has not been listed */
};

/* Lists some facts, all of walk->kind. Returns the last owner that the step has covered. */
uint64_t walk_step(struct walk *walk, const struct state *state, const struct change_sink *sink);

static inline void walk_skip_kind(struct walk *walk)
{
	*walk = (struct walk){ walk->kind + 1, 0 };
}

static inline bool walk_is_over(const struct walk *walk)
{
	return walk->kind == FACT_KIND_COUNT;
}
