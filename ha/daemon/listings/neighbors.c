#include "ha/daemon/listings/listing.h"

/* Each cable from both ends, by the GUIDs of the end ports, as OpenSM's file has them. */
bool list_neighbors(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct node *node = guid_tree_ceiling(twin_state(daemon->twin)->nodes, *owner);

	if (!node)
		return false;
	*owner = node->record.guid;
	EACH_PORT(port, node)
		if (port->far)
			json_array_append_new(rows,
					      json_pack("{s:o, s:i, s:o, s:i}", "guid",
							guid_json(management_port(port)->guid),
							"port", port->number, "far_guid",
							guid_json(management_port(port->far)->guid),
							"far_port", port->far->number));
	return true;
}
