/* Our SA records against iba/ib_types.h: their layouts, sizes and component numbers. */
#include "tests/unit/cmocka_all.h"
#include "tests/unit/mad/specimen.h"

#include <endian.h>
#include <iba/ib_types.h>
#include <string.h>

#define HOST(member) host_order(theirs->member, sizeof theirs->member)
#define PADDED(size) (DIV_ROUND_UP(size, 8) * 8)

/* The member has their value, and lies in their component and in no other. */
#define SAME(member, value, component)                                                             \
	do {                                                                                       \
		__typeof__(ours) only;                                                             \
		assert_int_equal(ours.member, value);                                              \
		memset(&only, 0, sizeof only);                                                     \
		only.member = 1;                                                                   \
		assert_component(layout, &only, be64toh(component));                               \
	} while (0)

static uint64_t host_order(uint64_t value, size_t size)
{
	return be64toh(value) >> (64 - 8 * size);
}

static bool overlaps(const struct wire_layout *layout, const void *record, uint64_t components)
{
	uint8_t wire[MAD_SIZE], mask[MAD_SIZE], common = 0;

	wire_encode(layout, record, wire);
	wire_mask(layout, components, mask);
	for (size_t i = 0; i < layout->wire_size; i++)
		common |= wire[i] & mask[i];
	return common;
}

static void assert_component(const struct wire_layout *layout, const void *record,
			     uint64_t component)
{
	assert_true(overlaps(layout, record, component));
	assert_false(overlaps(layout, record, ~component));
}

TEST(path_record_agrees)
{
	const struct wire_layout *layout = &sa_path_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_path_rec_t)));
	EACH_SPECIMEN(sa_path_record)
	{
		const ib_path_rec_t *theirs = (void *)wire;

		SAME(service_id, HOST(service_id), IB_PR_COMPMASK_SERVICEID);
		SAME(dgid.guid, HOST(dgid.unicast.interface_id), IB_PR_COMPMASK_DGID);
		SAME(sgid.prefix, HOST(sgid.unicast.prefix), IB_PR_COMPMASK_SGID);
		SAME(dlid, HOST(dlid), IB_PR_COMPMASK_DLID);
		SAME(slid, HOST(slid), IB_PR_COMPMASK_SLID);
		SAME(raw_traffic, be32toh(theirs->hop_flow_raw) >> 31, IB_PR_COMPMASK_RAWTRAFFIC);
		SAME(flow_label, ib_path_rec_flow_lbl(theirs), IB_PR_COMPMASK_FLOWLABEL);
		SAME(hop_limit, ib_path_rec_hop_limit(theirs), IB_PR_COMPMASK_HOPLIMIT);
		SAME(traffic_class, HOST(tclass), IB_PR_COMPMASK_TCLASS);
		SAME(reversible, theirs->num_path >> 7, IB_PR_COMPMASK_REVERSIBLE);
		SAME(path_count, ib_path_rec_num_path(theirs), IB_PR_COMPMASK_NUMBPATH);
		SAME(pkey, HOST(pkey), IB_PR_COMPMASK_PKEY);
		SAME(qos_class, ib_path_rec_qos_class(theirs), IB_PR_COMPMASK_QOS_CLASS);
		SAME(sl, ib_path_rec_sl(theirs), IB_PR_COMPMASK_SL);
		SAME(mtu_selector, ib_path_rec_mtu_sel(theirs), IB_PR_COMPMASK_MTUSELEC);
		SAME(mtu, ib_path_rec_mtu(theirs), IB_PR_COMPMASK_MTU);
		SAME(rate_selector, ib_path_rec_rate_sel(theirs), IB_PR_COMPMASK_RATESELEC);
		SAME(rate, ib_path_rec_rate(theirs), IB_PR_COMPMASK_RATE);
		SAME(life_selector, ib_path_rec_pkt_life_sel(theirs),
		     IB_PR_COMPMASK_PKTLIFETIMESELEC);
		SAME(life, ib_path_rec_pkt_life(theirs), IB_PR_COMPMASK_PKTLIFETIME);
		assert_int_equal(ours.preference, HOST(preference));
	}
}

TEST(multipath_record_agrees)
{
	const struct wire_layout *layout = &sa_multipath_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(offsetof(ib_multipath_rec_t, gids)));
	EACH_SPECIMEN(sa_multipath_record)
	{
		const ib_multipath_rec_t *theirs = (void *)wire;

		SAME(path.traffic_class, HOST(tclass), IB_MPR_COMPMASK_TCLASS);
		SAME(path.path_count, ib_multipath_rec_num_path(theirs), IB_MPR_COMPMASK_NUMBPATH);
		SAME(path.pkey, HOST(pkey), IB_MPR_COMPMASK_PKEY);
		SAME(path.sl, ib_multipath_rec_sl(theirs), IB_MPR_COMPMASK_SL);
		SAME(path.mtu, ib_multipath_rec_mtu(theirs), IB_MPR_COMPMASK_MTU);
		SAME(path.rate, ib_multipath_rec_rate(theirs), IB_MPR_COMPMASK_RATE);
		SAME(path.life, ib_multipath_rec_pkt_life(theirs), IB_MPR_COMPMASK_PKTLIFETIME);
		SAME(service_id_high, HOST(service_id_8msb), IB_MPR_COMPMASK_SERVICEID_MSB);
		SAME(source_count, HOST(sgid_count), IB_MPR_COMPMASK_SGIDCOUNT);
		SAME(destination_count, HOST(dgid_count), IB_MPR_COMPMASK_DGIDCOUNT);
		SAME(service_id_low, be64toh(ib_multipath_rec_service_id(theirs)) << 8 >> 8,
		     IB_MPR_COMPMASK_SERVICEID_LSB);
	}
}

TEST(member_record_agrees)
{
	const struct wire_layout *layout = &sa_member_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_member_rec_t)));
	EACH_SPECIMEN(sa_member_record)
	{
		const ib_member_rec_t *theirs = (void *)wire;

		SAME(mgid.prefix, HOST(mgid.unicast.prefix), IB_MCR_COMPMASK_MGID);
		SAME(port_gid.guid, HOST(port_gid.unicast.interface_id), IB_MCR_COMPMASK_PORT_GID);
		SAME(qkey, HOST(qkey), IB_MCR_COMPMASK_QKEY);
		SAME(mlid, HOST(mlid), IB_MCR_COMPMASK_MLID);
		SAME(mtu_selector, theirs->mtu >> 6, IB_MCR_COMPMASK_MTU_SEL);
		SAME(mtu, theirs->mtu & 63, IB_MCR_COMPMASK_MTU);
		SAME(traffic_class, HOST(tclass), IB_MCR_COMPMASK_TCLASS);
		SAME(pkey, HOST(pkey), IB_MCR_COMPMASK_PKEY);
		SAME(rate_selector, theirs->rate >> 6, IB_MCR_COMPMASK_RATE_SEL);
		SAME(rate, theirs->rate & 63, IB_MCR_COMPMASK_RATE);
		SAME(life_selector, theirs->pkt_life >> 6, IB_MCR_COMPMASK_LIFE_SEL);
		SAME(life, theirs->pkt_life & 63, IB_MCR_COMPMASK_LIFE);
		SAME(sl, be32toh(theirs->sl_flow_hop) >> 28, IB_MCR_COMPMASK_SL);
		SAME(hop_limit, be32toh(theirs->sl_flow_hop) & 255, IB_MCR_COMPMASK_HOP);
		SAME(scope, theirs->scope_state >> 4, IB_MCR_COMPMASK_SCOPE);
		SAME(join_state, theirs->scope_state & 15, IB_MCR_COMPMASK_JOIN_STATE);
	}
}

TEST(service_record_agrees)
{
	const struct wire_layout *layout = &sa_service_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_service_record_t)));
	EACH_SPECIMEN(sa_service_record)
	{
		const ib_service_record_t *theirs = (void *)wire;

		SAME(id, HOST(service_id), IB_SR_COMPMASK_SID);
		SAME(gid.guid, HOST(service_gid.unicast.interface_id), IB_SR_COMPMASK_SGID);
		SAME(pkey, HOST(service_pkey), IB_SR_COMPMASK_SPKEY);
		SAME(lease_s, HOST(service_lease), IB_SR_COMPMASK_SLEASE);
		SAME(key[15], HOST(service_key[15]), IB_SR_COMPMASK_SKEY);
		SAME(name[63], HOST(service_name[63]), IB_SR_COMPMASK_SNAME);
		SAME(data8[15], HOST(service_data8[15]), IB_SR_COMPMASK_SDATA8_15);
		SAME(data16[7], HOST(service_data16[7]), IB_SR_COMPMASK_SDATA16_7);
		SAME(data32[3], HOST(service_data32[3]), IB_SR_COMPMASK_SDATA32_3);
		SAME(data64[1], HOST(service_data64[1]), IB_SR_COMPMASK_SDATA64_1);
	}
}

TEST(inform_info_record_agrees)
{
	const struct wire_layout *layout = &sa_inform_info_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_inform_info_record_t)));
	EACH_SPECIMEN(sa_inform_info_record)
	{
		const ib_inform_info_record_t *theirs = (void *)wire;

		SAME(subscriber.guid, HOST(subscriber_gid.unicast.interface_id),
		     IB_IIR_COMPMASK_SUBSCRIBERGID);
		SAME(ordinal, HOST(subscriber_enum), IB_IIR_COMPMASK_ENUM);
		SAME(info.gid.guid, HOST(inform_info.gid.unicast.interface_id),
		     IB_IIR_COMPMASK_GID);
		SAME(info.lid_first, HOST(inform_info.lid_range_begin),
		     IB_IIR_COMPMASK_LIDRANGEBEGIN);
		SAME(info.lid_last, HOST(inform_info.lid_range_end), IB_IIR_COMPMASK_LIDRANGEEND);
		SAME(info.is_generic, HOST(inform_info.is_generic), IB_IIR_COMPMASK_ISGENERIC);
		SAME(info.subscribe, HOST(inform_info.subscribe), IB_IIR_COMPMASK_SUBSCRIBE);
		SAME(info.type, HOST(inform_info.trap_type), IB_IIR_COMPMASK_TYPE);
		SAME(info.trap_number, HOST(inform_info.g_or_v.generic.trap_num),
		     IB_IIR_COMPMASK_TRAPNUMB);
		SAME(info.qpn, be32toh(theirs->inform_info.g_or_v.generic.qpn_resp_time_val) >> 8,
		     IB_IIR_COMPMASK_QPN);
		SAME(info.response_time,
		     be32toh(theirs->inform_info.g_or_v.generic.qpn_resp_time_val) & 31,
		     IB_IIR_COMPMASK_RESPTIME);
		SAME(info.producer_type,
		     be32toh(ib_inform_info_get_prod_type(&theirs->inform_info)),
		     IB_IIR_COMPMASK_PRODTYPE);
	}
}

TEST(node_record_agrees)
{
	const struct wire_layout *layout = &sa_node_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_node_record_t)));
	EACH_SPECIMEN(sa_node_record)
	{
		const ib_node_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_NR_COMPMASK_LID);
		SAME(info.type, HOST(node_info.node_type), IB_NR_COMPMASK_NODETYPE);
		SAME(info.node_guid, HOST(node_info.node_guid), IB_NR_COMPMASK_NODEGUID);
		SAME(info.port_guid, HOST(node_info.port_guid), IB_NR_COMPMASK_PORTGUID);
		SAME(description[63], HOST(node_desc.description[63]), IB_NR_COMPMASK_NODEDESC);
	}
}

TEST(port_info_record_agrees)
{
	const struct wire_layout *layout = &sa_port_info_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_portinfo_record_t)));
	EACH_SPECIMEN(sa_port_info_record)
	{
		const ib_portinfo_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_PIR_COMPMASK_LID);
		SAME(port, HOST(port_num), IB_PIR_COMPMASK_PORTNUM);
		SAME(options, HOST(options), IB_PIR_COMPMASK_OPTIONS);
		SAME(info.m_key, HOST(port_info.m_key), IB_PIR_COMPMASK_MKEY);
		SAME(info.capabilities, HOST(port_info.capability_mask), IB_PIR_COMPMASK_CAPMASK);
		SAME(info.lmc, theirs->port_info.mkey_lmc & 7, IB_PIR_COMPMASK_LMC);
		SAME(info.guid_cap, HOST(port_info.guid_cap), IB_PIR_COMPMASK_GUIDCAP);
		SAME(info.capabilities2, HOST(port_info.capability_mask2),
		     IB_PIR_COMPMASK_CAPMASK2);
		SAME(info.speed_ext_enabled, theirs->port_info.link_speed_ext_enabled & 31,
		     IB_PIR_COMPMASK_LINKSPDEXTENAB);
	}
}

TEST(switch_info_record_agrees)
{
	const struct wire_layout *layout = &sa_switch_info_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_switch_info_record_t)));
	EACH_SPECIMEN(sa_switch_info_record)
	{
		const ib_switch_info_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_SWIR_COMPMASK_LID);
		assert_int_equal(ours.info.lft_cap, HOST(switch_info.lin_cap));
		assert_int_equal(ours.info.mft_top, HOST(switch_info.mcast_top));
	}
}

TEST(sm_info_record_agrees)
{
	const struct wire_layout *layout = &sa_sm_info_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_sminfo_record_t)));
	EACH_SPECIMEN(sa_sm_info_record)
	{
		const ib_sminfo_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_SMIR_COMPMASK_LID);
		SAME(info.guid, HOST(sm_info.guid), IB_SMIR_COMPMASK_GUID);
		SAME(info.sm_key, HOST(sm_info.sm_key), IB_SMIR_COMPMASK_SMKEY);
		SAME(info.state, ib_sminfo_get_state(&theirs->sm_info), IB_SMIR_COMPMASK_SMSTATE);
	}
}

TEST(link_record_agrees)
{
	const struct wire_layout *layout = &sa_link_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_link_record_t)));
	EACH_SPECIMEN(sa_link_record)
	{
		const ib_link_record_t *theirs = (void *)wire;

		SAME(from_lid, HOST(from_lid), IB_LR_COMPMASK_FROM_LID);
		SAME(from_port, HOST(from_port_num), IB_LR_COMPMASK_FROM_PORT);
		SAME(to_port, HOST(to_port_num), IB_LR_COMPMASK_TO_PORT);
		SAME(to_lid, HOST(to_lid), IB_LR_COMPMASK_TO_LID);
	}
}

TEST(lft_record_agrees)
{
	const struct wire_layout *layout = &sa_lft_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_lft_record_t)));
	EACH_SPECIMEN(sa_lft_record)
	{
		const ib_lft_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_LFTR_COMPMASK_LID);
		SAME(block, HOST(block_num), IB_LFTR_COMPMASK_BLOCK);
		assert_int_equal(ours.ports[63], HOST(lft[63]));
	}
}

TEST(mft_record_agrees)
{
	const struct wire_layout *layout = &sa_mft_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_mft_record_t)));
	EACH_SPECIMEN(sa_mft_record)
	{
		const ib_mft_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_MFTR_COMPMASK_LID);
		SAME(position, be16toh(theirs->position_block_num) >> 12,
		     IB_MFTR_COMPMASK_POSITION);
		SAME(block, be16toh(theirs->position_block_num) & IB_MCAST_BLOCK_ID_MASK_HO,
		     IB_MFTR_COMPMASK_BLOCK);
		assert_int_equal(ours.entries.masks[31], HOST(mft[31]));
	}
}

TEST(guid_info_record_agrees)
{
	const struct wire_layout *layout = &sa_guid_info_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_guidinfo_record_t)));
	EACH_SPECIMEN(sa_guid_info_record)
	{
		const ib_guidinfo_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_GIR_COMPMASK_LID);
		SAME(block, HOST(block_num), IB_GIR_COMPMASK_BLOCKNUM);
		SAME(slots.guids[0], HOST(guid_info.guid[0]), IB_GIR_COMPMASK_GID0);
		SAME(slots.guids[7], HOST(guid_info.guid[7]), IB_GIR_COMPMASK_GID7);
	}
}

TEST(pkey_table_record_agrees)
{
	const struct wire_layout *layout = &sa_pkey_table_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_pkey_table_record_t)));
	EACH_SPECIMEN(sa_pkey_table_record)
	{
		const ib_pkey_table_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_PKEY_COMPMASK_LID);
		SAME(block, HOST(block_num), IB_PKEY_COMPMASK_BLOCK);
		SAME(port, HOST(port_num), IB_PKEY_COMPMASK_PORT);
		assert_int_equal(ours.slots.keys[31], HOST(pkey_tbl.pkey_entry[31]));
	}
}

TEST(sl_to_vl_record_agrees)
{
	const struct wire_layout *layout = &sa_sl_to_vl_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_slvl_table_record_t)));
	EACH_SPECIMEN(sa_sl_to_vl_record)
	{
		const ib_slvl_table_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_SLVL_COMPMASK_LID);
		SAME(in_port, HOST(in_port_num), IB_SLVL_COMPMASK_IN_PORT);
		SAME(out_port, HOST(out_port_num), IB_SLVL_COMPMASK_OUT_PORT);
		assert_int_equal(ours.table[7], HOST(slvl_tbl.raw_vl_by_sl[7]));
	}
}

TEST(vl_arbitration_record_agrees)
{
	const struct wire_layout *layout = &sa_vl_arbitration_record_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_vl_arb_table_record_t)));
	EACH_SPECIMEN(sa_vl_arbitration_record)
	{
		const ib_vl_arb_table_record_t *theirs = (void *)wire;

		SAME(lid, HOST(lid), IB_VLA_COMPMASK_LID);
		SAME(port, HOST(port_num), IB_VLA_COMPMASK_OUT_PORT);
		SAME(block, HOST(block_num), IB_VLA_COMPMASK_BLOCK);
		assert_int_equal(ours.table[63], HOST(vl_arb_tbl.vl_entry[31].weight));
	}
}

TEST(report_agrees)
{
	const struct wire_layout *layout = &report_layout;

	assert_int_equal(PADDED(layout->wire_size), PADDED(sizeof(ib_mad_notice_attr_t)));
	EACH_SPECIMEN(report)
	{
		const ib_mad_notice_attr_t *theirs = (void *)wire;

		assert_int_equal(ours.notice.trap_number, HOST(g_or_v.generic.trap_num));
		assert_int_equal(ours.notice.issuer_lid, HOST(issuer_lid));
		assert_int_equal(ours.notice.details[6], HOST(data_details.ntc_64_67.gid.raw[0]));
		assert_int_equal(ours.issuer_gid.guid, HOST(issuer_gid.unicast.interface_id));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(path_record_agrees),
		cmocka_unit_test(multipath_record_agrees),
		cmocka_unit_test(member_record_agrees),
		cmocka_unit_test(service_record_agrees),
		cmocka_unit_test(inform_info_record_agrees),
		cmocka_unit_test(node_record_agrees),
		cmocka_unit_test(port_info_record_agrees),
		cmocka_unit_test(switch_info_record_agrees),
		cmocka_unit_test(sm_info_record_agrees),
		cmocka_unit_test(link_record_agrees),
		cmocka_unit_test(lft_record_agrees),
		cmocka_unit_test(mft_record_agrees),
		cmocka_unit_test(guid_info_record_agrees),
		cmocka_unit_test(pkey_table_record_agrees),
		cmocka_unit_test(sl_to_vl_record_agrees),
		cmocka_unit_test(vl_arbitration_record_agrees),
		cmocka_unit_test(report_agrees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
