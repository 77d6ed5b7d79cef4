/* Groups of leaves and spines whose spines are cabled to each other, on one VL. */
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

static struct findings solve_afresh(struct route_plan *fabric, const char *engine)
{
	fabric_set_policy(fabric, engine, NULL, NULL);
	fabric->rebalance = true;
	route_solve(fabric);
	fabric->rebalance = false;
	return judge(fabric);
}

static void assert_as_good_as_minhop(struct route_plan *fabric, const char *engine)
{
	struct findings shortest = solve_afresh(fabric, "minhop");
	struct findings findings = solve_afresh(fabric, engine);

	assert_null(fabric->flaw);
	assert_false(findings.lost || findings.loop);
	assert_false(fabric->depends_on_vls);
	assert_int_equal(findings.hops, shortest.hops);
	assert_in_range(findings.heaviest, 1, shortest.heaviest * 11 / 10);
}

TEST(no_link_carries_more_than_the_cabling_forces)
{
	static const struct {
		unsigned groups, size, hosts_per_leaf, cables_per_pair, heaviest;
	} rows[] = {
		{ 5, 4, 4, 4, 76 },  /* a leaf's 4 hosts to 76 others, over 4 uplinks */
		{ 9, 8, 4, 8, 144 }, /* 4 to 284, over 8, in fours */
		{ 9, 4, 4, 1, 256 }, /* a group's 16 hosts to another's, over one cable */
		{ 3, 8, 8, 8, 512 }, /* so few between the groups that it is nearly a tree */
		{ 17, 8, 8, 4, 1080 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		struct route_plan *fabric =
			fabric_dragonfly_plus(rows[i].groups, rows[i].size, rows[i].hosts_per_leaf,
					      rows[i].cables_per_pair);

		assert_int_equal(solve_flawlessly(fabric).heaviest, rows[i].heaviest);
		assert_string_equal(fabric->method, "up/down");
		assert_int_equal(fabric->tiers, 0);
		assert_null(fabric->imbalance);
		route_plan_free(fabric);
	}
}

TEST(any_size_takes_only_shortest_paths_under_each_up_down_engine)
{
	static const char *const engines[] = { "auto", "updn", "dnup" };

	for (unsigned seed = 0; seed < 90; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		unsigned groups = g_rand_int_range(dice, 2, 10),
			 size = g_rand_int_range(dice, 2, 6);
		struct route_plan *fabric =
			fabric_dragonfly_plus(groups, size, 3, g_rand_int_range(dice, 1, size + 2));

		assert_as_good_as_minhop(fabric, engines[seed % G_N_ELEMENTS(engines)]);
		route_plan_free(fabric);
	}
}

/* Two thirds of the hosts, all of the second group among them. */
static void switch_off_hosts(struct route_plan *fabric, unsigned size, GRand *dice)
{
	for (size_t i = fabric->target_count; i-- > fabric->switch_count;)
		if (fabric->targets[i].home / (2 * size) == 1 || g_rand_int_range(dice, 0, 3))
			fabric_remove_target(fabric, i);
}

TEST(so_does_one_with_empty_leaves_and_an_empty_group)
{
	for (unsigned seed = 0; seed < 20; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_dragonfly_plus(9, 4, 4, 1 + seed % 4);

		switch_off_hosts(fabric, 4, dice);
		assert_as_good_as_minhop(fabric, "auto");
		route_plan_free(fabric);
	}
}

/* The large one is routed in two halves, each of which knows only its own load. */
TEST(a_shift_is_shared_evenly_by_the_cables_between_two_groups)
{
	struct route_plan *small = fabric_dragonfly_plus(9, 8, 8, 4);
	struct route_plan *large = fabric_dragonfly_plus(25, 14, 14, 14);

	route_solve(small);
	route_solve(large);
	assert_int_equal(judge_shifts(small), 8 * 8 / 4);
	assert_int_equal(large->heaviest_link, large->hosts - 14);
	route_plan_free(small);
	route_plan_free(large);
}

TEST(one_cable_moves_no_route_that_it_did_not_break)
{
	for (unsigned seed = 0; seed < 80; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_dragonfly_plus(7, 4, 4, 2 + seed % 3);

		solve_flawlessly(fabric);

		g_autofree uint8_t *before = fabric_tables(fabric);

		assert_true(fabric_pull_any(fabric, dice));
		solve_flawlessly(fabric);
		assert_int_equal(judge_needless_moves(fabric, before), 0);
		route_plan_free(fabric);
	}
}

TEST(a_mesh_with_few_hosts_on_does_not_pass_for_one)
{
	struct route_plan *fabric = fabric_mesh_with_hosts(MESH_TORUS, 7, 0, NULL);

	fabric_add_hosts(fabric, 0, 2, 0);
	fabric_add_hosts(fabric, 3, 2, 0);
	solve_flawlessly(fabric);
	assert_true(fabric->depends_on_vls);
	route_plan_free(fabric);
}

TEST(nor_does_a_tree_with_many_hosts_on_its_spines)
{
	struct route_plan *fabric = fabric_two_levels(8, 2, 1, 4, 0);

	fabric_add_hosts(fabric, 8, 2, 0);
	fabric_add_hosts(fabric, 9, 2, 0);
	solve_afresh(fabric, "updn");
	assert_int_equal(fabric->tiers, 2);
	route_plan_free(fabric);
}

/* Two pods of six leaves and two spines, and four cores. Storage is on the last switch. */
TEST(nor_does_a_tree_with_a_leaf_on_its_cores)
{
	const uint32_t first_spine = 12, first_core = 16, storage = 20;
	struct route_plan *fabric = fabric_new(storage + 1, 100);

	for (uint32_t leaf = 0; leaf < first_spine; leaf++) {
		fabric_add_hosts(fabric, leaf, 2, 0);
		for (unsigned i = 0; i < 2; i++)
			fabric_cable(fabric, leaf, first_spine + leaf / 6 * 2 + i);
	}
	for (uint32_t core = first_core; core < storage; core++) {
		fabric_cable(fabric, core, first_spine + core % 2);
		fabric_cable(fabric, core, first_spine + core % 2 + 2);
		fabric_cable(fabric, core, storage);
	}
	fabric_add_hosts(fabric, storage, 10, 0);
	solve_flawlessly(fabric);
	assert_int_equal(fabric->tiers, 3);
	assert_false(fabric->depends_on_vls);
	route_plan_free(fabric);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_link_carries_more_than_the_cabling_forces),
		cmocka_unit_test(any_size_takes_only_shortest_paths_under_each_up_down_engine),
		cmocka_unit_test(so_does_one_with_empty_leaves_and_an_empty_group),
		cmocka_unit_test(a_shift_is_shared_evenly_by_the_cables_between_two_groups),
		cmocka_unit_test(one_cable_moves_no_route_that_it_did_not_break),
		cmocka_unit_test(a_mesh_with_few_hosts_on_does_not_pass_for_one),
		cmocka_unit_test(nor_does_a_tree_with_many_hosts_on_its_spines),
		cmocka_unit_test(nor_does_a_tree_with_a_leaf_on_its_cores),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
