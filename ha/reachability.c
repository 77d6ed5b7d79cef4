#include "ha/reachability.h"

#include "sm/plan/lids.h"

static bool is_mute_or_refusing(const struct port *port)
{
	return port->agent == AGENT_MUTE || port->agent == AGENT_REFUSING;
}

static bool is_unreachable(const struct ha *ha, uint64_t guid)
{
	const struct port *port = state_port_by_guid(ha_state(ha), guid);

	if (!port || !port->endport)
		return false;

	const struct node *leaf = far_switch(port);
	uint16_t lid = lids_sm_lid(ha->config, port->endport);
	bool is_up = port->endport->record.in_service;

	if (is_mute_or_refusing(port) && (!is_up || port->info.lid != lid))
		return true;
	return leaf && is_mute_or_refusing(leaf->ports) &&
	       (!is_up || node_installed_route(leaf, lid) != port->far->number);
}

static bool state_names_the_master(const struct ha *ha)
{
	return role_is_master(ha->role) ||
	       (peer_is_master(ha->peer) &&
		ha_state(ha)->subnet.master_guid == peer_guid(ha->peer));
}

bool master_is_unreachable(const struct ha *ha)
{
	return state_names_the_master(ha) && is_unreachable(ha, ha_state(ha)->subnet.master_guid);
}

/* Routes avoid a switch whose table is too small, unless there is no other way. */
static bool is_sent_lid(const struct node *node, uint16_t lid)
{
	EACH_PORT(port, node)
		if (far_switch(port)
			    ? node_installed_route(port->far->node, lid) == port->far->number
			    : port->far && node_is_host(port->far->node))
			return true;
	return false;
}

const struct node *switch_that_drops_sm_lid(const struct ha *ha)
{
	uint16_t lid = ha_state(ha)->subnet.sm_lid;

	if (!state_names_the_master(ha))
		return NULL;
	EACH_SWITCH(node, ha_state(ha))
		if (node_last_lid(node) < lid && is_sent_lid(node, lid))
			return node;
	return NULL;
}

bool standby_would_be_unreachable(const struct ha *ha)
{
	return is_unreachable(ha, role_is_master(ha->role) ? peer_guid(ha->peer) : ha->own_guid);
}
