/*
 * The master's end of replication: it feeds a standby the snapshot, the log and digests, and knows
 * which changes are committed. One feed lasts one epoch.
 */
#pragma once

#include "replication/replica.h"

struct feed_setup {
	struct runtime *runtime;
	const struct peer_link *link;
	struct state *state;
	struct position base;	/* where the state stood before this epoch */
	uint64_t held_until_us; /* what we promised the peer before we were master */
	void (*committed)(void *context);
	/* Asked before going on alone: the standby may have taken over on our promise. */
	bool (*is_unfenced_since)(void *context, uint64_t promise_ended_us);
	void *context;
};

struct feed *feed_new(const struct feed_setup *setup);
void feed_free(struct feed *feed);

void feed_receive_follow(struct feed *feed, const Pb__Follow *follow);
void feed_receive_ack(struct feed *feed, const Pb__Ack *ack);
/* The stream has ended. What was promised still holds: the standby may be alive. */
void feed_lose_follower(struct feed *feed);
/* The standby has said goodbye, so nothing need wait for it. */
void feed_release(struct feed *feed);

/*
 * Promises that until then, no change is committed before the standby has it. Returns whether the
 * standby may be told so, which is only if it also has all that was committed before.
 */
bool feed_promise(struct feed *feed, uint64_t until_us);
/* To ask is to wait for it: a change that has not been sent is sent without delay. */
bool feed_is_committed(struct feed *feed, uint64_t index);

struct position feed_position(const struct feed *feed);
/* The last change that the standby is known to have, and the last committed without it. */
uint64_t feed_acknowledged(const struct feed *feed);
uint64_t feed_committed_alone(const struct feed *feed);
/* Whether the standby has a whole replica that the log is keeping up. */
bool feed_has_follower(const struct feed *feed);
