#include "sm/sa/query.h"

static enum sa_status prepare(struct query *query)
{
	if (!query->request.trusted)
		return request_refuse(&query->request, SA_INVALID, "P_Key tables take the SA key");
	return query_narrow_by_lid(query);
}

static void offer_table(struct query *query, struct sa_pkey_table_record record,
			const struct endport *keys_of, unsigned capacity)
{
	for (; record.block < DIV_ROUND_UP(capacity, PKEY_BLOCK_SIZE); record.block++) {
		for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
			unsigned index = record.block * PKEY_BLOCK_SIZE + slot;

			record.slots.keys[slot] =
				index < capacity ? endport_pkey(keys_of, index) : 0;
		}
		query_offer(query, &record);
	}
}

static void offer(struct query *query, const struct endport *endport)
{
	const struct node *node = endport->port->node;
	struct sa_pkey_table_record record = { query_lid_of(query, endport),
					       .port = endport->port->number };

	offer_table(query, record, endport, node->record.info.partition_cap);
	if (!node_is_switch(node))
		return;
	/* A switch port that faces a host holds that host's keys. */
	EACH_PORT(port, node)
		if (port->far && port->far->endport) {
			record.port = port->number;
			offer_table(query, record, port->far->endport,
				    node->record.switch_info.enforcement_cap);
		}
}

const struct record_type pkey_table_record_type = {
	.attribute = SA_PKEY_TABLE_RECORD,
	.layout = &sa_pkey_table_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = prepare,
	.offer_port = offer,
};
