#include "sm/sa/query.h"

enum {
	CAN_MULTICAST = 1 << 9,
	CAN_MULTIPATH = 1 << 10,
	CAN_MATCH_CAPABILITIES = 1 << 13,
};

enum {
	CAN2_QOS = 1 << 1,
	CAN2_MFT_TOP = 1 << 3,
	CAN2_ALIAS_GUIDS = 1 << 5,
	CAN2_FULL_PORT_INFO = 1 << 6,
	CAN2_EXTENDED_SPEEDS = 1 << 7,
	CAN2_MULTICAST_SERVICES = 1 << 8,
	CAN2_MATCH_CAPABILITIES2 = 1 << 10,
	CAN2_SEND_ONLY_FULL_MEMBERS = 1 << 12,
	CAN2_WIDTH_2X = 1 << 13,
	CAN2_HDR = 1 << 15,
	CAN2_NDR = 1 << 17,
};

#define QP1_QKEY 0x80010000
#define ABOUT_A_SECOND 18 /* long enough for a reply that waits out a lost standby */

static bool offer(struct query *query)
{
	struct class_port_info info = {
		.base_version = MAD_BASE_VERSION,
		.class_version = SA_CLASS_VERSION,
		.capabilities = CAN_MULTICAST | CAN_MULTIPATH | CAN_MATCH_CAPABILITIES,
		.capabilities2 = CAN2_MFT_TOP | CAN2_ALIAS_GUIDS | CAN2_FULL_PORT_INFO |
				 CAN2_EXTENDED_SPEEDS | CAN2_MULTICAST_SERVICES |
				 CAN2_MATCH_CAPABILITIES2 | CAN2_SEND_ONLY_FULL_MEMBERS |
				 CAN2_WIDTH_2X | CAN2_HDR | CAN2_NDR,
		.response_time = ABOUT_A_SECOND,
		.redirect_qpn = SA_QPN,
		.redirect_qkey = QP1_QKEY,
		.trap_qkey = QP1_QKEY,
	};

	if (query->request.sa->config->qos)
		info.capabilities2 |= CAN2_QOS;
	query_offer(query, &info);
	return false;
}

const struct record_type class_port_info_type = {
	.attribute = SA_CLASS_PORT_INFO,
	.layout = &class_port_info_layout,
	.own_components = UINT64_MAX,
	.offer_next = offer,
};
