/*
 * With master_sm_lid, the fence at the old master's switch is the LFT entry for that LID. The old
 * master must not write over it before it has read it.
 */
#include "tests/sim/scenario.h"
#include "tests/sim/sma.h"

/* In the LFT block of the hosts' LIDs, so that a repair of their routes writes it too. */
#define LOW_SM_LID "master_sm_lid 60"

/* Other Gets arrive, so that no discovery waits for a timeout. */
static bool loses_polls_and_fences(const struct packet *packet)
{
	return packet_is_between_managers(packet) &&
	       (packet_is_sm_info(packet) || packet->header.method == METHOD_SET);
}

/* Returns the old master, whose port cannot be fenced, in the instant that the other takes over. */
static struct head *begin_takeover(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim);
	uint64_t deadline_us = sim->world.now_us + SECONDS(1);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_polls_and_fences;
	while (sim_masters(sim) < 2 && sim->world.now_us < deadline_us)
		world_step(&sim->world);
	EXPECT(sim, sim_masters(sim) == 2);
	return old;
}

static bool is_fenced(const struct head *head)
{
	const struct sim_port *facing = head->port->far;

	return lft_entry(facing->device, head->config->master_sm_lid) != facing->number;
}

static void expect_to_step_down(struct sim *sim, struct head *old)
{
	AWAIT(sim, !head_is_master(old), MS(200));
	sim_run(sim, MS(100));
	EXPECT(sim, head_is_master(sim_other(sim, old)));
	sim_heal(sim);
	sim_settle(sim);
}

/* A reload reads every table back. */
static void lft_fence_is_found_by_an_audit(struct sim *sim)
{
	struct head *old = begin_takeover(sim);

	AWAIT(sim, is_fenced(old), MS(100));
	head_configure(old, "sweep_interval", "10");
	expect_to_step_down(sim, old);
}

/* The trap reaches the old master just before the fence, and its new routes are ready just after.
 */
static void lft_fence_outlasts_a_reroute(struct sim *sim)
{
	struct head *old = begin_takeover(sim);
	struct device *leaf = old->port->far->device;
	/* The leaves' uplinks have the same numbers, and the successor is using the first. */
	struct sim_port *uplink = &leaf->ports[2];

	old->job_delay_max_us = MS(20);
	cable_set_plugged(uplink, false);
	trap_send_once(leaf->ports, TRAP_LINK_STATE);
	AWAIT(sim, is_fenced(old), SECONDS(1));
	expect_to_step_down(sim, old);
}

static const struct scenario scenarios[] = {
	SCENARIO(lft_fence_is_found_by_an_audit, USUAL, .moves_lid = true),
	SCENARIO(lft_fence_outlasts_a_reroute, USUAL, .moves_lid = true, .settings = LOW_SM_LID),
};

SCENARIOS_MAIN(scenarios)
