#include "ha/lease.h"

struct lease {
	const struct ha *ha;
	uint64_t held_until_us, promised_until_us;
	/* What the process before this one may have promised, before it crashed. */
	uint64_t inherited_until_us;
};

static uint64_t length_us(const struct ha *ha)
{
	return 2 * MAX(ha_dead_us(ha), peer_identity(ha->peer)->dead_after_ms * US_PER_MS);
}

/* With a margin for clocks that run at different rates. */
static uint64_t promise_ends_us(const struct ha *ha, uint64_t from_us)
{
	return from_us + length_us(ha) + length_us(ha) / 16;
}

struct lease *lease_new(const struct ha *ha)
{
	struct lease *lease = g_new(struct lease, 1);

	*lease = (struct lease){ ha, .inherited_until_us = promise_ends_us(ha, ha_now_us(ha)) };
	return lease;
}

void lease_free(struct lease *lease)
{
	g_free(lease);
}

/*
 * A master promises to wait for its standby. So does a standby that is about to be handed the
 * subnet, so that the old master can take it back quietly if the new one dies at once.
 */
uint64_t lease_grant(struct lease *lease, struct leader *leader)
{
	const struct peer *peer = lease->ha->peer;
	uint64_t until_us = promise_ends_us(lease->ha, peer_heard_us(peer));
	bool grants = leader ? peer_denies_being_master(peer) && leader_promise(leader, until_us)
			     : peer_is_master(peer) && peer_heartbeat(peer)->intent == INTENT_GIVE;

	if (!grants)
		return 0;
	lease->promised_until_us = MAX(lease->promised_until_us, until_us);
	return length_us(lease->ha);
}

void lease_receive(struct lease *lease, struct leader *leader)
{
	const struct ha *ha = lease->ha;
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);
	bool is_from_master = theirs->state == SM_MASTER;

	if (is_from_master || peer_has_stopped(ha->peer))
		lease->inherited_until_us = 0;
	if (peer_has_stopped(ha->peer)) {
		lease->promised_until_us = 0;
		if (leader)
			leader_release(leader);
	}
	if (theirs->lease_us && theirs->echo_us &&
	    (is_from_master ? replica_follows(ha->replica, theirs->position.epoch)
			    : role_is_handing_over(ha->role)))
		lease->held_until_us = theirs->echo_us + MIN(theirs->lease_us, length_us(ha));
}

void lease_give_up(struct lease *lease)
{
	lease->held_until_us = 0;
}

uint64_t lease_held_until_us(const struct lease *lease)
{
	return lease->held_until_us;
}

uint64_t lease_promised_until_us(const struct lease *lease)
{
	return MAX(lease->promised_until_us, lease->inherited_until_us);
}

bool lease_is_current(const struct lease *lease)
{
	const struct ha *ha = lease->ha;
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);
	struct position position = replica_position(ha->replica);
	bool log_is_latest = ha->role->last_term == LAST_TERM_LATEST;

	if (!ha->config->ha_peer)
		return log_is_latest;
	if (position.epoch && ha_now_us(ha) < lease->held_until_us)
		return true;
	/* With neither twin master, each can attest that it has not been since this epoch. */
	if (!position.epoch || !peer_is_fresh(ha->peer, ha_dead_us(ha)) ||
	    theirs->state == SM_MASTER || theirs->position.epoch != position.epoch)
		return false;
	return log_is_latest ||
	       (theirs->last_term == LAST_TERM_LATEST && theirs->position.index == position.index);
}
