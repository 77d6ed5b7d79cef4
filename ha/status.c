/* What operators are told of the pair. Both twins judge by the same two heartbeats. */
#include "ha/twin_private.h"

const char *takeover_cause_name(enum takeover_cause cause)
{
	static const char *const names[] = {
		[TAKEOVER_NONE] = "none",	[TAKEOVER_ELECTION] = "election",
		[TAKEOVER_CRASH] = "crash",	[TAKEOVER_SILENCE] = "silence",
		[TAKEOVER_CONSENT] = "consent", [TAKEOVER_HANDOVER] = "handover",
		[TAKEOVER_SPLIT] = "split",	[TAKEOVER_FOREIGN] = "foreign",
	};

	return names[cause];
}

const char *sm_state_name(enum sm_state state)
{
	static const char *const names[] = { "inactive", "discovering", "standby", "master" };

	return state < G_N_ELEMENTS(names) ? names[state] : "unknown";
}

const char *status_why_unfit(const struct twin *twin)
{
	const struct peer *peer = twin->peer;

	if (!twin->config->ha_peer)
		return "there is no standby, since ha_peer is not set";
	if (!peer_is_heard(peer))
		return peer->said.is_gone ? "the other twin has been stopped"
					  : "the other twin is not heard";

	Pb__Heartbeat own = heartbeat_compose(twin);
	const Pb__Heartbeat *master = twin->reign ? &own : &peer->said;
	const Pb__Heartbeat *standby = twin->reign ? &peer->said : &own;

	if (master->role != SM_MASTER)
		return master->master_guid || standby->master_guid
			       ? "another subnet manager is master"
			       : "neither twin is master yet";
	if (standby->role == SM_MASTER)
		return "both twins are master";
	if (standby->is_stopping)
		return "the standby is stopping";
	if (!standby->port_up)
		return "the standby's port is down";
	if (!master->sees_peer)
		return "the master has not brought up the standby's port";
	if (!standby->is_current || !(twin->reign ? &peer->told : master)->lease_us)
		return "the standby's replica is not current";
	return NULL;
}

static const char *why_not_ready(struct twin *twin, const Pb__Heartbeat *master)
{
	const char *unfit = status_why_unfit(twin);

	if (unfit)
		return unfit;
	if (twin->peer->difference)
		g_snprintf(twin->not_ready, sizeof twin->not_ready,
			   "the twins are configured differently: %s", twin->peer->difference);
	else if (master->outranked_by)
		g_snprintf(twin->not_ready, sizeof twin->not_ready,
			   "the subnet manager on %s outranks one of the twins",
			   twin_name_of(twin, master->outranked_by).text);
	else
		return master->hosts_moved ? NULL : "the master has not yet reached every host";
	return twin->not_ready;
}

static uint64_t lag_of(const struct twin *twin, const Pb__Heartbeat *own)
{
	const Pb__Heartbeat *said = &twin->peer->said;

	if (reign_leader(twin))
		return own->index - leader_acknowledged(reign_leader(twin));
	if (said->role != SM_MASTER)
		return 0;
	return said->epoch == own->epoch ? said->index - MIN(own->index, said->index) : said->index;
}

void twin_get_status(struct twin *twin, struct twin_status *status)
{
	const struct peer *peer = twin->peer;
	Pb__Heartbeat own = heartbeat_compose(twin);
	const Pb__Heartbeat *master =
		!twin->reign && twin_peer_is_master(twin) ? &peer->said : &own;

	*status = (struct twin_status){
		.self = { twin->guid, twin->config->sm_priority, own.role, own.port_up },
		.peer = { peer->guid, peer->priority, peer->said.role, peer->said.port_up },
		.is_paired = twin->config->ha_peer,
		.peer_is_heard = peer_is_heard(peer),
		.master_guid = own.master_guid,
		.lag_changes = lag_of(twin, &own),
		.hosts_moved = master->hosts_moved,
		.config_difference = peer->difference,
		.not_ready =
			twin->injected_fault ? "a drill is under way" : why_not_ready(twin, master),
		.last_takeover = twin->last_takeover,
	};
}
