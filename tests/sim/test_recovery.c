/* More than one fault, splits, and the options that trade quiet for something else. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"

#include <string.h>

static void reset_times_told(struct sim *sim)
{
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		port->times_told = 0;
}

static void expect_all_were_told(struct sim *sim)
{
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, port->is_exempt || !link_is_up(port) || port->times_told);
	EXPECT(sim, !head_status(sim_master(sim)).last_takeover.quiet);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);
}

static void ethernet_then_crash(struct sim *sim)
{
	struct head *old = busy_master(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, SECONDS(3));
	reset_times_told(sim);
	head_crash(old);
	sim_settle(sim);
	expect_all_were_told(sim);
	sim_heal(sim);
	sim_settle(sim);
}

/* They cannot be told, but a reset of the link would cost them every connection. */
static void ports_without_reregister_are_moved(struct sim *sim)
{
	sim_bring_up(sim);
	sim_watch(sim);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, SECONDS(3));
	head_crash(sim_master(sim));
	sim_settle(sim);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LINK_RESET]);
}

static void what_is_not_renewed_expires(struct sim *sim)
{
	struct host *host = sim_host(sim, 0);

	for (enum registration_kind kind = 0; kind < REGISTRATION_KINDS; kind++)
		host_want(host, kind, 3, true);
	sim_bring_up(sim);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, SECONDS(2));
	head_crash(sim_master(sim));
	host_forget(host);
	sim_settle(sim);
}

static void join_just_before_a_reregister_is_no_renewal(struct sim *sim)
{
	struct host *host = sim_host(sim, 0);

	sim_bring_up(sim);
	sim->ethernet.latency_us = MS(30);
	sm_reregister(twin_sm(head_twin(sim_master(sim))),
		      state_endport(twin_state(head_twin(sim_master(sim))), host->port->guid));
	sim_run(sim, MS(20));
	host_want(host, MEMBERSHIP, CHURNED_GROUP, true);
	sim_run(sim, MS(1));
	host_forget(host);
	sim_settle(sim);
}

static void second_failure_in_mid_takeover(struct sim *sim)
{
	struct head *first = busy_master(sim), *second = sim_standby(sim);

	head_crash(first);
	head_arm_failpoint(second, random_between(&sim->world, 3, 80), FAILURE_CRASH, 0);
	AWAIT(sim, !second->process, SECONDS(5));
	head_start(first);
	sim_settle(sim);
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);
}

static void successor_dies_in_mid_handover(struct sim *sim)
{
	struct head *master = busy_master(sim), *successor = sim_standby(sim);

	head_arm_failpoint(successor, random_between(&sim->world, 1, 60), FAILURE_CRASH, 0);
	head_hand_over(master);
	AWAIT(sim, !successor->process, SECONDS(5));
	sim_settle(sim);
	AWAIT(sim, !master->handover.pending, SECONDS(30));
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);
}

static void both_restart_from_disk(struct sim *sim)
{
	struct sim_port *absent = sim_host(sim, 0)->port;
	struct registration *alias = host_want(sim_host(sim, 1), ALIAS_GUID, 1, true);
	struct registration *member = host_want(sim_host(sim, 1), MEMBERSHIP, 9, true);

	sim_bring_up(sim);

	uint64_t lid = absent->info.lid, guid = alias->granted, mlid = member->granted;

	device_set_power(absent->device, false);
	sim_run(sim, SECONDS(5));
	sim_watch(sim);
	reset_times_told(sim);
	head_crash(&sim->heads[0]);
	head_crash(&sim->heads[1]);
	head_start(&sim->heads[sim->world.seed % 2]);
	sim_settle(sim);
	expect_all_were_told(sim);
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, absent->info.lid == lid && alias->granted == guid && member->granted == mlid);
}

static void whole_site_loses_power(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(5));
	sim_watch(sim);
	sim_end_watch(sim);
	head_cut_power(&sim->heads[0]);
	head_cut_power(&sim->heads[1]);
	EACH_ITEM(struct device, device, sim->fabric->devices)
		device_set_power(device, false);
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);
}

/* Each side meets a new host, a new group and a new alias, so that their ids could clash. */
static void rule_apart(struct sim *sim, enum ethernet_condition condition)
{
	device_set_power(sim_host(sim, 0)->port->device, false);
	device_set_power(sim_host(sim, -1)->port->device, false);
	busy_master(sim);
	sim_end_watch(sim);
	ethernet_set(&sim->ethernet, condition);
	sim_split(sim);
	AWAIT(sim, head_is_master(&sim->heads[0]) && head_is_master(&sim->heads[1]), SECONDS(5));
	for (int i = -1; i <= 0; i++) {
		device_set_power(sim_host(sim, i)->port->device, true);
		host_want(sim_host(sim, i), MEMBERSHIP, 10 + i, true);
		host_want(sim_host(sim, i), MEMBERSHIP, 20, true);
		host_want(sim_host(sim, i), ALIAS_GUID, 5, true);
	}
	sim_run(sim, SECONDS(1));
	sim_settle(sim);
}

static void split_and_heal(struct sim *sim, enum ethernet_condition condition)
{
	g_autoptr(GPtrArray) first_side = g_ptr_array_new();

	rule_apart(sim, condition);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		if (device_island(port->device) == device_island(sim->heads[0].port->device))
			g_ptr_array_add(first_side, port);
	reset_times_told(sim);
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);

	bool first_won = sim_master(sim) == &sim->heads[0];
	unsigned winners =
		first_won ? first_side->len : sim->fabric->adapter_ports->len - first_side->len;

	EXPECT(sim, 2 * winners >= sim->fabric->adapter_ports->len);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, port->is_exempt || !port->times_told ==
						       (g_ptr_array_find(first_side, port, NULL) ==
							first_won));
}

static void split_with_link_cut(struct sim *sim)
{
	split_and_heal(sim, ETHERNET_SILENT);
}

static void split_with_link_alive(struct sim *sim)
{
	split_and_heal(sim, ETHERNET_UP);
}

static bool is_trap_or_sm_info(const struct packet *packet)
{
	return packet_is_sm_info(packet) || packet->header.method == METHOD_TRAP;
}

/* The Ethernet stays down, so the twins must sort it out in band. */
static void split_heals_unheard(struct sim *sim)
{
	rule_apart(sim, ETHERNET_SILENT);
	sim->fabric->loses = is_trap_or_sm_info;
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		cable_set_plugged(isl, true);
	sim_run(sim, random_between(&sim->world, SECONDS(1), SECONDS(15)));
	sim->fabric->loses = NULL;
	AWAIT(sim, head_is_master(&sim->heads[0]) != head_is_master(&sim->heads[1]), SECONDS(15));
	sim_settle(sim);
}

static void reregister_always(struct sim *sim)
{
	sim->may_stay_unready = true;

	struct head *old = busy_master(sim);

	reset_times_told(sim);
	head_crash(old);
	sim_run(sim, SECONDS(1));
	EXPECT(sim, sim_end_watch(sim) <= CRASH_OUTAGE_US);
	sim_settle(sim);
	expect_all_were_told(sim);
}

static void preempt(struct sim *sim)
{
	struct head *favourite = &sim->heads[1];

	head_configure(favourite, "sm_priority", "9");
	sim_bring_up(sim);
	AWAIT(sim, head_is_master(favourite), SECONDS(15));
	sim_settle(sim);
	sim_watch(sim);
	head_crash(favourite);
	sim_run(sim, SECONDS(1));
	head_start(favourite);
	AWAIT(sim, head_is_master(favourite), SECONDS(15));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void rank_does_not_preempt(struct sim *sim)
{
	head_configure(&sim->heads[1], "sm_priority", "9");
	head_start(&sim->heads[0]);
	sim_settle(sim);
	head_start(&sim->heads[1]);
	sim_run(sim, SECONDS(30));
	sim_settle(sim);
	EXPECT(sim, sim_master(sim) == &sim->heads[0]);
}

static void config_mismatch(struct sim *sim)
{
	sim_bring_up(sim);
	head_configure(sim_standby(sim), "subnet_timeout", "17");
	sim_run(sim, SECONDS(1));
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		struct twin_status status = head_status(head);

		EXPECT(sim, status.not_ready && status.config_difference &&
				    strstr(status.config_difference, "subnet_timeout"));
	}
	head_configure(sim_master(sim), "subnet_timeout", "17");
	sim_settle(sim);
	AWAIT(sim, sim_host(sim, 0)->port->info.subnet_timeout == 17, SECONDS(1));
}

static void standby_without_a_port_stays_out(struct sim *sim)
{
	struct head *master = busy_master(sim), *standby = sim_standby(sim);

	cable_set_plugged(standby->port, false);
	sim_run(sim, SECONDS(1));
	head_crash(master);
	sim_run(sim, SECONDS(5));
	EXPECT(sim, !head_is_master(standby) && !head_status(standby).last_takeover.cause);
	cable_set_plugged(standby->port, true);
	sim_settle(sim);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);
}

static void lost_polls_are_no_failover(struct sim *sim)
{
	struct head *master = busy_master(sim);

	sim->fabric->loses = packet_is_sm_info;
	sim_run(sim, SECONDS(5));
	sim->fabric->loses = NULL;
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, sim_master(sim) == master);
}

static void standby_never_starts(struct sim *sim)
{
	struct head *master = &sim->heads[0];

	head_start(master);
	sim_settle(sim);
	AWAIT(sim, head_alarm(master, "no_standby"), SECONDS(10));
	EXPECT(sim, head_status(master).not_ready);
	head_start(&sim->heads[1]);
	sim_settle(sim);
	AWAIT(sim, !head_alarm_count(master), SECONDS(1));
}

static void damaged_replica_is_repaired(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	sim_bring_up(sim);

	struct head *standby = sim_standby(sim);
	struct state *state = (struct state *)twin_state(head_twin(standby));
	struct endport_record record = state_endport(state, port->guid)->record;

	record.generation += 7;
	state_put_endport(state, &record);
	sim->settle_timeout_us = SECONDS(300);
	sim_watch(sim);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, head_log_count(standby, "replica_mismatch"));
}

static void a_seed_replays_exactly(struct sim *sim)
{
	struct sim *again = sim_new(&sim->options, sim->world.seed, 0);

	ethernet_then_crash(sim);
	ethernet_then_crash(again);
	EXPECT(sim, sim->world.history == again->world.history);
	sim_free(again);
}

/* A firmware reset holds up a write to the adapter, and then takes the adapter away. */
static void adapter_is_lost_during_a_stall(struct sim *sim)
{
	struct head *old = busy_master(sim);

	old->port->is_resetting = true;
	head_stall(old, MS(200));
	sim_run(sim, SECONDS(5));
	EXPECT(sim, !head_is_master(old) && head_alarm(old, "port_down"));
	old->port->is_resetting = false;
	sim_settle(sim);
}

/* A twin that starts with an empty disk in a split can pick the LID that the other has. */
static void twin_has_had_the_masters_lid(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *master = sim_master(sim);
	const struct sim_port *beside_twin = sim_standby(sim)->port->far;

	reset_times_told(sim);
	beside_twin->device->lft->data[master->port->info.lid] = (char)beside_twin->number;
	sm_sweep(twin_sm(head_twin(master)), SWEEP_AUDIT, "the test asks");
	sim_settle(sim);
	EACH_ITEM(struct host, host, sim->hosts->all)
		EXPECT(sim, host->port->times_told);
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(ethernet_then_crash, USUAL),
	SCENARIO(ports_without_reregister_are_moved, .topology.without_reregister = 80),
	SCENARIO(what_is_not_renewed_expires, USUAL),
	SCENARIO(join_just_before_a_reregister_is_no_renewal, USUAL),
	BOTH_WAYS(second_failure_in_mid_takeover, USUAL),
	BOTH_WAYS(successor_dies_in_mid_handover, USUAL),
	BOTH_WAYS(both_restart_from_disk, USUAL),
	BOTH_WAYS(whole_site_loses_power, USUAL),
	BOTH_WAYS(split_with_link_cut, .topology.leaves = 5),
	BOTH_WAYS(split_with_link_alive, .topology.leaves = 5),
	BOTH_WAYS(split_heals_unheard, USUAL),
	BOTH_WAYS(reregister_always, .settings = "ha_reregister always"),
	BOTH_WAYS(preempt, .settings = "ha_preempt TRUE"),
	SCENARIO(rank_does_not_preempt, USUAL),
	SCENARIO(config_mismatch, USUAL),
	BOTH_WAYS(standby_without_a_port_stays_out, USUAL),
	BOTH_WAYS(twin_has_had_the_masters_lid, USUAL),
	BOTH_WAYS(adapter_is_lost_during_a_stall, USUAL),
	BOTH_WAYS(lost_polls_are_no_failover, USUAL),
	SCENARIO(standby_never_starts, USUAL),
	SCENARIO(damaged_replica_is_repaired, USUAL),
	SCENARIO(a_seed_replays_exactly, .topology.mixed = true),
};

SCENARIOS_MAIN(scenarios)
