#include "sm/mad/records.h"

#include "sm/mad/wire_codec.h"

static const struct wire_field gid_fields[] = {
	WIRE_INT(struct gid, prefix, 64),
	WIRE_INT(struct gid, guid, 64),
};
WIRE_LAYOUT(gid, 16);

static const struct wire_field sa_header_fields[] = {
	WIRE_NESTED(struct sa_header, mad, mad_header_layout),
	WIRE_INT(struct sa_header, rmpp_version, 8),
	WIRE_INT(struct sa_header, rmpp_type, 8),
	WIRE_INT(struct sa_header, rmpp_time, 5),
	WIRE_INT(struct sa_header, rmpp_flags, 3),
	WIRE_INT(struct sa_header, rmpp_status, 8),
	WIRE_INT(struct sa_header, rmpp_segment, 32),
	WIRE_INT(struct sa_header, rmpp_length, 32),
	WIRE_INT(struct sa_header, key, 64),
	WIRE_INT(struct sa_header, stride, 16),
	WIRE_RESERVED(16),
	WIRE_INT(struct sa_header, components, 64),
};
WIRE_LAYOUT(sa_header, SA_HEADER_SIZE);

static const struct wire_field class_port_info_fields[] = {
	WIRE_INT(struct class_port_info, base_version, 8),
	WIRE_INT(struct class_port_info, class_version, 8),
	WIRE_INT(struct class_port_info, capabilities, 16),
	WIRE_INT(struct class_port_info, capabilities2, 27),
	WIRE_INT(struct class_port_info, response_time, 5),
	WIRE_RESERVED(200),
	WIRE_INT(struct class_port_info, redirect_qpn, 24),
	WIRE_INT(struct class_port_info, redirect_qkey, 32),
	WIRE_RESERVED(224),
	WIRE_INT(struct class_port_info, trap_qkey, 32),
};
WIRE_LAYOUT(class_port_info, 72);

static const struct wire_field report_fields[] = {
	WIRE_NESTED(struct report, notice, notice_layout),
	WIRE_GID(struct report, issuer_gid),
};
WIRE_LAYOUT(report, 80);

static const struct wire_field sa_node_record_fields[] = {
	WIRE_INT(struct sa_node_record, lid, 16),
	WIRE_RESERVED(16),
	WIRE_NESTED(struct sa_node_record, info, node_info_layout),
	WIRE_BYTES(struct sa_node_record, description),
};
WIRE_LAYOUT(sa_node_record, 108);

static const struct wire_field sa_port_info_record_fields[] = {
	WIRE_INT(struct sa_port_info_record, lid, 16),
	WIRE_INT(struct sa_port_info_record, port, 8),
	WIRE_INT(struct sa_port_info_record, options, 8),
	WIRE_NESTED(struct sa_port_info_record, info, port_info_layout),
};
WIRE_LAYOUT(sa_port_info_record, 68);

static const struct wire_field sa_sl_to_vl_record_fields[] = {
	WIRE_INT(struct sa_sl_to_vl_record, lid, 16),
	WIRE_INT(struct sa_sl_to_vl_record, in_port, 8),
	WIRE_INT(struct sa_sl_to_vl_record, out_port, 8),
	WIRE_RESERVED(32),
	WIRE_BYTES(struct sa_sl_to_vl_record, table),
};
WIRE_LAYOUT(sa_sl_to_vl_record, 16);

static const struct wire_field sa_switch_info_record_fields[] = {
	WIRE_INT(struct sa_switch_info_record, lid, 16),
	WIRE_RESERVED(16),
	WIRE_NESTED(struct sa_switch_info_record, info, switch_info_layout),
};
WIRE_LAYOUT(sa_switch_info_record, 24);

static const struct wire_field sa_lft_record_fields[] = {
	WIRE_INT(struct sa_lft_record, lid, 16),
	WIRE_INT(struct sa_lft_record, block, 16),
	WIRE_RESERVED(32),
	WIRE_BYTES(struct sa_lft_record, ports),
};
WIRE_LAYOUT(sa_lft_record, 72);

static const struct wire_field sa_mft_record_fields[] = {
	WIRE_INT(struct sa_mft_record, lid, 16),
	WIRE_INT(struct sa_mft_record, position, 4),
	WIRE_RESERVED(3),
	WIRE_INT(struct sa_mft_record, block, 9),
	WIRE_RESERVED(32),
	WIRE_NESTED(struct sa_mft_record, entries, mft_block_layout),
};
WIRE_LAYOUT(sa_mft_record, 72);

static const struct wire_field sa_sm_info_record_fields[] = {
	WIRE_INT(struct sa_sm_info_record, lid, 16),
	WIRE_RESERVED(16),
	WIRE_NESTED(struct sa_sm_info_record, info, sm_info_layout),
};
WIRE_LAYOUT(sa_sm_info_record, 25);

static const struct wire_field sa_link_record_fields[] = {
	WIRE_INT(struct sa_link_record, from_lid, 16),
	WIRE_INT(struct sa_link_record, from_port, 8),
	WIRE_INT(struct sa_link_record, to_port, 8),
	WIRE_INT(struct sa_link_record, to_lid, 16),
	WIRE_RESERVED(16),
};
WIRE_LAYOUT(sa_link_record, 8);

static const struct wire_field sa_guid_info_record_fields[] = {
	WIRE_INT(struct sa_guid_info_record, lid, 16),
	WIRE_INT(struct sa_guid_info_record, block, 8),
	WIRE_RESERVED(8),
	WIRE_RESERVED(32),
	WIRE_NESTED(struct sa_guid_info_record, slots, guid_block_layout),
};
WIRE_LAYOUT(sa_guid_info_record, 72);

static const struct wire_field sa_pkey_table_record_fields[] = {
	WIRE_INT(struct sa_pkey_table_record, lid, 16),
	WIRE_INT(struct sa_pkey_table_record, block, 16),
	WIRE_INT(struct sa_pkey_table_record, port, 8),
	WIRE_RESERVED(24),
	WIRE_NESTED(struct sa_pkey_table_record, slots, pkey_block_layout),
};
WIRE_LAYOUT(sa_pkey_table_record, 72);

static const struct wire_field sa_vl_arbitration_record_fields[] = {
	WIRE_INT(struct sa_vl_arbitration_record, lid, 16),
	WIRE_INT(struct sa_vl_arbitration_record, port, 8),
	WIRE_INT(struct sa_vl_arbitration_record, block, 8),
	WIRE_RESERVED(32),
	WIRE_BYTES(struct sa_vl_arbitration_record, table),
};
WIRE_LAYOUT(sa_vl_arbitration_record, 72);

static const struct wire_field sa_path_record_fields[] = {
	WIRE_SPLIT_INT(struct sa_path_record, service_id, 64, 2),
	WIRE_GID(struct sa_path_record, dgid),
	WIRE_GID(struct sa_path_record, sgid),
	WIRE_INT(struct sa_path_record, dlid, 16),
	WIRE_INT(struct sa_path_record, slid, 16),
	WIRE_INT(struct sa_path_record, raw_traffic, 1),
	WIRE_RESERVED(3),
	WIRE_INT(struct sa_path_record, flow_label, 20),
	WIRE_INT(struct sa_path_record, hop_limit, 8),
	WIRE_INT(struct sa_path_record, traffic_class, 8),
	WIRE_INT(struct sa_path_record, reversible, 1),
	WIRE_INT(struct sa_path_record, path_count, 7),
	WIRE_INT(struct sa_path_record, pkey, 16),
	WIRE_INT(struct sa_path_record, qos_class, 12),
	WIRE_INT(struct sa_path_record, sl, 4),
	WIRE_INT(struct sa_path_record, mtu_selector, 2),
	WIRE_INT(struct sa_path_record, mtu, 6),
	WIRE_INT(struct sa_path_record, rate_selector, 2),
	WIRE_INT(struct sa_path_record, rate, 6),
	WIRE_INT(struct sa_path_record, life_selector, 2),
	WIRE_INT(struct sa_path_record, life, 6),
	WIRE_INT(struct sa_path_record, preference, 8),
	WIRE_RESERVED(48),
};
WIRE_LAYOUT(sa_path_record, 64);

static const struct wire_field sa_multipath_record_fields[] = {
	WIRE_INT(struct sa_multipath_record, path.raw_traffic, 1),
	WIRE_RESERVED(3),
	WIRE_INT(struct sa_multipath_record, path.flow_label, 20),
	WIRE_INT(struct sa_multipath_record, path.hop_limit, 8),
	WIRE_INT(struct sa_multipath_record, path.traffic_class, 8),
	WIRE_INT(struct sa_multipath_record, path.reversible, 1),
	WIRE_INT(struct sa_multipath_record, path.path_count, 7),
	WIRE_INT(struct sa_multipath_record, path.pkey, 16),
	WIRE_INT(struct sa_multipath_record, path.qos_class, 12),
	WIRE_INT(struct sa_multipath_record, path.sl, 4),
	WIRE_INT(struct sa_multipath_record, path.mtu_selector, 2),
	WIRE_INT(struct sa_multipath_record, path.mtu, 6),
	WIRE_INT(struct sa_multipath_record, path.rate_selector, 2),
	WIRE_INT(struct sa_multipath_record, path.rate, 6),
	WIRE_INT(struct sa_multipath_record, path.life_selector, 2),
	WIRE_INT(struct sa_multipath_record, path.life, 6),
	WIRE_INT(struct sa_multipath_record, service_id_high, 8),
	WIRE_INT(struct sa_multipath_record, independence, 2),
	WIRE_RESERVED(6),
	WIRE_INT(struct sa_multipath_record, source_count, 8),
	WIRE_INT(struct sa_multipath_record, destination_count, 8),
	WIRE_INT(struct sa_multipath_record, service_id_low, 56),
};
WIRE_LAYOUT(sa_multipath_record, MULTIPATH_GIDS_OFFSET);

static const struct wire_field sa_inform_info_record_fields[] = {
	WIRE_GID(struct sa_inform_info_record, subscriber),
	WIRE_INT(struct sa_inform_info_record, ordinal, 16),
	WIRE_RESERVED(48),
	WIRE_NESTED(struct sa_inform_info_record, info, inform_info_layout),
};
WIRE_LAYOUT(sa_inform_info_record, 60);
