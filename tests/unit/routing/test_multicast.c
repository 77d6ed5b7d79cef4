/* Multicast trees, judged by flooding the switches' own tables after every write. */
#include "sm/model/registry.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/room.h"

#include <string.h>

#define SEEDS 60
#define GROUPS 4
#define SETTLE_US (30 * US_PER_MS)
/* Hosts with these LIDs join first and never leave. */
#define STAYS(target) ((target)->lid % 3 == 0)
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared, not evaluated. */
#define EACH_HOST(host, room)                                                                      \
	for (const struct route_target *host =                                                     \
		     (room)->fabric->targets + (room)->fabric->switch_count;                       \
	     host < (room)->fabric->targets + (room)->fabric->target_count; host++)
/* NOLINTEND(bugprone-macro-parentheses) */

static struct room *open_room(struct route_plan *fabric, GRand *dice)
{
	struct room *room = room_new(fabric, dice);

	room->multicast = multicast_new(room->subnet);
	return room;
}

static const struct member_record *membership(const struct room *room, unsigned index,
					      const struct route_target *host)
{
	const struct group *group = state_group(subnet_state(room->subnet), MLID_FIRST + index);

	return group ? group_find_member(group, host->guid) : NULL;
}

static void join(struct room *room, unsigned index, const struct route_target *host,
		 uint8_t join_state)
{
	uint16_t mlid = MLID_FIRST + index;

	state_put_group(subnet_state(room->subnet),
			&(struct group_record){ .mlid = mlid, .attribute.mgid.guid = mlid });
	state_put_member(
		subnet_state(room->subnet),
		&(struct member_record){ mlid, host->guid, host->guid, .join_state = join_state });
}

static void join_all(struct room *room, unsigned groups)
{
	for (unsigned index = 0; index < groups; index++)
		EACH_HOST(host, room)
			join(room, index, host, JOIN_FULL);
	room_run(room, SETTLE_US);
}

static void leave_all(struct room *room, unsigned index)
{
	EACH_HOST(host, room)
		registry_leave(subnet_state(room->subnet), membership(room, index, host));
}

static bool forwards(const struct room *room, uint32_t at, unsigned index, unsigned port)
{
	const struct room_switch *sw = &room->switches[at];

	return (!sw->info.mft_top || MLID_FIRST + index <= sw->info.mft_top) &&
	       sw->mft[index][port / MFT_PORTS_PER_POSITION] >> port % MFT_PORTS_PER_POSITION & 1;
}

static unsigned count_ports(const struct room *room, uint32_t at, unsigned index)
{
	unsigned count = 0;

	for (unsigned port = 0; port <= room->fabric->switches[at].port_count; port++)
		count += forwards(room, at, index, port);
	return count;
}

static void flood(const struct room *room, unsigned index, uint32_t at, unsigned in, bool *reached)
{
	const struct route_switch *sw = &room->fabric->switches[at];

	if (reached[at])
		fail_msg("MLID %#x reaches %s twice", MLID_FIRST + index, sw->name);
	reached[at] = true;
	for (unsigned port = 1; port <= sw->port_count; port++)
		if (port != in && forwards(room, at, index, port) &&
		    sw->links[port].far != NO_SWITCH)
			flood(room, index, sw->links[port].far, sw->links[port].far_port, reached);
}

static bool *flood_from(const struct room *room, unsigned index, const struct route_target *host)
{
	bool *reached = g_new0(bool, room->fabric->switch_count);

	flood(room, index, host->home, host->port, reached);
	return reached;
}

static bool reaches(const struct room *room, unsigned index, const struct route_target *from,
		    const struct route_target *to)
{
	g_autofree bool *reached = flood_from(room, index, from);

	return reached[to->home] && forwards(room, to->home, index, to->port);
}

static void assert_no_packet_circles(struct room *room)
{
	for (unsigned index = 0; index < GROUPS; index++)
		g_free(flood_from(room, index, &room->fabric->targets[room->last_written]));
}

static void assert_those_that_stay_hear_each_other(struct room *room)
{
	for (unsigned index = 0; index < GROUPS; index++)
		EACH_HOST(from, room) {
			g_autofree bool *reached =
				STAYS(from) ? flood_from(room, index, from) : NULL;

			EACH_HOST(to, room)
				if (reached && STAYS(to) &&
				    !(reached[to->home] &&
				      forwards(room, to->home, index, to->port)))
					fail_msg("LID %u is cut off from %u", to->lid, from->lid);
		}
}

/* Every member reaches every member that listens, and no branch leads to nobody. */
static void assert_tree_is_exact(const struct room *room, unsigned index)
{
	g_autofree bool *has_member = g_new0(bool, room->fabric->switch_count);

	EACH_HOST(from, room) {
		const struct member_record *member = membership(room, index, from);
		g_autofree bool *reached = flood_from(room, index, from);

		has_member[from->home] |= member != NULL;
		assert_int_equal(forwards(room, from->home, index, from->port),
				 member && member->join_state & JOIN_RECEIVES);
		EACH_HOST(to, room)
			assert_true(!member || !membership(room, index, to) || reached[to->home]);
	}
	for (uint32_t at = 0; at < room->fabric->switch_count; at++) {
		const struct route_switch *sw = &room->fabric->switches[at];

		assert_true(has_member[at] || count_ports(room, at, index) != 1);
		for (unsigned port = 1; port <= sw->port_count; port++)
			assert_false(sw->links[port].avoidance && forwards(room, at, index, port));
	}
}

static void settle_and_check(struct room *room)
{
	room_run(room, SETTLE_US);
	for (unsigned index = 0; index < GROUPS; index++)
		assert_tree_is_exact(room, index);
}

static void churn(struct room *room)
{
	for (unsigned index = 0; index < GROUPS; index++)
		EACH_HOST(host, room) {
			const struct member_record *member = membership(room, index, host);

			if (STAYS(host))
				join(room, index, host, JOIN_FULL);
			else if (member && g_rand_boolean(room->dice))
				state_remove_member(subnet_state(room->subnet), member);
			else if (!g_rand_int_range(room->dice, 0, 4))
				join(room, index, host, 1 << g_rand_int_range(room->dice, 0, 4));
		}
}

TEST(members_that_stay_are_never_cut_off)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(fabric_any(dice), dice);

		churn(room);
		settle_and_check(room);
		room->watch = assert_those_that_stay_hear_each_other;
		for (unsigned round = 0; round < 5; round++) {
			churn(room);
			room_run(room, g_rand_int_range(dice, 0, 3 * US_PER_MS));
		}
		settle_and_check(room);
		room_free(room);
	}
}

/* As when the table of a switch that has just been switched on is read back. */
static void find_rubbish_in(struct room *room, uint32_t at)
{
	struct mft_record record = { .node_guid = room->fabric->switches[at].guid };

	memset(room->switches[at].mft, 0xff, sizeof room->switches[at].mft);
	memset(&record.entries, 0xff, sizeof record.entries);
	state_put_mft(subnet_state(room->subnet), &record);
	multicast_replan_all(room->multicast, false);
}

TEST(rubbish_in_a_switch_outside_the_tree_cuts_off_no_member)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(6, GROUPS + 1, 1, 3, 0), dice);

	join_all(room, GROUPS);
	room->watch = assert_those_that_stay_hear_each_other;
	room->mft_writes = 0;
	find_rubbish_in(room, 6 + GROUPS);
	settle_and_check(room);
	assert_int_equal(room->mft_writes, 1);
	room_free(room);
}

static bool has_credit_loop(const struct room *room)
{
	g_autoptr(GArray) turns = g_array_new(false, false, sizeof(struct turn));

	for (size_t i = 0; i < room->fabric->switch_count * GROUPS; i++) {
		struct turn turn = { .at = i / GROUPS };
		const struct route_switch *sw = &room->fabric->switches[turn.at];

		for (turn.in = 1; turn.in <= sw->port_count; turn.in++)
			for (turn.out = 1; turn.out <= sw->port_count; turn.out++)
				if (turn.in != turn.out && sw->links[turn.in].far != NO_SWITCH &&
				    forwards(room, turn.at, i % GROUPS, turn.in) &&
				    forwards(room, turn.at, i % GROUPS, turn.out))
					g_array_append_val(turns, turn);
	}
	return judge_beside(room->fabric, (struct turn *)turns->data, turns->len).hosts_loop;
}

TEST(trees_mend_around_pulled_and_avoided_links)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(fabric_any(dice), dice);

		churn(room);
		settle_and_check(room);
		room->watch = assert_no_packet_circles;
		for (unsigned round = 0; round < 4; round++) {
			if (!fabric_avoid_any(room->fabric, dice))
				fabric_pull_any(room->fabric, dice);
			churn(room);
			room_route(room, round == 3);
			settle_and_check(room);
		}
		room_free(room);
	}
}

TEST(new_trees_add_no_credit_loop_to_the_unicast_routes)
{
	for (unsigned seed = 0; seed < 2 * SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(fabric_any(dice), dice);

		fabric_pull_any(room->fabric, dice);
		room_route(room, false);
		for (unsigned round = 0; round < 3; round++) {
			churn(room);
			settle_and_check(room);
			assert_false(has_credit_loop(room));
		}
		room_free(room);
	}
}

TEST(nor_do_trees_that_mend_around_one_cable_of_a_fat_tree)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(
			seed % 2 ? fabric_two_levels(8, 4, 1, 3, 0) : fabric_three_levels(6), dice);

		churn(room);
		settle_and_check(room);
		assert_true(fabric_pull_any(room->fabric, dice));
		room_route(room, false);
		settle_and_check(room);
		assert_false(has_credit_loop(room));
		room_free(room);
	}
}

TEST(old_trees_move_if_they_come_to_make_one)
{
	unsigned moved = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(fabric_any(dice), dice);

		churn(room);
		settle_and_check(room);
		room->watch = assert_no_packet_circles;
		for (unsigned round = 0; round < 3; round++) {
			fabric_pull_any(room->fabric, dice);
			room_route(room, true);
			settle_and_check(room);
			assert_false(has_credit_loop(room));
		}
		moved += strstr(room->fake->log->str, "trees_moved") != NULL;
		multicast_replan_all(room->multicast, true);
		settle_and_check(room);
		assert_false(has_credit_loop(room));

		room->mft_writes = 0;
		multicast_replan_all(room->multicast, true);
		settle_and_check(room);
		assert_int_equal(room->mft_writes, 0);
		room_free(room);
	}
	assert_int_not_equal(moved, 0);
}

TEST(the_first_groups_are_mended_before_thousands_more_are_planned)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_three_levels(10), dice);
	const struct route_target *near = &room->fabric->targets[room->fabric->switch_count];
	const struct route_target *far = &room->fabric->targets[room->fabric->target_count - 1];
	const unsigned groups[] = { 0, ROOM_MLIDS - 1 };

	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
		join(room, groups[i], near, JOIN_FULL);
		join(room, groups[i], far, JOIN_FULL);
	}
	multicast_replan_all(room->multicast, false);
	room_run(room, 20 * SETTLE_US);
	for (unsigned port = 1; port <= room->fabric->switches[near->home].port_count; port++)
		if (forwards(room, near->home, groups[0], port) ||
		    forwards(room, near->home, groups[1], port))
			fabric_pull(room->fabric, near->home, port);
	room_route(room, false);
	for (unsigned tries = 0; tries < 1000 && !reaches(room, groups[0], near, far); tries++)
		room_run(room, 1);
	assert_true(reaches(room, groups[0], near, far));
	assert_false(reaches(room, groups[1], near, far));
	room_run(room, SETTLE_US);
	assert_tree_is_exact(room, groups[1]);
	room_free(room);
}

TEST(a_group_too_large_for_one_step_is_planned_whole)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(4, 2, 1, 2, 0), dice);

	join_all(room, 1);
	EACH_HOST(host, room)
		for (uint64_t alias = 0; alias < 2000; alias++)
			state_put_member(
				subnet_state(room->subnet),
				&(struct member_record){ MLID_FIRST, alias + (host->guid << 16),
							 host->guid, .join_state = JOIN_FULL });
	EACH_HOST(host, room)
		state_remove_member(subnet_state(room->subnet), membership(room, 0, host));
	room->mft_writes = 0;
	room_run(room, SETTLE_US);
	assert_int_equal(room->mft_writes, 0);
	room_free(room);
}

TEST(writes_follow_the_net_change)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(8, 4, 1, 8, 0), dice);

	join_all(room, 16);
	assert_int_equal(room->mft_writes, 8 + 4);
	room->mft_writes = 0;
	EACH_HOST(host, room) {
		registry_leave(subnet_state(room->subnet), membership(room, 0, host));
		join(room, 0, host, JOIN_FULL);
	}
	settle_and_check(room);
	assert_int_equal(room->mft_writes, 0);
	room_free(room);
}

TEST(a_burst_that_never_pauses_is_written_at_lengthening_intervals)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(2, 1, 1, 60, 0), dice);
	const struct route_target *hosts = &room->fabric->targets[3];

	join_all(room, 1);
	room->mft_writes = 0;
	for (unsigned i = 0; i < 60 * 31; i++) {
		join(room, 1 + i / 60, &hosts[i % 60], JOIN_FULL);
		room_run(room, US_PER_MS / 2);
	}
	/* After 25, 75, 175, 375, 575 and 775 ms, the four positions that have hosts. */
	assert_in_range(room->mft_writes, 5 * 4, 6 * 4);
	room_free(room);
}

/* Each joins in turn, so that the root is chosen on the way. */
static void assert_roots_are_spread(struct route_plan *fabric, unsigned tops)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric, dice);

	EACH_HOST(host, room) {
		for (unsigned index = 0; index < 2 * tops; index++)
			join(room, index, host, JOIN_FULL);
		room_run(room, 5 * US_PER_MS);
	}
	for (uint32_t at = fabric->switch_count - tops; at < fabric->switch_count; at++) {
		unsigned trees = 0;

		for (unsigned index = 0; index < 2 * tops; index++)
			trees += count_ports(room, at, index) > 0;
		assert_int_equal(trees, 2);
	}
	room_free(room);
}

TEST(roots_are_spread_over_the_top_switches)
{
	assert_roots_are_spread(fabric_two_levels(8, 4, 1, 2, 0), 4);
	assert_roots_are_spread(fabric_three_levels(6), 9);
}

TEST(an_mlid_is_held_until_every_switch_has_cleared_it)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(4, 2, 1, 2, 0), dice);

	join_all(room, 1);
	room->switches[2].ignores_writes = true;
	room->mft_writes = 0;
	leave_all(room, 0);
	room_run(room, US_PER_S);
	assert_int_equal(registry_free_mlid(subnet_state(room->subnet), IDS_DENSE), MLID_FIRST + 1);
	assert_in_range(room->mft_writes, 6, 12);

	room->switches[2].ignores_writes = false;
	room_run(room, US_PER_S);
	assert_int_equal(registry_free_mlid(subnet_state(room->subnet), IDS_DENSE), MLID_FIRST);
	assert_int_equal(count_ports(room, 2, 0), 0);
	room_free(room);
}

TEST(a_silent_switch_delays_the_others_only_once)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(4, 2, 1, 2, 0), dice);
	const struct route_target *host = &room->fabric->targets[6];

	room->switches[3].is_silent = true;
	join_all(room, 1);
	while (node_mft_block(room_node(room, 3), 0, 0) || room->mft_writes < 5 + 4)
		room_run(room, US_PER_MS);
	room_run(room, room->config->transaction_timeout * US_PER_MS + US_PER_MS);
	join(room, 1, host, JOIN_FULL);
	room_run(room, 5 * US_PER_MS);
	assert_true(forwards(room, host->home, 1, host->port));

	room->switches[3].is_silent = false;
	room_run(room, US_PER_S);
	settle_and_check(room);
	room_free(room);
}

TEST(a_top_that_was_left_low_is_raised)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(4, 2, 1, 2, 0), dice);

	join_all(room, GROUPS);

	struct node_record record = room_node(room, 1)->record;

	room->switches[1].info.mft_top = record.switch_info.mft_top = MLID_FIRST;
	state_put_node(subnet_state(room->subnet), &record);
	multicast_replan_all(room->multicast, false);
	settle_and_check(room);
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
				const struct member_record *member = membership(room, index, to);

				if (membership(room, index, from) && joined[to->home] && member &&
				    member->join_state & JOIN_RECEIVES)
					assert_true(reaches(room, index, from, to));
			}
	}
}

static void assert_no_member_starts_a_circle(struct room *room)
{
	for (unsigned index = 0; index < GROUPS; index++)
		EACH_HOST(from, room)
			if (STAYS(from) && !is_unwritable(room, from->home))
				g_free(flood_from(room, index, from));
}

TEST(members_that_stay_hear_each_other_through_an_unwritable_switch)
{
	for (unsigned seed = 0; seed < 2 * SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(fabric_any(dice), dice);

		churn(room);
		settle_and_check(room);
		room->mft_writes = 0;
		room_set_agent(room, g_rand_int_range(dice, 0, room->fabric->switch_count),
			       AGENT_MUTE);
		room_run(room, SETTLE_US);
		assert_int_equal(room->mft_writes, 0);
		room->watch = assert_no_member_starts_a_circle;
		for (unsigned round = 0; round < 3; round++) {
			churn(room);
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
		struct room *room = open_room(fabric_any(dice), dice);

		room_run(room, SETTLE_US);
		for (unsigned round = 0; round < 4; round++) {
			if (round || seed % 2)
				room_set_agent(
					room, g_rand_int_range(dice, 0, room->fabric->switch_count),
					AGENT_REFUSING);
			churn(room);
			multicast_replan_all(room->multicast, round == 3);
			room_run(room, SETTLE_US);
			assert_healthy_members_hear_each_other(room);
			room->watch = assert_no_member_starts_a_circle;
		}
		for (uint32_t at = 0; at < room->fabric->switch_count; at++)
			room_set_agent(room, at, AGENT_ANSWERING);
		room->watch = NULL;
		settle_and_check(room);
		room_free(room);
	}
}

TEST(in_a_fat_tree_they_add_no_credit_loop_whichever_switch_it_is)
{
	for (unsigned seed = 0; seed < 2 * (45 + 12); seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(seed / 2 < 45 ? fabric_three_levels(6)
							    : fabric_two_levels(8, 4, 1, 2, 0),
					      dice);

		EACH_HOST(host, room)
			for (unsigned index = 0; seed % 2 && index < GROUPS; index++)
				if (!g_rand_int_range(dice, 0, 5))
					join(room, index, host, JOIN_FULL);
		room_run(room, SETTLE_US);
		room_set_agent(room, seed / 2 % 45, AGENT_MUTE);
		join_all(room, GROUPS);
		assert_healthy_members_hear_each_other(room);
		assert_false(has_credit_loop(room));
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
		struct room *room = open_room(seed < 45 ? fabric_three_levels(6)
							: fabric_two_levels(8, 4, 1, 2, 0),
					      dice);
		uint32_t slow = seed % 45;

		join_all(room, 1);

		unsigned held = count_ports(room, slow, 0);

		room_set_agent(room, slow, AGENT_SLOW);
		multicast_replan_all(room->multicast, false);
		EACH_HOST(host, room) {
			for (unsigned index = 1; host->home != slow && index < GROUPS; index++)
				join(room, index, host, JOIN_FULL);
			room_run(room, g_rand_int_range(dice, 0, 4 * US_PER_MS));
		}
		settle_and_check(room);
		assert_int_equal(count_ports(room, slow, 0), held);
		for (unsigned index = 1; index < GROUPS; index++)
			assert_int_equal(count_ports(room, slow, index), 0);
		join_all(room, GROUPS);
		settle_and_check(room);
		assert_int_equal(count_ports(room, slow, 1) > 0, has_hosts(room, slow));
		assert_false(has_credit_loop(room));
		room_free(room);
	}
}

TEST(a_new_member_goes_round_a_slow_root)
{
	for (uint32_t spine = 6; spine < 6 + GROUPS; spine++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(spine);
		struct room *room = open_room(fabric_two_levels(6, GROUPS, 1, 2, 0), dice);
		unsigned ports = 0;

		EACH_HOST(host, room)
			for (unsigned index = 0; host->home < 3 && index < GROUPS; index++)
				join(room, index, host, JOIN_FULL);
		settle_and_check(room);
		room_set_agent(room, spine, AGENT_SLOW);
		join_all(room, GROUPS);
		settle_and_check(room);
		for (unsigned index = 0; index < GROUPS; index++)
			ports += count_ports(room, spine, index);
		assert_int_equal(ports, 3);
		assert_false(has_credit_loop(room));
		room_free(room);
	}
}

TEST(slow_switches_cut_off_no_member_and_add_no_credit_loop)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(fabric_any(dice), dice);

		churn(room);
		settle_and_check(room);
		room->watch = assert_those_that_stay_hear_each_other;
		for (unsigned round = 0; round < 5; round++) {
			room_set_agent(room, g_rand_int_range(dice, 0, room->fabric->switch_count),
				       AGENT_SLOW);
			churn(room);
			settle_and_check(room);
			assert_false(has_credit_loop(room));
		}
		room_free(room);
	}
}

/* Whether its answers or the Sets themselves are lost, the SM cannot tell. */
TEST(a_tree_is_planned_again_when_a_switch_in_it_turns_out_unwritable)
{
	for (unsigned seed = 0; seed < 8; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct room *room = open_room(fabric_two_levels(6, GROUPS, 1, 2, 0), dice);
		uint32_t spine = 6 + seed % GROUPS, first_leaves = seed % 2 ? 3 : 1;

		EACH_HOST(host, room)
			for (unsigned index = 0; host->home < first_leaves && index < GROUPS;
			     index++)
				join(room, index, host, JOIN_FULL);
		room_run(room, SETTLE_US);
		room->watch = assert_no_member_starts_a_circle;
		room->switches[spine].is_mute = seed < 4;
		room->switches[spine].is_silent = true;
		join_all(room, GROUPS);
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
					       membership(room, index, host));
		room->switches[spine].is_silent = false;
		room_set_agent(room, spine, AGENT_ANSWERING);
		room_run(room, 6 * US_PER_S);
		settle_and_check(room);
		for (unsigned index = 0; index < GROUPS; index++)
			assert_int_equal(count_ports(room, spine, index), 0);
		room_free(room);
	}
}

TEST(an_unwritable_switch_whose_branches_close_a_loop_is_sent_nothing)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(4, GROUPS, 2, 2, 0), dice);

	join_all(room, GROUPS);
	room_set_agent(room, 4, AGENT_REFUSING);
	find_rubbish_in(room, 4);
	room_run(room, SETTLE_US);
	assert_healthy_members_hear_each_other(room);
	room_free(room);
}

TEST(no_pass_waits_for_a_switch_that_is_late)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(4, 2, 1, 2, 0), dice);
	const struct route_target *hosts = &room->fabric->targets[6];

	join_all(room, 1);
	room->switches[3].is_mute = true;
	for (unsigned index = 1; index < GROUPS; index++) {
		join(room, index, &hosts[7], JOIN_FULL);
		room_run(room, 5 * US_PER_MS);
		join(room, index, &hosts[0], JOIN_FULL);
		join(room, index, &hosts[2], JOIN_FULL);
		room_run(room, index == 1 ? SETTLE_US : 5 * US_PER_MS);
		assert_true(reaches(room, index, &hosts[0], &hosts[2]));
	}
	room->switches[3].is_mute = false;
	room_run(room, 2 * US_PER_S);
	settle_and_check(room);
	room_free(room);
}

TEST(a_leaf_that_fails_a_write_keeps_its_other_groups)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = open_room(fabric_two_levels(4, 2, 1, 3, 0), dice);

	join_all(room, GROUPS);
	room->watch = assert_those_that_stay_hear_each_other;
	room->switches[2].is_mute = true;
	join_all(room, GROUPS + 1);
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
		struct room *room = open_room(fabric_two_levels(4, 2, 1, 2, 0), dice);
		struct state *state = subnet_state(room->subnet);

		join_all(room, 1);
		room_set_agent(room, at, AGENT_MUTE);
		leave_all(room, 0);
		room_run(room, SETTLE_US);
		assert_int_equal(registry_free_mlid(state, IDS_DENSE), MLID_FIRST + (at < 4));
		room_set_agent(room, at, AGENT_ANSWERING);
		room_run(room, SETTLE_US);
		assert_int_equal(registry_free_mlid(state, IDS_DENSE), MLID_FIRST);
		room_free(room);
	}
}

TEST(a_refused_top_is_tried_once_or_with_use_mfttop_off_never)
{
	for (unsigned use_mfttop = 0; use_mfttop < 2; use_mfttop++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(1);
		struct room *room = open_room(fabric_two_levels(4, 2, 1, 2, 0), dice);

		room->config->use_mfttop = use_mfttop;
		for (uint32_t at = 0; at < room->fabric->switch_count; at++) {
			struct node_record record = room_node(room, at)->record;

			room->switches[at].refuses_top = true;
			room->switches[at].info.mft_top = record.switch_info.mft_top = 0;
			state_put_node(subnet_state(room->subnet), &record);
		}
		for (unsigned groups = 1; groups <= 2 * MFT_BLOCK_SIZE; groups *= 4) {
			join_all(room, groups);
			assert_tree_is_exact(room, groups - 1);
		}
		leave_all(room, 0);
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
		cmocka_unit_test(trees_mend_around_pulled_and_avoided_links),
		cmocka_unit_test(rubbish_in_a_switch_outside_the_tree_cuts_off_no_member),
		cmocka_unit_test(new_trees_add_no_credit_loop_to_the_unicast_routes),
		cmocka_unit_test(nor_do_trees_that_mend_around_one_cable_of_a_fat_tree),
		cmocka_unit_test(old_trees_move_if_they_come_to_make_one),
		cmocka_unit_test(the_first_groups_are_mended_before_thousands_more_are_planned),
		cmocka_unit_test(a_group_too_large_for_one_step_is_planned_whole),
		cmocka_unit_test(writes_follow_the_net_change),
		cmocka_unit_test(a_burst_that_never_pauses_is_written_at_lengthening_intervals),
		cmocka_unit_test(roots_are_spread_over_the_top_switches),
		cmocka_unit_test(an_mlid_is_held_until_every_switch_has_cleared_it),
		cmocka_unit_test(a_silent_switch_delays_the_others_only_once),
		cmocka_unit_test(a_top_that_was_left_low_is_raised),
		cmocka_unit_test(members_that_stay_hear_each_other_through_an_unwritable_switch),
		cmocka_unit_test(
			trees_grow_and_mend_around_several_and_are_exact_once_they_recover),
		cmocka_unit_test(in_a_fat_tree_they_add_no_credit_loop_whichever_switch_it_is),
		cmocka_unit_test(a_tree_is_planned_again_when_a_switch_in_it_turns_out_unwritable),
		cmocka_unit_test(an_unwritable_switch_whose_branches_close_a_loop_is_sent_nothing),
		cmocka_unit_test(new_groups_go_round_a_slow_switch_and_old_ones_stay),
		cmocka_unit_test(a_new_member_goes_round_a_slow_root),
		cmocka_unit_test(slow_switches_cut_off_no_member_and_add_no_credit_loop),
		cmocka_unit_test(no_pass_waits_for_a_switch_that_is_late),
		cmocka_unit_test(a_leaf_that_fails_a_write_keeps_its_other_groups),
		cmocka_unit_test(
			a_retired_mlid_waits_only_for_an_unwritable_switch_that_would_deliver_it),
		cmocka_unit_test(a_refused_top_is_tried_once_or_with_use_mfttop_off_never),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
