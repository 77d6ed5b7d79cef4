#include "ha/ha.h"

#define LEAST_DEAD_AFTER_MS 50 /* as the option allows */
#define HELLO_TIMEOUT_US (2 * US_PER_S)

uint64_t ha_shortest_dead_us(const struct ha *ha)
{
	unsigned theirs_ms = peer_identity(ha->peer)->dead_after_ms;

	return theirs_ms >= LEAST_DEAD_AFTER_MS ? MIN(ha_dead_us(ha), theirs_ms * US_PER_MS)
						: ha_dead_us(ha);
}

uint64_t ha_twin_guid(const struct ha *ha)
{
	const struct subnet_record *subnet = &ha_state(ha)->subnet;

	if (peer_guid(ha->peer) || !ha->config->ha_peer)
		return peer_guid(ha->peer);
	return subnet->master_guid == ha->own_guid ? subnet->standby_guid : subnet->master_guid;
}

bool ha_may_be_twin(const struct ha *ha, const struct remote_sm *sm)
{
	return sm->guid == ha_twin_guid(ha) || (ha->config->ha_peer && !peer_is_heard(ha->peer) &&
						ha_now_us(ha) < sm->listed_us + HELLO_TIMEOUT_US);
}

bool ha_twin_is_unheard(const struct ha *ha)
{
	return ha->config->ha_peer && !peer_is_heard(ha->peer) && !peer_has_stopped(ha->peer);
}

bool ha_twin_is_alive(const struct ha *ha)
{
	const struct remote_sm *twin = sm_table_find(ha->sms, peer_guid(ha->peer));

	return peer_is_heard(ha->peer) || (twin && remote_sm_state(twin) != SM_NOT_ACTIVE);
}

bool ha_trusts(const struct ha *ha, const struct sm_info *info)
{
	return info->guid == ha_twin_guid(ha) || sm_key_matches(ha->config, info);
}

int ha_compare_states(const struct ha *ha)
{
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);
	const struct subnet_record *ours = &ha_state(ha)->subnet;

	if (theirs->term != ours->term)
		return theirs->term > ours->term ? 1 : -1;
	/* An earlier release goes by rank. */
	if (theirs->revision == UINT64_MAX)
		return 0;
	return (theirs->revision > ours->revision) - (theirs->revision < ours->revision);
}

bool ha_peer_has_later_state(const struct ha *ha)
{
	return peer_is_heard(ha->peer) && ha_compare_states(ha) > 0;
}

bool ha_is_outranked_by(const struct ha *ha, const struct remote_sm *sm)
{
	return outranks(sm->info.priority, sm->guid, ha->config->sm_priority, ha->own_guid);
}

bool ha_is_outranked_by_peer(const struct ha *ha)
{
	const struct peer_identity *peer = peer_identity(ha->peer);

	return outranks(peer->priority, peer->guid, ha->config->sm_priority, ha->own_guid);
}

bool ha_peer_outranks(const struct ha *ha, const struct remote_sm *sm)
{
	const struct peer_identity *peer = peer_identity(ha->peer);

	return outranks(peer->priority, peer->guid, sm->info.priority, sm->guid);
}

uint64_t ha_port_is_fresh_until_us(const struct ha *ha)
{
	return ha->port->read_us ? ha->port->read_us + ha_shortest_dead_us(ha) / 2 : 0;
}
