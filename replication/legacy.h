/*
 * What a master gave out that its twin never heard of. If the twin turns out to be master too, or
 * instead, it must learn of those LIDs and groups, and of which ports hold registrations it lacks.
 */
#pragma once

#include "replication/frame.h"

struct legacy *legacy_new(void);
void legacy_free(struct legacy *legacy);

/* The change that has just been applied to the state. */
void legacy_note(struct legacy *legacy, const struct state *state, const struct change *change);
/* Forgets what the twin has, and what no client has been told. */
void legacy_settle(struct legacy *legacy, uint64_t acknowledged, uint64_t committed_alone);
/* Sends it to the twin, for sm_adopt. */
void legacy_send(const struct legacy *legacy, const struct state *state,
		 const struct peer_link *link);
