/* A listing is a JSON array that is made a few rows at a time, while the state goes on changing. */
#pragma once

#include "ha/daemon/daemon.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/listings/cursor.h"

/*
 * Appends the rows of the first owner at or after *owner, and stores that owner: a GUID, an MLID or
 * an index. Returns false when there is none.
 */
typedef bool list_rows(const struct daemon *daemon, uint64_t *owner, json_t *rows);

list_rows list_agents, list_alarms, list_bad_links, list_drains, list_errors, list_events,
	list_groups, list_lids, list_links, list_neighbors, list_nodes, list_partition_members,
	list_partitions, list_ports, list_quarantine, list_switches;
list_rows list_missing;

/* NULL if there is none of that name. */
list_rows *listing_named(const char *name);
/* Lists the owners from the first to the last. */
struct cursor *listing_cursor_new(list_rows *list, uint64_t first_owner, uint64_t last_owner);
