/* What must hold on any fabric, tried on seeded random ones and on damaged trees. */
#include <string.h>

#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

#define SEEDS 120

static const char *const engines[] = { "auto", "ftree", "updn", "dnup", "minhop" };

static GArray *any_roots(const struct route_plan *fabric, GRand *dice)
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

static void solve_soundly(struct route_plan *fabric)
{
	route_solve(fabric);

	struct findings findings = judge(fabric);

	assert_int_equal(findings.lost, 0);
	assert_int_equal(fabric->flaw != NULL, findings.hosts_loop);
	if (strcmp(fabric->engine, "minhop") != 0)
		assert_false(findings.loop);
}

static void assert_tables(const struct route_plan *fabric, const uint8_t *expected)
{
	g_autofree uint8_t *tables = fabric_tables(fabric);

	assert_memory_equal(tables, expected, fabric->switch_count * fabric->lid_count);
}

static void for_each_case(void (*property)(struct route_plan *fabric, GRand *dice))
{
	for (unsigned seed = 0; seed < SEEDS * G_N_ELEMENTS(engines); seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_any(dice);

		fabric_set_policy(fabric, engines[seed % G_N_ELEMENTS(engines)],
				  any_roots(fabric, dice), NULL);
		solve_soundly(fabric);
		property(fabric, dice);
		route_plan_free(fabric);
	}
}

static void scramble(struct route_plan *fabric, GRand *dice, unsigned entries)
{
	while (entries--) {
		struct route_switch *sw =
			&fabric->switches[g_rand_int_range(dice, 0, fabric->switch_count)];
		unsigned lid = g_rand_int_range(dice, 0, fabric->lid_count);

		sw->lft[lid] = g_rand_int_range(dice, 0, sw->port_count + 3);
	}
}

static void is_repeatable(struct route_plan *fabric, GRand *dice)
{
	g_autofree uint8_t *first = fabric_tables(fabric);

	route_solve(fabric);
	assert_tables(fabric, first);
	scramble(fabric, dice, 500);
	/* Or the order that is in force would be kept. */
	for (size_t at = 0; at < fabric->switch_count; at++)
		fabric->switches[at].parent_port = 0;
	fabric->rebalance = true;
	route_solve(fabric);
	assert_tables(fabric, first);
}

TEST(the_same_fabric_gives_the_same_tables)
{
	for_each_case(is_repeatable);
}

static void survives_damage(struct route_plan *fabric, GRand *dice)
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

static void assert_route_kept(const struct route_plan *fabric, const uint8_t *before, uint32_t from,
			      const struct route_target *to)
{
	for (unsigned lid = to->lid; lid < to->lid + (1U << to->lmc); lid++)
		for (uint32_t at = from; at != to->home;) {
			uint8_t port = before[at * fabric->lid_count + lid];

			assert_int_equal(fabric->switches[at].lft[lid], port);
			at = fabric->switches[at].links[port].far;
		}
}

static void ignores_hosts(struct route_plan *fabric, GRand *dice)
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

/* The file holds the first engine's tables with a quarter of the lines missing. */
static void completes_a_file(struct route_plan *fabric, GRand *dice)
{
	GArray *routes = g_array_new(false, false, sizeof(struct file_route));
	bool may_loop = strcmp(fabric->method, "up/down") != 0;

	for (size_t i = 0; i < fabric->switch_count * fabric->lid_count; i++) {
		const struct route_switch *sw = &fabric->switches[i / fabric->lid_count];
		struct file_route route = { .switch_guid = sw->guid,
					    .lid = i % fabric->lid_count,
					    .port = sw->lft[i % fabric->lid_count] };

		if (route.port != LFT_NO_ROUTE && (!routes->len || g_rand_int_range(dice, 0, 4)))
			g_array_append_val(routes, route);
	}
	fabric_set_policy(fabric, "file", NULL, routes);
	route_solve(fabric);
	assert_string_equal(fabric->engine, "file");

	struct findings findings = judge(fabric);
	g_autofree uint8_t *first = fabric_tables(fabric);

	assert_int_equal(findings.lost, 0);
	assert_int_equal(fabric->flaw != NULL, findings.hosts_loop);
	assert_true(may_loop || !findings.loop);
	scramble(fabric, dice, 500);
	route_solve(fabric);
	assert_tables(fabric, first);
}

TEST(the_gaps_in_a_file_are_filled_and_add_no_loop)
{
	for_each_case(completes_a_file);
}

static void keeps_off_avoided_links(struct route_plan *fabric, GRand *dice)
{
	for (unsigned tries = 0; tries < 6; tries++)
		fabric_avoid_any(fabric, dice);
	solve_soundly(fabric);
	for (size_t i = 0; i < fabric->switch_count * fabric->lid_count; i++) {
		const struct route_switch *sw = &fabric->switches[i / fabric->lid_count];
		uint8_t port = sw->lft[i % fabric->lid_count];

		assert_true(port == LFT_NO_ROUTE || !sw->links[port].avoidance);
	}
}

TEST(avoided_links_carry_no_route)
{
	for_each_case(keeps_off_avoided_links);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_same_fabric_gives_the_same_tables),
		cmocka_unit_test(repairs_are_sound_and_final),
		cmocka_unit_test(hosts_that_come_and_go_move_no_route_between_the_others),
		cmocka_unit_test(the_gaps_in_a_file_are_filled_and_add_no_loop),
		cmocka_unit_test(avoided_links_carry_no_route),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
