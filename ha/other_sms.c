#include "ha/other_sms.h"

#include "ha/reachability.h"
#include "ha/sm_info.h"

#define POLL_US US_PER_S
#define MASTER_POLL_US (100 * US_PER_MS)
/* How long two masters with no Ethernet wait for the smaller to yield, before rank decides. */
#define RANK_TIMEOUT_US (2 * US_PER_S)
/* How long a new master gives its standby to become ready, before it yields to a foreign SM. */
#define CATCH_UP_US (30 * US_PER_S)

struct other_sms {
	const struct ha *ha;
	struct sm *sm;
	struct authority *authority;
	uint64_t since_us;
	uint64_t sole_master_us; /* when we last saw no other */
	uint64_t unacknowledged_guid, next_sweep_us;
	/* Both twins are master of one fabric, and hear each other. */
	bool is_dual_master;
	bool finds_twin;       /* in band, though not in our topology */
	unsigned served_ports; /* when that began */
};

struct other_sms *other_sms_new(const struct ha *ha, struct sm *sm, struct authority *authority)
{
	struct other_sms *others = g_new(struct other_sms, 1);

	*others = (struct other_sms){ ha, sm, authority, ha_now_us(ha),
				      .sole_master_us = ha_now_us(ha) };
	return others;
}

void other_sms_free(struct other_sms *others)
{
	g_free(others);
}

static bool denies_being_master(const struct ha *ha, const struct remote_sm *sm)
{
	return sm->guid == peer_guid(ha->peer) && peer_denies_being_master(ha->peer);
}

bool other_sms_is_master(const struct other_sms *others, const struct remote_sm *sm)
{
	const struct ha *ha = others->ha;

	if (denies_being_master(ha, sm) && peer_heartbeat(ha->peer)->echo_us > sm->answered_us)
		return false;
	return remote_sm_state(sm) == SM_MASTER && sm->master_us > others->since_us &&
	       ha_trusts(ha, &sm->info);
}

/* An SM that has just come into view may be the master of all that came with it. */
static bool may_be_master(const struct other_sms *others, const struct remote_sm *sm)
{
	return !denies_being_master(others->ha, sm) &&
	       (other_sms_is_master(others, sm) ||
		(sm->listed_us > others->since_us && !sm_table_has_result(others->ha->sms, sm)));
}

bool other_sms_sees_master(const struct other_sms *others)
{
	EACH_REMOTE_SM(sm, others->ha->sms)
		if (other_sms_is_master(others, sm))
			return true;
	return others->is_dual_master;
}

static void inform_authority(struct other_sms *others)
{
	bool suspects_master = others->is_dual_master;

	EACH_REMOTE_SM(sm, others->ha->sms)
		suspects_master |= may_be_master(others, sm);
	authority_hold_sets(others->authority, suspects_master);
	if (other_sms_sees_master(others))
		authority_report(others->authority, EVIDENCE_OTHER_MASTER, NULL);
	else
		others->sole_master_us = ha_now_us(others->ha);
}

void other_sms_observe(struct other_sms *others, const struct observation *observation)
{
	const struct ha *ha = others->ha;

	if (observation->type == OBSERVED_LOCAL_CHANGE) {
		sm_table_poll(ha->sms, observation->port->guid, ha_dead_us(ha) / 10);
	} else if (observation->type == OBSERVED_TOPOLOGY) {
		sm_table_update(ha->sms, sm_subnet(others->sm), ha_twin_guid(ha));
		inform_authority(others);
		ha_step_within(ha, 0);
	}
}

/* Trap 128 may be lost when a split heals. */
static void sweep_for_healed_split(struct other_sms *others)
{
	if (ha_now_us(others->ha) < others->next_sweep_us)
		return;
	others->next_sweep_us = ha_now_us(others->ha) + POLL_US;
	sm_sweep(others->sm, SWEEP_LIGHT, NULL);
}

/* While the twin is not in our topology, a poll suggests that a split has healed. */
void other_sms_note_poll(struct other_sms *others)
{
	uint64_t twin_guid = ha_twin_guid(others->ha);

	if (twin_guid && !sm_table_find(others->ha->sms, twin_guid))
		sweep_for_healed_split(others);
}

void other_sms_acknowledge(struct other_sms *others, uint64_t guid)
{
	others->unacknowledged_guid = guid;
	sm_table_poll(others->ha->sms, guid, 0);
	ha_step_within(others->ha, 0);
}

static void send_acknowledge(struct other_sms *others)
{
	struct sm_info info = sm_info_of(others->ha);

	if (!sm_table_find(others->ha->sms, others->unacknowledged_guid))
		return;
	/* OpenSM refuses an ACKNOWLEDGE from a sender in any other state. */
	info.state = SM_STANDBY;
	sm_table_control(others->ha->sms, others->unacknowledged_guid, SM_CONTROL_ACKNOWLEDGE,
			 &info);
	others->unacknowledged_guid = 0;
}

static unsigned count_served_ports(const struct state *state)
{
	unsigned count = 0;

	EACH_ENDPORT(endport, state)
		count += endport->port && endport->record.in_service;
	return count;
}

static unsigned count_end_ports(const struct state *state)
{
	unsigned count = 0;

	EACH_NODE(node, state)
		for (unsigned number = 0; number <= node->record.info.port_count; number++)
			count += node->ports[number].guid != 0;
	return count;
}

/* Each twin judges by the same two heartbeats. */
static bool peer_is_better_master(const struct other_sms *others)
{
	const struct heartbeat *theirs = peer_heartbeat(others->ha->peer);
	uint64_t term = ha_state(others->ha)->subnet.term;

	if (theirs->master.served_ports != others->served_ports)
		return theirs->master.served_ports > others->served_ports;
	return theirs->term != term ? theirs->term > term : ha_is_outranked_by_peer(others->ha);
}

/* With no Ethernet each judges alone. If neither finds itself the smaller, rank decides. */
static const char *why_yield_unheard(const struct other_sms *others, const struct remote_sm *twin)
{
	const struct ha *ha = others->ha;

	if (2 * count_served_ports(ha_state(ha)) < count_end_ports(ha_state(ha)))
		return "the other twin is master too, and has served more ports";
	if (ha_is_outranked_by(ha, twin) &&
	    ha_now_us(ha) > others->sole_master_us + RANK_TIMEOUT_US)
		return "the other twin is master too, and outranks us";
	return NULL;
}

/* Its port may answer no SMP of ours. Before our first sweep, the topology is another master's. */
static bool has_found_twins_switch(const struct other_sms *others)
{
	const struct ha *ha = others->ha;
	const struct node *node =
		state_node(ha_state(ha), peer_heartbeat(ha->peer)->master.switch_guid);

	return node && sm_sweep_stats(others->sm).finished_full &&
	       dr_routes_reach(subnet_routes(sm_subnet(others->sm)), node->ports);
}

/* Returns why we must yield to the twin, or NULL. */
static const char *deal_with_twin(struct other_sms *others)
{
	const struct ha *ha = others->ha;
	const struct remote_sm *twin = sm_table_find(ha->sms, ha_twin_guid(ha));
	bool answers_as_master = twin && other_sms_is_master(others, twin);

	others->finds_twin = peer_is_heard(ha->peer) && sm_table_seek(ha->sms, peer_guid(ha->peer));

	bool is_in_reach = answers_as_master || others->finds_twin ||
			   (twin && twin->listed_us > others->since_us) ||
			   has_found_twins_switch(others);
	bool peer_sees_us = peer_heartbeat(ha->peer)->master.is_dual_master;
	bool is_dual_master = peer_is_master(ha->peer) && (is_in_reach || peer_sees_us);

	/* Until its SA has started, a master's state tells only of what an earlier one served. */
	if (is_dual_master != others->is_dual_master)
		others->served_ports = is_dual_master && sm_has_started_sa(others->sm)
					       ? count_served_ports(ha_state(ha))
					       : 0;
	others->is_dual_master = is_dual_master;
	if (is_dual_master && peer_sees_us && peer_is_better_master(others))
		return "the other twin is master too, and has served more ports or more lately";
	if (answers_as_master && !peer_is_heard(ha->peer))
		return why_yield_unheard(others, twin);
	if (!twin && peer_is_master(ha->peer))
		sweep_for_healed_split(others);
	return NULL;
}

static void poll(struct other_sms *others, const struct remote_sm *sm)
{
	const struct ha *ha = others->ha;
	const struct port *port = state_port_by_guid(ha_state(ha), sm->guid);
	bool is_twin = sm->guid == peer_guid(ha->peer), is_master = other_sms_is_master(others, sm);
	bool is_urgent = is_master || (is_twin && peer_is_master(ha->peer));
	uint64_t asked_us = sm->asked_us;

	if (sm->drains_serial != ha_state(ha)->drains_serial)
		sm_table_add(ha->sms, ha_state(ha), sm->guid, ha_twin_guid(ha));
	if (!sm_table_poll(ha->sms, sm->guid, is_urgent ? MASTER_POLL_US : POLL_US) || !is_master)
		return;
	/* The directed routes to it may have changed. */
	if (sm->failures)
		sm_sweep(others->sm, SWEEP_LIGHT, NULL);
	if (!is_twin && port && asked_us / POLL_US != sm->asked_us / POLL_US)
		sm_info_send_trap(ha, port->info.lid);
}

/* The best of the foreign SMs that outrank us and would take the subnet. */
static const struct remote_sm *find_successor(const struct other_sms *others)
{
	const struct ha *ha = others->ha;
	const struct remote_sm *best = NULL;

	EACH_REMOTE_SM(sm, ha->sms) {
		bool is_willing = other_sms_is_master(others, sm) ||
				  (remote_sm_state(sm) == SM_STANDBY && !ha_may_be_twin(ha, sm) &&
				   !sm_table_ignores_handover(ha->sms, sm));

		if (sm->guid != ha_twin_guid(ha) && is_willing && ha_trusts(ha, &sm->info) &&
		    ha_is_outranked_by(ha, sm) &&
		    (!best ||
		     outranks(sm->info.priority, sm->guid, best->info.priority, best->guid)))
			best = sm;
	}
	return best;
}

struct role_event other_sms_step(struct other_sms *others, bool standby_is_ready)
{
	const struct ha *ha = others->ha;
	const char *why = deal_with_twin(others);

	if (why)
		return (struct role_event){ EVENT_OUTRANKED, ha_twin_guid(ha), .why = why };
	send_acknowledge(others);
	EACH_REMOTE_SM(sm, ha->sms)
		poll(others, sm);
	inform_authority(others);

	const struct remote_sm *successor = find_successor(others);

	if (!successor || ha->role->state != ROLE_MASTER)
		return NO_EVENT;
	/* It would only pass the subnet on to our twin, and every port would reregister. */
	if (!other_sms_is_master(others, successor) && ha_peer_outranks(ha, successor)) {
		if (standby_is_ready)
			return (struct role_event){ .type = EVENT_HANDOVER_BEGUN };
		if (peer_denies_being_master(ha->peer) &&
		    (ha_now_us(ha) < others->since_us + CATCH_UP_US ||
		     standby_would_be_unreachable(ha)))
			return NO_EVENT;
	}
	sm_table_note_handover(ha->sms, successor);
	return (struct role_event){ EVENT_OUTRANKED, successor->guid,
				    .why = "another subnet manager outranks us" };
}

void other_sms_report(const struct other_sms *others, struct master_report *report)
{
	const struct ha *ha = others->ha;
	const struct port *own = subnet_own_port(sm_subnet(others->sm));

	if (own && nearest_switch(own))
		report->switch_guid = nearest_switch(own)->record.guid;
	report->is_dual_master = others->is_dual_master;
	report->finds_peer = others->finds_twin;
	report->served_ports = others->served_ports;
	EACH_REMOTE_SM(sm, ha->sms) {
		if (other_sms_is_master(others, sm))
			report->second_master = sm->guid;
		if (!report->outranked_by && sm->guid != peer_guid(ha->peer) &&
		    remote_sm_state(sm) != SM_NOT_ACTIVE && ha_trusts(ha, &sm->info) &&
		    (ha_is_outranked_by(ha, sm) || !ha_peer_outranks(ha, sm)))
			report->outranked_by = sm->guid;
	}
}
