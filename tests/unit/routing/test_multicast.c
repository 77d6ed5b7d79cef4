/* Multicast trees as members and cables come and go, and the writes that they take. */
#include "tests/unit/routing/room_groups.h"

TEST(members_that_stay_are_never_cut_off)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_any(dice), dice);

		room_churn(room);
		room_settle_and_check(room);
		room->watch = assert_those_that_stay_hear_each_other;
		for (unsigned round = 0; round < 5; round++) {
			room_churn(room);
			room_run(room, g_rand_int_range(dice, 0, 3 * US_PER_MS));
		}
		room_settle_and_check(room);
		room_free(room);
	}
}

TEST(rubbish_in_a_switch_outside_the_tree_cuts_off_no_member)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(6, GROUPS + 1, 1, 3, 0), dice);

	room_join_all(room, GROUPS);
	room->watch = assert_those_that_stay_hear_each_other;
	room->mft_writes = 0;
	room_find_rubbish_in(room, 6 + GROUPS);
	room_settle_and_check(room);
	assert_int_equal(room->mft_writes, 1);
	room_free(room);
}

TEST(trees_mend_around_pulled_and_avoided_links)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_any(dice), dice);

		room_churn(room);
		room_settle_and_check(room);
		room->watch = assert_no_packet_circles;
		for (unsigned round = 0; round < 4; round++) {
			if (!fabric_avoid_any(room->fabric, dice))
				fabric_pull_any(room->fabric, dice);
			room_churn(room);
			room_route(room, round == 3);
			room_settle_and_check(room);
		}
		room_free(room);
	}
}

TEST(the_first_groups_are_mended_before_thousands_more_are_planned)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_three_levels(10), dice);
	const struct route_target *near = &room->fabric->targets[room->fabric->switch_count];
	const struct route_target *far = &room->fabric->targets[room->fabric->target_count - 1];
	const unsigned groups[] = { 0, ROOM_MLIDS - 1 };

	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
		room_join(room, groups[i], near, JOIN_FULL);
		room_join(room, groups[i], far, JOIN_FULL);
	}
	multicast_replan_all(room->multicast, false);
	room_run(room, 20 * SETTLE_US);
	for (unsigned port = 1; port <= room->fabric->switches[near->home].port_count; port++)
		if (room_forwards(room, near->home, groups[0], port) ||
		    room_forwards(room, near->home, groups[1], port))
			fabric_pull(room->fabric, near->home, port);
	room_route(room, false);
	for (unsigned tries = 0; tries < 1000 && !room_reaches(room, groups[0], near, far); tries++)
		room_run(room, 1);
	assert_true(room_reaches(room, groups[0], near, far));
	assert_false(room_reaches(room, groups[1], near, far));
	room_run(room, SETTLE_US);
	assert_tree_is_exact(room, groups[1]);
	room_free(room);
}

TEST(a_group_too_large_for_one_step_is_planned_whole)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(4, 2, 1, 2, 0), dice);

	room_join_all(room, 1);
	EACH_HOST(host, room)
		for (uint64_t alias = 0; alias < 2000; alias++)
			state_put_member(
				subnet_state(room->subnet),
				&(struct member_record){ MLID_FIRST, alias + (host->guid << 16),
							 host->guid, .join_state = JOIN_FULL });
	EACH_HOST(host, room)
		state_remove_member(subnet_state(room->subnet), room_membership(room, 0, host));
	room->mft_writes = 0;
	room_run(room, SETTLE_US);
	assert_int_equal(room->mft_writes, 0);
	room_free(room);
}

TEST(writes_follow_the_net_change)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(8, 4, 1, 8, 0), dice);

	room_join_all(room, 16);
	assert_int_equal(room->mft_writes, 8 + 4);
	room->mft_writes = 0;
	EACH_HOST(host, room) {
		registry_leave(subnet_state(room->subnet), room_membership(room, 0, host));
		room_join(room, 0, host, JOIN_FULL);
	}
	room_settle_and_check(room);
	assert_int_equal(room->mft_writes, 0);
	room_free(room);
}

TEST(a_burst_that_never_pauses_is_written_at_lengthening_intervals)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(2, 1, 1, 60, 0), dice);
	const struct route_target *hosts = &room->fabric->targets[3];

	room_join_all(room, 1);
	room->mft_writes = 0;
	for (unsigned i = 0; i < 60 * 31; i++) {
		room_join(room, 1 + i / 60, &hosts[i % 60], JOIN_FULL);
		room_run(room, US_PER_MS / 2);
	}
	/* After 25, 75, 175, 375, 575 and 775 ms, the four positions that have hosts. */
	assert_in_range(room->mft_writes, 5 * 4, 6 * 4);
	room_free(room);
}

TEST(a_stream_of_joins_to_a_large_group_is_planned_in_fewer_passes)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(60, 1, 1, 60, 0), dice);
	const struct route_target *hosts = &room->fabric->targets[61];
	const unsigned leaves = 500;

	room_join_all(room, 1);
	room->mft_writes = 0;
	/* Each would have a pass of its own, and so a write. */
	for (unsigned i = 0; i < leaves; i++) {
		state_remove_member(subnet_state(room->subnet),
				    room_membership(room, 0, &hosts[i]));
		room_run(room, 3 * US_PER_MS);
	}
	room_run(room, SETTLE_US);
	assert_in_range(room->mft_writes, 1, leaves / 3);
	assert_false(room_forwards(room, hosts[leaves - 1].home, 0, hosts[leaves - 1].port));
	room_free(room);
}

/* Each joins in turn, so that the root is chosen on the way. */
static void assert_roots_are_spread(struct route_plan *fabric, unsigned tops)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric, dice);

	EACH_HOST(host, room) {
		for (unsigned index = 0; index < 2 * tops; index++)
			room_join(room, index, host, JOIN_FULL);
		room_run(room, 5 * US_PER_MS);
	}
	for (uint32_t at = fabric->switch_count - tops; at < fabric->switch_count; at++) {
		unsigned trees = 0;

		for (unsigned index = 0; index < 2 * tops; index++)
			trees += room_count_ports(room, at, index) > 0;
		assert_int_equal(trees, 2);
	}
	room_free(room);
}

TEST(roots_are_spread_over_the_top_switches)
{
	assert_roots_are_spread(fabric_two_levels(8, 4, 1, 2, 0), 4);
	assert_roots_are_spread(fabric_three_levels(6), 9);
}

TEST(a_top_that_was_left_low_is_raised)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(4, 2, 1, 2, 0), dice);

	room_join_all(room, GROUPS);

	struct node_record record = room_node(room, 1)->record;

	room->switches[1].info.mft_top = record.switch_info.mft_top = MLID_FIRST;
	state_put_node(subnet_state(room->subnet), &record);
	multicast_replan_all(room->multicast, false);
	room_settle_and_check(room);
	room_free(room);
}

TEST(a_refused_top_is_tried_once_or_with_use_mfttop_off_never)
{
	for (unsigned use_mfttop = 0; use_mfttop < 2; use_mfttop++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(1);
		struct room *room = room_with_multicast(fabric_two_levels(4, 2, 1, 2, 0), dice);

		room->config->use_mfttop = use_mfttop;
		for (uint32_t at = 0; at < room->fabric->switch_count; at++) {
			struct node_record record = room_node(room, at)->record;

			room->switches[at].refuses_top = true;
			room->switches[at].info.mft_top = record.switch_info.mft_top = 0;
			state_put_node(subnet_state(room->subnet), &record);
		}
		for (unsigned groups = 1; groups <= 2 * MFT_BLOCK_SIZE; groups *= 4) {
			room_join_all(room, groups);
			assert_tree_is_exact(room, groups - 1);
		}
		room_leave_all(room, 0);
		room_run(room, US_PER_S);
		assert_int_equal(registry_free_mlid(subnet_state(room->subnet), IDS_DENSE),
				 MLID_FIRST);
		assert_int_equal(room->switches[1].refusals, use_mfttop);
		room_free(room);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(members_that_stay_are_never_cut_off),
		cmocka_unit_test(rubbish_in_a_switch_outside_the_tree_cuts_off_no_member),
		cmocka_unit_test(trees_mend_around_pulled_and_avoided_links),
		cmocka_unit_test(the_first_groups_are_mended_before_thousands_more_are_planned),
		cmocka_unit_test(a_group_too_large_for_one_step_is_planned_whole),
		cmocka_unit_test(writes_follow_the_net_change),
		cmocka_unit_test(a_burst_that_never_pauses_is_written_at_lengthening_intervals),
		cmocka_unit_test(roots_are_spread_over_the_top_switches),
		cmocka_unit_test(a_top_that_was_left_low_is_raised),
		cmocka_unit_test(a_refused_top_is_tried_once_or_with_use_mfttop_off_never),
		cmocka_unit_test(a_stream_of_joins_to_a_large_group_is_planned_in_fewer_passes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
