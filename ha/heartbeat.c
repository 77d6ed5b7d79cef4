#include "ha/heartbeat.h"

Pb__Heartbeat heartbeat_encode(const struct heartbeat *heartbeat)
{
	return (Pb__Heartbeat){
		MESSAGE(heartbeat),
		.clock_us = heartbeat->clock_us,
		.echo_us = heartbeat->echo_us,
		.lease_us = heartbeat->lease_us,
		.role = heartbeat->state,
		.port_up = heartbeat->port_up,
		.master_guid = heartbeat->master_guid,
		.term = heartbeat->term,
		.revision = heartbeat->revision + 1,
		.epoch = heartbeat->position.epoch,
		.index = heartbeat->position.index,
		.log_is_latest = heartbeat->last_term == LAST_TERM_LATEST,
		.was_fenced = heartbeat->last_term == LAST_TERM_FENCED,
		.terms_ended = heartbeat->terms_ended,
		.is_handing_over = heartbeat->intent == INTENT_GIVE,
		.wants_mastership = heartbeat->intent == INTENT_TAKE,
		.is_stopping = heartbeat->shutdown != SHUTDOWN_NONE,
		.has_stopped = heartbeat->shutdown == SHUTDOWN_DONE,
		.sees_peer = heartbeat->master.sees_peer,
		.hosts_moved = heartbeat->master.hosts_moved,
		.is_dual_master = heartbeat->master.is_dual_master,
		.served_ports = heartbeat->master.served_ports,
		.outranked_by = heartbeat->master.outranked_by,
		.finds_peer = heartbeat->master.finds_peer,
		.second_master = heartbeat->master.second_master,
		.switch_guid = heartbeat->master.switch_guid,
		.is_current = heartbeat->standby.is_current,
		.is_candidate = heartbeat->standby.is_candidate,
		.votes = heartbeat->standby.votes,
		.awaits_sa = heartbeat->standby.awaits_sa,
		.misses_sa = heartbeat->standby.misses_sa,
		.counts_pkey_events = heartbeat->pkey_events.are_counted,
		.pkey_events = heartbeat->pkey_events.count,
	};
}

struct heartbeat heartbeat_decode(const Pb__Heartbeat *wire)
{
	struct heartbeat heartbeat = {
		wire->clock_us,
		wire->echo_us,
		wire->lease_us,
		.state = wire->role,
		.port_up = wire->port_up,
		.master_guid = wire->master_guid,
		.term = wire->term,
		.revision = wire->revision - 1,
		.position = { wire->epoch, wire->index },
		.terms_ended = wire->terms_ended,
		.pkey_events = { wire->counts_pkey_events, wire->pkey_events },
		.master = { wire->sees_peer, wire->hosts_moved, wire->is_dual_master,
			    wire->served_ports, wire->outranked_by, wire->finds_peer,
			    wire->second_master, wire->switch_guid },
		.standby = { wire->is_current, wire->is_candidate, wire->votes, wire->awaits_sa,
			     wire->misses_sa },
	};

	if (wire->was_fenced || wire->log_is_latest)
		heartbeat.last_term = wire->was_fenced ? LAST_TERM_FENCED : LAST_TERM_LATEST;
	if (wire->is_handing_over || wire->wants_mastership)
		heartbeat.intent = wire->is_handing_over ? INTENT_GIVE : INTENT_TAKE;
	if (wire->has_stopped || wire->is_stopping)
		heartbeat.shutdown = wire->has_stopped ? SHUTDOWN_DONE : SHUTDOWN_BEGUN;
	return heartbeat;
}

static GBytes *pack_steady_fields(const struct heartbeat *heartbeat)
{
	Pb__Heartbeat wire = heartbeat_encode(heartbeat);

	wire.clock_us = wire.index = 0;
	wire.echo_us = wire.echo_us != 0;

	uint8_t *bytes = g_malloc(pb__heartbeat__get_packed_size(&wire));

	return g_bytes_new_take(bytes, pb__heartbeat__pack(&wire, bytes));
}

bool heartbeat_has_changed(const struct heartbeat *last, const struct heartbeat *next)
{
	g_autoptr(GBytes) before = pack_steady_fields(last), after = pack_steady_fields(next);

	return !g_bytes_equal(before, after);
}
