/* A walk of the state in one go, which only a test has the time for. */
#pragma once

#include "sm/model/state.h"

static inline void list_records(const struct state *state, enum record_kind kind,
				const struct change_sink *sink)
{
	for (uint64_t owner = 0; state_list(state, kind, &owner, sink) && owner != UINT64_MAX;)
		owner++;
}
