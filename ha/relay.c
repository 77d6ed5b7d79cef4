#include "ha/relay.h"

#include "sm/base/counter.h"

#include <string.h>

COUNTER(sa_relayed, "SA requests that reached the standby and were passed on to the master.");
COUNTER(sa_unrelayed, "SA requests that reached the standby and were dropped.");

enum {
	MAX_HELD = 8192,
	MAX_PER_TICK = 2048, /* so that heartbeats do not queue behind a flood */
	MAX_SIZE = 4 * MAD_SIZE,
};

struct relay {
	const struct ha *ha;
	GQueue held;
	unsigned sent_this_tick;
};

struct held_request {
	struct mad_address address;
	size_t length;
	uint8_t bytes[];
};

struct relay *relay_new(const struct ha *ha)
{
	struct relay *relay = g_new(struct relay, 1);

	*relay = (struct relay){ .ha = ha };
	return relay;
}

void relay_discard(struct relay *relay)
{
	g_queue_clear_full(&relay->held, g_free);
}

void relay_free(struct relay *relay)
{
	relay_discard(relay);
	g_free(relay);
}

static const struct endport *own_endport(const struct ha *ha)
{
	return state_endport(ha_state(ha), ha->own_guid);
}

/* A P_Key's index means nothing on another port, so the key itself is sent. */
static void pass_on(const struct ha *ha, const struct mad_packet *packet)
{
	const struct mad_address *from = &packet->address;
	const struct endport *own = own_endport(ha);
	Pb__Relay frame = { MESSAGE(relay),
			    .mad = { packet->length, (uint8_t *)packet->bytes },
			    .lid = from->lid,
			    .qpn = from->qpn,
			    .sl = from->sl,
			    .pkey = own ? endport_pkey(own, from->pkey_index) : 0,
			    .has_grh = from->has_grh,
			    .gid_prefix = from->gid.prefix,
			    .gid_guid = from->gid.guid,
			    .gid_index = from->gid_index,
			    .hop_limit = from->hop_limit,
			    .traffic_class = from->traffic_class,
			    .flow_label = from->flow_label };

	counter_add(ha->runtime, &sa_relayed, 1);
	FRAME_SEND(ha->link, RELAY, relay, &frame);
}

/*
 * A request that has lain in a stream that stood still would undo what its sender has done since.
 * One from a part of the fabric that we have not taken in bears a LID that may be another port's.
 */
static bool can_trust_relay(const struct ha *ha)
{
	const struct endport *theirs = state_endport(ha_state(ha), peer_guid(ha->peer));

	return peer_is_fresh(ha->peer, ha_dead_us(ha)) && theirs && theirs->record.in_service;
}

static void hold(struct relay *relay, const struct mad_packet *packet)
{
	struct held_request *held = g_malloc(sizeof *held + packet->length);

	*held = (struct held_request){ packet->address, packet->length };
	memcpy(held->bytes, packet->bytes, packet->length);
	g_queue_push_tail(&relay->held, held);
}

static bool can_pass_on(const struct ha *ha, const struct mad_packet *packet)
{
	/* A request from master_sm_lid, old or new, would be taken for the master's own. */
	return packet->length <= MAX_SIZE && packet->address.lid != ha->config->master_sm_lid &&
	       state_lid_holder(ha_state(ha), packet->address.lid);
}

static void serve(struct relay *relay, struct master *master, const struct mad_packet *packet)
{
	const struct ha *ha = relay->ha;

	if (master)
		master_receive_sa(master, packet);
	else if (can_pass_on(ha, packet) && peer_is_master(ha->peer) &&
		 relay->sent_this_tick++ < MAX_PER_TICK)
		pass_on(ha, packet);
	else
		counter_add(ha->runtime, &sa_unrelayed, 1);
}

/* We are handing over, or the twin has yielded to us and our next step takes over. */
static bool is_between_masters(const struct ha *ha)
{
	return role_is_handing_over(ha->role) ||
	       (!role_is_master(ha->role) && peer_denies_being_master(ha->peer) &&
		peer_heartbeat(ha->peer)->intent == INTENT_GIVE);
}

void relay_take(struct relay *relay, struct master *master, const struct mad_packet *packet)
{
	if (!mad_is_request(packet)) {
		if (master)
			master_receive_sa(master, packet);
	} else if (!is_between_masters(relay->ha) && !relay->held.length) {
		serve(relay, master, packet);
	} else if (can_pass_on(relay->ha, packet) && relay->held.length < MAX_HELD) {
		hold(relay, packet);
	} else {
		counter_add(relay->ha->runtime, &sa_unrelayed, 1);
	}
}

void relay_receive(struct relay *relay, struct master *master, const Pb__Relay *frame)
{
	const struct ha *ha = relay->ha;
	const struct endport *own = own_endport(ha);
	int pkey_index = own && frame->pkey ? endport_pkey_index(own, frame->pkey) : 0;
	struct mad_packet packet = { { .lid = frame->lid,
				       .qpn = frame->qpn,
				       .sl = frame->sl,
				       .pkey_index = MAX(pkey_index, 0),
				       .has_grh = frame->has_grh,
				       .gid_index = frame->gid_index,
				       .hop_limit = frame->hop_limit,
				       .traffic_class = frame->traffic_class,
				       .flow_label = frame->flow_label,
				       .gid = { frame->gid_prefix, frame->gid_guid } },
				     frame->mad.data,
				     .length = frame->mad.len };

	if (ha->port->is_recovering || packet.length < MAD_HEADER_SIZE)
		return;
	/* One that has crossed our yielding is held, and goes back once the sender is master. */
	if (!(master || role_is_handing_over(ha->role)) || !can_trust_relay(ha)) {
		counter_add(ha->runtime, &sa_unrelayed, 1);
		return;
	}
	if (master)
		master_note_unmoved(master, packet.address.lid);
	relay_take(relay, master, &packet);
}

void relay_step(struct relay *relay, struct master *master, bool is_tick)
{
	if (is_tick)
		relay->sent_this_tick = 0;
	while (relay->held.length && !is_between_masters(relay->ha) &&
	       (master || relay->sent_this_tick < MAX_PER_TICK)) {
		g_autofree struct held_request *held = g_queue_pop_head(&relay->held);

		serve(relay, master,
		      &(struct mad_packet){ held->address, held->bytes, .length = held->length });
	}
}
