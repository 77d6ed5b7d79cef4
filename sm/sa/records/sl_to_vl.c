#include "sm/model/port_qos.h"
#include "sm/sa/query.h"

/* A switch has a table for each pair of ports. An adapter's one table has both numbers zero. */
static void offer_exit(struct query *query, uint16_t lid, const struct port *exit)
{
	const struct config *config = query->request.sa->config;
	bool is_switch = node_is_switch(exit->node);
	struct sa_sl_to_vl_record record = { lid, .out_port = is_switch ? exit->number : 0 };
	unsigned last_in_port = is_switch ? exit->node->record.info.port_count : 0;

	for (; record.in_port <= last_in_port; record.in_port++) {
		/* With qos off the tables are unknown to us. OpenSM too shows zeros. */
		if (config->qos)
			qos_encode_sl_to_vl(config, exit, record.in_port, record.table);
		query_offer(query, &record);
	}
}

static void offer(struct query *query, const struct endport *endport)
{
	query_each_port_of(query, endport, offer_exit);
}

const struct record_type sl_to_vl_record_type = {
	.attribute = SA_SL_TO_VL_RECORD,
	.layout = &sa_sl_to_vl_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
	.is_large = true,
};
