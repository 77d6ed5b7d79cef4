/*
 * Owns the parts of a twin, and takes each input to its part. Input only records. One step then
 * asks each part for an event, passes it to role_step, and carries out the actions.
 */
#include "ha/agent_alarms.h"
#include "ha/alarms.h"
#include "ha/config_rules.h"
#include "ha/edit_requests.h"
#include "ha/election.h"
#include "ha/handover.h"
#include "ha/observer.h"
#include "ha/reconfiguration.h"
#include "ha/relay.h"
#include "ha/sm_info.h"
#include "ha/status.h"
#include "sm/base/log.h"

LOG_EVENT(resigned, LEVEL_INFO, 60);
LOG_EVENT(stepped_down, LEVEL_WARNING, 60);
LOG_EVENT(mad_malformed, LEVEL_WARNING, 2);
LOG_EVENT(frame_malformed, LEVEL_WARNING, 2);
LOG_EVENT(feigning, LEVEL_INFO, 60);

enum {
	TICKS_PER_DEAD_TIME = 10,
	/* TCP backs off for minutes on a dead path. A new stream is up as soon as the path is. */
	DEAD_TIMES_BEFORE_REDIAL = 10,
};

struct twin {
	struct ha ha;
	struct twin_setup setup;
	struct role role;
	struct running_config *running;
	uint32_t dead_after_ms; /* by which the timers were last set */
	struct peer *peer;
	struct local_port_monitor *monitor;
	struct lease *lease;
	struct merge *merge;
	struct election *election;
	struct handover *handover;
	struct relay *relay;
	struct edit_requests *edit_requests;
	struct master *master;	   /* NULL unless role_is_master */
	struct observer *observer; /* while there is one, no other part ever wakes */

	bool has_set_is_sm;
	struct timer tick, step;
	struct role_event requested;   /* by a Set(SMInfo), for the next step */
	uint64_t fault_ends_us;	       /* zero unless a drill has injected one */
	uint64_t stale_arrival;	       /* MADs from before this one lay waiting through a stall */
	struct takeover last_takeover; /* of the last term that has ended */
	struct pkey_event_count pkey_events;
	struct alarm_times alarm_times;
	struct agent_alarms *agent_alarms;
	GString *not_ready;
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
	}
	return heartbeat;
}

static const char *why_unfit(const struct twin *twin)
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

/* The one way in which the role changes. Returns whether there was an event. */
static bool apply(struct twin *twin, struct role_event event)
{
	const struct ha *ha = &twin->ha;
	struct sm_info before = sm_info_of(ha);
	bool was_planned = role_is_handing_over(&twin->role) || twin->role.is_stopping ||
			   event.type == EVENT_READDRESSED;
	unsigned actions = role_step(&twin->role, &event, ha_now_us(ha));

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
		twin->master = master_new(ha, twin->lease, twin->merge, event.guid);
	if (actions & DO_DRAIN)
		handover_drain(twin->handover);
	set_is_sm_if_due(twin);
	return event.type;
}

static void follow_config(struct twin *twin)
{
	if (peer_is_master(twin->peer))
		running_config_prefer_files(twin->running, false);
	if (!twin->master)
		running_config_follow(twin->running, twin_state(twin));
}

static void decide(struct twin *twin, bool is_tick)
{
	const struct ha *ha = &twin->ha;

	if (ha->port->is_recovering)
		return;
	apply(twin, twin->requested);
	twin->requested = NO_EVENT;
	if (twin->master)
		apply(twin, master_step(twin->master, !why_unfit(twin)));
	if (twin->master)
		apply(twin, master_reconfigure(twin->master));
	follow_config(twin);
	apply(twin, handover_step(twin->handover, twin->master, why_unfit(twin)));
	merge_step(twin->merge);
	while (apply(twin, election_step(twin->election)))
		continue;

	struct heartbeat own = compose_heartbeat(twin);

	/* Until the port has been tried, we would seem unfit and wave the other twin ahead. */
	if (peer_is_greeted(twin->peer) && (ha->port->read_us || ha->port->failures)) {
		own.lease_us = lease_grant(twin->lease, master_leader(twin->master));
		peer_send_heartbeat(twin->peer, own, is_tick);
	}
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

static void lose_stream(struct twin *twin)
{
	replica_unfollow(twin->ha.replica);
	merge_lose_stream(twin->merge);
	if (master_leader(twin->master))
		leader_lose_follower(master_leader(twin->master));
	ha_step_within(&twin->ha, 0);
}

static void drop_stream(struct twin *twin)
{
	if (!twin->ha.config->ha_peer)
		return;
	peer_drop(twin->peer);
	lose_stream(twin);
}

/* Every input passes here first. Returns whether we are there to take it. */
static bool wake(struct twin *twin)
{
	if (twin->observer)
		return false;
	if (twin->fault_ends_us) {
		if (ha_now_us(&twin->ha) < twin->fault_ends_us)
			return false;
		twin->fault_ends_us = 0;
		drop_stream(twin); /* frames have been missed */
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
	if (wake(twin))
		decide(twin, false);
}

static void step_soon(void *context)
{
	ha_step_within(&((struct twin *)context)->ha, 0);
}

static void on_tick(void *context)
{
	struct twin *twin = context;
	const struct ha *ha = &twin->ha;
	const struct peer *peer = twin->peer;

	timer_start(&twin->tick, ha_shortest_dead_us(ha) / TICKS_PER_DEAD_TIME);
	if (!wake(twin))
		return;

	uint64_t alive_us =
		MAX(MAX(peer_heard_us(peer), peer_opened_us(peer)), ha->port->resumed_us);

	if (peer_is_connected(peer) &&
	    ha_now_us(ha) > alive_us + DEAD_TIMES_BEFORE_REDIAL * ha_dead_us(ha))
		drop_stream(twin);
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
	step_soon(twin);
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
	twin->role = (struct role){ ROLE_DISCOVERING, .cause = TAKEOVER_ELECTION };
	twin->peer = peer_new(runtime, config, setup->config, &setup->link, setup->port_guid);
	twin->monitor = local_port_monitor_new(runtime, config, step_soon, twin);
	twin->ha = (struct ha){
		runtime,
		config,
		setup->port_guid,
		&twin->setup.link,
		&twin->role,
		twin->peer,
		local_port_of(twin->monitor),
		replica_new(runtime, &twin->setup.link, &setup->disk, setup->stored),
		sm_table_new(runtime, config, setup->port_guid, step_soon, twin),
		twin->running,
		&twin->step,
	};
	twin->lease = lease_new(&twin->ha);
	twin->merge = merge_new(&twin->ha);
	twin->election = election_new(&twin->ha, twin->lease);
	twin->handover = handover_new(&twin->ha, twin->lease);
	twin->relay = relay_new(&twin->ha);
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

static void receive_response(struct twin *twin, const struct smp *smp, bool timed_out)
{
	if (local_port_receive(twin->monitor, smp, timed_out) || twin->ha.port->is_recovering)
		return;
	if (twin->master && sm_receive_response(twin_sm(twin), smp, timed_out))
		return;
	if (!sm_table_receive(twin->ha.sms, smp, timed_out))
		election_receive(twin->election, smp, timed_out);
}

static void receive_request(struct twin *twin, const struct smp *smp,
			    const struct mad_address *from)
{
	struct sm_info_request asked = sm_info_answer(&twin->ha, smp, from);

	if (asked.event.type)
		twin->requested = asked.event;
	if (asked.handover_from)
		master_note_handover(twin->master, asked.handover_from);
	if (!asked.is_poll)
		step_soon(twin);
	else if (twin->master)
		master_note_poll(twin->master);
}

static void receive_smp(struct twin *twin, const struct smp *smp, const struct mad_packet *packet)
{
	if (!mad_is_request(packet))
		receive_response(twin, smp, packet->timed_out);
	else if (smp->header.method == METHOD_TRAP && twin->master)
		sm_receive_trap(twin_sm(twin), smp, &packet->address); /* it only prompts a Get */
	else if ((smp->header.method == METHOD_GET || smp->header.method == METHOD_SET) &&
		 !twin->ha.port->is_recovering)
		receive_request(twin, smp, &packet->address);
}

void twin_receive_mad(struct twin *twin, const struct mad_packet *packet)
{
	unsigned mgmt_class = packet->length >= MAD_HEADER_SIZE ? mad_class_of(packet) : 0;
	struct smp smp;

	if (twin->observer)
		observer_receive_mad(twin->observer, packet);
	if (!wake(twin))
		return;

	bool is_recovering = twin->ha.port->is_recovering;

	if (is_recovering)
		twin->stale_arrival = MAX(twin->stale_arrival, packet->arrival);
	if (smp_decode(packet, &smp)) {
		receive_smp(twin, &smp, packet);
	} else if (mgmt_class == CLASS_SA) {
		if (!is_recovering && packet->arrival >= twin->stale_arrival)
			relay_take(twin->relay, twin->master, packet);
	} else if (mgmt_class == CLASS_PERFORMANCE) {
		if (twin->master && !is_recovering)
			sm_receive_performance(twin_sm(twin), packet);
	} else {
		log_emit(twin->ha.runtime, &mad_malformed,
			 "dropped a MAD of class 0x%02x and %zu bytes from LID %u", mgmt_class,
			 packet->length, packet->address.lid);
	}
}

void twin_adapter_lost(struct twin *twin)
{
	if (wake(twin))
		local_port_lose(twin->monitor);
}

void twin_link_opened(struct twin *twin)
{
	if (!wake(twin))
		return;
	lose_stream(twin);
	peer_open(twin->peer);
}

void twin_link_closed(struct twin *twin)
{
	if (!wake(twin))
		return;
	peer_close(twin->peer);
	lose_stream(twin);
}

static bool receive_heartbeat(struct twin *twin, const Pb__Heartbeat *heartbeat)
{
	struct leader *leader = master_leader(twin->master);

	if (!peer_receive_heartbeat(twin->peer, heartbeat))
		return false;
	/* A master follows nobody. If it yields, its Follow comes after this on the stream. */
	if (leader && peer_heartbeat(twin->peer)->state == SM_MASTER)
		leader_lose_follower(leader);
	lease_receive(twin->lease, leader);
	step_soon(twin);
	return true;
}

/* Returns whether the frame made sense. One for another role has crossed a change of ours. */
static bool dispatch(struct twin *twin, const Pb__Frame *frame)
{
	struct leader *leader = master_leader(twin->master);
	struct replica *replica = twin->ha.replica;

	if (frame->body_case == PB__FRAME__BODY_HEARTBEAT)
		return receive_heartbeat(twin, frame->heartbeat);
	if (frame->body_case == PB__FRAME__BODY_DIVERGENT_WRITES && twin->master)
		return master_receive_divergent_writes(twin->master, frame->divergent_writes);
	if (frame->body_case == PB__FRAME__BODY_NOTE && twin->setup.peer_said.take)
		twin->setup.peer_said.take(twin->setup.peer_said.context, frame->note.data,
					   frame->note.len);
	else if (frame->body_case == PB__FRAME__BODY_FOLLOW && leader)
		leader_receive_follow(leader, frame->follow);
	else if (frame->body_case == PB__FRAME__BODY_ACK && leader)
		leader_receive_ack(leader, frame->ack);
	else if (frame->body_case == PB__FRAME__BODY_RELAY)
		relay_receive(twin->relay, twin->master, frame->relay);
	else if (frame->body_case == PB__FRAME__BODY_BEGIN)
		replica_receive_begin(replica, frame->begin);
	else if (frame->body_case == PB__FRAME__BODY_BATCH)
		replica_receive_batch(replica, frame->batch);
	else if (frame->body_case == PB__FRAME__BODY_DIGEST)
		replica_receive_digest(replica, frame->digest);
	return true;
}

void twin_receive_frame(struct twin *twin, const uint8_t *bytes, size_t size)
{
	if (!wake(twin) || !peer_is_connected(twin->peer))
		return;

	Pb__Frame *frame = pb__frame__unpack(NULL, size, bytes);

	/* A peer that we cannot work with is left to fall silent, so that it redials slowly. */
	if (frame && frame->body_case == PB__FRAME__BODY_HELLO) {
		peer_receive_hello(twin->peer, frame->hello);
		timer_start_within(&twin->tick,
				   ha_shortest_dead_us(&twin->ha) / TICKS_PER_DEAD_TIME);
		step_soon(twin);
	} else if (!frame || (peer_is_greeted(twin->peer) && !dispatch(twin, frame))) {
		log_emit(twin->ha.runtime, &frame_malformed,
			 "the peer sent %zu bytes that make no sense; starting a new stream", size);
		drop_stream(twin);
	}
	pb__frame__free_unpacked(frame, NULL);
	follow_config(twin);
}

void twin_tell_peer(struct twin *twin, const uint8_t *bytes, size_t size)
{
	ProtobufCBinaryData note = { size, (uint8_t *)bytes };

	if (peer_is_greeted(twin->peer) && !twin->fault_ends_us)
		FRAME_SEND(twin->ha.link, NOTE, note, note);
}

const struct config *twin_config(const struct twin *twin)
{
	return twin->ha.config;
}

void twin_config_changed(struct twin *twin)
{
	running_config_files_changed(twin->running);
	follow_config(twin);
}

char *twin_config_obstacle(const struct twin *twin, const struct config *wanted, bool force)
{
	return twin->observer ? NULL : config_obstacle(&twin->ha, wanted, force);
}

void twin_change_config(struct twin *twin, const struct config_change *change)
{
	master_change_config(twin->master, change);
}

void twin_prefer_files(struct twin *twin)
{
	running_config_prefer_files(twin->running, true);
	follow_config(twin);
}

void twin_hand_over(struct twin *twin, void (*done)(void *context, const char *failure),
		    void *context)
{
	if (twin->observer)
		done(context, OBSERVER_TEXT);
	else
		apply(twin, handover_request(twin->handover, why_unfit(twin), done, context));
}

void twin_edit_partition(struct twin *twin, const struct partition_edit *edit, edit_done *done,
			 void *context)
{
	bool is_sure = wake(twin) && !twin->ha.port->is_recovering;

	edit_requests_take_partition(twin->edit_requests, is_sure ? twin->master : NULL, edit, done,
				     context);
}

void twin_set_drained(struct twin *twin, struct port_id id, bool is_drained, edit_done *done,
		      void *context)
{
	bool is_sure = wake(twin) && !twin->ha.port->is_recovering;

	edit_requests_take_drain(twin->edit_requests, is_sure ? twin->master : NULL, id, is_drained,
				 done, context);
}

bool twin_is_current(const struct twin *twin)
{
	if (!twin->master)
		return lease_is_current(twin->lease);
	return barrier_may_send(subnet_barrier(sm_subnet(twin_sm(twin))), SEND_REPLY);
}

void twin_stop(struct twin *twin)
{
	if (twin->observer)
		twin->role.state = ROLE_STOPPED;
	else
		apply(twin, (struct role_event){ .type = EVENT_STOP_REQUESTED });
	step_soon(twin);
}

bool twin_has_stopped(const struct twin *twin)
{
	return twin->role.state == ROLE_STOPPED;
}

const char *twin_refusal(const struct twin *twin)
{
	return election_refusal(twin->election);
}

void twin_inject_fault(struct twin *twin, enum injected_fault fault, uint64_t duration_us)
{
	log_emit(twin->ha.runtime, &feigning, "drill: acting as if %s for %" PRIu64 " ms",
		 fault == INJECT_CRASH ? "crashed" : "hung", duration_us / US_PER_MS);
	twin->fault_ends_us = ha_now_us(&twin->ha) + duration_us;
	if (fault == INJECT_CRASH) {
		apply(twin,
		      (struct role_event){ EVENT_DEPOSED, .why = "a drill has us play dead" });
		replica_set_position(twin->ha.replica, (struct position){ 0 });
		drop_stream(twin);
	} else if (twin->master) {
		master_note_stall(twin->master);
	}
}

bool twin_flush_disk(struct twin *twin)
{
	return replica_flush_disk(twin->ha.replica);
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
