/* Bringing a fabric up, and keeping it up while its parts come and go. */
#include "sm/sm.h"
#include "tests/sim/audit.h"
#include "tests/sim/scenario.h"
#include "tests/sim/sma.h"

static void bring_up(struct sim *sim)
{
	sim_bring_up(sim);
	EXPECT(sim, !sim->hosts->refusals && !head_log_count(sim_master(sim), "trying again"));
	/* Only where cables are followed blind from all sides may the probes overrun a switch. */
	EXPECT(sim,
	       !sim->fabric->counts.vl15_drops || sim->options.topology.shape == SHAPE_IRREGULAR);
}

static void idle_master_writes_nothing(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(3));

	uint64_t sets = sim->fabric->counts.sets;

	sim_watch(sim);
	sim_run(sim, SECONDS(25));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	sim_expect_no_query_lost(sim);
	EXPECT(sim, sim->fabric->counts.sets == sets);
}

static void single_manager(struct sim *sim)
{
	head_start(&sim->heads[0]);
	sim_settle(sim);
	sim_churn(sim, true);
	sim_run(sim, SECONDS(2));
	sim_settle(sim);
}

static void impaired_mads(struct sim *sim)
{
	sim_set_impairment(sim, (struct impairment){ .loss = 5, .lateness = 5, .repetition = 5 });
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
	sim_churn(sim, true);
	sim_run(sim, SECONDS(5));
	sim_heal(sim);
	sim_settle(sim);
}

static void slow_switches(struct sim *sim)
{
	sim->fabric->sma_service_us = MS(2);
	sim->fabric->vl15_queue = 1;
	sim->settle_timeout_us = SECONDS(120);
	sim_bring_up(sim);
}

static void host_comes_and_goes(struct sim *sim)
{
	struct host *host = sim_host(sim, 0), *subscriber = sim_host(sim, -1);

	host_want(subscriber, SUBSCRIPTION, 0, true);
	host_want(subscriber, SUBSCRIPTION, 1, true);
	sim_bring_up(sim);

	uint16_t lid = host->port->info.lid;
	unsigned reports = subscriber->reports;

	device_set_power(host->port->device, false);
	AWAIT(sim, subscriber->reports > reports, SECONDS(1));
	sim_settle(sim);
	EXPECT(sim, !registration_is_in_state(host_registration(host, MEMBERSHIP, BROADCAST_GROUP),
					      twin_state(head_twin(sim_master(sim)))));
	reports = subscriber->reports;
	device_set_power(host->port->device, true);
	AWAIT(sim, subscriber->reports > reports, SECONDS(1));
	sim_settle(sim);
	EXPECT(sim, host->port->info.lid == lid);
}

static void host_reboots_unseen(struct sim *sim)
{
	struct host *host = sim_host(sim, 0);
	struct registration *alias = host_want(host, ALIAS_GUID, 1, true);

	sim_bring_up(sim);

	uint64_t before = alias->granted;

	sim->fabric->loses = packet_is_trap;
	device_set_power(host->port->device, false);
	device_set_power(host->port->device, true);
	sim_run(sim, MS(100));
	sim->fabric->loses = NULL;
	sim_settle(sim);
	EXPECT(sim, host->port->guids[1] == before);
}

static void alias_expires_unless_asked_for_after_a_reboot(struct sim *sim)
{
	struct host *host = sim_host(sim, 0);

	host_want(host, ALIAS_GUID, 1, true);
	sim_bring_up(sim);
	device_set_power(host->port->device, false);
	host_forget(host);
	sim_run(sim, SECONDS(2 * SIM_GRACE_S));
	device_set_power(host->port->device, true);
	AWAIT(sim, host->port->info.state == PORT_ACTIVE && host->port->guids[1], SECONDS(1));
	AWAIT(sim, !host->port->guids[1], SECONDS(2 * SIM_GRACE_S));
	sim_settle(sim);
}

/* The sweep has found the host Active, and only the port writer meets it in Init. */
static void alias_expires_after_a_reboot_in_mid_sweep(struct sim *sim)
{
	struct host *host = sim_host(sim, 2);
	struct device *leaf = host->port->far->device;

	host_want(host, ALIAS_GUID, 1, true);
	sim_bring_up(sim);
	cable_set_plugged(&leaf->ports[1], false);
	cable_set_plugged(&leaf->ports[2], false);
	sim_run(sim, SECONDS(3));

	/* For the neighbour's reset the sweep must commit, which now takes as long as the lease. */
	link_reset(sim_host(sim, 3)->port);
	sim_run(sim, MS(100));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_master(sim)->job_delay_min_us = sim_master(sim)->job_delay_max_us = MS(300);
	host->port->info.subnet_timeout++; /* so that it must be configured */
	cable_set_plugged(&leaf->ports[1], true);
	sim_run(sim, MS(100));
	sim->fabric->loses = packet_is_trap;
	device_set_power(host->port->device, false);
	host_forget(host);
	device_set_power(host->port->device, true);
	AWAIT(sim, host->port->info.state == PORT_ACTIVE && host->port->guids[1], SECONDS(2));
	AWAIT(sim, !host->port->guids[1], SECONDS(2 * SIM_GRACE_S));
}

/* An Armed port turns Active when data reaches it, and joins while we still take it for Armed. */
static void host_with_an_alias_turns_active_by_itself(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim);
	struct host *host = sim_host(sim, master == sim->heads ? 0 : -1);
	struct sim_port *port = host->port;
	const struct registration *member = host_registration(host, MEMBERSHIP, BROADCAST_GROUP);

	host_want(host, ALIAS_GUID, 1, true);
	sim_settle(sim);
	sim_let_routes_even_out(sim);
	master->job_delay_min_us = master->job_delay_max_us = MS(500);
	/* One sweep finds both changes, arms the host's link, and then waits for routes. */
	sim->fabric->loses = packet_is_trap;
	cable_set_plugged(&port->far->device->ports[1], false);
	link_reset(port);
	AWAIT(sim, port->info.state == PORT_INIT, SECONDS(1));
	sim->fabric->loses = NULL;
	trap_send_once(port->far->device->ports, TRAP_LINK_STATE);
	AWAIT(sim, port->info.state == PORT_ARMED && port->far->info.state == PORT_ARMED,
	      SECONDS(2));
	port_set_state(port->far, PORT_ACTIVE);
	port_set_state(port, PORT_ACTIVE);
	AWAIT(sim, member->state == HELD, MS(100));
	sim_run(sim, SECONDS(2 * SIM_GRACE_S));
	EXPECT(sim, registration_is_in_state(member, masters_state(sim)));
	sim_settle(sim);
}

/* One sweep makes the port Active, and the other drops its joins before the answer is in. */
static void sweep_finds_a_port_armed_while_its_activation_is_answered(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim);
	struct sm *sm = twin_sm(head_twin(master));
	struct host *host = sim_host(sim, master == sim->heads ? 0 : -1);
	struct sim_port *port = host->port;
	const struct registration *member = host_registration(host, MEMBERSHIP, BROADCAST_GROUP);

	sim_let_routes_even_out(sim);
	sim->fabric->loses = packet_is_trap;
	link_reset(port);
	AWAIT(sim, port->info.state == PORT_INIT, SECONDS(1));
	sm_sweep(sm, SWEEP_HEAVY, "the test asks");
	while (port->info.state != PORT_ARMED)
		world_step(&sim->world);
	device_set_sickness(port->far->device, (struct sickness){ .transit_us = MS(2) });
	AWAIT(sim, port->info.state == PORT_ACTIVE, SECONDS(5));
	AWAIT(sim, registration_is_in_state(member, masters_state(sim)), MS(1));
	sm_reregister(sm, state_endport(masters_state(sim), port->guid));
	sim_run(sim, MS(1));
	sim_heal(sim);
	sim_settle(sim);
}

/* As a deposed master's last Set would. */
static void audit_restores_an_alias(struct sim *sim)
{
	struct host *host = sim_host(sim, 0);
	struct registration *alias = host_want(host, ALIAS_GUID, 9, true);

	sim_bring_up(sim);
	host->port->guids[9] = 0;
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_AUDIT, "the test asks");
	sim_settle(sim);
	EXPECT(sim, host->port->guids[9] == alias->granted);
}

static void every_trap_is_lost(struct sim *sim)
{
	sim_bring_up(sim);
	sim->fabric->loses = packet_is_trap;
	cable_set_plugged(sim->fabric->isls->pdata[2], false);
	sim_settle(sim);
}

static void host_moves(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;
	struct device *leaf = sim_switch(sim, 2);

	sim_bring_up(sim);

	uint16_t lid = port->info.lid;

	cable_remove(port);
	cable_connect(port, &leaf->ports[leaf->port_count]);
	sim_settle(sim);
	EXPECT(sim, port->info.lid == lid);
}

static void cables_come_and_go(struct sim *sim)
{
	sim_bring_up(sim);
	sim_watch(sim);
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls) {
		cable_set_plugged(isl, false);
		sim_settle(sim);
		cable_set_plugged(isl, true);
		sim_settle(sim);
	}
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);
}

static void dead_spine_is_no_failover(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	for (unsigned spine = 4; spine < 6; spine++) {
		device_set_power(sim_switch(sim, spine), false);
		sim_run(sim, SECONDS(2));
		sim_settle(sim);
		device_set_power(sim_switch(sim, spine), true);
		sim_settle(sim);
	}
	EXPECT(sim,
	       sim_master(sim) == master && !head_status(sim_standby(sim)).last_takeover.cause);
}

/* Its hosts' links stay up, so they notice nothing unless they are told. */
static void leaf_is_cut_off(struct sim *sim)
{
	sim_bring_up(sim);
	cable_set_plugged(&sim_switch(sim, 1)->ports[1], false);
	cable_set_plugged(&sim_switch(sim, 1)->ports[2], false);
	sim_run(sim, SECONDS(5));
	sim_settle(sim);
	sim_heal(sim);
	sim_settle(sim);
}

static void leaf_reboots(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_power(sim_switch(sim, 1), false);
	sim_run(sim, random_below(&sim->world, MS(100)));
	device_set_power(sim_switch(sim, 1), true);
	sim_settle(sim);
}

static void leaf_reboots_in_mid_sweep(struct sim *sim)
{
	head_start(&sim->heads[0]);
	sim_settle(sim);
	for (unsigned i = 0; i < 10; i++) {
		sm_sweep(twin_sm(head_twin(&sim->heads[0])), SWEEP_AUDIT, "the test asks");
		sim_run(sim, random_below(&sim->world, MS(2)));
		device_set_power(sim_switch(sim, i % 2), false);
		device_set_power(sim_switch(sim, i % 2), true);
		sim_settle(sim);
	}
}

static void masters_link_flaps(struct sim *sim)
{
	head_start(&sim->heads[0]);
	sim_settle(sim);
	link_reset(sim->heads[0].port);
	sim_settle(sim);
}

static bool is_set_to_third_host(const struct packet *packet)
{
	return packet->header.method == METHOD_SET && packet_is_smp(packet) &&
	       packet->to == packet->to->device->fabric->adapter_ports->pdata[3];
}

static void clashing_port_loses_sets(struct sim *sim)
{
	struct sim_port *intruder = sim->fabric->adapter_ports->pdata[3];
	struct host *owner = sim_host(sim, -1);

	cable_set_plugged(intruder, false);
	sim_bring_up(sim);

	uint16_t lid = owner->port->info.lid;

	intruder->info.lid = lid;
	sim->fabric->loses = is_set_to_third_host;
	cable_set_plugged(intruder, true);
	sim_run(sim, SECONDS(5));
	EXPECT(sim, sim->fabric->counts.lost && intruder->info.lid == lid);

	/* The audit is of everything else. */
	intruder->info.lid = 0;
	EXPECT(sim, !audit_routes(sim_master(sim)->port));
	intruder->info.lid = lid;

	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, owner->port->info.lid == lid);
}

static const struct scenario scenarios[] = {
	{ "bring_up_back_to_back", bring_up, { .topology.shape = SHAPE_BACK_TO_BACK }, true },
	{ "bring_up_one_switch", bring_up, { .topology.shape = SHAPE_ONE_SWITCH }, true },
	{ "bring_up_two_levels", bring_up, { .topology.shape = SHAPE_TWO_LEVELS }, true },
	{ "bring_up_three_levels", bring_up, { .topology.shape = SHAPE_THREE_LEVELS }, true },
	{ "bring_up_irregular",
	  bring_up,
	  { .topology = { SHAPE_IRREGULAR, .leaves = 12, .spines = 10 } },
	  true },
	{ "bring_up_mixed",
	  bring_up,
	  { .topology = { .hosts = 20,
			  .mixed = true,
			  .without_reregister = 20,
			  .without_spare_pkey = 20 } },
	  true },
	{ "bring_up_with_m_key",
	  bring_up,
	  { .settings = "m_key 0x1234 m_key_protection_level 2" },
	  true },
	{ "bring_up_with_lmc", bring_up, { .settings = "lmc 2" }, false },
	BOTH_WAYS(idle_master_writes_nothing, .topology.mixed = true),
	SCENARIO(single_manager, .is_unpaired = true),
	SCENARIO(impaired_mads, .topology.mixed = true),
	SCENARIO(slow_switches, USUAL),
	SCENARIO(host_comes_and_goes, USUAL),
	SCENARIO(host_reboots_unseen, USUAL),
	SCENARIO(alias_expires_unless_asked_for_after_a_reboot, USUAL),
	SCENARIO(alias_expires_after_a_reboot_in_mid_sweep, USUAL),
	SCENARIO(host_with_an_alias_turns_active_by_itself, USUAL),
	SCENARIO(sweep_finds_a_port_armed_while_its_activation_is_answered, USUAL),
	SCENARIO(audit_restores_an_alias, USUAL),
	SCENARIO(every_trap_is_lost, USUAL),
	SCENARIO(host_moves, USUAL),
	BOTH_WAYS(cables_come_and_go, USUAL),
	BOTH_WAYS(dead_spine_is_no_failover, USUAL),
	SCENARIO(leaf_is_cut_off, USUAL),
	SCENARIO(leaf_reboots, .topology.mixed = true),
	SCENARIO(masters_link_flaps, .is_unpaired = true, .topology.mixed = true),
	SCENARIO(leaf_reboots_in_mid_sweep, .is_unpaired = true),
	SCENARIO(clashing_port_loses_sets, USUAL),
};

SCENARIOS_MAIN(scenarios)
