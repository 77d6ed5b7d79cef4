/* The passes that skip blocks which several switches share, against following every route. */
#include "sm/plan/routing/cdg.h"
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
		trace_weigh(trace);
		assert_int_equal(trace->lost, 0);
		for (uint32_t i = 1; i < trace->count; i++) {
			uint32_t at = trace->order[i], in = trace->via[at];
			uint32_t out = trace->via[graph_far(graph, in)];

			load[in] += destination_bears_load(to) ? trace->flow[at] : 0;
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(load_and_turns_are_exact_on_damaged_trees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
