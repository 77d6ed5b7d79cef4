/* What must hold on any fabric, tried on seeded random ones and on damaged trees. */
#include <string.h>

#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

#define SEEDS 120

static const char *const engines[] = { "auto", "ftree", "updn", "dnup", "minhop" };

static struct route_problem *any_fabric(GRand *dice)
{
	struct route_problem *fabric;
	unsigned size = g_rand_int_range(dice, 1, 24), shape = g_rand_int_range(dice, 0, 4);

	if (shape < 2)
		return fabric_random(dice, size);
	if (shape == 2)
		fabric = fabric_three_levels(size % 2 ? 4 : 6);
	else
		fabric = fabric_two_levels(2 + size / 2, 1 + size % 5, 1 + size % 2, 4, size % 3);
	for (int pulls = g_rand_int_range(dice, 0, 12); pulls > 0; pulls--)
		fabric_pull_any(fabric, dice);
	if (g_rand_boolean(dice))
		fabric_add_hosts(fabric, fabric->switch_count - 1, 1, 0);
	return fabric;
}

static GArray *any_roots(const struct route_problem *fabric, GRand *dice)
{
	if (g_rand_boolean(dice))
		return NULL;

	GArray *roots = g_array_new(false, false, sizeof(uint64_t));

	for (int count = g_rand_int_range(dice, 1, 5); count > 0; count--) {
		uint32_t at = g_rand_int_range(dice, 0, fabric->switch_count);

		g_array_append_val(roots, fabric->switches[at].guid);
	}
	return roots;
}

static void solve_soundly(struct route_problem *fabric)
{
	route_solve(fabric);

	struct findings findings = judge(fabric);

	assert_int_equal(findings.lost, 0);
	assert_int_equal(fabric->flaw != NULL, findings.hosts_loop);
	if (strcmp(fabric->engine, "minhop") != 0)
		assert_false(findings.loop);
}

static void assert_tables(const struct route_problem *fabric, const uint8_t *expected)
{
	g_autofree uint8_t *tables = fabric_tables(fabric);

	assert_memory_equal(tables, expected, fabric->switch_count * fabric->lid_count);
}

static void for_each_case(void (*property)(struct route_problem *fabric, GRand *dice))
{
	for (unsigned seed = 0; seed < SEEDS * G_N_ELEMENTS(engines); seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_problem *fabric = any_fabric(dice);

		fabric_set_policy(fabric, engines[seed % G_N_ELEMENTS(engines)],
				  any_roots(fabric, dice), NULL);
		solve_soundly(fabric);
		property(fabric, dice);
		route_problem_free(fabric);
	}
}

static void scramble(struct route_problem *fabric, GRand *dice, unsigned entries)
{
	while (entries--) {
		struct route_switch *sw =
			&fabric->switches[g_rand_int_range(dice, 0, fabric->switch_count)];
		unsigned lid = g_rand_int_range(dice, 0, fabric->lid_count);

		sw->lft[lid] = g_rand_int_range(dice, 0, sw->port_count + 3);
	}
}

static void is_repeatable(struct route_problem *fabric, GRand *dice)
{
	g_autofree uint8_t *first = fabric_tables(fabric);

	route_solve(fabric);
	assert_tables(fabric, first);
	scramble(fabric, dice, 500);
	fabric->rebalance = true;
	route_solve(fabric);
	assert_tables(fabric, first);
}

TEST(the_same_fabric_gives_the_same_tables)
{
	for_each_case(is_repeatable);
}

static void survives_damage(struct route_problem *fabric, GRand *dice)
{
	for (unsigned round = 0; round < 4; round++) {
		if (round == 3)
			scramble(fabric, dice, 2000);
		else
			fabric_pull_any(fabric, dice);
		solve_soundly(fabric);

		g_autofree uint8_t *repaired = fabric_tables(fabric);

		route_solve(fabric);
		assert_tables(fabric, repaired);
	}
}

TEST(repairs_are_sound_and_final)
{
	for_each_case(survives_damage);
}

static void assert_route_kept(const struct route_problem *fabric, const uint8_t *before,
			      uint32_t from, const struct route_target *to)
{
	for (unsigned lid = to->lid; lid < to->lid + (1U << to->lmc); lid++)
		for (uint32_t at = from; at != to->home;) {
			uint8_t port = before[at * fabric->lid_count + lid];

			assert_int_equal(fabric->switches[at].lft[lid], port);
			at = fabric->switches[at].links[port].far;
		}
}

static void ignores_hosts(struct route_problem *fabric, GRand *dice)
{
	g_autofree uint8_t *before = fabric_tables(fabric);

	for (size_t i = fabric->target_count; i-- > fabric->switch_count;)
		if (g_rand_boolean(dice))
			fabric_remove_target(fabric, i);
	route_solve(fabric);

	size_t stayed = fabric->target_count;

	fabric_add_hosts(fabric, g_rand_int_range(dice, 0, fabric->switch_count), 2, 0);
	solve_soundly(fabric);
	for (size_t from = fabric->switch_count; from < stayed; from++)
		for (size_t to = fabric->switch_count; to < stayed; to++)
			assert_route_kept(fabric, before, fabric->targets[from].home,
					  &fabric->targets[to]);
}

TEST(hosts_that_come_and_go_move_no_route_between_the_others)
{
	for_each_case(ignores_hosts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_same_fabric_gives_the_same_tables),
		cmocka_unit_test(repairs_are_sound_and_final),
		cmocka_unit_test(hosts_that_come_and_go_move_no_route_between_the_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
