#include "sm/model/registry.h"
#include "sm/sa/path.h"
#include "tests/unit/sa/fixture.h"

enum {
	IPOIB = 0x340c,
	BY_LIDS = PATH_DLID | PATH_SLID,
	QDR = 7,
	FDR = 12,
};

#define ACROSS .dgid = GID(FAR), .sgid = GID(NEAR), .path_count = 1
#define GET(components, ...)                                                                       \
	fixture_ask(net, NEAR, METHOD_GET, &path_record_type, components,                          \
		    &(struct sa_path_record){ __VA_ARGS__ })

static void set_link(struct fixture *net, unsigned lid, unsigned number, struct port_info link)
{
	struct port_record port = fixture_port(net, lid, number);

	port.info.capabilities |= CAP_MASK2;
	port.info.capabilities2 = 0x0c30;
	port.info.width_active = link.width_active;
	port.info.speed_ext_active = link.speed_ext_active;
	port.info.speed_ext2 = link.speed_ext2;
	port.info.neighbor_mtu = link.neighbor_mtu;
	state_put_port(net->state, &port);
}

static void set_trunk(struct fixture *net, struct port_info link)
{
	set_link(net, LEFT_SWITCH, TRUNK_PORT, link);
	set_link(net, RIGHT_SWITCH, TRUNK_PORT, link);
}

SA_TEST(every_query_that_linux_sends_is_answered)
{
	static const uint64_t masks[] = { IPOIB, 0x780f, 0x3c0f, 0x300f, 0x2030, 0x000c };

	for (size_t i = 0; i < G_N_ELEMENTS(masks); i++) {
		const struct sa_path_record *path = &net->first.path;

		assert_int_equal(GET(masks[i], ACROSS, .pkey = 0xffff, .service_id = 0x1060050,
				     .qos_class = 5, .reversible = true, .dlid = FAR, .slid = NEAR),
				 SA_OK);
		assert_true(path->dlid == FAR && path->slid == NEAR && path->pkey == 0xffff);
		assert_true(gid_equal(path->dgid, GID(FAR)) && gid_equal(path->sgid, GID(NEAR)));
		assert_true(path->mtu == MTU_4096 && path->rate == QDR && path->life == 18);
		assert_true(path->mtu_selector == 2 && path->rate_selector == 2 &&
			    path->life_selector == 2);
		assert_true(path->reversible && !path->hop_limit);
	}
	/* srp_daemon turns a GID into a LID like this. */
	assert_int_equal(GET(0x124c, .dgid = GID(FAR), .sgid = GID(FAR), .raw_traffic = true),
			 SA_OK);
	assert_int_equal(net->first.path.dlid, FAR);
	assert_int_equal(net->first.path.life, 0);
}

SA_TEST(a_path_carries_the_least_of_its_route)
{
	for (unsigned lid = 1; lid <= RIGHT_SWITCH; lid++)
		for (unsigned number = lid <= HOSTS; number <= (lid > HOSTS ? TRUNK_PORT : 1);
		     number++)
			set_link(net, lid, number,
				 (struct port_info){ .width_active = 2, .speed_ext2 = 1 << 5 });
	assert_int_equal(GET(IPOIB, ACROSS, .pkey = 0xffff), SA_OK);
	assert_int_equal(rate_mbps(net->first.path.rate), 800000);

	set_trunk(net, (struct port_info){
			       .width_active = 16, .speed_ext_active = 4, .neighbor_mtu = 3 });
	assert_int_equal(GET(IPOIB, ACROSS, .pkey = 0xffff), SA_OK);
	assert_int_equal(rate_mbps(net->first.path.rate), 100000);
	assert_int_equal(net->first.path.mtu, 3);
	assert_int_equal(GET(BY_LIDS, .slid = NEAR, .dlid = 3), SA_OK);
	assert_int_equal(rate_mbps(net->first.path.rate), 800000);
	assert_int_equal(net->first.path.mtu, MTU_4096);
}

SA_TEST(a_speed_that_we_do_not_know_is_named_and_limits_nothing)
{
	set_trunk(net, (struct port_info){ .width_active = 2, .speed_ext_active = 9 });
	assert_int_equal(GET(IPOIB, ACROSS, .pkey = 0xffff), SA_OK);
	assert_int_equal(net->first.path.rate, QDR);
	assert_logged(net, "node-49 port 25");
	assert_logged(net, "extended 9");
}

SA_TEST(demands_lower_a_path_or_rule_it_out)
{
	assert_int_equal(GET(0x3000c, ACROSS, .mtu_selector = SELECT_BELOW, .mtu = 4), SA_OK);
	assert_int_equal(net->first.path.mtu, 3);
	assert_int_equal(GET(0xc000c, ACROSS, .rate_selector = SELECT_ABOVE, .rate = QDR),
			 SA_NO_RECORDS);
	assert_int_equal(GET(0xc000c, ACROSS, .rate_selector = SELECT_EXACTLY, .rate = 60),
			 SA_INVALID);
}

SA_TEST(a_demand_gets_only_a_rate_code_that_both_adapters_know)
{
	for (unsigned lid = NEAR; lid <= NEAR + 1; lid++) {
		struct port_record ends[] = { fixture_port(net, lid, 1),
					      fixture_port(net, LEFT_SWITCH, lid) };

		for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
			ends[i].info.speed_ext_active = 1;
			state_put_port(net->state, &ends[i]);
		}
	}
	assert_int_equal(GET(BY_LIDS, .slid = NEAR, .dlid = 3), SA_OK);
	assert_int_equal(net->first.path.rate, FDR);
	assert_int_equal(
		GET(0xc0030, .slid = NEAR, .dlid = 3, .rate_selector = SELECT_BELOW, .rate = FDR),
		SA_OK);
	assert_int_equal(net->first.path.rate, QDR);
	assert_int_equal(GET(0xc0030, .slid = NEAR, .dlid = 3, .rate_selector = SELECT_EXACTLY,
			     .rate = rate_code(50000)),
			 SA_NO_RECORDS);
}

SA_TEST(a_path_needs_a_partition_with_a_full_member_at_one_end)
{
	fixture_set_pkeys(net, NEAR, 0x7fff, 0x0005);
	fixture_set_pkeys(net, FAR, 0x7fff, 0x8005);
	assert_int_equal(GET(0xc, ACROSS), SA_OK);
	assert_int_equal(net->first.path.pkey, 0x0005);
	assert_int_equal(GET(IPOIB, ACROSS, .pkey = 0x8005), SA_OK);
	assert_int_equal(GET(IPOIB, ACROSS, .pkey = 0xffff), SA_NO_RECORDS);
	assert_int_equal(GET(IPOIB, ACROSS, .pkey = 0x8006), SA_NO_RECORDS);
}

SA_TEST(a_path_that_names_no_partition_gets_the_one_that_opensm_picks)
{
	fixture_set_pkeys(net, NEAR, 0xffff, 0x0010);
	fixture_set_pkeys(net, FAR, 0xffff, 0x8010);
	assert_int_equal(GET(0xc, ACROSS), SA_OK);
	assert_int_equal(net->first.path.pkey, 0x0010);
	fixture_set_pkeys(net, NEAR, 0x8002, 0x8101);
	fixture_set_pkeys(net, FAR, 0x8002, 0x8101);
	assert_int_equal(GET(0xc, ACROSS), SA_OK);
	assert_int_equal(net->first.path.pkey, 0x8101);
}

SA_TEST(aliases_and_both_prefixes_name_a_port)
{
	struct gid alias = { UINT64_C(0xfec0000000000007), 0xa11a5 };

	fixture_configure(net, "subnet_prefix", "0xfec0000000000007");
	registry_set_alias(net->state, fixture_endport(net, FAR), 1, alias.guid);
	assert_int_equal(GET(0xc, .dgid = alias, .sgid = GID(NEAR)), SA_OK);
	assert_true(gid_equal(net->first.path.dgid, alias) && net->first.path.dlid == FAR);
	assert_int_equal(net->first.path.sgid.prefix, alias.prefix);
	assert_int_equal(GET(0xc, .dgid = { 1, alias.guid }, .sgid = GID(NEAR)), SA_NO_RECORDS);
	assert_int_equal(GET(0x1c, .dgid = alias, .sgid = GID(NEAR), .dlid = 3), SA_NO_RECORDS);
}

SA_TEST(with_an_lmc_each_pair_of_lids_is_a_path)
{
	struct sa_path_record asked = { .dgid = GID(FAR), .sgid = GID(3), .path_count = 2 };
	unsigned seen = 0;

	fixture_move_host(net, 3, 52, 1);
	fixture_move_host(net, FAR, 56, 2);
	fixture_ask(net, NEAR, METHOD_GET_TABLE, &path_record_type, 0xc, &asked);
	assert_int_equal(net->count, 8);
	for (unsigned i = 0; i < net->count; i++) {
		struct sa_path_record path = fixture_record(net, &path_record_type, i).path;

		seen |= 1 << ((path.slid - 52) * 4 + path.dlid - 56);
		assert_int_equal(path.preference == 0, i < 2);
	}
	assert_int_equal(seen, 0xff);
	fixture_ask(net, NEAR, METHOD_GET_TABLE, &path_record_type, 0x100c, &asked);
	assert_int_equal(net->count, 2);
	assert_int_equal(GET(BY_LIDS, .slid = 53, .dlid = 59), SA_OK);
	assert_int_equal(net->first.path.dlid, 59);
}

SA_TEST(a_route_under_repair_gets_silence_and_no_route_a_refusal)
{
	struct lft_record unrouted = { .node_guid = NODE_GUID(LEFT_SWITCH) };

	state_remove_link(net->state,
			  &(struct link_record){ NODE_GUID(LEFT_SWITCH), .number = TRUNK_PORT });
	assert_int_equal(GET(0xc, ACROSS), SILENCE);
	/* A table lists what can be reached now. */
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET_TABLE, &path_record_type, PATH_SLID,
				     &(struct sa_path_record){ .slid = NEAR }),
			 SA_OK);
	assert_int_equal(net->count, HOSTS / 2 + 1);
	memset(unrouted.ports, LFT_NO_ROUTE, sizeof unrouted.ports);
	state_put_lft(net->state, &unrouted);
	assert_int_equal(GET(0xc, ACROSS), SA_NO_RECORDS);
}

SA_TEST(a_trace_says_where_a_route_goes_wrong)
{
	const struct port *near = fixture_endport(net, NEAR)->port,
			  *far = fixture_endport(net, FAR)->port;
	struct lft_record back = { NODE_GUID(RIGHT_SWITCH), .ports[FAR] = TRUNK_PORT };
	struct route route;

	assert_int_equal(route_trace(near, far, FAR, &route), ROUTE_ARRIVES);
	assert_true(route.links == 3 && route.exits[1]->number == TRUNK_PORT);
	assert_int_equal(route_trace(near, far, 3, &route), ROUTE_WRONG_PORT);
	assert_int_equal(route.last_node->record.guid, NODE_GUID(3));
	assert_int_equal(route_trace(near, far, LEFT_SWITCH, &route), ROUTE_WRONG_PORT);
	assert_int_equal(route_trace(near, far, 64, &route), ROUTE_UNREAD);
	state_put_lft(net->state, &back);
	assert_int_equal(route_trace(near, far, FAR, &route), ROUTE_LOOPS);
}

SA_TEST(a_qos_level_sets_the_sl_and_caps_the_path)
{
	const struct sa_path_record *path = &net->first.path;

	fixture_configure(net, "qos", "TRUE");
	fixture_configure_file(
		net, "qos_policy_file",
		"qos-levels\n"
		"qos-level\n name: DEFAULT\n sl: 1\n end-qos-level\n"
		"qos-level\n name: Disk\n sl: 3\n mtu-limit: 3\n rate-limit: 6\n"
		" packet-life: 12\n pkey: 0x5\n end-qos-level\n"
		"end-qos-levels\n"
		"qos-match-rules\n"
		"qos-match-rule\n service-id: 0x50\n qos-level-name: Disk\n end-qos-match-rule\n"
		"end-qos-match-rules\n");
	assert_int_equal(GET(0xf, ACROSS, .service_id = 0x51), SA_OK);
	assert_true(path->sl == 1 && path->rate == QDR && path->pkey == 0xffff);
	assert_int_equal(GET(0xf, ACROSS, .service_id = 0x50), SA_NO_RECORDS);
	fixture_set_pkeys(net, NEAR, 0xffff, 0x8005);
	fixture_set_pkeys(net, FAR, 0xffff, 0x8005);
	assert_int_equal(GET(0xf, ACROSS, .service_id = 0x50), SA_OK);
	assert_true(path->sl == 3 && path->mtu == 3 && path->rate == 6 && path->life == 12);
	assert_int_equal(path->pkey, 0x8005);
	assert_int_equal(GET(0xf | PATH_SL, ACROSS, .service_id = 0x50, .sl = 2), SA_NO_RECORDS);
}

SA_TEST(a_partition_gives_its_sl_unless_the_switches_drop_that)
{
	fixture_configure(net, "qos", "TRUE");
	fixture_configure_file(net, "partition_config_file",
			       "Default=0x7fff,ipoib,sl=2 : ALL=full;");
	assert_int_equal(GET(0xc, ACROSS), SA_OK);
	assert_int_equal(net->first.path.sl, 2);
	fixture_configure(net, "qos_swe_sl2vl", "0,1,15,3");
	assert_int_equal(GET(0xc, ACROSS), SA_NO_RECORDS);
	assert_int_equal(GET(0xc | PATH_SL, ACROSS, .sl = 3), SA_OK);
}

SA_TEST(a_path_is_not_reversible_if_the_way_back_drops_its_sl)
{
	/* Only the way back leaves by an adapter's port. */
#define FROM_SWITCH .slid = LEFT_SWITCH, .dlid = FAR, .sl = 2
	fixture_configure(net, "qos", "TRUE");
	assert_int_equal(GET(BY_LIDS | PATH_SL | PATH_REVERSIBLE, FROM_SWITCH, .reversible = true),
			 SA_OK);
	fixture_configure(net, "qos_ca_sl2vl", "0,1,15,3");
	assert_int_equal(GET(BY_LIDS | PATH_SL | PATH_REVERSIBLE, FROM_SWITCH, .reversible = true),
			 SA_NO_RECORDS);
	assert_int_equal(GET(BY_LIDS | PATH_SL, FROM_SWITCH), SA_OK);
	assert_false(net->first.path.reversible);
}

SA_TEST(two_hosts_back_to_back_have_a_path)
{
	state_put_link(net->state, &(struct link_record){ NODE_GUID(NEAR), 1, NODE_GUID(FAR), 1 });
	assert_int_equal(GET(0xc, ACROSS), SA_OK);
	assert_true(net->first.path.reversible);
}

SA_TEST(a_path_to_a_group_has_its_mlid)
{
	assert_int_equal(GET(0xc, .dgid = BROADCAST, .sgid = GID(NEAR)), SA_OK);
	assert_int_equal(net->first.path.dlid, MLID_FIRST);
}

SA_TEST(a_multipath_query_is_answered_with_paths_between_its_ports)
{
	struct sa_multipath_record asked = { .path.path_count = 3,
					     .source_count = 2,
					     .destination_count = 2 };
	struct gid gids[] = { GID(2), GID(3), GID(30), GID(31) };
	uint8_t bytes[MAD_SIZE];

	fixture_encode(net, bytes, METHOD_GET_MULTI, &multipath_record_type, 0x180040, &asked);
	for (size_t i = 0; i < G_N_ELEMENTS(gids); i++)
		wire_encode(&gid_layout, &gids[i],
			    bytes + SA_HEADER_SIZE + MULTIPATH_GIDS_OFFSET + 16 * i);
	fixture_deliver(net, NEAR, bytes, sizeof bytes);
	assert_int_equal(fixture_await(net, &path_record_type), SA_OK);
	assert_true(net->header.mad.method == 0x94 && net->header.mad.attribute == SA_PATH_RECORD);
	assert_int_equal(net->count, 3);
	assert_true(net->first.path.slid == 2 && net->first.path.dlid == 30);
	assert_int_equal(fixture_record(net, &path_record_type, 1).path.dlid, 31);

	wire_encode(&gid_layout, &BROADCAST, bytes + SA_HEADER_SIZE + MULTIPATH_GIDS_OFFSET);
	fixture_deliver(net, NEAR, bytes, sizeof bytes);
	assert_int_equal(fixture_await(net, &path_record_type), SA_INVALID_GID);

	asked.source_count = MULTIPATH_MAX_GIDS;
	assert_int_equal(
		fixture_ask(net, NEAR, METHOD_GET_MULTI, &multipath_record_type, 0x180040, &asked),
		SA_NO_RESOURCES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SUBNET(every_query_that_linux_sends_is_answered),
		WITH_SUBNET(a_path_carries_the_least_of_its_route),
		WITH_SUBNET(a_speed_that_we_do_not_know_is_named_and_limits_nothing),
		WITH_SUBNET(demands_lower_a_path_or_rule_it_out),
		WITH_SUBNET(a_demand_gets_only_a_rate_code_that_both_adapters_know),
		WITH_SUBNET(a_path_needs_a_partition_with_a_full_member_at_one_end),
		WITH_SUBNET(a_path_that_names_no_partition_gets_the_one_that_opensm_picks),
		WITH_SUBNET(aliases_and_both_prefixes_name_a_port),
		WITH_SUBNET(with_an_lmc_each_pair_of_lids_is_a_path),
		WITH_SUBNET(a_route_under_repair_gets_silence_and_no_route_a_refusal),
		WITH_SUBNET(a_trace_says_where_a_route_goes_wrong),
		WITH_SUBNET(a_qos_level_sets_the_sl_and_caps_the_path),
		WITH_SUBNET(a_partition_gives_its_sl_unless_the_switches_drop_that),
		WITH_SUBNET(a_path_is_not_reversible_if_the_way_back_drops_its_sl),
		WITH_SUBNET(two_hosts_back_to_back_have_a_path),
		WITH_SUBNET(a_path_to_a_group_has_its_mlid),
		WITH_SUBNET(a_multipath_query_is_answered_with_paths_between_its_ports),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
