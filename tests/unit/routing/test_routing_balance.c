/* Balance on the fabrics of real sites: aggregation nodes, hosts in waves, and stale root files. */
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

#include <string.h>

static const char *const ENGINES[] = { "auto", "ftree", "updn", "dnup", "minhop" };

static struct route_plan *whole_tree(unsigned kind)
{
	switch (kind % 4) {
	case 0:
		return fabric_two_levels(12, 6, 1, 6, 0);
	case 1:
		return fabric_two_levels(8, 2, 4, 8, 0);
	case 2:
		return fabric_three_levels(6);
	default:
		return fabric_three_levels(8);
	}
}

static unsigned solve(struct route_plan *fabric)
{
	route_solve(fabric);

	struct findings findings = judge(fabric);

	assert_int_equal(findings.lost, 0);
	return findings.heaviest;
}

static unsigned solve_afresh(struct route_plan *fabric)
{
	fabric->rebalance = true;

	unsigned heaviest = solve(fabric);

	fabric->rebalance = false;
	return heaviest;
}

TEST(aggregation_nodes_change_nothing_for_the_hosts)
{
	for (unsigned i = 0; i < 4 * G_N_ELEMENTS(ENGINES); i++) {
		struct route_plan *fabric = whole_tree(i);

		fabric_set_policy(fabric, ENGINES[i / 4], NULL, NULL);

		unsigned without = solve_afresh(fabric);

		fabric_add_aggregation_nodes(fabric);
		assert_int_equal(solve_afresh(fabric), without);
		assert_int_equal(judge_shifts(fabric), 1);
		assert_null(fabric->fallback);
		assert_null(fabric->flaw);
		assert_null(fabric->imbalance);
		route_plan_free(fabric);
	}
}

/* Entries on the way from a host to a host, both among the first `count` targets, that differ. */
static unsigned count_live_moves(const struct route_plan *fabric, const uint8_t *before,
				 size_t count)
{
	g_autofree bool *is_seen = g_new(bool, fabric->switch_count);
	const struct route_target *hosts = fabric->targets + fabric->switch_count;
	const struct route_target *end = fabric->targets + count;
	unsigned moves = 0;

	for (const struct route_target *to = hosts; to < end; to++) {
		memset(is_seen, 0, fabric->switch_count * sizeof(bool));
		for (const struct route_target *from = hosts; from < end; from++)
			for (uint32_t at = from->home; at != to->home && !is_seen[at];) {
				uint8_t port = before[at * fabric->lid_count + to->lid];

				is_seen[at] = true;
				moves += fabric->switches[at].lft[to->lid] != port;
				at = fabric->switches[at].links[port].far;
			}
	}
	return moves;
}

static void shuffle_hosts(struct route_plan *fabric, GRand *dice)
{
	for (size_t i = fabric->switch_count; i < fabric->target_count; i++) {
		size_t other = g_rand_int_range(dice, i, fabric->target_count);
		struct route_target host = fabric->targets[i];

		fabric->targets[i] = fabric->targets[other];
		fabric->targets[other] = host;
	}
}

/* Two heads come first. Returns how many live entries have moved. */
static unsigned switch_on_in_waves(struct route_plan *fabric, unsigned waves)
{
	size_t all = fabric->target_count;
	size_t wave = DIV_ROUND_UP(all - fabric->switch_count, waves);
	unsigned moves = 0;

	fabric->target_count = fabric->switch_count + 2;
	solve_afresh(fabric);
	while (fabric->target_count < all) {
		g_autofree uint8_t *before = fabric_tables(fabric);
		size_t were_on = fabric->target_count;

		fabric->target_count = MIN(were_on + wave, all);
		fabric->even_out = fabric->target_count == all;
		route_solve(fabric);
		moves += count_live_moves(fabric, before, were_on);
	}
	return moves;
}

TEST(waves_of_hosts_leave_a_whole_tree_perfect_and_move_no_live_route)
{
	for (unsigned seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = whole_tree(seed);

		fabric_set_policy(fabric, ENGINES[seed % G_N_ELEMENTS(ENGINES)], NULL, NULL);

		unsigned fresh = solve_afresh(fabric);

		if (seed >= 20)
			shuffle_hosts(fabric, dice);
		assert_int_equal(switch_on_in_waves(fabric, g_rand_int_range(dice, 1, 20)), 0);
		assert_int_equal(solve(fabric), fresh);
		route_plan_free(fabric);
	}
}

TEST(waves_of_hosts_leave_any_fabric_within_a_tenth_of_fresh_routes)
{
	size_t entries = 0, all_moves = 0;

	for (unsigned seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric =
			seed % 5 ? whole_tree(seed) : fabric_ring(5 + seed % 7, 3);

		for (unsigned pulls = seed % 5 * 3; pulls; pulls--)
			fabric_pull_any(fabric, dice);
		shuffle_hosts(fabric, dice);

		unsigned moves = switch_on_in_waves(fabric, g_rand_int_range(dice, 1, 20));
		unsigned heaviest = solve(fabric);

		assert_null(fabric->flaw);
		assert_true(10 * heaviest <= 11 * solve_afresh(fabric));
		entries += fabric->switch_count * (fabric->target_count - fabric->switch_count);
		all_moves += moves;
		route_plan_free(fabric);
	}
	assert_in_range(all_moves, 1, entries / 50);
}

/* The last switches of a tree are its top. */
static GArray *list_top_switches(const struct route_plan *fabric, unsigned but_for)
{
	GArray *guids = g_array_new(false, false, sizeof(uint64_t));

	for (size_t at = 0; at < fabric->switch_count - but_for; at++)
		if (!fabric->switches[at].level)
			g_array_append_val(guids, fabric->switches[at].guid);
	return guids;
}

TEST(a_top_switch_that_the_root_file_lacks_is_used_and_named)
{
	for (unsigned i = 0; i < 8; i++) {
		struct route_plan *fabric = whole_tree(i);
		const char *engine = i < 4 ? "ftree" : "updn";
		const struct route_switch *last = &fabric->switches[fabric->switch_count - 1];
		g_autofree char *wanted =
			g_strdup_printf("root_guid_file lacks the top switch %s (" GUID_FORMAT ")",
					last->name, last->guid);

		fabric_add_aggregation_nodes(fabric);

		unsigned best = solve_afresh(fabric);

		fabric_set_policy(fabric, engine, list_top_switches(fabric, 1), NULL);
		assert_int_equal(solve_afresh(fabric), best);
		assert_string_equal(fabric->unlisted_roots, wanted);
		fabric_set_policy(fabric, engine, list_top_switches(fabric, 0), NULL);
		assert_int_equal(solve_afresh(fabric), best);
		assert_null(fabric->unlisted_roots);
		route_plan_free(fabric);
	}
}

TEST(routes_that_crowd_one_spine_are_reported_with_the_link)
{
	struct route_plan *fabric = fabric_two_levels(6, 4, 1, 4, 0);
	const struct route_target *end = fabric->targets + fabric->target_count;

	solve_afresh(fabric);
	assert_null(fabric->imbalance);
	for (uint32_t leaf = 0; leaf < 6; leaf++)
		for (const struct route_target *to = end - 24; to < end; to++)
			if (to->home != leaf)
				fabric->switches[leaf].lft[to->lid] = 5 + (6 - leaf) % 4;
	assert_int_equal(solve(fabric), 80);
	assert_string_equal(fabric->imbalance,
			    "switch-0 (0x0000000000001000) port 7 carries 80 routes between hosts, "
			    "where the cabling needs no link to carry more than 23");
	route_plan_free(fabric);
}

/* In a long ring the bound of any one cut is far below the load that every link must carry. */
TEST(a_load_that_the_cabling_forces_is_not_reported)
{
	for (unsigned seed = 0; seed < 100; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = seed ? fabric_any(dice) : fabric_ring(60, 2);

		solve_afresh(fabric);
		assert_null(fabric->imbalance);
		route_plan_free(fabric);
	}
}

/* Pairs of hosts whose route leaves a switch by a port. */
static unsigned count_routes(const struct route_plan *fabric, uint32_t at, uint8_t port)
{
	const struct route_target *end = fabric->targets + fabric->target_count;
	unsigned count = 0;

	for (const struct route_target *from = fabric->targets; from < end; from++)
		for (const struct route_target *to = fabric->targets; to < end; to++)
			for (uint32_t hop = from->home;
			     target_is_host(from) && target_is_host(to) && hop != to->home;) {
				uint8_t out = fabric->switches[hop].lft[to->lid];

				count += hop == at && out == port;
				hop = fabric->switches[hop].links[out].far;
			}
	return count;
}

static void expect_share(const struct route_plan *fabric, uint32_t at, uint8_t port, unsigned whole)
{
	const struct route_link *link = &fabric->switches[at].links[port];
	unsigned due = whole * (FULL_RATE - link->shortfall) / FULL_RATE;

	assert_in_range(count_routes(fabric, at, port), due / 2, due + due / 2);
	assert_in_range(count_routes(fabric, link->far, link->far_port), due / 2, due + due / 2);
	assert_in_range(fabric->heaviest_link, whole, whole + whole / 2);
	assert_null(fabric->imbalance);
}

TEST(a_slow_link_carries_routes_in_proportion_to_its_rate)
{
	for (unsigned round = 0; round < 8; round++) {
		struct route_plan *fabric = whole_tree(round);
		struct route_link *link = &fabric->switches[1].links[1];
		unsigned whole = solve_afresh(fabric);

		while (link->far == NO_SWITCH)
			link++;
		link->shortfall = round < 4 ? FULL_RATE / 2 : 3 * FULL_RATE / 4;
		fabric->switches[link->far].links[link->far_port].shortfall = link->shortfall;
		solve_afresh(fabric);
		assert_false(judge(fabric).loop);
		expect_share(fabric, 1, link - fabric->switches[1].links, whole);
		route_plan_free(fabric);
	}
}

/* Each host gets 2 to the power of `lmc` LIDs. Takes a tree that has one for each. */
static struct route_plan *with_lmc(struct route_plan *tree, uint8_t lmc)
{
	struct route_plan *fabric = fabric_new(tree->switch_count, (tree->target_count + 1) << lmc);

	for (size_t i = tree->switch_count; i < tree->target_count; i++) {
		fabric_add_hosts(fabric, tree->targets[i].home, 1, lmc);
		fabric->targets[i].port = tree->targets[i].port;
	}
	for (size_t at = 0; at < tree->switch_count; at++) {
		fabric->switches[at].port_count = tree->switches[at].port_count;
		memcpy(fabric->switches[at].links, tree->switches[at].links,
		       (FABRIC_PORTS + 1) * sizeof(struct route_link));
	}
	route_plan_free(tree);
	return fabric;
}

/* As if all hosts sent to the LIDs at one offset. */
static unsigned judge_offset(const struct route_plan *fabric, unsigned offset, unsigned *shifts)
{
	g_autofree struct route_target *targets =
		g_memdup2(fabric->targets, fabric->target_count * sizeof(*targets));
	struct route_plan view = *fabric;

	view.targets = targets;
	for (size_t i = fabric->switch_count; i < fabric->target_count; i++) {
		targets[i].lid += offset;
		targets[i].lmc = 0;
	}
	*shifts = judge_shifts(&view);
	return judge(&view).heaviest;
}

/* On the leaves that have an uplink for each. */
static void expect_lids_apart(const struct route_plan *fabric)
{
	const struct route_target *hosts = fabric->targets + fabric->switch_count;
	const struct route_target *end = fabric->targets + fabric->target_count;

	for (const struct route_target *from = hosts; from < end; from++) {
		const struct route_switch *leaf = &fabric->switches[from->home];
		unsigned uplinks = 0;

		for (unsigned port = 1; port <= leaf->port_count; port++)
			uplinks += leaf->links[port].far != NO_SWITCH;
		for (const struct route_target *to = hosts; to < end; to++)
			for (unsigned i = 1;
			     to->home != from->home && i < MIN(1U << to->lmc, uplinks); i++)
				assert_null(memchr(leaf->lft + to->lid, leaf->lft[to->lid + i], i));
	}
}

TEST(on_a_whole_tree_each_lid_of_a_port_is_as_well_routed_as_the_first)
{
	for (unsigned seed = 0; seed < 24; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		uint8_t lmc = 1 + seed / 4 % 3;
		struct route_plan *fabric = with_lmc(whole_tree(seed), lmc);
		unsigned best = solve_afresh(fabric), best_shifts = 1, shifts;

		if (seed >= 12) {
			shuffle_hosts(fabric, dice);
			switch_on_in_waves(fabric, g_rand_int_range(dice, 2, 20));
			route_plan_sort(fabric);
			best_shifts = judge_shifts(fabric);
		}
		expect_lids_apart(fabric);
		for (unsigned offset = 0; offset < 1U << lmc; offset++) {
			assert_int_equal(judge_offset(fabric, offset, &shifts), best);
			assert_int_equal(shifts, best_shifts);
		}
		route_plan_free(fabric);
	}
}

TEST(with_cables_missing_the_lids_of_a_port_stay_apart_and_balanced)
{
	for (unsigned seed = 0; seed < 20; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = with_lmc(
			seed % 2 ? fabric_three_levels(12) : fabric_two_levels(12, 6, 2, 12, 0), 1);
		unsigned shifts;

		solve_afresh(fabric);
		for (unsigned pulls = 0; pulls < 4; pulls++)
			fabric_pull_any(fabric, dice);

		unsigned base = seed < 10 ? solve_afresh(fabric) : solve(fabric);

		assert_int_equal(fabric->heaviest_link, base);
		assert_in_range(judge_offset(fabric, 1, &shifts), 1, base * 11 / 10);
		if (seed < 10)
			expect_lids_apart(fabric);
		route_plan_free(fabric);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(aggregation_nodes_change_nothing_for_the_hosts),
		cmocka_unit_test(waves_of_hosts_leave_a_whole_tree_perfect_and_move_no_live_route),
		cmocka_unit_test(waves_of_hosts_leave_any_fabric_within_a_tenth_of_fresh_routes),
		cmocka_unit_test(a_top_switch_that_the_root_file_lacks_is_used_and_named),
		cmocka_unit_test(routes_that_crowd_one_spine_are_reported_with_the_link),
		cmocka_unit_test(a_load_that_the_cabling_forces_is_not_reported),
		cmocka_unit_test(a_slow_link_carries_routes_in_proportion_to_its_rate),
		cmocka_unit_test(on_a_whole_tree_each_lid_of_a_port_is_as_well_routed_as_the_first),
		cmocka_unit_test(with_cables_missing_the_lids_of_a_port_stay_apart_and_balanced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
