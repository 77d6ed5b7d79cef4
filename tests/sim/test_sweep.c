/* Discovery when the fabric will not hold still, and what the log says of it. */
#include "sm/base/counter.h"
#include "sm/program/port_writer.h"
#include "sm/sm.h"
#include "tests/sim/audit.h"
#include "tests/sim/scenario.h"
#include "tests/sim/sma.h"

#include <string.h>

static bool has_been_read(const struct head *head, const struct sim_port *port)
{
	const struct port *known = state_port_by_guid(twin_state(head_twin(head)), port->guid);

	return known && known->far && known->info.state == PORT_INIT;
}

/* The master stands still while the cables train again, so it finds the ports as it left them. */
static void swap_unseen(struct sim *sim, struct sim_port *one, struct sim_port *other)
{
	head_stall(&sim->heads[0], MS(40));
	cables_swap(one, other);
	sim_settle(sim);
}

static void cables_are_swapped_in_mid_sweep(struct sim *sim)
{
	struct sim_port *one = sim_host(sim, 3)->port, *other = sim_host(sim, 6)->port;
	struct head *head = &sim->heads[0];

	head_start(head);
	sim_settle(sim);
	sim_run(sim, SECONDS(5));

	uint16_t lids[] = { one->info.lid, other->info.lid };

	head_crash(head);
	EACH_ITEM(struct device, device, sim->fabric->devices) {
		device_set_power(device, false);
		device_set_power(device, true);
	}
	sim_run(sim, MS(100));
	sim->fabric->sma_service_us = MS(3);
	sim->fabric->loses = packet_is_trap;
	head_start(head);
	AWAIT(sim, has_been_read(head, one) && has_been_read(head, other), SECONDS(5));
	swap_unseen(sim, one, other);
	EXPECT(sim, one->info.lid == lids[0] && other->info.lid == lids[1]);
}

static void isls_are_swapped_in_mid_sweep(struct sim *sim)
{
	sim->fabric->sma_service_us = MS(3);
	sim_run(sim, MS(100));
	head_start(&sim->heads[0]);
	sim_run(sim, random_below(&sim->world, MS(800)));
	swap_unseen(sim, &sim_switch(sim, 1)->ports[1], &sim_switch(sim, 1)->ports[2]);
}

/* The first sweep waits out the lease, and a second finds the link back in Init meanwhile. */
static void host_reboots_while_a_sweep_waits(struct sim *sim)
{
	struct host *host = sim_host(sim, 0);

	host_want(host, MEMBERSHIP, CHURNED_GROUP, true);
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	head_crash(&sim->heads[0]);
	head_crash(&sim->heads[1]);
	head_start(&sim->heads[0]);
	sim_run(sim, MS(50));
	sim->fabric->loses = packet_is_trap;
	device_set_power(host->port->device, false);
	host_forget(host);
	device_set_power(host->port->device, true);
	sim_settle(sim);
}

static bool is_for_second_leaf(const struct packet *packet)
{
	return packet->to->device->index == 1;
}

static void switch_is_mute_during_an_audit(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 3)->port;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	EXPECT(sim, port->far->device == sim_switch(sim, 1));
	port->info.sm_lid = sim_standby(sim)->port->info.lid;
	sim->fabric->loses = is_for_second_leaf;
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_AUDIT, "the test asks");
	sim_run(sim, SECONDS(5));
	sim->fabric->loses = NULL;
	sim_settle(sim);
}

/* Every switch sends traps faster than it can be read. */
static void repair_goes_on_in_a_trap_storm(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 3)->port;

	cable_set_plugged(port, false);
	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	sim->fabric->sma_service_us = MS(4);
	sim->fabric->vl15_queue = 32;
	for (unsigned i = 0; port->info.state != PORT_ACTIVE; i++) {
		EXPECT(sim, i < 500);
		if (i == 50)
			cable_set_plugged(port, true);
		EACH_ITEM(struct device, device, sim->fabric->switches)
			trap_send_once(device->ports, TRAP_LINK_STATE);
		sim_run(sim, MS(20));
	}
	sim_settle(sim);
	EXPECT(sim, sim_master(sim) == master);
}

/* Nearly all that the new master sends is doomed, and must not keep it from finding that out. */
static void expect_prompt_takeover(struct sim *sim, struct head *successor, uint64_t within_us)
{
	head_crash(sim_other(sim, successor));
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	AWAIT(sim, sm_sweep_stats(twin_sm(head_twin(successor))).finished, within_us);
	sim_settle(sim);
}

static struct head *idle_standby(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, MS(200));
	return sim_standby(sim);
}

static void takeover_on_a_leaf_that_is_cut_off(struct sim *sim)
{
	struct head *successor = idle_standby(sim);

	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		if (isl->device == successor->port->far->device)
			cable_set_plugged(isl, false);
	expect_prompt_takeover(sim, successor, MS(500));
}

static void takeover_as_most_leaves_die(struct sim *sim)
{
	struct head *successor = idle_standby(sim);

	for (unsigned leaf = 2; leaf + 2 < sim->options.topology.leaves; leaf++)
		device_set_power(sim_switch(sim, leaf), false);
	expect_prompt_takeover(sim, successor, SECONDS(1));
}

static void takeover_as_most_spines_die(struct sim *sim)
{
	struct head *successor = idle_standby(sim);
	const struct topology *tree = &sim->options.topology;

	for (unsigned spine = 0; spine + 1 < tree->spines; spine++)
		device_set_power(sim_switch(sim, tree->leaves + spine), false);
	expect_prompt_takeover(sim, successor, SECONDS(1));
}

/* The lines that the master has logged since the last call. */
static char **new_lines(struct sim *sim)
{
	GString *log = sim_master(sim)->log;
	char **lines = g_strsplit(g_strchomp(log->str), "\n", 0);

	g_string_truncate(log, 0);
	return lines;
}

/* There is a pattern for each line. */
static void expect_log(struct sim *sim, const char *const *patterns)
{
	g_auto(GStrv) lines = new_lines(sim);

	for (char **line = lines; *line || *patterns; line++, patterns++)
		if (!*line || !*patterns || !g_pattern_match_simple(*patterns, *line))
			world_fail(&sim->world, "the log has \"%s\" where \"%s\" should be",
				   *line ? *line : "", *patterns ? *patterns : "");
}

static void power_cycle(struct sim *sim, struct device *device)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(2));
	g_strfreev(new_lines(sim));
	device_set_power(device, false);
	sim_run(sim, SECONDS(3));
	device_set_power(device, true);
	sim_settle(sim);
}

static void reboot_is_logged_once(struct sim *sim)
{
	power_cycle(sim, sim_host(sim, 3)->port->device);
	expect_log(sim,
		   (const char *[]){
			   "*host4 went down at switch1 port 4; LID * stays reserved for it",
			   "*host4 is back at switch1 port 4 after 3.0 s, with LID * as before",
			   NULL });
}

static void dead_spine_is_logged_once(struct sim *sim)
{
	const struct head *master;

	power_cycle(sim, sim_switch(sim, 4));
	master = sim_master(sim);
	EXPECT(sim, head_log_count(master, "switch4 is off, or cut off") == 1);
	EXPECT(sim, head_log_count(master, "switch4 is back after") == 1);
	EXPECT(sim, head_log_count(master, "routes repaired") && !head_log_count(master, "host"));
}

static bool is_set_to_fifth_adapter(const struct packet *packet)
{
	return packet->header.method == METHOD_SET &&
	       packet->to == packet->to->device->fabric->adapter_ports->pdata[4];
}

static bool is_route_for_second_leaf(const struct packet *packet)
{
	return packet->header.method == METHOD_SET && packet->header.attribute == SMP_LFT &&
	       packet->to->device->index == 1;
}

static void expect_stall(struct sim *sim, const char *culprit)
{
	sim_run(sim, SECONDS(50));
	EXPECT(sim, !head_alarm(&sim->heads[0], "stalled_sweep"));
	AWAIT(sim, head_alarm(&sim->heads[0], culprit), SECONDS(20));
	sim_run(sim, SECONDS(30));
	EXPECT(sim, head_log_count(&sim->heads[0], "alarm_raised: stalled_sweep") == 1);
	sim->fabric->loses = NULL;
	sim_settle(sim);
	AWAIT(sim, !head_alarm(&sim->heads[0], "stalled_sweep"), SECONDS(2));
}

static void stalled_port_is_named(struct sim *sim)
{
	sim->fabric->loses = is_set_to_fifth_adapter;
	head_start(&sim->heads[0]);
	expect_stall(sim, "host4 could not be configured");
}

static void stalled_switch_is_named(struct sim *sim)
{
	sim->fabric->loses = is_route_for_second_leaf;
	head_start(&sim->heads[0]);
	AWAIT(sim, head_alarm(&sim->heads[0], "no Set is taken by switch1"), SECONDS(5));
	sim_run(sim, SECONDS(70));
	EXPECT(sim, head_log_count(&sim->heads[0], "alarm_raised: refusing_agent") == 1);
	sim->fabric->loses = NULL;
	sim_settle(sim);
	AWAIT(sim, !head_alarm(&sim->heads[0], "refusing_agent"), SECONDS(10));
}

static void routes_do_not_wait_for_a_new_host(struct sim *sim)
{
	sim->fabric->loses = is_set_to_fifth_adapter;
	sim_run(sim, MS(100));
	head_start(&sim->heads[0]);
	AWAIT(sim, sim_switch(sim, 0)->switch_info.lft_top, SECONDS(5));
	EXPECT(sim, !counter_value(head_runtime(&sim->heads[0]), "smps_lost"));
	sim->fabric->loses = NULL;
	sim_settle(sim);
}

#define WIDE .topology = { .leaves = 24, .spines = 12, .hosts = 8 }

/* The leaf was last read with that port Down, and the way to it has gone. */
static void leaf_changes_uplinks(struct sim *sim)
{
	struct sim_port *uplinks = sim_host(sim, 5)->port->far->device->ports + 1;

	cable_set_plugged(&uplinks[0], false);
	sim_bring_up(sim);
	sim->fabric->loses = packet_is_trap;
	cable_set_plugged(&uplinks[0], true);
	cable_set_plugged(&uplinks[1], false);
	sim_run(sim, SECONDS(15));
	sim->fabric->loses = NULL;
	sim_settle(sim);
	EXPECT(sim, !head_log_count(sim_master(sim), "duplicate_guid"));
}

#define MANY_SWITCHES                                                                              \
	.topology = { SHAPE_THREE_LEVELS, .pods = 8, .leaves = 5, .spines = 4, .hosts = 2 },       \
	.is_unpaired = true, .settings = "max_wire_smps 2"

static unsigned switches_known(const struct head *head)
{
	return g_tree_nnodes(twin_state(head_twin(head))->switches);
}

/* More switches than are read, configured or written at once, so most are waiting their turn. */
static void switch_restarts_while_it_waits_its_turn(struct sim *sim)
{
	unsigned count = sim->fabric->switches->len;
	struct head *head = &sim->heads[0];

	EXPECT(sim, count > 64);
	head_start(head);
	AWAIT(sim, switches_known(head) > count / 2, SECONDS(10));
	for (unsigned i = 3; i < count; i += 7)
		device_set_power(sim_switch(sim, i), false);
	sim_run(sim, MS(30));
	for (unsigned i = 3; i < count; i += 7)
		device_set_power(sim_switch(sim, i), true);
	sim_settle(sim);
	EXPECT(sim, switches_known(head) == count);
}

static bool knows_cable(const struct head *head, const struct sim_port *port)
{
	return state_port(twin_state(head_twin(head)), port->device->guid, port->number)->far;
}

/* Until the master knows of the break, it goes on sending SMPs into it. */
static void trap_does_not_wait_behind_a_whole_discovery(struct sim *sim)
{
	struct head *head = &sim->heads[0];
	struct sim_port *uplink = &head->port->far->device->ports[1];

	while (!uplink->far || !uplink->far->device->is_switch)
		uplink++;

	head_start(head);
	sim_settle(sim);
	sim->fabric->sma_service_us = MS(1);
	sm_sweep(twin_sm(head_twin(head)), SWEEP_HEAVY, "the test asks for it");
	sim_run(sim, MS(200));
	EXPECT(sim, knows_cable(head, uplink));
	cable_set_plugged(uplink, false);
	AWAIT(sim, !knows_cable(head, uplink), MS(80));
	sim_settle(sim);
}

/* As when an earlier master gave it that LID, and its agent has been mute ever since. */
static void unknown_host_has_used_anothers_lid(struct sim *sim)
{
	struct sim_port *unknown = sim_host(sim, 2)->port, *holder = sim_host(sim, 6)->port;

	cable_set_plugged(unknown, false);
	sim_bring_up(sim);

	unsigned lid = holder->info.lid, times_told = holder->times_told;

	sim->fabric->loses = packet_is_trap;
	cable_set_plugged(unknown, true);
	AWAIT(sim, link_is_up(unknown), SECONDS(1));
	unknown->info = holder->info;
	unknown->far->info = holder->far->info;
	sweep_fully(sim);
	AWAIT(sim, holder->times_told > times_told, SECONDS(1));
	sim->fabric->loses = NULL;
	sim_settle(sim);
	EXPECT(sim, holder->info.lid == lid);
}

/* As `ibportstate lid` does. */
static void host_is_given_anothers_lid_by_hand(struct sim *sim)
{
	struct sim_port *host = sim_host(sim, 2)->port, *holder = sim_host(sim, 6)->port;

	sim_bring_up(sim);

	unsigned lid = host->info.lid, times_told = holder->times_told;

	host->info.lid = holder->info.lid;
	sweep_fully(sim);
	AWAIT(sim, holder->times_told > times_told && host->info.lid == lid, SECONDS(1));
	sim_settle(sim);
}

/* No trap tells of it. A LID that is free is adopted, and the rest is written again. */
static void address_set_by_hand_is_seen_without_a_sweep(struct sim *sim)
{
	struct sim_port *port =
		sim->world.seed % 2 ? sim_host(sim, 2)->port : sim_switch(sim, 1)->ports;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(3));

	const struct port_info right = port->info;

	port->info.lid = 40;
	AWAIT(sim, switch_route(sim_switch(sim, 0), port->info.lid) != LFT_NO_ROUTE, SECONDS(6));
	sim_settle(sim);
	port->info.sm_lid = 90;
	AWAIT(sim, port->info.sm_lid == right.sm_lid, SECONDS(6));
	port->info.gid_prefix++;
	AWAIT(sim, port->info.gid_prefix == right.gid_prefix, SECONDS(6));
	sim_settle(sim);
}

static void host_that_keeps_anothers_lid_does_not_trouble_it_for_ever(struct sim *sim)
{
	struct sim_port *host = sim_host(sim, 2)->port, *holder = sim_host(sim, 6)->port;

	sim_bring_up(sim);
	host->info.lid = holder->info.lid;
	device_set_sickness(host->device, (struct sickness){ .refuses_sets = true });
	sweep_fully(sim);
	sim_run(sim, SECONDS(10));

	unsigned times_told = holder->times_told;

	sweep_fully(sim);
	sim_run(sim, SECONDS(10));
	EXPECT(sim, holder->times_told == times_told);
	/* But once more, when it can no longer register anything in that one's name. */
	sim_cure(sim);
	AWAIT(sim, holder->times_told > times_told, SECONDS(10));
	sim_settle(sim);
}

static bool is_up_with_a_short_backlog(struct sim *sim, struct head *head)
{
	struct sm *sm = twin_sm(head_twin(head));

	EXPECT(sim, !sm || port_writer_backlog(sm_port_writer(sm), SMP_AUDIT) < 2048);
	return head_log_count(head, "SUBNET UP");
}

static void ports_are_queued_only_as_fast_as_they_are_written(struct sim *sim)
{
	head_start(&sim->heads[0]);
	AWAIT(sim, is_up_with_a_short_backlog(sim, &sim->heads[0]), SECONDS(30));
	sim_settle(sim);
}

static const struct scenario scenarios[] = {
	SCENARIO(host_is_given_anothers_lid_by_hand, USUAL),
	SCENARIO(address_set_by_hand_is_seen_without_a_sweep, USUAL),
	SCENARIO(host_that_keeps_anothers_lid_does_not_trouble_it_for_ever, USUAL),
	SCENARIO(ports_are_queued_only_as_fast_as_they_are_written, .is_unpaired = true,
		 .topology = { .leaves = 40, .spines = 2, .hosts = 32 }),
	SCENARIO(unknown_host_has_used_anothers_lid, USUAL),
	SCENARIO(trap_does_not_wait_behind_a_whole_discovery, MANY_SWITCHES),
	SCENARIO(switch_restarts_while_it_waits_its_turn, MANY_SWITCHES),
	SCENARIO(leaf_changes_uplinks, USUAL),
	BOTH_WAYS(takeover_on_a_leaf_that_is_cut_off, WIDE),
	BOTH_WAYS(takeover_as_most_leaves_die, WIDE),
	BOTH_WAYS(takeover_as_most_spines_die, WIDE),
	SCENARIO(cables_are_swapped_in_mid_sweep, .is_unpaired = true),
	SCENARIO(isls_are_swapped_in_mid_sweep, .is_unpaired = true),
	SCENARIO(host_reboots_while_a_sweep_waits, USUAL),
	SCENARIO(switch_is_mute_during_an_audit, USUAL),
	SCENARIO(repair_goes_on_in_a_trap_storm, USUAL),
	SCENARIO(reboot_is_logged_once, USUAL),
	SCENARIO(dead_spine_is_logged_once, USUAL),
	SCENARIO(routes_do_not_wait_for_a_new_host, .is_unpaired = true),
	SCENARIO(stalled_port_is_named, .is_unpaired = true),
	SCENARIO(stalled_switch_is_named, .is_unpaired = true),
};

SCENARIOS_MAIN(scenarios)
