#include "tests/unit/cmocka_all.h"
#include "tests/unit/fabric/tree.h"

#include <errno.h>

static const uint8_t zeros[SMP_DATA_SIZE];
static const struct smp_request get,
	set_lft = { .attribute = SMP_LFT, .modifier = 3, .set = zeros };

static enum agent_state state_of(const struct tree *tree, uint64_t guid)
{
	return tree_port(tree, guid)->agent;
}

/* Returns the error of the last SMP, after `duration_us`. */
static int ask(struct tree *tree, uint64_t guid, unsigned count, struct smp_request request,
	       uint64_t duration_us)
{
	struct chain warming, chain;

	chain_start(&warming, tree, ROOT, 1, get);
	chain_start(&chain, tree, guid, count, request);
	tree_run(tree, duration_us);
	assert_int_equal(chain.left, 0);
	return chain.error;
}

static void make_mute(struct tree *tree, uint64_t guid)
{
	tree->agents[guid].is_mute = true;
	assert_int_equal(ask(tree, guid, 1, get, 1100 * US_PER_MS), -ETIMEDOUT);
	assert_int_equal(state_of(tree, guid), AGENT_MUTE);
}

TEST(a_mute_agent_costs_no_packet_and_is_noticed_when_it_wakes)
{
	struct tree *tree = tree_new();
	struct model_agent *agent = &tree->agents[FIRST_HOST];

	make_mute(tree, FIRST_HOST);
	assert_int_equal(agent->states_seen, 1U << AGENT_SUSPECT | 1U << AGENT_MUTE);
	agent->gets = 0;
	assert_int_equal(ask(tree, FIRST_HOST, 10, get, US_PER_MS), -EHOSTDOWN);
	assert_int_equal(agent->gets, 0);
	tree_run(tree, 60 * US_PER_S);
	agent->is_mute = false;
	agent->service_us = 300 * US_PER_MS;
	tree_run(tree, 5 * US_PER_S);
	assert_int_equal(state_of(tree, FIRST_HOST), AGENT_SLOW);
	agent->service_us = 50;
	tree_run(tree, 5 * US_PER_S);
	assert_int_equal(state_of(tree, FIRST_HOST), AGENT_ANSWERING);
	tree_free(tree);
}

TEST(a_thousand_mute_hosts_cost_little)
{
	struct tree *tree = tree_new();
	g_autofree struct chain *chains = g_new(struct chain, 1000);

	assert_int_equal(ask(tree, FIRST_LEAF, 1, get, US_PER_MS), 0);
	for (unsigned i = 0; i < 1000; i++) {
		tree->agents[FIRST_HOST + i].is_mute = true;
		chain_start(&chains[i], tree, FIRST_HOST + i, 1, get);
	}
	tree_run(tree, 40 * US_PER_S);
	tree->sent = 0;
	tree_run(tree, 10 * US_PER_S);
	assert_in_range(tree->sent, 1000, 2600);
	assert_int_equal(ask(tree, NODES - 1, 10, get, 10 * US_PER_MS), 0);
	for (unsigned i = 0; i < 1000; i++) {
		assert_int_equal(state_of(tree, FIRST_HOST + i), AGENT_MUTE);
		tree->agents[FIRST_HOST + i].is_mute = false;
	}
	tree_run(tree, 5 * US_PER_S);
	for (unsigned i = 0; i < 1000; i++)
		assert_int_equal(state_of(tree, FIRST_HOST + i), AGENT_ANSWERING);
	tree_free(tree);
}

TEST(a_switch_that_drops_sets_is_probed_with_what_it_holds)
{
	struct tree *tree = tree_new();
	struct model_agent *agent = &tree->agents[FIRST_LEAF];

	agent->drops_sets = true;
	assert_int_not_equal(ask(tree, FIRST_LEAF, 1, set_lft, 1500 * US_PER_MS), 0);
	assert_int_equal(state_of(tree, FIRST_LEAF), AGENT_REFUSING);
	assert_int_equal(ask(tree, FIRST_LEAF, 1, set_lft, US_PER_MS), -EHOSTDOWN);
	assert_int_equal(ask(tree, FIRST_LEAF, 1, get, US_PER_MS), 0);
	agent->drops_sets = false;
	agent->sets = 0;
	tree->holds_sets = true;
	tree_run(tree, 10 * US_PER_S);
	assert_true(state_of(tree, FIRST_LEAF) == AGENT_REFUSING && !agent->sets);
	tree->holds_sets = false;
	tree_run(tree, 5 * US_PER_S);
	assert_true(state_of(tree, FIRST_LEAF) == AGENT_ANSWERING && agent->sets == 1);
	assert_true(agent->last_set.header.attribute == SMP_LFT &&
		    agent->last_set.header.modifier == 3 && agent->last_set.data[0] == 3);
	tree_free(tree);
}

TEST(no_other_set_is_sent_while_a_probe_writes_back)
{
	struct tree *tree = tree_new();

	tree->agents[FIRST_LEAF].drops_sets = true;
	ask(tree, FIRST_LEAF, 1, set_lft, 850 * US_PER_MS);
	assert_int_equal(state_of(tree, FIRST_LEAF), AGENT_SUSPECT);
	assert_int_equal(ask(tree, FIRST_LEAF, 1, set_lft, US_PER_MS), -EHOSTDOWN);
	tree_free(tree);
}

TEST(only_a_mandatory_write_makes_an_agent_refusing)
{
	struct tree *tree = tree_new();
	static const uint16_t optional[] = { SMP_SWITCH_INFO, SMP_PKEY_TABLE, SMP_MFT };
	struct model_agent *agent = &tree->agents[FIRST_LEAF];
	struct smp_request request = { .set = zeros };

	for (size_t i = 0; i < G_N_ELEMENTS(optional); i++) {
		agent->refused_attribute = request.attribute = optional[i];
		assert_int_equal(ask(tree, FIRST_LEAF, 5, request, US_PER_S), -EPROTO);
	}
	agent->refused_attribute = request.attribute = SMP_PORT_INFO;
	assert_int_equal(ask(tree, FIRST_LEAF, 1, request, US_PER_S), -EPROTO);
	assert_int_equal(agent->states_seen, 0);
	assert_int_equal(ask(tree, FIRST_LEAF, 2, request, US_PER_S), -EPROTO);
	assert_int_equal(state_of(tree, FIRST_LEAF), AGENT_REFUSING);
	agent->refused_attribute = SMP_LFT;
	tree_run(tree, 5 * US_PER_S);
	assert_int_equal(state_of(tree, FIRST_LEAF), AGENT_ANSWERING);
	assert_int_equal(ask(tree, FIRST_LEAF, 1, set_lft, 20 * US_PER_S), -EPROTO);
	assert_int_equal(state_of(tree, FIRST_LEAF), AGENT_REFUSING);
	tree_free(tree);
}

TEST(probes_try_both_m_keys)
{
	struct tree *tree = tree_new();
	tree->config->m_key = 5;
	tree->state->subnet.previous_m_key = 6;
	make_mute(tree, FIRST_HOST);
	tree_run(tree, 20 * US_PER_S);
	tree->agents[FIRST_HOST].is_mute = false;
	tree->agents[FIRST_HOST].m_key = 6;
	tree_run(tree, 5 * US_PER_S);
	assert_int_equal(state_of(tree, FIRST_HOST), AGENT_ANSWERING);
	tree_free(tree);
}

TEST(a_node_behind_a_dead_or_lossy_link_is_not_mute)
{
	struct tree *tree = tree_new();
	const uint64_t behind[] = { FIRST_HOST, FIRST_LEAF + 1, FIRST_HOST + HOSTS_PER_LEAF,
				    NODES - 1 };

	tree->agents[FIRST_HOST].link_is_down = tree->agents[FIRST_LEAF + 1].link_is_down = true;
	tree->agents[NODES - 1].link_loss = 50;
	for (size_t i = 0; i < G_N_ELEMENTS(behind); i++) {
		ask(tree, behind[i], 30, get, 30 * US_PER_S);
		assert_true(tree->agents[behind[i]].states_seen & 1U << AGENT_SUSPECT);
		assert_false(tree->agents[behind[i]].states_seen & 1U << AGENT_MUTE);
	}
	tree_free(tree);
}

TEST(a_reading_keeps_the_state_unless_the_link_has_been_down)
{
	struct tree *tree = tree_new();
	const struct port *port = tree_port(tree, FIRST_HOST);
	struct port_info info = port->info;
	struct smp_result reply = { .route = &(struct smp_route){ .m_key = 0 } };

	make_mute(tree, FIRST_HOST);
	subnet_record_port(tree->subnet, port, &info, &reply);
	assert_int_equal(port->agent, AGENT_MUTE);
	info.state = PORT_INIT;
	subnet_record_port(tree->subnet, port->far, &info, &reply);
	assert_int_equal(port->agent, AGENT_ANSWERING);
	tree_free(tree);
}

TEST(a_new_master_inherits_the_states_and_goes_on_probing)
{
	struct tree *tree = tree_new();
	make_mute(tree, FIRST_HOST);
	tree_take_over(tree, false);
	assert_int_equal(ask(tree, FIRST_HOST, 1, get, US_PER_MS), -EHOSTDOWN);
	tree->agents[FIRST_HOST].is_mute = false;
	/* The first probe is lost already, and is given 2.4 s. */
	tree_run(tree, 3 * US_PER_S);
	assert_int_equal(state_of(tree, FIRST_HOST), AGENT_ANSWERING);
	tree_free(tree);
}

static void ignore_result(G_GNUC_UNUSED void *context,
			  G_GNUC_UNUSED const struct smp_result *result)
{
}

/* From then on its answers count for the node itself, so the round would never have enough. */
TEST(probes_end_when_the_slow_node_beyond_a_port_is_identified)
{
	struct tree *tree = tree_new();
	struct model_agent *agent = &tree->agents[FIRST_HOST];
	const struct port *near = tree_port(tree, FIRST_HOST)->far;
	const struct link_record link = { FIRST_LEAF, near->number, FIRST_HOST, near->far->number };

	assert_int_equal(ask(tree, FIRST_LEAF, 10, get, US_PER_S), 0);
	state_remove_link(tree->state, &link);
	tree->unlinked = FIRST_HOST;
	agent->service_us = 100 * US_PER_MS;
	subnet_send(tree->subnet, &(struct smp_request){ .target = { port_id_of(near), true },
							 .attribute = SMP_NODE_INFO,
							 .done = ignore_result });
	tree_run(tree, 150 * US_PER_MS);
	assert_int_equal(near->agent, AGENT_SLOW);
	agent->service_us = 50;
	for (unsigned steps = 0; agent->gets < 3 && steps < 1000000; steps++)
		tree_run(tree, 10);
	assert_int_equal(agent->gets, 3);
	state_put_link(tree->state, &link);
	tree_run(tree, 5 * US_PER_S);
	assert_int_equal(near->agent, AGENT_ANSWERING);
	assert_int_equal(agent->gets, 3);
	tree_free(tree);
}

TEST(a_read_only_subnet_sends_no_set)
{
	struct tree *tree = tree_new();
	tree->agents[FIRST_LEAF].refused_attribute = SMP_LFT;
	assert_int_equal(ask(tree, FIRST_LEAF, 1, set_lft, US_PER_MS), -EPROTO);
	tree_take_over(tree, true);
	tree_run(tree, 10 * US_PER_S);
	assert_int_equal(tree->agents[FIRST_LEAF].sets, 1);
	tree_free(tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mute_agent_costs_no_packet_and_is_noticed_when_it_wakes),
		cmocka_unit_test(a_thousand_mute_hosts_cost_little),
		cmocka_unit_test(a_switch_that_drops_sets_is_probed_with_what_it_holds),
		cmocka_unit_test(no_other_set_is_sent_while_a_probe_writes_back),
		cmocka_unit_test(only_a_mandatory_write_makes_an_agent_refusing),
		cmocka_unit_test(probes_try_both_m_keys),
		cmocka_unit_test(a_node_behind_a_dead_or_lossy_link_is_not_mute),
		cmocka_unit_test(a_reading_keeps_the_state_unless_the_link_has_been_down),
		cmocka_unit_test(a_new_master_inherits_the_states_and_goes_on_probing),
		cmocka_unit_test(probes_end_when_the_slow_node_beyond_a_port_is_identified),
		cmocka_unit_test(a_read_only_subnet_sends_no_set),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
