#include "sm/sa/access.h"
#include "sm/sa/query.h"

#define LINK_TO_LID COMPONENT(3)

static void offer_one(struct query *query, uint16_t lid, const struct port *port)
{
	const struct request *request = &query->request;
	const struct endport *far = port->far ? management_port(port->far)->endport : NULL;

	if (!far || !far->record.lid || !access_sees(request->requester, far))
		return;
	if (request_has(request, LINK_TO_LID) &&
	    state_endport_by_lid(request->sa->state, request->asked.link.to_lid) != far)
		return;
	query_offer(query, &(struct sa_link_record){ lid, port->number, port->far->number,
						     query_lid_of(query, far) });
}

static void offer(struct query *query, const struct endport *endport)
{
	query_each_port_of(query, endport, offer_one);
}

const struct record_type link_record_type = {
	.attribute = SA_LINK_RECORD,
	.layout = &sa_link_record_layout,
	.own_components = COMPONENT_LID | LINK_TO_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
};
