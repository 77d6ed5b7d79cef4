/*
 * An iteration over all records, parents first, in steps short enough for the main loop. The state
 * may change between steps. Whoever takes both the iteration and those changes, in order, ends with
 * a copy.
 */
#pragma once

#include "sm/model/state.h"

struct iterator {
	enum record_kind kind;
	uint64_t owner; /* the first that has not been listed */
};

/* Lists some records, all of iterator->kind. Returns the last owner that the step has covered. */
uint64_t iterator_step(struct iterator *iterator, const struct state *state,
		       const struct change_sink *sink);

static inline void iterator_skip_kind(struct iterator *iterator)
{
	*iterator = (struct iterator){ iterator->kind + 1, 0 };
}

static inline bool iterator_is_done(const struct iterator *iterator)
{
	return iterator->kind == RECORD_KIND_COUNT;
}
