/* Subnet management packets and their attributes (IBA 14.2), in host order. */
#pragma once

#include "sm/mad/mad.h"

enum smp_attribute {
	SMP_NOTICE = 0x02,
	SMP_NODE_DESCRIPTION = 0x10,
	SMP_NODE_INFO = 0x11,
	SMP_SWITCH_INFO = 0x12,
	SMP_GUID_INFO = 0x14,
	SMP_PORT_INFO = 0x15,
	SMP_PKEY_TABLE = 0x16,
	SMP_SL_TO_VL_TABLE = 0x17,
	SMP_VL_ARBITRATION = 0x18,
	SMP_LFT = 0x19,
	SMP_MFT = 0x1b,
	SMP_SM_INFO = 0x20,
};

enum {
	SMP_CLASS_VERSION = 1,
	SMP_DATA_SIZE = 64,
	SMP_MAX_HOPS = 63,
	NODE_DESCRIPTION_SIZE = 64,
	LFT_BLOCK_SIZE = 64,
	LFT_NO_ROUTE = 0xff,
	MFT_BLOCK_SIZE = 32,
	MFT_PORTS_PER_POSITION = 16,
	PKEY_BLOCK_SIZE = 32,
	PKEY_MAX_SLOTS = 2048, /* of one port; any more are left alone */
	GUID_BLOCK_SIZE = 8,
};

/* A LID-routed SMP has the same shape, with the directed route's fields reserved. */
struct smp {
	struct mad_header header;
	uint64_t m_key;
	uint16_t dr_slid, dr_dlid;
	uint8_t data[SMP_DATA_SIZE];
	uint8_t initial_path[SMP_MAX_HOPS + 1], return_path[SMP_MAX_HOPS + 1];
};

enum node_type {
	NODE_CA = 1,
	NODE_SWITCH = 2,
	NODE_ROUTER = 3,
};

struct node_info {
	uint8_t base_version, class_version, type, port_count;
	uint64_t system_guid, node_guid, port_guid;
	uint16_t partition_cap, device_id;
	uint32_t revision;
	uint8_t local_port;
	uint32_t vendor_id;
};

struct switch_info {
	uint16_t lft_cap, random_fdb_cap, mft_cap, lft_top;
	uint8_t default_port, default_mcast_primary, default_mcast_other, life_time;
	bool port_state_change; /* cleared by writing true */
	uint8_t optimized_sl_to_vl;
	uint16_t lids_per_port, enforcement_cap;
	bool can_enforce_inbound, can_enforce_outbound, can_filter_inbound, can_filter_outbound;
	bool enhanced_port0;
	uint16_t unknown, mft_top;
};

enum port_state {
	PORT_NO_CHANGE,
	PORT_DOWN,
	PORT_INIT,
	PORT_ARMED,
	PORT_ACTIVE,
};

enum port_capability {
	CAP_IS_SM = 1 << 1,
	CAP_SL_MAPPING = 1 << 6,
	CAP_EXTENDED_SPEEDS = 1 << 14,
	CAP_MASK2 = 1 << 15,
	CAP_CLIENT_REREGISTER = 1 << 25,
	CAP_MFT_TOP = 1 << 30,
};

/* In PortInfo's modifier: the sender understands extended speeds. */
#define PORT_INFO_EXTENDED_SPEEDS (UINT32_C(1) << 31)

/* M_KeyProtectBits: what a Get without the key is given. */
enum {
	PROTECT_HIDES_KEY = 1,
	PROTECT_SILENCES_GETS = 2,
};

/* A Set writes every field, so even those that we do not know are kept. */
struct port_info {
	uint64_t m_key, gid_prefix;
	uint16_t lid, sm_lid;
	uint32_t capabilities;
	uint16_t diag_code, m_key_lease_s;
	uint8_t local_port, width_enabled, width_supported, width_active, speed_supported;
	uint8_t state, physical_state, link_down_default, m_key_protection, unknown1, lmc;
	uint8_t speed_active, speed_enabled, neighbor_mtu, sm_sl, vl_cap, init_type, vl_high_limit;
	uint8_t vl_arb_high_cap, vl_arb_low_cap, init_type_reply, mtu_cap, vl_stall_count, hoq_life;
	uint8_t operational_vls;
	bool enforce_inbound, enforce_outbound, filter_raw_inbound, filter_raw_outbound;
	uint16_t m_key_violations, p_key_violations, q_key_violations;
	uint8_t guid_cap;
	bool client_reregister;
	uint8_t mcast_pkey_trap_suppression, subnet_timeout, unknown2, response_time;
	uint8_t local_phy_errors, overrun_errors;
	uint16_t max_credit_hint;
	uint8_t speed_ext2; /* LinkSpeedExtActive2 and its neighbours: XDR */
	uint32_t round_trip_latency;
	uint16_t capabilities2;
	uint8_t speed_ext_active, speed_ext_supported, unknown3, speed_ext_enabled;
};

enum sm_state {
	SM_NOT_ACTIVE,
	SM_DISCOVERING,
	SM_STANDBY,
	SM_MASTER,
};

/* The modifier of a Set(SMInfo). */
enum sm_control {
	SM_CONTROL_HANDOVER = 1,
	SM_CONTROL_ACKNOWLEDGE,
	SM_CONTROL_DISABLE,
	SM_CONTROL_STANDBY,
	SM_CONTROL_DISCOVER,
};

struct sm_info {
	uint64_t guid, sm_key;
	uint32_t activity;
	uint8_t priority, state;
};

struct guid_block {
	uint64_t guids[GUID_BLOCK_SIZE];
};

struct pkey_block {
	uint16_t keys[PKEY_BLOCK_SIZE];
};

struct mft_block {
	uint16_t masks[MFT_BLOCK_SIZE];
};

extern const struct wire_layout smp_layout, node_info_layout, switch_info_layout, port_info_layout,
	sm_info_layout, guid_block_layout, pkey_block_layout, mft_block_layout;

static inline uint32_t mft_modifier(unsigned block, unsigned position)
{
	return position << 28 | block;
}

static inline unsigned mft_modifier_block(uint32_t modifier)
{
	return modifier & 0x1ff;
}

static inline unsigned mft_modifier_position(uint32_t modifier)
{
	return modifier >> 28;
}

/* Returns whether the packet is an SMP. One that has timed out gives only its header. */
MUST_CHECK bool smp_decode(const struct mad_packet *packet, struct smp *smp);
