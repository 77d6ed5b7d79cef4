/* A twin's life, its clock, and the way from each input to the part that takes it. */
#include "ha/scout.h"
#include "ha/twin_private.h"
#include "replication/codec.h"
#include "replication/divergent_writes.h"
#include "sm/base/log.h"

#include <string.h>

LOG_EVENT(mad_malformed, LEVEL_WARNING, 2);
LOG_EVENT(frame_malformed, LEVEL_WARNING, 2);
LOG_EVENT(feigning, LEVEL_INFO, 60);

#define GREETING_PATIENCE_US (2 * US_PER_S)

enum {
	TICKS_PER_DEAD_TIME = 10,
	/* TCP backs off for minutes on a dead path. A new stream is up as soon as the path is. */
	DEAD_TIMES_BEFORE_REDIAL = 10,
};

enum sm_state twin_role(const struct twin *twin)
{
	if (twin->reign)
		return SM_MASTER;
	if (twin->election.is_disabled)
		return SM_NOT_ACTIVE;
	return twin->election.master_guid || handover_is_leaving(twin) ? SM_STANDBY
								       : SM_DISCOVERING;
}

uint64_t twin_other_guid(const struct twin *twin)
{
	const struct subnet_record *subnet = &twin_state(twin)->subnet;

	if (twin->peer->guid || !twin->config->ha_peer)
		return twin->peer->guid;
	return subnet->master_guid == twin->guid ? subnet->standby_guid : subnet->master_guid;
}

bool twin_trusts(const struct twin *twin, const struct sm_info *info)
{
	return info->guid == twin_other_guid(twin) || !twin->config->sm_key ||
	       info->sm_key == twin->config->sm_key;
}

bool twin_may_be(const struct twin *twin, const struct manager *manager)
{
	return manager->guid == twin_other_guid(twin) ||
	       (twin->config->ha_peer && !peer_is_heard(twin->peer) &&
		twin_now_us(twin) < manager->listed_us + GREETING_PATIENCE_US);
}

static void read_own_port(struct twin *twin)
{
	const struct state *state = twin_state(twin);
	uint64_t m_key = m_key_to_try(twin->config, state, state_port_by_guid(state, twin->guid),
				      twin->guard->failures);

	guard_read_port(twin->guard, m_key);
}

static void lose_stream(struct twin *twin)
{
	replica_unfollow(twin->replica);
	if (reign_leader(twin))
		leader_lose_follower(reign_leader(twin));
	twin_step_within(twin, 0);
}

static void drop_stream(struct twin *twin)
{
	peer_drop(twin->peer);
	lose_stream(twin);
}

/* Every input passes here first. Returns whether we are there to take it. */
static bool wake(struct twin *twin)
{
	if (twin->injected_fault && twin_now_us(twin) < twin->fault_ends_us)
		return false;
	/* Frames have been missed. */
	if (twin->injected_fault && twin->config->ha_peer)
		drop_stream(twin);
	twin->injected_fault = INJECT_NOTHING;

	uint64_t stalled_us = guard_wake(twin->guard);

	if (stalled_us) {
		relay_discard(twin);
		if (twin->reign)
			reign_note_stall(twin, stalled_us);
		read_own_port(twin);
	}
	return true;
}

static void decide(struct twin *twin, bool is_tick)
{
	if (twin->guard->is_recovering)
		return;
	if (twin->reign)
		reign_step(twin);
	if (twin->reign)
		rivals_step(twin);
	handover_step(twin);
	if (!twin->reign)
		election_step(twin);
	heartbeat_send(twin, is_tick);
	relay_release(twin);
	alarms_update(twin);
	if (twin->reign)
		sm_resume(twin_sm(twin));
}

static void on_step(void *context)
{
	if (wake(context))
		decide(context, false);
}

void twin_step_within(struct twin *twin, uint64_t delay_us)
{
	timer_start_within(&twin->step, delay_us);
}

static void step_soon(void *context)
{
	twin_step_within(context, 0);
}

static void on_tick(void *context)
{
	struct twin *twin = context;
	const struct peer *peer = twin->peer;
	uint64_t dead_us = twin_dead_us(twin);

	if (peer->dead_after_ms >= TICKS_PER_DEAD_TIME)
		dead_us = MIN(dead_us, peer->dead_after_ms * US_PER_MS);
	timer_start(&twin->tick, dead_us / TICKS_PER_DEAD_TIME);
	if (!wake(twin))
		return;
	if (peer->is_open &&
	    twin_now_us(twin) > MAX(MAX(peer->heard_us, peer->opened_us), twin->guard->resumed_us) +
					DEAD_TIMES_BEFORE_REDIAL * twin_dead_us(twin))
		drop_stream(twin);
	twin->relay.sent_this_tick = 0;
	read_own_port(twin);
	decide(twin, true);
}

struct twin *twin_new(const struct twin_setup *setup)
{
	struct twin *twin = g_new(struct twin, 1);
	struct runtime *runtime = setup->runtime;

	*twin = (struct twin){ runtime, setup->config, *setup, setup->port_guid,
			       .started_us = runtime_now_us(runtime) };
	twin->replica = replica_new(runtime, &twin->setup.link, &setup->disk, setup->stored);
	twin->peer = peer_new(runtime, setup->config, &setup->link, twin->guid);
	twin->guard = guard_new(runtime, setup->config, step_soon, twin);
	twin->roll = roll_new(runtime, setup->config, twin->guid, step_soon, twin);
	timer_init(&twin->tick, runtime, on_tick, twin);
	timer_init(&twin->step, runtime, on_step, twin);
	timer_start(&twin->tick, 0);
	lease_inherit(twin);
	election_look_for_master(twin, TAKEOVER_ELECTION);
	return twin;
}

void twin_free(struct twin *twin)
{
	if (twin->reign)
		reign_end(twin, false, NULL);
	g_clear_pointer(&twin->divergent_writes, divergent_writes_free);
	search_end(twin);
	handover_clear(twin);
	relay_discard(twin);
	timer_stop(&twin->tick);
	timer_stop(&twin->step);
	roll_free(twin->roll);
	guard_free(twin->guard);
	peer_free(twin->peer);
	replica_free(twin->replica);
	g_free(twin);
}

static void receive_response(struct twin *twin, const struct smp *smp, bool timed_out)
{
	if (guard_receive(twin->guard, smp, timed_out) || twin->guard->is_recovering)
		return;
	if (twin->reign && sm_receive_response(twin_sm(twin), smp, timed_out))
		return;
	if (!roll_receive(twin->roll, smp, timed_out) && twin->election.scout)
		scout_receive(twin->election.scout, smp, timed_out);
}

static void receive_smp(struct twin *twin, const struct mad_packet *packet)
{
	struct smp smp;

	if (packet->timed_out) {
		smp = (struct smp){ 0 };
		wire_decode(&mad_header_layout, packet->bytes, &smp.header);
	} else {
		wire_decode(&smp_layout, packet->bytes, &smp);
	}
	if (packet->timed_out || smp.header.method & METHOD_RESPONSE)
		receive_response(twin, &smp, packet->timed_out);
	else if (twin->guard->is_recovering)
		return;
	else if (smp.header.method == METHOD_GET || smp.header.method == METHOD_SET)
		sm_info_answer(twin, &smp, &packet->address);
	else if (smp.header.method == METHOD_TRAP && twin->reign)
		sm_receive_trap(twin_sm(twin), &smp, &packet->address);
}

void twin_receive_mad(struct twin *twin, const struct mad_packet *packet)
{
	unsigned mgmt_class = packet->length >= MAD_HEADER_SIZE ? mad_class_of(packet) : 0;

	if (!wake(twin))
		return;
	if (twin->guard->is_recovering)
		twin->stale_arrival = MAX(twin->stale_arrival, packet->arrival);
	if (class_is_smp(mgmt_class) && (packet->timed_out || packet->length >= MAD_SIZE)) {
		receive_smp(twin, packet);
	} else if (mgmt_class == CLASS_SA) {
		if (!twin->guard->is_recovering && packet->arrival >= twin->stale_arrival)
			relay_take(twin, packet);
	} else if (mgmt_class == CLASS_PERFORMANCE) {
		if (twin->reign && !twin->guard->is_recovering)
			sm_receive_performance(twin_sm(twin), packet);
	} else {
		log_emit(twin->runtime, &mad_malformed,
			 "dropped a MAD of class 0x%02x and %zu bytes from LID %u", mgmt_class,
			 packet->length, packet->address.lid);
	}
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

static void adopt(void *context, const struct change *change)
{
	sm_adopt(context, change);
}

static bool receive_heartbeat(struct twin *twin, const Pb__Heartbeat *heartbeat)
{
	if (!peer_receive_heartbeat(twin->peer, heartbeat))
		return false;
	/* Not left to the step: by then it may have yielded and asked to follow. */
	if (heartbeat->role == SM_MASTER && reign_leader(twin))
		leader_lose_follower(reign_leader(twin));
	heartbeat_take_lease(twin);
	twin_step_within(twin, 0);
	return true;
}

/* Returns whether the frame made sense. One for another role has crossed a change of ours. */
static bool dispatch(struct twin *twin, const Pb__Frame *frame)
{
	struct leader *leader = reign_leader(twin);

	if (frame->body_case == PB__FRAME__BODY_HEARTBEAT)
		return receive_heartbeat(twin, frame->heartbeat);
	if (frame->body_case == PB__FRAME__BODY_DIVERGENT_WRITES && twin->reign)
		return codec_decode(frame->divergent_writes.data, frame->divergent_writes.len,
				    &(struct change_sink){ adopt, twin_sm(twin) }) >= 0;
	if (frame->body_case == PB__FRAME__BODY_NOTE && twin->setup.peer_said.take)
		twin->setup.peer_said.take(twin->setup.peer_said.context, frame->note.data,
					   frame->note.len);
	else if (frame->body_case == PB__FRAME__BODY_FOLLOW && leader)
		leader_receive_follow(leader, frame->follow);
	else if (frame->body_case == PB__FRAME__BODY_ACK && leader)
		leader_receive_ack(leader, frame->ack);
	else if (frame->body_case == PB__FRAME__BODY_RELAY)
		relay_receive(twin, frame->relay);
	else if (frame->body_case == PB__FRAME__BODY_BEGIN)
		replica_receive_begin(twin->replica, frame->begin);
	else if (frame->body_case == PB__FRAME__BODY_BATCH)
		replica_receive_batch(twin->replica, frame->batch);
	else if (frame->body_case == PB__FRAME__BODY_DIGEST)
		replica_receive_digest(twin->replica, frame->digest);
	return true;
}

void twin_receive_frame(struct twin *twin, const uint8_t *bytes, size_t size)
{
	if (!wake(twin) || !twin->peer->is_open)
		return;

	Pb__Frame *frame = pb__frame__unpack(NULL, size, bytes);

	/* A peer that we cannot work with is left to fall silent, so that it redials slowly. */
	if (frame && frame->body_case == PB__FRAME__BODY_HELLO) {
		peer_receive_hello(twin->peer, frame->hello);
		twin_step_within(twin, 0);
	} else if (!frame || (twin->peer->is_greeted && !dispatch(twin, frame))) {
		log_emit(twin->runtime, &frame_malformed,
			 "the peer sent %zu bytes that make no sense; starting a new stream", size);
		drop_stream(twin);
	}
	pb__frame__free_unpacked(frame, NULL);
}

void twin_tell_peer(struct twin *twin, const uint8_t *bytes, size_t size)
{
	ProtobufCBinaryData note = { size, (uint8_t *)bytes };

	if (twin->peer->is_greeted && !twin->injected_fault)
		FRAME_SEND(&twin->setup.link, NOTE, note, note);
}

void twin_config_changed(struct twin *twin)
{
	peer_config_changed(twin->peer);
	if (twin->reign)
		sm_config_changed(twin_sm(twin));
	twin_step_within(twin, 0);
}

void twin_inject_fault(struct twin *twin, enum injected_fault injected_fault, uint64_t duration_us)
{
	log_emit(twin->runtime, &feigning, "drill: acting as if %s for %" PRIu64 " ms",
		 injected_fault == INJECT_CRASH ? "crashed" : "hung", duration_us / US_PER_MS);
	twin->injected_fault = injected_fault;
	twin->fault_ends_us = twin_now_us(twin) + duration_us;
	if (injected_fault != INJECT_CRASH)
		return;
	if (twin->reign)
		reign_end(twin, false, "a drill has us play dead");
	replica_set_position(twin->replica, (struct position){ 0 });
	if (twin->config->ha_peer)
		drop_stream(twin);
}

bool twin_flush_disk(struct twin *twin)
{
	return replica_flush_disk(twin->replica);
}

const struct state *twin_state(const struct twin *twin)
{
	return replica_state(twin->replica);
}
