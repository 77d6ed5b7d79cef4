#include "sm/sa/access.h"
#include "sm/sa/query.h"

#define LINK_TO_LID COMPONENT(3)

static void offer_one(struct query *query, uint16_t lid, const struct port *port)
{
	const struct request *request = &query->request;
	const struct endpoint *far = port->far ? end_port(port->far)->endpoint : NULL;

	if (!far || !far->fact.lid || !access_sees(request->requester, far))
		return;
	if (request_has(request, LINK_TO_LID) &&
	    state_endpoint_by_lid(request->sa->state, request->asked.link.to_lid) != far)
		return;
	query_offer(query, &(struct link_record){ lid, port->number, port->far->number,
						  query_lid_of(query, far) });
}

static void offer(struct query *query, const struct endpoint *endpoint)
{
	query_each_port_of(query, endpoint, offer_one);
}

const struct record_type link_record_type = {
	.attribute = SA_LINK_RECORD,
	.layout = &link_record_layout,
	.own_components = COMPONENT_LID | LINK_TO_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
};
