#include "sm/sa/query.h"

static void offer(struct query *query, const struct endport *endport)
{
	const GArray *managers = query->request.sa->managers;

	for (unsigned i = 0; i < managers->len; i++) {
		struct sa_sm_info_record record = { query_lid_of(query, endport),
						    g_array_index(managers, struct sm_info, i) };

		if (record.info.guid != endport->record.guid)
			continue;
		/* Hidden even from the trusted: many sites leave sa_key at its default. */
		record.info.sm_key = 0;
		query_offer(query, &record);
	}
}

const struct record_type sm_info_record_type = {
	.attribute = SA_SM_INFO_RECORD,
	.layout = &sa_sm_info_record_layout,
	.own_components = COMPONENT_LID,
	.prepare = query_narrow_by_lid,
	.offer_port = offer,
};
