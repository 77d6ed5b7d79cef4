/* What hosts register with the SA (IBA 15.2.5 and 13.4.8), in host order. */
#pragma once

#include "sm/mad/wire.h"

enum join_state {
	JOIN_FULL = 1,
	JOIN_NON_MEMBER = 2,
	JOIN_SEND_ONLY = 4,
	JOIN_SEND_ONLY_FULL = 8,
	JOIN_KEEPS_GROUP = JOIN_FULL | JOIN_SEND_ONLY_FULL,
	JOIN_RECEIVES = JOIN_FULL | JOIN_NON_MEMBER,
};

struct sa_member_record {
	struct gid mgid, port_gid;
	uint32_t qkey;
	uint16_t mlid;
	uint8_t mtu_selector, mtu, traffic_class;
	uint16_t pkey;
	uint8_t rate_selector, rate, life_selector, life, sl;
	uint32_t flow_label;
	uint8_t hop_limit, scope, join_state;
	bool proxy_join;
};

#define SERVICE_LEASE_FOREVER UINT32_MAX

struct sa_service_record {
	uint64_t id;
	struct gid gid;
	uint16_t pkey;
	uint32_t lease_s;
	uint8_t key[16], name[64], data8[16];
	uint16_t data16[8];
	uint32_t data32[4];
	uint64_t data64[2];
};

struct inform_info {
	struct gid gid;
	uint16_t lid_first, lid_last;
	uint8_t is_generic, subscribe;
	uint16_t type, trap_number; /* a device id, for a vendor's trap */
	uint32_t qpn;
	uint8_t response_time;
	uint32_t producer_type; /* a vendor id, for a vendor's trap */
};

extern const struct wire_layout sa_member_record_layout, sa_service_record_layout,
	inform_info_layout;
