#include "ha/daemon/listings/listing.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): other listings write to it */
bool list_partitions(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const GPtrArray *partitions = partitions_list(daemon->config->partitions);

	if (*owner >= partitions->len)
		return false;

	const struct partition *partition = partitions->pdata[*owner];

	json_array_append_new(rows,
			      json_pack("{s:s, s:o, s:i, s:b, s:s, s:s, s:s, s:s, s:i}", "name",
					partition->name, "pkey", hex_json(partition->pkey), "sl",
					partition->sl, "ipoib", partition->has_ipoib, "hosts",
					membership_name(partition->hosts), "switches",
					membership_name(partition->switches), "routers",
					membership_name(partition->routers), "twins",
					membership_name(partition->self), "named_ports",
					partition->members->len));
	return true;
}
