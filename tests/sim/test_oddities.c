/* Firmware that does what the specification may allow, and OpenSM's habits would never show. */
#include "tests/sim/scenario.h"

#define MIXED USUAL, .topology.mixed = true

static void give_all(struct sim *sim, struct oddities oddities)
{
	EACH_ITEM(struct device, device, sim->fabric->devices)
		device->oddities = oddities;
}

static void comes_up_and_fails_over(struct sim *sim, struct oddities oddities)
{
	give_all(sim, oddities);

	struct head *old = busy_master(sim), *successor = sim_standby(sim);

	head_crash(old);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	sim_run(sim, SECONDS(70));
	EXPECT(sim, !head_log_count(successor, "stalled_sweep"));
	EXPECT(sim, !head_log_count(old, "port_not_written"));
}

static void base_port0_shows_no_state(struct sim *sim)
{
	comes_up_and_fails_over(sim, (struct oddities){ .hides_port0_state = true });
}

static void port0_reads_down(struct sim *sim)
{
	comes_up_and_fails_over(sim, (struct oddities){ .port0_is_down = true });
}

static void base_port0_refuses_extended_speeds_in_a_set(struct sim *sim)
{
	const struct device *device = sim_switch(sim, 0);

	comes_up_and_fails_over(sim, (struct oddities){ .refuses_extended_port0_set = true });

	const struct node *node = state_node(twin_state(head_twin(sim_master(sim))), device->guid);

	EXPECT(sim, node->ports->info.speed_ext_active == device->model.speed_ext);
}

static void state_changes_only_by_itself(struct sim *sim)
{
	comes_up_and_fails_over(sim, (struct oddities){ .changes_state_alone = true });
}

/* A port that is left for activation to arm would cost the sweep a second round. */
static void port_arms_only_once_both_ends_agree(struct sim *sim)
{
	const struct fabric *fabric = sim->fabric;

	give_all(sim, (struct oddities){ .arms_only_if_agreed = true });
	head_start(&sim->heads[0]);
	AWAIT(sim, head_log_count(&sim->heads[0], "SUBNET UP"), SECONDS(10));
	EACH_ITEM(const struct sim_port, port, fabric->adapter_ports)
		EXPECT(sim, port->info.state == PORT_ACTIVE);
	sim_heal(sim);
	sim_settle(sim);
}

static void blocks_above_the_top_are_ignored(struct sim *sim)
{
	give_all(sim, (struct oddities){ .ignores_lft_above_top = true });
	head_start(&sim->heads[0]);
	sim_settle(sim);
}

static void forget_lids(struct sim *sim)
{
	give_all(sim, (struct oddities){ .forgets_lids = true,
					 .forgotten_lid = sim->world.seed % 2 ? 0 : UINT16_MAX });
}

static void pulled_master_forgets_its_lids(struct sim *sim)
{
	forget_lids(sim);

	struct head *old = busy_master(sim), *successor = sim_standby(sim);

	cable_set_plugged(old->port, false);
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	EXPECT(sim, head_is_master(successor) && !head_log_count(old, "another master"));
	cable_set_plugged(old->port, true);
	sim_settle(sim);
}

/* The link is mostly back in Init before the master next reads its port. */
static void master_forgets_its_lids_in_a_flap(struct sim *sim)
{
	forget_lids(sim);
	sim_bring_up(sim);
	for (unsigned flap = 0; flap < 8; flap++) {
		struct head *master = sim_master(sim);

		link_reset(master->port);
		sim_settle(sim);
		EXPECT(sim, !head_log_count(master, "another master"));
	}
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(base_port0_shows_no_state, USUAL),
	BOTH_WAYS(port0_reads_down, MIXED),
	BOTH_WAYS(base_port0_refuses_extended_speeds_in_a_set, USUAL),
	SCENARIO(state_changes_only_by_itself, MIXED),
	SCENARIO(port_arms_only_once_both_ends_agree, MIXED),
	SCENARIO(blocks_above_the_top_are_ignored, USUAL, .topology.hosts = 20),
	BOTH_WAYS(pulled_master_forgets_its_lids, USUAL),
	BOTH_WAYS(master_forgets_its_lids_in_a_flap, USUAL, .settings = "link_flap_limit 0"),
};

SCENARIOS_MAIN(scenarios)
