#include "ha/daemon/listings/listing.h"

#include "sm/mad/rates.h"
#include "sm/model/all_partitions.h"
#include "sm/model/names.h"

enum {
	MEMBERS_PER_OWNER = 256,
	OWNERS_PER_KEY = 1 << 24,
};

bool list_partitions(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct state *state = twin_state(daemon->twin);
	const struct partition *partition =
		partition_from_key(daemon->config, state, MIN(*owner, UINT16_MAX));
	unsigned unmatched = 0;

	if (!partition)
		return false;
	*owner = partition->pkey;
	EACH_MEMBER(member, partition->members)
		unmatched += !state_port_by_guid(state, member->guid);
	json_array_append_new(
		rows, json_pack("{s:s, s:o, s:s, s:i, s:b, s:o, s:o, s:s, s:s, s:s, s:s, s:i, s:i}",
				"name", partition->name, "pkey", hex_json(partition->pkey),
				"origin", partition->is_run_time ? "run time" : "file", "sl",
				partition_sl(daemon->config, state, partition->pkey), "ipoib",
				partition->has_ipoib, "mtu", mtu_json(partition->mtu), "gbps",
				gbps_json(rate_mbps(partition->rate)), "hosts",
				membership_name(partition->hosts), "switches",
				membership_name(partition->switches), "routers",
				membership_name(partition->routers), "twins",
				membership_name(partition->self), "named_ports",
				partition->members->len, "unmatched_ports", unmatched));
	return true;
}

static json_t *member_json(const struct daemon *daemon, const struct partition *partition,
			   const struct partition_member *member)
{
	const struct port *port = state_port_by_guid(twin_state(daemon->twin), member->guid);

	return json_pack("{s:o, s:o, s:o, s:b, s:s, s:b}", "pkey", hex_json(partition->pkey),
			 "guid", guid_json(member->guid), "name",
			 port ? json_string(port_name(daemon->config, port).text) : json_null(),
			 "matches_port", port != NULL, "membership",
			 membership_name(member->membership), "index0", member->index0);
}

/* An owner is a P_Key and a run of its members. */
bool list_partition_members(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	uint64_t pkey = MIN(*owner / OWNERS_PER_KEY, UINT16_MAX);
	const struct partition *partition =
		partition_from_key(daemon->config, twin_state(daemon->twin), pkey);

	if (!partition)
		return false;
	if (partition->pkey != pkey)
		*owner = (uint64_t)partition->pkey * OWNERS_PER_KEY;

	const GArray *members = partition->members;
	uint64_t first = *owner % OWNERS_PER_KEY * MEMBERS_PER_OWNER;

	for (uint64_t i = first; i < MIN(first + MEMBERS_PER_OWNER, members->len); i++)
		json_array_append_new(
			rows, member_json(daemon, partition,
					  &g_array_index(members, struct partition_member, i)));
	if (first + MEMBERS_PER_OWNER >= members->len)
		*owner |= OWNERS_PER_KEY - 1;
	return true;
}
