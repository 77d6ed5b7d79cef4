/* The old master's port cannot be fenced, so all depends on the switch next to it. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"

/* Each scenario has a process of its own. */
static const struct sim_port *old_port;

static bool is_smp_for_old_switch(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->to->device == old_port->far->device;
}

static bool loses_readings_of_the_switch(const struct packet *packet)
{
	return packet_is_between_managers(packet) ||
	       (is_smp_for_old_switch(packet) && packet->from == old_port);
}

static bool loses_both_fences(const struct packet *packet)
{
	return packet_is_between_managers(packet) ||
	       (is_smp_for_old_switch(packet) && packet->from != old_port &&
		packet->header.method == METHOD_SET);
}

/* The old master still holds a host's request when its lease ends, and takes the news with it. */
static void outlive_the_lease(struct sim *sim, bool (*loses)(const struct packet *packet))
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);

	old_port = old->port;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses;
	host_want(sim_host(sim, 0), SERVICE, 9, true);
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	sim_run(sim, MS(500));
	head_cut_power(old);
	sim_heal(sim);
	sim_settle(sim);
}

static void fence_is_written_but_not_read(struct sim *sim)
{
	outlive_the_lease(sim, loses_readings_of_the_switch);
}

static void fence_is_not_written(struct sim *sim)
{
	outlive_the_lease(sim, loses_both_fences);
}

/* A sweep would repair the switch's PortInfo before the old master's next look at it. */
static void fence_is_found_by_a_sweep(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);
	const struct port_info *next_door = &old->port->far->device->ports->info;

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_between_managers;
	AWAIT(sim, next_door->sm_lid == successor->port->info.lid, SECONDS(1));
	if (head_is_master(old))
		sm_sweep(twin_sm(head_twin(old)), SWEEP_HEAVY, "of a trap");
	AWAIT(sim, !head_is_master(old), MS(100));
	sim_run(sim, MS(100));
	EXPECT(sim, head_is_master(successor));
	sim_heal(sim);
	sim_settle(sim);
}

static void hung_kernel_is_replaced_quietly(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_stall(old, NEVER);
	old->port->loss = 100;
	sim_host(sim, 5)->port->times_told = 0;
	sim_run(sim, SECONDS(3));
	EXPECT(sim, head_is_master(sim_other(sim, old)) && !sim_host(sim, 5)->port->times_told);
}

static void master_goes_on_alone_though_its_switch_is_silent(struct sim *sim)
{
	sim_bring_up(sim);
	old_port = sim_master(sim)->port;
	sim->fabric->loses = loses_readings_of_the_switch;
	head_cut_power(sim_standby(sim));

	const struct registration *registration = host_want(sim_host(sim, 0), SERVICE, 9, true);

	/* Its promise runs for two dead times, and it waits one more for the switch. */
	sim_run(sim, MS(850));
	EXPECT(sim, registration->state != HELD);
	AWAIT(sim, registration->state == HELD, SECONDS(1));
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(fence_is_written_but_not_read, USUAL),
	BOTH_WAYS(fence_is_not_written, USUAL),
	SCENARIO(fence_is_found_by_a_sweep, USUAL),
	BOTH_WAYS(hung_kernel_is_replaced_quietly, USUAL),
	BOTH_WAYS(master_goes_on_alone_though_its_switch_is_silent, USUAL),
};

SCENARIOS_MAIN(scenarios)
