/* The alarms about sick agents, on a state that the test writes. */
#include "ha/agent_alarms.h"
#include "sm/base/alarm.h"
#include "tests/unit/sa/fixture.h"

#include <string.h>

static void judge(struct fixture *net, unsigned lid, unsigned number, enum agent_state agent)
{
	struct port_record record = fixture_port(net, lid, number);

	record.agent = agent;
	state_put_port(net->state, &record);
}

static void describe(struct fixture *net, unsigned lid, const char *description)
{
	struct node_record record = state_node(net->state, NODE_GUID(lid))->record;

	g_strlcpy((char *)record.description, description, sizeof record.description);
	state_put_node(net->state, &record);
}

static void run(struct fixture *net, struct agent_alarms *alarms, const struct state *state,
		unsigned seconds)
{
	for (unsigned i = 0; i < 10 * seconds; i++) {
		fake_platform_run(net->fake, 100 * US_PER_MS);
		agent_alarms_update(alarms, state);
	}
}

static const char *text_of(const struct fixture *net, const char *name)
{
	const char *text = alarm_text(net->fake->runtime, alarm_named(name));

	return text ? text : "";
}

static unsigned times_logged(const struct fixture *net, const char *text)
{
	g_auto(GStrv) parts = g_strsplit(net->fake->log->str, text, 0);

	return MAX(g_strv_length(parts), 1) - 1;
}

SA_TEST(each_alarm_names_the_first_few_and_counts_the_rest)
{
	struct agent_alarms *alarms = agent_alarms_new(net->fake->runtime, net->config);

	for (unsigned lid = 2; lid < 10; lid++) {
		describe(net, lid, (char[]){ 'a' + lid - 2, 0 });
		judge(net, lid, 1, AGENT_MUTE);
	}
	describe(net, FAR, "%s\n\033[2J");
	judge(net, FAR, 1, AGENT_SLOW);
	describe(net, LEFT_SWITCH, "left");
	judge(net, LEFT_SWITCH, 0, AGENT_REFUSING);
	judge(net, 20, 1, AGENT_SUSPECT);
	run(net, alarms, net->state, 1);
	assert_string_equal(text_of(net, "mute_agent"), "no answer from a; b; c; d; e; and 3 more");
	assert_string_equal(text_of(net, "refusing_agent"), "no Set is taken by left");
	assert_non_null(strstr(text_of(net, "slow_agent"), "slow answers from %s"));
	assert_null(strpbrk(text_of(net, "slow_agent"), "\n\033;"));

	for (unsigned lid = 2; lid < 10; lid++)
		state_remove_node(net->state, &(struct node_record){ .guid = NODE_GUID(lid) });
	judge(net, LEFT_SWITCH, 2, AGENT_MUTE);
	run(net, alarms, net->state, 4);
	assert_string_equal(text_of(net, "mute_agent"),
			    "no answer from the node beyond left port 2");
	assert_int_equal(times_logged(net, "is no longer"), 0);
	agent_alarms_free(alarms);
}

SA_TEST(an_agent_that_comes_and_goes_raises_one_alarm)
{
	static const enum agent_state round[] = { AGENT_MUTE, AGENT_ANSWERING, AGENT_ANSWERING,
						  AGENT_SUSPECT, AGENT_SUSPECT };
	struct agent_alarms *alarms = agent_alarms_new(net->fake->runtime, net->config);

	for (unsigned i = 0; i < 4 * G_N_ELEMENTS(round); i++) {
		judge(net, NEAR, 1, round[i % G_N_ELEMENTS(round)]);
		run(net, alarms, net->state, 1);
	}
	assert_int_equal(times_logged(net, "mute_agent"), 1);
	judge(net, NEAR, 1, AGENT_ANSWERING);
	run(net, alarms, net->state, 4);
	assert_string_equal(text_of(net, "mute_agent"), "");
	assert_int_equal(times_logged(net, "is no longer mute"), 1);
	agent_alarms_free(alarms);
}

SA_TEST(an_alarm_outlasts_a_takeover_but_not_the_rule_of_another_sm)
{
	struct agent_alarms *alarms = agent_alarms_new(net->fake->runtime, net->config);

	judge(net, NEAR, 1, AGENT_MUTE);
	run(net, alarms, net->state, 1);
	run(net, alarms, NULL, 1);
	assert_string_not_equal(text_of(net, "mute_agent"), "");
	run(net, alarms, NULL, 3);
	assert_string_equal(text_of(net, "mute_agent"), "");
	agent_alarms_free(alarms);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_SUBNET(each_alarm_names_the_first_few_and_counts_the_rest),
		WITH_SUBNET(an_agent_that_comes_and_goes_raises_one_alarm),
		WITH_SUBNET(an_alarm_outlasts_a_takeover_but_not_the_rule_of_another_sm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
