/* What repair and the two sweeps wait for, and what they do not. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"
#include "tests/sim/sma.h"

#include <string.h>

#define LARGE .topology = { SHAPE_TWO_LEVELS, .leaves = 16, .spines = 4, .hosts = 12 }

static struct sm *sm_of(struct sim *sim)
{
	return twin_sm(head_twin(sim_master(sim)));
}

static void bring_up_idle(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
}

static void host_comes_up_during_a_full_sweep(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 20)->port;

	bring_up_idle(sim);
	sim_configure(sim, "max_wire_smps", "1");
	device_set_power(port->device, false);
	sim_run(sim, SECONDS(2));

	uint64_t full_sweeps = sm_sweep_stats(sm_of(sim)).finished_full;

	sm_sweep(sm_of(sim), SWEEP_AUDIT, "the test asks");
	device_set_power(port->device, true);
	AWAIT(sim, port->info.state == PORT_ACTIVE, SECONDS(1));
	EXPECT(sim, sm_sweep_stats(sm_of(sim)).finished_full == full_sweeps);
	sim_settle(sim);
}

/* The worker never finishes the rebalance in time, so only a round in its place can repair. */
static void repair_interrupts_a_rebalance(struct sim *sim)
{
	struct sim_port *returning = sim->fabric->isls->pdata[9],
			*failing = sim->fabric->isls->pdata[20];

	bring_up_idle(sim);

	struct head *master = sim_master(sim);

	cable_set_plugged(returning, false);
	sim_settle(sim);
	master->job_delay_min_us = master->job_delay_max_us = SECONDS(20);
	cable_set_plugged(returning, true);
	AWAIT(sim, returning->info.state == PORT_ACTIVE, SECONDS(1));
	sim_run(sim, MS(10));
	master->job_delay_min_us = master->job_delay_max_us = MS(1);
	EXPECT(sim, !port_has_routes(returning) && port_has_routes(failing));
	cable_set_plugged(failing, false);
	AWAIT(sim, !port_has_routes(failing), MS(50));
	AWAIT(sim, port_has_routes(returning), SECONDS(1));
	sim_run(sim, SECONDS(20));
	sim_settle(sim);
}

/* With no store, only the slow host itself can say which LID it has. */
static void new_lid_waits_for_a_live_one(struct sim *sim)
{
	struct sim_port *slow = sim_host(sim, 0)->port, *blank = slow;

	bring_up_idle(sim);
	/* A new port gets the lowest LID that seems free. */
	for (int i = 0; i < 10; i++) {
		struct sim_port *port = sim_host(sim, i)->port;

		slow = port->info.lid < slow->info.lid ? port : slow;
		blank = port->info.lid > blank->info.lid ? port : blank;
	}

	uint16_t lid = slow->info.lid;

	for (unsigned i = 0; i < 2; i++) {
		head_crash(&sim->heads[i]);
		disk_erase(&sim->heads[i].disk);
	}
	device_set_power(blank->device, false);
	device_set_power(blank->device, true);
	device_set_sickness(slow->device, (struct sickness){ .delay_us = MS(110) });
	sim_run(sim, MS(500));
	head_start(&sim->heads[0]);
	sim_run(sim, SECONDS(10));
	EXPECT(sim, blank->info.state == PORT_ACTIVE && slow->info.lid == lid);
}

/* Its leaf still routes master_sm_lid to the old master's port. */
static void reregister_waits_for_a_route_to_the_sa(struct sim *sim)
{
	bring_up_idle(sim);

	struct head *old = sim_master(sim);
	struct sim_port *facing = old->port->far,
			*port = sim_host(sim, old == sim->heads ? 0 : -1)->port;

	device_set_sickness(facing->device, (struct sickness){ .delay_us = MS(100) });
	port->times_told = 0;
	head_crash(old);
	AWAIT(sim, port->times_told, SECONDS(20));
	EXPECT(sim, switch_route(facing->device, SIM_MASTER_SM_LID) != facing->number);
}

/* Its trap waits through the stall, and is not repeated in time. */
static void cable_fails_during_a_stall(struct sim *sim)
{
	struct sim_port *failing = sim->fabric->isls->pdata[20];

	bring_up_idle(sim);
	head_stall(sim_master(sim), MS(170));
	cable_set_plugged(failing, false);
	AWAIT(sim, !port_has_routes(failing), MS(220));
}

static uint64_t requests_of_full_sweep(struct sim *sim, uint64_t stall_us)
{
	struct sm *sm = sm_of(sim);
	const struct smp_window *window = subnet_window(sm_subnet(sm));
	uint64_t requests = smp_window_requests(window), sweeps = sm_sweep_stats(sm).finished_full;

	sm_sweep(sm, SWEEP_HEAVY, "the test asks");
	AWAIT(sim, smp_window_requests(window) > requests + 200, SECONDS(1));
	if (stall_us)
		head_stall(sim_master(sim), stall_us);
	AWAIT(sim, sm_sweep_stats(sm).finished_full > sweeps, SECONDS(2));
	return smp_window_requests(window) - requests;
}

/* Each loss would have the links on its way read, and those of the last switch's neighbours. */
static void answers_that_a_stall_discards_start_no_search_for_a_dead_link(struct sim *sim)
{
	sim->fabric->sma_service_us = MS(1);
	head_start(&sim->heads[0]);
	sim_settle(sim);

	uint64_t usual = requests_of_full_sweep(sim, 0);

	EXPECT(sim, requests_of_full_sweep(sim, MS(400)) < usual + 20);
}

static bool is_trap_of_a_later_switch(const struct packet *packet)
{
	return packet_is_trap(packet) && packet->from->device->index > 1;
}

/* Two traps are enough to find all of its links, with no timeout waited for. */
static void dead_switch_is_found_from_two_traps(struct sim *sim)
{
	bring_up_idle(sim);

	const struct sim_port *last_uplink = &sim_switch(sim, 15)->ports[4];

	EXPECT(sim, port_has_routes(last_uplink) && last_uplink->far->device->is_switch);
	sim->fabric->loses = is_trap_of_a_later_switch;
	device_set_power(last_uplink->far->device, false);
	AWAIT(sim, !port_has_routes(last_uplink), MS(100));
}

static void audit_pauses_while_a_repair_is_routed(struct sim *sim)
{
	struct sim_port *failing = sim->fabric->isls->pdata[20];

	bring_up_idle(sim);
	sim_configure(sim, "max_wire_smps", "1");
	sim_run(sim, SECONDS(2));

	struct head *master = sim_master(sim);
	uint64_t full_sweeps = sm_sweep_stats(sm_of(sim)).finished_full;

	sm_sweep(sm_of(sim), SWEEP_AUDIT, "the test asks");
	master->job_delay_min_us = master->job_delay_max_us = SECONDS(20);
	cable_set_plugged(failing, false);
	sim_run(sim, MS(40));

	uint64_t smps = sim_host(sim, 100)->port->device->smps_received;

	sim_run(sim, MS(400));
	EXPECT(sim,
	       port_has_routes(failing) && sim_host(sim, 100)->port->device->smps_received == smps);
	master->job_delay_min_us = master->job_delay_max_us = MS(1);
	AWAIT(sim, sm_sweep_stats(sm_of(sim)).finished_full > full_sweeps, SECONDS(60));
}

static void idle_host_that_hangs_is_named(struct sim *sim)
{
	bring_up_idle(sim);
	device_set_sickness(sim_host(sim, 3)->port->device, (struct sickness){ .is_mute = true });
	AWAIT(sim, head_alarm(sim_master(sim), "mute_agent"), SECONDS(8));
}

static void slow_spine_gets_no_new_route_until_it_has_caught_up(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 20)->port;
	struct device *spine = sim_switch(sim, 0)->ports[1].far->device;

	bring_up_idle(sim);
	for (int i = 20; i < 24; i++)
		device_set_power(sim_host(sim, i)->port->device, false);
	sim_settle(sim);
	device_set_sickness(spine, (struct sickness){ .delay_us = MS(150) });
	AWAIT(sim, head_alarm(sim_master(sim), "slow_agent"), SECONDS(30));
	for (int i = 20; i < 24; i++)
		device_set_power(sim_host(sim, i)->port->device, true);
	AWAIT(sim, port->info.state == PORT_ACTIVE, MS(500));
	sim_run(sim, MS(100));
	for (int i = 20; i < 24; i++) {
		unsigned egress =
			switch_route(sim_switch(sim, 0), sim_host(sim, i)->port->info.lid);

		EXPECT(sim, egress != LFT_NO_ROUTE && egress != 1);
	}
	AWAIT(sim, switch_route(spine, port->info.lid) != LFT_NO_ROUTE, SECONDS(2));
}

static const struct device *silent_switch;

static bool is_trap_of_the_silent_switch(const struct packet *packet)
{
	return packet_is_trap(packet) && packet->from->device == silent_switch;
}

/* Only the far end's trap arrives. For one of the cables, our directed route to that end is over
 * it. */
static void cable_fails_on_the_way_to_the_traps_sender(struct sim *sim)
{
	bring_up_idle(sim);

	struct sim_port *uplink =
		&sim_master(sim)->port->far->device->ports[1 + sim->world.seed % 2];

	silent_switch = uplink->device;
	sim->fabric->loses = is_trap_of_the_silent_switch;
	trap_send_once(uplink->far->device->ports, TRAP_LINK_STATE);
	cable_set_plugged(uplink, false);
	AWAIT(sim, !port_has_routes(uplink), MS(100));
}

/* Of the two ends, only this switch's trap arrives. */
static struct sim_port *cable_known_only_to_masters_switch(struct sim *sim)
{
	bring_up_idle(sim);

	struct sim_port *uplink =
		&sim_master(sim)->port->far->device->ports[1 + sim->world.seed % 2];

	silent_switch = uplink->far->device;
	sim->fabric->loses = is_trap_of_the_silent_switch;
	return uplink;
}

static void pull_and_expect_it_known(struct sim *sim, struct sim_port *port)
{
	cable_set_plugged(port, false);
	AWAIT(sim, !state_port(masters_state(sim), port->device->guid, port->number)->far, MS(50));
}

static void key_violations_hold_up_no_link_trap(struct sim *sim)
{
	struct sim_port *uplink = cable_known_only_to_masters_switch(sim);

	for (unsigned i = 0; i < 20; i++)
		trap_send_once(uplink->device->ports, TRAP_BAD_M_KEY);
	pull_and_expect_it_known(sim, uplink);
}

static void dropped_set_hides_no_lost_link(struct sim *sim)
{
	struct sim_port *uplink = cable_known_only_to_masters_switch(sim);

	device_set_sickness(uplink->device, (struct sickness){ .drops_sets = true });
	pull_and_expect_it_known(sim, uplink);
}

static unsigned external_port_gets;

static bool count_external_port_gets(const struct packet *packet)
{
	external_port_gets += packet_is_smp(packet) && packet->header.method == METHOD_GET &&
			      packet->header.attribute == SMP_PORT_INFO &&
			      packet->to->device->is_switch && (uint8_t)packet->header.modifier;
	return false;
}

/* The search reads a port at most once, and so does the first sweep. */
static void switch_ports_come_up_with_no_get_before_a_set(struct sim *sim)
{
	unsigned ports = 0;

	EACH_ITEM(const struct device, device, sim->fabric->switches)
		ports += device->port_count;
	sim_run(sim, MS(100));
	sim->fabric->loses = count_external_port_gets;
	head_start(&sim->heads[0]);
	AWAIT(sim, sim_host(sim, 20)->port->info.state == PORT_ACTIVE, SECONDS(1));
	sim_run(sim, MS(100));
	EXPECT(sim, external_port_gets >= ports && external_port_gets <= 2 * ports);
	sim_settle(sim);
}

static const struct sim_port *unread_port;

static bool is_get_of_unread_port(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->header.attribute == SMP_PORT_INFO &&
	       packet->to->device == unread_port->device &&
	       (uint8_t)packet->header.modifier == unread_port->number;
}

static void our_switch_port_gets_its_keys_though_the_first_sweep_missed_it(struct sim *sim)
{
	struct head *head = &sim->heads[0];
	struct sim_port *facing = head->port->far;

	head_start(head);
	sim_settle(sim);
	head_crash(head);
	memset(facing->pkeys, 0, sizeof facing->pkeys);
	unread_port = facing;
	sim->fabric->loses = is_get_of_unread_port;
	head_start(head);
	sim_run(sim, SECONDS(3));
	EXPECT(sim, head_log_count(head, "subnet_up") && slot_of(facing, 0xffff) < 0);
	sim->fabric->loses = NULL;
	AWAIT(sim, slot_of(facing, 0xffff) >= 0, SECONDS(10));
}

static const struct scenario scenarios[] = {
	SCENARIO(cable_fails_on_the_way_to_the_traps_sender, LARGE),
	SCENARIO(key_violations_hold_up_no_link_trap, USUAL),
	SCENARIO(dropped_set_hides_no_lost_link, USUAL),
	SCENARIO(switch_ports_come_up_with_no_get_before_a_set, LARGE, .is_unpaired = true),
	SCENARIO(our_switch_port_gets_its_keys_though_the_first_sweep_missed_it, USUAL,
		 .is_unpaired = true),
	SCENARIO(idle_host_that_hangs_is_named, USUAL),
	SCENARIO(slow_spine_gets_no_new_route_until_it_has_caught_up, LARGE),
	SCENARIO(cable_fails_during_a_stall, LARGE),
	SCENARIO(answers_that_a_stall_discards_start_no_search_for_a_dead_link, LARGE,
		 .is_unpaired = true),
	SCENARIO(dead_switch_is_found_from_two_traps, LARGE),
	SCENARIO(audit_pauses_while_a_repair_is_routed, LARGE),
	SCENARIO(host_comes_up_during_a_full_sweep, LARGE),
	SCENARIO(repair_interrupts_a_rebalance, LARGE),
	SCENARIO(new_lid_waits_for_a_live_one, USUAL),
	SCENARIO(reregister_waits_for_a_route_to_the_sa, USUAL, .moves_lid = true,
		 .settings = "ha_reregister always"),
};

SCENARIOS_MAIN(scenarios)
