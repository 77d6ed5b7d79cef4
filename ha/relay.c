/*
 * SA requests, wherever the master is. One that reaches the standby is passed on, and the master
 * answers it from its own port: a client matches a reply by its TID, not by who sent it.
 */
#include "ha/twin_private.h"
#include "sm/base/counter.h"

#include <string.h>

COUNTER(sa_relayed, "SA requests that reached the standby and were passed on to the master.");
COUNTER(sa_unrelayed, "SA requests that reached the standby and were dropped.");

enum {
	MAX_HELD = 8192,
	MAX_PER_TICK = 2048, /* so that heartbeats do not queue behind a flood */
	MAX_SIZE = 4 * MAD_SIZE,
};

struct held_request {
	struct mad_address address;
	size_t length;
	uint8_t bytes[];
};

static const struct endport *own_endport(const struct twin *twin)
{
	return state_endport(twin_state(twin), twin->guid);
}

/* A P_Key's index means nothing on another port, so the key itself is sent. */
static void pass_on(struct twin *twin, const struct mad_packet *packet)
{
	const struct mad_address *from = &packet->address;
	const struct endport *own = own_endport(twin);
	Pb__Relay relay = { MESSAGE(relay),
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

	counter_add(twin->runtime, &sa_relayed, 1);
	FRAME_SEND(&twin->setup.link, RELAY, relay, &relay);
}

/*
 * A request that has lain in a stream that stood still would undo what its sender has done since.
 * One from a part of the fabric that we have not taken in bears a LID that may be another port's.
 */
static bool can_trust_relay(const struct twin *twin)
{
	const struct endport *theirs = state_endport(twin_state(twin), twin->peer->guid);

	return peer_is_fresh(twin->peer, twin_dead_us(twin)) && theirs && theirs->record.in_service;
}

void relay_receive(struct twin *twin, const Pb__Relay *relay)
{
	const struct endport *own = own_endport(twin);
	int pkey_index = own && relay->pkey ? endport_pkey_index(own, relay->pkey) : 0;
	struct mad_packet packet = { { .lid = relay->lid,
				       .qpn = relay->qpn,
				       .sl = relay->sl,
				       .pkey_index = MAX(pkey_index, 0),
				       .has_grh = relay->has_grh,
				       .gid_index = relay->gid_index,
				       .hop_limit = relay->hop_limit,
				       .traffic_class = relay->traffic_class,
				       .flow_label = relay->flow_label,
				       .gid = { relay->gid_prefix, relay->gid_guid } },
				     relay->mad.data,
				     .length = relay->mad.len };

	if (!twin->reign || twin->guard->is_recovering || packet.length < MAD_HEADER_SIZE)
		return;
	if (!can_trust_relay(twin)) {
		counter_add(twin->runtime, &sa_unrelayed, 1);
		return;
	}
	sm_note_unmoved(twin_sm(twin), packet.address.lid);
	relay_take(twin, &packet);
}

static void hold(struct twin *twin, const struct mad_packet *packet)
{
	struct held_request *held = g_malloc(sizeof *held + packet->length);

	*held = (struct held_request){ packet->address, packet->length };
	memcpy(held->bytes, packet->bytes, packet->length);
	g_queue_push_tail(&twin->relay.held, held);
}

void relay_take(struct twin *twin, const struct mad_packet *packet)
{
	bool is_request = mad_is_request(packet);
	bool is_leaving = handover_is_leaving(twin);
	/* A request from the LID that moves would be taken for the new master's own. */
	bool can_pass =
		packet->length <= MAX_SIZE && packet->address.lid != twin->config->master_sm_lid;

	if (twin->reign && !(is_leaving && is_request))
		sm_receive_sa(twin_sm(twin), packet);
	else if (!is_request)
		return;
	else if (can_pass && is_leaving && twin->relay.held.length < MAX_HELD)
		hold(twin, packet);
	else if (can_pass && !is_leaving && twin_peer_is_master(twin) &&
		 twin->relay.sent_this_tick++ < MAX_PER_TICK)
		pass_on(twin, packet);
	else
		counter_add(twin->runtime, &sa_unrelayed, 1);
}

/* The handover has been made, or called off. */
void relay_release(struct twin *twin)
{
	while (twin->relay.held.length && !handover_is_leaving(twin)) {
		g_autofree struct held_request *held = g_queue_pop_head(&twin->relay.held);

		twin->relay.sent_this_tick = 0;
		relay_take(twin, &(struct mad_packet){ held->address, held->bytes,
						       .length = held->length });
	}
}

void relay_discard(struct twin *twin)
{
	g_queue_clear_full(&twin->relay.held, g_free);
}
