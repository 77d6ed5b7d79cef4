/*
 * The master's end of replication: it feeds a standby the snapshot, the log and digests, and knows
 * which changes are committed. One leader lasts one epoch.
 */
#pragma once

#include "replication/replica.h"

struct leader_setup {
	struct runtime *runtime;
	const struct peer_link *link;
	struct state *state;
	struct position base;		  /* where the state stood before this epoch */
	uint64_t held_until_us;		  /* what we promised the peer before we were master */
	void (*committed)(void *context); /* after an acknowledgement, and as a promise ends */
	void *context;
};

struct leader *leader_new(const struct leader_setup *setup);
void leader_free(struct leader *leader);

void leader_receive_follow(struct leader *leader, const Pb__Follow *follow);
void leader_receive_ack(struct leader *leader, const Pb__Ack *ack);
/* The stream has ended. What was promised still holds: the standby may be alive. */
void leader_lose_follower(struct leader *leader);
/* The standby has said goodbye, so nothing need wait for it. */
void leader_release(struct leader *leader);

/*
 * Promises that until then, no change is committed before the standby has it. Returns whether the
 * standby may be told so, which is only if it also has all that was committed before.
 */
bool leader_promise(struct leader *leader, uint64_t until_us);
uint64_t leader_promised_until_us(const struct leader *leader);

bool leader_is_committed(const struct leader *leader, uint64_t index);
/* Someone waits for this change, so it is sent without delay. */
void leader_flush(struct leader *leader, uint64_t index);
/* Only once the promise has ended, and the standby is known not to have taken over on it. */
void leader_commit_alone(struct leader *leader, uint64_t index);

/* For the heartbeat. It is one past the log while the standby skips a kind of record. */
struct position leader_position(const struct leader *leader);
/* The last change that the standby is known to have, and the last committed without it. */
uint64_t leader_acknowledged(const struct leader *leader);
uint64_t leader_committed_alone(const struct leader *leader);
/* Whether it has yet to store a change up to that acknowledged one, of those written at once. */
bool leader_awaits_standbys_disk(const struct leader *leader, uint64_t index);
/* Whether the standby has a whole replica that the log is keeping up. */
bool leader_has_follower(const struct leader *leader);
/*
 * The name of a kind of record that the standby skips, its release being older, or NULL. It is
 * still sent the log, but its acknowledgements commit nothing and it is promised nothing.
 */
const char *leader_skipped_kind(const struct leader *leader);
