#include "sm/base/counter.h"
#include "sm/sweep/agent_poll.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fabric/tree.h"

#include <errno.h>

static const uint8_t zeros[SMP_DATA_SIZE];
static const struct smp_request get,
	set_lft = { .attribute = SMP_LFT, .modifier = 3, .set = zeros };

static struct chain *ask_hosts(struct tree *tree, unsigned hosts, unsigned each)
{
	struct chain *chains = g_new(struct chain, hosts);

	for (unsigned i = 0; i < hosts; i++)
		chain_start(&chains[i], tree, FIRST_HOST + i, each, get);
	return chains;
}

/* Lets the window learn the usual round trip. */
static void warm_up(struct tree *tree)
{
	g_autofree struct chain *chains = ask_hosts(tree, 20, 2);

	tree_run(tree, US_PER_S);
	assert_int_equal(chains[0].answered, 2);
}

static bool was_judged(const struct tree *tree, uint64_t guid)
{
	return tree->agents[guid].states_seen & (1U << AGENT_MUTE | 1U << AGENT_REFUSING);
}

TEST(an_answer_to_the_first_attempt_counts_to_the_end)
{
	struct tree *tree = tree_new();
	struct chain chain;

	tree->agents[FIRST_HOST].service_us = 750 * US_PER_MS;
	chain_start(&chain, tree, FIRST_HOST, 1, get);
	tree_run(tree, 760 * US_PER_MS);
	assert_int_equal(chain.answered, 1);
	tree_free(tree);
}

TEST(a_set_on_a_fixed_route_goes_once_and_has_as_long)
{
	struct tree *tree = tree_new();
	struct smp_route route = { .path = { 1, { 1 } } };
	struct smp_request request = set_lft;
	struct chain chain;

	request.fixed_route = &route;
	tree->agents[ROOT].next_set_us = 750 * US_PER_MS;
	chain_start(&chain, tree, ROOT, 1, request);
	tree_run(tree, 760 * US_PER_MS);
	assert_int_equal(chain.answered, 1);
	assert_int_equal(tree->agents[ROOT].sets, 1);
	tree_free(tree);
}

TEST(a_slow_node_gets_one_smp_at_a_time_and_no_repeats)
{
	struct tree *tree = tree_new();
	struct model_agent *agent = &tree->agents[FIRST_LEAF];
	struct chain chains[4];

	warm_up(tree);
	agent->service_us = 300 * US_PER_MS;
	for (unsigned i = 0; i < 4; i++)
		chain_start(&chains[i], tree, FIRST_LEAF, 2, set_lft);
	tree_run(tree, 3 * US_PER_S);
	for (unsigned i = 0; i < 4; i++)
		assert_true(chains[i].answered == 2 && chains[i].late);
	/* The one repeat went before it was known to be slow. */
	assert_int_equal(agent->sets, 9);
	assert_int_equal(agent->most_queued, 2);
	assert_int_equal(tree_port(tree, FIRST_LEAF)->agent, AGENT_SLOW);
	assert_false(was_judged(tree, FIRST_LEAF));
	tree_free(tree);
}

TEST(an_unanswered_smp_is_late_in_15_ms_and_so_is_what_waits_for_it)
{
	struct tree *tree = tree_new();
	struct chain first, second;

	warm_up(tree);
	tree->agents[FIRST_LEAF].is_mute = true;
	chain_start(&first, tree, FIRST_LEAF, 1, get);
	chain_start(&second, tree, FIRST_LEAF, 1, set_lft);
	tree_run(tree, 7 * US_PER_MS);
	assert_int_equal(first.late + second.late, 0);
	tree_run(tree, 8 * US_PER_MS);
	assert_true(first.late && second.late);
	tree_run(tree, 3 * US_PER_S);
	assert_true(first.late == 1 && first.failed && second.late == 1 && second.failed);
	tree_free(tree);
}

TEST(nothing_is_late_where_every_agent_takes_60_ms)
{
	struct tree *tree = tree_new();
	for (unsigned guid = ROOT; guid < NODES; guid++)
		tree->agents[guid].service_us = 60 * US_PER_MS;

	g_autofree struct chain *chains = ask_hosts(tree, 200, 4);

	tree_run(tree, 2 * US_PER_S);
	for (unsigned i = 0; i < 200; i++)
		assert_true(chains[i].answered == 4 && !chains[i].late &&
			    !tree->agents[FIRST_HOST + i].states_seen);
	tree_free(tree);
}

TEST(a_pause_of_the_fabric_or_of_this_process_makes_nothing_late)
{
	struct tree *tree = tree_new();
	warm_up(tree);

	g_autofree struct chain *chains = ask_hosts(tree, 20, 3);

	tree->paused_until_us = tree->fake->now_us + 300 * US_PER_MS;
	tree_run(tree, 300 * US_PER_MS + 100);
	tree->fake->now_us += 100 * US_PER_MS;
	tree_run(tree, US_PER_S);
	for (unsigned i = 0; i < 20; i++)
		assert_true(chains[i].answered == 3 && !chains[i].late &&
			    !tree->agents[FIRST_HOST + i].states_seen);
	tree_free(tree);
}

static void expect_bring_up_past_mute_hosts(unsigned hosts, unsigned every, uint64_t within_us)
{
	struct tree *tree = tree_new();

	for (unsigned i = 0; i < hosts; i += every)
		tree->agents[FIRST_HOST + i].is_mute = true;

	g_autofree struct chain *chains = ask_hosts(tree, hosts, 4);

	tree_run(tree, within_us);
	for (unsigned i = 0; i < hosts; i++)
		assert_int_equal(chains[i].answered, i % every ? 4 : 0);
	tree_run(tree, 10 * US_PER_S);
	for (unsigned i = 0; i < hosts; i++)
		assert_int_equal(tree_port(tree, FIRST_HOST + i)->agent,
				 i % every ? AGENT_ANSWERING : AGENT_MUTE);
	assert_in_range(tree->most_pending, 65, 114);
	assert_int_equal(counter_value(tree->fake->runtime, "smp_window_halved"), 0);
	tree_free(tree);
}

TEST(mute_hosts_fill_neither_the_window_nor_linux)
{
	expect_bring_up_past_mute_hosts(648, 10, 30 * US_PER_MS);
	expect_bring_up_past_mute_hosts(HOSTS, 4, 200 * US_PER_MS);
}

static void expect_bring_up_through_a_busy_switch(uint64_t transit_us, uint64_t within_us)
{
	struct tree *tree = tree_new();

	tree->transit_us = transit_us;

	g_autofree struct chain *chains = ask_hosts(tree, 200, 40);

	tree_run(tree, within_us);
	for (unsigned i = 0; i < 200; i++)
		assert_true(chains[i].answered == 40 && !was_judged(tree, FIRST_HOST + i));
	assert_in_range(tree->dropped, 1, tree->sent / 20);
	tree_free(tree);
}

TEST(the_window_shrinks_to_what_a_switch_can_pass_on)
{
	expect_bring_up_through_a_busy_switch(50, 2 * US_PER_S);
	expect_bring_up_through_a_busy_switch(200, 5 * US_PER_S);
	expect_bring_up_through_a_busy_switch(1000, 18 * US_PER_S);
}

TEST(the_window_starts_small_and_grows_to_its_ceiling)
{
	struct tree *tree = tree_new();
	g_autofree struct chain *chains = ask_hosts(tree, 200, 4);

	assert_int_equal(tree->fake->sent->len, 8);
	tree_run(tree, 2 * US_PER_MS);
	assert_int_equal(chains[199].answered, 4);
	assert_int_equal(tree->most_pending, tree->config->max_wire_smps);
	tree_free(tree);
}

TEST(a_throttled_window_is_never_busy)
{
	struct tree *tree = tree_new();
	struct smp_window *window = subnet_window(tree->subnet);
	uint64_t began_us = tree->fake->now_us;

	smp_window_throttle(window, true);

	g_autofree struct chain *chains = ask_hosts(tree, 200, 4);

	tree_run(tree, US_PER_MS);
	assert_false(smp_window_was_busy(window, began_us));
	smp_window_throttle(window, false);
	tree_run(tree, 3 * US_PER_MS);
	assert_true(smp_window_was_busy(window, began_us) && chains[199].answered == 4);
	tree_free(tree);
}

TEST(repair_goes_first_and_audits_last_but_not_never)
{
	struct tree *tree = tree_new();
	static const enum smp_priority order[] = { SMP_AUDIT, SMP_NORMAL, SMP_REPAIR };
	struct chain chains[3][2];

	tree->config->max_wire_smps = 1;
	subnet_config_changed(tree->subnet);
	for (unsigned i = 0; i < 6; i++)
		chain_start(&chains[i / 2][i % 2], tree, FIRST_HOST + i, 100,
			    (struct smp_request){ .priority = order[i / 2] });
	tree_run(tree, 10 * US_PER_MS);
	assert_in_range(chains[0][1].answered, 1, 10);
	assert_in_range(chains[1][1].answered, 1, 10);
	assert_in_range(chains[2][1].answered, 50, 100);
	tree_run(tree, US_PER_S);
	assert_true(chains[1][1].ended_us < chains[0][1].ended_us);
	tree_free(tree);
}

TEST(mute_hosts_hold_up_no_m_key_lease)
{
	struct tree *tree = tree_new();

	tree->config->m_key = tree->config->m_key_protection_level = 1;
	tree->config->m_key_lease_period = 20;
	tree->config->sweep_interval = 0;
	for (unsigned i = 0; i < 30; i++) {
		tree->agents[FIRST_HOST + i].is_mute = i < 29;
		state_put_endport(tree->state,
				  &(struct endport_record){ FIRST_HOST + i, .lid = i + 1 });
	}
	state_put_endport(tree->state, &(struct endport_record){ ROOT, .lid = 100 });

	struct agent_poll *leases = agent_poll_new(tree->subnet, NULL);

	tree_run(tree, 10 * US_PER_S + 100 * US_PER_MS);
	assert_int_equal(tree->agents[FIRST_HOST + 29].gets, 1);
	agent_poll_free(leases);
	tree_free(tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_answer_to_the_first_attempt_counts_to_the_end),
		cmocka_unit_test(a_set_on_a_fixed_route_goes_once_and_has_as_long),
		cmocka_unit_test(a_slow_node_gets_one_smp_at_a_time_and_no_repeats),
		cmocka_unit_test(an_unanswered_smp_is_late_in_15_ms_and_so_is_what_waits_for_it),
		cmocka_unit_test(nothing_is_late_where_every_agent_takes_60_ms),
		cmocka_unit_test(a_pause_of_the_fabric_or_of_this_process_makes_nothing_late),
		cmocka_unit_test(mute_hosts_fill_neither_the_window_nor_linux),
		cmocka_unit_test(the_window_shrinks_to_what_a_switch_can_pass_on),
		cmocka_unit_test(the_window_starts_small_and_grows_to_its_ceiling),
		cmocka_unit_test(a_throttled_window_is_never_busy),
		cmocka_unit_test(repair_goes_first_and_audits_last_but_not_never),
		cmocka_unit_test(mute_hosts_hold_up_no_m_key_lease),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
