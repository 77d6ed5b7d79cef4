/* When parts of a fabric, or twins, that have been apart come together again. */
#include "tests/sim/scenario.h"

/*
 * In each part of a split two new hosts get LIDs, and are switched off again. Returns the one with
 * the higher LID of each part, which a master that knew of neither would not give it again.
 */
static void assign_lids_in_a_split(struct sim *sim, struct sim_port *absent[2])
{
	struct sim_port *ports[] = { sim_host(sim, 0)->port, sim_host(sim, 1)->port,
				     sim_host(sim, -1)->port, sim_host(sim, -2)->port };

	for (unsigned i = 0; i < G_N_ELEMENTS(ports); i++)
		device_set_power(ports[i]->device, false);
	sim_bring_up(sim);
	sim_split(sim);
	AWAIT(sim, sim_masters(sim) == 2, SECONDS(5));
	for (unsigned i = 0; i < G_N_ELEMENTS(ports); i++)
		device_set_power(ports[i]->device, true);
	sim_settle(sim);
	for (unsigned i = 0; i < 2; i++)
		absent[i] = ports[2 * i + (ports[2 * i]->info.lid < ports[2 * i + 1]->info.lid)];
	for (unsigned i = 0; i < G_N_ELEMENTS(ports); i++)
		device_set_power(ports[i]->device, false);
	sim_settle(sim);
}

static void expect_lid_is_reserved(struct sim *sim, struct sim_port *port)
{
	uint16_t lid = port->last_lid;

	device_set_power(port->device, true);
	sim_settle(sim);
	EXPECT(sim, lid && port->info.lid == lid);
}

/* The fabric shows nothing of a port that is off, so only the twin that yields can tell. */
static void lid_of_an_absent_port_survives_a_merge(struct sim *sim)
{
	struct sim_port *absent[2];

	assign_lids_in_a_split(sim, absent);
	sim_mend_cables(sim);
	sim_settle(sim);
	expect_lid_is_reserved(sim, absent[sim_standby(sim) - sim->heads]);
}

/* The stream is reset in the instant that a twin yields, and what it has just sent is lost. */
static void lid_of_an_absent_port_survives_a_reset_in_the_merge(struct sim *sim)
{
	struct sim_port *absent[2];

	assign_lids_in_a_split(sim, absent);
	sim_mend_cables(sim);
	for (uint64_t deadline_us = sim->world.now_us + SECONDS(5);
	     sim_masters(sim) == 2 && sim->world.now_us < deadline_us;)
		world_step(&sim->world);

	struct head *loser = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	sim_run(sim, MS(1));
	ethernet_set(&sim->ethernet, ETHERNET_UP);
	sim_settle(sim);
	expect_lid_is_reserved(sim, absent[loser - sim->heads]);
}

/* With lmc 1 a host that was cut off would also get the LID that a mute one still sends from. */
static void no_port_gets_the_old_lid_of_a_mute_host(struct sim *sim)
{
	struct sim_port *mute = sim_host(sim, 0)->port, *cut_off = sim_host(sim, -1)->port;

	cut_off->info.lid = 40;
	mute->info.lid = 41;
	head_start(&sim->heads[0]);
	sim_settle(sim);
	EXPECT(sim, cut_off->info.lid == 40 && mute->info.lid == 41);
	sim_split(sim);
	sim_settle(sim);
	device_set_sickness(mute->device, (struct sickness){ .is_mute = true });
	sim_configure(sim, "lmc", "1");
	AWAIT(sim, sim->heads[0].port->info.lmc, SECONDS(5));
	sim_mend_cables(sim);
	AWAIT(sim, cut_off->info.lmc, SECONDS(5));
	EXPECT(sim, mute->info.lid == 41 && !port_has_lid(cut_off, 41));
	sim_cure(sim);
	sim_settle(sim);
}

/* With the store lost, the LID of the mute host is the lowest that looks free. */
static void no_port_gets_the_lid_of_an_unidentified_host(struct sim *sim)
{
	struct sim_port *mute = sim_host(sim, 0)->port, *new = sim_host(sim, -1)->port;
	struct head *head = &sim->heads[0];

	cable_set_plugged(new, false);
	head_start(head);
	sim_settle(sim);

	unsigned lid = mute->info.lid;

	head_crash(head);
	disk_erase(&head->disk);
	device_set_sickness(mute->device, (struct sickness){ .is_mute = true });
	cable_set_plugged(new, true);
	head_start(head);
	AWAIT(sim, new->info.state == PORT_ACTIVE, SECONDS(5));
	EXPECT(sim, !port_has_lid(new, lid));
	sim_cure(sim);
	sim_settle(sim);
	EXPECT(sim, mute->info.lid == lid);
}

/* Both ports come up at once, and either twin may be the first to read its own. */
static void a_replaced_head_does_not_take_over_from_the_one_with_the_state(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *replaced = sim_master(sim), *survivor = sim_standby(sim);

	for (unsigned round = 0; round < 8; round++) {
		head_cut_power(replaced);
		disk_erase(&replaced->disk);
		sim_run(sim, SECONDS(1) + random_below(&sim->world, MS(100)));
		head_start(replaced);
		sim_settle(sim);
		EXPECT(sim, sim_master(sim) == survivor);
	}
}

static const struct scenario scenarios[] = {
	SCENARIO(no_port_gets_the_old_lid_of_a_mute_host, USUAL),
	SCENARIO(no_port_gets_the_lid_of_an_unidentified_host, USUAL),
	SCENARIO(a_replaced_head_does_not_take_over_from_the_one_with_the_state,
		 .topology.shape = SHAPE_BACK_TO_BACK),
	BOTH_WAYS(lid_of_an_absent_port_survives_a_merge, USUAL),
	BOTH_WAYS(lid_of_an_absent_port_survives_a_reset_in_the_merge, USUAL),
};

SCENARIOS_MAIN(scenarios)
