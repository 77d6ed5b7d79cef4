/*
 * Merges what each twin did alone as master. The one that yields sends its divergent writes. The
 * other keeps their LIDs and MLIDs where they are free, and has their ports reregister.
 */
#pragma once

#include "ha/authority.h"
#include "replication/leader.h"

struct merge *merge_new(const struct ha *ha);
void merge_free(struct merge *merge);

void merge_begin_term(struct merge *merge);
void merge_end_term(struct merge *merge, const struct leader *leader);
/* Sends them to a master, on each stream and to each epoch, until we follow one that has them. */
void merge_step(struct merge *merge);
void merge_lose_stream(struct merge *merge);

/* Whether the twins have ever been in sync, so that there is a common past to diverge from. */
bool merge_has_shared_state(const struct merge *merge);
void merge_note_shared_state(struct merge *merge);

/* Takes in the peer's. Returns whether they could be read. */
bool merge_receive(struct sm *sm, struct authority *authority, ProtobufCBinaryData changes);
