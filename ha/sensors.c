#include "ha/sensors.h"

#include "ha/split_detector.h"
#include "sm/model/route.h"

struct sensors {
	const struct ha *ha;
	struct sm *sm;
	struct authority *authority;
	const struct takeover_task *takeover;
	struct split_detector *split;
	uint32_t peer_terms_ended;
	bool twin_was_alive;
	bool twin_may_hang; /* as master: it has shown nothing else since before we took over */
};

/* By an answer, or by the error that Linux gives for a port whose SM has gone. */
static bool twin_has_ended_its_term(const struct ha *ha)
{
	const struct remote_sm *twin = sm_table_find(ha->sms, peer_guid(ha->peer));

	return twin && twin->denied_us > twin->master_us;
}

struct sensors *sensors_new(const struct ha *ha, struct sm *sm, struct authority *authority,
			    const struct takeover_task *takeover)
{
	struct sensors *sensors = g_new(struct sensors, 1);

	*sensors = (struct sensors){ ha,
				     sm,
				     authority,
				     takeover,
				     split_detector_new(sm_subnet(sm), authority),
				     .peer_terms_ended = peer_terms_ended(ha->peer),
				     .twin_may_hang = ha->role->last_master_guid &&
						      !twin_has_ended_its_term(ha) };
	return sensors;
}

void sensors_free(struct sensors *sensors)
{
	split_detector_free(sensors->split);
	g_free(sensors);
}

/* MasterSMLID names an SM whose registrations we lack: any but us and the one that we replace. */
static void check_master_sm_lid(struct sensors *sensors, const struct port *port,
				const struct port_info *info)
{
	const struct state *state = ha_state(sensors->ha);

	if (!port->endport || !port->number || info->state != PORT_ACTIVE ||
	    info->sm_lid == state->subnet.sm_lid || port->endport->record.needs_reregister)
		return;
	if (!takeover_replaces_sm_lid(sensors->takeover, info->sm_lid) ||
	    !takeover_is_still_to_move(sensors->takeover, port))
		authority_report(sensors->authority, EVIDENCE_FOREIGN_SM_LID, port->endport);
}

/* The twin's port has been given our LID since we last read it. */
static void check_twins_lid(struct sensors *sensors, const struct port *port,
			    const struct port_info *info)
{
	const struct subnet_record *subnet = &ha_state(sensors->ha)->subnet;

	if (port->guid && port->guid == subnet->standby_guid && port->info.lid && info->lid &&
	    info->lid != port->info.lid && info->lid == subnet->sm_lid &&
	    takeover_has_moved_hosts(sensors->takeover))
		authority_report(sensors->authority, EVIDENCE_SM_LID_TAKEN, NULL);
}

/* A host that names our LID as its master has been given another LID than the one that we gave. */
static void check_hosts_lid(struct sensors *sensors, const struct port *port,
			    const struct port_info *info)
{
	const struct state *state = ha_state(sensors->ha);

	if (port->endport && port->endport->record.in_service && info->state == PORT_ACTIVE &&
	    info->sm_lid == state->subnet.sm_lid && info->lid != port->info.lid &&
	    info->lid != state_lid_of(state, port->endport) && ha_twin_is_unheard(sensors->ha) &&
	    takeover_has_moved_hosts(sensors->takeover))
		authority_report(sensors->authority, EVIDENCE_SM_LID_TAKEN, NULL);
}

/* An Active link is lost that led to the twin, or to a node that never gave its NodeInfo. */
static void check_twins_link(struct sensors *sensors, const struct port *port,
			     const struct port_info *info)
{
	if (port->number && port->info.state == PORT_ACTIVE && info->state < PORT_ARMED &&
	    ha_twin_is_unheard(sensors->ha) &&
	    (!port->far || (port->far->guid && port->far->guid == ha_twin_guid(sensors->ha))))
		authority_report(sensors->authority, EVIDENCE_PEER_VANISHED, NULL);
}

/*
 * The switches beyond show no change where we have yet to read or write the route, which may then
 * still lead to the other twin. One that is heard tells what it did.
 */
static bool leads_away(const struct sensors *sensors, const struct port *egress, uint16_t lid)
{
	const struct port *own = subnet_own_port(sm_subnet(sensors->sm));
	struct route route;

	return !far_switch(egress) ||
	       (own && ha_twin_is_unheard(sensors->ha) &&
		route_trace(far_switch(egress)->ports, own, lid, &route) != ROUTE_ARRIVES);
}

/* When two masters use one LID, PortInfo shows nothing. An LFT entry to another end port does. */
static void check_sm_route(struct sensors *sensors, const struct observation *observation)
{
	const struct node *node = observation->port->node;
	unsigned lid = ha_state(sensors->ha)->subnet.sm_lid;
	unsigned egress = observation->routes[lid % LFT_BLOCK_SIZE];

	if (lid && observation->block == lid / LFT_BLOCK_SIZE &&
	    node_lft_block(node, observation->block) && egress != node_route(node, lid) && egress &&
	    egress <= node->record.info.port_count &&
	    leads_away(sensors, &node->ports[egress], lid) &&
	    takeover_has_moved_hosts(sensors->takeover))
		authority_report(sensors->authority, EVIDENCE_SM_LID_REROUTED, NULL);
}

/* A new master_sm_lid may lie in a block that we do not read yet. LinearFDBTop shows its use. */
static void check_lft_top(struct sensors *sensors, const struct observation *observation)
{
	unsigned lid = ha_state(sensors->ha)->subnet.sm_lid;
	unsigned top = observation->port->node->record.switch_info.lft_top;

	if (top && top < lid && observation->switch_info->lft_top >= lid &&
	    ha_twin_is_unheard(sensors->ha) && takeover_has_moved_hosts(sensors->takeover))
		authority_report(sensors->authority, EVIDENCE_SM_LID_REROUTED, NULL);
}

/*
 * A link trains to Init, and a master that sees us leaves it there. One that has activated it did
 * not, and may have served any host from a LID that is the same as ours.
 */
static void check_active_link(struct sensors *sensors, const struct port *port)
{
	const struct endport *near = management_port(port)->endport;

	if (node_is_switch(port->node) && far_switch(port) && near && near->record.in_service &&
	    ha_twin_is_unheard(sensors->ha) && sm_sweep_stats(sensors->sm).finished_full)
		authority_report(sensors->authority, EVIDENCE_LINK_ACTIVATED, NULL);
}

static bool is_being_activated(const struct sensors *sensors, const struct port *port)
{
	return port->info.state == PORT_ACTIVE ||
	       port_writer_pending_ops(sm_port_writer(sensors->sm), port) & PORT_OP_ACTIVATE;
}

/* We may have found the link in Init, and have left it there on that master's account. */
static void check_known_link(struct sensors *sensors, const struct port *port,
			     const struct port_info *info)
{
	if (port->far && info->state == PORT_ACTIVE && port->info.state &&
	    !is_being_activated(sensors, port) && !is_being_activated(sensors, port->far))
		check_active_link(sensors, port);
}

/* Another master may bring the link up again, and serve its host, before a sweep has seen it down.
 */
static void check_fallen_link(struct sensors *sensors, const struct port *port)
{
	const struct port *ends[] = { port, port->far };

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
		if (ends[i]->endport && ends[i]->endport->record.in_service &&
		    ha_twin_guid(sensors->ha))
			authority_report(sensors->authority, EVIDENCE_CUT_OFF, ends[i]->endport);
}

void sensors_observe(struct sensors *sensors, const struct observation *observation)
{
	switch (observation->type) {
	case OBSERVED_PORT_INFO:
		check_master_sm_lid(sensors, observation->port, observation->info);
		check_twins_lid(sensors, observation->port, observation->info);
		check_hosts_lid(sensors, observation->port, observation->info);
		check_twins_link(sensors, observation->port, observation->info);
		check_known_link(sensors, observation->port, observation->info);
		break;
	case OBSERVED_SWITCH_INFO:
		check_lft_top(sensors, observation);
		break;
	case OBSERVED_LFT_BLOCK:
		check_sm_route(sensors, observation);
		break;
	case OBSERVED_LINK_ADDED:
		if (observation->port->info.state == PORT_ACTIVE)
			check_active_link(sensors, observation->port);
		break;
	case OBSERVED_LINK_DOWN:
		split_detector_note_link_down(sensors->split, observation->port);
		check_fallen_link(sensors, observation->port);
		break;
	case OBSERVED_TOPOLOGY:
		if (split_detector_check(sensors->split) && ha_twin_is_unheard(sensors->ha))
			authority_report(sensors->authority, EVIDENCE_SPLIT, NULL);
		break;
	case OBSERVED_LOCAL_CHANGE:
	case OBSERVED_SPARE_PKEY_TOGGLED:
	case OBSERVED_NO_PKEY_EVENT:
		break;
	}
}

/* A hung master that resumes in mid-step sends one last Set, however briefly it then lives. */
static void check_hung_twin(struct sensors *sensors)
{
	const struct ha *ha = sensors->ha;
	const struct remote_sm *twin = sm_table_find(ha->sms, peer_guid(ha->peer));

	/* Other sensors follow a twin that is heard, or that has answered as a second master. */
	if (!ha_twin_is_unheard(ha) || (twin && twin->master_us > ha->role->since_us))
		sensors->twin_may_hang = false;
	if (sensors->twin_may_hang && twin_has_ended_its_term(ha)) {
		sensors->twin_may_hang = false;
		authority_report(sensors->authority, EVIDENCE_PEER_TERM_ENDED, NULL);
	}
}

void sensors_step(struct sensors *sensors)
{
	const struct ha *ha = sensors->ha;

	/* It may have taken over between two polls of SMInfo, and died before its fence held. */
	if (sensors->twin_was_alive && !ha_twin_is_alive(ha) && ha_twin_is_unheard(ha))
		authority_report(sensors->authority, EVIDENCE_PEER_VANISHED, NULL);
	sensors->twin_was_alive = ha_twin_is_alive(ha);
	check_hung_twin(sensors);
	if (!ha_twin_is_unheard(ha) && sensors->peer_terms_ended != peer_terms_ended(ha->peer)) {
		sensors->peer_terms_ended = peer_terms_ended(ha->peer);
		authority_report(sensors->authority, EVIDENCE_PEER_TERM_ENDED, NULL);
	}
}
