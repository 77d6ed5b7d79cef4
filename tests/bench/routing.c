/* Times and weighs the routes of large trees and of meshes, and times their repair. */
#include "sm/io/run_both.h"
#include "sm/plan/routing/check.h"
#include "tests/unit/routing/fabrics.h"

#include <stdio.h>

static double ms_since(int64_t began_us)
{
	return (double)(g_get_monotonic_time() - began_us) / 1000;
}

/* Without the search for a split fabric, which so few cables do not cause. */
static void pull_cables(struct route_plan *fabric, GRand *dice, unsigned percent)
{
	for (uint32_t at = 0; at < fabric->switch_count; at++)
		for (unsigned port = 1; port <= fabric->switches[at].port_count; port++) {
			struct route_link *link = &fabric->switches[at].links[port];

			if (link->far >= at || (unsigned)g_rand_int_range(dice, 0, 100) >= percent)
				continue;
			fabric->switches[link->far].links[link->far_port].far = NO_SWITCH;
			link->far = NO_SWITCH;
		}
}

/* route_solve ends with the same checks. */
static double time_checks(const struct route_plan *fabric)
{
	struct graph *graph = graph_new(fabric);
	int64_t began_us = g_get_monotonic_time();
	g_autofree char *flaw = tables_check(graph, fabric, NULL, false);
	double ms = ms_since(began_us);

	g_assert_null(flaw);
	graph_free(graph);
	return ms;
}

static double time_solving(struct route_plan *fabric, bool is_afresh)
{
	int64_t began_us = g_get_monotonic_time();

	fabric->rebalance = is_afresh;
	fabric->run_both = run_both_on_threads;
	route_solve(fabric);
	g_assert_null(fabric->flaw);
	return ms_since(began_us);
}

static double time_loss_of(struct route_plan *fabric, uint32_t dead_switch)
{
	fabric_remove_switch(fabric, dead_switch);
	return time_solving(fabric, false);
}

static void time_tree(unsigned radix, unsigned missing_percent)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = fabric_three_levels(radix);

	pull_cables(fabric, dice, missing_percent);

	double ms = time_solving(fabric, true);

	printf("%u %zu %u %.0f %.0f %" PRIu64, fabric->hosts, fabric->switch_count, missing_percent,
	       ms, time_checks(fabric), fabric->heaviest_link);
	printf(" %.0f", time_loss_of(fabric, fabric->switch_count - radix));
	printf(" %.0f\n", time_loss_of(fabric, fabric->switch_count / 2));
	route_plan_free(fabric);
}

static void weigh(const char *name, struct route_plan *fabric)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	double one_vl_ms = time_solving(fabric, true);
	uint64_t on_one = fabric->heaviest_link;

	fabric_set_policy(fabric, "updn", NULL, NULL);
	time_solving(fabric, true);

	uint64_t up_down = fabric->heaviest_link;

	fabric_set_policy(fabric, "auto", NULL, NULL);
	fabric->has_spare_vls = true;

	double ms = time_solving(fabric, true);

	printf("%s %zu %u %" PRIu64 " %" PRIu64 " %.0f %" PRIu64 " %.0f", name,
	       fabric->switch_count, fabric->hosts, up_down, on_one, one_vl_ms,
	       fabric->heaviest_link, ms);
	fabric_pull_any(fabric, dice);
	printf(" %.0f", time_solving(fabric, false));
	printf(" %.0f\n", time_solving(fabric, true));
	route_plan_free(fabric);
}

static void weigh_mesh(const char *name, enum mesh_shape shape, unsigned size, unsigned hosts_each,
		       unsigned missing_percent)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = fabric_mesh_with_hosts(shape, size, hosts_each, NULL);

	pull_cables(fabric, dice, missing_percent);
	weigh(name, fabric);
}

int main(int argc, char **argv)
{
	if (argc > 1 && g_str_equal(argv[1], "trees")) {
		puts("hosts switches missing_percent ms checks_ms heaviest core_ms spine_ms");
		for (unsigned radix = 36; radix <= 54; radix += 18) {
			time_tree(radix, 0);
			time_tree(radix, 1);
		}
	} else if (argc > 1 && g_str_equal(argv[1], "meshes")) {
		puts("shape switches hosts up_down one_vl one_vl_ms two_vls ms repair_ms "
		     "afresh_ms");
		weigh_mesh("Slim_Fly", MESH_SLIM_FLY, 5, 2, 0);
		weigh_mesh("Slim_Fly", MESH_SLIM_FLY, 13, 10, 0);
		weigh_mesh("Dragonfly", MESH_DRAGONFLY, 4, 2, 0);
		weigh_mesh("Dragonfly", MESH_DRAGONFLY, 12, 6, 0);
		weigh_mesh("Dragonfly", MESH_DRAGONFLY, 22, 12, 0);
		weigh_mesh("Dragonfly,_damaged", MESH_DRAGONFLY, 22, 12, 1);
		weigh("Dragonfly+", fabric_dragonfly_plus(5, 4, 4, 4));
		weigh("Dragonfly+", fabric_dragonfly_plus(23, 18, 18, 18));
		weigh("Dragonfly+", fabric_dragonfly_plus(33, 16, 16, 8));
		weigh_mesh("HyperX", MESH_HYPERX, 6, 2, 0);
		weigh_mesh("HyperX", MESH_HYPERX, 16, 8, 0);
		weigh_mesh("HyperX", MESH_HYPERX, 32, 8, 0);
		weigh_mesh("HyperX,_damaged", MESH_HYPERX, 32, 8, 1);
		weigh_mesh("Torus", MESH_TORUS, 6, 2, 0);
		weigh_mesh("Torus", MESH_TORUS, 16, 8, 0);
		weigh_mesh("Torus", MESH_TORUS, 32, 8, 0);
		weigh_mesh("Torus,_damaged", MESH_TORUS, 32, 8, 1);
	} else {
		fputs("usage: routing trees | meshes\n", stderr);
		return 2;
	}
	return 0;
}
