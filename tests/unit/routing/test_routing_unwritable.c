/* Routing around switches that forward but take no Set, on seeded fabrics of every shape. */
#include <string.h>

#include "sm/plan/routing/input.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/room.h"

#define SEEDS 1200
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared, not evaluated. */
#define EACH_TARGET(to, fabric)                                                                    \
	for (const struct route_target *to = (fabric)->targets;                                    \
	     to < (fabric)->targets + (fabric)->target_count; to++)
/* NOLINTEND(bugprone-macro-parentheses) */

static const char *const engines[] = { "auto", "ftree", "updn", "dnup", "minhop", "file" };

static uint32_t any_switch(const struct route_plan *fabric, GRand *dice)
{
	return g_rand_int_range(dice, 0, fabric->switch_count);
}

/* The file holds up/down tables. */
static void choose_engine(struct route_plan *fabric, unsigned seed)
{
	const char *engine = engines[seed % G_N_ELEMENTS(engines)];
	GArray *routes = g_array_new(false, false, sizeof(struct file_route));

	fabric_set_policy(fabric, "updn", NULL, NULL);
	route_solve(fabric);
	for (size_t i = 0; i < fabric->switch_count * fabric->lid_count; i++) {
		const struct route_switch *sw = &fabric->switches[i / fabric->lid_count];
		struct file_route route = { .switch_guid = sw->guid,
					    .lid = i % fabric->lid_count,
					    .port = sw->lft[i % fabric->lid_count] };

		g_array_append_val(routes, route);
	}
	fabric_set_policy(fabric, engine, NULL, routes);
	fabric->rebalance = true;
	route_solve(fabric);
	fabric->rebalance = false;
}

/* Marks the switches from which some tables would deliver a LID, backwards from one. */
static void mark_able(const struct route_plan *fabric, uint32_t at, uint8_t port, unsigned lid,
		      bool *able)
{
	if (at == NO_SWITCH || able[at])
		return;

	const struct route_switch *sw = &fabric->switches[at];

	if (sw->is_unwritable && sw->lft[lid] != port)
		return;
	able[at] = true;
	for (unsigned out = 1; out <= sw->port_count; out++)
		mark_able(fabric, sw->links[out].far, sw->links[out].far_port, lid, able);
}

/* Returns how many pairs of a switch and a LID could have a route and have none. */
static unsigned solve_and_count_stranded(struct route_plan *fabric)
{
	g_autofree uint8_t *before = fabric_tables(fabric);
	unsigned stranded = 0;

	route_solve(fabric);

	g_autofree uint8_t *tables = fabric_tables(fabric);

	for (size_t at = 0; at < fabric->switch_count; at++)
		if (fabric->switches[at].is_unwritable)
			assert_memory_equal(fabric->switches[at].lft,
					    before + at * fabric->lid_count, fabric->lid_count);
	EACH_TARGET(to, fabric)
		for (unsigned lid = to->lid; lid < to->lid + (1U << to->lmc); lid++) {
			g_autofree bool *able = g_new0(bool, fabric->switch_count);

			mark_able(fabric, to->home, to->port, lid, able);
			for (uint32_t at = 0; at < fabric->switch_count; at++) {
				const struct route_switch *sw = &fabric->switches[at];
				bool arrives = judge_hops(fabric, tables, at, to, lid) >= 0;

				assert_true(arrives || sw->is_unwritable ||
					    sw->lft[lid] == LFT_NO_ROUTE);
				stranded += able[at] && !arrives;
			}
		}
	return stranded;
}

/* A file's routes take the place of those that the held ones suit, which can leave no order. */
static void solve_soundly(struct route_plan *fabric)
{
	unsigned stranded = solve_and_count_stranded(fabric);
	bool has_loop = judge(fabric).hosts_loop;

	assert_int_equal(fabric->flaw != NULL, stranded || has_loop);
	assert_true(!stranded || !strcmp(fabric->engine, "file"));
	assert_true(!has_loop || !strcmp(fabric->engine, "minhop"));
}

static void add_host(struct route_plan *fabric, uint32_t home)
{
	const struct route_target *last = &fabric->targets[fabric->target_count - 1];

	if (last->lid + (1U << last->lmc) < fabric->lid_count)
		fabric_add_hosts(fabric, home, 1, 0);
}

static void change_something(struct route_plan *fabric, GRand *dice)
{
	if (g_rand_boolean(dice))
		fabric_pull_any(fabric, dice);
	else
		add_host(fabric, any_switch(fabric, dice));
	fabric->rebalance = !g_rand_int_range(dice, 0, 3);
}

TEST(all_that_can_be_reached_is_with_no_credit_loop)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric =
			seed % 7 ? fabric_any(dice) : fabric_ring(3 + seed % 9, 1);

		choose_engine(fabric, seed);
		fabric->switches[any_switch(fabric, dice)].is_unwritable = true;
		for (unsigned round = 0; round < 4; round++) {
			change_something(fabric, dice);
			solve_soundly(fabric);
		}
		route_plan_free(fabric);
	}
}

/* Such tables may leave no way that is free of credit loops, and then the alarm must tell. */
TEST(several_switches_and_rubbish_in_them_mislead_no_route)
{
	for (unsigned seed = 0; seed < SEEDS / 2; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_any(dice);

		choose_engine(fabric, seed);
		for (unsigned round = 0; round < 4; round++) {
			struct route_switch *sw = &fabric->switches[any_switch(fabric, dice)];

			sw->is_unwritable = true;
			for (unsigned i = 0; seed % 5 == 0 && i < fabric->lid_count / 4; i++)
				sw->lft[g_rand_int_range(dice, 0, fabric->lid_count)] =
					g_rand_int_range(dice, 0, sw->port_count + 2);
			change_something(fabric, dice);

			bool is_flawed =
				solve_and_count_stranded(fabric) || judge(fabric).hosts_loop;

			assert_int_equal(fabric->flaw != NULL, is_flawed);
		}
		route_plan_free(fabric);
	}
}

/* Whether each host of a writable switch has a route to every other. */
static bool healthy_hosts_are_joined(const struct route_plan *fabric)
{
	g_autofree uint8_t *tables = fabric_tables(fabric);

	EACH_TARGET(from, fabric)
		EACH_TARGET(to, fabric)
			if (from->port && to->port && !fabric->switches[from->home].is_unwritable &&
			    !fabric->switches[to->home].is_unwritable &&
			    judge_hops(fabric, tables, from->home, to, to->lid) < 0)
				return false;
	return true;
}

static void mark_writable_part(const struct route_plan *fabric, uint32_t at, bool *in_part)
{
	if (at == NO_SWITCH || in_part[at] || fabric->switches[at].is_unwritable)
		return;
	in_part[at] = true;
	for (unsigned out = 1; out <= fabric->switches[at].port_count; out++)
		mark_writable_part(fabric, fabric->switches[at].links[out].far, in_part);
}

static bool writable_switches_are_joined(const struct route_plan *fabric)
{
	g_autofree bool *in_part = g_new0(bool, fabric->switch_count);
	unsigned parts = 0;

	for (uint32_t at = 0; at < fabric->switch_count; at++) {
		parts += !in_part[at] && !fabric->switches[at].is_unwritable;
		mark_writable_part(fabric, at, in_part);
	}
	return parts == 1;
}

/* Returns false if the seed leaves the writable switches in several parts. */
static bool check_healthy_hosts(unsigned seed)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
	struct route_plan *fabric = fabric_any(dice);

	route_solve(fabric);
	for (unsigned i = 0; i < 2 + seed % 2; i++)
		fabric->switches[any_switch(fabric, dice)].is_unwritable = true;
	fabric_pull_any(fabric, dice);
	add_host(fabric, any_switch(fabric, dice));
	route_solve(fabric);

	bool is_one_part = writable_switches_are_joined(fabric);

	assert_true(!is_one_part || healthy_hosts_are_joined(fabric));
	route_plan_free(fabric);
	return is_one_part;
}

TEST(hosts_of_writable_switches_are_served_before_those_of_the_others)
{
	unsigned checked = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++)
		checked += check_healthy_hosts(seed);
	assert_true(checked > SEEDS / 2);
	/* Every attempt strands some hosts. The first is best, but only from the installed tables.
	 */
	assert_true(check_healthy_hosts(8575));
	/* One attempt strands few healthy hosts, and another many on the unwritable switches. */
	assert_true(check_healthy_hosts(26171));
}

static void assert_working_host_routes_kept(const struct route_plan *fabric, const uint8_t *before,
					    size_t targets)
{
	const struct route_target *hosts = fabric->targets + fabric->switch_count,
				  *end = fabric->targets + targets;

	for (const struct route_target *from = hosts; from < end; from++)
		for (const struct route_target *to = hosts; to < end; to++) {
			uint32_t at = from->home;

			for (int hops = judge_hops(fabric, before, at, to, to->lid); hops > 0;
			     hops--) {
				uint8_t port = before[at * fabric->lid_count + to->lid];

				assert_int_equal(fabric->switches[at].lft[to->lid], port);
				at = fabric->switches[at].links[port].far;
			}
		}
}

TEST(in_a_fat_tree_routes_between_hosts_that_work_are_kept_whichever_switch_it_is)
{
	for (unsigned seed = 0; seed < 4 * (45 + 12); seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric =
			seed / 4 < 45 ? fabric_three_levels(6) : fabric_two_levels(8, 4, 1, 4, 0);
		size_t targets = fabric->target_count;

		route_solve(fabric);

		g_autofree uint8_t *before = fabric_tables(fabric);

		fabric->switches[seed / 4 % 45].is_unwritable = true;
		if (seed % 2)
			assert_true(fabric_pull_any(fabric, dice));
		else
			add_host(fabric, g_rand_int_range(dice, 0, 8));
		solve_soundly(fabric);
		assert_working_host_routes_kept(fabric, before, targets);

		g_autofree uint8_t *repaired = fabric_tables(fabric);

		route_solve(fabric);

		g_autofree uint8_t *again = fabric_tables(fabric);

		assert_memory_equal(again, repaired, fabric->switch_count * fabric->lid_count);
		route_plan_free(fabric);
	}
}

TEST(a_switch_that_turns_unwritable_moves_no_route_by_that_alone)
{
	for (unsigned seed = 0; seed < SEEDS / 4; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_any(dice);

		choose_engine(fabric, seed);

		g_autofree uint8_t *before = fabric_tables(fabric);

		fabric->switches[any_switch(fabric, dice)].is_unwritable = true;
		route_solve(fabric);

		g_autofree uint8_t *after = fabric_tables(fabric);

		assert_memory_equal(after, before, fabric->switch_count * fabric->lid_count);
		route_plan_free(fabric);
	}
}

/* Of a new host on the other leaf, when that leaf's link to the second spine is avoided. */
static int hops_to_new_host(uint8_t avoidance)
{
	struct route_plan *fabric = fabric_two_levels(2, 2, 1, 1, 0);

	for (unsigned port = 1; port <= fabric->switches[1].port_count; port++)
		if (fabric->switches[1].links[port].far == 3)
			fabric->switches[1].links[port].avoidance = avoidance;
	route_solve(fabric);
	fabric->switches[2].is_unwritable = true;
	fabric_add_hosts(fabric, 1, 1, 0);
	route_solve(fabric);

	const struct route_target *host = &fabric->targets[fabric->target_count - 1];
	g_autofree uint8_t *tables = fabric_tables(fabric);
	int hops = judge_hops(fabric, tables, 0, host, host->lid);

	route_plan_free(fabric);
	return hops;
}

TEST(a_quarantined_link_leads_round_an_unwritable_switch_but_a_drained_one_does_not)
{
	assert_int_equal(hops_to_new_host(AVOID_QUARANTINED), 2);
	assert_int_equal(hops_to_new_host(AVOID_DRAINED), -1);
}

/* Returns how many leaves send the master's LID to the unwritable spine. */
static unsigned count_routes_to_master(struct room *room, uint32_t spine, unsigned lid)
{
	struct route_input *input = route_input_new(room->config, subnet_state(room->subnet),
						    room_node(room, 0)->ports, false);
	unsigned count = 0;

	while (!route_input_read_more(input))
		continue;

	struct route_plan *plan = route_input_end(input);

	route_plan_sort(plan);
	route_solve(plan);
	assert_null(plan->flaw);
	for (uint32_t leaf = 0; leaf < 4; leaf++)
		count += plan->switches[leaf].links[plan->switches[leaf].lft[lid]].far == spine;
	route_plan_free(plan);
	return count;
}

TEST(the_masters_lid_goes_round_a_switch_that_sends_the_sms_lid_elsewhere)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct room *room = room_new(fabric_two_levels(4, 2, 1, 2, 1), dice);
	const struct route_target *master = &room->fabric->targets[6];
	struct subnet_record subnet = { .master_guid = master->guid, .sm_lid = 2 };
	struct state *state = subnet_state(room->subnet);

	state_put_subnet(state, &subnet);
	for (unsigned offset = 0; offset < 2; offset++) {
		unsigned lid = master->lid + offset;
		const struct route_switch *leaf = &room->fabric->switches[1];
		uint32_t spine = leaf->links[leaf->lft[lid]].far;
		struct lft_record block = { .node_guid = room->fabric->switches[spine].guid };

		room_set_agent(room, spine, AGENT_MUTE);
		assert_int_equal(count_routes_to_master(room, spine, lid), 0);

		memcpy(block.ports, room->fabric->switches[spine].lft, sizeof block.ports);
		block.ports[subnet.sm_lid + offset] = block.ports[lid];
		state_put_lft(state, &block);
		assert_int_equal(count_routes_to_master(room, spine, lid), 3);
		room_set_agent(room, spine, AGENT_ANSWERING);
	}
	room_free(room);
}

static struct route_plan *repair_one_cable(unsigned seed, bool has_unwritable)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
	struct route_plan *fabric = fabric_random(dice, 20);

	route_solve(fabric);
	fabric_pull_any(fabric, dice);
	fabric->switches[any_switch(fabric, dice)].is_unwritable = has_unwritable;
	route_solve(fabric);
	return fabric;
}

TEST(a_repair_that_costs_much_of_the_balance_is_called_a_stopgap)
{
	unsigned stopgaps = 0;

	for (unsigned seed = 0; seed < SEEDS / 6; seed++) {
		struct route_plan *sick = repair_one_cable(seed, true);
		struct route_plan *well = repair_one_cable(seed, false);

		assert_false(well->is_stopgap);
		assert_true(sick->is_stopgap || 2 * sick->heaviest_link <= 3 * well->heaviest_link);
		stopgaps += sick->is_stopgap;
		route_plan_free(sick);
		route_plan_free(well);
	}
	assert_in_range(stopgaps, 1, SEEDS / 60);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_that_can_be_reached_is_with_no_credit_loop),
		cmocka_unit_test(several_switches_and_rubbish_in_them_mislead_no_route),
		cmocka_unit_test(hosts_of_writable_switches_are_served_before_those_of_the_others),
		cmocka_unit_test(
			in_a_fat_tree_routes_between_hosts_that_work_are_kept_whichever_switch_it_is),
		cmocka_unit_test(a_repair_that_costs_much_of_the_balance_is_called_a_stopgap),
		cmocka_unit_test(a_switch_that_turns_unwritable_moves_no_route_by_that_alone),
		cmocka_unit_test(
			the_masters_lid_goes_round_a_switch_that_sends_the_sms_lid_elsewhere),
		cmocka_unit_test(
			a_quarantined_link_leads_round_an_unwritable_switch_but_a_drained_one_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
