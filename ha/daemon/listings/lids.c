#include "ha/daemon/listings/listing.h"

/* Every LID that is reserved, for a port that is present or not. */
bool list_lids(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct endpoint *endpoint =
		guid_tree_ceiling(twin_state(daemon->twin)->endpoints, *owner);

	if (!endpoint)
		return false;

	const struct endpoint_fact *fact = &endpoint->fact;

	*owner = fact->guid;
	if (fact->lid)
		json_array_append_new(rows, json_pack("{s:o, s:i, s:i, s:b}", "guid",
						      guid_json(fact->guid), "first", fact->lid,
						      "last", fact->lid + (1 << fact->lmc) - 1,
						      "present", endpoint->port != NULL));
	return true;
}
