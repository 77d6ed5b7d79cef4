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

struct listing_cursor {
	struct cursor cursor;
	list_rows *list;
	uint64_t owner, last_owner;
};

static bool next(struct cursor *cursor, const struct daemon *daemon, GString *text)
{
	struct listing_cursor *listing = (struct listing_cursor *)cursor;
	json_auto_t *rows = json_array();

	if (!listing->list(daemon, &listing->owner, rows) || listing->owner > listing->last_owner)
		return false;
	for (size_t i = 0; i < json_array_size(rows); i++)
		json_append_row(text, json_incref(json_array_get(rows, i)));
	return listing->owner++ < listing->last_owner;
}

struct cursor *listing_cursor_new(list_rows *list, uint64_t first_owner, uint64_t last_owner)
{
	struct listing_cursor *listing = g_new(struct listing_cursor, 1);

	*listing = (struct listing_cursor){ { next, cursor_free }, list, first_owner, last_owner };
	return &listing->cursor;
}
