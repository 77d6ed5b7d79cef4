#include "sm/sa/query.h"

static void offer(struct query *query, const struct endport *endport)
{
	const struct node *node = endport->port->node;

	if (node_is_switch(node))
		query_offer(query, &(struct sa_switch_info_record){ query_lid_of(query, endport),
								    node->record.switch_info });
}

const struct record_type switch_info_record_type = {
	.attribute = SA_SWITCH_INFO_RECORD,
	.layout = &sa_switch_info_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
};
