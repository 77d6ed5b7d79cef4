/* The SA's packets and the records that it reports (IBA 15.2), in host order. */
#pragma once

#include "sm/mad/notice.h"
#include "sm/mad/registrations.h"

enum {
	SA_CLASS_VERSION = 2,
	SA_HEADER_SIZE = 56,
	SA_DATA_SIZE = MAD_SIZE - SA_HEADER_SIZE,
	SA_STRIDE_UNIT = 8, /* records in a table start on multiples of this */
	SA_QPN = 1,
	RMPP_VERSION = 1,
	RMPP_TYPE_DATA = 1,
	RMPP_ACTIVE = 1,
};

enum sa_attribute {
	SA_CLASS_PORT_INFO = 0x01,
	SA_NOTICE = 0x02,
	SA_INFORM_INFO = 0x03,
	SA_NODE_RECORD = 0x11,
	SA_PORT_INFO_RECORD = 0x12,
	SA_SL_TO_VL_RECORD = 0x13,
	SA_SWITCH_INFO_RECORD = 0x14,
	SA_LFT_RECORD = 0x15,
	SA_MFT_RECORD = 0x17,
	SA_SM_INFO_RECORD = 0x18,
	SA_LINK_RECORD = 0x20,
	SA_GUID_INFO_RECORD = 0x30,
	SA_SERVICE_RECORD = 0x31,
	SA_PKEY_TABLE_RECORD = 0x33,
	SA_PATH_RECORD = 0x35,
	SA_VL_ARBITRATION_RECORD = 0x36,
	SA_MEMBER_RECORD = 0x38,
	SA_MULTIPATH_RECORD = 0x3a,
	SA_INFORM_INFO_RECORD = 0xf3,
};

enum sa_status {
	SA_OK = 0,
	SA_NO_RESOURCES = 0x0100,
	SA_INVALID = 0x0200,
	SA_NO_RECORDS = 0x0300,
	SA_TOO_MANY_RECORDS = 0x0400,
	SA_INVALID_GID = 0x0500,
	SA_TOO_FEW_COMPONENTS = 0x0600,
	SA_DENIED = 0x0700,
};

#define COMPONENT(number) (UINT64_C(1) << (number))
#define GID_LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

static inline bool gid_is_multicast(struct gid gid)
{
	return gid.prefix >> 56 == 0xff;
}

static inline bool gid_is_zero(struct gid gid)
{
	return !gid.prefix && !gid.guid;
}

/* The top half of an MGID: ff, flags, scope, then for IP a signature and the P_Key (RFC 4391). */
enum {
	MGID_SCOPE_SHIFT = 48,
	MGID_SIGNATURE_SHIFT = 32,
	MGID_PKEY_SHIFT = 16,
	SCOPE_LINK_LOCAL = 2,
	SIGNATURE_IPV4 = 0x401b,
	SIGNATURE_IPV6 = 0x601b,
	SIGNATURE_ASSIGNED = 0xa01b, /* by the SA */
};

static inline uint8_t mgid_scope(struct gid mgid)
{
	return mgid.prefix >> MGID_SCOPE_SHIFT & 0xf;
}

static inline uint16_t mgid_signature(struct gid mgid)
{
	return mgid.prefix >> MGID_SIGNATURE_SHIFT;
}

static inline bool mgid_is_ip(struct gid mgid)
{
	return mgid_signature(mgid) == SIGNATURE_IPV4 || mgid_signature(mgid) == SIGNATURE_IPV6;
}

/* rdma_cm's groups have IPoIB's MGIDs, but for the signature. */
enum {
	SIGNATURE_RDMA_CM_IPV4 = 0x4001,
	SIGNATURE_RDMA_CM_IPV6 = 0x6001,
};

static inline bool mgid_is_rdma_cm(struct gid mgid)
{
	return mgid_signature(mgid) == SIGNATURE_RDMA_CM_IPV4 ||
	       mgid_signature(mgid) == SIGNATURE_RDMA_CM_IPV6;
}

/* ff1S:401b:PKEY::ffff:ffff, of RFC 4391. */
static inline struct gid broadcast_mgid_of(uint16_t pkey, uint8_t scope)
{
	return (struct gid){ UINT64_C(0xff10401b80000000) | (uint64_t)scope << MGID_SCOPE_SHIFT |
				     (uint64_t)pkey << MGID_PKEY_SHIFT,
			     UINT32_MAX };
}

struct sa_header {
	struct mad_header mad;
	uint8_t rmpp_version, rmpp_type, rmpp_time, rmpp_flags, rmpp_status;
	uint32_t rmpp_segment, rmpp_length;
	uint64_t key;
	uint16_t stride; /* in SA_STRIDE_UNITs */
	uint64_t components;
};

/* With no redirection and no trap destination. */
struct class_port_info {
	uint8_t base_version, class_version;
	uint16_t capabilities;
	uint32_t capabilities2;
	uint8_t response_time;
	uint32_t redirect_qpn, redirect_qkey, trap_qkey;
};

/* The Notice attribute as a Report carries it. */
struct report {
	struct notice notice;
	struct gid issuer_gid;
};

struct sa_node_record {
	uint16_t lid;
	struct node_info info;
	uint8_t description[NODE_DESCRIPTION_SIZE];
};

struct sa_port_info_record {
	uint16_t lid;
	uint8_t port, options;
	struct port_info info;
};

struct sa_sl_to_vl_record {
	uint16_t lid;
	uint8_t in_port, out_port;
	uint8_t table[8];
};

struct sa_switch_info_record {
	uint16_t lid;
	struct switch_info info;
};

struct sa_lft_record {
	uint16_t lid, block;
	uint8_t ports[LFT_BLOCK_SIZE];
};

struct sa_mft_record {
	uint16_t lid;
	uint8_t position;
	uint16_t block;
	struct mft_block entries;
};

struct sa_sm_info_record {
	uint16_t lid;
	struct sm_info info;
};

struct sa_link_record {
	uint16_t from_lid;
	uint8_t from_port, to_port;
	uint16_t to_lid;
};

struct sa_guid_info_record {
	uint16_t lid;
	uint8_t block;
	struct guid_block slots;
};

struct sa_pkey_table_record {
	uint16_t lid, block;
	uint8_t port;
	struct pkey_block slots;
};

struct sa_vl_arbitration_record {
	uint16_t lid;
	uint8_t port, block;
	uint8_t table[SMP_DATA_SIZE];
};

struct sa_path_record {
	uint64_t service_id;
	struct gid dgid, sgid;
	uint16_t dlid, slid;
	bool raw_traffic;
	uint32_t flow_label;
	uint8_t hop_limit, traffic_class;
	bool reversible;
	uint8_t path_count;
	uint16_t pkey, qos_class;
	uint8_t sl, mtu_selector, mtu, rate_selector, rate, life_selector, life, preference;
};

enum {
	MULTIPATH_MAX_GIDS = 11, /* all that fit in one MAD */
	MULTIPATH_GIDS_OFFSET = 24,
};

/* On the wire the source GIDs follow, and then the destinations. */
struct sa_multipath_record {
	struct sa_path_record path; /* the components that it shares with a PathRecord */
	uint8_t service_id_high, independence, source_count, destination_count;
	uint64_t service_id_low;
};

struct sa_inform_info_record {
	struct gid subscriber;
	uint16_t ordinal;
	struct inform_info info;
};

extern const struct wire_layout gid_layout, sa_header_layout, class_port_info_layout, report_layout,
	sa_node_record_layout, sa_port_info_record_layout, sa_sl_to_vl_record_layout,
	sa_switch_info_record_layout, sa_lft_record_layout, sa_mft_record_layout,
	sa_sm_info_record_layout, sa_link_record_layout, sa_guid_info_record_layout,
	sa_pkey_table_record_layout, sa_vl_arbitration_record_layout, sa_path_record_layout,
	sa_multipath_record_layout, sa_inform_info_record_layout;
