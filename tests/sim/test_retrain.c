/* Settings that a live link takes only when it retrains. */
#include "sm/sm.h"
#include "sm/sweep/retrainer.h"
#include "tests/sim/scenario.h"

#include <string.h>

#define ONE_VL "max_op_vls 1 link_flap_limit 1 qos TRUE qos_sl2vl 0,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0 "
#define TWO_VLS_MAP (UINT64_C(1) << 56)

struct run {
	bool is_answered, has_more;
	unsigned retrained, most_down;
	char failure[256], held[4096];
};

static void take_result(void *context, const struct retrain_result *result)
{
	struct run *run = context;

	run->is_answered = true;
	run->has_more = !result->failure && result->links->len && !result->was_own;
	run->retrained += result->failure ? 0 : result->links->len;
	g_strlcpy(run->failure, result->failure ? result->failure : "", sizeof run->failure);
	EACH_ITEM(const char, text, result->held)
		g_strlcat(run->held, text, sizeof run->held);
}

static void ask(struct sim *sim, struct retrain_scope scope, struct run *run)
{
	run->is_answered = false;
	retrainer_next(sm_retrainer(twin_sm(head_twin(sim_master(sim)))), scope, take_result, run);
}

static unsigned count_down(const GPtrArray *ports)
{
	unsigned count = 0;

	EACH_ITEM(const struct sim_port, port, ports)
		count += !port->unplugged && !port->far->unplugged &&
			 (port->info.state != PORT_ACTIVE || port->far->info.state != PORT_ACTIVE);
	return count;
}

static void check_what_is_down(struct sim *sim, struct run *run)
{
	unsigned isls = count_down(sim->fabric->isls);
	unsigned down = isls + count_down(sim->fabric->adapter_ports);

	run->most_down = MAX(run->most_down, down);
	EXPECT(sim, !isls || down == 1);
	for (const struct head *head = sim->heads; head < sim->heads + 2; head++)
		EXPECT(sim, !head->process || head->port->info.state == PORT_ACTIVE || down == 1);
}

/* As twinsmctl does. */
static struct run retrain(struct sim *sim, struct retrain_scope scope)
{
	struct run run = { 0 };

	do {
		uint64_t give_up_us = sim->world.now_us + SECONDS(115);

		for (ask(sim, scope, &run); !run.is_answered; sim_run(sim, MS(1))) {
			EXPECT(sim, sim->world.now_us < give_up_us);
			check_what_is_down(sim, &run);
		}
	} while (run.has_more);
	return run;
}

static const struct retrain_scope all, forced = { .force = true };

static struct retrain_scope only(const struct sim_port *port)
{
	return (struct retrain_scope){ { port->device->guid, port->number }, false };
}

static const char *lag_alarm(struct sim *sim)
{
	return head_alarm(sim_master(sim), "lagging_link");
}

static void ask_for_two_vls(struct sim *sim)
{
	EXPECT(sim, !lag_alarm(sim));
	sim_configure(sim, "max_op_vls", "2");
	AWAIT(sim, lag_alarm(sim), SECONDS(5));
	EXPECT(sim, g_str_has_prefix(lag_alarm(sim), "max_op_vls will be in force on"));
	sim_settle(sim);
}

static bool has_two_vls(const struct sim_port *port)
{
	return port->info.operational_vls == 2 && port->far->info.operational_vls == 2 &&
	       port->sl_to_vl[0] == TWO_VLS_MAP && port->far->sl_to_vl[0] == TWO_VLS_MAP;
}

static void expect_no_lag(struct sim *sim)
{
	sim_settle_keeping_lids(sim);
	EACH_ITEM(const struct sim_port, port, sim->fabric->isls)
		EXPECT(sim, has_two_vls(port));
	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, has_two_vls(port));
	AWAIT(sim, !lag_alarm(sim), SECONDS(5));
}

static void nothing_retrains_unasked(struct sim *sim)
{
	struct head *old = busy_master(sim);

	ask_for_two_vls(sim);
	head_crash(old);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	AWAIT(sim, lag_alarm(sim), SECONDS(5));
	sim_configure(sim, "max_op_vls", "1");
	AWAIT(sim, !lag_alarm(sim), SECONDS(5));
}

static void a_pair_retrains_every_link(struct sim *sim)
{
	sim_bring_up(sim);
	ask_for_two_vls(sim);

	struct head *master = sim_master(sim);
	struct run run = retrain(sim, all);

	EXPECT(sim, !*run.failure && strstr(run.held, "the master's own"));
	EXPECT(sim, run.retrained == sim->fabric->isls->len + sim->fabric->adapter_ports->len - 1);
	EXPECT(sim, run.most_down == RETRAIN_HOSTS_AT_ONCE);
	sim_settle(sim);
	EXPECT(sim, sim_master(sim) == master && !has_two_vls(master->port));
	EXPECT(sim, !head_log_count(master, "bad_link"));
	head_hand_over(master);
	AWAIT(sim, !master->handover.pending, SECONDS(10));
	run = retrain(sim, all);
	EXPECT(sim, run.retrained == 1 && !*run.held && !*run.failure);
	expect_no_lag(sim);
}

static void no_host_notices_the_links_between_switches(struct sim *sim)
{
	sim_bring_up(sim);
	ask_for_two_vls(sim);

	unsigned told = 0;

	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		told += port->times_told;
	EACH_ITEM(const struct sim_port, port, sim->fabric->isls) {
		struct run run = retrain(sim, only(port));

		EXPECT(sim, run.retrained == has_two_vls(port) && !*run.failure);
		EXPECT(sim, run.retrained || strstr(run.held, "no other sound way"));
		/* It is left only if it is the last way. */
		if (!run.retrained) {
			struct sim_port *last = (struct sim_port *)port, *far = last->far;

			last->info.state = far->info.state = PORT_DOWN;
			sim->fabric->islands_are_known = false;
			EXPECT(sim, device_island(last->device) != device_island(far->device));
			last->info.state = far->info.state = PORT_ACTIVE;
			sim->fabric->islands_are_known = false;
		}
	}
	sim_settle(sim);
	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		told -= port->times_told;
	EXPECT(sim, !told);
}

static void a_last_uplink_takes_force(struct sim *sim)
{
	struct sim_port *uplink = sim_switch(sim, 1)->ports + 1;

	sim_bring_up(sim);
	sim_configure(sim, "link_flap_limit", "0");
	cable_set_plugged(uplink + 1, false);
	sim_settle(sim);
	ask_for_two_vls(sim);

	struct run run = retrain(sim, all);

	EXPECT(sim, !*run.failure && strstr(run.held, "no other sound way"));
	EXPECT(sim, !has_two_vls(uplink));
	run = retrain(sim, forced);
	EXPECT(sim, !*run.failure && !*run.held);
	cable_set_plugged(uplink + 1, true);
	expect_no_lag(sim);
}

static void a_link_in_quarantine_is_no_way_around(struct sim *sim)
{
	struct sim_port *uplink = sim_switch(sim, 1)->ports + 1;

	sim_bring_up(sim);
	link_reset(uplink + 1);
	AWAIT(sim, head_alarm(sim_master(sim), "bad_link"), SECONDS(5));
	sim_run(sim, SECONDS(1));
	sim_configure(sim, "max_op_vls", "2");
	EXPECT(sim, strstr(retrain(sim, only(uplink)).held, "no other sound way"));
	EXPECT(sim, retrain(sim, only(uplink + 1)).retrained == 1);
}

static void a_mute_switch_is_no_way_around(struct sim *sim)
{
	struct sim_port *uplink = sim_switch(sim, 1)->ports + 1;

	sim_bring_up(sim);
	ask_for_two_vls(sim);
	device_set_sickness(uplink[1].far->device, (struct sickness){ .is_mute = true });
	AWAIT(sim, head_alarm(sim_master(sim), "mute_agent"), SECONDS(30));
	EXPECT(sim, strstr(retrain(sim, only(uplink)).held, "no other sound way"));
}

static void a_single_sm_is_forced_to_retrain_its_own(struct sim *sim)
{
	head_start(&sim->heads[0]);
	sim_settle(sim);
	ask_for_two_vls(sim);

	struct run run = retrain(sim, forced);

	EXPECT(sim, !*run.failure && !*run.held);
	expect_no_lag(sim);
}

static void a_smaller_mtu_is_named(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 1)->port;

	sim_bring_up(sim);
	port->info.neighbor_mtu--;
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_HEAVY, NULL);
	AWAIT(sim, lag_alarm(sim), SECONDS(5));
	EXPECT(sim, g_str_has_prefix(lag_alarm(sim), "the MTU will be in force on 1 link") &&
			    strstr(lag_alarm(sim), port->device->name));
	EXPECT(sim, retrain(sim, all).retrained == 1);
	EXPECT(sim, port->info.neighbor_mtu == port->info.mtu_cap);
}

static void an_adapter_keeps_one_of_its_ports(struct sim *sim)
{
	struct device *device = device_new(sim->fabric, false, 2, &sim->heads->port->device->model);
	struct run run = { 0 };

	for (unsigned i = 0; i < 2; i++)
		cable_connect(&device->ports[1 + i],
			      &sim_switch(sim, i)->ports[sim_switch(sim, i)->port_count]);
	device_set_power(device, true);
	sim_bring_up(sim);
	ask_for_two_vls(sim);
	do {
		ask(sim, all, &run);
		for (; !run.is_answered; sim_run(sim, MS(1)))
			EXPECT(sim, device->ports[1].info.state == PORT_ACTIVE ||
					    device->ports[2].info.state == PORT_ACTIVE);
	} while (run.has_more);
	EXPECT(sim, has_two_vls(&device->ports[1]) && has_two_vls(&device->ports[2]));
}

static void a_mute_host_is_left_up(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 1)->port;

	sim_bring_up(sim);
	ask_for_two_vls(sim);
	device_set_sickness(port->device, (struct sickness){ .is_mute = true });
	AWAIT(sim, head_alarm(sim_master(sim), "mute_agent"), SECONDS(30));

	struct retrain_scope scope = only(port);

	scope.force = true;
	EXPECT(sim, strstr(retrain(sim, scope).held, "takes no Sets"));
	EXPECT(sim, port->info.state == PORT_ACTIVE);
}

/* Nothing has been written to it since, so only a trial can tell. */
static void a_host_that_has_begun_to_refuse_is_left_up(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 1)->port;

	sim_bring_up(sim);
	ask_for_two_vls(sim);
	device_set_sickness(port->device, (struct sickness){ .drops_sets = true });
	EXPECT(sim, !retrain(sim, only(port)).retrained);
	EXPECT(sim, port->info.state == PORT_ACTIVE);
}

static void a_link_that_stays_down_ends_the_run(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 1)->port;
	struct run run = { 0 }, second = { 0 };

	sim_bring_up(sim);
	ask_for_two_vls(sim);
	ask(sim, only(port), &run);
	AWAIT(sim, port->info.state == PORT_DOWN, SECONDS(1));
	cable_set_plugged(port, false);
	ask(sim, all, &second);
	EXPECT(sim, strstr(second.failure, "already"));
	AWAIT(sim, run.is_answered, SECONDS(100));
	EXPECT(sim, strstr(run.failure, "has not come back"));
}

static void a_link_that_returns_without_a_trap_is_found(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 1)->port;
	struct run run = { 0 };

	sim_bring_up(sim);
	ask_for_two_vls(sim);
	ask(sim, only(port), &run);
	AWAIT(sim, port->info.state == PORT_DOWN, SECONDS(1));
	cable_set_plugged(port, false);
	sim_run(sim, SECONDS(5));
	port->far->device->switch_info.port_state_change = true;
	cable_set_plugged(port, true);
	AWAIT(sim, run.is_answered, SECONDS(3));
	EXPECT(sim, run.retrained == 1 && has_two_vls(port));
}

static void a_link_that_still_lags_is_taken_down_once(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 1)->port;

	sim_bring_up(sim);
	ask_for_two_vls(sim);
	port->device->oddities.keeps_its_vls = true;

	unsigned told = port->times_told;

	EXPECT(sim, strstr(retrain(sim, all).failure, "still lags"));

	struct run run = retrain(sim, all);

	EXPECT(sim, !*run.failure && strstr(run.held, "has failed before"));
	EXPECT(sim, port->times_told == told + 1);
	port->device->oddities.keeps_its_vls = false;
	EXPECT(sim, retrain(sim, only(port)).retrained == 1);
}

static void a_set_that_was_dropped_does_not_land_later(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, -1)->port;

	sim_bring_up(sim);
	ask_for_two_vls(sim);
	device_set_sickness(port->far->device, (struct sickness){ .drops_sets = true });
	EXPECT(sim, !retrain(sim, only(port)).retrained);
	sim_cure(sim);
	sim_run(sim, SECONDS(30));
	EXPECT(sim, port->info.operational_vls == 1);
}

static void a_crash_leaves_no_link_down(struct sim *sim)
{
	struct run run = { 0 };

	sim_bring_up(sim);
	sim_configure(sim, "link_flap_limit", "0");
	ask_for_two_vls(sim);

	struct head *master = sim_master(sim);

	head_arm_failpoint(master, random_between(&sim->world, 5, 1000), FAILURE_CRASH, 0);
	do {
		ask(sim, all, &run);
		AWAIT(sim, run.is_answered, SECONDS(10));
	} while (run.has_more && head_is_running(master));
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, !*retrain(sim, forced).failure);
	expect_no_lag(sim);
}

static const struct scenario scenarios[] = {
	SCENARIO(nothing_retrains_unasked, USUAL, .settings = ONE_VL),
	BOTH_WAYS(a_pair_retrains_every_link, .topology.shape = SHAPE_THREE_LEVELS,
		  .settings = ONE_VL "m_key 0x1234 m_key_protection_level 1"),
	SCENARIO(no_host_notices_the_links_between_switches,
		 .topology = { SHAPE_IRREGULAR, .leaves = 7, .spines = 2 }, .settings = ONE_VL),
	SCENARIO(a_last_uplink_takes_force, USUAL, .settings = ONE_VL),
	SCENARIO(a_link_in_quarantine_is_no_way_around, USUAL, .settings = ONE_VL),
	SCENARIO(a_mute_switch_is_no_way_around, USUAL, .settings = ONE_VL),
	SCENARIO(a_single_sm_is_forced_to_retrain_its_own, .is_unpaired = true, .settings = ONE_VL),
	SCENARIO(a_smaller_mtu_is_named, USUAL),
	SCENARIO(an_adapter_keeps_one_of_its_ports, .topology.hosts = 1, .settings = ONE_VL),
	SCENARIO(a_mute_host_is_left_up, USUAL, .settings = ONE_VL),
	SCENARIO(a_host_that_has_begun_to_refuse_is_left_up, USUAL, .settings = ONE_VL),
	SCENARIO(a_link_that_stays_down_ends_the_run, USUAL, .settings = ONE_VL),
	SCENARIO(a_link_that_returns_without_a_trap_is_found, USUAL,
		 .settings = ONE_VL "sweep_interval 0"),
	SCENARIO(a_link_that_still_lags_is_taken_down_once, USUAL, .settings = ONE_VL),
	SCENARIO(a_set_that_was_dropped_does_not_land_later, USUAL, .settings = ONE_VL),
	BOTH_WAYS(a_crash_leaves_no_link_down, USUAL, .settings = ONE_VL),
};

SCENARIOS_MAIN(scenarios)
