/*
 * Owns the parts of a twin. One step asks each for an event, passes it to role_step, and carries
 * out the actions.
 */
#include "ha/agent_alarms.h"
#include "ha/edit_requests.h"
#include "ha/observer.h"
#include "ha/reconfiguration.h"
#include "ha/relay.h"
#include "ha/sa_probe.h"
#include "ha/sm_info.h"
#include "ha/status.h"
#include "ha/twin_private.h"
#include "sm/base/log.h"

LOG_EVENT(resigned, LEVEL_INFO, 60);
LOG_EVENT(stepped_down, LEVEL_WARNING, 60);

enum {
	/* TCP backs off for minutes on a dead path. A new stream is up as soon as the path is. */
	DEAD_TIMES_BEFORE_REDIAL = 10,
};

static struct heartbeat compose_heartbeat(const struct twin *twin)
{
	const struct role *role = &twin->role;
	const struct leader *leader = master_leader(twin->master);
	struct heartbeat heartbeat = {
		.state = role_sm_state(role),
		.port_up = local_port_is_up(twin->ha.port),
		.master_guid = twin->master ? twin->ha.own_guid : role->master_guid,
		.term = twin_state(twin)->subnet.term,
		.revision = twin_state(twin)->subnet.revision,
		.position = leader ? leader_position(leader) : replica_position(twin->ha.replica),
		.terms_ended = role->terms_ended,
		.intent = handover_intent(twin->handover),
		.pkey_events = twin->pkey_events,
	};

	if (role->is_stopping)
		heartbeat.shutdown = role->state == ROLE_STOPPED ? SHUTDOWN_DONE : SHUTDOWN_BEGUN;
	if (twin->master) {
		heartbeat.master = master_report(twin->master);
	} else {
		heartbeat.last_term = role->last_term;
		heartbeat.standby = election_report(twin->election);
		sa_probe_report(twin->sa_probe, &heartbeat.standby);
	}
	return heartbeat;
}

const char *twin_why_unfit(const struct twin *twin)
{
	struct heartbeat own = compose_heartbeat(twin);

	return status_why_unfit(&twin->ha, &own);
}

/*
 * A port that is not Active shows that no master is at work, whom IsSM could disturb. An SM that
 * has searched without seeing ours may think itself alone, so our own search comes after it.
 */
static void set_is_sm_if_due(struct twin *twin)
{
	const struct ha *ha = &twin->ha;
	bool is_unmanaged = ha->port->read_us && ha->port->info.state != PORT_ACTIVE;

	if (twin->has_set_is_sm ||
	    (ha_needs_guard(ha) && !is_unmanaged && !peer_is_master(ha->peer)))
		return;
	twin->has_set_is_sm = true;
	election_restart_search(twin->election);
	if (twin->setup.is_sm.set)
		twin->setup.is_sm.set(twin->setup.is_sm.context);
}

bool twin_apply(struct twin *twin, struct role_event event)
{
	const struct ha *ha = &twin->ha;
	struct sm_info before = sm_info_of(ha);
	bool was_planned = role_is_handing_over(&twin->role) || twin->role.is_stopping ||
			   event.type == EVENT_READDRESSED;
	unsigned actions = role_step(&twin->role, &event, ha_now_us(ha));
	struct reply_cache *replies =
		actions & DO_BEGIN_TERM ? election_take_replies(twin->election) : NULL;

	if (actions & DO_SEND_HANDOVER)
		sm_table_control(ha->sms, event.guid, SM_CONTROL_HANDOVER, &before);
	if (actions & DO_END_TERM) {
		log_emit(ha->runtime, was_planned ? &resigned : &stepped_down,
			 "we are master no longer, because %s", event.why);
		twin->last_takeover = master_takeover(twin->master);
		g_clear_pointer(&twin->master, master_free);
	}
	if (actions & DO_RESTART_SEARCH)
		election_restart_search(twin->election);
	if (actions & DO_STAND_BY)
		election_stand_by(twin->election);
	if (actions & DO_BEGIN_TERM)
		twin->master = master_new(ha, twin->lease, twin->merge, event.guid, replies);
	if (actions & DO_DRAIN)
		handover_drain(twin->handover);
	set_is_sm_if_due(twin);
	return event.type;
}

void twin_follow_config(struct twin *twin)
{
	if (peer_is_master(twin->peer))
		running_config_prefer_files(twin->running, false);
	if (!twin->master)
		running_config_follow(twin->running, twin_state(twin));
}

/* To the other twin, two stalls with no tick between them are one silence. */
static void check_silence(struct twin *twin, bool has_ticked)
{
	uint64_t now_us = ha_now_us(&twin->ha), dead_us = ha_shortest_dead_us(&twin->ha);
	bool is_overdue = now_us > twin->tick_deadline_us;

	if (is_overdue && twin->master)
		master_note_silence(twin->master, now_us - twin->tick_deadline_us);
	if (is_overdue || has_ticked)
		twin->tick_deadline_us = now_us + dead_us - dead_us / TICKS_PER_DEAD_TIME;
}

static void decide(struct twin *twin, bool is_tick)
{
	const struct ha *ha = &twin->ha;

	if (ha->port->is_recovering)
		return;
	check_silence(twin, false);
	twin_apply(twin, twin->requested);
	twin->requested = NO_EVENT;
	if (twin->master)
		twin_apply(twin, master_step(twin->master, !twin_why_unfit(twin)));
	if (twin->master)
		twin_apply(twin, master_reconfigure(twin->master));
	twin_follow_config(twin);
	twin_apply(twin, handover_step(twin->handover, twin->master, twin_why_unfit(twin)));
	merge_step(twin->merge);
	while (twin_apply(twin, election_step(twin->election)))
		continue;
	sa_probe_step(twin->sa_probe);

	struct heartbeat own = compose_heartbeat(twin);

	/* Until the port has been tried, we would seem unfit and wave the other twin ahead. */
	if (peer_is_greeted(twin->peer) && (ha->port->read_us || ha->port->failures)) {
		own.lease_us = lease_grant(twin->lease, master_leader(twin->master));
		peer_send_heartbeat(twin->peer, own, is_tick);
	}
	check_silence(twin, is_tick);
	relay_step(twin->relay, twin->master, is_tick);
	alarms_update(ha, &twin->alarm_times, twin->master, &own);
	agent_alarms_update(twin->agent_alarms,
			    twin->master || peer_is_master(twin->peer) ? ha_state(ha) : NULL);
	if (twin->master)
		sm_resume(twin_sm(twin));
}

static void poll_own_port(struct twin *twin)
{
	const struct ha *ha = &twin->ha;

	local_port_poll(twin->monitor, m_key_to_try_on_own_port(ha->config, ha_state(ha),
								ha->own_guid, ha->port->failures));
}

static void count_pkey_events(struct twin *twin)
{
	const struct twin_setup *setup = &twin->setup;
	int count =
		setup->pkey_events.take ? setup->pkey_events.take(setup->pkey_events.context) : -1;

	twin->pkey_events.are_counted = count >= 0;
	twin->pkey_events.count += MAX(count, 0);
}

void twin_lose_stream(struct twin *twin)
{
	replica_unfollow(twin->ha.replica);
	merge_lose_stream(twin->merge);
	if (master_leader(twin->master))
		leader_lose_follower(master_leader(twin->master));
	ha_step_within(&twin->ha, 0);
}

void twin_drop_stream(struct twin *twin)
{
	if (!twin->ha.config->ha_peer)
		return;
	peer_drop(twin->peer);
	twin_lose_stream(twin);
}

bool twin_wake(struct twin *twin)
{
	if (twin->observer)
		return false;
	if (twin->fault_ends_us) {
		if (ha_now_us(&twin->ha) < twin->fault_ends_us)
			return false;
		twin->fault_ends_us = 0;
		twin_drop_stream(twin); /* frames have been missed */
	}
	if (local_port_check_stall(twin->monitor)) {
		twin->requested = NO_EVENT;
		relay_discard(twin->relay);
		if (twin->master)
			master_note_stall(twin->master);
		poll_own_port(twin);
	}
	return true;
}

static void on_step(void *twin)
{
	if (twin_wake(twin))
		decide(twin, false);
}

void twin_step_soon(void *context)
{
	ha_step_within(&((struct twin *)context)->ha, 0);
}

static void on_tick(void *context)
{
	struct twin *twin = context;
	const struct ha *ha = &twin->ha;
	const struct peer *peer = twin->peer;

	timer_start(&twin->tick, ha_shortest_dead_us(ha) / TICKS_PER_DEAD_TIME);
	if (!twin_wake(twin))
		return;

	uint64_t alive_us =
		MAX(MAX(peer_received_us(peer), peer_opened_us(peer)), ha->port->resumed_us);

	if (peer_is_connected(peer) &&
	    ha_now_us(ha) > alive_us + DEAD_TIMES_BEFORE_REDIAL * ha_dead_us(ha))
		twin_drop_stream(twin);
	poll_own_port(twin);
	count_pkey_events(twin);
	decide(twin, true);
}

static void on_config_changed(void *context)
{
	struct twin *twin = context;

	if (twin->dead_after_ms != twin->ha.config->ha_dead_after_ms) {
		twin->dead_after_ms = twin->ha.config->ha_dead_after_ms;
		local_port_dead_time_changed(twin->monitor);
		sm_table_config_changed(twin->ha.sms);
		timer_start(&twin->tick, 0);
	}
	peer_config_changed(twin->peer);
	if (twin->master)
		sm_config_changed(twin_sm(twin));
	if (twin->observer)
		observer_config_changed(twin->observer);
	twin_step_soon(twin);
}

struct twin *twin_new(const struct twin_setup *setup)
{
	struct twin *twin = g_new0(struct twin, 1);
	struct runtime *runtime = setup->runtime;

	twin->running =
		running_config_new(runtime, setup->config, setup->stored, on_config_changed, twin);

	const struct config *config = running_config_view(twin->running);

	twin->dead_after_ms = config->ha_dead_after_ms;
	twin->setup = *setup;
	twin->role = (struct role){ ROLE_DISCOVERING, runtime_now_us(runtime),
				    .cause = TAKEOVER_ELECTION };
	twin->peer = peer_new(runtime, config, setup->config, &setup->link, setup->port_guid);
	twin->monitor = local_port_monitor_new(runtime, config, twin_step_soon, twin);
	twin->ha = (struct ha){
		runtime,
		config,
		setup->port_guid,
		&twin->setup.link,
		&twin->role,
		twin->peer,
		local_port_of(twin->monitor),
		replica_new(runtime, &twin->setup.link, &setup->disk, setup->stored),
		sm_table_new(runtime, config, setup->port_guid, twin_step_soon, twin),
		twin->running,
		&twin->step,
	};
	twin->lease = lease_new(&twin->ha);
	twin->merge = merge_new(&twin->ha);
	twin->election = election_new(&twin->ha, twin->lease);
	twin->handover = handover_new(&twin->ha, twin->lease);
	twin->relay = relay_new(&twin->ha);
	twin->sa_probe = sa_probe_new(&twin->ha);
	twin->edit_requests = edit_requests_new(&twin->ha);
	twin->agent_alarms = agent_alarms_new(runtime, config);
	twin->alarm_times.started_us = runtime_now_us(runtime);
	twin->not_ready = g_string_new(NULL);
	timer_init(&twin->tick, runtime, on_tick, twin);
	timer_init(&twin->step, runtime, on_step, twin);
	if (config->observe_only) {
		twin_prefer_files(twin);
		twin->observer = observer_new(runtime, config, setup->port_guid);
		return twin;
	}
	timer_start(&twin->tick, 0);
	reconfiguration_start(&twin->ha);
	set_is_sm_if_due(twin);
	return twin;
}

void twin_free(struct twin *twin)
{
	g_clear_pointer(&twin->observer, observer_free);
	g_clear_pointer(&twin->master, master_free);
	edit_requests_free(twin->edit_requests);
	timer_stop(&twin->tick);
	timer_stop(&twin->step);
	g_string_free(twin->not_ready, TRUE);
	agent_alarms_free(twin->agent_alarms);
	sa_probe_free(twin->sa_probe);
	relay_free(twin->relay);
	handover_free(twin->handover);
	election_free(twin->election);
	merge_free(twin->merge);
	lease_free(twin->lease);
	sm_table_free(twin->ha.sms);
	replica_free(twin->ha.replica);
	local_port_monitor_free(twin->monitor);
	peer_free(twin->peer);
	running_config_free(twin->running);
	g_free(twin);
}

const struct config *twin_config(const struct twin *twin)
{
	return twin->ha.config;
}

bool twin_is_current(const struct twin *twin)
{
	if (!twin->master)
		return lease_is_current(twin->lease);
	return barrier_may_send(subnet_barrier(sm_subnet(twin_sm(twin))), SEND_REPLY);
}

bool twin_has_stopped(const struct twin *twin)
{
	return twin->role.state == ROLE_STOPPED;
}

const char *twin_refusal(const struct twin *twin)
{
	return election_refusal(twin->election);
}

const struct state *twin_state(const struct twin *twin)
{
	return twin->observer ? observer_state(twin->observer) : ha_state(&twin->ha);
}

struct observer *twin_observer(const struct twin *twin)
{
	return twin->observer;
}

struct readers *twin_readers(const struct twin *twin)
{
	if (twin->observer)
		return observer_readers(twin->observer);
	return twin->master ? sm_readers(twin_sm(twin)) : NULL;
}

struct sm *twin_sm(const struct twin *twin)
{
	return twin->master ? master_sm(twin->master) : NULL;
}

void twin_get_status(struct twin *twin, struct twin_status *status)
{
	if (twin->observer) {
		*status = observer_status(twin->observer);
		return;
	}

	struct heartbeat own = compose_heartbeat(twin);

	*status = status_of(&twin->ha, &own, master_leader(twin->master), twin->not_ready);
	status->last_takeover = twin->master ? master_takeover(twin->master) : twin->last_takeover;
	if (twin->fault_ends_us)
		status->not_ready = "a drill is under way";
}
