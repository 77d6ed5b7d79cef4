/* A twin's copy of the state, and the standby's end of replication, which keeps it up. */
#pragma once

#include "replication/frame.h"
#include "sm/base/runtime.h"

/* An epoch is one master's term, named by a random id. State from disk has none. */
struct position {
	uint64_t epoch, index;
};

/* It takes the stored state, and borrows the link. */
struct replica *replica_new(struct runtime *runtime, const struct peer_link *link,
			    const struct disk *disk, struct state *stored);
void replica_free(struct replica *replica);

struct state *replica_state(const struct replica *replica);
struct position replica_position(const struct replica *replica);
/* For a twin that becomes master: its state is the truth from now on. */
void replica_lead(struct replica *replica);
/* For a master that steps down: this is as far as it has written. */
void replica_set_position(struct replica *replica, struct position position);

/* Asks the master of this epoch for its changes, unless it has been asked on this stream. */
void replica_follow(struct replica *replica, uint64_t epoch);
/* The stream has ended, or its master has. A snapshot under way is dropped. */
void replica_unfollow(struct replica *replica);
/* Whether the state is a whole copy of this epoch's, and is being kept up. */
bool replica_follows(const struct replica *replica, uint64_t epoch);
/* Whether the master, of a later release, has sent a kind of record that this one does not know. */
bool replica_has_skipped(const struct replica *replica);

void replica_receive_begin(struct replica *replica, const Pb__Begin *begin);
void replica_receive_batch(struct replica *replica, const Pb__Batch *batch);
void replica_receive_digest(struct replica *replica, const Pb__Digest *digest);

/* See twin_flush_disk. */
bool replica_flush_disk(struct replica *replica);
const struct store_writer *replica_store_writer(const struct replica *replica);
