/* Takes each MAD and frame to its part. Input only records: the next step decides. */
#include "ha/observer.h"
#include "ha/relay.h"
#include "ha/sa_probe.h"
#include "ha/sm_info.h"
#include "ha/twin_private.h"
#include "sm/base/log.h"

LOG_EVENT(mad_malformed, LEVEL_WARNING, 2);
LOG_EVENT(frame_malformed, LEVEL_WARNING, 2);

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
		twin_step_soon(twin);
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
	if (!twin_wake(twin))
		return;

	bool is_recovering = twin->ha.port->is_recovering;

	if (is_recovering)
		twin->stale_arrival = MAX(twin->stale_arrival, packet->arrival);
	if (smp_decode(packet, &smp)) {
		receive_smp(twin, &smp, packet);
	} else if (mgmt_class == CLASS_SA) {
		if (!sa_probe_receive(twin->sa_probe, packet) && !is_recovering &&
		    packet->arrival >= twin->stale_arrival)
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
	if (twin_wake(twin))
		local_port_lose(twin->monitor);
}

void twin_link_opened(struct twin *twin)
{
	if (!twin_wake(twin))
		return;
	twin_lose_stream(twin);
	peer_open(twin->peer);
}

void twin_link_closed(struct twin *twin)
{
	if (!twin_wake(twin))
		return;
	peer_close(twin->peer);
	twin_lose_stream(twin);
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
	twin_step_soon(twin);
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
	if (!twin_wake(twin) || !peer_is_connected(twin->peer))
		return;

	Pb__Frame *frame = pb__frame__unpack(NULL, size, bytes);

	/* A peer that we cannot work with is left to fall silent, so that it redials slowly. */
	if (frame && frame->body_case == PB__FRAME__BODY_HELLO) {
		peer_receive_hello(twin->peer, frame->hello);
		timer_start_within(&twin->tick,
				   ha_shortest_dead_us(&twin->ha) / TICKS_PER_DEAD_TIME);
		twin_step_soon(twin);
	} else if (!frame || (peer_is_greeted(twin->peer) && !dispatch(twin, frame))) {
		log_emit(twin->ha.runtime, &frame_malformed,
			 "the peer sent %zu bytes that make no sense; starting a new stream", size);
		twin_drop_stream(twin);
	}
	pb__frame__free_unpacked(frame, NULL);
	twin_follow_config(twin);
}
