#include "sm/base/alarm.h"
#include "sm/model/registry.h"
#include "sm/model/reregistration.h"
#include "tests/unit/sa/fixture.h"

enum {
	JOIN_BROADCAST = 0x10083,
	JOIN_IPOIB = 0x173f7,
	JOIN_RDMA_CM = 0x130c7,
	JOIN_IBACM = 0x1b3f7,
	BARE = 0x10003,
};

#define IPV4(id) ((struct gid){ UINT64_C(0xff12401bffff0000), id })
#define SOLICITED(id) ((struct gid){ UINT64_C(0xff12601bffff0000), UINT64_C(0x1ff000000) | (id) })

/* With the broadcast group's parameters, as IPoIB sends it. */
static struct sa_member_record membership(unsigned lid, struct gid mgid, uint8_t join_state)
{
	return (struct sa_member_record){
		mgid,		GID(lid),	    0x0b1b,    .mtu_selector = 2,	.mtu = 4,
		.pkey = 0xffff, .rate_selector = 2, .rate = 3, .join_state = join_state
	};
}

static unsigned set(struct fixture *net, unsigned from, uint64_t mask,
		    struct sa_member_record record)
{
	return fixture_ask(net, from, METHOD_SET, &member_record_type, mask, &record);
}

static unsigned join(struct fixture *net, unsigned lid, struct gid mgid, uint8_t join_state)
{
	return set(net, lid, JOIN_IPOIB, membership(lid, mgid, join_state));
}

static unsigned leave(struct fixture *net, unsigned from, struct sa_member_record record)
{
	return fixture_ask(net, from, METHOD_DELETE, &member_record_type, BARE, &record);
}

static void set_mlid_capacity(struct fixture *net, uint16_t capacity)
{
	for (unsigned lid = LEFT_SWITCH; lid <= RIGHT_SWITCH; lid++) {
		struct node_record node = state_node(net->state, NODE_GUID(lid))->record;

		node.switch_info.mft_cap = capacity;
		state_put_node(net->state, &node);
	}
}

SA_TEST(the_broadcast_join_returns_what_ipoib_needs)
{
	struct sa_member_record asked = { BROADCAST, GID(NEAR), .pkey = 0xffff, .join_state = 1 };
	const struct sa_member_record *reply = &net->first.member;

	fixture_set_pkeys(net, NEAR, 0x7fff, 0);
	assert_int_equal(set(net, NEAR, JOIN_BROADCAST, asked), SA_OK);
	assert_int_equal(net->header.mad.method, 0x81);
	assert_true(reply->mlid == MLID_FIRST && reply->qkey == 0x0b1b && reply->scope == 2);
	assert_true(reply->mtu == 4 && reply->rate == 3 && reply->mtu_selector == 2);
	assert_int_equal(leave(net, NEAR, asked), SA_OK);
	assert_int_equal(net->header.mad.method, 0x95);
	assert_non_null(state_group_by_mgid(net->state, BROADCAST));
}

SA_TEST(join_states_accumulate_and_the_last_full_member_ends_the_group)
{
	assert_int_equal(join(net, NEAR, IPV4(1), JOIN_SEND_ONLY_FULL), SA_OK);
	assert_int_equal(join(net, NEAR, IPV4(1), JOIN_NON_MEMBER), SA_OK);
	assert_int_equal(net->first.member.join_state, 10);
	assert_int_equal(set(net, FAR, JOIN_IBACM, membership(FAR, IPV4(1), JOIN_NON_MEMBER)),
			 SA_OK);
	assert_int_equal(leave(net, NEAR, membership(NEAR, IPV4(1), JOIN_FULL)), SA_INVALID);
	assert_int_equal(leave(net, NEAR, membership(NEAR, IPV4(1), JOIN_SEND_ONLY_FULL)), SA_OK);
	assert_int_equal(net->first.member.join_state, JOIN_NON_MEMBER);
	assert_true(state_group(net->state, MLID_FIRST + 1)->record.retired);
	assert_int_equal(join(net, NEAR, IPV4(1), JOIN_FULL), SA_OK);
	assert_int_equal(net->first.member.mlid, MLID_FIRST + 2);
}

SA_TEST(a_port_that_goes_ends_its_group_once_though_its_alias_is_in_it_too)
{
	const struct endport *endport = fixture_endport(net, NEAR);
	struct sa_member_record alias = membership(NEAR, IPV4(1), JOIN_NON_MEMBER);

	alias.port_gid.guid = 0xa11a5;
	registry_set_alias(net->state, endport, 1, alias.port_gid.guid);
	assert_int_equal(join(net, NEAR, IPV4(1), JOIN_FULL), SA_OK);
	assert_int_equal(set(net, NEAR, JOIN_IBACM, alias), SA_OK);
	registry_drop_port(net->state, endport);
	assert_true(state_group(net->state, MLID_FIRST + 1)->record.retired);
	assert_int_equal(endport->members.length, 0);
}

SA_TEST(a_retry_for_an_assigned_mgid_finds_its_group_after_a_takeover)
{
	struct sa_member_record asked = membership(NEAR, (struct gid){ 0, 0 }, JOIN_FULL);

	assert_int_equal(set(net, NEAR, JOIN_RDMA_CM, asked), SA_OK);

	struct sa_member_record first = net->first.member;

	assert_int_equal(first.mgid.prefix >> 32, 0xff12a01b);
	assert_true(first.mtu == MTU_4096 && first.rate == 7);
	fixture_restart_sa(net);
	net->tid--;
	assert_int_equal(set(net, NEAR, JOIN_RDMA_CM, asked), SA_OK);
	assert_true(gid_equal(net->first.member.mgid, first.mgid) &&
		    net->first.member.mlid == first.mlid);
	assert_int_equal(set(net, NEAR, JOIN_RDMA_CM, asked), SA_OK);
	assert_int_not_equal(net->first.member.mlid, first.mlid);
}

SA_TEST(replies_and_refusals_wait_for_the_standby_and_retries_merge)
{
	net->standby_lags = true;
	assert_int_equal(join(net, NEAR, IPV4(1), JOIN_FULL), SILENCE);
	net->tid--;
	assert_int_equal(join(net, NEAR, IPV4(1), JOIN_FULL), SILENCE);
	assert_int_equal(join(net, FAR, IPV4(2), JOIN_SEND_ONLY), SILENCE);
	assert_false(sa_is_idle(net->sa));
	net->standby_lags = false;
	barrier_release(&net->barrier);
	assert_int_equal(fixture_await(net, &member_record_type), SA_INVALID);
	assert_int_equal(net->fake->sent->len, 2);
	assert_true(sa_is_idle(net->sa));
}

SA_TEST(one_port_cannot_fill_the_held_replies_and_a_stall_discards_them)
{
	net->standby_lags = true;
	for (unsigned i = 0; i < 1000; i++)
		join(net, NEAR, BROADCAST, JOIN_FULL);
	join(net, FAR, BROADCAST, JOIN_FULL);
	assert_int_equal(net->barrier.waits.length, 256 + 1);
	assert_counted(net, "sa_writes_shed", 1000 - 256);
	sa_discard_unanswered(net->sa);
	assert_int_equal(net->barrier.waits.length, 0);
	assert_true(sa_is_idle(net->sa));
}

SA_TEST(a_slow_host_and_a_thousand_joins_for_absent_groups_make_a_line_each)
{
	struct port_record slow = fixture_port(net, FAR, 1);

	for (unsigned i = 1; i <= 1000; i++)
		assert_int_equal(join(net, NEAR, IPV4(i), JOIN_SEND_ONLY), SA_INVALID);
	slow.info.width_active = slow.info.speed_active = 1;
	state_put_port(net->state, &slow);
	assert_int_equal(join(net, FAR, BROADCAST, JOIN_FULL), SA_INVALID);

	g_auto(GStrv) lines = g_strsplit(net->fake->log->str, "\n", -1);

	assert_int_equal(g_strv_length(lines), 3);
	assert_true(strstr(lines[0], "node-2") && strstr(lines[0], "does not exist"));
	assert_true(strstr(lines[1], "node-48") && strstr(lines[1], "needs 10 Gb/s"));
	assert_counted(net, "sa_no_such_group", 1000);
}

SA_TEST(a_refused_join_changes_nothing)
{
	struct sa_member_record other_qkey = membership(NEAR, BROADCAST, JOIN_FULL);
	struct sa_member_record other_pkey = membership(NEAR, IPV4(1), JOIN_FULL);
	struct sa_member_record too_fast = other_pkey;
	uint64_t serial = net->state->serial;

	other_qkey.qkey++;
	other_pkey.pkey = 0x8005;
	too_fast.rate = 16;
	assert_int_equal(set(net, NEAR, JOIN_IPOIB, other_qkey), SA_INVALID);
	assert_logged(net, "another Q_Key");
	assert_int_equal(set(net, NEAR, JOIN_IPOIB, other_pkey), SA_INVALID);
	assert_int_equal(set(net, NEAR, JOIN_IPOIB, too_fast), SA_INVALID);
	assert_int_equal(set(net, NEAR, BARE, too_fast), SA_TOO_FEW_COMPONENTS);
	assert_int_equal(join(net, NEAR, GID(FAR), JOIN_FULL), SA_INVALID);
	assert_int_equal(join(net, NEAR, BROADCAST, 0), SA_INVALID);
	assert_int_equal(net->state->serial, serial);
}

SA_TEST(an_ip_group_is_created_only_in_the_partition_that_its_mgid_names)
{
	static const uint64_t prefixes[] = { 0xff12401b80020000, 0xff12601b80020000,
					     0xff12400180020000 };
	struct sa_member_record near = membership(NEAR, IPV4(1), JOIN_FULL);
	struct sa_member_record far = membership(FAR, IPV4(1), JOIN_FULL);

	fixture_set_pkeys(net, NEAR, 0x7fff, 0x8001);
	fixture_set_pkeys(net, FAR, 0x7fff, 0x0002);
	near.pkey = 0x8001;
	far.pkey = 0x0002;
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		near.mgid.prefix = far.mgid.prefix = prefixes[i];
		assert_int_equal(set(net, NEAR, JOIN_IPOIB, near), SA_INVALID);
		assert_int_equal(set(net, FAR, JOIN_IPOIB, far), SA_OK);
	}
	assert_logged(net, "belongs to partition 0x0002");
	near.mgid.prefix = 0xff12401b00000000;
	assert_int_equal(set(net, NEAR, JOIN_IPOIB, near), SA_OK);
}

SA_TEST(a_rate_that_we_choose_for_a_group_is_one_that_its_creator_knows)
{
	struct port_record fdr = fixture_port(net, NEAR, 1);
	struct sa_member_record asked = membership(NEAR, IPV4(1), JOIN_FULL);

	fdr.info.speed_ext_active = 1;
	state_put_port(net->state, &fdr);
	asked.rate_selector = SELECT_BELOW;
	asked.rate = rate_code(56000);
	assert_int_equal(set(net, NEAR, JOIN_IPOIB, asked), SA_OK);
	assert_int_equal(rate_mbps(net->first.member.rate), 40000);

	asked.mgid = IPV4(2);
	asked.rate_selector = SELECT_EXACTLY;
	asked.rate = rate_code(50000);
	assert_int_equal(set(net, NEAR, JOIN_IPOIB, asked), SA_OK);
	assert_int_equal(net->first.member.rate, asked.rate);
}

SA_TEST(fe80_in_a_port_gid_is_accepted_under_another_prefix)
{
	fixture_configure(net, "subnet_prefix", "0xfec0000000000007");
	assert_int_equal(join(net, NEAR, BROADCAST, JOIN_FULL), SA_OK);
	assert_true(gid_equal(net->first.member.port_gid, GID(NEAR)));
	assert_int_equal(leave(net, NEAR, membership(NEAR, BROADCAST, JOIN_FULL)), SA_OK);
}

SA_TEST(a_proxy_may_join_for_a_neighbour_and_undo_only_that)
{
	struct sa_member_record far = membership(FAR, BROADCAST, JOIN_FULL);

	assert_int_equal(set(net, NEAR, BARE, far), SA_OK);
	assert_true(net->first.member.proxy_join);
	assert_int_equal(leave(net, 3, far), SA_DENIED);
	assert_int_equal(leave(net, NEAR, far), SA_OK);

	assert_int_equal(set(net, FAR, BARE, far), SA_OK);
	assert_int_equal(set(net, NEAR, BARE, far), SA_DENIED);
	assert_int_equal(leave(net, NEAR, far), SA_DENIED);
	net->key = SA_KEY;
	assert_int_equal(leave(net, NEAR, far), SA_OK);

	fixture_set_pkeys(net, NEAR, 0x7fff, 0);
	fixture_set_pkeys(net, FAR, 0x7fff, 0);
	assert_int_equal(set(net, NEAR, BARE, far), SA_INVALID);
}

SA_TEST(members_are_listed_only_for_the_trusted)
{
	for (unsigned lid = 1; lid <= HOSTS; lid++) {
		join(net, lid, BROADCAST, JOIN_FULL);
		join(net, lid, IPV4(1), JOIN_FULL);
	}
	fixture_ask(net, NEAR, METHOD_GET_TABLE, &member_record_type, 0, NULL);
	assert_int_equal(net->count, 2);
	assert_true(gid_is_zero(net->first.member.port_gid) && !net->first.member.join_state);
	net->key = SA_KEY;
	fixture_ask(net, NEAR, METHOD_GET_TABLE, &member_record_type, 0, NULL);
	assert_int_equal(net->count, 2 * HOSTS);
	fixture_set_pkeys(net, NEAR, 0x8005, 0);
	fixture_ask(net, NEAR, METHOD_GET_TABLE, &member_record_type, 0, NULL);
	assert_int_equal(net->count, 0);
}

SA_TEST(the_groups_of_a_port_that_cannot_be_seen_are_not_listed)
{
	struct sa_member_record far = { .port_gid = GID(FAR) };

	join(net, FAR, BROADCAST, JOIN_FULL);
	fixture_set_pkeys(net, NEAR, 0x7fff, 0);
	fixture_ask(net, NEAR, METHOD_GET_TABLE, &member_record_type, COMPONENT(1), &far);
	assert_int_equal(net->count, 1);
	fixture_set_pkeys(net, FAR, 0x7fff, 0);
	fixture_ask(net, NEAR, METHOD_GET_TABLE, &member_record_type, COMPONENT(1), &far);
	assert_int_equal(net->count, 0);
	fixture_ask(net, FAR, METHOD_GET_TABLE, &member_record_type, COMPONENT(1), &far);
	assert_int_equal(net->count, 1);
}

SA_TEST(running_out_of_mlids_is_a_refusal_and_an_alarm)
{
	const struct alarm *alarm = alarm_named("mlids_exhausted");

	for (unsigned i = 1; i < 8; i++)
		assert_int_equal(join(net, NEAR, IPV4(i), JOIN_FULL), SA_OK);
	assert_int_equal(join(net, NEAR, IPV4(8), JOIN_FULL), SA_NO_RESOURCES);
	assert_non_null(alarm_text(net->fake->runtime, alarm));
	leave(net, NEAR, membership(NEAR, IPV4(1), JOIN_FULL));
	state_remove_group(net->state, &(struct group_record){ .mlid = MLID_FIRST + 1 });
	assert_int_equal(join(net, NEAR, IPV4(8), JOIN_FULL), SA_OK);
	/* Or it would come and go with every group. */
	assert_non_null(alarm_text(net->fake->runtime, alarm));
	fake_platform_run(net->fake, 61 * US_PER_S);
	assert_null(alarm_text(net->fake->runtime, alarm));
}

SA_TEST(a_partition_whose_hosts_want_ipoib_and_lack_it_is_an_alarm)
{
	const struct alarm *alarm = alarm_named("missing_broadcast_group");
	struct sa_member_record asked = membership(NEAR, BROADCAST, JOIN_FULL);

	fixture_configure_file(net, "partition_config_file", "Default=0x7fff : ALL=full;");
	assert_int_equal(set(net, NEAR, JOIN_BROADCAST, asked), SA_TOO_FEW_COMPONENTS);
	assert_non_null(strstr(alarm_text(net->fake->runtime, alarm), "partition 0x7fff"));
	fake_platform_run(net->fake, 61 * US_PER_S);
	assert_null(alarm_text(net->fake->runtime, alarm));

	set(net, NEAR, JOIN_BROADCAST, asked);
	fixture_configure_file(net, "partition_config_file", "Default=0x7fff, ipoib : ALL=full;");
	assert_null(alarm_text(net->fake->runtime, alarm));
	assert_int_equal(set(net, NEAR, JOIN_BROADCAST, asked), SA_OK);
}

SA_TEST(a_flood_of_joins_is_held_to_a_rate_and_others_are_answered)
{
	unsigned answered = 0;

	while (join(net, NEAR, BROADCAST, JOIN_FULL) == SA_OK)
		answered++;
	assert_int_equal(answered / 1000, 65);
	assert_counted(net, "sa_flood", 1);
	assert_int_equal(join(net, FAR, BROADCAST, JOIN_FULL), SA_OK);
	fake_platform_run(net->fake, 10 * US_PER_MS);
	for (answered = 0; join(net, NEAR, BROADCAST, JOIN_FULL) == SA_OK;)
		answered++;
	assert_int_equal(answered / 10, 16);
}

SA_TEST(one_port_cannot_take_every_mlid)
{
	unsigned made = 0;

	set_mlid_capacity(net, 1024);
	while (join(net, NEAR, IPV4(made + 1), JOIN_FULL) == SA_OK)
		made++;
	assert_int_equal(net->header.mad.status, SA_NO_RESOURCES);
	assert_int_equal(made, 910);
	assert_logged(net, "most of the MLIDs");
	assert_int_equal(join(net, FAR, IPV4(5000), JOIN_FULL), SA_OK);
	assert_int_equal(join(net, NEAR, IPV4(5000), JOIN_FULL), SA_OK);
}

SA_TEST(a_port_is_not_blamed_for_groups_that_others_keep)
{
	set_mlid_capacity(net, 1024);
	for (unsigned i = 1; i <= 950; i++) {
		assert_int_equal(join(net, 3 + i % 10, IPV4(i), JOIN_FULL), SA_OK);
		assert_int_equal(join(net, NEAR, IPV4(i), JOIN_SEND_ONLY), SA_OK);
	}
	assert_int_equal(join(net, NEAR, IPV4(5000), JOIN_FULL), SA_OK);
}

SA_TEST(a_port_at_its_limit_may_still_renew)
{
	struct endport_record told = fixture_endport(net, NEAR)->record;

	fixture_configure(net, "max_port_groups", "2");
	join(net, NEAR, BROADCAST, JOIN_FULL);
	join(net, NEAR, IPV4(1), JOIN_FULL);
	assert_int_equal(join(net, NEAR, IPV4(2), JOIN_FULL), SA_NO_RESOURCES);
	told.generation++;
	state_put_endport(net->state, &told);
	assert_int_equal(join(net, NEAR, IPV4(1), JOIN_FULL), SA_OK);
	registry_drop_unrenewed(net->state, fixture_endport(net, NEAR));
	assert_int_equal(fixture_endport(net, NEAR)->members.length, 1);
	assert_non_null(state_group_by_mgid(net->state, IPV4(1)));
}

SA_TEST(a_configured_group_gets_the_next_mlid_that_comes_free)
{
	struct gid storage = { UINT64_C(0xff12401b80050000), 0xffffffff };
	struct gid backup = { UINT64_C(0xff12401b80060000), 0xffffffff };
	const struct alarm *alarm = alarm_named("mlids_exhausted");

	for (unsigned i = 1; i < 8; i++)
		join(net, NEAR, IPV4(i), JOIN_FULL);
	fixture_configure_file(net, "partition_config_file",
			       "storage=0x5,ipoib : ALL=full;\nbackup=0x6,ipoib : ALL=full;\n"
			       "Default=0x7fff : ALL=full;");
	assert_true(state_group(net->state, MLID_FIRST)->record.retired);
	state_remove_group(net->state, &(struct group_record){ .mlid = MLID_FIRST });
	fixture_send(
		net, NEAR, METHOD_SET, &member_record_type, JOIN_RDMA_CM,
		&(struct sa_member_record){ IPV4(8), GID(NEAR), .pkey = 0xffff, .join_state = 1 });
	assert_int_equal(fixture_await(net, &member_record_type), SA_NO_RESOURCES);
	assert_non_null(state_group_by_mgid(net->state, storage));

	fake_platform_run(net->fake, 100 * US_PER_S);
	assert_non_null(alarm_text(net->fake->runtime, alarm));
	set_mlid_capacity(net, 16);
	fake_platform_run(net->fake, 62 * US_PER_S);
	assert_non_null(state_group_by_mgid(net->state, backup));
	assert_null(alarm_text(net->fake->runtime, alarm));
	assert_int_equal(join(net, NEAR, IPV4(8), JOIN_FULL), SA_OK);
}

SA_TEST(configured_groups_fill_every_mlid_of_our_parity_and_then_the_rest)
{
	g_autoptr(GString) file = g_string_new("Default=0x7fff,ipoib :\n");

	for (unsigned i = 1; i <= MLID_LAST - MLID_FIRST; i++)
		g_string_append_printf(file, " mgid=ff12:401b::%x\n", i);
	set_mlid_capacity(net, MLID_LAST - MLID_FIRST + 1);
	net->parity = IDS_ODD;
	fixture_configure_file(net, "partition_config_file",
			       g_string_append(file, " ALL=full;")->str);
	assert_int_equal(state_group_by_mgid(net->state, IPV4(2))->record.mlid, MLID_FIRST + 3);
	assert_int_equal(state_group_by_mgid(net->state, IPV4(MLID_LAST - MLID_FIRST))->record.mlid,
			 MLID_LAST);
}

SA_TEST(consolidated_groups_share_an_mlid_and_outlast_one_leave)
{
	fixture_configure(net, "consolidate_ipv6_snm_req", "TRUE");
	for (unsigned i = 1; i <= 20; i++) {
		assert_int_equal(join(net, NEAR, SOLICITED(i), JOIN_FULL), SA_OK);
		assert_int_equal(net->first.member.mlid, MLID_FIRST + 1);
		assert_true(gid_equal(net->first.member.mgid, SOLICITED(i)));
	}
	assert_int_equal(leave(net, NEAR, membership(NEAR, SOLICITED(1), JOIN_FULL)), SA_OK);
	assert_non_null(
		group_find_member(state_group(net->state, MLID_FIRST + 1), PORT_GUID(NEAR)));
}

SA_TEST(permanent_groups_follow_the_file_and_keep_their_mlids_and_members)
{
	struct gid storage = { UINT64_C(0xff12401b80050000), 0xffffffff };

	join(net, NEAR, BROADCAST, JOIN_FULL);
	fixture_configure_file(
		net, "partition_config_file",
		"storage=0x5,ipoib : ALL=full;\nDefault=0x7fff,ipoib,mtu=5 : ALL=full;");
	fixture_restart_sa(net);

	const struct group *broadcast = state_group_by_mgid(net->state, BROADCAST);

	assert_true(broadcast->record.mlid == MLID_FIRST &&
		    broadcast->record.attribute.mtu == MTU_4096);
	assert_non_null(group_find_member(broadcast, PORT_GUID(NEAR)));
	assert_true(state_group_by_mgid(net->state, storage)->record.permanent);
	fixture_configure_file(net, "partition_config_file", "Default=0x7fff,ipoib : ALL=full;");
	assert_null(state_group_by_mgid(net->state, storage));
}

static void set_default_flags(struct fixture *net, const char *flags)
{
	g_autofree char *rules = g_strdup_printf(
		"Default=0x7fff,ipoib,%s : ALL=full;\nstorage=0x5,ipoib : ALL=full;", flags);

	fixture_configure_file(net, "partition_config_file", rules);
}

/* As Linux does: the broadcast group first, and then the other with the values of that reply. */
static unsigned join_as_linux(struct fixture *net, unsigned lid, struct gid mgid, uint64_t mask)
{
	assert_int_equal(set(net, lid, JOIN_BROADCAST, membership(lid, BROADCAST, JOIN_FULL)),
			 SA_OK);

	struct sa_member_record asked = net->first.member;

	asked.mgid = mgid;
	if (mask == JOIN_RDMA_CM)
		asked.qkey = 0x01234567;
	return set(net, lid, mask, asked);
}

/* Returns whether the port was to be told. */
static bool send_client_reregister(struct fixture *net, unsigned lid)
{
	struct endport_record record = fixture_endport(net, lid)->record;
	bool is_pending = record.needs_reregister;

	record.generation += is_pending;
	record.needs_reregister = false;
	state_put_endport(net->state, &record);
	return is_pending;
}

SA_TEST(each_parameter_reaches_the_groups_of_hosts_and_their_members_alone)
{
	static const char *const flags[] = { "mtu=5",	  "rate=6",   "sl=1",
					     "Q_Key=0x7", "TClass=8", "FlowLabel=9" };
	struct gid rdma_cm = { UINT64_C(0xff124001ffff0000), 1 };
	struct sa_member_record other = membership(FAR, IPV4(1), JOIN_FULL);

	fixture_configure(net, "qos", "TRUE");
	set_default_flags(net, "mtu=4");
	fixture_set_pkeys(net, FAR, 0xffff, 0x8005);
	other.mgid.prefix = UINT64_C(0xff12401b80050000);
	other.pkey = 0x8005;
	assert_int_equal(set(net, FAR, JOIN_IPOIB, other), SA_OK);
	for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
		set_default_flags(net, "mtu=4");
		send_client_reregister(net, NEAR);
		assert_int_equal(join_as_linux(net, NEAR, rdma_cm, JOIN_RDMA_CM), SA_OK);
		assert_int_equal(join_as_linux(net, NEAR, SOLICITED(1), JOIN_IPOIB), SA_OK);

		struct sa_member_record before = net->first.member;

		set_default_flags(net, flags[i]);
		assert_true(send_client_reregister(net, NEAR));
		assert_int_equal(set(net, NEAR, JOIN_IPOIB, before), SA_INVALID);
		assert_int_equal(join_as_linux(net, NEAR, rdma_cm, JOIN_RDMA_CM), SA_OK);
		assert_int_equal(join_as_linux(net, NEAR, SOLICITED(1), JOIN_IPOIB), SA_OK);
		assert_int_equal(net->first.member.mlid, before.mlid);
		fixture_restart_sa(net);
		assert_false(send_client_reregister(net, NEAR) || send_client_reregister(net, FAR));
	}
	fixture_configure(net, "subnet_timeout", "17");
	assert_false(send_client_reregister(net, NEAR));
}

SA_TEST(a_group_made_with_old_values_follows_the_first_join_with_the_new)
{
	struct sa_member_record odd = membership(FAR, IPV4(1), JOIN_FULL);

	set_default_flags(net, "mtu=5");
	assert_int_equal(join(net, NEAR, IPV4(1), JOIN_FULL), SA_OK);
	assert_int_equal(join(net, NEAR + 1, IPV4(1), JOIN_FULL), SA_OK);
	fixture_restart_sa(net);
	odd.mtu = 3;
	assert_int_equal(set(net, FAR, JOIN_IPOIB, odd), SA_INVALID);
	assert_false(send_client_reregister(net, NEAR));
	reregistration_require(net->state, fixture_endport(net, NEAR + 1));
	send_client_reregister(net, NEAR + 1);
	assert_int_equal(join_as_linux(net, FAR, IPV4(1), JOIN_IPOIB), SA_OK);
	assert_int_equal(net->first.member.mtu, MTU_4096);
	assert_true(send_client_reregister(net, NEAR));
	assert_false(send_client_reregister(net, NEAR + 1) || send_client_reregister(net, FAR));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SUBNET(the_broadcast_join_returns_what_ipoib_needs),
		WITH_SUBNET(join_states_accumulate_and_the_last_full_member_ends_the_group),
		WITH_SUBNET(a_port_that_goes_ends_its_group_once_though_its_alias_is_in_it_too),
		WITH_SUBNET(a_retry_for_an_assigned_mgid_finds_its_group_after_a_takeover),
		WITH_SUBNET(replies_and_refusals_wait_for_the_standby_and_retries_merge),
		WITH_SUBNET(one_port_cannot_fill_the_held_replies_and_a_stall_discards_them),
		WITH_SUBNET(a_slow_host_and_a_thousand_joins_for_absent_groups_make_a_line_each),
		WITH_SUBNET(a_refused_join_changes_nothing),
		WITH_SUBNET(an_ip_group_is_created_only_in_the_partition_that_its_mgid_names),
		WITH_SUBNET(a_rate_that_we_choose_for_a_group_is_one_that_its_creator_knows),
		WITH_SUBNET(fe80_in_a_port_gid_is_accepted_under_another_prefix),
		WITH_SUBNET(a_proxy_may_join_for_a_neighbour_and_undo_only_that),
		WITH_SUBNET(members_are_listed_only_for_the_trusted),
		WITH_SUBNET(the_groups_of_a_port_that_cannot_be_seen_are_not_listed),
		WITH_SUBNET(running_out_of_mlids_is_a_refusal_and_an_alarm),
		WITH_SUBNET(a_partition_whose_hosts_want_ipoib_and_lack_it_is_an_alarm),
		WITH_SUBNET(a_flood_of_joins_is_held_to_a_rate_and_others_are_answered),
		WITH_SUBNET(one_port_cannot_take_every_mlid),
		WITH_SUBNET(a_port_is_not_blamed_for_groups_that_others_keep),
		WITH_SUBNET(a_port_at_its_limit_may_still_renew),
		WITH_SUBNET(a_configured_group_gets_the_next_mlid_that_comes_free),
		WITH_SUBNET(configured_groups_fill_every_mlid_of_our_parity_and_then_the_rest),
		WITH_SUBNET(consolidated_groups_share_an_mlid_and_outlast_one_leave),
		WITH_SUBNET(permanent_groups_follow_the_file_and_keep_their_mlids_and_members),
		WITH_SUBNET(each_parameter_reaches_the_groups_of_hosts_and_their_members_alone),
		WITH_SUBNET(a_group_made_with_old_values_follows_the_first_join_with_the_new),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
