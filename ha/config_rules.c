#include "ha/config_rules.h"

#include "sm/config/options.h"
#include "sm/config/shared.h"
#include "sm/model/all_partitions.h"
#include "sm/model/config_chunks.h"
#include "sm/plan/lids.h"

static char *obstacle_to_sm_lid(const struct state *state, const struct config *wanted, bool force)
{
	unsigned lid = wanted->master_sm_lid;

	EACH_SWITCH(node, state)
		if (lid > node_last_lid(node))
			return g_strdup_printf(
				"master_sm_lid is %u, but %s forwards no LID above %u", lid,
				node_name(wanted, node).text, node_last_lid(node));
	if (force || !lids_sm_lid_is_taken(wanted, state))
		return NULL;
	return g_strdup_printf("master_sm_lid %u is a port's LID, and taking it makes every host "
			       "reregister; choose another, or add --force",
			       lid);
}

char *config_obstacle(const struct ha *ha, const struct config *wanted, bool force)
{
	const char *path = config_lost_file(ha->config, wanted);
	const char *upgraded = config_first_change(ha->config, wanted, OPTION_UPGRADED);
	const char *disruptive = config_first_change(ha->config, wanted, OPTION_DISRUPTIVE);

	if (path)
		return g_strdup_printf("%s is in force, and has gone missing; put it back or, to "
				       "drop its rules, leave an empty file",
				       path);
	if (upgraded && peer_guid(ha->peer) && !peer_has_stopped(ha->peer) &&
	    peer_feature_level(ha->peer) < FEATURES_POLICY)
		return g_strdup_printf("%s cannot be changed while the other twin runs an older "
				       "release; upgrade it",
				       upgraded);

	char *taken = partition_keys_taken(wanted, ha_state(ha));

	if (taken)
		return taken;
	if (disruptive && !force)
		return g_strdup_printf("changing %s gives hosts new addresses, which breaks their "
				       "connections; to do that, use twinsmctl reload --force",
				       disruptive);
	return wanted->master_sm_lid != ha->config->master_sm_lid
		       ? obstacle_to_sm_lid(ha_state(ha), wanted, force)
		       : NULL;
}

bool config_files_are_due(const struct ha *ha, char **obstacle)
{
	const struct config_record *version = state_config_version(ha_state(ha), UINT32_MAX);
	uint64_t digest = running_config_files_digest(ha->running);
	/* To stop both twins, edit and start them is a way to change anything. */
	bool has_only_started = !ha->role->last_master_guid && !ha->role->terms_ended;

	if (!version || digest == version->digest || digest == version->rolled_back)
		return false;
	if (ha->config->ha_peer && !peer_is_heard(ha->peer))
		*obstacle = g_strdup("the other twin is not there to agree on them; twinsmctl "
				     "reload applies them");
	else if (peer_config_difference(ha->peer))
		return false;
	else
		*obstacle =
			config_obstacle(ha, running_config_files(ha->running), has_only_started);
	return !*obstacle;
}
