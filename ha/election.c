#include "ha/election.h"

#include "ha/search.h"
#include "ha/sm_info.h"
#include "sm/base/backoff.h"
#include "sm/base/log.h"

LOG_EVENT(standing_by, LEVEL_INFO, 60);
LOG_EVENT(master_lost, LEVEL_WARNING, 60);

/* When the master's stream closes it is asked this often, and given this long to answer. */
#define CRASH_POLL_US (3 * US_PER_MS)
#define CRASH_SILENCE_US (60 * US_PER_MS)
/* A foreign SM that has just been sent HANDOVER may take a moment to show MASTER. */
#define FOREIGN_GRACE_US US_PER_S
/* How long a search that found no master waits for the other twin to see the split too. */
#define SPLIT_TIMEOUT_US US_PER_S

enum {
	POLLS_PER_DEAD_TIME = 12,
	ROUTE_LOOKUPS_PER_DEAD_TIME = 10,
};

struct election {
	const struct ha *ha;
	struct lease *lease;
	struct search *search;
	uint64_t next_search_us, search_pause_us, next_routes_us;
	char *refusal;
};

struct election *election_new(const struct ha *ha, struct lease *lease)
{
	struct election *election = g_new(struct election, 1);

	*election = (struct election){ ha, .lease = lease };
	return election;
}

static void end_search(struct election *election)
{
	g_clear_pointer(&election->search, search_free);
}

void election_free(struct election *election)
{
	end_search(election);
	g_free(election->refusal);
	g_free(election);
}

void election_receive(struct election *election, const struct smp *smp, bool timed_out)
{
	if (election->search)
		search_receive(election->search, smp, timed_out);
}

void election_restart_search(struct election *election)
{
	end_search(election);
	election->next_search_us = election->search_pause_us = 0;
}

struct reply_cache *election_take_replies(struct election *election)
{
	return election->search ? search_take_replies(election->search) : NULL;
}

static enum search_result search_on(struct election *election, uint64_t *master_guid)
{
	if (!election->search && ha_now_us(election->ha) >= election->next_search_us)
		election->search = search_new(election->ha);
	return election->search ? search_step(election->search, master_guid) : SEARCH_GOING_ON;
}

static bool has_foreign_master(const struct ha *ha)
{
	return ha->role->master_guid && ha->role->master_guid != ha_twin_guid(ha);
}

void election_stand_by(struct election *election)
{
	const struct ha *ha = election->ha;

	log_emit(ha->runtime, &standing_by, "we are standby to %s%s",
		 has_foreign_master(ha) ? "" : "the other twin, ",
		 ha_name_of(ha, ha->role->master_guid).text);
	sm_table_keep_only(ha->sms, ha->role->master_guid);
	if (has_foreign_master(ha))
		lease_give_up(election->lease);
}

static bool is_candidate(const struct ha *ha)
{
	return (ha->role->state == ROLE_DISCOVERING || ha->role->state == ROLE_STANDBY) &&
	       !ha->role->is_stopping && local_port_is_up(ha->port) && !has_foreign_master(ha);
}

/* Rank only breaks ties, so mastership does not move back when a failed twin returns. */
static bool peer_is_better(const struct election *election)
{
	const struct ha *ha = election->ha;
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);
	int order = ha_compare_states(ha);

	if (!is_candidate(ha) || !theirs->standby.is_candidate)
		return !is_candidate(ha);
	if (theirs->standby.is_current != lease_is_current(election->lease))
		return theirs->standby.is_current;
	return order ? order > 0 : ha_is_outranked_by_peer(ha);
}

struct standby_report election_report(const struct election *election)
{
	return (struct standby_report){ lease_is_current(election->lease),
					.is_candidate = is_candidate(election->ha),
					.votes = peer_denies_being_master(election->ha->peer) &&
						 peer_is_better(election) };
}

static struct role_event take_over(const struct ha *ha, enum takeover_cause cause)
{
	if (ha_now_us(ha) >= ha_port_is_fresh_until_us(ha))
		return NO_EVENT;
	return (struct role_event){ EVENT_ELECTED, .cause = cause };
}

/* Our silence timers run only while we could have heard. */
static uint64_t silence_us(const struct ha *ha, const struct remote_sm *master)
{
	uint64_t since_us = MAX(ha->role->since_us, ha->port->steady_us);

	if (master && master->info.state == SM_MASTER)
		since_us = MAX(since_us, master->answered_us);
	return ha_now_us(ha) - since_us;
}

/* An interval of zero is the usual one. */
static const struct remote_sm *poll_twin(struct election *election, uint64_t interval_us)
{
	const struct ha *ha = election->ha;
	uint64_t guid = ha->role->master_guid;
	const struct remote_sm *master = sm_table_find(ha->sms, guid);
	bool knows_topology =
		replica_follows(ha->replica, peer_heartbeat(ha->peer)->position.epoch);

	if (!election->search && (!master || !master->route_count || knows_topology) &&
	    ha_now_us(ha) >= election->next_routes_us) {
		election->next_routes_us =
			ha_now_us(ha) + ha_dead_us(ha) / ROUTE_LOOKUPS_PER_DEAD_TIME;
		sm_table_add(ha->sms, ha_state(ha), guid, guid);
	}
	sm_table_poll(ha->sms, guid,
		      interval_us ? interval_us : ha_dead_us(ha) / POLLS_PER_DEAD_TIME);
	return sm_table_find(ha->sms, guid);
}

static struct role_event look_for_split(struct election *election)
{
	const struct ha *ha = election->ha;
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);
	uint64_t master_guid;
	enum search_result result = search_on(election, &master_guid);
	bool is_in_reach = sm_table_seek(ha->sms, ha->role->master_guid) ||
			   theirs->master.sees_peer || theirs->master.finds_peer;

	if (result == SEARCH_FOUND_NONE && !is_in_reach &&
	    replica_follows(ha->replica, theirs->position.epoch) &&
	    peer_is_fresh(ha->peer, ha_dead_us(ha)) && !search_shares_a_switch(election->search))
		return take_over(ha, TAKEOVER_SPLIT);
	if (result == SEARCH_FOUND_MASTER ||
	    (result == SEARCH_FOUND_NONE &&
	     search_polling_us(election->search) > SPLIT_TIMEOUT_US)) {
		end_search(election);
		sm_table_keep_only(ha->sms, ha->role->master_guid);
		election->next_search_us =
			ha_now_us(ha) + backoff_next_us(&election->search_pause_us);
	}
	return NO_EVENT;
}

/* The twin says over Ethernet that it is master. */
static struct role_event follow_twin(struct election *election)
{
	const struct ha *ha = election->ha;
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);

	if (ha->role->master_guid != peer_guid(ha->peer))
		return (struct role_event){ EVENT_MASTER_FOUND, .guid = peer_guid(ha->peer) };
	replica_follow(ha->replica, theirs->position.epoch);
	if (!is_candidate(ha)) {
		end_search(election);
	} else if (silence_us(ha, poll_twin(election, 0)) < ha_dead_us(ha) / 2) {
		end_search(election);
		election->search_pause_us = 0;
	} else if (theirs->master.hosts_moved && !ha_needs_guard(ha)) {
		return look_for_split(election);
	}
	return NO_EVENT;
}

static enum takeover_cause why_twin_is_gone(struct election *election)
{
	const struct ha *ha = election->ha;
	const struct remote_sm *master = sm_table_find(ha->sms, ha->role->master_guid);
	uint64_t since_us = ha->role->since_us, now_us = ha_now_us(ha);
	uint64_t closed_us = peer_closed_us(ha->peer), heard_us = peer_heard_us(ha->peer);
	bool has_closed = closed_us > MAX(since_us, master ? master->master_us : 0);

	if (peer_has_stopped(ha->peer) && heard_us > since_us)
		return TAKEOVER_CONSENT;
	master = poll_twin(election, has_closed ? CRASH_POLL_US : 0);
	if (master && master->denied_us > MAX(master->master_us, since_us))
		return TAKEOVER_CRASH;
	if (has_closed && master && master->route_count) {
		ha_step_within(ha, CRASH_POLL_US);
		if (master->failures >= FAILURES_FOR_SILENCE ||
		    MIN(silence_us(ha, master), now_us - closed_us) >= CRASH_SILENCE_US)
			return TAKEOVER_CRASH;
	}
	if (MIN(silence_us(ha, master), now_us - heard_us) >= ha_dead_us(ha))
		return TAKEOVER_SILENCE;
	return TAKEOVER_NONE;
}

/* The twin was master, and is no longer heard over Ethernet. */
static struct role_event watch_twin(struct election *election)
{
	enum takeover_cause cause = why_twin_is_gone(election);

	end_search(election);
	if (!cause)
		return NO_EVENT;
	if (lease_is_current(election->lease))
		return take_over(election->ha, cause);
	/* Our directed routes are as stale as the replica, and may be all that is wrong. */
	log_emit(election->ha->runtime, &master_lost,
		 "the other twin no longer answers as master; searching the fabric");
	return (struct role_event){ EVENT_MASTER_LOST, .cause = cause };
}

static uint64_t foreign_dead_us(const struct ha *ha)
{
	return ha->config->sminfo_polling_timeout * US_PER_MS *
	       (ha->config->polling_retry_number + 1);
}

static struct role_event watch_foreign_master(const struct ha *ha)
{
	const struct remote_sm *master = sm_table_find(ha->sms, ha->role->master_guid);
	uint64_t interval_us = ha->config->sminfo_polling_timeout * US_PER_MS;
	uint64_t settled_us = ha->role->since_us + FOREIGN_GRACE_US;

	if (!master || master->denied_us > MAX(master->master_us, settled_us) ||
	    silence_us(ha, master) > foreign_dead_us(ha)) {
		log_emit(ha->runtime, &master_lost,
			 "%s no longer answers as master; searching the fabric",
			 ha_name_of(ha, ha->role->master_guid).text);
		return (struct role_event){ EVENT_MASTER_LOST, .cause = TAKEOVER_ELECTION };
	}

	bool should_yield = !ha_is_outranked_by(ha, master);
	bool twin_has_lost_it =
		peer_is_heard(ha->peer) && peer_heartbeat(ha->peer)->state == SM_DISCOVERING;

	if (should_yield || twin_has_lost_it || master->asked_us <= settled_us)
		interval_us = MIN(interval_us, FOREIGN_GRACE_US / 2);
	if (sm_table_poll(ha->sms, master->guid, interval_us) && should_yield)
		sm_info_send_trap(ha, ha->port->info.sm_lid);
	return NO_EVENT;
}

/*
 * Ports on one cable or one switch come up together, and the twin may not have read its own yet. If
 * we took over, our older state would replace what it has granted.
 */
static bool awaits_peers_port(const struct ha *ha)
{
	return ha_peer_has_later_state(ha) && !peer_heartbeat(ha->peer)->port_up &&
	       ha_now_us(ha) < ha->port->steady_us + ha_dead_us(ha);
}

/* The same, while the twin has yet to miss a foreign master. It votes for us meanwhile. */
static bool awaits_peers_timeout(const struct ha *ha)
{
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);

	return ha_peer_has_later_state(ha) && theirs->port_up && theirs->master_guid &&
	       theirs->master_guid != ha->own_guid &&
	       ha_now_us(ha) < ha->role->since_us + foreign_dead_us(ha);
}

static struct role_event elect(struct election *election)
{
	const struct ha *ha = election->ha;
	bool is_heard = peer_is_heard(ha->peer);
	uint64_t master_guid;

	if (is_heard && (peer_is_better(election) || awaits_peers_port(ha))) {
		end_search(election);
		return NO_EVENT;
	}

	enum search_result result = lease_is_current(election->lease) && ha->config->ha_peer
					    ? SEARCH_FOUND_NONE
					    : search_on(election, &master_guid);

	if (result == SEARCH_PASSED_GUARD)
		return (struct role_event){ .type = EVENT_GUARD_PASSED };
	if (result == SEARCH_REFUSED) {
		election->refusal = search_refusal(election->search);
		return (struct role_event){ .type = EVENT_STOP_REQUESTED };
	}
	if (result == SEARCH_FOUND_MASTER && !(is_heard && master_guid == peer_guid(ha->peer)))
		return (struct role_event){ EVENT_MASTER_FOUND, .guid = master_guid };
	if (result == SEARCH_FOUND_NONE && (!is_heard || peer_has_voted_for_us(ha->peer)) &&
	    !awaits_peers_timeout(ha))
		return take_over(ha, ha->role->cause);
	return NO_EVENT;
}

/* The twin says over Ethernet that it is not master. */
static struct role_event stop_following(struct election *election)
{
	const struct ha *ha = election->ha;
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);
	bool has_other_master = theirs->master_guid && theirs->master_guid != ha->own_guid;

	replica_unfollow(ha->replica);
	if (has_other_master || theirs->last_term == LAST_TERM_FENCED)
		lease_give_up(election->lease);
	if (has_other_master && ha->role->last_term != LAST_TERM_SUPERSEDED)
		return (struct role_event){ .type = EVENT_SUPERSEDED };
	/* An old heartbeat must not outweigh what SMInfo has said since. */
	if (ha->role->master_guid == peer_guid(ha->peer) && peer_is_fresh(ha->peer, ha_dead_us(ha)))
		return (struct role_event){ EVENT_MASTER_LOST,
					    .cause = theirs->intent == INTENT_GIVE
							     ? TAKEOVER_HANDOVER
							     : TAKEOVER_CONSENT };
	return NO_EVENT;
}

const char *election_refusal(const struct election *election)
{
	return election->refusal;
}

struct role_event election_step(struct election *election)
{
	const struct ha *ha = election->ha;
	struct role_event event;

	if (role_is_master(ha->role) || ha->role->state == ROLE_STOPPED)
		return NO_EVENT;
	if (peer_is_master(ha->peer))
		return follow_twin(election);
	if (peer_is_heard(ha->peer) && (event = stop_following(election)).type)
		return event;
	if (has_foreign_master(ha))
		return ha->role->state == ROLE_STANDBY && local_port_is_up(ha->port)
			       ? watch_foreign_master(ha)
			       : NO_EVENT;
	if (!is_candidate(ha)) {
		end_search(election);
		return NO_EVENT;
	}
	if (ha->role->state == ROLE_DISCOVERING)
		return elect(election);
	return peer_is_heard(ha->peer) ? NO_EVENT : watch_twin(election);
}
