/* How a fabric is routed outlasts sick switches, lost hosts and an engine that fails. */
#include "tests/sim/audit.h"
#include "tests/sim/healthy_rest.h"
#include "tests/sim/meshes.h"
#include "tests/sim/scenario.h"

static void no_fallback_keeps_the_multicast_trees(struct sim *sim)
{
	sim_bring_up(sim);
	sim_configure(sim, "routing_engine", "file,no_fallback");
	AWAIT(sim, head_log_count(sim_master(sim), "no route is made or mended"), SECONDS(5));
	EACH_ITEM(struct host, host, sim->hosts->all)
		host_want(host, MEMBERSHIP, 20, true);
	sim_run(sim, SECONDS(1));
	EXPECT(sim, multicast_flows(sim->fabric, STEADY_GROUP) && multicast_flows(sim->fabric, 20));
}

/* So small a fabric passes for another shape, or gets another root, when it loses a host. */
static void a_host_that_goes_moves_no_tree(struct sim *sim)
{
	sim_bring_up(sim);
	sim_let_routes_even_out(sim);

	unsigned moves = head_log_count(sim_master(sim), "trees_moved");

	for (int i = 0; i < (int)sim->hosts->all->len - 2; i++) {
		device_set_power(sim_host(sim, i)->port->device, false);
		sim_settle(sim);
		device_set_power(sim_host(sim, i)->port->device, true);
		sim_settle(sim);
	}
	EXPECT(sim, head_log_count(sim_master(sim), "trees_moved") == moves);
}

static void routes_go_round_sick_switches(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned sick = 0; sick < 4;) {
		struct device *device = random_item(&sim->world, sim->fabric->switches);

		if (device->sickness.is_mute)
			continue;
		device->sickness.is_mute = true;
		device->sickness.is_mute = rest_is_whole(sim, NULL);
		sick += device->sickness.is_mute;
	}
	head_start(expect_takeover(sim, head_crash, CRASH_OUTAGE_US + sick_switches_cost_us(sim)));
	for (struct sim_port *cable; (cable = rest_pick_cable(sim));)
		expect_repair(sim, cable, REPAIR_US + sick_switches_cost_us(sim));
}

static bool has_ordered_links(struct sim *sim)
{
	EACH_SWITCH(node, masters_state(sim))
		if (node->record.parent_port)
			return true;
	return false;
}

/* Cables are pulled until a repair cannot keep the order, beside a suspect or a known slow one. */
static void ordered_links_return_after_a_slow_switch(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim);
	unsigned fallbacks = head_log_count(master, "by up/down");

	while (head_log_count(master, "by up/down") == fallbacks) {
		struct sim_port *cable = rest_pick_cable(sim);

		device_set_sickness(cable->device, (struct sickness){ .delay_us = MS(100) });
		if (sim->world.seed % 2)
			AWAIT(sim, head_alarm(master, "slow_agent"), SECONDS(120));
		cable_set_plugged(cable, false);
		sim_run(sim, SECONDS(10));
		EXPECT(sim, has_ordered_links(sim));
		sim_heal(sim);
		sim_settle(sim);
	}
}

static const struct scenario scenarios[] = {
	SCENARIO(ordered_links_return_after_a_slow_switch, TORUS, QOS),
	BOTH_WAYS(routes_go_round_sick_switches, REGULAR(MESH_HYPERCUBE, 4)),
	SCENARIO(a_host_that_goes_moves_no_tree,
		 .topology = { SHAPE_IRREGULAR, .leaves = 4, .spines = 2, .hosts = 2 }),
	SCENARIO(no_fallback_keeps_the_multicast_trees, TREE),
};

SCENARIOS_MAIN(scenarios)
