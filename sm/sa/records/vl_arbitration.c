#include "sm/sa/port_qos.h"
#include "sm/sa/query.h"

enum {
	ENTRIES_PER_BLOCK = 32,
	FIRST_LOW_BLOCK = 1,
	FIRST_HIGH_BLOCK = 3,
};

/* Only the blocks, and the entries, that the port has room for. */
static void offer_table(struct query *query, struct vl_arbitration_record first_block,
			const struct qos_arbitration *table, unsigned capacity)
{
	capacity = MIN(capacity, QOS_ARBITRATION_ENTRIES);
	for (unsigned first = 0; first < capacity; first += ENTRIES_PER_BLOCK) {
		struct vl_arbitration_record record = first_block;

		record.block += first / ENTRIES_PER_BLOCK;
		for (unsigned i = 0; i < MIN(capacity - first, ENTRIES_PER_BLOCK); i++) {
			record.table[2 * i] = table->entries[first + i].vl;
			record.table[2 * i + 1] = table->entries[first + i].weight;
		}
		query_offer(query, &record);
	}
}

static void offer_tables(struct query *query, uint16_t lid, const struct port *port)
{
	struct qos_options tables = port_qos_tables(query->request.sa->config, port);
	struct vl_arbitration_record record = { lid, port->number, .block = FIRST_LOW_BLOCK };

	offer_table(query, record, &tables.vlarb_low, port->info.vl_arb_low_cap);
	record.block = FIRST_HIGH_BLOCK;
	offer_table(query, record, &tables.vlarb_high, port->info.vl_arb_high_cap);
}

static void offer(struct query *query, const struct endpoint *endpoint)
{
	query_each_port_of(query, endpoint, offer_tables);
}

const struct record_type vl_arbitration_record_type = {
	.attribute = SA_VL_ARBITRATION_RECORD,
	.layout = &vl_arbitration_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
};
