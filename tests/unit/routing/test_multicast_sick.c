/* Multicast trees beside switches that are slow, or take no Set. */
#include "tests/unit/routing/room_groups.h"

TEST(an_mlid_is_held_until_every_switch_has_cleared_it)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(4, 2, 1, 2, 0), dice);

	room_join_all(room, 1);
	room->switches[2].ignores_writes = true;
	room->mft_writes = 0;
	room_leave_all(room, 0);
	room_run(room, US_PER_S);
	assert_int_equal(registry_free_mlid(subnet_state(room->subnet), IDS_DENSE), MLID_FIRST + 1);
	assert_in_range(room->mft_writes, 6, 12);

	room->switches[2].ignores_writes = false;
	room_run(room, US_PER_S);
	assert_int_equal(registry_free_mlid(subnet_state(room->subnet), IDS_DENSE), MLID_FIRST);
	assert_int_equal(room_count_ports(room, 2, 0), 0);
	room_free(room);
}

TEST(a_silent_switch_delays_the_others_only_once)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(4, 2, 1, 2, 0), dice);
	const struct route_target *host = &room->fabric->targets[6];

	room->switches[3].is_silent = true;
	room_join_all(room, 1);
	while (node_mft_block(room_node(room, 3), 0, 0) || room->mft_writes < 5 + 4)
		room_run(room, US_PER_MS);
	room_run(room, room->config->transaction_timeout * US_PER_MS + US_PER_MS);
	room_join(room, 1, host, JOIN_FULL);
	room_run(room, 5 * US_PER_MS);
	assert_true(room_forwards(room, host->home, 1, host->port));

	room->switches[3].is_silent = false;
	room_run(room, US_PER_S);
	room_settle_and_check(room);
	room_free(room);
}

static bool is_unwritable(const struct room *room, uint32_t at)
{
	return !node_takes_sets(room_node(room, at));
}

static void mark_joined_by_writable(const struct room *room, uint32_t at, bool *joined)
{
	if (at == NO_SWITCH || joined[at] || is_unwritable(room, at))
		return;
	joined[at] = true;
	for (unsigned port = 1; port <= room->fabric->switches[at].port_count; port++)
		mark_joined_by_writable(room, room->fabric->switches[at].links[port].far, joined);
}

/* Members that writable switches can join. The flood fails if anything arrives twice. */
static void assert_healthy_members_hear_each_other(const struct room *room)
{
	EACH_HOST(from, room) {
		g_autofree bool *joined = g_new0(bool, room->fabric->switch_count);

		mark_joined_by_writable(room, from->home, joined);
		for (unsigned index = 0; index < GROUPS; index++)
			EACH_HOST(to, room) {
				const struct member_record *member =
					room_membership(room, index, to);

				if (room_membership(room, index, from) && joined[to->home] &&
				    member && member->join_state & JOIN_RECEIVES)
					assert_true(room_reaches(room, index, from, to));
			}
	}
}

static void assert_no_member_starts_a_circle(struct room *room)
{
	for (unsigned index = 0; index < GROUPS; index++)
		EACH_HOST(from, room)
			if (STAYS(from) && !is_unwritable(room, from->home))
				g_free(room_flood_from(room, index, from));
}

TEST(members_that_stay_hear_each_other_through_an_unwritable_switch)
{
	for (unsigned seed = 0; seed < 2 * SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_any(dice), dice);

		room_churn(room);
		room_settle_and_check(room);
		room->mft_writes = 0;
		room_set_agent(room, g_rand_int_range(dice, 0, room->fabric->switch_count),
			       AGENT_MUTE);
		room_run(room, SETTLE_US);
		assert_int_equal(room->mft_writes, 0);
		room->watch = assert_no_member_starts_a_circle;
		for (unsigned round = 0; round < 3; round++) {
			room_churn(room);
			room_run(room, SETTLE_US);
			assert_those_that_stay_hear_each_other(room);
			assert_healthy_members_hear_each_other(room);
		}
		room_free(room);
	}
}

TEST(trees_grow_and_mend_around_several_and_are_exact_once_they_recover)
{
	for (unsigned seed = 0; seed < 3 * SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_any(dice), dice);

		room_run(room, SETTLE_US);
		for (unsigned round = 0; round < 4; round++) {
			if (round || seed % 2)
				room_set_agent(
					room, g_rand_int_range(dice, 0, room->fabric->switch_count),
					AGENT_REFUSING);
			room_churn(room);
			multicast_replan_all(room->multicast, round == 3);
			room_run(room, SETTLE_US);
			assert_healthy_members_hear_each_other(room);
			room->watch = assert_no_member_starts_a_circle;
		}
		for (uint32_t at = 0; at < room->fabric->switch_count; at++)
			room_set_agent(room, at, AGENT_ANSWERING);
		room->watch = NULL;
		room_settle_and_check(room);
		room_free(room);
	}
}

TEST(in_a_fat_tree_they_add_no_credit_loop_whichever_switch_it_is)
{
	for (unsigned seed = 0; seed < 2 * (45 + 12); seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(
			seed / 2 < 45 ? fabric_three_levels(6) : fabric_two_levels(8, 4, 1, 2, 0),
			dice);

		EACH_HOST(host, room)
			for (unsigned index = 0; seed % 2 && index < GROUPS; index++)
				if (!g_rand_int_range(dice, 0, 5))
					room_join(room, index, host, JOIN_FULL);
		room_run(room, SETTLE_US);
		room_set_agent(room, seed / 2 % 45, AGENT_MUTE);
		room_join_all(room, GROUPS);
		assert_healthy_members_hear_each_other(room);
		assert_false(room_has_credit_loop(room));
		room_free(room);
	}
}

static bool has_hosts(const struct room *room, uint32_t at)
{
	EACH_HOST(host, room)
		if (host->home == at)
			return true;
	return false;
}

TEST(new_groups_go_round_a_slow_switch_and_old_ones_stay)
{
	for (unsigned seed = 0; seed < 45 + 12; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(
			seed < 45 ? fabric_three_levels(6) : fabric_two_levels(8, 4, 1, 2, 0),
			dice);
		uint32_t slow = seed % 45;

		room_join_all(room, 1);

		unsigned held = room_count_ports(room, slow, 0);

		room_set_agent(room, slow, AGENT_SLOW);
		multicast_replan_all(room->multicast, false);
		EACH_HOST(host, room) {
			for (unsigned index = 1; host->home != slow && index < GROUPS; index++)
				room_join(room, index, host, JOIN_FULL);
			room_run(room, g_rand_int_range(dice, 0, 4 * US_PER_MS));
		}
		room_settle_and_check(room);
		assert_int_equal(room_count_ports(room, slow, 0), held);
		for (unsigned index = 1; index < GROUPS; index++)
			assert_int_equal(room_count_ports(room, slow, index), 0);
		room_join_all(room, GROUPS);
		room_settle_and_check(room);
		assert_int_equal(room_count_ports(room, slow, 1) > 0, has_hosts(room, slow));
		assert_false(room_has_credit_loop(room));
		room_free(room);
	}
}

TEST(a_new_member_goes_round_a_slow_root)
{
	for (uint32_t spine = 6; spine < 6 + GROUPS; spine++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(spine);
		struct room *room =
			room_with_multicast(fabric_two_levels(6, GROUPS, 1, 2, 0), dice);
		unsigned ports = 0;

		EACH_HOST(host, room)
			for (unsigned index = 0; host->home < 3 && index < GROUPS; index++)
				room_join(room, index, host, JOIN_FULL);
		room_settle_and_check(room);
		room_set_agent(room, spine, AGENT_SLOW);
		room_join_all(room, GROUPS);
		room_settle_and_check(room);
		for (unsigned index = 0; index < GROUPS; index++)
			ports += room_count_ports(room, spine, index);
		assert_int_equal(ports, 3);
		assert_false(room_has_credit_loop(room));
		room_free(room);
	}
}

TEST(slow_switches_cut_off_no_member_and_add_no_credit_loop)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = room_with_multicast(fabric_any(dice), dice);

		room_churn(room);
		room_settle_and_check(room);
		room->watch = assert_those_that_stay_hear_each_other;
		for (unsigned round = 0; round < 5; round++) {
			room_set_agent(room, g_rand_int_range(dice, 0, room->fabric->switch_count),
				       AGENT_SLOW);
			room_churn(room);
			room_settle_and_check(room);
			assert_false(room_has_credit_loop(room));
		}
		room_free(room);
	}
}

/* Whether its answers or the Sets themselves are lost, the SM cannot tell. */
TEST(a_tree_is_planned_again_when_a_switch_in_it_turns_out_unwritable)
{
	for (unsigned seed = 0; seed < 8; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room =
			room_with_multicast(fabric_two_levels(6, GROUPS, 1, 2, 0), dice);
		uint32_t spine = 6 + seed % GROUPS, first_leaves = seed % 2 ? 3 : 1;

		EACH_HOST(host, room)
			for (unsigned index = 0; host->home < first_leaves && index < GROUPS;
			     index++)
				room_join(room, index, host, JOIN_FULL);
		room_run(room, SETTLE_US);
		room->watch = assert_no_member_starts_a_circle;
		room->switches[spine].is_mute = seed < 4;
		room->switches[spine].is_silent = true;
		room_join_all(room, GROUPS);
		room_run(room, room->config->transaction_timeout * US_PER_MS);
		room_set_agent(room, spine, AGENT_SUSPECT);
		room_run(room, SETTLE_US);
		assert_healthy_members_hear_each_other(room);

		/* What it may have taken unseen is cleared when it recovers. */
		room_run(room, 2 * US_PER_S);
		EACH_HOST(host, room)
			for (unsigned index = 0; host->home >= first_leaves && index < GROUPS;
			     index++)
				registry_leave(subnet_state(room->subnet),
					       room_membership(room, index, host));
		room->switches[spine].is_silent = false;
		room_set_agent(room, spine, AGENT_ANSWERING);
		room_run(room, 6 * US_PER_S);
		room_settle_and_check(room);
		for (unsigned index = 0; index < GROUPS; index++)
			assert_int_equal(room_count_ports(room, spine, index), 0);
		room_free(room);
	}
}

TEST(an_unwritable_switch_whose_branches_close_a_loop_is_sent_nothing)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(4, GROUPS, 2, 2, 0), dice);

	room_join_all(room, GROUPS);
	room_set_agent(room, 4, AGENT_REFUSING);
	room_find_rubbish_in(room, 4);
	room_run(room, SETTLE_US);
	assert_healthy_members_hear_each_other(room);
	room_free(room);
}

/* Switch 2 has a mute neighbour, and a link in quarantine that no route takes. */
TEST(a_quarantined_link_serves_members_that_have_no_other_way)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *ring = fabric_ring(5, 1);
	uint8_t port = 1;

	while (ring->switches[2].links[port].far != 3)
		port++;
	ring->switches[2].links[port].avoidance = true;
	ring->switches[3].links[ring->switches[2].links[port].far_port].avoidance = true;

	struct room *room = room_with_multicast(ring, dice);

	room_run(room, SETTLE_US);
	room_set_agent(room, 1, AGENT_MUTE);
	room_join_all(room, GROUPS);
	assert_healthy_members_hear_each_other(room);

	room->mft_writes = 0;
	multicast_replan_all(room->multicast, false);
	room_run(room, SETTLE_US);
	assert_int_equal(room->mft_writes, 0);

	room_set_agent(room, 1, AGENT_ANSWERING);
	room_settle_and_check(room);
	assert_false(room_forwards(room, 2, 0, port));
	room_free(room);
}

TEST(no_pass_waits_for_a_switch_that_is_late)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(4, 2, 1, 2, 0), dice);
	const struct route_target *hosts = &room->fabric->targets[6];

	room_join_all(room, 1);
	room->switches[3].is_mute = true;
	for (unsigned index = 1; index < GROUPS; index++) {
		room_join(room, index, &hosts[7], JOIN_FULL);
		room_run(room, 5 * US_PER_MS);
		room_join(room, index, &hosts[0], JOIN_FULL);
		room_join(room, index, &hosts[2], JOIN_FULL);
		room_run(room, index == 1 ? SETTLE_US : 5 * US_PER_MS);
		assert_true(room_reaches(room, index, &hosts[0], &hosts[2]));
	}
	room->switches[3].is_mute = false;
	room_run(room, 2 * US_PER_S);
	room_settle_and_check(room);
	room_free(room);
}

TEST(a_leaf_that_fails_a_write_keeps_its_other_groups)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_with_multicast(fabric_two_levels(4, 2, 1, 3, 0), dice);

	room_join_all(room, GROUPS);
	room->watch = assert_those_that_stay_hear_each_other;
	room->switches[2].is_mute = true;
	room_join_all(room, GROUPS + 1);
	room_run(room, US_PER_S);
	room_set_agent(room, 2, AGENT_MUTE);
	room_run(room, US_PER_S);
	assert_those_that_stay_hear_each_other(room);
	room_free(room);
}

TEST(a_retired_mlid_waits_only_for_an_unwritable_switch_that_would_deliver_it)
{
	for (uint32_t at = 0; at < 6; at++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(1);
		struct room *room = room_with_multicast(fabric_two_levels(4, 2, 1, 2, 0), dice);
		struct state *state = subnet_state(room->subnet);

		room_join_all(room, 1);
		room_set_agent(room, at, AGENT_MUTE);
		room_leave_all(room, 0);
		room_run(room, SETTLE_US);
		assert_int_equal(registry_free_mlid(state, IDS_DENSE), MLID_FIRST + (at < 4));
		room_set_agent(room, at, AGENT_ANSWERING);
		room_run(room, SETTLE_US);
		assert_int_equal(registry_free_mlid(state, IDS_DENSE), MLID_FIRST);
		room_free(room);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_mlid_is_held_until_every_switch_has_cleared_it),
		cmocka_unit_test(a_silent_switch_delays_the_others_only_once),
		cmocka_unit_test(members_that_stay_hear_each_other_through_an_unwritable_switch),
		cmocka_unit_test(
			trees_grow_and_mend_around_several_and_are_exact_once_they_recover),
		cmocka_unit_test(in_a_fat_tree_they_add_no_credit_loop_whichever_switch_it_is),
		cmocka_unit_test(new_groups_go_round_a_slow_switch_and_old_ones_stay),
		cmocka_unit_test(a_new_member_goes_round_a_slow_root),
		cmocka_unit_test(slow_switches_cut_off_no_member_and_add_no_credit_loop),
		cmocka_unit_test(a_tree_is_planned_again_when_a_switch_in_it_turns_out_unwritable),
		cmocka_unit_test(an_unwritable_switch_whose_branches_close_a_loop_is_sent_nothing),
		cmocka_unit_test(a_quarantined_link_serves_members_that_have_no_other_way),
		cmocka_unit_test(no_pass_waits_for_a_switch_that_is_late),
		cmocka_unit_test(a_leaf_that_fails_a_write_keeps_its_other_groups),
		cmocka_unit_test(
			a_retired_mlid_waits_only_for_an_unwritable_switch_that_would_deliver_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
