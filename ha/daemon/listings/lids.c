#include "ha/daemon/listings/listing.h"

/* Every LID that is reserved, for a port that is present or not. */
bool list_lids(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct endport *endport =
		guid_tree_ceiling(twin_state(daemon->twin)->endports, *owner);

	if (!endport)
		return false;

	const struct endport_record *record = &endport->record;

	*owner = record->guid;
	if (record->lid)
		json_array_append_new(rows, json_pack("{s:o, s:i, s:i, s:b}", "guid",
						      guid_json(record->guid), "first", record->lid,
						      "last", record->lid + (1 << record->lmc) - 1,
						      "present", endport->port != NULL));
	return true;
}
