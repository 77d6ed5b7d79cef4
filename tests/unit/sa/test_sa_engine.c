/* Dispatch, matching, trust, limits, and the records that only describe the subnet. */
#include "sm/sa/client.h"
#include "sm/sa/query.h"
#include "tests/unit/sa/fixture.h"

static unsigned count(struct fixture *net, const struct record_type *type, uint64_t components,
		      const void *record)
{
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET_TABLE, type, components, record), SA_OK);
	return net->count;
}

SA_TEST(a_reply_goes_to_the_whole_address_with_the_whole_tid)
{
	net->tid = UINT64_C(0xaabbccdd00000000);
	net->from = (struct mad_address){ .qpn = 77,
					  .sl = 3,
					  .path_bits = 1,
					  .pkey_index = 5,
					  .has_grh = true,
					  .flow_label = 9,
					  .gid = GID(NEAR) };
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, &class_port_info_type, 0, NULL), SA_OK);

	const struct mad_address *to = &net->packet->address;

	assert_int_equal(net->header.mad.tid, net->tid);
	assert_int_equal(net->header.mad.method, 0x81);
	assert_true(to->lid == NEAR && to->qpn == 77 && to->sl == 3 && to->path_bits == 1);
	assert_true(to->pkey_index == 5 && to->has_grh && gid_equal(to->gid, GID(NEAR)));
	assert_true(net->first.class_port_info.capabilities & 1 << 13);
	assert_true(net->first.class_port_info.capabilities2 & 1 << 12);
}

SA_TEST(a_get_needs_exactly_one_match_and_a_table_may_be_empty)
{
	const struct record_type *type = &node_record_type;
	struct sa_node_record far = { .lid = FAR }, nobody = { .lid = 999 };

	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, type, COMPONENT_LID, &far), SA_OK);
	assert_int_equal(net->first.node.info.port_guid, PORT_GUID(FAR));
	assert_int_equal(net->first.node.info.local_port, 1);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, type, COMPONENT_LID, &nobody),
			 SA_NO_RECORDS);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, type, 0, NULL), SA_TOO_MANY_RECORDS);
	assert_int_equal(count(net, type, COMPONENT_LID, &nobody), 0);
	assert_int_equal(net->packet->length, SA_HEADER_SIZE);
	assert_int_equal(count(net, type, 0, NULL), HOSTS + 2);
	assert_int_equal(net->header.stride, 14);
}

SA_TEST(any_component_narrows_a_table)
{
	struct sa_node_record asked = { .info = { .type = NODE_SWITCH, .port_guid = PORT_GUID(7) },
					.description = "node-7" };

	assert_int_equal(count(net, &node_record_type, COMPONENT(4), &asked), 2);
	assert_int_equal(count(net, &node_record_type, COMPONENT(8), &asked), 1);
	assert_int_equal(count(net, &node_record_type, COMPONENT(14), &asked), 1);
	assert_int_equal(net->first.node.lid, 7);
	assert_int_equal(count(net, &node_record_type, COMPONENT(4) | COMPONENT(14), &asked), 0);
}

SA_TEST(srp_daemon_finds_ports_by_a_subset_of_their_capabilities)
{
	struct port_record target = fixture_port(net, FAR, 1);
	struct sa_port_info_record asked = { .info.capabilities = 1 << 19 };

	target.info.capabilities |= 1 << 19;
	state_put_port(net->state, &target);
	assert_int_equal(count(net, &port_info_record_type, 0x80, &asked), 0);
	net->modifier = UINT32_C(1) << 31;
	assert_int_equal(count(net, &port_info_record_type, 0x80, &asked), 1);
	assert_int_equal(net->first.port_info.lid, FAR);
}

SA_TEST(links_and_switch_tables_are_listed)
{
	struct sa_link_record trunk = { LEFT_SWITCH, .to_lid = RIGHT_SWITCH };

	state_put_mft(net->state, &(struct mft_record){ NODE_GUID(LEFT_SWITCH), 0, 1, { { 6 } } });
	assert_int_equal(count(net, &link_record_type, 0, NULL), 2 * (HOSTS + 1));
	assert_int_equal(count(net, &link_record_type, 0x9, &trunk), 1);
	assert_int_equal(net->first.link.to_port, TRUNK_PORT);
	assert_int_equal(count(net, &switch_info_record_type, 0, NULL), 2);
	assert_int_equal(count(net, &port_info_record_type, 0, NULL), HOSTS + 2 * (TRUNK_PORT + 1));
	assert_int_equal(count(net, &lft_record_type, 0, NULL), 2);
	assert_int_equal(net->first.lft.ports[FAR], TRUNK_PORT);
	assert_int_equal(count(net, &mft_record_type, 0, NULL), 1);
	assert_true(net->first.mft.position == 1 && net->first.mft.entries.masks[0] == 6);
}

SA_TEST(vl_tables_follow_the_qos_options)
{
	struct sa_sl_to_vl_record far = { .lid = FAR },
				  through = { LEFT_SWITCH, .in_port = 1, .out_port = 2 };
	struct sa_vl_arbitration_record high = { FAR, .block = 3 };

	assert_int_equal(count(net, &sl_to_vl_record_type, COMPONENT_LID, &far), 1);
	assert_memory_equal(net->first.sl_to_vl.table, "\0\0", 2);
	fixture_configure(net, "qos", "TRUE");
	fixture_configure(net, "qos_ca_sl2vl", "1,2,9,15");
	fixture_configure(net, "qos_ca_vlarb_high", "2:64");
	assert_int_equal(count(net, &sl_to_vl_record_type, COMPONENT_LID, &far), 1);
	assert_memory_equal(net->first.sl_to_vl.table, "\x12\x1f", 2);
	assert_int_equal(count(net, &sl_to_vl_record_type, 0x7, &through), 1);
	assert_memory_equal(net->first.sl_to_vl.table, "\x01\x23", 2);
	assert_int_equal(count(net, &vl_arbitration_record_type, COMPONENT_LID, &high), 2);
	assert_int_equal(count(net, &vl_arbitration_record_type, 0x5, &high), 1);
	assert_memory_equal(net->first.vl_arbitration.table, "\x02\x40", 2);
}

SA_TEST(keys_are_shown_only_to_the_trusted_and_cannot_be_guessed_by_matching)
{
	struct sa_port_info_record guess = { FAR, .info.m_key = 0x1234 };
	struct sa_pkey_table_record facing_near = { LEFT_SWITCH, .port = NEAR };

	fixture_set_pkeys(net, NEAR, 0xffff, 0x8005);
	assert_int_equal(count(net, &port_info_record_type, COMPONENT_LID, &guess), 1);
	assert_int_equal(net->first.port_info.info.m_key, 0);
	assert_int_equal(count(net, &port_info_record_type, 0x9, &guess), 0);
	assert_int_equal(count(net, &sm_info_record_type, 0, NULL), 1);
	assert_int_equal(net->first.sm_info.info.sm_key, 0);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET_TABLE, &pkey_table_record_type, 0, NULL),
			 SA_INVALID);

	net->key = SA_KEY;
	assert_int_equal(count(net, &port_info_record_type, 0x9, &guess), 0);
	fixture_configure(net, "sa_key", "7");
	net->key = 7;
	assert_int_equal(count(net, &port_info_record_type, 0x9, &guess), 1);
	assert_int_equal(count(net, &sm_info_record_type, 0, NULL), 1);
	assert_int_equal(net->first.sm_info.info.sm_key, 0);
	assert_int_equal(count(net, &pkey_table_record_type, 0x5, &facing_near), 1);
	assert_int_equal(net->first.pkey_table.slots.keys[1], 0x8005);
	fixture_set_pkeys(net, NEAR, 0x7fff, 0xffff);
	assert_int_equal(count(net, &pkey_table_record_type, 0x5, &facing_near), 1);
	assert_int_equal(net->first.pkey_table.slots.keys[0], 0xffff);
	assert_int_equal(net->first.pkey_table.slots.keys[1], 0);
}

SA_TEST(a_requester_sees_only_what_shares_a_partition_with_it)
{
	for (unsigned lid = 2; lid <= RIGHT_SWITCH; lid++)
		fixture_set_pkeys(net, lid, 0x7fff, 0);
	fixture_set_pkeys(net, NEAR, 0x7fff, 0x0005);
	fixture_set_pkeys(net, 3, 0x7fff, 0x0005);
	fixture_set_pkeys(net, FAR, 0x7fff, 0x8005);

	assert_int_equal(count(net, &node_record_type, 0, NULL), 3);
	assert_int_equal(fixture_record(net, &node_record_type, 1).node.lid, NEAR);
	assert_int_equal(fixture_record(net, &node_record_type, 2).node.lid, FAR);
	assert_int_equal(count(net, &link_record_type, 0, NULL), 0);
}

SA_TEST(a_stranger_a_wrong_key_and_a_fenced_master_mean_silence)
{
	assert_int_equal(fixture_ask(net, 999, METHOD_GET, &class_port_info_type, 0, NULL),
			 SILENCE);
	net->key = 0x5ec2e7;
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, &class_port_info_type, 0, NULL),
			 SILENCE);
	assert_logged(net, "node-2");
	assert_null(strstr(net->fake->log->str, "5ec2e7"));
	net->key = 0;
	net->fenced = true;
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, &class_port_info_type, 0, NULL),
			 SILENCE);
	assert_counted(net, "sa_strangers", 1);
	assert_counted(net, "sa_replies_fenced", 1);
}

SA_TEST(what_is_not_supported_is_refused_with_its_status)
{
	struct record_type unknown = { .attribute = 0x99 };
	uint8_t bytes[MAD_SIZE];

	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, &unknown, 0, NULL),
			 STATUS_UNSUPPORTED_ATTRIBUTE);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_SET, &node_record_type, 0, NULL),
			 STATUS_UNSUPPORTED_ATTRIBUTE);
	assert_int_equal(fixture_ask(net, NEAR, 0x13, &path_record_type, 0, NULL),
			 STATUS_UNSUPPORTED_METHOD);
	fixture_encode(net, bytes, METHOD_GET, &node_record_type, 0, NULL);
	bytes[2] = 1;
	fixture_deliver(net, NEAR, bytes, sizeof bytes);
	assert_int_equal(fixture_await(net, &node_record_type), STATUS_BAD_VERSION);
}

SA_TEST(a_request_cut_short_is_counted_and_dropped)
{
	size_t whole = SA_HEADER_SIZE + sa_service_record_layout.wire_size;
	uint8_t bytes[MAD_SIZE];

	fixture_encode(net, bytes, METHOD_SET, &service_record_type, 3,
		       &(struct sa_service_record){ .gid = GID(NEAR) });
	for (size_t length = 0; length < whole; length++)
		fixture_deliver(net, NEAR, bytes, length);
	assert_int_equal(fixture_await(net, &service_record_type), SILENCE);
	assert_counted(net, "sa_malformed", whole);
	assert_null(fixture_endport(net, NEAR)->services);
}

SA_TEST(every_random_request_gets_one_well_formed_reply)
{
	static const uint8_t methods[] = { METHOD_GET, METHOD_SET, METHOD_GET_TABLE,
					   METHOD_GET_MULTI, METHOD_DELETE };
	static const uint8_t attributes[] = {
		0x01, 0x03, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18,
		0x20, 0x30, 0x31, 0x33, 0x35, 0x36, 0x38, 0x3a, 0xf3
	};
	GRand *random = net->fake->runtime->random;

	for (unsigned i = 0; i < 20000; i++) {
		struct record_type type = { attributes[i % G_N_ELEMENTS(attributes)],
					    .layout = &sa_link_record_layout }; /* the shortest */
		uint8_t bytes[MAD_SIZE];

		net->key = g_rand_boolean(random);
		fixture_encode(net, bytes, methods[i % G_N_ELEMENTS(methods)], &type,
			       runtime_random64(net->fake->runtime), NULL);
		/* Small values and real GIDs get past the first checks. */
		for (unsigned at = SA_HEADER_SIZE; at < MAD_SIZE; at++)
			if (g_rand_boolean(random))
				bytes[at] = g_rand_int(random) >> g_rand_int_range(random, 24, 32);
		for (unsigned at = SA_HEADER_SIZE + 8; at < SA_HEADER_SIZE + 48; at += 8)
			if (g_rand_boolean(random))
				wire_encode(&gid_layout, &GID(NEAR), bytes + at);
		g_ptr_array_set_size(net->fake->sent, 0);
		fixture_deliver(net, NEAR, bytes, sizeof bytes);
		assert_int_not_equal(fixture_await(net, &type), SILENCE);
		assert_true(sa_is_idle(net->sa));
	}
	assert_counted(net, "sa_replies", 20000);
}

SA_TEST(a_flood_of_whole_tables_is_bounded_and_starves_nobody)
{
	for (unsigned i = 0; i < 1000; i++)
		fixture_send(net, NEAR, METHOD_GET_TABLE, &path_record_type, 0, NULL);
	fixture_send(net, FAR, METHOD_GET_TABLE, &node_record_type, 0, NULL);
	net->tid--;
	fixture_send(net, FAR, METHOD_GET_TABLE, &node_record_type, 0, NULL);
	assert_false(sa_is_idle(net->sa));
	assert_int_equal(net->fake->sent->len, 0);

	fixture_await(net, &path_record_type);
	assert_int_equal(((struct mad_packet *)net->fake->sent->pdata[0])->address.lid, FAR);
	assert_int_equal(net->fake->sent->len, 1 + 8);
	assert_int_equal(net->count, (HOSTS + 2) * (HOSTS + 2));
	assert_counted(net, "sa_queries_shed", 1 + 1000 - 8);
	assert_true(sa_is_idle(net->sa));
}

SA_TEST(a_query_is_dropped_once_its_sender_has_given_up)
{
	for (unsigned lid = NEAR; lid < NEAR + 10; lid++)
		fixture_send(net, lid, METHOD_GET_TABLE, &path_record_type, 0, NULL);
	net->fake->now_us += 4 * US_PER_S;
	assert_int_equal(fixture_await(net, &path_record_type), SA_OK);
	assert_counted(net, "sa_queries_shed", 10 - 4);
}

SA_TEST(a_get_of_a_switchs_tables_waits_its_turn)
{
	struct sa_sl_to_vl_record left = { .lid = LEFT_SWITCH };

	for (unsigned i = 0; i < 20; i++)
		fixture_send(net, NEAR, METHOD_GET, &sl_to_vl_record_type, COMPONENT_LID, &left);
	assert_int_equal(fixture_await(net, &sl_to_vl_record_type), SA_TOO_MANY_RECORDS);
	assert_counted(net, "sa_queries_shed", 20 - 8);
}

SA_TEST(one_port_cannot_fill_the_kernel_with_tables)
{
	struct sa_sl_to_vl_record left = { .lid = LEFT_SWITCH };
	const struct record_type *type = &sl_to_vl_record_type;
	size_t bytes = 0;

	while (fixture_ask(net, NEAR, METHOD_GET_TABLE, type, COMPONENT_LID, &left) != SILENCE)
		bytes += net->packet->length;
	assert_in_range(bytes >> 20, BUDGET_BURST_MB - 1, BUDGET_BURST_MB);
	assert_logged(net, "sa_flood: node-2");
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, &class_port_info_type, 0, NULL), SA_OK);
	assert_int_equal(fixture_ask(net, FAR, METHOD_GET_TABLE, type, 0, NULL), SA_OK);
	fake_platform_run(net->fake, US_PER_MS);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET_TABLE, type, 0, NULL), SA_OK);
}

static uint64_t read_racing_clock(void *context)
{
	return ((struct fake_platform *)context)->now_us += US_PER_MS;
}

static unsigned slices_for_all_paths(struct fixture *net)
{
	unsigned slices = 0;

	fixture_send(net, NEAR, METHOD_GET_TABLE, &path_record_type, 0, NULL);
	for (; !sa_is_idle(net->sa); slices++)
		timers_run(net->fake->runtime);
	assert_int_equal(fixture_await(net, &path_record_type), SA_OK);
	assert_int_equal(net->count, (HOSTS + 2) * (HOSTS + 2));
	return slices;
}

SA_TEST(a_slice_ends_after_so_much_work_or_so_much_time)
{
	assert_in_range(slices_for_all_paths(net), 5, 10);
	net->fake->runtime->platform.now_us = read_racing_clock;
	assert_in_range(slices_for_all_paths(net), 200, 300);
}

SA_TEST(a_table_survives_ports_leaving_between_its_slices)
{
	fixture_send(net, NEAR, METHOD_GET_TABLE, &node_record_type, 0, NULL);
	fixture_send(net, FAR, METHOD_GET_TABLE, &node_record_type, 0, NULL);
	state_remove_node(net->state, &(struct node_record){ .guid = NODE_GUID(FAR) });
	assert_int_equal(fixture_await(net, &node_record_type), SA_OK);
	assert_int_equal(net->count, HOSTS + 1);
	assert_int_equal(net->fake->sent->len, 1);
}

SA_TEST(a_table_past_the_size_limit_is_refused)
{
	for (unsigned i = 0; i < 700; i++) {
		struct node_record node = { NODE_GUID(100 + i),
					    { .type = NODE_SWITCH },
					    .switch_info.lft_top = LID_UNICAST_MAX };

		state_put_node(net->state, &node);
		state_put_port(net->state,
			       &(struct port_record){ node.guid, .guid = node.guid + 1 });
		state_put_endport(net->state,
				  &(struct endport_record){ node.guid + 1, .lid = 100 + i });
		fixture_set_pkeys(net, 100 + i, 0xffff, 0);
		for (unsigned block = 0; block < 768; block++)
			state_put_lft(net->state,
				      &(struct lft_record){ node.guid, .block = block });
	}
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET_TABLE, &lft_record_type, 0, NULL),
			 SA_NO_RESOURCES);
	assert_logged(net, "limit of 32 MB");

	/* Each spends 32 MB of the allowance. */
	for (unsigned i = 0; i < 2; i++)
		fixture_ask(net, NEAR, METHOD_GET_TABLE, &lft_record_type, 0, NULL);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET_TABLE, &lft_record_type, 0, NULL),
			 SILENCE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SUBNET(a_reply_goes_to_the_whole_address_with_the_whole_tid),
		WITH_SUBNET(a_get_needs_exactly_one_match_and_a_table_may_be_empty),
		WITH_SUBNET(any_component_narrows_a_table),
		WITH_SUBNET(srp_daemon_finds_ports_by_a_subset_of_their_capabilities),
		WITH_SUBNET(links_and_switch_tables_are_listed),
		WITH_SUBNET(vl_tables_follow_the_qos_options),
		WITH_SUBNET(keys_are_shown_only_to_the_trusted_and_cannot_be_guessed_by_matching),
		WITH_SUBNET(a_requester_sees_only_what_shares_a_partition_with_it),
		WITH_SUBNET(a_stranger_a_wrong_key_and_a_fenced_master_mean_silence),
		WITH_SUBNET(what_is_not_supported_is_refused_with_its_status),
		WITH_SUBNET(a_request_cut_short_is_counted_and_dropped),
		WITH_SUBNET(every_random_request_gets_one_well_formed_reply),
		WITH_SUBNET(a_flood_of_whole_tables_is_bounded_and_starves_nobody),
		WITH_SUBNET(a_query_is_dropped_once_its_sender_has_given_up),
		WITH_SUBNET(a_get_of_a_switchs_tables_waits_its_turn),
		WITH_SUBNET(one_port_cannot_fill_the_kernel_with_tables),
		WITH_SUBNET(a_slice_ends_after_so_much_work_or_so_much_time),
		WITH_SUBNET(a_table_survives_ports_leaving_between_its_slices),
		WITH_SUBNET(a_table_past_the_size_limit_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
