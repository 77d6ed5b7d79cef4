#include "ha/daemon/listings/listing.h"
#include "sm/mad/rates.h"
#include "sm/model/names.h"

static json_t *group_json(const struct group *group)
{
	const struct sa_member_record *record = &group->record.attribute;

	return json_pack("{s:o, s:s, s:o, s:o, s:i, s:o, s:o, s:i, s:b}", "mlid",
			 hex_json(group->record.mlid), "mgid", gid_name(record->mgid).text, "pkey",
			 hex_json(record->pkey), "qkey", hex_json(record->qkey), "sl", record->sl,
			 "mtu", mtu_json(record->mtu), "gbps", gbps_json(rate_mbps(record->rate)),
			 "members", g_tree_nnodes(group->members), "permanent",
			 group->record.permanent);
}

bool list_groups(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct group *group =
		*owner <= MLID_LAST ? state_group_from(twin_state(daemon->twin), *owner) : NULL;

	if (!group)
		return false;
	*owner = group->record.mlid;
	if (!group->record.retired)
		json_array_append_new(rows, group_json(group));
	return true;
}
