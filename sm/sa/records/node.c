#include "sm/sa/query.h"

#include <string.h>

#define NODE_PORT_GUID COMPONENT(8)

static enum sa_status prepare(struct query *query)
{
	const struct request *request = &query->request;

	if (request_has(request, NODE_PORT_GUID))
		query->outer = RANGE_ONLY(request->asked.node.info.port_guid);
	return query_narrow_by_lid(query);
}

static void offer(struct query *query, const struct endport *endport)
{
	const struct node_record *node = &endport->port->node->record;
	struct sa_node_record record = { query_lid_of(query, endport), .info = node->info };

	record.info.port_guid = endport->record.guid;
	record.info.local_port = endport->port->number;
	memcpy(record.description, node->description, sizeof record.description);
	query_offer(query, &record);
}

const struct record_type node_record_type = {
	.attribute = SA_NODE_RECORD,
	.layout = &sa_node_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = prepare,
	.offer_port = offer,
};
