/* The router and the writer, on switches that take their writes in any order. */
#include "sm/base/alarm.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/room.h"

#include <string.h>

#define SEEDS 60

/* How many switches a packet passes before it is delivered or dropped. */
static size_t wander(const struct room *room, uint32_t at, unsigned lid)
{
	size_t passed = 0;

	for (; at != NO_SWITCH && passed <= room->fabric->switch_count; passed++) {
		uint8_t port = room_route_at(room, at, lid);

		at = port == LFT_NO_ROUTE ? NO_SWITCH : room->fabric->switches[at].links[port].far;
	}
	return passed;
}

static void assert_no_packet_circles(struct room *room)
{
	const struct route_plan *fabric = room->fabric;

	for (size_t i = 0; i < fabric->target_count; i++)
		if (wander(room, room->last_written, fabric->targets[i].lid) > fabric->switch_count)
			fail_msg("LID %u goes round in a circle", fabric->targets[i].lid);
}

static void assert_all_is_delivered(struct room *room)
{
	assert_int_equal(judge(room->fabric).lost, 0);
}

static void route_soundly(struct room *room, bool rebalance)
{
	room_route(room, rebalance);
	assert_true(room->routed_completely);
	assert_all_is_delivered(room);
}

TEST(no_packet_circles_while_routes_change)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_new(fabric_any(dice), dice);

		room->watch = assert_no_packet_circles;
		for (unsigned round = 0; round < 6; round++) {
			fabric_pull_any(room->fabric, dice);
			route_soundly(room, round % 2);
		}
		room_free(room);
	}
}

TEST(no_packet_circles_when_a_switch_has_lost_its_tables_unseen)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_new(fabric_any(dice), dice);
		uint32_t at = g_rand_int_range(dice, 0, room->fabric->switch_count);
		struct lft_record block = { .node_guid = room->fabric->switches[at].guid };

		memset(room->fabric->switches[at].lft, LFT_NO_ROUTE, room->fabric->lid_count);
		while (state_remove_lft(subnet_state(room->subnet), &block))
			block.block++;
		fabric_pull_any(room->fabric, dice);
		room->watch = assert_no_packet_circles;
		route_soundly(room, true);
		room_free(room);
	}
}

TEST(no_packet_is_lost_while_routes_leave_a_link_that_still_works)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_new(fabric_any(dice), dice);

		room->watch = assert_all_is_delivered;
		if (fabric_avoid_any(room->fabric, dice))
			route_soundly(room, seed % 2);
		room_free(room);
	}
}

TEST(only_blocks_that_differ_are_written)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_new(fabric_two_levels(16, 8, 1, 8, 0), dice);

	assert_int_equal(room->lft_writes, 24 * 3);
	room->lft_writes = 0;
	route_soundly(room, true);
	assert_int_equal(room->lft_writes, 0);
	assert_true(fabric_pull(room->fabric, 5, 9));
	route_soundly(room, false);
	assert_in_range(room->lft_writes, 1, 24);
	room_free(room);
}

TEST(a_switch_that_does_not_answer_is_doubted_and_the_rest_are_written)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_new(fabric_two_levels(4, 2, 1, 4, 0), dice);

	room->switches[3].is_silent = true;
	assert_true(fabric_pull(room->fabric, 2, 5));
	room_route(room, false);
	assert_false(room->routed_completely);
	assert_int_equal(room->doubts, 1);
	room->switches[3].is_silent = false;
	route_soundly(room, false);
	room_free(room);
}

TEST(alarms_name_the_links_of_a_loop_and_the_reason_for_a_fallback)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_new(fabric_ring(5, 1), dice);
	const struct alarm *flaw = alarm_named("routing_flaw");
	const struct alarm *fallback = alarm_named("routing_fallback");
	const struct runtime *runtime = room->fake->runtime;

	assert_null(config_set(room->config, "routing_engine", "ftree,minhop"));
	route_soundly(room, true);
	assert_string_equal(router_summary(room->router).engine, "minhop");
	assert_string_equal(alarm_text(runtime, fallback), "ftree: the fabric is not a fat tree");
	assert_non_null(strstr(alarm_text(runtime, flaw), "switch-3 (0x0000000000001003) port "));

	assert_null(config_set(room->config, "routing_engine", "auto"));
	route_soundly(room, true);
	assert_null(alarm_text(runtime, fallback));
	assert_null(alarm_text(runtime, flaw));
	room_free(room);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_packet_circles_while_routes_change),
		cmocka_unit_test(no_packet_circles_when_a_switch_has_lost_its_tables_unseen),
		cmocka_unit_test(no_packet_is_lost_while_routes_leave_a_link_that_still_works),
		cmocka_unit_test(only_blocks_that_differ_are_written),
		cmocka_unit_test(a_switch_that_does_not_answer_is_doubted_and_the_rest_are_written),
		cmocka_unit_test(alarms_name_the_links_of_a_loop_and_the_reason_for_a_fallback),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
