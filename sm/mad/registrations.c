#include "sm/mad/registrations.h"

#include "sm/mad/wire_codec.h"

static const struct wire_field sa_member_record_fields[] = {
	WIRE_GID(struct sa_member_record, mgid),
	WIRE_GID(struct sa_member_record, port_gid),
	WIRE_INT(struct sa_member_record, qkey, 32),
	WIRE_INT(struct sa_member_record, mlid, 16),
	WIRE_INT(struct sa_member_record, mtu_selector, 2),
	WIRE_INT(struct sa_member_record, mtu, 6),
	WIRE_INT(struct sa_member_record, traffic_class, 8),
	WIRE_INT(struct sa_member_record, pkey, 16),
	WIRE_INT(struct sa_member_record, rate_selector, 2),
	WIRE_INT(struct sa_member_record, rate, 6),
	WIRE_INT(struct sa_member_record, life_selector, 2),
	WIRE_INT(struct sa_member_record, life, 6),
	WIRE_INT(struct sa_member_record, sl, 4),
	WIRE_INT(struct sa_member_record, flow_label, 20),
	WIRE_INT(struct sa_member_record, hop_limit, 8),
	WIRE_INT(struct sa_member_record, scope, 4),
	WIRE_INT(struct sa_member_record, join_state, 4),
	WIRE_INT(struct sa_member_record, proxy_join, 1),
	WIRE_RESERVED(23),
};
WIRE_LAYOUT(sa_member_record, 52);

static const struct wire_field sa_service_record_fields[] = {
	WIRE_INT(struct sa_service_record, id, 64),
	WIRE_GID(struct sa_service_record, gid),
	WIRE_INT(struct sa_service_record, pkey, 16),
	WIRE_RESERVED(16),
	WIRE_INT(struct sa_service_record, lease_s, 32),
	WIRE_BYTES(struct sa_service_record, key),
	WIRE_BYTES(struct sa_service_record, name),
	WIRE_ARRAY(struct sa_service_record, data8),
	WIRE_ARRAY(struct sa_service_record, data16),
	WIRE_ARRAY(struct sa_service_record, data32),
	WIRE_ARRAY(struct sa_service_record, data64),
};
WIRE_LAYOUT(sa_service_record, 176);

static const struct wire_field inform_info_fields[] = {
	WIRE_GID(struct inform_info, gid),
	WIRE_INT(struct inform_info, lid_first, 16),
	WIRE_INT(struct inform_info, lid_last, 16),
	WIRE_RESERVED(16),
	WIRE_INT(struct inform_info, is_generic, 8),
	WIRE_INT(struct inform_info, subscribe, 8),
	WIRE_INT(struct inform_info, type, 16),
	WIRE_INT(struct inform_info, trap_number, 16),
	WIRE_INT(struct inform_info, qpn, 24),
	WIRE_RESERVED(3),
	WIRE_INT(struct inform_info, response_time, 5),
	WIRE_RESERVED(8),
	WIRE_INT(struct inform_info, producer_type, 24),
};
WIRE_LAYOUT(inform_info, 36);
