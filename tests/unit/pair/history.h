/* States to replicate, and ways to tell whether two are the same. */
#pragma once

#include "sm/model/state.h"

/* So many switches and ports, each with a LID, a table block or a membership. */
void state_fill(struct state *state, unsigned count);
/* One change of any kind. There are few keys, so that records displace and outlive each other. */
void state_stir(struct state *state, GRand *random);
/* Changes about this many bytes' worth of forwarding tables. The state must have been filled. */
void state_reroute(struct state *state, size_t bytes);

/* Every record, as a sorted array of GBytes. */
GPtrArray *state_records(const struct state *state, bool only_durable);
void assert_same_records(const GPtrArray *a, const GPtrArray *b);
void assert_same_state(const struct state *a, const struct state *b);
