#include "sm/plan/pkey_slots.h"
#include "sm/sa/query.h"

#include <string.h>

static enum sa_status prepare(struct query *query)
{
	if (!query->request.trusted)
		return request_refuse(&query->request, SA_INVALID, "P_Key tables take the SA key");
	return query_narrow_by_lid(query);
}

static void offer_table(struct query *query, struct sa_pkey_table_record record, const GArray *keys,
			unsigned capacity)
{
	for (; record.block < DIV_ROUND_UP(capacity, PKEY_BLOCK_SIZE); record.block++) {
		for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
			unsigned index = record.block * PKEY_BLOCK_SIZE + slot;

			record.slots.keys[slot] = index < MIN(capacity, keys->len)
							  ? g_array_index(keys, uint16_t, index)
							  : 0;
		}
		query_offer(query, &record);
	}
}

static void list_slots(const struct endport *endport, GArray *keys)
{
	g_array_set_size(keys, 0);
	EACH_ITEM(const struct pkey_record, record, endport->pkeys) {
		unsigned first = record->block * PKEY_BLOCK_SIZE;

		g_array_set_size(keys, MAX(keys->len, first + PKEY_BLOCK_SIZE));
		memcpy(&g_array_index(keys, uint16_t, first), record->slots.keys,
		       sizeof record->slots.keys);
	}
}

static void offer(struct query *query, const struct endport *endport)
{
	const struct node *node = endport->port->node;
	struct sa_pkey_table_record record = { query_lid_of(query, endport),
					       .port = endport->port->number };
	g_autoptr(GArray) keys = g_array_new(FALSE, TRUE, sizeof(uint16_t));

	list_slots(endport, keys);
	offer_table(query, record, keys, node->record.info.partition_cap);
	if (!node_is_switch(node))
		return;
	/* A switch port that faces a host holds that host's keys. Its slots are not recorded. */
	EACH_PORT(port, node)
		if (port->far && port->far->endport) {
			record.port = port->number;
			list_slots(port->far->endport, keys);
			pkeys_pack(keys);
			offer_table(query, record, keys, node->record.switch_info.enforcement_cap);
		}
}

const struct record_type pkey_table_record_type = {
	.attribute = SA_PKEY_TABLE_RECORD,
	.layout = &sa_pkey_table_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = prepare,
	.offer_port = offer,
};
