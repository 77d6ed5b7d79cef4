#include "sm/plan/routing/graph.h"
#include "sm/plan/routing/mesh/channel_order.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/routing/fabrics.h"

#define SEEDS 12

static struct turn draw_turn(const struct graph *graph, GRand *dice)
{
	uint32_t in = g_rand_int_range(dice, 0, graph->channel_count);
	const struct vertex *next = &graph->vertices[graph_far(graph, in)];

	return graph_turn(graph, in, g_rand_int_range(dice, next->first, next->end));
}

static void assert_all_rise(const struct channel_order *order, struct route_plan *fabric,
			    const struct turn *turns, uint32_t count)
{
	channel_order_describe(order, fabric);
	for (const struct turn *turn = turns; turn < turns + count; turn++)
		assert_true(route_plan_far_end(fabric, turn->at, turn->in)->rank <
			    fabric->switches[turn->at].links[turn->out].rank);
}

/* By a plain search of the turns that the order says it has. */
static bool leads_to(const struct channel_order *order, const struct graph *graph, uint32_t from,
		     uint32_t to)
{
	g_autofree bool *is_found = g_new0(bool, graph->channel_count);
	g_autofree uint32_t *found = g_new(uint32_t, graph->channel_count);
	uint32_t count = 0;

	found[count++] = from;
	is_found[from] = true;
	for (uint32_t i = 0; i < count && !is_found[to]; i++)
		EACH_CHANNEL(out, graph, graph_far(graph, found[i]))
			if (!is_found[out] &&
			    channel_order_has(order, graph_turn(graph, found[i], out))) {
				is_found[out] = true;
				found[count++] = out;
			}
	return is_found[to];
}

static bool closes_loop(const struct channel_order *order, const struct graph *graph,
			struct turn turn)
{
	return leads_to(order, graph, graph_channel_at(graph, turn.at, turn.out),
			graph->channels[graph_channel_at(graph, turn.at, turn.in)].back);
}

/* Enough turns that ranks run out of room between them, and landmarks are made and outdated. */
TEST(an_order_refuses_just_the_turns_that_close_a_loop)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_mesh(seed % MESH_SHAPES, 5, dice);
		struct graph *graph = graph_new(fabric);
		struct channel_order *order = channel_order_new(fabric);
		struct turn admitted[10000];
		uint32_t count = 0;

		for (uint32_t i = 1; i <= G_N_ELEMENTS(admitted); i++) {
			struct turn turn = draw_turn(graph, dice);
			bool is_new = !channel_order_has(order, turn);
			bool fits = !closes_loop(order, graph, turn);

			assert_int_equal(channel_order_admit(order, turn), fits);
			if (fits && is_new)
				admitted[count++] = turn;
			for (uint32_t left = i % 2000 ? count : count / 2; count > left;)
				channel_order_revoke(order, admitted[--count]);
			if (i % 100 == 0)
				assert_all_rise(order, fabric, admitted, count);
		}
		channel_order_free(order);
		graph_free(graph);
		route_plan_free(fabric);
	}
}

TEST(a_prepared_order_admits_the_same_turns)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
		struct route_plan *fabric = fabric_mesh(seed % MESH_SHAPES, 5, dice);
		struct graph *graph = graph_new(fabric);
		struct channel_order *plain = channel_order_new(fabric);
		struct channel_order *prepared = channel_order_new(fabric);
		struct turn turns[1000];
		uint32_t count = G_N_ELEMENTS(turns), admitted = 0;

		for (uint32_t i = 0; i < count; i++)
			turns[i] = draw_turn(graph, dice);
		for (uint32_t i = 0; i < count; i++) {
			bool fits = channel_order_admit(plain, turns[i]);

			if (i % 300 == 0)
				channel_order_prepare(prepared, turns + i, count - i);
			assert_int_equal(channel_order_admit(prepared, turns[i]), fits);
			if (fits)
				turns[admitted++] = turns[i];
		}
		assert_in_range(admitted, 1, count - 1);
		channel_order_free(plain);
		plain = channel_order_new(fabric);
		channel_order_prepare(plain, turns, admitted);
		assert_all_rise(prepared, fabric, turns, admitted);
		assert_all_rise(plain, fabric, turns, admitted);
		channel_order_free(plain);
		channel_order_free(prepared);
		graph_free(graph);
		route_plan_free(fabric);
	}
}

/* Of the two turns between the cables at a switch's last ports, which no other turn is near. */
static unsigned count_lone_turns_admitted(unsigned draws)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct route_plan *fabric = fabric_mesh(MESH_HYPERX, 20, NULL);
	struct graph *graph = graph_new(fabric);
	const uint8_t port = fabric->switches->port_count + 1;

	fabric_cable(fabric, 0, 1);
	fabric_cable(fabric, 0, 2);

	struct channel_order *order = channel_order_new(fabric);

	/* A revocation outdates the landmarks, so that each loop needs a search. */
	while (draws--) {
		struct turn turn = draw_turn(graph, dice);

		if (!channel_order_admit(order, turn))
			channel_order_revoke(order, turn);
	}

	unsigned count = channel_order_admit(order, (struct turn){ 0, port, port + 1 }) +
			 channel_order_admit(order, (struct turn){ 0, port + 1, port });

	channel_order_free(order);
	graph_free(graph);
	route_plan_free(fabric);
	return count;
}

TEST(an_order_does_not_search_without_end)
{
	assert_int_equal(count_lone_turns_admitted(1000), 2);
	assert_in_range(count_lone_turns_admitted(1000000), 0, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_order_refuses_just_the_turns_that_close_a_loop),
		cmocka_unit_test(a_prepared_order_admits_the_same_turns),
		cmocka_unit_test(an_order_does_not_search_without_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
