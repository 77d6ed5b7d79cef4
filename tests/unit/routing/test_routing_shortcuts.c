/* What makes large fabrics quick: skipped blocks, and an even first fill. */
#include "sm/plan/routing/cdg.h"
#include "sm/plan/routing/fresh.h"
#include "sm/plan/routing/levels.h"
#include "sm/plan/routing/load.h"
#include "sm/plan/routing/tables.h"
#include "sm/plan/routing/updn_order.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

#define SEEDS 12

static unsigned count_turns(const struct graph *graph, const struct cdg *cdg)
{
	unsigned count = 0;

	for (uint32_t in = 0; in < graph->channel_count; in++)
		count += cdg_count_turns(cdg, in);
	return count;
}

static void expect_load_and_turns(struct graph *graph)
{
	g_autofree uint64_t *load = g_new0(uint64_t, graph->channel_count);
	g_autoptr(GHashTable) turns = g_hash_table_new(NULL, NULL);
	struct trace *trace = trace_new(graph);
	struct cdg *cdg = cdg_of_all(graph);

	EACH_DESTINATION(to, graph) {
		trace_follow(trace, to);
		trace_weigh(trace, to);
		assert_int_equal(trace->lost, 0);
		for (uint32_t i = 1; i < trace->count; i++) {
			uint32_t at = trace->order[i], in = trace->via[at];
			uint32_t out = trace->via[graph_far(graph, in)];

			load[in] += graph_weight(graph, to) ? trace->flow[at] : 0;
			if (out == NO_CHANNEL)
				continue;
			assert_true(cdg_has_turn(cdg, in, out));
			g_hash_table_add(turns, GUINT_TO_POINTER(in * graph->channel_count + out));
		}
	}
	assert_int_equal(count_turns(graph, cdg), g_hash_table_size(turns));
	tables_weigh(graph);
	assert_memory_equal(graph->load, load, graph->channel_count * sizeof(*load));
	cdg_free(cdg);
	trace_free(trace);
}

TEST(both_halves_of_a_large_fabric_are_mended_and_weighed)
{
	struct route_plan *fabric = fabric_three_levels(26);
	struct graph *graph = graph_new(fabric);

	assert_int_equal(graph_count_halves(graph), 2);
	route_solve(fabric);
	fabric->switches->lft[fabric->targets[fabric->target_count - 1].lid] = LFT_NO_ROUTE;
	route_solve(fabric);
	assert_null(fabric->flaw);
	expect_load_and_turns(graph);
	graph_free(graph);
	route_plan_free(fabric);
}

TEST(load_and_turns_are_exact_on_damaged_trees)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric =
			seed % 2 ? fabric_three_levels(12) : fabric_two_levels(24, 4, 2, 20, 0);

		route_solve(fabric);
		for (unsigned faults = 0; faults < seed / 2; faults++) {
			fabric_pull_any(fabric, dice);
			fabric_remove_target(fabric, g_rand_int_range(dice, fabric->switch_count,
								      fabric->target_count));
			route_solve(fabric);
		}

		struct graph *graph = graph_new(fabric);

		updn_order_impose(graph, NULL);
		expect_load_and_turns(graph);
		graph_free(graph);
		route_plan_free(fabric);
	}
}

/* Balancing follows the routes to each LID that crosses a busy link, which is slow. */
static void expect_even_first_fill(const struct route_plan *fabric)
{
	struct graph *graph = graph_new(fabric);

	assert_true(levels_of_fat_tree(graph));

	g_autofree uint32_t *order = updn_order_by_levels(graph, AS_ANY_OTHER);
	g_autofree uint32_t *destinations = indices_new(graph->destination_count);
	struct dmodk *dmodk = dmodk_new(graph, NULL);

	updn_order_impose(graph, order);
	tables_set_last_hops(graph);
	fresh_fill(graph, dmodk, destinations, graph->destination_count);
	assert_in_range(load_heaviest(graph), 1, load_lower_bound(graph) * 6 / 5);
	dmodk_free(dmodk);
	graph_free(graph);
}

TEST(the_first_fill_spreads_the_hosts_whose_path_lacks_a_cable)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_three_levels(24);

		for (unsigned pulls = 0; pulls < 100; pulls++)
			fabric_pull_any(fabric, dice);
		expect_even_first_fill(fabric);
		route_plan_free(fabric);
	}
}

/* Each pod lacks a core, so one core comes after a spine in the order, which may descend to it. */
TEST(entries_that_no_host_uses_draw_no_traffic_after_them)
{
	const unsigned radix = 24, half = radix / 2, leaves = radix * half;
	struct route_plan *fabric = fabric_three_levels(radix);

	for (uint32_t pod = 0; pod < radix; pod++) {
		uint32_t core = 2 * leaves + pod % half;

		assert_true(fabric_pull(fabric, core, pod + 1));
	}
	expect_even_first_fill(fabric);
	route_plan_free(fabric);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_halves_of_a_large_fabric_are_mended_and_weighed),
		cmocka_unit_test(load_and_turns_are_exact_on_damaged_trees),
		cmocka_unit_test(the_first_fill_spreads_the_hosts_whose_path_lacks_a_cable),
		cmocka_unit_test(entries_that_no_host_uses_draw_no_traffic_after_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
