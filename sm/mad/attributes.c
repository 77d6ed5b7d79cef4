#include "sm/mad/attributes.h"

#include "sm/mad/wire_codec.h"

static const struct wire_field smp_fields[] = {
	WIRE_NESTED(struct smp, header, mad_header_layout),
	WIRE_INT(struct smp, m_key, 64),
	WIRE_INT(struct smp, dr_slid, 16),
	WIRE_INT(struct smp, dr_dlid, 16),
	WIRE_RESERVED(224),
	WIRE_BYTES(struct smp, data),
	WIRE_BYTES(struct smp, initial_path),
	WIRE_BYTES(struct smp, return_path),
};
WIRE_LAYOUT(smp, MAD_SIZE);

static const struct wire_field node_info_fields[] = {
	WIRE_INT(struct node_info, base_version, 8), WIRE_INT(struct node_info, class_version, 8),
	WIRE_INT(struct node_info, type, 8),	     WIRE_INT(struct node_info, port_count, 8),
	WIRE_INT(struct node_info, system_guid, 64), WIRE_INT(struct node_info, node_guid, 64),
	WIRE_INT(struct node_info, port_guid, 64),   WIRE_INT(struct node_info, partition_cap, 16),
	WIRE_INT(struct node_info, device_id, 16),   WIRE_INT(struct node_info, revision, 32),
	WIRE_INT(struct node_info, local_port, 8),   WIRE_INT(struct node_info, vendor_id, 24),
};
WIRE_LAYOUT(node_info, 40);

static const struct wire_field switch_info_fields[] = {
	WIRE_INT(struct switch_info, lft_cap, 16),
	WIRE_INT(struct switch_info, random_fdb_cap, 16),
	WIRE_INT(struct switch_info, mft_cap, 16),
	WIRE_INT(struct switch_info, lft_top, 16),
	WIRE_INT(struct switch_info, default_port, 8),
	WIRE_INT(struct switch_info, default_mcast_primary, 8),
	WIRE_INT(struct switch_info, default_mcast_other, 8),
	WIRE_INT(struct switch_info, life_time, 5),
	WIRE_INT(struct switch_info, port_state_change, 1),
	WIRE_INT(struct switch_info, optimized_sl_to_vl, 2),
	WIRE_INT(struct switch_info, lids_per_port, 16),
	WIRE_INT(struct switch_info, enforcement_cap, 16),
	WIRE_INT(struct switch_info, can_enforce_inbound, 1),
	WIRE_INT(struct switch_info, can_enforce_outbound, 1),
	WIRE_INT(struct switch_info, can_filter_inbound, 1),
	WIRE_INT(struct switch_info, can_filter_outbound, 1),
	WIRE_INT(struct switch_info, enhanced_port0, 1),
	WIRE_INT(struct switch_info, unknown, 11),
	WIRE_INT(struct switch_info, mft_top, 16),
};
WIRE_LAYOUT(switch_info, 20);

static const struct wire_field port_info_fields[] = {
	WIRE_INT(struct port_info, m_key, 64),
	WIRE_INT(struct port_info, gid_prefix, 64),
	WIRE_INT(struct port_info, lid, 16),
	WIRE_INT(struct port_info, sm_lid, 16),
	WIRE_INT(struct port_info, capabilities, 32),
	WIRE_INT(struct port_info, diag_code, 16),
	WIRE_INT(struct port_info, m_key_lease_s, 16),
	WIRE_INT(struct port_info, local_port, 8),
	WIRE_INT(struct port_info, width_enabled, 8),
	WIRE_INT(struct port_info, width_supported, 8),
	WIRE_INT(struct port_info, width_active, 8),
	WIRE_INT(struct port_info, speed_supported, 4),
	WIRE_INT(struct port_info, state, 4),
	WIRE_INT(struct port_info, physical_state, 4),
	WIRE_INT(struct port_info, link_down_default, 4),
	WIRE_INT(struct port_info, m_key_protection, 2),
	WIRE_INT(struct port_info, unknown1, 3),
	WIRE_INT(struct port_info, lmc, 3),
	WIRE_INT(struct port_info, speed_active, 4),
	WIRE_INT(struct port_info, speed_enabled, 4),
	WIRE_INT(struct port_info, neighbor_mtu, 4),
	WIRE_INT(struct port_info, sm_sl, 4),
	WIRE_INT(struct port_info, vl_cap, 4),
	WIRE_INT(struct port_info, init_type, 4),
	WIRE_INT(struct port_info, vl_high_limit, 8),
	WIRE_INT(struct port_info, vl_arb_high_cap, 8),
	WIRE_INT(struct port_info, vl_arb_low_cap, 8),
	WIRE_INT(struct port_info, init_type_reply, 4),
	WIRE_INT(struct port_info, mtu_cap, 4),
	WIRE_INT(struct port_info, vl_stall_count, 3),
	WIRE_INT(struct port_info, hoq_life, 5),
	WIRE_INT(struct port_info, operational_vls, 4),
	WIRE_INT(struct port_info, enforce_inbound, 1),
	WIRE_INT(struct port_info, enforce_outbound, 1),
	WIRE_INT(struct port_info, filter_raw_inbound, 1),
	WIRE_INT(struct port_info, filter_raw_outbound, 1),
	WIRE_INT(struct port_info, m_key_violations, 16),
	WIRE_INT(struct port_info, p_key_violations, 16),
	WIRE_INT(struct port_info, q_key_violations, 16),
	WIRE_INT(struct port_info, guid_cap, 8),
	WIRE_INT(struct port_info, client_reregister, 1),
	WIRE_INT(struct port_info, mcast_pkey_trap_suppression, 2),
	WIRE_INT(struct port_info, subnet_timeout, 5),
	WIRE_INT(struct port_info, unknown2, 3),
	WIRE_INT(struct port_info, response_time, 5),
	WIRE_INT(struct port_info, local_phy_errors, 4),
	WIRE_INT(struct port_info, overrun_errors, 4),
	WIRE_INT(struct port_info, max_credit_hint, 16),
	WIRE_INT(struct port_info, speed_ext2, 8),
	WIRE_INT(struct port_info, round_trip_latency, 24),
	WIRE_INT(struct port_info, capabilities2, 16),
	WIRE_INT(struct port_info, speed_ext_active, 4),
	WIRE_INT(struct port_info, speed_ext_supported, 4),
	WIRE_INT(struct port_info, unknown3, 3),
	WIRE_INT(struct port_info, speed_ext_enabled, 5),
};
WIRE_LAYOUT(port_info, 64);

static const struct wire_field sm_info_fields[] = {
	WIRE_INT(struct sm_info, guid, 64),	WIRE_INT(struct sm_info, sm_key, 64),
	WIRE_INT(struct sm_info, activity, 32), WIRE_INT(struct sm_info, priority, 4),
	WIRE_INT(struct sm_info, state, 4),
};
WIRE_LAYOUT(sm_info, 21);

static const struct wire_field guid_block_fields[] = {
	WIRE_ARRAY(struct guid_block, guids),
};
WIRE_LAYOUT(guid_block, 64);

static const struct wire_field pkey_block_fields[] = {
	WIRE_ARRAY(struct pkey_block, keys),
};
WIRE_LAYOUT(pkey_block, 64);

static const struct wire_field mft_block_fields[] = {
	WIRE_ARRAY(struct mft_block, masks),
};
WIRE_LAYOUT(mft_block, 64);

bool smp_decode(const struct mad_packet *packet, struct smp *smp)
{
	if (packet->length < (packet->timed_out ? MAD_HEADER_SIZE : MAD_SIZE) ||
	    !class_is_smp(mad_class_of(packet)))
		return false;
	if (packet->timed_out) {
		*smp = (struct smp){ 0 };
		wire_decode(&mad_header_layout, packet->bytes, &smp->header);
	} else {
		wire_decode(&smp_layout, packet->bytes, smp);
	}
	return true;
}
