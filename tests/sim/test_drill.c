/* The drill passes a pair that is sound, and fails one that loses or moves something. */
#include "ha/drill/drill.h"
#include "sm/model/registry.h"
#include "sm/model/reregistration.h"
#include "tests/sim/scenario.h"

#include <string.h>

/* What the two daemons would hold. */
struct trial {
	struct sim *sim;
	struct head *old, *successor;
	struct drill *runner, *observer;
	const struct drill_report *report;
};

static void ignore_progress(G_GNUC_UNUSED void *context)
{
}

static void request_withdrawals(void *context, unsigned first)
{
	const struct trial *trial = context;
	struct withdrawal_page page;

	drill_get_withdrawals(trial->observer, first, &page);
	drill_receive_withdrawals(trial->runner, &page);
}

static bool take_mad(void *drill, const struct mad_packet *packet)
{
	return drill_receive_mad(drill, packet);
}

static struct drill *attach(struct trial *trial, struct head *head)
{
	head->tap.take = take_mad;
	return head->tap.context = drill_new(
		       &(struct drill_setup){ head_runtime(head), head->config, head_twin(head),
					      ignore_progress, request_withdrawals, trial });
}

static void detach(struct head *head)
{
	if (head->tap.take)
		drill_free(head->tap.context);
	head->tap.take = NULL;
}

static struct trial *begin(struct sim *sim, enum drill_mode mode)
{
	struct trial *trial = g_new(struct trial, 1);

	*trial = (struct trial){ sim, sim_master(sim), .successor = sim_standby(sim) };
	trial->runner = attach(trial, trial->old);
	trial->observer = attach(trial, trial->successor);
	trial->report = drill_report(trial->runner);
	drill_log_withdrawals(trial->observer, true);
	drill_start(trial->runner, (struct drill_request){ .mode = mode });
	return trial;
}

static void await_phase(const struct trial *trial, enum drill_phase phase)
{
	AWAIT(trial->sim, trial->report->phase >= phase, SECONDS(30));
}

static void expect_result(const struct trial *trial, enum drill_result result, const char *words)
{
	const struct drill_report *report = trial->report;

	AWAIT(trial->sim, !drill_is_running(trial->runner), SECONDS(120));
	if (report->result != result || (words && !strstr(report->reason, words)))
		world_fail(&trial->sim->world, "the drill says %s: %s",
			   drill_result_name(report->result), report->reason ? report->reason : "");
}

static void end(struct trial *trial)
{
	/* A handover that is under way has yet to call the drill back. */
	sim_run(trial->sim, SECONDS(1));
	detach(trial->old);
	detach(trial->successor);
	g_free(trial);
}

static void expect_failure(struct trial *trial, enum drill_subject subject, const char *words)
{
	expect_result(trial, DRILL_FAILED, words);
	EXPECT(trial->sim, trial->report->tallies[subject].faults);
	end(trial);
}

static void passes_while_hosts_come_and_go(struct sim *sim)
{
	uint64_t withdrawn = 0;

	busy_master(sim);
	for (enum drill_mode mode = 0; mode < DRILL_MODES; mode++) {
		struct trial *trial = begin(sim, mode);

		expect_result(trial, DRILL_PASSED, NULL);
		EXPECT(sim, sim_master(sim) == trial->successor);
		for (enum drill_subject subject = 0; subject < DRILL_SUBJECTS; subject++) {
			EXPECT(sim, trial->report->tallies[subject].checked);
			withdrawn += trial->report->tallies[subject].withdrawn;
		}
		EXPECT(sim, mode != DRILL_HANDOVER || !trial->report->failed_queries);
		EXPECT(sim, mode != DRILL_HANG || trial->report->longest_gap_us > MS(200));
		end(trial);
	}
	EXPECT(sim, withdrawn);
	EXPECT(sim, !head_log_count(&sim->heads[0], "stale_standby") &&
			    !head_log_count(&sim->heads[1], "stale_standby"));
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
}

/* Returns once the standby has taken over, while the injected crash still lasts. */
static struct trial *crash(struct sim *sim)
{
	struct trial *trial = begin(sim, DRILL_CRASH);

	await_phase(trial, DRILL_FAILING_OVER);
	sim_run(sim, MS(800));
	EXPECT(sim, head_is_master(trial->successor));
	return trial;
}

static struct trial *lose(struct sim *sim, enum registration_kind kind, unsigned id)
{
	sim_bring_up(sim);
	host_want(sim_host(sim, 0), kind, id, true);
	sim_settle(sim);

	struct trial *trial = crash(sim);
	struct state *state = (struct state *)twin_state(head_twin(trial->successor));
	const struct endport *endport = state_endport(state, sim_host(sim, 0)->port->guid);

	event_stop(&sim->periodic_check); /* which would notice first */
	if (kind == ALIAS_GUID)
		registry_set_alias(state, endport, id, 0);
	else
		registry_drop_port(state, endport);
	return trial;
}

static void fails_for_a_lost_membership(struct sim *sim)
{
	expect_failure(lose(sim, MEMBERSHIP, STEADY_GROUP), SUBJECT_GROUPS, NULL);
}

static void fails_for_a_lost_alias(struct sim *sim)
{
	expect_failure(lose(sim, ALIAS_GUID, 1), SUBJECT_ALIASES, NULL);
}

static void fails_for_a_lost_service(struct sim *sim)
{
	expect_failure(lose(sim, SERVICE, 1), SUBJECT_SERVICES, NULL);
}

static void fails_for_a_lost_subscription(struct sim *sim)
{
	expect_failure(lose(sim, SUBSCRIPTION, 1), SUBJECT_SUBSCRIPTIONS, NULL);
}

/* Returns when the new master has done all that it will, and the fabric is yet to be read. */
static struct trial *hand_over(struct sim *sim)
{
	sim_bring_up(sim);

	struct trial *trial = begin(sim, DRILL_HANDOVER);

	await_phase(trial, DRILL_REJOINING);
	sim_run(sim, MS(200));
	EXPECT(sim, trial->report->phase == DRILL_REJOINING);
	return trial;
}

/* As after a late fence, whose ClientReregister waits for an audit. */
static void fails_for_a_reregistration_to_come(struct sim *sim)
{
	struct trial *trial = hand_over(sim);
	struct state *state = (struct state *)head_state(trial->successor);

	reregistration_require(state, state_endport(state, sim_host(sim, 0)->port->guid));
	expect_failure(trial, SUBJECT_REREGISTER, "told to reregister");
}

static void fails_for_a_moved_lid(struct sim *sim)
{
	struct trial *trial = hand_over(sim);

	sim_host(sim, 0)->port->info.lid = 300;
	expect_failure(trial, SUBJECT_LIDS, "and has LID 300");
}

static void fails_for_a_host_left_behind(struct sim *sim)
{
	struct trial *trial = hand_over(sim);

	sim_host(sim, 0)->port->info.sm_lid = trial->old->port->info.lid;
	expect_failure(trial, SUBJECT_MOVED, "looks for the master at");
}

static void fails_for_a_changed_pkey(struct sim *sim)
{
	struct trial *trial = hand_over(sim);

	sim_host(sim, 0)->port->pkeys[0] = 0;
	expect_failure(trial, SUBJECT_PKEYS, "had P_Key 0xffff in slot 0");
}

static void fails_for_a_changed_route(struct sim *sim)
{
	struct trial *trial = hand_over(sim);
	const struct sim_port *port = sim_host(sim, 0)->port;

	port->far->device->lft->data[port->info.lid] = (char)LFT_NO_ROUTE;
	expect_failure(trial, SUBJECT_ROUTES, "sends it to port 255");
}

static void refuses_a_standby_that_differs(struct sim *sim)
{
	sim_bring_up(sim);
	head_configure(sim_standby(sim), "sm_key", "7");
	sim_run(sim, MS(100));

	struct trial *trial = begin(sim, DRILL_HANDOVER);

	expect_result(trial, DRILL_REFUSED, "sm_key");
	EXPECT(sim, sim_master(sim) == trial->old);
	end(trial);
}

static void given_up_at_any_time_leaves_one_master(struct sim *sim)
{
	busy_master(sim);

	struct trial *trial = begin(sim, random_below(&sim->world, DRILL_MODES));

	sim_run(sim, random_below(&sim->world, MS(600)));
	drill_give_up(trial->runner, "interrupted");
	end(trial);
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
}

static void fails_if_the_successor_dies(struct sim *sim)
{
	sim_bring_up(sim);

	struct trial *trial = crash(sim);

	detach(trial->successor);
	head_crash(trial->successor);
	expect_result(trial, DRILL_FAILED, "no longer heard");
	EXPECT(sim, sim_master(sim) == trial->old);
	end(trial);
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(passes_while_hosts_come_and_go, USUAL),
	BOTH_WAYS(fails_for_a_lost_membership, USUAL),
	SCENARIO(fails_for_a_lost_alias, USUAL),
	SCENARIO(fails_for_a_lost_service, USUAL),
	SCENARIO(fails_for_a_lost_subscription, USUAL),
	SCENARIO(fails_for_a_reregistration_to_come, USUAL),
	BOTH_WAYS(fails_for_a_moved_lid, USUAL),
	SCENARIO(fails_for_a_host_left_behind, USUAL),
	SCENARIO(fails_for_a_changed_pkey, USUAL),
	SCENARIO(fails_for_a_changed_route, USUAL),
	SCENARIO(refuses_a_standby_that_differs, USUAL),
	BOTH_WAYS(given_up_at_any_time_leaves_one_master, USUAL),
	BOTH_WAYS(fails_if_the_successor_dies, USUAL),
};

SCENARIOS_MAIN(scenarios)
