#include "sm/sa/query.h"

static void offer(struct query *query, const struct endport *endport)
{
	const struct node *node = endport->port->node;
	uint16_t lid = query_lid_of(query, endport);

	for (unsigned block = 0; block < node_mft_blocks(node); block++)
		for (unsigned position = 0; position < node_mft_positions(node); position++) {
			const struct mft_block *entries = node_mft_block(node, block, position);

			if (entries)
				query_offer(query, &(struct sa_mft_record){ lid, position, block,
									    *entries });
		}
}

const struct record_type mft_record_type = {
	.attribute = SA_MFT_RECORD,
	.layout = &sa_mft_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
	.is_large = true,
};
