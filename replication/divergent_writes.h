/*
 * What a master gave out that its twin never heard of. If the twin turns out to be master too, or
 * instead, it must learn of those LIDs and groups, and of which ports hold registrations it lacks.
 */
#pragma once

#include "replication/frame.h"

struct divergent_writes *divergent_writes_new(void);
void divergent_writes_free(struct divergent_writes *writes);

/* The change that has just been applied to the state. */
void divergent_writes_note(struct divergent_writes *writes, const struct state *state,
			   const struct change *change);
/* Every run-time partition and drain of the state, as if it had just been made. */
void divergent_writes_note_edits(struct divergent_writes *writes, const struct state *state);
/* Forgets what the twin has, and what no client has been told. */
void divergent_writes_prune(struct divergent_writes *writes, uint64_t acknowledged,
			    uint64_t committed_alone);
/* Sends it to the twin, which merges it into its own state. */
void divergent_writes_send(const struct divergent_writes *writes, const struct state *state,
			   const struct peer_link *link);
/* Every port's own M_Key and place, whoever recorded them. */
void divergent_writes_send_keys(const struct state *state, const struct peer_link *link);
/*
 * The run-time partitions that were changed, to be freed, or NULL. Those are not sent: the other
 * master may have given the same key to another tenant.
 */
char *divergent_writes_partitions(const struct divergent_writes *writes);
/* The same for the switches that were drained or undrained, or one of whose cables was. */
char *divergent_writes_drains(const struct divergent_writes *writes);
