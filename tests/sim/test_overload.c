/* Fabrics whose agents are all slow, or whose switches are busy passing SMPs on. */
#include "sm/sm.h"
#include "tests/sim/healthy_rest.h"
#include "tests/sim/scenario.h"

static void come_up(struct sim *sim, uint64_t within_us)
{
	sim_run(sim, MS(100));
	head_start(&sim->heads[0]);
	expect_rest_served(sim, within_us);
	sim_settle(sim);
	expect_no_cable_blamed(sim);
}

static void every_agent_is_slow(struct sim *sim)
{
	sim->fabric->sma_service_us = MS(60);
	come_up(sim, SECONDS(60));
}

/* Each seed has its own delay, from 250 to 600 ms. */
static uint64_t outlast_the_timeout(struct sim *sim, struct device *device)
{
	uint64_t delay_us = MS(250) + (sim->world.seed - 1) % 5 * MS(350) / 4;

	device_set_sickness(device, (struct sickness){ .delay_us = delay_us });
	sim->settle_timeout_us = 180 * delay_us;
	return delay_us;
}

static void expect_slow_and_never_mute(struct sim *sim)
{
	expect_sick_named(sim, SICK_ALARM_US);
	for (const struct head *head = sim->heads; head < sim->heads + 2; head++)
		EXPECT(sim, !head_log_count(head, "mute_agent") &&
				    !head_log_count(head, "refusing_agent"));
	expect_no_cable_blamed(sim);
}

static void answers_come_after_the_timeout(struct sim *sim)
{
	/* The search for a master must read it first. */
	come_up(sim, 20 * outlast_the_timeout(sim, sim_switch(sim, 1)));
	expect_slow_and_never_mute(sim);
}

static void host_slower_than_the_timeout_comes_up(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 4)->port;

	sim_bring_up(sim);

	uint64_t delay_us = outlast_the_timeout(sim, port->device);

	device_set_power(port->device, false);
	sim_run(sim, MS(300));
	device_set_power(port->device, true);
	AWAIT(sim, port->info.state == PORT_ACTIVE, 24 * delay_us);
	expect_slow_and_never_mute(sim);
}

static void switch_turns_slower_than_the_timeout(struct sim *sim)
{
	sim_bring_up(sim);
	outlast_the_timeout(sim, sim_switch(sim, 1));
	sweep_fully(sim);
	sim_run(sim, SECONDS(30));
	expect_slow_and_never_mute(sim);
	expect_recovery(sim);
}

static void cross(struct sim *sim, struct device *device, uint64_t transit_us, uint64_t within_us)
{
	device_set_sickness(device, (struct sickness){ .transit_us = transit_us });
	come_up(sim, within_us);
	EXPECT(sim, sim->fabric->counts.vl15_drops <= sim->fabric->counts.smps / 20);
	EXPECT(sim, !head_log_count(&sim->heads[0], "mute_agent"));
}

static void own_switch_is_busy(struct sim *sim)
{
	cross(sim, sim_switch(sim, 0), 200, SECONDS(8));
}

static void own_switch_is_very_busy(struct sim *sim)
{
	cross(sim, sim_switch(sim, 0), MS(1), SECONDS(20));
}

static void spines_are_busy(struct sim *sim)
{
	for (unsigned i = 13; i < sim->fabric->switches->len; i++)
		device_set_sickness(sim_switch(sim, i), (struct sickness){ .transit_us = 200 });
	cross(sim, sim_switch(sim, 12), 200, SECONDS(8));
}

static void smps_go_round_a_slow_spine(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, -1)->port;
	const struct port *egress[SMP_MAX_HOPS];
	struct dr_path path;

	head_start(&sim->heads[0]);
	sim_settle(sim);

	struct dr_routes *routes = subnet_routes(masters_subnet(sim));

	EXPECT(sim,
	       dr_routes_to(routes, state_port_by_guid(masters_state(sim), port->guid), &path));
	EXPECT(sim, dr_routes_trace(routes, &path, egress) == 4);
	device_set_sickness(sim->heads[0].port->far->device->ports[path.ports[1]].far->device,
			    (struct sickness){ .delay_us = MS(50), .transit_us = MS(3) });
	AWAIT(sim, egress[2]->node->ports->agent == AGENT_SLOW, SECONDS(12));
	sim_run(sim, SECONDS(10));
	link_reset(port);
	AWAIT(sim, port->info.state == PORT_ACTIVE, MS(60));
}

static void second_route_from_a_slow_leaf_takes_another_cable(struct sim *sim)
{
	struct head *head = &sim->heads[0];
	struct dr_path first, second;

	head_start(head);
	sim_settle(sim);
	device_set_sickness(head->port->far->device, (struct sickness){ .delay_us = MS(50) });

	const struct port *own = state_port_by_guid(masters_state(sim), head->port->guid);
	const struct port *twin = state_port_by_guid(masters_state(sim), sim->heads[1].port->guid);
	struct dr_routes *routes = dr_routes_new(masters_state(sim), own->guid);

	AWAIT(sim, own->far->node->ports->agent == AGENT_SLOW, SECONDS(12));
	EXPECT(sim, dr_routes_to(routes, twin, &first));
	dr_routes_avoid(routes, &first);
	EXPECT(sim, dr_routes_to(routes, twin, &second) && first.ports[1] != second.ports[1]);
	dr_routes_free(routes);
}

/* The narrow window makes reading this fabric take as long as reading a large one. */
static void repair_goes_before_reading(struct sim *sim)
{
	sim_bring_up(sim);
	sim_configure(sim, "max_wire_smps", "2");
	sim->fabric->sma_service_us = MS(2);

	struct sm *sm = twin_sm(head_twin(sim_master(sim)));
	uint64_t smps = sim->fabric->counts.smps;

	sm_sweep(sm, SWEEP_AUDIT, "the scenario asks");
	sim_run(sim, random_below(&sim->world, MS(500)));
	expect_repair(sim, rest_pick_cable(sim), REPAIR_US);

	uint64_t smps_by_then = sim->fabric->counts.smps - smps;

	sim_run(sim, SECONDS(3));
	EXPECT(sim, sim->fabric->counts.smps - smps > smps_by_then + 100);
	sim_settle(sim);
}

/* As after a bring-up, where each switch has PortStateChange set when it is next polled. */
static void repair_goes_before_rescans(struct sim *sim)
{
	sim_bring_up(sim);
	sim_configure(sim, "max_wire_smps", "2");
	sim->fabric->sma_service_us = MS(1);
	EACH_ITEM(struct device, device, sim->fabric->switches)
		device->switch_info.port_state_change = true;
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_LIGHT, "the scenario asks");
	/* Until then a switch sends no trap. */
	EACH_ITEM(const struct device, device, sim->fabric->switches)
		AWAIT(sim, !device->switch_info.port_state_change, SECONDS(1));
	expect_repair(sim, rest_pick_cable(sim), REPAIR_US);
	sim_settle(sim);
}

/* Many ports of one switch turn Active between the Get and the Set, and refuse that. */
static void bring_up_makes_no_suspect(struct sim *sim)
{
	sim_bring_up(sim);
	EXPECT(sim, sim->fabric->counts.refused_transitions);
	for (unsigned ms = 0; ms < 1000; ms++) {
		sim_run(sim, MS(1));
		EXPECT(sim, !g_tree_nnodes(twin_state(head_twin(sim_master(sim)))->sick_ports));
	}
}

#define WIDE .topology = { .leaves = 12, .spines = 4, .hosts = 16 }

static const struct scenario scenarios[] = {
	SCENARIO(every_agent_is_slow, USUAL),
	SCENARIO(answers_come_after_the_timeout, USUAL),
	SCENARIO(host_slower_than_the_timeout_comes_up, USUAL),
	SCENARIO(switch_turns_slower_than_the_timeout, USUAL),
	SCENARIO(own_switch_is_busy, WIDE),
	SCENARIO(own_switch_is_very_busy, WIDE),
	SCENARIO(spines_are_busy, WIDE),
	SCENARIO(smps_go_round_a_slow_spine, .is_unpaired = true),
	SCENARIO(second_route_from_a_slow_leaf_takes_another_cable, .is_unpaired = true,
		 .topology = { SHAPE_IRREGULAR, .leaves = 2, .spines = 1 }),
	SCENARIO(repair_goes_before_reading, WIDE),
	SCENARIO(repair_goes_before_rescans,
		 .topology = { .leaves = 24, .spines = 12, .hosts = 2 }),
	SCENARIO(bring_up_makes_no_suspect, WIDE),
};

SCENARIOS_MAIN(scenarios)
