#include "sm/model/port_qos.h"
#include "sm/sa/query.h"

static void offer_tables(struct query *query, uint16_t lid, const struct port *port)
{
	const struct config *config = query->request.sa->config;
	/* Zeros with qos off, as in an SL2VLTableRecord. */
	struct qos_options tables =
		config->qos ? port_qos_tables(config, port) : (struct qos_options){ 0 };
	struct sa_vl_arbitration_record record = { lid, port->number, .block = 1 };

	for (; record.block <= ARBITRATION_BLOCKS; record.block++)
		if (qos_encode_arbitration(&tables, port, record.block, record.table))
			query_offer(query, &record);
}

static void offer(struct query *query, const struct endport *endport)
{
	query_each_port_of(query, endport, offer_tables);
}

const struct record_type vl_arbitration_record_type = {
	.attribute = SA_VL_ARBITRATION_RECORD,
	.layout = &sa_vl_arbitration_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
};
