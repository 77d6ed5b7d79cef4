/* Being master: the SM, its leader, the answers to its three questions, and when to stop. */
#include "ha/twin_private.h"
#include "replication/divergent_writes.h"
#include "sm/base/alarm.h"
#include "sm/base/log.h"

LOG_EVENT(became_master, LEVEL_INFO, 60);
LOG_EVENT(resigned, LEVEL_INFO, 60);
LOG_EVENT(stepped_down, LEVEL_WARNING, 60);

/* A switch that is silent for so long has most likely taken no fence either. */
#define SWITCH_PATIENCE_US (2 * US_PER_S)

struct reign {
	struct sm *sm;
	struct leader *leader;
	struct change_sink observer;
	GArray *managers; /* struct sm_info, for the SA */
	uint64_t since_us;

	/* A reading of our port can show a fence only if it is later than our own claim. */
	uint16_t claimed_lid;
	uint64_t claimed_us;
	uint8_t port_state;
	uint64_t next_switch_check_us;

	uint32_t audited_reigns; /* of the other twin's, those whose writes we have seen to */
	uint64_t lease_ends_us;	 /* when the twin that we replaced may go on without us */
	uint64_t wary_until_us;	 /* after a stall */
	uint64_t witness; /* the twin's incarnation in that stall, until it has spoken since */
};

static const char *const cause_stories[] = {
	[TAKEOVER_ELECTION] = "the fabric has no master",
	[TAKEOVER_CRASH] = "the master has gone from both networks",
	[TAKEOVER_SILENCE] = "the master has fallen silent on both networks",
	[TAKEOVER_CONSENT] = "the master has stepped down",
	[TAKEOVER_HANDOVER] = "the master has handed over",
	[TAKEOVER_SPLIT] = "the fabric has split, and the master is in another part",
	[TAKEOVER_FOREIGN] = "another subnet manager has handed over",
};

struct sm *twin_sm(const struct twin *twin)
{
	return twin->reign ? twin->reign->sm : NULL;
}

struct leader *reign_leader(const struct twin *twin)
{
	return twin->reign ? twin->reign->leader : NULL;
}

uint64_t reign_since_us(const struct twin *twin)
{
	return twin->reign->since_us;
}

static bool is_fenced(const struct twin *twin)
{
	const struct reign *reign = twin->reign;
	const struct guard *guard = twin->guard;

	return reign->claimed_lid && reign->claimed_lid == twin_state(twin)->subnet.sm_lid &&
	       guard->read_us > reign->claimed_us &&
	       (guard->port.lid != reign->claimed_lid || guard->port.sm_lid != reign->claimed_lid);
}

static bool peer_vouches(const struct twin *twin)
{
	return peer_is_fresh(twin->peer, twin_dead_us(twin) / 2) &&
	       twin->peer->said.role != SM_MASTER;
}

static bool may_send(void *context, enum send_kind kind)
{
	const struct twin *twin = context;

	if (twin->injected_fault || twin->guard->is_recovering || is_fenced(twin))
		return false;
	if (kind == SEND_SET && (twin->rivals.hold_sets || handover_is_leaving(twin)))
		return false;
	/* A fence can be lost, so just after a stall our port's word is not enough. */
	if (kind == SEND_SET && twin->reign->wary_until_us)
		return peer_vouches(twin);
	return guard_is_fresh(twin->guard) || peer_vouches(twin);
}

static bool may_have_successor(const struct twin *twin)
{
	return twin_other_guid(twin) && peer_is_unaccounted_for(twin->peer);
}

/* A successor stays quiet only if it fenced us before our promise ended, so look after that. */
static bool is_unfenced_since(const struct twin *twin, uint64_t promise_ended_us)
{
	if (!may_have_successor(twin) || promise_ended_us <= twin->reign->since_us)
		return true;
	return twin->guard->read_us >= promise_ended_us &&
	       (sm_home_switch_is_ours_since(twin->reign->sm, promise_ended_us) ||
		twin_now_us(twin) >= promise_ended_us + SWITCH_PATIENCE_US);
}

static bool is_committed(void *context, uint64_t serial)
{
	struct leader *leader = reign_leader(context);

	if (!leader)
		return true;
	if (!may_send(context, SEND_REPLY))
		return false;
	if (leader_is_committed(leader, serial))
		return true;
	if (twin_now_us(context) >= leader_promised_until_us(leader) &&
	    is_unfenced_since(context, leader_promised_until_us(leader)))
		leader_commit_alone(leader, serial);
	else
		leader_flush(leader, serial);
	return leader_is_committed(leader, serial);
}

static enum id_parity id_parity(void *context)
{
	const struct twin *twin = context;

	if (!twin->has_been_in_sync || twin->peer->said.is_gone ||
	    (leader_has_follower(twin->reign->leader) &&
	     peer_is_fresh(twin->peer, twin_dead_us(twin) / 2)))
		return IDS_DENSE;
	return twin->guid < twin->peer->guid ? IDS_EVEN : IDS_ODD;
}

static void on_committed(void *context)
{
	struct twin *twin = context;

	sm_resume(twin->reign->sm);
	if (handover_is_leaving(twin))
		twin_step_within(twin, 0);
}

static void on_discovered(void *context)
{
	rivals_call_roll(context);
}

static void on_port_changed(void *context, uint64_t guid)
{
	struct twin *twin = context;

	roll_ask(twin->roll, guid, twin_dead_us(twin) / 10);
}

static void note_change(void *context, const struct change *change)
{
	struct twin *twin = context;

	divergent_writes_note(twin->divergent_writes, twin_state(twin), change);
}

static void list_managers(struct twin *twin)
{
	GArray *managers = twin->reign->managers;
	struct sm_info own = sm_info_of(twin);

	g_array_set_size(managers, 0);
	g_array_append_val(managers, own);
	EACH_MANAGER(manager, twin->roll)
	{
		struct sm_info info = manager->info;

		if (manager->guid == twin->peer->guid && peer_is_heard(twin->peer))
			info = (struct sm_info){ manager->guid, own.sm_key, info.activity,
						 twin->peer->priority, twin->peer->said.role };
		else if (manager_state(manager) == SM_NOT_ACTIVE)
			continue;
		g_array_append_val(managers, info);
	}
}

static void open_leader(struct twin *twin)
{
	struct reign *reign = twin->reign;
	struct state *state = replica_state(twin->replica);

	reign->leader = leader_new(&(struct leader_setup){
		twin->runtime, &twin->setup.link, state, replica_position(twin->replica),
		MAX(twin->lease.promised_until_us, twin->lease.inherited_until_us), on_committed,
		twin });
	if (!twin->divergent_writes)
		twin->divergent_writes = divergent_writes_new();
	reign->observer = (struct change_sink){ note_change, twin };
	state_observe(state, &reign->observer);
}

void reign_begin(struct twin *twin, enum takeover_cause cause)
{
	struct reign *reign = g_new0(struct reign, 1);
	struct inheritance inheritance = {
		.is_current = twin_is_current(twin) && cause != TAKEOVER_SPLIT &&
			      cause != TAKEOVER_FOREIGN,
		.is_planned = cause == TAKEOVER_HANDOVER,
		.is_first = !twin->election.has_known_master,
		.is_heir = twin->election.has_known_master || twin->guard->port.sm_lid,
		.standby_guid = twin_other_guid(twin),
	};

	reign->since_us = twin_now_us(twin);
	reign->managers = g_array_new(FALSE, FALSE, sizeof(struct sm_info));
	reign->port_state = twin->guard->port.state;
	reign->audited_reigns = twin->peer->reigns_ended;
	if (inheritance.is_current && twin->config->ha_peer)
		reign->lease_ends_us = MAX(twin->lease.held_until_us, reign->since_us);
	twin->has_been_in_sync |= twin->config->ha_peer && replica_position(twin->replica).epoch;
	twin->wrote_epoch = twin->was_fenced = false;
	election_stand_by(twin, twin->guid);
	lease_give_up(twin);
	replica_lead(twin->replica);
	rivals_reset(twin);
	twin->reign = reign;
	list_managers(twin);
	if (twin->config->ha_peer)
		open_leader(twin);
	reign->sm = sm_new(&(struct sm_setup){ twin->runtime,
					       twin->config,
					       replica_state(twin->replica),
					       twin->guid,
					       reign->managers,
					       { twin, may_send, is_committed, id_parity },
					       { twin, on_discovered, on_port_changed },
					       inheritance });
	twin->last_takeover = (struct takeover){
		cause, sm_is_warm(reign->sm) && twin->config->ha_reregister != REREGISTER_ALWAYS,
		reign->since_us
	};
	log_emit(twin->runtime, &became_master, "we are master, because %s; %s",
		 cause_stories[cause],
		 twin->last_takeover.quiet ? "our replica is current, so no host need reregister"
					   : "every port will be told to reregister");
	if (cause == TAKEOVER_HANDOVER)
		rivals_note_handover(twin, twin->peer->guid);
}

void reign_end(struct twin *twin, bool is_last_word, const char *why)
{
	struct reign *reign = twin->reign;

	if (why)
		log_emit(twin->runtime,
			 handover_is_leaving(twin) || twin->handover.is_stopping ? &resigned
										 : &stepped_down,
			 "we are master no longer, because %s", why);
	sm_free(reign->sm);
	if (reign->leader) {
		state_unobserve(replica_state(twin->replica), &reign->observer);
		divergent_writes_prune(twin->divergent_writes, leader_acknowledged(reign->leader),
				       leader_committed_alone(reign->leader));
		replica_set_position(twin->replica, leader_position(reign->leader));
		leader_free(reign->leader);
	}
	g_array_unref(reign->managers);
	g_clear_pointer(&twin->reign, g_free);
	twin->wrote_epoch = is_last_word;
	twin->reigns_ended++;
	rivals_reset(twin);
	alarm_clear_scope(twin->runtime, ALARM_FABRIC);
	election_look_for_master(twin, TAKEOVER_ELECTION);
}

void reign_note_successor(struct twin *twin)
{
	twin->wrote_epoch = twin->was_fenced = false;
	if (twin->divergent_writes && twin_peer_is_master(twin)) {
		divergent_writes_send(twin->divergent_writes, twin_state(twin), &twin->setup.link);
		g_clear_pointer(&twin->divergent_writes, divergent_writes_free);
	}
}

void reign_note_stall(struct twin *twin, uint64_t stalled_us)
{
	struct reign *reign = twin->reign;
	/* The peer counts its silence from our last tick, which may be older than the stall. */
	bool may_be_replaced = twin->peer->guid && stalled_us >= twin_dead_us(twin) * 8 / 10;

	sm_discard_unanswered(reign->sm);
	if (may_be_replaced && twin->peer->said.role != SM_MASTER)
		reign->wary_until_us = twin_now_us(twin) + twin_dead_us(twin);
	if (may_be_replaced && !twin->peer->said.is_gone && !reign->witness)
		reign->witness = twin->peer->incarnation;
	/* Our port does not name us yet, so a fence would not show on it. */
	if (may_be_replaced && !reign->claimed_lid)
		reign_end(twin, false, "we stalled in mid-takeover, and may have been replaced");
	else if (may_be_replaced)
		sm_audit_after_rival(reign->sm,
				     "the other twin may have been master while we stood still");
}

static void watch_own_port(struct twin *twin)
{
	struct reign *reign = twin->reign;
	uint8_t state = twin->guard->port.state;

	if (reign->claimed_lid != sm_claimed_lid(reign->sm)) {
		reign->claimed_lid = sm_claimed_lid(reign->sm);
		reign->claimed_us = twin_now_us(twin);
	}
	/* A link that drops and returns between two readings. No trap can reach us to say so. */
	if (state == PORT_INIT && reign->port_state > PORT_INIT)
		sm_sweep(reign->sm, SWEEP_HEAVY, "our own link has been reset");
	reign->port_state = state;
}

static void watch_home_switch(struct twin *twin)
{
	if (!may_have_successor(twin) || twin_now_us(twin) < twin->reign->next_switch_check_us)
		return;
	twin->reign->next_switch_check_us = twin_now_us(twin) + twin_dead_us(twin) / 4;
	sm_check_home_switch(twin->reign->sm);
}

/* A twin that has yielded is harmless only while we hear it say so. */
static void watch_lease(struct twin *twin)
{
	struct reign *reign = twin->reign;
	uint64_t now_us = twin_now_us(twin);

	if (!reign->lease_ends_us || twin->peer->said.is_gone) {
		reign->lease_ends_us = 0;
	} else if (peer_is_heard(twin->peer) && !twin_peer_is_master(twin)) {
		reign->lease_ends_us = MAX(reign->lease_ends_us, now_us + twin_dead_us(twin));
	} else if (now_us >= reign->lease_ends_us) {
		reign->lease_ends_us = 0;
		sm_lease_ended(reign->sm);
	}
}

static void watch_peer(struct twin *twin)
{
	struct reign *reign = twin->reign;
	const struct peer *peer = twin->peer;

	if (!peer_is_heard(peer))
		return;
	/* If it was master meanwhile, what it granted has died with it. */
	if (reign->witness && reign->witness != peer->incarnation)
		sm_reregister_all(reign->sm, "the other twin has restarted since we stood still, "
					     "and every port must reregister");
	if (reign->witness != peer->incarnation || peer->said.echo_us > twin->guard->resumed_us)
		reign->witness = 0;
	twin->has_been_in_sync |= leader_has_follower(reign->leader);
	if (peer->guid != twin_state(twin)->subnet.standby_guid)
		sm_set_standby(reign->sm, peer->guid);
	if (peer->reigns_ended != reign->audited_reigns) {
		reign->audited_reigns = peer->reigns_ended;
		sm_audit_after_rival(reign->sm,
				     "the other twin may have been master since we took over");
	}
}

static void obey_fence(struct twin *twin, const char *why)
{
	reign_end(twin, false, why);
	twin->was_fenced = true;
}

void reign_step(struct twin *twin)
{
	watch_own_port(twin);
	if (twin_now_us(twin) >= twin->reign->wary_until_us)
		twin->reign->wary_until_us = 0;
	if (is_fenced(twin)) {
		obey_fence(twin, "another master has written its own LID to our port");
	} else if (sm_home_switch_names_another(twin->reign->sm)) {
		obey_fence(twin, "another master has taken over the switch next to us");
	} else if (!guard_port_is_up(twin->guard)) {
		reign_end(twin, true, "our port is down");
	} else if (twin->reign->wary_until_us && twin_peer_is_master(twin)) {
		reign_end(twin, false, "the other twin took over while we stood still");
	} else {
		watch_home_switch(twin);
		watch_lease(twin);
		watch_peer(twin);
		list_managers(twin);
	}
}
