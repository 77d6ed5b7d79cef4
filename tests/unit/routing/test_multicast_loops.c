/* Credit loops of multicast trees together with the unicast routes. */
#include "sm/base/alarm.h"
#include "sm/base/timer.h"
#include "tests/unit/routing/room_groups.h"

#include <string.h>

TEST(new_trees_add_no_credit_loop_to_the_unicast_routes)
{
	for (unsigned seed = 0; seed < 2 * SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_any(dice), dice);

		fabric_pull_any(room->fabric, dice);
		room_route(room, false);
		for (unsigned round = 0; round < 3; round++) {
			room_churn(room);
			room_settle_and_check(room);
			assert_false(room_has_credit_loop(room));
		}
		room_free(room);
	}
}

TEST(nor_do_trees_that_mend_around_one_cable_of_a_fat_tree)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(
			seed % 2 ? fabric_two_levels(8, 4, 1, 3, 0) : fabric_three_levels(6), dice);

		room_churn(room);
		room_settle_and_check(room);
		assert_true(fabric_pull_any(room->fabric, dice));
		room_route(room, false);
		room_settle_and_check(room);
		assert_false(room_has_credit_loop(room));
		room_free(room);
	}
}

TEST(old_trees_move_if_they_come_to_make_one)
{
	unsigned moved = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_any(dice), dice);

		room_churn(room);
		room_settle_and_check(room);
		room->watch = assert_no_packet_circles;
		for (unsigned round = 0; round < 3; round++) {
			fabric_pull_any(room->fabric, dice);
			room_route(room, true);
			room_settle_and_check(room);
			assert_false(room_has_credit_loop(room));
		}
		moved += strstr(room->fake->log->str, "trees_moved") != NULL;
		multicast_replan_all(room->multicast, true);
		room_settle_and_check(room);
		assert_false(room_has_credit_loop(room));

		room->mft_writes = 0;
		multicast_replan_all(room->multicast, true);
		room_settle_and_check(room);
		assert_int_equal(room->mft_writes, 0);
		room_free(room);
	}
	assert_int_not_equal(moved, 0);
}

/* Each group gets the hosts at the two ends of a cable. */
static void join_neighbours(struct room *room, GRand *dice)
{
	for (unsigned index = 0; index < GROUPS; index++) {
		uint32_t near = g_rand_int_range(dice, 0, room->fabric->switch_count);
		uint32_t far = room->fabric->switches[near].links[g_rand_int_range(dice, 1, 4)].far;

		EACH_HOST(host, room)
			if (host->home == near || host->home == far)
				room_join(room, index, host, JOIN_FULL);
	}
	room_settle_and_check(room);
}

TEST(a_tree_of_one_branch_moves_with_the_routes_and_not_when_it_grows)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_mesh(MESH_TORUS, 5, NULL), dice);

		join_neighbours(room, dice);
		fabric_pull_any(room->fabric, dice);
		room_route(room, true);
		room_settle_and_check(room);
		g_string_truncate(room->fake->log, 0);
		room_join_all(room, GROUPS);
		room_settle_and_check(room);
		assert_false(room_has_credit_loop(room));
		assert_null(strstr(room->fake->log->str, "trees_moved"));
		room_free(room);
	}
}

/* They grow round a switch that takes no Set for a while, and no new routes follow. */
TEST(trees_move_each_time_that_they_make_one)
{
	for (unsigned seed = 0; seed < SEEDS / 4; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_mesh(MESH_TORUS, 5, NULL), dice);

		for (unsigned round = 0; round < 4; round++) {
			uint32_t at = g_rand_int_range(dice, 1, room->fabric->switch_count);

			room_set_agent(room, at, AGENT_MUTE);
			room_join_all(room, GROUPS);
			room_set_agent(room, at, AGENT_ANSWERING);
			room_run(room, 4 * SETTLE_US);
			assert_false(room_has_credit_loop(room));
			for (unsigned index = 0; index < GROUPS; index++)
				room_leave_all(room, index);
			room_run(room, SETTLE_US);
		}
		room_free(room);
	}
}

/* As when an audit finds the trees of another master, beside routes that need no change. */
TEST(a_tree_that_has_moved_once_can_move_again)
{
	for (unsigned seed = 0; seed < SEEDS / 4; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_mesh(MESH_TORUS, 5, NULL), dice);

		room_join_all(room, GROUPS);
		for (unsigned round = 0; round < 3; round++) {
			for (uint32_t at = 0; at < room->fabric->switch_count; at++)
				room_find_rubbish_in(room, at);
			multicast_replan_all(room->multicast, false);
			room_run(room, 8 * SETTLE_US);
			assert_false(room_has_credit_loop(room));
		}
		room_free(room);
	}
}

/* Under minhop, the trees keep to an order that the routes do not. */
static struct room *room_with_minhop(GRand *dice)
{
	struct room *room = room_with_multicast(fabric_three_levels(4), dice);

	room->config->routing_engine = g_strsplit("minhop", ",", -1);
	for (unsigned round = 0; round < 3; round++)
		fabric_pull_any(room->fabric, dice);
	room_route(room, true);
	room_join_all(room, GROUPS);
	room_run(room, SETTLE_US);
	return room;
}

static bool has_alarm(const struct room *room)
{
	return alarm_text(room->fake->runtime, alarm_named("multicast_flaw"));
}

/* Routes that are in order come while a search of the earlier ones is still on its worker. */
static void overtake_search(struct room *room)
{
	struct fake_platform *fake = room->fake;
	struct routing_summary routes = router_summary(room->router);

	multicast_routes_changed(room->multicast, routes);
	while (!fake->jobs.length) {
		fake->now_us += US_PER_MS;
		timers_run(fake->runtime);
	}

	struct job *search = g_queue_pop_head(&fake->jobs);

	routes.is_ordered = true;
	multicast_routes_changed(room->multicast, routes);
	room_run(room, SETTLE_US);
	g_queue_push_tail(&fake->jobs, search);
	room_run(room, SETTLE_US);
}

TEST(a_loop_that_remains_raises_an_alarm_until_the_routes_are_in_order)
{
	unsigned loops = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_minhop(dice);

		if (room_has_credit_loop(room) && !judge(room->fabric).hosts_loop) {
			loops++;
			assert_true(has_alarm(room));
			overtake_search(room);
			assert_false(has_alarm(room));
		}
		room_free(room);
	}
	assert_int_not_equal(loops, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_trees_add_no_credit_loop_to_the_unicast_routes),
		cmocka_unit_test(nor_do_trees_that_mend_around_one_cable_of_a_fat_tree),
		cmocka_unit_test(old_trees_move_if_they_come_to_make_one),
		cmocka_unit_test(a_tree_of_one_branch_moves_with_the_routes_and_not_when_it_grows),
		cmocka_unit_test(trees_move_each_time_that_they_make_one),
		cmocka_unit_test(a_tree_that_has_moved_once_can_move_again),
		cmocka_unit_test(a_loop_that_remains_raises_an_alarm_until_the_routes_are_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
