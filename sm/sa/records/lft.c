#include "sm/sa/query.h"

#include <string.h>

static void offer(struct query *query, const struct endport *endport)
{
	const struct node *node = endport->port->node;
	struct sa_lft_record record = { .lid = query_lid_of(query, endport) };
	unsigned blocks = node->record.switch_info.lft_top / LFT_BLOCK_SIZE + 1;

	for (; record.block < MIN(blocks, node_lft_blocks(node)); record.block++) {
		const uint8_t *ports = node_lft_block(node, record.block);

		if (!ports)
			continue;
		memcpy(record.ports, ports, sizeof record.ports);
		query_offer(query, &record);
	}
}

const struct record_type lft_record_type = {
	.attribute = SA_LFT_RECORD,
	.layout = &sa_lft_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
	.is_large = true,
};
