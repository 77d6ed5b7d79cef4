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

bool master_is_unreachable(const struct ha *ha)
{
	uint64_t guid = ha_state(ha)->subnet.master_guid;

	return (role_is_master(ha->role) ||
		(peer_is_master(ha->peer) && guid == peer_guid(ha->peer))) &&
	       is_unreachable(ha, guid);
}

bool standby_would_be_unreachable(const struct ha *ha)
{
	return is_unreachable(ha, role_is_master(ha->role) ? peer_guid(ha->peer) : ha->own_guid);
}
