#include "sm/sweep/mft_size_alarm.h"

#include "sm/base/alarm.h"
#include "sm/model/mlid_capacity.h"
#include "sm/model/names.h"

ALARM(small_multicast_table, ALARM_FABRIC,
      "Members on or behind it miss those groups. Replace it, or bring back the switches that "
      "trees "
      "used in its place.");

static bool has_members_from(const struct state *state, unsigned mlid)
{
	for (const struct group *group; (group = state_group_from(state, mlid));
	     mlid = group->record.mlid + 1)
		if (tree_size(group->members))
			return true;
	return false;
}

static const struct node *find_too_small(const struct state *state)
{
	if (state_mlids_in_use(state) <= mlid_capacity_of_all(state))
		return NULL;

	unsigned capacity = mlid_capacity(state);

	return has_members_from(state, MLID_FIRST + capacity)
		       ? mlid_limiting_switch(state, capacity)
		       : NULL;
}

void mft_size_alarm_update(const struct subnet *subnet)
{
	const struct node *node = find_too_small(subnet_state(subnet));

	if (node)
		alarm_raise(subnet_runtime(subnet), &small_multicast_table,
			    "%s forwards %u MLIDs, and groups beyond those have members",
			    node_name(subnet_config(subnet), node).text,
			    node->record.switch_info.mft_cap);
	else
		alarm_clear(subnet_runtime(subnet), &small_multicast_table);
}
