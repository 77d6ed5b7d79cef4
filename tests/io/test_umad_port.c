#include "sm/io/umad_device.h"
#include "sm/io/umad_packet.h"
#include "sm/io/umad_port.h"
#include "sm/io/verbs_events.h"
#include "tests/io/fake_umad.h"
#include "tests/io/world.h"

#include <errno.h>

static struct world *world;
static struct umad_port *port;
static GArray *received; /* struct mad_packet, without the bytes */
static char *error;
static unsigned losses;
static unsigned verbs_refusals; /* before the next open succeeds */

struct verbs_events *verbs_events_open(G_GNUC_UNUSED const char *adapter, G_GNUC_UNUSED int number)
{
	if (!verbs_refusals)
		return g_malloc(1);
	verbs_refusals--;
	return NULL;
}

void verbs_events_close(struct verbs_events *events)
{
	g_free(events);
}

unsigned verbs_events_take(G_GNUC_UNUSED struct verbs_events *events)
{
	return 0;
}

static void receive(G_GNUC_UNUSED void *context, const struct mad_packet *packet)
{
	g_array_append_val(received, *packet);
}

static void count_loss(G_GNUC_UNUSED void *context)
{
	losses++;
}

static const struct mad_packet *last_received(void)
{
	return &g_array_index(received, struct mad_packet, received->len - 1);
}

static bool open_port_for(uint64_t guid, enum umad_access access)
{
	losses = 0;
	port = umad_port_open(world->uv, world->runtime, guid, access,
			      (struct mad_receiver){ receive, count_loss, NULL }, &error);
	return port;
}

static bool open_port(uint64_t guid)
{
	return open_port_for(guid, UMAD_IS_SM);
}

static void deliver(int fd, ib_user_mad_t header, uint8_t mgmt_class, size_t length)
{
	g_autofree uint8_t *mad = g_malloc0(length);

	mad[1] = mgmt_class;
	mad[3] = METHOD_GET;
	fake_umad_deliver(fd, &header, mad, length);
}

static void deliver_sa_request(uint16_t lid)
{
	deliver(0, (ib_user_mad_t){ .addr = { .qpn = htobe32(1), .lid = htobe16(lid) } }, CLASS_SA,
		MAD_SIZE);
}

static void send_mad(uint8_t mgmt_class, uint8_t method, struct mad_address address)
{
	const uint8_t mad[MAD_SIZE] = { MAD_BASE_VERSION, mgmt_class, 1, method };

	umad_port_send(port, &(struct mad_packet){ address, mad, sizeof mad, .retries = 3 });
}

static int set_up(G_GNUC_UNUSED void **fixture)
{
	fake_umad_reset();
	fake.adapters[0] = (struct fake_adapter){ .name = "ib0", .guid = 0x10, .link_up = true };
	world = world_new();
	received = g_array_new(FALSE, FALSE, sizeof(struct mad_packet));
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	if (port)
		umad_port_close(port);
	world_run_out(world);
	g_clear_pointer(&port, umad_port_free);
	g_clear_pointer(&error, g_free);
	g_array_unref(received);
	world_free(world);
	return fake.adapters[0].is_open;
}

TEST(agents_come_before_is_sm)
{
	assert_true(open_port(0));
	assert_int_equal(fake.adapters[0].agents_at_issm, 4);
	assert_int_equal(fake.adapters[0].methods[CLASS_SMP_DIRECTED], 0x26);
	assert_int_equal(fake.adapters[0].methods[CLASS_SA], 0x3c0006);
	assert_int_equal(fake.adapters[0].methods[CLASS_PERFORMANCE], 0);
}

TEST(the_default_is_the_first_infiniband_link_that_is_up)
{
	fake.adapters[0].link_up = false;
	fake.adapters[1] = (struct fake_adapter){ "ib1", 0x11, true, .is_ethernet = true };
	fake.adapters[2] = (struct fake_adapter){ "ib2", 0x12, .link_up = true };
	assert_true(open_port(0));
	assert_int_equal(umad_port_guid(port), 0x12);
}

TEST(is_sm_can_be_put_off)
{
	assert_true(open_port_for(0, UMAD_TAKES_REQUESTS));
	assert_int_equal(fake.adapters[0].agents_at_issm, 0);
	assert_null(umad_port_set_is_sm(port));
	assert_int_equal(fake.adapters[0].agents_at_issm, 4);
}

TEST(a_port_that_only_reads_takes_no_request_and_sends_only_gets)
{
	const uint8_t methods[] = { METHOD_SET, METHOD_TRAP, METHOD_GET | METHOD_RESPONSE };

	assert_true(open_port_for(0, UMAD_READS));
	assert_int_equal(fake.adapters[0].agents_at_issm, 0);
	assert_int_equal(fake.adapters[0].methods[CLASS_SMP_DIRECTED], 0);
	assert_int_equal(fake.adapters[0].methods[CLASS_SA], 0);
	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
		send_mad(CLASS_SMP_DIRECTED, methods[i], (struct mad_address){ 0 });
		send_mad(CLASS_PERFORMANCE, methods[i], (struct mad_address){ .qpn = 1 });
	}
	assert_int_equal(fake.sent->len, 0);
	send_mad(CLASS_SMP_DIRECTED, METHOD_GET, (struct mad_address){ 0 });
	assert_int_not_equal(fake.sent->len, 0);
}

TEST(the_only_port_and_a_named_one_are_chosen_without_a_link)
{
	uint64_t guid = 0;

	fake.adapters[0].link_up = false;
	fake.adapters[1] = (struct fake_adapter){ "vf0", 0x11, .lacks_qp0 = true };
	assert_true(umad_device_choose(&guid));
	assert_int_equal(guid, 0x10);
	fake.adapters[1].lacks_qp0 = false;
	assert_true(umad_device_choose(&guid));
	assert_false(umad_device_choose(&(uint64_t){ 0 }));
}

TEST(a_planarised_port_is_refused)
{
	fake.adapters[0] = (struct fake_adapter){ "mlx5_0", 0x10, .lacks_qp0 = true };
	fake.adapters[1] = (struct fake_adapter){ "smi0", 0x10, .planes = 4 };
	assert_true(umad_device_choose(&(uint64_t){ 0 }));
	assert_false(open_port(0));
	assert_contains(error, "0x0000000000000010 of smi0 is planarised (XDR), with 4 planes");
	g_clear_pointer(&error, g_free);
	assert_false(open_port(0x10));
	g_clear_pointer(&error, g_free);
	fake.adapters[2] = (struct fake_adapter){ "ib2", 0x12, .link_up = true };
	assert_true(open_port(0x12));
}

TEST(a_missing_port_lists_those_that_exist)
{
	assert_false(open_port(0x99));
	assert_contains(error, "0x0000000000000099; ib0 port 1 is 0x0000000000000010");
}

TEST(a_machine_with_no_port_says_so)
{
	fake.adapters[0].name = NULL;
	assert_false(open_port(0));
	assert_contains(error, "no InfiniBand port");
}

TEST(a_port_that_another_sm_holds_is_refused)
{
	fake.register_errno = EINVAL;
	assert_false(open_port(0x10));
	assert_contains(error, "another subnet manager");
}

TEST(qp1_may_be_on_another_device)
{
	fake.adapters[1] = (struct fake_adapter){ "gsi0", 0x10, true, .lacks_qp0 = true };
	assert_true(open_port(0));
	send_mad(CLASS_SA, METHOD_REPORT, (struct mad_address){ .qpn = 1 });
	assert_int_equal(fake.sent_fd, 1);
	send_mad(CLASS_SMP_DIRECTED, METHOD_GET, (struct mad_address){ 0 });
	assert_int_equal(fake.sent_fd, 0);
	deliver(0, (ib_user_mad_t){ 0 }, CLASS_SMP_DIRECTED, MAD_SIZE);
	deliver(1, (ib_user_mad_t){ 0 }, CLASS_SA, MAD_SIZE);
	AWAIT(world, received->len == 2);
}

TEST(a_reply_goes_to_the_whole_address)
{
	ib_user_mad_t request = { .addr = {
					  .qpn = htobe32(77),
					  .lid = htobe16(0x1234),
					  .sl = 3,
					  .path_bits = 1,
					  .grh_present = 1,
					  .gid_index = 2,
					  .hop_limit = 9,
					  .traffic_class = 8,
					  .gid = { 0xfe, 0x80, [15] = 5 },
					  .flow_label = htobe32(0x12345),
					  .pkey_index = 4,
				  } };

	assert_true(open_port(0));
	deliver(0, request, CLASS_SA, MAD_SIZE);
	AWAIT(world, received->len == 1);
	assert_int_equal(last_received()->address.lid, 0x1234);
	assert_int_equal(last_received()->address.gid.guid, 5);
	assert_int_equal(last_received()->address.flow_label, 0x12345);

	send_mad(CLASS_SA, METHOD_GET | METHOD_RESPONSE, last_received()->address);

	const ib_user_mad_t *reply = (ib_user_mad_t *)fake.sent->data;

	request.addr.qkey = htobe32(0x80010000);
	assert_memory_equal(&reply->addr, &request.addr, sizeof request.addr);
	assert_int_equal(reply->retries, 3);
	assert_int_equal(reply->timeout_ms, 0);
}

TEST(a_table_is_sent_from_where_it_lies)
{
	g_autofree uint8_t *room = g_malloc0(MAD_HEADROOM + 4000);
	uint8_t *table = room + MAD_HEADROOM;

	table[1] = CLASS_SA;
	table[3999] = 7;
	assert_true(open_port(0));
	umad_port_send(port, &(struct mad_packet){
				     { .lid = 9, .qpn = 1 }, table, 4000, .has_headroom = true });
	assert_int_equal(fake.sent->len, MAD_HEADROOM + 4000);
	assert_memory_equal(fake.sent->data, room, fake.sent->len);
	assert_int_equal(be16toh(((ib_user_mad_t *)room)->addr.lid), 9);
}

TEST(a_timeout_carries_only_the_header)
{
	assert_true(open_port(0));
	deliver(0, (ib_user_mad_t){ .status = ETIMEDOUT }, CLASS_SMP_DIRECTED, MAD_SIZE);
	AWAIT(world, received->len == 1);
	assert_true(last_received()->timed_out);
	assert_int_equal(last_received()->length, MAD_HEADER_SIZE);
}

TEST(nothing_blocks_what_comes_behind_it)
{
	fake.interruptions = 2;
	deliver(0, (ib_user_mad_t){ 0 }, CLASS_SA, UMAD_MESSAGE_MAX + 1);
	deliver(0, (ib_user_mad_t){ 0 }, CLASS_SA, 4);
	deliver(0, (ib_user_mad_t){ 0 }, CLASS_SA, 4000);
	assert_true(open_port(0));
	AWAIT(world, received->len == 1);
	assert_int_equal(last_received()->length, 4000);
	assert_int_equal(world_count(world, "umad_unreadable"), 2);
	assert_int_equal(world_count(world, "alarm_raised"), 0);
}

TEST(a_flood_of_queries_is_shed_and_smps_are_not)
{
	const unsigned flood = 2 * UMAD_BACKLOG_BYTES / MAD_SIZE;

	for (unsigned i = 0; i < flood; i++)
		deliver_sa_request(i % 1000 + 1);
	deliver(0, (ib_user_mad_t){ 0 }, CLASS_SMP_LID_ROUTED, MAD_SIZE);
	assert_true(open_port(0));
	AWAIT(world, received->len + world_count(world, "umad_shed") == flood + 1);
	assert_true(world_count(world, "umad_shed"));

	const struct mad_packet *smp = (const struct mad_packet *)received->data;

	while (smp < last_received() && smp->address.qpn)
		smp++;
	/* It came last, and has overtaken the queries that were waiting. */
	assert_true(smp < last_received() && smp->arrival > last_received()->arrival);
}

TEST(a_flood_from_one_host_costs_the_others_nothing)
{
	const unsigned flood = 2 * UMAD_BACKLOG_BYTES / MAD_SIZE, others = flood / 64;
	unsigned heard = 0;

	for (unsigned i = 0; i < flood; i++) {
		deliver_sa_request(1);
		if (i % (flood / others) == 0)
			deliver_sa_request(2);
	}
	assert_true(open_port(0));
	AWAIT(world, received->len + world_count(world, "umad_shed") == flood + others);
	for (unsigned i = 0; i < received->len; i++)
		heard += g_array_index(received, struct mad_packet, i).address.lid == 2;
	assert_int_equal(heard, others);
	assert_true(world_count(world, "umad_shed") > flood / 2);
}

TEST(a_duplicate_reply_is_routine)
{
	assert_true(open_port(0));
	fake.send_errno = EINVAL;
	send_mad(CLASS_SA, METHOD_GET_TABLE | METHOD_RESPONSE, (struct mad_address){ .qpn = 1 });
	assert_int_equal(world_count(world, "umad_duplicate_replies"), 1);
	assert_int_equal(world_count(world, "mad_send_failed"), 0);
	send_mad(CLASS_SMP_DIRECTED, METHOD_GET, (struct mad_address){ 0 });
	assert_int_equal(world_count(world, "mad_send_failed"), 1);
}

TEST(a_removed_adapter_is_found_again_by_its_guid)
{
	fake.adapters[1] = (struct fake_adapter){ "ib1", 0x11, .link_up = true };
	fake.adapters[2] = (struct fake_adapter){ "ib2", 0x10, .is_removed = true };
	assert_true(open_port(0));
	fake_umad_set_removed(0, true);
	AWAIT(world, world_count(world, "alarm_raised"));
	send_mad(CLASS_SMP_DIRECTED, METHOD_GET, (struct mad_address){ 0 });
	assert_int_equal(fake.sent->len, 0);
	assert_int_equal(losses, 1);

	fake_umad_set_removed(2, false);
	deliver(2, (ib_user_mad_t){ 0 }, CLASS_SA, MAD_SIZE);
	AWAIT(world, received->len == 1);
	assert_false(fake.adapters[0].is_open || fake.adapters[1].is_open);
	assert_int_equal(world_count(world, "alarm_cleared"), 1);
}

TEST(a_returning_adapter_is_opened_once_more_for_its_verbs_device)
{
	assert_true(open_port(0));
	for (unsigned refusals = 1; refusals <= 2; refusals++) {
		verbs_refusals = refusals;
		fake_umad_set_removed(0, true);
		AWAIT(world, losses == refusals);
		fake_umad_set_removed(0, false);
		AWAIT(world, world_count(world, "port_opened") == 1 + refusals);
		assert_int_equal(umad_port_take_pkey_events(port), refusals == 1 ? 0 : -1);
	}
}

TEST(the_port_can_be_closed_while_it_is_gone)
{
	assert_true(open_port(0));
	fake_umad_set_removed(0, true);
	umad_port_poll(port);
	assert_contains(world->log->str, "adapter_lost: ib0 port 1 is gone");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(agents_come_before_is_sm),
		IO_TEST(is_sm_can_be_put_off),
		IO_TEST(a_port_that_only_reads_takes_no_request_and_sends_only_gets),
		IO_TEST(the_default_is_the_first_infiniband_link_that_is_up),
		IO_TEST(the_only_port_and_a_named_one_are_chosen_without_a_link),
		IO_TEST(a_planarised_port_is_refused),
		IO_TEST(a_missing_port_lists_those_that_exist),
		IO_TEST(a_machine_with_no_port_says_so),
		IO_TEST(a_port_that_another_sm_holds_is_refused),
		IO_TEST(qp1_may_be_on_another_device),
		IO_TEST(a_reply_goes_to_the_whole_address),
		IO_TEST(a_table_is_sent_from_where_it_lies),
		IO_TEST(a_timeout_carries_only_the_header),
		IO_TEST(nothing_blocks_what_comes_behind_it),
		IO_TEST(a_flood_of_queries_is_shed_and_smps_are_not),
		IO_TEST(a_flood_from_one_host_costs_the_others_nothing),
		IO_TEST(a_duplicate_reply_is_routine),
		IO_TEST(a_removed_adapter_is_found_again_by_its_guid),
		IO_TEST(a_returning_adapter_is_opened_once_more_for_its_verbs_device),
		IO_TEST(the_port_can_be_closed_while_it_is_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
