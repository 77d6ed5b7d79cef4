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
		cmocka_unit_test(a_loop_that_remains_raises_an_alarm_until_the_routes_are_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
