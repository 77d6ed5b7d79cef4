#include "ha/daemon/listings/listing.h"

static const struct {
	const char *name;
	list_rows *list;
} listings[] = {
	/* clang-format off */
	{ "agents", list_agents },
	{ "alarms", list_alarms },
	{ "bad_links", list_bad_links },
	{ "drains", list_drains },
	{ "errors", list_errors },
	{ "events", list_events },
	{ "groups", list_groups },
	{ "lids", list_lids },
	{ "links", list_links },
	{ "missing", list_missing },
	{ "neighbors", list_neighbors },
	{ "nodes", list_nodes },
	{ "partition_members", list_partition_members },
	{ "partitions", list_partitions },
	{ "ports", list_ports },
	{ "quarantine", list_quarantine },
	{ "switches", list_switches },
	/* clang-format on */
};

list_rows *listing_named(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(listings); i++)
		if (g_str_equal(listings[i].name, name))
			return listings[i].list;
	return NULL;
}
