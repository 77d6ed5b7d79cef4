#include "sm/plan/routing/input.h"
#include "sm/plan/routing/lfts_text.h"
#include "tests/unit/config/memory_files.h"
#include "tests/unit/routing/room.h"

#include <string.h>

static char *text_of(const struct config *config, const struct state *state)
{
	GString *text = g_string_new(NULL);

	EACH_SWITCH(node, state)
		lfts_text_append(text, config, state, node);
	return g_string_free(text, FALSE);
}

TEST(the_file_engine_reads_back_the_same_tables)
{
	GRand *dice = g_rand_new_with_seed(1);
	struct room *room = room_new(fabric_two_levels(6, 3, 2, 5, 1), dice);
	const struct state *state = subnet_state(room->subnet);
	g_autofree char *text = text_of(room->config, state);
	g_autoptr(AutoConfig) config = load_valid("routing_engine file", "lfts_file", text);
	struct route_input *input =
		route_input_new(config, state, room_node(room, 0)->ports, ROUTE_REBALANCE);

	while (!route_input_read_more(input))
		;

	struct route_plan *plan = route_input_end(input);

	memset(plan->tables, LFT_NO_ROUTE, plan->table_bytes);
	route_plan_sort(plan);
	route_solve(plan);
	assert_string_equal(plan->engine, "file");
	assert_int_equal(config->file_routes->len, 9 * (9 + 6 * 5 * 2));
	for (size_t at = 0; at < plan->switch_count; at++)
		for (unsigned lid = 1; lid < plan->lid_count; lid++)
			assert_int_equal(
				plan->switches[at].lft[lid],
				node_route(state_node(state, plan->switches[at].guid), lid));
	route_plan_free(plan);
	room_free(room);
	g_rand_free(dice);
}

/* OpenSM's reader needs " guid 0x" and " portguid 0x", and a blank after each number. */
TEST(the_form_is_opensms_and_only_routes_to_present_ports_are_given)
{
	g_autoptr(AutoConfig) config = load_valid("", NULL, NULL);
	struct state *state = state_new();
	struct lft_record lft = { .node_guid = 0xa0 };

	state_put_node(state, &(struct node_record){ 0xa0,
						     { .type = NODE_SWITCH, .port_count = 200 },
						     .description = "a\nb" });
	state_put_node(state,
		       &(struct node_record){ 0xb0, .info = { .type = NODE_CA, .port_count = 2 } });
	state_put_port(state, &(struct port_record){ 0xa0, 0, .guid = 0xa0 });
	state_put_port(state, &(struct port_record){ 0xb0, 1, .guid = 0xfedcba9876543210 });
	state_put_port(state, &(struct port_record){ 0xb0, 2, .guid = 0xb2 });
	state_put_endport(state, &(struct endport_record){ 0xa0, .lid = 1 });
	state_put_endport(state, &(struct endport_record){ 0xb2, .lid = 2 });
	state_put_endport(state, &(struct endport_record){ 0xdead, .lid = 3 });
	state_put_endport(state, &(struct endport_record){ 0xfedcba9876543210, .lid = 26 });
	memset(lft.ports, 123, sizeof lft.ports);
	lft.ports[1] = 0;
	lft.ports[2] = LFT_NO_ROUTE;
	state_put_lft(state, &lft);

	g_autofree char *text = text_of(config, state);

	assert_string_equal(
		text, "Unicast lids [0-26] of switch Lid 1 guid 0x00000000000000a0 ('a\\u{a}b'):\n"
		      "0x0001 000 # portguid 0x00000000000000a0\n"
		      "0x001a 123 # portguid 0xfedcba9876543210\n"
		      "2 lids dumped\n");
	state_free(state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_file_engine_reads_back_the_same_tables),
		cmocka_unit_test(the_form_is_opensms_and_only_routes_to_present_ports_are_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
