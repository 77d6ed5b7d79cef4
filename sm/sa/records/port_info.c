#include "sm/sa/query.h"

#define PORT_OPTIONS COMPONENT(2)
#define PORT_CAPABILITIES COMPONENT(7)
#define PORT_CAPABILITIES2 COMPONENT(53)

/* In the modifier: a port matches if it has at least the capabilities asked for. */
#define MATCH_SUBSET (UINT32_C(1) << 31)
#define MATCH_SUBSET2 (UINT32_C(1) << 30)

static bool mask_matches(const struct request *request, uint64_t component, uint32_t subset_flag,
			 uint32_t asked, uint32_t held)
{
	if (!request_has(request, component))
		return true;
	return (request->header.mad.modifier & subset_flag ? held & asked : held) == asked;
}

static void offer_one(struct query *query, uint16_t lid, const struct port *port)
{
	const struct request *request = &query->request;
	const struct port_info *asked = &request->asked.port_info.info;
	struct sa_port_info_record record = { lid, port->number, .info = port->info };

	if (!mask_matches(request, PORT_CAPABILITIES, MATCH_SUBSET, asked->capabilities,
			  port->info.capabilities) ||
	    !mask_matches(request, PORT_CAPABILITIES2, MATCH_SUBSET2, asked->capabilities2,
			  port->info.capabilities2))
		return;
	/* Anybody can send the default. */
	if (!request->trusted || request->sa->config->sa_key == DEFAULT_SA_KEY)
		record.info.m_key = 0;
	query_offer(query, &record);
}

static void offer(struct query *query, const struct endport *endport)
{
	const struct request *request = &query->request;

	/* Every srp_daemon asks for IsDM each minute. A switch's capabilities are its port 0's. */
	if (!request_has(request, PORT_CAPABILITIES) ||
	    !(request->asked.port_info.info.capabilities & ~endport->port->info.capabilities))
		query_each_port_of(query, endport, offer_one);
}

const struct record_type port_info_record_type = {
	.attribute = SA_PORT_INFO_RECORD,
	.layout = &sa_port_info_record_layout,
	.own_components = COMPONENT_LID | PORT_OPTIONS | PORT_CAPABILITIES | PORT_CAPABILITIES2,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
};
