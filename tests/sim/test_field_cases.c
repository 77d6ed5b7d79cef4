/* What has gone wrong for sites that run subnet managers. */
#include "tests/sim/audit.h"
#include "tests/sim/scenario.h"

static bool is_trap_or_sm_info(const struct packet *packet)
{
	return packet_is_sm_info(packet) || packet->header.method == METHOD_TRAP;
}

/* Splits */

static void begin_split(struct sim *sim, enum ethernet_condition condition)
{
	busy_master(sim);
	sim_end_watch(sim);
	ethernet_set(&sim->ethernet, condition);
}

static void await_two_masters(struct sim *sim)
{
	AWAIT(sim, sim_masters(sim) == 2, SECONDS(5));
	sim_settle(sim);
}

static void heal_losing(struct sim *sim, enum ethernet_condition condition,
			bool (*loses)(const struct packet *packet))
{
	begin_split(sim, condition);
	sim_split(sim);
	await_two_masters(sim);
	sim->fabric->loses = loses;
	sim_mend_cables(sim);
	for (uint64_t ms = random_between(&sim->world, 500, 8000); ms; ms--) {
		sim_run(sim, MS(1));
		EXPECT(sim, sim_masters(sim));
	}
	sim->fabric->loses = NULL;
	AWAIT(sim, sim_masters(sim) < 2, SECONDS(5));
	for (unsigned ms = 0; ms < 3000; ms++) {
		EXPECT(sim, sim_masters(sim) == 1);
		sim_run(sim, MS(1));
	}
	sim_settle_keeping_lids(sim);
}

static void healing_is_unheard_in_band(struct sim *sim)
{
	heal_losing(sim, ETHERNET_UP, is_trap_or_sm_info);
}

static void healing_is_unheard_on_both_networks(struct sim *sim)
{
	heal_losing(sim, ETHERNET_SILENT, is_trap_or_sm_info);
}

static void healing_loses_the_handover(struct sim *sim)
{
	heal_losing(sim, ETHERNET_SILENT, packet_is_sm_info_set);
}

static void standby_rules_the_larger_part(struct sim *sim)
{
	begin_split(sim, sim->world.seed % 2 ? ETHERNET_UP : ETHERNET_SILENT);

	struct head *standby = sim_standby(sim);
	struct device *leaf = sim_master(sim)->port->far->device;

	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		if (isl->device == leaf)
			cable_set_plugged(isl, false);
	await_two_masters(sim);
	EACH_ITEM(struct host, host, sim->hosts->all)
		host_want(host, MEMBERSHIP, 20, true);
	sim_settle(sim);
	sim_heal(sim);
	sim_settle_keeping_lids(sim);
	EXPECT(sim, sim_master(sim) == standby);
}

/* A clashing LID */

static bool is_set_to_third_host(const struct packet *packet)
{
	return packet->header.method == METHOD_SET && packet_is_smp(packet) &&
	       packet->to == packet->to->device->fabric->adapter_ports->pdata[3];
}

static void expect_the_rest_to_be_routed(struct sim *sim, struct sim_port *intruder)
{
	uint16_t lid = intruder->info.lid;

	intruder->info.lid = 0;
	EXPECT(sim, !audit_routes(sim_master(sim)->port));
	intruder->info.lid = lid;
}

/* It holds the LID of a twin, a switch or a host, and the master dies before it can be moved. */
static void clash_outlasts_the_master(struct sim *sim)
{
	struct sim_port *intruder = sim->fabric->adapter_ports->pdata[3];

	cable_set_plugged(intruder, false);
	sim_bring_up(sim);

	struct sim_port *owners[] = { sim_master(sim)->port, sim_standby(sim)->port,
				      sim_switch(sim, 1)->ports, sim_host(sim, -1)->port };

	intruder->info.lid = owners[sim->world.seed % G_N_ELEMENTS(owners)]->info.lid;
	sim->fabric->loses = is_set_to_third_host;
	cable_set_plugged(intruder, true);
	sim_run(sim, SECONDS(5));
	expect_the_rest_to_be_routed(sim, intruder);
	intruder->is_exempt = true;
	sim_watch(sim);
	head_crash(sim_master(sim));
	sim_run(sim, SECONDS(5));
	EXPECT(sim, sim_end_watch(sim) <= CRASH_OUTAGE_US);
	expect_the_rest_to_be_routed(sim, intruder);
	sim->fabric->loses = NULL;
	sim_settle_keeping_lids(sim);
}

/* The log */

static void standby_is_lost_and_back_in_one_line_each(struct sim *sim)
{
	struct head *master = busy_master(sim), *standby = sim_standby(sim);

	for (unsigned round = 1; round <= 3; round++) {
		g_string_truncate(master->log, 0);
		if (round == 1)
			head_cut_power(standby);
		else if (round == 2)
			head_stall(standby, NEVER);
		else
			head_stop(standby);
		AWAIT(sim, head_alarm(master, "no_standby"), SECONDS(1));
		sim_run(sim, SECONDS(20));
		EXPECT(sim, head_log_count(master, "_standby") == 1);
		sim_heal(sim);
		sim_settle(sim);
		EXPECT(sim, head_log_count(master, "_standby") == 2 && !head_alarm_count(master));
	}
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(healing_is_unheard_in_band, USUAL),
	BOTH_WAYS(healing_is_unheard_on_both_networks, USUAL),
	BOTH_WAYS(healing_loses_the_handover, USUAL),
	BOTH_WAYS(standby_rules_the_larger_part, USUAL),
	BOTH_WAYS(clash_outlasts_the_master, USUAL),
	SCENARIO(standby_is_lost_and_back_in_one_line_each, USUAL),
};

SCENARIOS_MAIN(scenarios)
