#include "ha/status.h"

#include "ha/pkey_events.h"
#include "ha/reachability.h"

const char *takeover_cause_name(enum takeover_cause cause)
{
	static const char *const names[] = {
		[TAKEOVER_NONE] = "none",	[TAKEOVER_ELECTION] = "election",
		[TAKEOVER_CRASH] = "crash",	[TAKEOVER_SILENCE] = "silence",
		[TAKEOVER_CONSENT] = "consent", [TAKEOVER_HANDOVER] = "handover",
		[TAKEOVER_SPLIT] = "split",	[TAKEOVER_FOREIGN] = "foreign",
		[TAKEOVER_RELOAD] = "reload",
	};

	return names[cause];
}

const char *sm_state_name(enum sm_state state)
{
	static const char *const names[] = { "inactive", "discovering", "standby", "master" };

	return state < G_N_ELEMENTS(names) ? names[state] : "unknown";
}

static const char NOT_CURRENT[] = "the standby's replica is not current";
static const char LACKS_KIND[] =
	"the standby's release lacks a kind of record that the master has; upgrade it";

const char *status_why_unfit(const struct ha *ha, const struct heartbeat *own)
{
	bool is_master = own->state == SM_MASTER;
	const struct heartbeat *master = is_master ? own : peer_heartbeat(ha->peer);
	const struct heartbeat *standby = is_master ? peer_heartbeat(ha->peer) : own;

	if (!ha->config->ha_peer)
		return "there is no standby, since ha_peer is not set";
	if (!peer_is_heard(ha->peer))
		return peer_has_stopped(ha->peer) ? "the other twin has been stopped"
						  : "the other twin is not heard";
	if (master->state != SM_MASTER)
		return master->master_guid || standby->master_guid
			       ? "another subnet manager is master"
			       : "neither twin is master yet";
	if (standby->state == SM_MASTER)
		return "both twins are master";
	if (standby->shutdown)
		return "the standby is stopping";
	if (!standby->port_up)
		return "the standby's port is down";
	if (!master->master.sees_peer)
		return "the master has not brought up the standby's port";
	if (!standby->standby.is_current ||
	    !(is_master ? peer_holds_lease(ha->peer) : master->lease_us != 0))
		return NOT_CURRENT;
	if (standby_would_be_unreachable(ha))
		return "hosts could not reach the standby, since its adapter or switch takes no "
		       "Set";
	return NULL;
}

const char *status_sa_trouble(const struct ha *ha, const struct heartbeat *own)
{
	const struct heartbeat *standby = own->state == SM_MASTER ? peer_heartbeat(ha->peer) : own;

	return peer_is_heard(ha->peer) && standby->standby.misses_sa
		       ? "the master's SA does not answer the standby"
		       : NULL;
}

/* Its MasterSMLID is the sign that it has been master, so hosts may hold more than we know. */
static bool standby_port_is_unread(const struct state *state)
{
	const struct port *port = state_port_by_guid(state, state->subnet.standby_guid);

	return port && port->agent == AGENT_MUTE;
}

static const char *why_not_ready(const struct ha *ha, const struct master_report *master,
				 GString *text)
{
	const char *own = running_config_files_difference(ha->running);

	if (master->second_master)
		g_string_printf(text,
				"the subnet manager on %s is master too, so nothing is configured",
				ha_name_of(ha, master->second_master).text);
	else if (peer_config_difference(ha->peer))
		g_string_printf(text,
				"the twins are configured differently: %s; this head's files %s%s",
				peer_config_difference(ha->peer),
				own ? "are not in force, and would change " : "are in force",
				own ? own : "");
	else if (master->outranked_by)
		g_string_printf(text, "the subnet manager on %s outranks one of the twins",
				ha_name_of(ha, master->outranked_by).text);
	else if (!master->hosts_moved)
		return "the master has not yet reached every host";
	else if (standby_port_is_unread(ha_state(ha)))
		return "the master gets no answer from the standby's port";
	else if (!pkey_events_would_fail(ha, text))
		return NULL;
	return text->str;
}

static const char *why_unreachable(const struct ha *ha, GString *text)
{
	const struct node *small = switch_that_drops_sm_lid(ha);

	if (master_is_unreachable(ha))
		return "hosts cannot reach the master, since its adapter or switch takes no Set";
	if (!small)
		return NULL;
	g_string_printf(
		text, "hosts cannot reach the master at LID %u, since %s forwards no LID above %u",
		ha_state(ha)->subnet.sm_lid, node_name(ha->config, small).text,
		node_last_lid(small));
	return text->str;
}

static uint64_t lag_of(const struct ha *ha, struct position own, const struct leader *leader)
{
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);
	uint64_t index = theirs->position.index;

	if (leader)
		return own.index - leader_acknowledged(leader);
	if (theirs->state != SM_MASTER)
		return 0;
	return theirs->position.epoch == own.epoch ? index - MIN(own.index, index) : index;
}

struct twin_status status_of(const struct ha *ha, const struct heartbeat *own,
			     const struct leader *leader, GString *text)
{
	const struct peer_identity *peer = peer_identity(ha->peer);
	const struct heartbeat *theirs = peer_heartbeat(ha->peer);
	const struct master_report *master = own->state != SM_MASTER && peer_is_master(ha->peer)
						     ? &theirs->master
						     : &own->master;
	const char *unreachable = why_unreachable(ha, text);
	const char *unfit = unreachable ? unreachable : status_why_unfit(ha, own);

	if (unfit == NOT_CURRENT &&
	    (leader ? leader_skipped_kind(leader) != NULL : replica_has_skipped(ha->replica)))
		unfit = LACKS_KIND;
	if (!unfit)
		unfit = status_sa_trouble(ha, own);
	return (struct twin_status){
		.self = { ha->own_guid, ha->config->sm_priority, own->state, own->port_up },
		.peer = { peer->guid, peer->priority, theirs->state, theirs->port_up },
		.is_paired = ha->config->ha_peer,
		.peer_is_heard = peer_is_heard(ha->peer),
		.feature_level = peer_feature_level(ha->peer),
		.master_guid = own->master_guid,
		.second_master = master->second_master,
		.master_is_unreachable = unreachable,
		.sa_is_unanswered = status_sa_trouble(ha, own),
		.lag_changes = lag_of(ha, own->position, leader),
		.hosts_moved = master->hosts_moved,
		.config_difference = peer_config_difference(ha->peer),
		.config_version = running_config_id(ha->running).version,
		.files_difference = running_config_files_difference(ha->running),
		.not_ready = unfit ? unfit : why_not_ready(ha, master, text),
	};
}
