/* Our codecs against libibmad's reading of the same bytes. */
#include "sm/mad/port_counters.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/mad/specimen.h"

#include <infiniband/mad.h>

#define SAME(member, field)                                                                        \
	assert_int_equal(ours.member, sizeof ours.member == 8 ? mad_get_field64(wire, 0, field)    \
							      : mad_get_field(wire, 0, field))
#define SAME_BYTES(member, field) assert_same_bytes(ours.member, sizeof ours.member, wire, field)

static void assert_same_bytes(const uint8_t *ours, size_t size, uint8_t *wire,
			      enum MAD_FIELDS field)
{
	uint8_t theirs[MAD_SIZE];

	mad_get_array(wire, 0, field, theirs);
	assert_memory_equal(ours, theirs, size);
}

TEST(smp_agrees)
{
	EACH_SPECIMEN(smp)
	{
		SAME(header.base_version, IB_MAD_BASEVER_F);
		SAME(header.mgmt_class, IB_MAD_MGMTCLASS_F);
		SAME(header.class_version, IB_MAD_CLASSVER_F);
		SAME(header.status, IB_MAD_STATUS_F);
		SAME(header.hop_pointer, IB_DRSMP_HOPPTR_F);
		SAME(header.hop_count, IB_DRSMP_HOPCNT_F);
		SAME(header.tid, IB_MAD_TRID_F);
		SAME(header.attribute, IB_MAD_ATTRID_F);
		SAME(header.modifier, IB_MAD_ATTRMOD_F);
		SAME(m_key, IB_MAD_MKEY_F);
		SAME(dr_slid, IB_DRSMP_DRSLID_F);
		SAME(dr_dlid, IB_DRSMP_DRDLID_F);
		SAME_BYTES(initial_path, IB_DRSMP_PATH_F);
		SAME_BYTES(return_path, IB_DRSMP_RPATH_F);
	}
}

TEST(sa_header_agrees)
{
	EACH_SPECIMEN(sa_header)
	{
		SAME(rmpp_version, IB_SA_RMPP_VERS_F);
		SAME(rmpp_type, IB_SA_RMPP_TYPE_F);
		SAME(rmpp_time, IB_SA_RMPP_RESP_F);
		SAME(rmpp_flags, IB_SA_RMPP_FLAGS_F);
		SAME(rmpp_status, IB_SA_RMPP_STATUS_F);
		SAME(rmpp_segment, IB_SA_RMPP_SEGNUM_F);
		SAME(rmpp_length, IB_SA_RMPP_LEN_F);
		SAME(key, IB_SA_MKEY_F);
		SAME(stride, IB_SA_ATTROFFS_F);
		SAME(components, IB_SA_COMPMASK_F);
	}
}

TEST(traffic_counters_agree)
{
	static const enum MAD_FIELDS fields[TRAFFIC_COUNTER_COUNT][2] = {
		[COUNT_XMIT_DATA] = { IB_PC_XMT_BYTES_F, IB_PC_EXT_XMT_BYTES_F },
		[COUNT_RCV_DATA] = { IB_PC_RCV_BYTES_F, IB_PC_EXT_RCV_BYTES_F },
		[COUNT_XMIT_PACKETS] = { IB_PC_XMT_PKTS_F, IB_PC_EXT_XMT_PKTS_F },
		[COUNT_RCV_PACKETS] = { IB_PC_RCV_PKTS_F, IB_PC_EXT_RCV_PKTS_F },
		[COUNT_XMIT_WAIT] = { IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F },
	};
	uint8_t wire[MAD_SIZE];

	for (unsigned i = 0; i < MAD_SIZE; i++)
		wire[i] = mix64(i);
	for (enum traffic_counter i = 0; i < TRAFFIC_COUNTER_COUNT; i++) {
		assert_int_equal(traffic_counter_decode(wire, PMA_PORT_COUNTERS, i),
				 mad_get_field(wire, 0, fields[i][0]));
		assert_int_equal(traffic_counter_decode(wire, PMA_PORT_COUNTERS_EXTENDED, i),
				 mad_get_field64(wire, 0, fields[i][1]));
	}
}

TEST(performance_class_port_info_agrees)
{
	uint8_t wire[MAD_SIZE] = { 0 };
	struct pma_redirection ours;

	mad_set_field(wire, 0, IB_CPI_CAPMASK_F, 1 << 10 | 1 << 12);
	mad_set_field(wire, 0, IB_CPI_CAPMASK2_F, 1 << 1);
	assert_true(pma_decode_capabilities(wire).has_wait);
	assert_true(pma_decode_capabilities(wire).has_extended_wait);

	mad_set_field(wire, 0, IB_CPI_REDIRECT_SL_F, 9);
	mad_set_field(wire, 0, IB_CPI_REDIRECT_PKEY_F, 0x8123);
	mad_set_field(wire, 0, IB_CPI_REDIRECT_QP_F, 0xabcdef);
	mad_set_field(wire, 0, IB_CPI_REDIRECT_QKEY_F, IB_DEFAULT_QP1_QKEY);
	assert_false(pma_decode_redirection(wire, &ours));
	mad_set_field(wire, 0, IB_CPI_REDIRECT_LID_F, 0x1234);
	assert_true(pma_decode_redirection(wire, &ours));
	SAME(sl, IB_CPI_REDIRECT_SL_F);
	SAME(lid, IB_CPI_REDIRECT_LID_F);
	SAME(pkey, IB_CPI_REDIRECT_PKEY_F);
	SAME(qpn, IB_CPI_REDIRECT_QP_F);
	mad_set_field(wire, 0, IB_CPI_REDIRECT_QKEY_F, 1);
	assert_false(pma_decode_redirection(wire, &ours));
}

TEST(node_info_agrees)
{
	EACH_SPECIMEN(node_info)
	{
		SAME(base_version, IB_NODE_BASE_VERS_F);
		SAME(class_version, IB_NODE_CLASS_VERS_F);
		SAME(type, IB_NODE_TYPE_F);
		SAME(port_count, IB_NODE_NPORTS_F);
		SAME(system_guid, IB_NODE_SYSTEM_GUID_F);
		SAME(node_guid, IB_NODE_GUID_F);
		SAME(port_guid, IB_NODE_PORT_GUID_F);
		SAME(partition_cap, IB_NODE_PARTITION_CAP_F);
		SAME(device_id, IB_NODE_DEVID_F);
		SAME(revision, IB_NODE_REVISION_F);
		SAME(local_port, IB_NODE_LOCAL_PORT_F);
		SAME(vendor_id, IB_NODE_VENDORID_F);
	}
}

TEST(switch_info_agrees)
{
	EACH_SPECIMEN(switch_info)
	{
		SAME(lft_cap, IB_SW_LINEAR_FDB_CAP_F);
		SAME(random_fdb_cap, IB_SW_RANDOM_FDB_CAP_F);
		SAME(mft_cap, IB_SW_MCAST_FDB_CAP_F);
		SAME(lft_top, IB_SW_LINEAR_FDB_TOP_F);
		SAME(default_port, IB_SW_DEF_PORT_F);
		SAME(default_mcast_primary, IB_SW_DEF_MCAST_PRIM_F);
		SAME(default_mcast_other, IB_SW_DEF_MCAST_NOT_PRIM_F);
		SAME(life_time, IB_SW_LIFE_TIME_F);
		SAME(port_state_change, IB_SW_STATE_CHANGE_F);
		SAME(optimized_sl_to_vl, IB_SW_OPT_SLTOVL_MAPPING_F);
		SAME(lids_per_port, IB_SW_LIDS_PER_PORT_F);
		SAME(enforcement_cap, IB_SW_PARTITION_ENFORCE_CAP_F);
		SAME(can_enforce_inbound, IB_SW_PARTITION_ENF_INB_F);
		SAME(can_enforce_outbound, IB_SW_PARTITION_ENF_OUTB_F);
		SAME(can_filter_inbound, IB_SW_FILTER_RAW_INB_F);
		SAME(can_filter_outbound, IB_SW_FILTER_RAW_OUTB_F);
		SAME(enhanced_port0, IB_SW_ENHANCED_PORT0_F);
		SAME(mft_top, IB_SW_MCAST_FDB_TOP_F);
	}
}

TEST(port_info_agrees)
{
	EACH_SPECIMEN(port_info)
	{
		SAME(m_key, IB_PORT_MKEY_F);
		SAME(gid_prefix, IB_PORT_GID_PREFIX_F);
		SAME(lid, IB_PORT_LID_F);
		SAME(sm_lid, IB_PORT_SMLID_F);
		SAME(capabilities, IB_PORT_CAPMASK_F);
		SAME(diag_code, IB_PORT_DIAG_F);
		SAME(m_key_lease_s, IB_PORT_MKEY_LEASE_F);
		SAME(local_port, IB_PORT_LOCAL_PORT_F);
		SAME(width_enabled, IB_PORT_LINK_WIDTH_ENABLED_F);
		SAME(width_supported, IB_PORT_LINK_WIDTH_SUPPORTED_F);
		SAME(width_active, IB_PORT_LINK_WIDTH_ACTIVE_F);
		SAME(speed_supported, IB_PORT_LINK_SPEED_SUPPORTED_F);
		SAME(state, IB_PORT_STATE_F);
		SAME(physical_state, IB_PORT_PHYS_STATE_F);
		SAME(link_down_default, IB_PORT_LINK_DOWN_DEF_F);
		SAME(m_key_protection, IB_PORT_MKEY_PROT_BITS_F);
		SAME(lmc, IB_PORT_LMC_F);
		SAME(speed_active, IB_PORT_LINK_SPEED_ACTIVE_F);
		SAME(speed_enabled, IB_PORT_LINK_SPEED_ENABLED_F);
		SAME(neighbor_mtu, IB_PORT_NEIGHBOR_MTU_F);
		SAME(sm_sl, IB_PORT_SMSL_F);
		SAME(vl_cap, IB_PORT_VL_CAP_F);
		SAME(init_type, IB_PORT_INIT_TYPE_F);
		SAME(vl_high_limit, IB_PORT_VL_HIGH_LIMIT_F);
		SAME(vl_arb_high_cap, IB_PORT_VL_ARBITRATION_HIGH_CAP_F);
		SAME(vl_arb_low_cap, IB_PORT_VL_ARBITRATION_LOW_CAP_F);
		SAME(init_type_reply, IB_PORT_INIT_TYPE_REPLY_F);
		SAME(mtu_cap, IB_PORT_MTU_CAP_F);
		SAME(vl_stall_count, IB_PORT_VL_STALL_COUNT_F);
		SAME(hoq_life, IB_PORT_HOQ_LIFE_F);
		SAME(operational_vls, IB_PORT_OPER_VLS_F);
		SAME(enforce_inbound, IB_PORT_PART_EN_INB_F);
		SAME(enforce_outbound, IB_PORT_PART_EN_OUTB_F);
		SAME(filter_raw_inbound, IB_PORT_FILTER_RAW_INB_F);
		SAME(filter_raw_outbound, IB_PORT_FILTER_RAW_OUTB_F);
		SAME(m_key_violations, IB_PORT_MKEY_VIOL_F);
		SAME(p_key_violations, IB_PORT_PKEY_VIOL_F);
		SAME(q_key_violations, IB_PORT_QKEY_VIOL_F);
		SAME(guid_cap, IB_PORT_GUID_CAP_F);
		SAME(client_reregister, IB_PORT_CLIENT_REREG_F);
		SAME(mcast_pkey_trap_suppression, IB_PORT_MCAST_PKEY_SUPR_ENAB_F);
		SAME(subnet_timeout, IB_PORT_SUBN_TIMEOUT_F);
		SAME(response_time, IB_PORT_RESP_TIME_VAL_F);
		SAME(local_phy_errors, IB_PORT_LOCAL_PHYS_ERR_F);
		SAME(overrun_errors, IB_PORT_OVERRUN_ERR_F);
		SAME(max_credit_hint, IB_PORT_MAX_CREDIT_HINT_F);
		SAME(round_trip_latency, IB_PORT_LINK_ROUND_TRIP_F);
		SAME(capabilities2, IB_PORT_CAPMASK2_F);
		SAME(speed_ext_active, IB_PORT_LINK_SPEED_EXT_ACTIVE_F);
		SAME(speed_ext_supported, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F);
		SAME(speed_ext_enabled, IB_PORT_LINK_SPEED_EXT_ENABLED_F);
	}
}

TEST(sm_info_agrees)
{
	EACH_SPECIMEN(sm_info)
	{
		SAME(guid, IB_SMINFO_GUID_F);
		SAME(sm_key, IB_SMINFO_KEY_F);
		SAME(activity, IB_SMINFO_ACT_F);
		SAME(priority, IB_SMINFO_PRIO_F);
		SAME(state, IB_SMINFO_STATE_F);
	}
}

TEST(notice_agrees)
{
	EACH_SPECIMEN(notice)
	{
		SAME(is_generic, IB_NOTICE_IS_GENERIC_F);
		SAME(type, IB_NOTICE_TYPE_F);
		SAME(producer_type, IB_NOTICE_PRODUCER_F);
		SAME(trap_number, IB_NOTICE_TRAP_NUMBER_F);
		SAME(issuer_lid, IB_NOTICE_ISSUER_LID_F);
		SAME(toggle, IB_NOTICE_TOGGLE_F);
		SAME(count, IB_NOTICE_COUNT_F);
		SAME_BYTES(details, IB_NOTICE_DATA_DETAILS_F);
	}
}

TEST(class_port_info_agrees)
{
	EACH_SPECIMEN(class_port_info)
	{
		SAME(base_version, IB_CPI_BASEVER_F);
		SAME(class_version, IB_CPI_CLASSVER_F);
		SAME(capabilities, IB_CPI_CAPMASK_F);
		SAME(capabilities2, IB_CPI_CAPMASK2_F);
		SAME(response_time, IB_CPI_RESP_TIME_VALUE_F);
		SAME(redirect_qpn, IB_CPI_REDIRECT_QP_F);
		SAME(redirect_qkey, IB_CPI_REDIRECT_QKEY_F);
		SAME(trap_qkey, IB_CPI_TRAP_QKEY_F);
	}
}

TEST(node_record_agrees)
{
	EACH_SPECIMEN(sa_node_record)
	{
		SAME(lid, IB_SA_NR_LID_F);
		SAME(info.base_version, IB_SA_NR_BASEVER_F);
		SAME(info.port_guid, IB_SA_NR_PORT_GUID_F);
		SAME(info.vendor_id, IB_SA_NR_VENDORID_F);
		SAME_BYTES(description, IB_SA_NR_NODEDESC_F);
	}
}

TEST(member_record_agrees)
{
	EACH_SPECIMEN(sa_member_record)
	{
		SAME(qkey, IB_SA_MCM_QKEY_F);
		SAME(mlid, IB_SA_MCM_MLID_F);
		SAME(sl, IB_SA_MCM_SL_F);
		SAME(traffic_class, IB_SA_MCM_TCLASS_F);
		SAME(pkey, IB_SA_MCM_PKEY_F);
		SAME(flow_label, IB_SA_MCM_FLOW_LABEL_F);
		SAME(join_state, IB_SA_MCM_JOIN_STATE_F);
		SAME(proxy_join, IB_SA_MCM_PROXY_JOIN_F);
	}
}

TEST(guid_info_record_agrees)
{
	EACH_SPECIMEN(sa_guid_info_record)
	{
		SAME(lid, IB_SA_GIR_LID_F);
		SAME(block, IB_SA_GIR_BLOCKNUM_F);
		SAME(slots.guids[0], IB_SA_GIR_GUID0_F);
		SAME(slots.guids[7], IB_SA_GIR_GUID7_F);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(smp_agrees),
		cmocka_unit_test(sa_header_agrees),
		cmocka_unit_test(traffic_counters_agree),
		cmocka_unit_test(performance_class_port_info_agrees),
		cmocka_unit_test(node_info_agrees),
		cmocka_unit_test(switch_info_agrees),
		cmocka_unit_test(port_info_agrees),
		cmocka_unit_test(sm_info_agrees),
		cmocka_unit_test(notice_agrees),
		cmocka_unit_test(class_port_info_agrees),
		cmocka_unit_test(node_record_agrees),
		cmocka_unit_test(member_record_agrees),
		cmocka_unit_test(guid_info_record_agrees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
