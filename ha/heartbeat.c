/*
 * What we tell the peer, and the lease that goes with it. The promise runs from when a clock
 * reading arrived, and the lease from when it was taken, so the lease always ends first.
 */
#include "ha/twin_private.h"

static uint64_t lease_length_us(const struct twin *twin)
{
	return 2 * MAX(twin_dead_us(twin), twin->peer->dead_after_ms * US_PER_MS);
}

/* With a margin for clocks that run at different rates. */
static uint64_t promise_ends_us(const struct twin *twin, uint64_t from_us)
{
	return from_us + lease_length_us(twin) + lease_length_us(twin) / 16;
}

/*
 * A master promises to wait for its standby. So does a standby that is about to be handed the
 * subnet, so that the old master can take it back quietly if the new one dies at once.
 */
static uint64_t promise(struct twin *twin)
{
	const struct peer *peer = twin->peer;
	uint64_t until_us = promise_ends_us(twin, peer->heard_us);

	if (!peer_is_heard(peer))
		return 0;
	if (twin->reign
		    ? peer->said.role == SM_MASTER || !leader_promise(reign_leader(twin), until_us)
		    : peer->said.role != SM_MASTER || !peer->said.is_leaving)
		return 0;
	twin->lease.promised_until_us = MAX(twin->lease.promised_until_us, until_us);
	return lease_length_us(twin);
}

void heartbeat_take_lease(struct twin *twin)
{
	const Pb__Heartbeat *said = &twin->peer->said;
	bool is_from_master = said->role == SM_MASTER;

	if (is_from_master || said->is_gone)
		twin->lease.inherited_until_us = 0;
	if (said->is_gone) {
		twin->lease.promised_until_us = 0;
		if (reign_leader(twin))
			leader_release(reign_leader(twin));
	}
	if (said->lease_us && said->echo_us &&
	    (is_from_master ? replica_follows(twin->replica, said->epoch)
			    : handover_is_leaving(twin)))
		twin->lease.held_until_us =
			said->echo_us + MIN(said->lease_us, lease_length_us(twin));
}

void lease_inherit(struct twin *twin)
{
	twin->lease.inherited_until_us = promise_ends_us(twin, twin_now_us(twin));
}

void lease_give_up(struct twin *twin)
{
	twin->lease.held_until_us = 0;
}

bool twin_is_current(const struct twin *twin)
{
	const Pb__Heartbeat *said = &twin->peer->said;
	struct position position = replica_position(twin->replica);

	if (!twin->config->ha_peer)
		return twin->wrote_epoch;
	if (position.epoch && twin_now_us(twin) < twin->lease.held_until_us)
		return true;
	/* With neither twin master, each can vouch that it has not been since this epoch. */
	if (!position.epoch || !peer_is_fresh(twin->peer, twin_dead_us(twin)) ||
	    said->role == SM_MASTER || said->epoch != position.epoch)
		return false;
	return twin->wrote_epoch || (said->wrote_epoch && said->index == position.index);
}

static uint64_t find_outranking_stranger(const struct twin *twin)
{
	const struct peer *peer = twin->peer;

	EACH_MANAGER(manager, twin->roll)
	if (manager->guid != peer->guid && manager_state(manager) != SM_NOT_ACTIVE &&
	    twin_trusts(twin, &manager->info) &&
	    (manager_outranks_us(twin, manager) ||
	     outranks(manager->info.priority, manager->guid, peer->priority, peer->guid)))
		return manager->guid;
	return 0;
}

Pb__Heartbeat heartbeat_compose(const struct twin *twin)
{
	const struct state *state = twin_state(twin);
	const struct endport *theirs = state_endport_by_gid(state, twin->peer->guid);
	struct position position = reign_leader(twin) ? leader_position(reign_leader(twin))
						      : replica_position(twin->replica);
	Pb__Heartbeat heartbeat = {
		MESSAGE(heartbeat),
		.role = twin_role(twin),
		.port_up = guard_port_is_up(twin->guard),
		.master_guid = twin->reign ? twin->guid : twin->election.master_guid,
		.term = state->subnet.term,
		.epoch = position.epoch,
		.index = position.index,
		.wrote_epoch = twin->wrote_epoch,
		.was_fenced = twin->was_fenced,
		.reigns_ended = twin->reigns_ended,
		.is_leaving = handover_is_leaving(twin),
		.wants_mastership = twin->handover.stage == HANDOVER_ASKING,
		.is_stopping = twin->handover.is_stopping,
		.is_gone = twin->handover.is_gone,
	};

	if (twin->reign) {
		heartbeat.sees_peer = theirs && theirs->record.in_service;
		heartbeat.contests = twin->rivals.contests;
		heartbeat.served_ports = twin->rivals.served_ports;
		heartbeat.hosts_moved = sm_has_moved_hosts(twin_sm(twin));
		heartbeat.outranked_by = find_outranking_stranger(twin);
	} else {
		heartbeat.is_current = twin_is_current(twin);
		heartbeat.is_candidate = election_is_candidate(twin);
		heartbeat.consents = election_consents(twin);
	}
	return heartbeat;
}

void heartbeat_send(struct twin *twin, bool is_due)
{
	/* Until the port has been tried, we would seem unfit and wave the other twin ahead. */
	if (!twin->peer->is_greeted || (!twin->guard->read_us && !twin->guard->failures))
		return;

	Pb__Heartbeat heartbeat = heartbeat_compose(twin);

	heartbeat.lease_us = promise(twin);
	peer_tell(twin->peer, heartbeat, is_due);
}
