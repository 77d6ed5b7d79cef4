/* What each engine makes of particular fabrics: balance, repair, roots and files. */
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

/* What the uplinks of the leaf that has fewest must carry, however the fabric is routed. */
static unsigned least_heaviest(const struct route_plan *fabric, unsigned hosts_per_leaf)
{
	unsigned hosts = fabric->target_count - fabric->switch_count, fewest = UINT_MAX;

	for (unsigned leaf = 0; leaf < hosts / hosts_per_leaf; leaf++) {
		unsigned uplinks = 0;

		for (unsigned port = 1; port <= fabric->switches[leaf].port_count; port++)
			uplinks += fabric->switches[leaf].links[port].far != NO_SWITCH;
		fewest = CLAMP(uplinks, 1, fewest);
	}
	return hosts_per_leaf * DIV_ROUND_UP(hosts - hosts_per_leaf, fewest);
}

static void assert_perfect(struct route_plan *fabric, unsigned hosts_per_leaf)
{
	assert_int_equal(solve_flawlessly(fabric).heaviest, least_heaviest(fabric, hosts_per_leaf));
	assert_int_equal(judge_shifts(fabric), 1);
}

TEST(on_a_whole_tree_no_two_flows_of_a_shift_share_a_link)
{
	struct route_plan *trees[] = { fabric_two_levels(36, 18, 1, 18, 0),
				       fabric_two_levels(8, 2, 4, 8, 1), fabric_three_levels(8) };
	const unsigned hosts_per_leaf[] = { 18, 8, 4 };

	for (size_t i = 0; i < G_N_ELEMENTS(trees); i++) {
		assert_perfect(trees[i], hosts_per_leaf[i]);
		route_plan_free(trees[i]);
	}
}

TEST(hosts_take_the_spines_in_the_order_of_guid_routing_order_file)
{
	struct route_plan *fabric = fabric_two_levels(4, 4, 1, 4, 0);
	const struct route_target *hosts = fabric->targets + fabric->switch_count;
	const struct route_switch *sender = &fabric->switches[3];
	const unsigned listed[] = { 0, 4, 8, 1 };
	unsigned spines = 0;

	solve_flawlessly(fabric);
	assert_int_equal(sender->lft[hosts[0].lid], sender->lft[hosts[4].lid]);
	fabric->policy->routing_order = g_array_new(false, false, sizeof(uint64_t));
	for (size_t i = 0; i < G_N_ELEMENTS(listed); i++)
		g_array_append_val(fabric->policy->routing_order, hosts[listed[i]].guid);
	fabric->rebalance = true;
	assert_int_equal(solve_flawlessly(fabric).heaviest, least_heaviest(fabric, 4));
	for (size_t i = 0; i < G_N_ELEMENTS(listed); i++)
		spines |= 1U << sender->lft[hosts[listed[i]].lid];
	assert_int_equal(__builtin_popcount(spines), 4);
	route_plan_free(fabric);
}

static void run_second_first(void (*work)(void *part), void *first, void *second)
{
	work(second);
	work(first);
}

TEST(the_halves_of_a_large_fabric_give_the_same_tables_in_any_order)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = fabric_three_levels(28);

	for (unsigned pulls = 0; pulls < 20; pulls++)
		fabric_pull_any(fabric, dice);
	fabric->rebalance = true;
	assert_in_range(solve_flawlessly(fabric).heaviest, 1, least_heaviest(fabric, 14) * 11 / 10);

	g_autofree uint8_t *first = fabric_tables(fabric);

	fabric->run_both = run_second_first;
	route_solve(fabric);

	g_autofree uint8_t *second = fabric_tables(fabric);

	assert_memory_equal(first, second, fabric->switch_count * fabric->lid_count);
	route_plan_free(fabric);
}

/* The first of two trials lowers the limit at which the second gives up. */
TEST(the_trials_of_a_mesh_give_the_same_tables_in_any_order)
{
	static const unsigned sizes[] = { [MESH_TORUS] = 8,
					  [MESH_HYPERX] = 6,
					  [MESH_DRAGONFLY] = 5,
					  [MESH_SLIM_FLY] = 5,
					  [MESH_HYPERCUBE] = 5 };

	for (unsigned seed = 0; seed < 8 * G_N_ELEMENTS(sizes); seed++) {
		enum mesh_shape shape = seed % G_N_ELEMENTS(sizes);
		uint8_t *tables[2];
		size_t bytes = 0;

		for (unsigned i = 0; i < 2; i++) {
			g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
			struct route_plan *fabric = fabric_mesh(shape, sizes[shape], dice);

			fabric->run_both = i ? run_second_first : NULL;
			fabric->has_spare_vls = seed % 2;
			fabric->rebalance = true;
			route_solve(fabric);
			fabric_pull_any(fabric, dice);
			route_solve(fabric);
			tables[i] = fabric_tables(fabric);
			bytes = fabric->switch_count * fabric->lid_count;
			route_plan_free(fabric);
		}
		assert_memory_equal(tables[0], tables[1], bytes);
		g_free(tables[0]);
		g_free(tables[1]);
	}
}

/* Routes by minhop, as OpenSM would leave them, and has `auto` adopt that. Returns if any moved. */
static bool adopting_moves_routes(struct route_plan *fabric)
{
	fabric_set_policy(fabric, "minhop", NULL, NULL);
	route_solve(fabric);
	assert_true(judge(fabric).loop);

	g_autofree uint8_t *before = fabric_tables(fabric);

	fabric_set_policy(fabric, "auto", NULL, NULL);
	fabric->rebalance = fabric->adopt = true;
	route_solve(fabric);
	assert_null(fabric->flaw);
	assert_false(judge(fabric).hosts_loop);
	assert_int_equal(fabric->heaviest_link, judge(fabric).heaviest);

	g_autofree uint8_t *after = fabric_tables(fabric);
	bool has_moved = memcmp(before, after, fabric->switch_count * fabric->lid_count) != 0;

	route_plan_free(fabric);
	return has_moved;
}

TEST(live_routes_are_adopted_unless_hosts_make_a_credit_loop)
{
	assert_false(adopting_moves_routes(fabric_two_levels(8, 4, 1, 4, 0)));
	assert_true(adopting_moves_routes(fabric_ring(6, 2)));
}

TEST(hosts_that_are_switched_on_one_by_one_end_as_well_routed)
{
	struct route_plan *fabric = fabric_two_levels(8, 4, 1, 4, 0);
	size_t all = fabric->target_count;

	for (fabric->target_count = fabric->switch_count + 1; fabric->target_count < all;
	     fabric->target_count++)
		solve_flawlessly(fabric);
	assert_perfect(fabric, 4);
	route_plan_free(fabric);
}

TEST(a_damaged_tree_is_within_a_tenth_of_the_least_load_possible)
{
	for (unsigned seed = 0; seed < 10; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric =
			seed % 2 ? fabric_two_levels(36, 18, 1, 18, 0) : fabric_three_levels(12);
		unsigned hosts_per_leaf = seed % 2 ? 18 : 6;

		for (unsigned pulls = 0; pulls < 20; pulls++)
			fabric_pull_any(fabric, dice);
		assert_true(10 * solve_flawlessly(fabric).heaviest <=
			    11 * least_heaviest(fabric, hosts_per_leaf));
		route_plan_free(fabric);
	}
}

/* Returns how many entries changed that still led to their target. */
static unsigned count_needless_moves(struct route_plan *fabric)
{
	g_autofree uint8_t *before = fabric_tables(fabric);
	unsigned moves = 0;

	solve_flawlessly(fabric);
	for (size_t i = 0; i < fabric->switch_count * fabric->target_count; i++) {
		const struct route_target *to = &fabric->targets[i / fabric->switch_count];
		uint32_t at = i % fabric->switch_count;

		moves += fabric->switches[at].lft[to->lid] !=
				 before[at * fabric->lid_count + to->lid] &&
			 judge_hops(fabric, before, at, to, to->lid) >= 0;
	}
	return moves;
}

TEST(repair_moves_only_the_routes_that_broke)
{
	for (unsigned seed = 0; seed < 40; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric =
			seed % 2 ? fabric_two_levels(8, 4, 1, 4, 0) : fabric_three_levels(6);

		solve_flawlessly(fabric);
		assert_true(fabric_pull_any(fabric, dice));
		assert_int_equal(count_needless_moves(fabric), 0);
		route_plan_free(fabric);
	}
}

TEST(a_missing_cable_changes_few_routes_even_when_all_are_made_afresh)
{
	struct route_plan *fabric = fabric_three_levels(12);

	solve_flawlessly(fabric);
	assert_true(fabric_pull(fabric, 1, 7));
	fabric->rebalance = true;
	assert_in_range(count_needless_moves(fabric), 0, fabric->target_count);
	route_plan_free(fabric);
}

TEST(a_tree_is_found_though_it_is_uneven_and_has_hosts_on_its_spines)
{
	struct route_plan *fabric = fabric_new(9, 64);
	const unsigned hosts[] = { 8, 8, 7, 8, 2, 0, 1, 1, 0 };

	for (uint32_t at = 0; at < 9; at++) {
		fabric_add_hosts(fabric, at, hosts[at], 0);
		for (uint32_t spine = 6; at < 6 && spine < 9; spine++)
			if (at != 2 || spine != 7)
				fabric_cable(fabric, at, spine);
	}
	fabric_set_policy(fabric, "ftree", NULL, NULL);
	solve_flawlessly(fabric);
	assert_string_equal(fabric->engine, "ftree");
	for (uint32_t at = 0; at < 9; at++)
		assert_int_equal(fabric->switches[at].level, at < 6);
	route_plan_free(fabric);
}

TEST(an_avoided_link_is_used_where_it_is_the_only_way)
{
	struct route_plan *fabric = fabric_two_levels(3, 1, 1, 1, 0);

	fabric->switches[1].links[2].avoidance = true;
	solve_flawlessly(fabric);
	route_plan_free(fabric);
}

static GArray *one_guid(uint64_t guid)
{
	return g_array_append_val(g_array_new(false, false, sizeof guid), guid);
}

TEST(updn_takes_its_root_from_a_switch_or_a_host_in_the_file)
{
	struct route_plan *fabric = fabric_ring(7, 1);

	fabric->rebalance = true;
	fabric_set_policy(fabric, "updn", one_guid(fabric->switches[3].guid), NULL);
	solve_flawlessly(fabric);
	assert_int_equal(fabric->switches[3].level, 0);
	fabric_set_policy(fabric, "updn", one_guid(fabric->targets[7 + 5].guid), NULL);
	solve_flawlessly(fabric);
	assert_int_equal(fabric->switches[5].level, 0);
	assert_null(fabric->fallback);
	route_plan_free(fabric);
}

TEST(each_engine_that_cannot_run_says_why)
{
	struct route_plan *fabric = fabric_ring(7, 1);

	fabric_set_policy(fabric, "file,updn", one_guid(42), NULL);
	solve_flawlessly(fabric);
	assert_string_equal(fabric->engine, "auto");
	assert_string_equal(fabric->fallback, "file: lfts_file is unset, missing or empty; "
					      "updn: no GUID in root_guid_file is in the fabric");
	route_plan_free(fabric);
}

TEST(a_route_in_a_file_follows_its_port_to_a_new_lid_and_gives_way_if_it_breaks)
{
	struct route_plan *fabric = fabric_two_levels(2, 3, 1, 1, 0);
	const struct route_target *host = &fabric->targets[fabric->target_count - 1];
	GArray *routes = g_array_new(false, false, sizeof(struct file_route));
	/* From the first leaf by the last spine to the host of the second. */
	const uint32_t way[][2] = { { 0, 4 }, { 4, 2 } };

	for (size_t hop = 0; hop < G_N_ELEMENTS(way); hop++) {
		struct file_route route = { .switch_guid = fabric->switches[way[hop][0]].guid,
					    .target_guid = host->guid,
					    .lid = 999,
					    .port = way[hop][1] };

		g_array_append_val(routes, route);
	}
	fabric_set_policy(fabric, "file", NULL, routes);
	solve_flawlessly(fabric);
	assert_int_equal(fabric->switches[0].lft[host->lid], 4);
	assert_true(fabric_pull(fabric, 4, 2));
	solve_flawlessly(fabric);
	assert_int_not_equal(fabric->switches[0].lft[host->lid], 4);
	route_plan_free(fabric);
}

TEST(a_tree_is_found_though_two_switches_have_twice_the_hosts_of_a_leaf)
{
	enum {
		ON_CORES,
		UNDER_LEAVES,
		SPINES,
		KINDS
	};
	const uint32_t leaves = 32, cores = 2 * leaves, added = cores + 16;

	for (unsigned kind = 0; kind < KINDS; kind++) {
		struct route_plan *fabric = fabric_new(added + (kind == SPINES ? 0 : 2), 256);

		for (uint32_t leaf = 0; leaf < leaves; leaf++) {
			fabric_add_hosts(fabric, leaf, 4, 0);
			for (unsigned i = 0; i < 4; i++) {
				fabric_cable(fabric, leaf, leaves + leaf / 4 * 4 + i);
				fabric_cable(fabric, leaves + leaf, cores + leaf % 4 * 4 + i);
			}
		}
		for (uint32_t i = 0; i < 2; i++) {
			fabric_add_hosts(fabric, (kind == SPINES ? leaves : added) + i, 8, 0);
			for (unsigned plane = 0; kind != SPINES && plane < 4; plane++)
				fabric_cable(fabric, added + i,
					     kind == ON_CORES ? cores + 4 * plane + i : 4 * i);
		}
		solve_flawlessly(fabric);
		assert_int_not_equal(fabric->tiers, 0);
		for (uint32_t at = 0; at < added; at++)
			assert_int_equal(fabric->switches[at].level, 2 - at / leaves);
		route_plan_free(fabric);
	}
}

TEST(the_fabric_is_described_though_no_engine_runs)
{
	struct route_plan *fabric = fabric_two_levels(4, 2, 1, 3, 0);

	fabric_set_policy(fabric, "no_fallback,file", NULL, NULL);
	route_solve(fabric);
	assert_string_equal(fabric->engine, "none");
	assert_int_equal(fabric->hosts, 12);
	assert_int_equal(fabric->tiers, 2);
	assert_int_equal(fabric->switches[0].level, 1);
	route_plan_free(fabric);
}

TEST(a_tree_is_found_though_a_spine_has_the_median_host)
{
	const uint32_t leaves = 12, spines = 4;
	struct route_plan *fabric = fabric_new(leaves + spines, 256);

	for (uint32_t leaf = 0; leaf < leaves; leaf++) {
		fabric_add_hosts(fabric, leaf, leaf < 8 ? 8 : 16, 0);
		for (uint32_t spine = 0; spine < spines; spine++)
			fabric_cable(fabric, leaf, leaves + spine);
	}
	fabric_add_hosts(fabric, leaves, 12, 0);
	solve_flawlessly(fabric);
	assert_int_equal(fabric->tiers, 2);
	route_plan_free(fabric);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(on_a_whole_tree_no_two_flows_of_a_shift_share_a_link),
		cmocka_unit_test(live_routes_are_adopted_unless_hosts_make_a_credit_loop),
		cmocka_unit_test(hosts_that_are_switched_on_one_by_one_end_as_well_routed),
		cmocka_unit_test(a_damaged_tree_is_within_a_tenth_of_the_least_load_possible),
		cmocka_unit_test(repair_moves_only_the_routes_that_broke),
		cmocka_unit_test(a_missing_cable_changes_few_routes_even_when_all_are_made_afresh),
		cmocka_unit_test(a_tree_is_found_though_it_is_uneven_and_has_hosts_on_its_spines),
		cmocka_unit_test(an_avoided_link_is_used_where_it_is_the_only_way),
		cmocka_unit_test(updn_takes_its_root_from_a_switch_or_a_host_in_the_file),
		cmocka_unit_test(each_engine_that_cannot_run_says_why),
		cmocka_unit_test(
			a_route_in_a_file_follows_its_port_to_a_new_lid_and_gives_way_if_it_breaks),
		cmocka_unit_test(hosts_take_the_spines_in_the_order_of_guid_routing_order_file),
		cmocka_unit_test(a_tree_is_found_though_a_spine_has_the_median_host),
		cmocka_unit_test(the_halves_of_a_large_fabric_give_the_same_tables_in_any_order),
		cmocka_unit_test(the_trials_of_a_mesh_give_the_same_tables_in_any_order),
		cmocka_unit_test(
			a_tree_is_found_though_two_switches_have_twice_the_hosts_of_a_leaf),
		cmocka_unit_test(the_fabric_is_described_though_no_engine_runs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
