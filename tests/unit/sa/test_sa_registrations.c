/* Alias GUIDs, services, subscriptions and Reports. */
#include "sm/model/registry.h"
#include "sm/sa/reports.h"
#include "tests/unit/sa/fixture.h"

enum {
	SLOT_1 = 0x23,
	SERVICE = 0x57,
};

static unsigned alias(struct fixture *net, unsigned from, enum mad_method method, unsigned lid,
		      uint64_t guid)
{
	return fixture_ask(net, from, method, &guid_info_record_type, SLOT_1,
			   &(struct sa_guid_info_record){ lid, .slots.guids[1] = guid });
}

static uint64_t granted(struct fixture *net, unsigned lid, uint64_t guid)
{
	assert_int_equal(alias(net, lid, METHOD_SET, lid, guid), SA_OK);
	return net->first.guid_info.slots.guids[1];
}

SA_TEST(an_assigned_alias_is_the_same_for_a_retry_at_either_twin)
{
	uint64_t first = granted(net, NEAR, 0);

	assert_int_equal(first >> 40, 0x001405);
	assert_int_equal(fixture_endport(net, NEAR)->record.pending_guid_blocks, 1);
	assert_int_equal(granted(net, NEAR, 0), first);
	assert_int_equal(alias(net, NEAR, METHOD_DELETE, NEAR, UINT64_MAX), SA_OK);
	assert_null(state_alias(net->state, first));
	fixture_restart_sa(net);
	assert_int_equal(granted(net, NEAR, 0), first);

	alias(net, NEAR, METHOD_DELETE, NEAR, UINT64_MAX);
	assert_int_equal(granted(net, FAR, first), first);
	assert_int_equal(granted(net, NEAR, 0), first + 1);
	net->parity = IDS_ODD;
	for (unsigned lid = 3; lid < 20; lid++)
		assert_true(granted(net, lid, 0) & 1);
}

SA_TEST(an_alias_in_use_is_refused_until_its_holder_is_absent)
{
	assert_int_equal(granted(net, FAR, 0xa11a5), 0xa11a5);
	assert_int_equal(granted(net, NEAR, 0xa11a5), 0);
	assert_int_equal(granted(net, NEAR, PORT_GUID(3)), 0);
	state_remove_node(net->state, &(struct node_record){ .guid = NODE_GUID(FAR) });
	assert_int_equal(granted(net, NEAR, 0xa11a5), 0xa11a5);
	assert_null(endport_alias(fixture_endport(net, FAR), 1));
}

SA_TEST(only_a_port_or_the_key_changes_its_aliases_and_only_within_its_table)
{
	const struct record_type *type = &guid_info_record_type;
	struct sa_guid_info_record own = { .lid = NEAR }, beyond = { NEAR, .block = 2 };

	assert_int_equal(alias(net, NEAR, METHOD_SET, FAR, 5), SA_DENIED);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_SET, type, 0x13, &own), SA_INVALID);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_SET, type, SLOT_1, &beyond), SA_NO_RECORDS);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_SET, type, 0x21, &own),
			 SA_TOO_FEW_COMPONENTS);
	net->key = SA_KEY;
	assert_int_equal(alias(net, NEAR, METHOD_SET, FAR, 5), SA_OK);
	fixture_ask(net, NEAR, METHOD_GET_TABLE, type, 0x20,
		    &(struct sa_guid_info_record){ .slots.guids[1] = 5 });
	assert_int_equal(net->count, 1);
	assert_int_equal(net->first.guid_info.slots.guids[0], PORT_GUID(FAR));
}

static struct sa_service_record service(uint64_t id, uint32_t lease_s)
{
	return (struct sa_service_record){ id,	    GID(NEAR),	  0xffff,
					   lease_s, .key = { 9 }, .name = "disk" };
}

static unsigned ask_service(struct fixture *net, unsigned from, enum mad_method method,
			    uint64_t components, struct sa_service_record record)
{
	return fixture_ask(net, from, method, &service_record_type, components, &record);
}

SA_TEST(a_service_is_found_by_name_and_changed_only_by_its_port)
{
	struct sa_service_record disk = service(1, SERVICE_LEASE_FOREVER);

	fixture_configure(net, "max_port_services", "1");
	assert_int_equal(ask_service(net, NEAR, METHOD_SET, SERVICE, disk), SA_OK);
	disk.gid.prefix = 0; /* as osmtest sends it */
	assert_int_equal(ask_service(net, NEAR, METHOD_SET, SERVICE, disk), SA_OK);
	assert_int_equal(ask_service(net, NEAR, METHOD_SET, SERVICE, service(2, 5)),
			 SA_NO_RESOURCES);
	assert_int_equal(ask_service(net, FAR, METHOD_GET, 0x40, disk), SA_OK);
	assert_true(net->first.service.id == 1 && !net->first.service.key[0]);
	assert_int_equal(ask_service(net, FAR, METHOD_SET, SERVICE, disk), SA_DENIED);
	assert_int_equal(ask_service(net, FAR, METHOD_DELETE, SERVICE, disk), SA_DENIED);
	assert_int_equal(ask_service(net, NEAR, METHOD_DELETE, SERVICE, disk), SA_OK);
	assert_int_equal(ask_service(net, NEAR, METHOD_DELETE, SERVICE, disk), SA_NO_RECORDS);
}

static unsigned services_after(struct fixture *net, unsigned seconds)
{
	fake_platform_run(net->fake, seconds * US_PER_S);
	return tree_size(fixture_endport(net, NEAR)->services);
}

SA_TEST(a_lease_expires_on_time_unless_it_is_renewed)
{
	ask_service(net, NEAR, METHOD_SET, SERVICE, service(1, 30));
	ask_service(net, NEAR, METHOD_SET, SERVICE, service(2, 30));
	ask_service(net, NEAR, METHOD_SET, SERVICE, service(3, 30));
	assert_int_equal(services_after(net, 29), 3);
	ask_service(net, NEAR, METHOD_SET, SERVICE, service(2, 30));
	ask_service(net, NEAR, METHOD_SET, SERVICE, service(3, SERVICE_LEASE_FOREVER));
	assert_int_equal(services_after(net, 1), 2);
	assert_int_equal(services_after(net, 29), 1);
	ask_service(net, NEAR, METHOD_SET, SERVICE, service(4, 30));
	registry_forget_port(net->state, fixture_endport(net, NEAR));
	fake_platform_run(net->fake, 60 * US_PER_S);
	assert_counted(net, "sa_services_expired", 2);
}

SA_TEST(a_takeover_lengthens_a_lease_only_slightly)
{
	ask_service(net, NEAR, METHOD_SET, SERVICE, service(1, 3600));
	services_after(net, 2000);
	fixture_restart_sa(net);
	assert_int_equal(services_after(net, 1599), 1);
	assert_int_equal(services_after(net, 1600 / 15 + 2), 0);
}

static unsigned inform(struct fixture *net, unsigned from, uint16_t trap, bool subscribe)
{
	struct inform_info info = { .lid_first = INFORM_ANY,
				    .is_generic = 1,
				    .subscribe = subscribe,
				    .type = INFORM_ANY,
				    .trap_number = trap,
				    .producer_type = INFORM_ANY_PRODUCER };

	return fixture_ask(net, from, METHOD_SET, &inform_info_type, 0, &info);
}

static const struct mad_packet *sent(const struct fixture *net, unsigned index)
{
	assert_in_range(index + 1, 1, net->fake->sent->len);
	return net->fake->sent->pdata[index];
}

static struct report report_at(const struct fixture *net, unsigned index)
{
	struct report report;

	assert_int_equal(sent(net, index)->bytes[3], METHOD_REPORT);
	wire_decode(&report_layout, sent(net, index)->bytes + SA_HEADER_SIZE, &report);
	return report;
}

static unsigned sent_within(struct fixture *net, uint64_t duration_us)
{
	g_ptr_array_set_size(net->fake->sent, 0);
	fake_platform_run(net->fake, duration_us);
	return net->fake->sent->len;
}

static void acknowledge(struct fixture *net, unsigned index, unsigned from)
{
	uint8_t bytes[MAD_SIZE];

	memcpy(bytes, sent(net, index)->bytes, sizeof bytes);
	bytes[3] |= METHOD_RESPONSE;
	bytes[8] = 0x55; /* Linux's half of the TID */
	fixture_deliver(net, from, bytes, sizeof bytes);
}

SA_TEST(a_report_goes_to_the_qp_that_subscribed_also_after_a_takeover)
{
	struct gid about;

	fixture_set_pkeys(net, 1, 0x8005, 0xffff);
	registry_set_alias(net->state, fixture_endport(net, NEAR), 1, 0xa11a5);
	net->from = (struct mad_address){ .qpn = 77,
					  .sl = 2,
					  .pkey_index = 1,
					  .has_grh = true,
					  .gid = { GID_LINK_LOCAL_PREFIX, 0xa11a5 } };
	assert_int_equal(inform(net, NEAR, TRAP_GID_IN_SERVICE, true), SA_OK);
	assert_int_equal(inform(net, NEAR, TRAP_GID_IN_SERVICE, true), SA_OK);
	fixture_set_pkeys(net, 1, 0xffff, 0);
	fixture_restart_sa(net);
	sa_announce_port(net->sa, TRAP_GID_OUT_OF_SERVICE, fixture_endport(net, FAR));
	sa_announce_port(net->sa, TRAP_GID_IN_SERVICE, fixture_endport(net, FAR));
	assert_int_equal(sent_within(net, 0), 1);

	const struct mad_address *to = &sent(net, 0)->address;
	struct report report = report_at(net, 0);

	wire_decode(&gid_layout, report.notice.details + 6, &about);
	assert_true(to->lid == NEAR && to->qpn == 77 && to->sl == 2 && to->pkey_index == 0);
	assert_true(to->has_grh && to->gid.guid == 0xa11a5 && sent(net, 0)->timeout_ms);
	assert_true(gid_equal(about, GID(FAR)) && gid_equal(report.issuer_gid, GID(1)));
	acknowledge(net, 0, NEAR);
	assert_int_equal(inform(net, NEAR, TRAP_GID_IN_SERVICE, false), SA_OK);
	assert_int_equal(inform(net, NEAR, TRAP_GID_IN_SERVICE, false), SA_INVALID);
	sa_announce_port(net->sa, TRAP_GID_IN_SERVICE, fixture_endport(net, FAR));
	assert_int_equal(sent_within(net, 10 * US_PER_S), 0);
}

SA_TEST(an_unanswered_report_is_repeated_and_then_given_up)
{
	inform(net, NEAR, INFORM_ANY, true);
	sa_announce_port(net->sa, TRAP_GID_OUT_OF_SERVICE, fixture_endport(net, FAR));
	assert_int_equal(sent_within(net, 0), 1);
	acknowledge(net, 0, FAR);
	assert_int_equal(sent_within(net, 60 * US_PER_S), net->config->transaction_retries);
	assert_logged(net, "did not answer a Report of trap 65");
}

SA_TEST(a_mute_subscriber_gets_one_report_and_is_not_waited_for)
{
	struct port_record port = fixture_port(net, NEAR, 1);

	inform(net, NEAR, INFORM_ANY, true);
	port.agent = AGENT_MUTE;
	state_put_port(net->state, &port);
	sa_announce_port(net->sa, TRAP_GID_OUT_OF_SERVICE, fixture_endport(net, FAR));
	assert_int_equal(sent_within(net, 100 * US_PER_MS), 1);
	assert_logged(net, "did not answer a Report of trap 65");
}

SA_TEST(a_report_that_was_held_up_is_not_repeated_while_its_tid_is_in_use)
{
	inform(net, NEAR, INFORM_ANY, true);
	net->fake->stall_us = 200 * US_PER_MS;
	sa_announce_port(net->sa, TRAP_GID_OUT_OF_SERVICE, fixture_endport(net, FAR));
	assert_int_equal(sent_within(net, 0), 1);
	assert_int_equal(sent_within(net, net->config->transaction_timeout * US_PER_MS), 0);
}

SA_TEST(groups_are_announced_when_they_begin_and_end)
{
	struct sa_member_record join = { { UINT64_C(0xff12401bffff0000), 1 },
					 GID(FAR),
					 .pkey = 0xffff,
					 .join_state = JOIN_FULL };

	inform(net, NEAR, INFORM_ANY, true);
	inform(net, 3, INFORM_ANY, true);
	fixture_set_pkeys(net, 3, 0x8005, 0);
	fixture_send(net, FAR, METHOD_SET, &member_record_type, 0x130c7, &join);
	registry_drop_port(net->state, fixture_endport(net, FAR));
	assert_int_equal(sent_within(net, 0), 2);
	assert_int_equal(report_at(net, 0).notice.trap_number, TRAP_GROUP_CREATED);
	assert_int_equal(report_at(net, 1).notice.trap_number, TRAP_GROUP_DELETED);
}

SA_TEST(a_devices_trap_reaches_those_who_may_see_it)
{
	struct notice change = { true, .trap_number = TRAP_LOCAL_CHANGE, .issuer_lid = FAR };
	struct notice bad_key = { true, .trap_number = TRAP_BAD_M_KEY, .issuer_lid = FAR };

	inform(net, NEAR, INFORM_ANY, true);
	inform(net, 3, TRAP_LOCAL_CHANGE, true);
	assert_int_equal(inform(net, 4, TRAP_BAD_M_KEY, true), SA_INVALID);
	net->key = SA_KEY;
	assert_int_equal(inform(net, 4, TRAP_BAD_M_KEY, true), SA_OK);
	fixture_set_pkeys(net, 3, 0x8005, 0);
	sa_forward_trap(net->sa, &change, fixture_endport(net, FAR));
	sa_forward_trap(net->sa, &bad_key, fixture_endport(net, FAR));
	assert_int_equal(sent_within(net, 0), 2);
	assert_true(sent(net, 0)->address.lid == NEAR && sent(net, 1)->address.lid == 4);
	assert_true(gid_equal(report_at(net, 0).issuer_gid, GID(FAR)));
}

SA_TEST(a_storm_of_events_is_sent_a_window_at_a_time)
{
	unsigned total = 0;

	for (unsigned lid = 1; lid <= HOSTS; lid++)
		inform(net, lid, TRAP_GID_IN_SERVICE, true);
	for (unsigned lid = 1; lid <= HOSTS; lid++)
		sa_announce_port(net->sa, TRAP_GID_IN_SERVICE, fixture_endport(net, lid));
	for (unsigned count; (count = sent_within(net, 0)); total += count) {
		assert_in_range(count, 1, 256);
		for (unsigned i = 0; i < count; i++)
			acknowledge(net, i, sent(net, i)->address.lid);
	}
	assert_int_equal(total, HOSTS * HOSTS);
}

static void announce(struct fixture *net, unsigned count)
{
	while (count--)
		sa_announce_port(net->sa, TRAP_GID_IN_SERVICE, fixture_endport(net, 1));
}

/* How many Reports a port hears with no time passing, if it alone answers them. */
static unsigned heard_at_once(struct fixture *net, unsigned lid)
{
	unsigned heard = 0;

	for (unsigned count; (count = sent_within(net, 0));)
		for (unsigned i = 0; i < count; i++)
			if (sent(net, i)->address.lid == lid) {
				acknowledge(net, i, lid);
				heard++;
			}
	return heard;
}

SA_TEST(subscribers_that_do_not_answer_delay_nobody_else)
{
	for (unsigned lid = 1; lid <= HOSTS; lid++)
		inform(net, lid, TRAP_GID_IN_SERVICE, true);
	announce(net, 1000);
	assert_int_equal(heard_at_once(net, FAR), 1000);
}

SA_TEST(a_port_with_many_subscriptions_has_one_share_and_hears_once_for_each)
{
	for (net->from.qpn = 1; net->from.qpn <= 256; net->from.qpn++)
		inform(net, NEAR, net->from.qpn % 2 ? INFORM_ANY : TRAP_GID_IN_SERVICE, true);
	inform(net, FAR, INFORM_ANY, true);
	announce(net, 3);
	assert_int_equal(heard_at_once(net, NEAR), 3 * 256);
	fake_platform_run(net->fake, 60 * US_PER_S);
	announce(net, 3);
	assert_int_equal(heard_at_once(net, FAR), 3);
	assert_int_equal(sent_within(net, 300 * US_PER_MS), 8);
}

SA_TEST(only_the_port_that_is_behind_loses_events)
{
	inform(net, NEAR, TRAP_GID_IN_SERVICE, true);
	inform(net, FAR, TRAP_GID_IN_SERVICE, true);
	for (unsigned i = 0; i < 70; i++) {
		announce(net, 1000);
		assert_int_equal(heard_at_once(net, FAR), 1000);
	}
	assert_int_equal(sent_within(net, 300 * US_PER_MS), 2);
	acknowledge(net, 0, NEAR);
	assert_int_equal(heard_at_once(net, NEAR), 65536);
	assert_logged(net, "sa_events_dropped: node-2");
}

SA_TEST(subscriptions_are_limited_and_listed)
{
	fixture_configure(net, "max_port_subscriptions", "1");
	assert_int_equal(inform(net, FAR, TRAP_LINK_STATE, true), SA_OK);
	assert_int_equal(inform(net, FAR, TRAP_LOCAL_CHANGE, true), SA_NO_RESOURCES);
	assert_int_equal(fixture_ask(net, NEAR, METHOD_GET, &inform_info_record_type, 0, NULL),
			 SA_OK);
	assert_true(gid_equal(net->first.subscription.subscriber, GID(FAR)));
	assert_int_equal(net->first.subscription.info.qpn, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SUBNET(an_assigned_alias_is_the_same_for_a_retry_at_either_twin),
		WITH_SUBNET(an_alias_in_use_is_refused_until_its_holder_is_absent),
		WITH_SUBNET(only_a_port_or_the_key_changes_its_aliases_and_only_within_its_table),
		WITH_SUBNET(a_service_is_found_by_name_and_changed_only_by_its_port),
		WITH_SUBNET(a_lease_expires_on_time_unless_it_is_renewed),
		WITH_SUBNET(a_takeover_lengthens_a_lease_only_slightly),
		WITH_SUBNET(a_report_goes_to_the_qp_that_subscribed_also_after_a_takeover),
		WITH_SUBNET(an_unanswered_report_is_repeated_and_then_given_up),
		WITH_SUBNET(a_mute_subscriber_gets_one_report_and_is_not_waited_for),
		WITH_SUBNET(a_report_that_was_held_up_is_not_repeated_while_its_tid_is_in_use),
		WITH_SUBNET(groups_are_announced_when_they_begin_and_end),
		WITH_SUBNET(a_devices_trap_reaches_those_who_may_see_it),
		WITH_SUBNET(a_storm_of_events_is_sent_a_window_at_a_time),
		WITH_SUBNET(subscribers_that_do_not_answer_delay_nobody_else),
		WITH_SUBNET(a_port_with_many_subscriptions_has_one_share_and_hears_once_for_each),
		WITH_SUBNET(only_the_port_that_is_behind_loses_events),
		WITH_SUBNET(subscriptions_are_limited_and_listed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
