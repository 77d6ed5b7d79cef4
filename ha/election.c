/* Not being master: watching whoever is, and deciding when to take its place. */
#include "ha/scout.h"
#include "ha/twin_private.h"
#include "sm/base/backoff.h"
#include "sm/base/log.h"

LOG_EVENT(standing_by, LEVEL_INFO, 60);
LOG_EVENT(master_lost, LEVEL_WARNING, 60);

/* When the master's stream closes it is asked this often, and given this long to answer. */
#define CRASH_POLL_US (3 * US_PER_MS)
#define CRASH_SILENCE_US (60 * US_PER_MS)
/* A stranger that has just been handed the subnet may take a moment to say so. */
#define STRANGER_GRACE_US US_PER_S
/* How long a search that found no master waits for the other twin to see the split too. */
#define SPLIT_PATIENCE_US US_PER_S

void election_stand_by(struct twin *twin, uint64_t master_guid)
{
	struct election *election = &twin->election;

	search_end(twin);
	election->master_guid = master_guid;
	election->since_us = twin_now_us(twin);
	election->has_known_master = true;
	election->is_disabled = false;
	if (master_guid == twin->guid)
		return;
	log_emit(twin->runtime, &standing_by, "we are standby to %s%s",
		 master_guid == twin_other_guid(twin) ? "the other twin, " : "",
		 twin_name_of(twin, master_guid).text);
	roll_keep_only(twin->roll, master_guid);
	if (master_guid != twin_other_guid(twin))
		lease_give_up(twin);
	reign_note_successor(twin);
}

void election_look_for_master(struct twin *twin, enum takeover_cause cause)
{
	struct election *election = &twin->election;

	search_end(twin);
	election->master_guid = 0;
	election->since_us = twin_now_us(twin);
	election->cause = cause;
	election->next_scout_us = election->scout_pause_us = 0;
	election->is_disabled = false;
}

void election_disable(struct twin *twin)
{
	search_end(twin);
	twin->election.is_disabled = true;
}

bool election_is_candidate(const struct twin *twin)
{
	uint64_t master_guid = twin->election.master_guid;

	return guard_port_is_up(twin->guard) && !twin->election.is_disabled &&
	       !twin->handover.is_stopping && !handover_is_leaving(twin) &&
	       (!master_guid || master_guid == twin_other_guid(twin));
}

/* Rank only breaks ties, so mastership does not move back when a failed twin returns. */
static bool peer_is_better(const struct twin *twin)
{
	const Pb__Heartbeat *said = &twin->peer->said;
	uint64_t term = twin_state(twin)->subnet.term;

	if (!election_is_candidate(twin) || !said->is_candidate)
		return !election_is_candidate(twin);
	if (said->is_current != twin_is_current(twin))
		return said->is_current;
	return said->term != term ? said->term > term : twin_peer_outranks_us(twin);
}

bool election_consents(const struct twin *twin)
{
	return peer_is_heard(twin->peer) && !twin_peer_is_master(twin) && peer_is_better(twin);
}

/* Two consents may cross. One counts only if it was given knowing that ours is withdrawn. */
static bool has_consent(const struct twin *twin)
{
	const struct peer *peer = twin->peer;

	return peer->said.consents && peer->said.echo_us > peer->last_consent_us &&
	       peer_is_fresh(peer, twin_dead_us(twin));
}

static void take_over(struct twin *twin, enum takeover_cause cause)
{
	if (guard_is_fresh(twin->guard))
		reign_begin(twin, cause);
}

/* Our silence timers run only while we could have heard. */
static uint64_t silence_us(const struct twin *twin, const struct manager *master)
{
	uint64_t since_us = MAX(twin->election.since_us, twin->guard->steady_us);

	if (master && master->info.state == SM_MASTER)
		since_us = MAX(since_us, master->answered_us);
	return twin_now_us(twin) - since_us;
}

static const struct manager *poll_twin(struct twin *twin, uint64_t interval_us)
{
	struct election *election = &twin->election;
	const struct manager *master = roll_find(twin->roll, election->master_guid);
	bool knows_better = replica_follows(twin->replica, twin->peer->said.epoch);

	if (!election->scout && (!master || !master->route_count || knows_better) &&
	    twin_now_us(twin) >= election->next_routes_us) {
		election->next_routes_us = twin_now_us(twin) + twin_dead_us(twin) / 10;
		roll_add(twin->roll, twin_state(twin), election->master_guid);
	}
	roll_ask(twin->roll, election->master_guid, interval_us);
	return roll_find(twin->roll, election->master_guid);
}

static void look_for_split(struct twin *twin)
{
	struct election *election = &twin->election;
	const Pb__Heartbeat *said = &twin->peer->said;
	uint64_t master_guid;
	enum search_result result = search_step(twin, &master_guid);

	if (result == SEARCH_FOUND_NONE && !said->sees_peer &&
	    replica_follows(twin->replica, said->epoch) &&
	    peer_is_fresh(twin->peer, twin_dead_us(twin)) &&
	    !scout_shares_a_switch(election->scout, twin_state(twin))) {
		take_over(twin, TAKEOVER_SPLIT);
	} else if (result == SEARCH_FOUND_MASTER ||
		   (result == SEARCH_FOUND_NONE &&
		    twin_now_us(twin) > election->roll_called_us + SPLIT_PATIENCE_US)) {
		search_end(twin);
		roll_keep_only(twin->roll, election->master_guid);
		election->next_scout_us =
			twin_now_us(twin) + backoff_next_us(&election->scout_pause_us);
	}
}

/* The twin says over Ethernet that it is master. */
static void follow_twin(struct twin *twin)
{
	const struct peer *peer = twin->peer;

	if (twin->election.master_guid != peer->guid)
		election_stand_by(twin, peer->guid);
	reign_note_successor(twin);
	replica_follow(twin->replica, peer->said.epoch);
	if (!election_is_candidate(twin)) {
		search_end(twin);
		return;
	}
	if (silence_us(twin, poll_twin(twin, twin_dead_us(twin) / 12)) < twin_dead_us(twin) / 2) {
		search_end(twin);
		twin->election.scout_pause_us = 0;
	} else if (peer->said.hosts_moved) {
		look_for_split(twin);
	}
}

static enum takeover_cause why_twin_is_gone(struct twin *twin)
{
	const struct peer *peer = twin->peer;
	const struct manager *master = roll_find(twin->roll, twin->election.master_guid);
	uint64_t since_us = twin->election.since_us, now_us = twin_now_us(twin);
	bool has_closed = peer->closed_us > MAX(since_us, master ? master->master_us : 0);

	if (peer->said.is_gone && peer->heard_us > since_us)
		return TAKEOVER_CONSENT;
	master = poll_twin(twin, has_closed ? CRASH_POLL_US : twin_dead_us(twin) / 12);
	if (master && master->denied_us > MAX(master->master_us, since_us))
		return TAKEOVER_CRASH;
	if (has_closed && master && master->route_count) {
		twin_step_within(twin, CRASH_POLL_US);
		if (manager_state(master) != SM_MASTER && master->failures >= FAILURES_FOR_SILENCE)
			return TAKEOVER_CRASH;
		if (MIN(silence_us(twin, master), now_us - peer->closed_us) >= CRASH_SILENCE_US)
			return TAKEOVER_CRASH;
	}
	if (MIN(silence_us(twin, master), now_us - peer->heard_us) >= twin_dead_us(twin))
		return TAKEOVER_SILENCE;
	return TAKEOVER_NONE;
}

/* The twin was master, and is no longer heard over Ethernet. */
static void watch_twin(struct twin *twin)
{
	enum takeover_cause cause = why_twin_is_gone(twin);

	search_end(twin);
	if (cause && twin_is_current(twin)) {
		take_over(twin, cause);
	} else if (cause) {
		/* Our routes are as stale as the rest, and may be all that is wrong. */
		log_emit(twin->runtime, &master_lost,
			 "the other twin no longer answers as master; searching the fabric");
		election_look_for_master(twin, cause);
	}
}

static void watch_stranger(struct twin *twin)
{
	const struct config *config = twin->config;
	const struct manager *master = roll_find(twin->roll, twin->election.master_guid);
	uint64_t interval_us = config->sminfo_polling_timeout * US_PER_MS;
	uint64_t settled_us = twin->election.since_us + STRANGER_GRACE_US;

	if (!master || master->denied_us > MAX(master->master_us, settled_us) ||
	    silence_us(twin, master) > interval_us * (config->polling_retry_number + 1)) {
		log_emit(twin->runtime, &master_lost,
			 "%s no longer answers as master; searching the fabric",
			 twin_name_of(twin, twin->election.master_guid).text);
		election_look_for_master(twin, TAKEOVER_ELECTION);
		return;
	}

	uint64_t asked_us = master->asked_us;
	bool should_yield = !manager_outranks_us(twin, master);

	if (should_yield || asked_us <= settled_us)
		interval_us = MIN(interval_us, STRANGER_GRACE_US / 2);
	roll_ask(twin->roll, master->guid, interval_us);
	if (should_yield && master->asked_us != asked_us)
		sm_info_send_trap(twin, twin->guard->port.sm_lid);
}

static void elect(struct twin *twin)
{
	bool is_heard = peer_is_heard(twin->peer);
	uint64_t master_guid;

	if (is_heard && peer_is_better(twin)) {
		search_end(twin);
		return;
	}

	enum search_result result = twin_is_current(twin) && twin->config->ha_peer
					    ? SEARCH_FOUND_NONE
					    : search_step(twin, &master_guid);

	if (result == SEARCH_FOUND_MASTER && !(is_heard && master_guid == twin->peer->guid))
		election_stand_by(twin, master_guid);
	else if (result == SEARCH_FOUND_NONE && (!is_heard || has_consent(twin)))
		take_over(twin, twin->election.cause);
}

/* The twin says over Ethernet that it is not master. */
static void heed_twin(struct twin *twin)
{
	const Pb__Heartbeat *said = &twin->peer->said;

	replica_unfollow(twin->replica);
	if (said->was_fenced || (said->master_guid && said->master_guid != twin->guid)) {
		lease_give_up(twin);
		if (!said->was_fenced)
			reign_note_successor(twin);
	}
	/* Old heartbeats must not outweigh what the fabric has said since. */
	if (twin->election.master_guid == twin->peer->guid &&
	    peer_is_fresh(twin->peer, twin_dead_us(twin)))
		election_look_for_master(twin,
					 said->is_leaving ? TAKEOVER_HANDOVER : TAKEOVER_CONSENT);
}

void election_step(struct twin *twin)
{
	const struct election *election = &twin->election;

	if (twin->handover.is_gone)
		return;
	if (twin_peer_is_master(twin)) {
		follow_twin(twin);
		return;
	}
	if (peer_is_heard(twin->peer))
		heed_twin(twin);
	if (election->master_guid && election->master_guid != twin_other_guid(twin)) {
		if (!election->is_disabled && guard_port_is_up(twin->guard))
			watch_stranger(twin);
	} else if (!election_is_candidate(twin)) {
		search_end(twin);
	} else if (!election->master_guid) {
		elect(twin);
	} else if (!peer_is_heard(twin->peer)) {
		watch_twin(twin);
	}
}
