/* Meshes so large that only some LIDs of each switch are routed, and the others follow. */
#include <string.h>

#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

/* The least square mesh in which a switch keeps one LID. */
#define SIDE 23
#define SWITCHES (SIDE * SIDE)

static struct route_plan *bare_mesh(enum mesh_shape shape, unsigned lids_each)
{
	struct route_plan *fabric = fabric_new(SWITCHES, SWITCHES * (lids_each + 1));

	fabric_cable_mesh(fabric, shape, SIDE, NULL);
	fabric->has_spare_vls = true;
	return fabric;
}

static void add_hosts_everywhere(struct route_plan *fabric, unsigned count, uint8_t lmc)
{
	for (uint32_t at = 0; at < SWITCHES; at++)
		fabric_add_hosts(fabric, at, count, lmc);
}

/* The ports by which one switch sends to the LIDs of the hosts of another. */
static unsigned count_ways(const struct route_plan *fabric, uint32_t from, uint32_t home)
{
	bool is_taken[UINT8_MAX + 1] = { 0 };
	unsigned ways = 0;

	for (const struct route_target *to = fabric->targets;
	     to < fabric->targets + fabric->target_count; to++)
		for (unsigned i = 0; to->home == home && target_is_host(to) && i < 1U << to->lmc;
		     i++) {
			uint8_t port = fabric->switches[from].lft[to->lid + i];

			ways += !is_taken[port];
			is_taken[port] = true;
		}
	return ways;
}

static unsigned most_ways(const struct route_plan *fabric, uint32_t home)
{
	unsigned most = 0;

	for (uint32_t from = 0; from < fabric->switch_count; from++)
		if (from != home)
			most = MAX(most, count_ways(fabric, from, home));
	return most;
}

TEST(the_hosts_of_a_switch_share_routes_and_a_dragonfly_is_as_even_as_it_can_be)
{
	const unsigned group = 16, hosts_each = 3, in_group = group * hosts_each;
	struct route_plan *fabric = fabric_mesh_with_hosts(MESH_DRAGONFLY, group, hosts_each, NULL);

	fabric->has_spare_vls = true;
	assert_in_range(solve_flawlessly(fabric).heaviest, 1, in_group * in_group * 21 / 20);
	assert_int_equal(most_ways(fabric, 7), 1);
	route_plan_free(fabric);
}

TEST(on_one_vl_a_large_dragonfly_is_well_below_up_down)
{
	struct route_plan *fabric = fabric_mesh(MESH_DRAGONFLY, 22, NULL);

	assert_in_range(solve_flawlessly(fabric).heaviest, 1, 5200);
	route_plan_free(fabric);
}

TEST(the_load_is_true_with_any_mix_of_hosts_and_lmc)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = bare_mesh(MESH_TORUS, 12);

	for (uint32_t at = 0; at < SWITCHES; at++)
		for (int left = g_rand_int_range(dice, 0, 6); left; left--)
			fabric_add_hosts(fabric, at, 1, g_rand_boolean(dice));
	fabric_add_aggregation_nodes(fabric);
	solve_flawlessly(fabric);
	assert_true(fabric_pull_any(fabric, dice));
	solve_flawlessly(fabric);
	assert_non_null(strstr(fabric->method, "ordered links"));
	route_plan_free(fabric);
}

/* Else it would seem three times as good as it is, and be kept. */
TEST(up_down_is_weighed_for_all_hosts)
{
	struct route_plan *fabric = fabric_mesh_with_hosts(MESH_HYPERX, SIDE, 3, NULL);

	fabric->has_spare_vls = true;
	assert_int_equal(solve_flawlessly(fabric).heaviest, SIDE * 3 * 3);
	route_plan_free(fabric);
}

TEST(the_hosts_of_a_neighbour_are_spread_over_parallel_cables)
{
	struct route_plan *fabric = bare_mesh(MESH_TORUS, 4);

	fabric_cable_mesh(fabric, MESH_TORUS, SIDE, NULL);
	add_hosts_everywhere(fabric, 4, 0);
	solve_flawlessly(fabric);
	assert_int_equal(most_ways(fabric, 0), 2);
	route_plan_free(fabric);
}

TEST(the_lids_of_a_port_are_spread_over_the_ways)
{
	struct route_plan *fabric = bare_mesh(MESH_TORUS, 5);

	fabric_cable_mesh(fabric, MESH_TORUS, SIDE, NULL);
	add_hosts_everywhere(fabric, 1, 2);
	solve_flawlessly(fabric);
	assert_int_equal(count_ways(fabric, 1, 0), 2);
	route_plan_free(fabric);
}

/* Switch i of each group is a leaf if i is even. Each spine has a cable to the next group. */
TEST(the_hosts_of_a_leaf_are_spread_over_the_spines_of_its_group)
{
	const unsigned group = 8, switches = 66 * group;
	struct route_plan *fabric = fabric_new(switches, 3 * switches);

	for (uint32_t leaf = 0; leaf < switches; leaf += 2) {
		fabric_add_hosts(fabric, leaf, group / 2, 0);
		for (uint32_t spine = 1; spine < group; spine += 2)
			fabric_cable(fabric, leaf, leaf / group * group + spine);
		fabric_cable(fabric, leaf + 1, (leaf + 1 + group * (1 + leaf % group)) % switches);
	}
	fabric->has_spare_vls = true;
	solve_flawlessly(fabric);
	assert_non_null(strstr(fabric->method, "ordered links"));
	assert_in_range(most_ways(fabric, 0), 2, group / 2);
	route_plan_free(fabric);
}

TEST(a_repair_keeps_the_routes_of_hosts_that_came_later)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = bare_mesh(MESH_HYPERX, 3);

	add_hosts_everywhere(fabric, 2, 0);
	solve_flawlessly(fabric);
	add_hosts_everywhere(fabric, 1, 0);
	solve_flawlessly(fabric);
	assert_int_equal(most_ways(fabric, 0), 2);

	g_autofree uint8_t *before = fabric_tables(fabric);

	assert_true(fabric_pull_any(fabric, dice));
	solve_flawlessly(fabric);
	assert_int_equal(judge_needless_moves(fabric, before), 0);
	route_plan_free(fabric);
}

TEST(new_hosts_are_routed_around_an_unwritable_switch)
{
	const uint32_t sick = SIDE + 1;
	struct route_plan *fabric = bare_mesh(MESH_HYPERX, 3);

	add_hosts_everywhere(fabric, 2, 0);
	solve_flawlessly(fabric);

	g_autofree uint8_t *held = g_memdup2(fabric->switches[sick].lft, fabric->lid_count);

	fabric->switches[sick].is_unwritable = true;
	for (uint32_t at = 0; at < SWITCHES; at++)
		fabric_add_hosts(fabric, at, at != sick, 0);
	route_solve(fabric);
	assert_null(fabric->flaw);
	assert_int_equal(judge(fabric).lost, SWITCHES - 1); /* from that switch alone */
	assert_memory_equal(fabric->switches[sick].lft, held, fabric->lid_count);
	assert_non_null(strstr(fabric->method, "ordered links"));
	route_plan_free(fabric);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			the_hosts_of_a_switch_share_routes_and_a_dragonfly_is_as_even_as_it_can_be),
		cmocka_unit_test(on_one_vl_a_large_dragonfly_is_well_below_up_down),
		cmocka_unit_test(the_load_is_true_with_any_mix_of_hosts_and_lmc),
		cmocka_unit_test(up_down_is_weighed_for_all_hosts),
		cmocka_unit_test(the_hosts_of_a_neighbour_are_spread_over_parallel_cables),
		cmocka_unit_test(the_lids_of_a_port_are_spread_over_the_ways),
		cmocka_unit_test(the_hosts_of_a_leaf_are_spread_over_the_spines_of_its_group),
		cmocka_unit_test(a_repair_keeps_the_routes_of_hosts_that_came_later),
		cmocka_unit_test(new_hosts_are_routed_around_an_unwritable_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
