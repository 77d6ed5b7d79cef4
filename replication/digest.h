/* Digests of ranges of records, by which a standby checks its replica without holding anyone up. */
#pragma once

#include "replication/frame.h"
#include "replication/iterator.h"

/* Takes one step of the iteration, and digests the first `field_count` fields of what it lists. */
Pb__Digest digest_step(struct iterator *iterator, const struct state *state, unsigned field_count);
/* A digest of a kind or of fields that this release does not know matches anything. */
bool digest_matches(const Pb__Digest *digest, const struct state *state);
