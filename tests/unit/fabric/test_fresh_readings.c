#include "sm/fabric/fresh_readings.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fabric/tree.h"

static void read_port(struct tree *tree, const struct port *port, enum port_state state,
		      struct smp_result reply)
{
	struct port_info info = port->info;
	struct smp_route route = { 0 };

	assert_true(dr_routes_to(subnet_routes(tree->subnet), port, &route.path));
	reply.route = reply.route ? reply.route : &route;
	info.state = state;
	subnet_record_port(tree->subnet, port, &info, &reply);
}

static bool is_fresh(const struct tree *tree, const struct port *port)
{
	struct dr_path path;

	return fresh_readings_find(subnet_fresh_readings(tree->subnet), port, &path);
}

TEST(a_reading_serves_for_a_time_while_the_port_is_coming_up)
{
	struct tree *tree = tree_new();
	const struct port *port = tree_port(tree, FIRST_HOST)->far;

	assert_false(is_fresh(tree, port));
	read_port(tree, port, PORT_INIT, (struct smp_result){ 0 });
	tree_run(tree, READING_IS_FRESH_US - US_PER_MS);
	assert_true(is_fresh(tree, port));
	tree_run(tree, US_PER_MS);
	assert_false(is_fresh(tree, port));
	read_port(tree, port, PORT_ARMED, (struct smp_result){ 0 });
	assert_true(is_fresh(tree, port));
	read_port(tree, port, PORT_ACTIVE, (struct smp_result){ 0 });
	assert_false(is_fresh(tree, port));
	tree_free(tree);
}

TEST(no_reading_serves_that_is_late_or_of_an_end_port_in_init_or_came_another_way)
{
	static const struct smp_route other_way = { .path = { 2, { 1, 9 } } };
	struct tree *tree = tree_new();
	const struct port *host = tree_port(tree, FIRST_HOST);

	read_port(tree, host, PORT_INIT, (struct smp_result){ 0 });
	assert_false(is_fresh(tree, host));
	read_port(tree, host, PORT_ARMED, (struct smp_result){ 0 });
	assert_true(is_fresh(tree, host));
	read_port(tree, host->far, PORT_INIT, (struct smp_result){ .was_late = true });
	assert_false(is_fresh(tree, host->far));
	read_port(tree, host->far, PORT_INIT, (struct smp_result){ .route = &other_way });
	assert_false(is_fresh(tree, host->far));
	tree_free(tree);
}

static void read_switch(struct tree *tree, const struct node *node, bool port_state_change)
{
	struct node_record record = node->record;
	struct smp_route route = { 0 };

	assert_true(dr_routes_to(subnet_routes(tree->subnet), node->ports, &route.path));
	record.switch_info.port_state_change = port_state_change;
	state_put_node(subnet_state(tree->subnet), &record);
	fresh_readings_note_switch(subnet_fresh_readings(tree->subnet), node,
				   &(struct smp_result){ .route = &route });
}

TEST(port_state_change_renews_or_ends_the_readings_of_a_switch)
{
	struct tree *tree = tree_new();
	const struct port *host = tree_port(tree, FIRST_HOST);

	read_port(tree, host, PORT_ARMED, (struct smp_result){ 0 });
	read_port(tree, host->far, PORT_ARMED, (struct smp_result){ 0 });
	tree_run(tree, READING_IS_FRESH_US);
	read_switch(tree, host->far->node, false);
	assert_true(is_fresh(tree, host->far));
	assert_false(is_fresh(tree, host));
	read_switch(tree, host->far->node, true);
	read_switch(tree, host->far->node, false);
	assert_false(is_fresh(tree, host->far));
	tree_free(tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reading_serves_for_a_time_while_the_port_is_coming_up),
		cmocka_unit_test(
			no_reading_serves_that_is_late_or_of_an_end_port_in_init_or_came_another_way),
		cmocka_unit_test(port_state_change_renews_or_ends_the_readings_of_a_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
