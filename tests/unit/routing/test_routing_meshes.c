/* Fabrics that are no tree: their balance, their VLs and their repair. */
#include <string.h>

#include "sm/plan/routing/mesh/dimensions.h"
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

static const struct {
	enum mesh_shape shape;
	unsigned size;
	unsigned on_two_vls, on_one; /* the most routes on a link */
	bool is_shortest;	     /* on two */
} meshes[] = {
	{ MESH_SLIM_FLY, 5, 52, 140, true }, { MESH_DRAGONFLY, 4, 80, 130, true },
	{ MESH_HYPERX, 6, 24, 24, true },    { MESH_TORUS, 6, 140, 180, false },
	{ MESH_HYPERCUBE, 5, 64, 64, true },
};

TEST(each_shape_is_found_whichever_ports_its_cables_use)
{
	for (unsigned seed = 0; seed < 6 * G_N_ELEMENTS(meshes); seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		unsigned row = seed % G_N_ELEMENTS(meshes);
		struct route_plan *fabric = fabric_mesh(meshes[row].shape, meshes[row].size, dice);

		fabric->has_spare_vls = seed % 2;

		struct findings findings = solve_flawlessly(fabric);

		assert_in_range(findings.heaviest, 1,
				fabric->has_spare_vls ? meshes[row].on_two_vls
						      : meshes[row].on_one);
		assert_true(fabric->has_spare_vls || !route_plan_uses_last_hop_vl(fabric));
		if (fabric->has_spare_vls && meshes[row].is_shortest)
			assert_int_equal(findings.hops, solve_afresh(fabric, "minhop").hops);
		route_plan_free(fabric);
	}
}

TEST(with_cables_missing_it_is_near_the_paths_that_ignore_credit_loops)
{
	for (unsigned seed = 0; seed < 4 * G_N_ELEMENTS(meshes); seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		unsigned row = seed % G_N_ELEMENTS(meshes);
		struct route_plan *fabric = fabric_mesh(meshes[row].shape, meshes[row].size, dice);

		for (unsigned pulls = 0; pulls < 3; pulls++)
			fabric_pull_any(fabric, dice);
		fabric->has_spare_vls = true;

		unsigned heaviest = solve_flawlessly(fabric).heaviest;

		assert_in_range(heaviest, 1, solve_afresh(fabric, "minhop").heaviest * 5 / 4);
		route_plan_free(fabric);
	}
}

/* A ring that is cut at one switch is a line, whose middle carries twice as much at most. */
TEST(the_long_rings_of_a_torus_are_each_cut_once)
{
	for (unsigned size = 7; size <= 16; size += 3) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(size);
		struct route_plan *fabric = fabric_mesh(MESH_TORUS, size, size % 2 ? dice : NULL);
		unsigned on_whole_rings = fabric->target_count - fabric->switch_count;

		on_whole_rings = on_whole_rings * on_whole_rings / (8 * size);
		assert_in_range(solve_flawlessly(fabric).heaviest, 1, 2 * on_whole_rings);
		route_plan_free(fabric);
	}
}

/* Its ring is a line already, and needs no other cut. */
TEST(a_torus_that_lacks_a_cable_is_as_even)
{
	struct route_plan *fabric = fabric_mesh(MESH_TORUS, 16, NULL);
	unsigned whole = solve_flawlessly(fabric).heaviest;

	for (unsigned seed = 0; seed < 6; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *damaged = fabric_mesh(MESH_TORUS, 16, NULL);

		assert_true(fabric_pull_any(damaged, dice));
		assert_in_range(solve_flawlessly(damaged).heaviest, 1, whole * 5 / 4);
		route_plan_free(damaged);
	}
	route_plan_free(fabric);
}

TEST(a_hyperx_that_lacks_many_cables_gets_paths_by_load)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = fabric_mesh(MESH_HYPERX, 12, NULL);

	for (unsigned pulls = 0; pulls < 150; pulls++)
		fabric_pull_any(fabric, dice);
	assert_in_range(solve_flawlessly(fabric).heaviest, 1, 80);
	route_plan_free(fabric);
}

static bool is_product(struct route_plan *fabric)
{
	struct graph *graph = graph_new(fabric);
	struct dimensions dimensions = dimensions_by_cabling(graph);

	g_free(dimensions.preference);
	graph_free(graph);
	route_plan_free(fabric);
	return dimensions.is_product;
}

/* Between any two groups of eight there are two cables, which span one square. */
static struct route_plan *dragonfly_with_squares(void)
{
	struct route_plan *fabric = fabric_new(5 * 8, 64);

	for (uint32_t a = 0; a < fabric->switch_count; a++)
		for (uint32_t b = a + 1; b < fabric->switch_count; b++)
			if (a / 8 == b / 8 ||
			    (a % 2 == b % 2 && a % 8 / 2 == b / 8 - 1 && b % 8 / 2 == a / 8))
				fabric_cable(fabric, a, b);
	return fabric;
}

TEST(a_dragonfly_is_no_product_although_it_has_squares)
{
	assert_true(is_product(fabric_mesh(MESH_TORUS, 8, NULL)));
	assert_true(is_product(fabric_mesh(MESH_HYPERX, 8, NULL)));
	assert_false(is_product(fabric_mesh(MESH_SLIM_FLY, 5, NULL)));
	assert_false(is_product(dragonfly_with_squares()));
}

TEST(the_check_follows_the_vls)
{
	struct route_plan *fabric = fabric_mesh(MESH_SLIM_FLY, 5, NULL);

	fabric->has_spare_vls = true;
	solve_flawlessly(fabric);
	route_judge(fabric);
	assert_null(fabric->flaw);
	/* With one turn left on it, so that the check still has VLs to follow. */
	for (size_t at = 0; at < fabric->switch_count; at++)
		g_clear_pointer(&fabric->switches[at].last_hop_inputs, g_free);
	route_plan_set_vl(fabric, (struct turn){ 0, 3, 4 }, true);
	assert_true(route_plan_uses_last_hop_vl(fabric) && judge(fabric).hosts_loop);
	route_judge(fabric);
	assert_non_null(strstr(fabric->flaw, "credit loop"));
	route_plan_free(fabric);
}

static void route_clockwise(struct route_plan *ring, const struct route_target *to)
{
	for (uint32_t at = 0; at < ring->switch_count; at++)
		for (unsigned port = 1; at != to->home && port <= FABRIC_PORTS; port++)
			if (route_plan_far_end(ring, at, port) &&
			    ring->switches[at].links[port].far == (at + 1) % ring->switch_count)
				ring->switches[at].lft[to->lid] = port;
}

/* So large a fabric is checked in two halves, and only the last LIDs make the loop. */
TEST(the_check_follows_the_vls_of_every_lid)
{
	struct route_plan *ring = fabric_ring(700, 8);

	fabric_set_policy(ring, "updn", NULL, NULL);
	route_solve(ring);
	assert_null(ring->flaw);
	route_plan_set_vl(ring, (struct turn){ 0, 3, 4 }, true);
	route_clockwise(ring, &ring->targets[ring->target_count - 1]);
	route_clockwise(ring, &ring->targets[ring->target_count - 100]);
	route_judge(ring);
	assert_non_null(ring->flaw);
	assert_non_null(strstr(ring->flaw, "credit loop"));
	route_plan_free(ring);
}

static uint64_t hash_plan(const struct route_plan *fabric)
{
	uint64_t hash = 0;

	for (const struct route_switch *sw = fabric->switches;
	     sw < fabric->switches + fabric->switch_count; sw++) {
		hash = mix64(hash + (sw->rank << 8 | sw->parent_port));
		for (unsigned lid = 0; lid < fabric->lid_count; lid++)
			hash = mix64(hash + sw->lft[lid]);
		for (unsigned out = 1; sw->last_hop_inputs && out <= sw->port_count; out++)
			EACH_PORT_IN(in, &sw->last_hop_inputs[out])
				hash = mix64(hash + (out << 8 | in));
	}
	return hash;
}

TEST(one_cable_moves_little_but_its_own_routes_and_a_second_round_nothing)
{
	for (unsigned seed = 0; seed < 12 * G_N_ELEMENTS(meshes); seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		unsigned row = seed % G_N_ELEMENTS(meshes);
		struct route_plan *fabric = fabric_mesh(meshes[row].shape, meshes[row].size, dice);

		fabric->has_spare_vls = true;
		solve_flawlessly(fabric);

		g_autofree uint8_t *before = fabric_tables(fabric);
		uint64_t fresh = hash_plan(fabric);

		solve_flawlessly(fabric);
		assert_int_equal(hash_plan(fabric), fresh);
		assert_true(fabric_pull_any(fabric, dice));
		solve_flawlessly(fabric);
		/* Where routes have three links or more, no way round may suit all their turns. */
		assert_in_range(judge_needless_moves(fabric, before), 0,
				meshes[row].shape == MESH_TORUS ||
						meshes[row].shape == MESH_DRAGONFLY
					? fabric->switch_count * fabric->target_count / 50
					: 0);

		uint64_t repaired = hash_plan(fabric);

		solve_flawlessly(fabric);
		assert_int_equal(hash_plan(fabric), repaired);
		route_plan_free(fabric);
	}
}

TEST(any_fabric_stays_sound_through_damage_and_sick_switches)
{
	unsigned with_vls = 0;

	for (unsigned seed = 0; seed < 300; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_random(dice, g_rand_int_range(dice, 4, 24));

		fabric_set_policy(fabric, seed % 3 ? "auto" : "dor", NULL, NULL);
		for (unsigned round = 0; round < 6; round++) {
			fabric->has_spare_vls = g_rand_int_range(dice, 0, 8);
			fabric->rebalance = !g_rand_int_range(dice, 0, 3);
			solve_flawlessly(fabric);
			with_vls += route_plan_uses_last_hop_vl(fabric);
			fabric_pull_any(fabric, dice);
		}
		fabric->switches[seed % fabric->switch_count].is_unwritable = true;
		route_solve(fabric);
		assert_true(fabric->flaw || !judge(fabric).hosts_loop);
		route_plan_free(fabric);
	}
	assert_in_range(with_vls, 100, UINT_MAX);
}

/* Whether each route of a HyperX to another row and column begins in the row. */
static bool begins_in_the_row(const struct route_plan *fabric, unsigned size)
{
	for (uint32_t from = 0; from < fabric->switch_count; from++)
		for (uint32_t to = 0; to < fabric->switch_count; to++) {
			const struct route_switch *sw = &fabric->switches[from];
			uint32_t next = sw->links[sw->lft[fabric->targets[to].lid]].far;

			if (from % size != to % size && next / size != from / size)
				return false;
		}
	return true;
}

TEST(dor_takes_the_ports_in_the_order_of_its_file)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = fabric_mesh(MESH_HYPERX, 4, dice);

	solve_afresh(fabric, "dor");
	assert_false(begins_in_the_row(fabric, 4));
	fabric->policy->port_orders = g_array_new(false, false, sizeof(struct port_order));
	for (uint32_t at = 0; at < fabric->switch_count; at++)
		for (uint8_t port = 1, place = 0; port <= fabric->switches[at].port_count; port++)
			if (fabric->switches[at].links[port].far / 4 == at / 4)
				g_array_append_vals(fabric->policy->port_orders,
						    &(struct port_order){ fabric->switches[at].guid,
									  port, place++ },
						    1);
	fabric->rebalance = true;
	assert_int_equal(solve_flawlessly(fabric).heaviest, 16);
	assert_string_equal(fabric->engine, "dor");
	assert_true(begins_in_the_row(fabric, 4));
	route_plan_free(fabric);
}

TEST(dor_shares_parallel_cables_and_has_no_loop_on_a_ring)
{
	struct route_plan *pair = fabric_new(2, 16), *ring = fabric_ring(8, 1);

	for (uint32_t at = 0; at < 2; at++) {
		fabric_add_hosts(pair, at, 4, 0);
		fabric_cable(pair, 0, 1);
	}
	assert_int_equal(solve_afresh(pair, "dor").heaviest, 8);
	assert_false(solve_afresh(ring, "dor").loop);
	route_plan_free(pair);
	route_plan_free(ring);
}

TEST(the_engines_that_need_an_sl_for_each_path_run_auto)
{
	static const char *const names[] = { "lash", "sssp", "dfsssp", "nue",
					     "torus-2qos,no_fallback" };
	struct route_plan *fabric = fabric_mesh(MESH_HYPERX, 4, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		assert_int_equal(solve_afresh(fabric, names[i]).heaviest, 16);
		assert_string_equal(fabric->engine, "auto");
		assert_null(fabric->fallback);
	}
	route_plan_free(fabric);
}

TEST(no_fallback_leaves_the_tables_alone_and_says_so)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = fabric_mesh(MESH_HYPERX, 4, NULL);

	solve_flawlessly(fabric);

	uint64_t before = hash_plan(fabric);

	fabric_pull_any(fabric, dice);
	assert_int_not_equal(solve_afresh(fabric, "no_fallback,ftree").lost, 0);
	assert_int_equal(hash_plan(fabric), before);
	assert_string_equal(fabric->engine, "none");
	assert_non_null(strstr(fabric->fallback, "no_fallback"));
	assert_non_null(fabric->flaw);
	route_plan_free(fabric);
}

TEST(a_torus_whose_hosts_make_it_look_like_a_tree_gets_ordered_links)
{
	for (unsigned seed = 0; seed < 4; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_mesh(MESH_TORUS, 6, dice);

		fabric->target_count = fabric->switch_count;
		for (uint32_t at = 0; at < fabric->switch_count; at++)
			fabric_add_hosts(fabric, at, (at / 6 + at) % 2 ? 4 : 1, 0);
		fabric->has_spare_vls = true;
		assert_in_range(solve_flawlessly(fabric).heaviest, 1, 220);
		assert_int_equal(fabric->tiers, 0);
		assert_true(fabric_pull_any(fabric, dice));
		solve_flawlessly(fabric);
		assert_non_null(strstr(fabric->method, "ordered links"));
		route_plan_free(fabric);
	}
}

TEST(ordered_links_are_not_tried_on_a_tree_that_lacks_cables)
{
	for (unsigned seed = 0; seed < 40; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric =
			seed % 2 ? fabric_three_levels(8) : fabric_two_levels(16, 8, 1, 8, 0);

		for (unsigned pulls = 0; pulls < 25; pulls++)
			fabric_pull_any(fabric, dice);
		solve_flawlessly(fabric);
		assert_false(fabric->depends_on_vls);
		route_plan_free(fabric);
	}
}

static struct route_plan *in_hand;
static unsigned steps_left, steps_after;

/* A large fabric comes here for each batch of LIDs that it balances. */
static void abandon_in_time(void (*work)(void *part), void *first, void *second)
{
	steps_after += in_hand->is_abandoned;
	if (!steps_left--)
		in_hand->is_abandoned = true;
	work(first);
	work(second);
}

TEST(a_plan_that_is_abandoned_is_not_worked_out)
{
	struct route_plan *fabric = fabric_mesh(MESH_HYPERX, 6, NULL);

	fabric->is_abandoned = true;
	route_solve(fabric);
	assert_null(fabric->method);
	assert_int_equal(fabric->switches->lft[2], LFT_NO_ROUTE);
	route_plan_free(fabric);

	fabric = in_hand = fabric_mesh_with_hosts(MESH_TORUS, 33, 3, NULL);
	fabric_set_policy(fabric, "updn", NULL, NULL);
	fabric->run_both = abandon_in_time;
	steps_left = 3;
	route_solve(fabric);
	assert_true(fabric->is_abandoned);
	assert_in_range(steps_after, 0, 8);
	route_plan_free(fabric);
}

TEST(many_hosts_on_spines_do_not_crowd_the_leaf_that_joins_them)
{
	struct route_plan *fabric = fabric_two_levels(18, 9, 1, 9, 0);

	fabric_add_hosts(fabric, 18, 18, 0);
	fabric_add_hosts(fabric, 19, 18, 0);
	assert_in_range(solve_flawlessly(fabric).heaviest, 1, 220);
	route_plan_free(fabric);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_shape_is_found_whichever_ports_its_cables_use),
		cmocka_unit_test(with_cables_missing_it_is_near_the_paths_that_ignore_credit_loops),
		cmocka_unit_test(the_long_rings_of_a_torus_are_each_cut_once),
		cmocka_unit_test(a_torus_that_lacks_a_cable_is_as_even),
		cmocka_unit_test(a_hyperx_that_lacks_many_cables_gets_paths_by_load),
		cmocka_unit_test(a_dragonfly_is_no_product_although_it_has_squares),
		cmocka_unit_test(the_check_follows_the_vls),
		cmocka_unit_test(the_check_follows_the_vls_of_every_lid),
		cmocka_unit_test(
			one_cable_moves_little_but_its_own_routes_and_a_second_round_nothing),
		cmocka_unit_test(any_fabric_stays_sound_through_damage_and_sick_switches),
		cmocka_unit_test(dor_takes_the_ports_in_the_order_of_its_file),
		cmocka_unit_test(dor_shares_parallel_cables_and_has_no_loop_on_a_ring),
		cmocka_unit_test(the_engines_that_need_an_sl_for_each_path_run_auto),
		cmocka_unit_test(no_fallback_leaves_the_tables_alone_and_says_so),
		cmocka_unit_test(a_torus_whose_hosts_make_it_look_like_a_tree_gets_ordered_links),
		cmocka_unit_test(ordered_links_are_not_tried_on_a_tree_that_lacks_cables),
		cmocka_unit_test(a_plan_that_is_abandoned_is_not_worked_out),
		cmocka_unit_test(many_hosts_on_spines_do_not_crowd_the_leaf_that_joins_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
