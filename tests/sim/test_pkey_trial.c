/* The trial of the standby's adapter, and what a takeover makes of its result. */
#include "ha/pkey_events.h"
#include "sm/base/counter.h"
#include "tests/sim/scenario.h"

#define LISTENING USUAL, .has_verbs = true
#define TRIAL_US SECONDS(6)

static void expect_result(struct sim *sim, enum pkey_event result, bool is_trouble)
{
	sim_run(sim, TRIAL_US);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		EXPECT(sim, pkey_event_of_heads(head_state(head)) == result);
		EXPECT(sim, !head_alarm(head, "pkey_event_unseen") == !is_trouble);
		EXPECT(sim, !head_status(head).not_ready == !is_trouble);
	}
}

static void set_firmware(struct sim *sim, bool raises_event)
{
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		port->device->model.raises_no_pkey_event = !raises_event;
}

static void restart(struct head *head)
{
	head_crash(head);
	head_start(head);
}

static void seen_once_and_quietly(struct sim *sim)
{
	struct head *master = busy_master(sim);

	expect_result(sim, PKEY_EVENT_SEEN, false);
	expect_result(sim, PKEY_EVENT_SEEN, false);
	EXPECT(sim, head_log_count(master, "pkey_event_tried") == 1);
	EXPECT(sim, !pkey_events_count_untried(head_state(master)));
	head_crash(master);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void other_kinds_of_adapter_are_counted(struct sim *sim)
{
	sim_host(sim, 1)->port->device->model.device_id = 0x1003;
	sim_bring_up(sim);
	expect_result(sim, PKEY_EVENT_SEEN, false);
	EXPECT(sim, pkey_events_count_untried(head_state(sim_master(sim))) == 1);
}

static void cannot_tell_writes_nothing(struct sim *sim)
{
	sim_bring_up(sim);
	expect_result(sim, PKEY_EVENT_UNTRIED, false);
	EXPECT(sim, !masters_count(sim, "hosts_refreshed"));
}

static void a_refused_key_is_no_result(struct sim *sim)
{
	sim_bring_up(sim);
	sim_standby(sim)->port->device->sickness.refuses_pkeys = true;
	sim_run(sim, TRIAL_US);
	EXPECT(sim, head_log_count(sim_master(sim), "does not take the spare P_Key") == 1);
	EXPECT(sim, pkey_event_of_heads(head_state(sim_master(sim))) == PKEY_EVENT_UNTRIED);
}

/* Settling checks that every host reaches the new SA, which none would by the event. */
static void not_seen_makes_hosts_reregister(struct sim *sim)
{
	set_firmware(sim, false);
	sim_bring_up(sim);
	expect_result(sim, PKEY_EVENT_NOT_SEEN, true);
	sim->may_stay_unready = true;

	/* The second comes before the new standby has been tried. */
	for (unsigned round = 0; round < 2; round++) {
		struct head *standby = sim_standby(sim);

		restart(sim_master(sim));
		AWAIT(sim, head_is_master(standby), SECONDS(1));
		EXPECT(sim, head_status(standby).last_takeover.reregisters_all);
		sim_settle(sim);
		EACH_ITEM(const struct host, host, sim->hosts->all)
			EXPECT(sim, host->sa_lid == standby->port->info.lid);
	}
}

static void not_seen_is_no_trouble_with_master_sm_lid(struct sim *sim)
{
	set_firmware(sim, false);

	struct head *master = busy_master(sim);

	expect_result(sim, PKEY_EVENT_NOT_SEEN, false);
	head_crash(master);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void new_firmware_is_tried_anew(struct sim *sim)
{
	set_firmware(sim, false);
	sim_bring_up(sim);
	expect_result(sim, PKEY_EVENT_NOT_SEEN, true);
	set_firmware(sim, true);
	restart(sim_standby(sim));
	expect_result(sim, PKEY_EVENT_SEEN, false);
}

static void one_head_that_raises_none_outweighs_the_other(struct sim *sim)
{
	sim_bring_up(sim);
	sim_standby(sim)->port->device->model.raises_no_pkey_event = true;
	expect_result(sim, PKEY_EVENT_NOT_SEEN, true);
	restart(sim_master(sim));
	expect_result(sim, PKEY_EVENT_NOT_SEEN, true);
	EXPECT(sim, head_log_count(sim_master(sim), "raises a P_Key event"));
}

static void a_stalled_standby_is_not_blamed(struct sim *sim)
{
	struct head *master = busy_master(sim), *standby = sim_standby(sim);

	while (!counter_value(head_runtime(master), "hosts_refreshed"))
		world_step(&sim->world);
	head_stall(standby, SECONDS(4));
	sim_run(sim, SECONDS(4));
	expect_result(sim, PKEY_EVENT_SEEN, false);
	EXPECT(sim, !head_log_count(master, "raises no P_Key event"));
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(seen_once_and_quietly, LISTENING),
	SCENARIO(other_kinds_of_adapter_are_counted, LISTENING),
	SCENARIO(cannot_tell_writes_nothing, USUAL),
	SCENARIO(a_refused_key_is_no_result, LISTENING),
	SCENARIO(not_seen_makes_hosts_reregister, LISTENING),
	SCENARIO(not_seen_is_no_trouble_with_master_sm_lid, LISTENING, .moves_lid = true),
	SCENARIO(new_firmware_is_tried_anew, LISTENING),
	SCENARIO(one_head_that_raises_none_outweighs_the_other, LISTENING),
	SCENARIO(a_stalled_standby_is_not_blamed, LISTENING),
};

SCENARIOS_MAIN(scenarios)
