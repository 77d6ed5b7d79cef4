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
	EXPECT(sim, !head_status(sim_master(sim)).last_takeover.quiet);
}

static bool loses_sets_to_the_spine(const struct packet *packet)
{
	struct device *spine = old_port->far->device->ports[1].far->device;

	return packet_is_between_managers(packet) ||
	       (packet_is_smp(packet) && packet->header.method == METHOD_SET &&
		packet->to->device == spine);
}

/* The old master's switch is left with no route to the SM's LID, as after a restart of its own. */
static void no_route_is_no_fence(struct sim *sim)
{
	outlive_the_lease(sim, loses_sets_to_the_spine);
}

static bool loses_smps_to_old_master(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->to == old_port && packet->from != old_port &&
	       !packet_is_sm_info(packet);
}

static void a_standby_whose_port_is_unread_is_not_ready(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim), *standby = sim_standby(sim);

	old_port = standby->port;
	sim->fabric->loses = loses_smps_to_old_master;
	AWAIT(sim, head_alarm(master, "mute_agent"), SECONDS(15));
	EXPECT(sim, head_status(master).not_ready && head_status(standby).not_ready);
	sim_heal(sim);
	sim_settle(sim);
}

static bool loses_sm_info_and_sets_to_old_master(const struct packet *packet)
{
	return packet_is_sm_info(packet) ||
	       (packet_is_smp(packet) && packet->header.method == METHOD_SET &&
		packet->from != old_port &&
		(packet->to == old_port || is_smp_for_old_switch(packet)));
}

/* Returns the successor, in the instant that it takes over. */
static struct head *take_over_unfenced(struct sim *sim, bool (*loses)(const struct packet *packet))
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *successor = sim_standby(sim);

	old_port = sim_master(sim)->port;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses;
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	return successor;
}

static bool is_held_by(const struct registration *registration, const struct head *head)
{
	return registration->state == HELD &&
	       registration_is_in_state(registration, twin_state(head_twin(head)));
}

/* The old master would serve it for as long as it goes unfenced. */
static void host_misses_its_event_and_no_fence_lands(struct sim *sim)
{
	struct head *successor = take_over_unfenced(sim, loses_sm_info_and_sets_to_old_master);
	struct host *host = sim_host(sim, 5);

	sim_run(sim, MS(50));
	host->sa_lid = old_port->info.lid;

	const struct registration *service = host_want(host, SERVICE, 9, true);

	AWAIT(sim, is_held_by(service, successor), SECONDS(5));
}

/* With master_sm_lid, the hosts on the unfenced switch must not reregister with the old master. */
static const struct registration *register_behind_unfenced_switch(struct sim *sim, struct head *old)
{
	const struct registration *service;

	sim_run(sim, SECONDS(4));
	service = host_want(sim_host(sim, old == sim->heads ? 0 : -1), SERVICE, 9, true);
	AWAIT(sim, is_held_by(service, old), SECONDS(1));
	return service;
}

static void unfenced_master_loses_power(struct sim *sim)
{
	struct head *old = sim_other(sim, take_over_unfenced(sim, loses_both_fences));

	register_behind_unfenced_switch(sim, old);
	head_cut_power(old);
	sim_heal_except(sim, old);
	sim_settle(sim);
}

/* Its port never answers, so the switch's fence is the only one that lands. */
static void unfenced_master_hangs(struct sim *sim)
{
	struct head *successor = take_over_unfenced(sim, loses_both_fences);
	struct head *old = sim_other(sim, successor);
	const struct registration *service = register_behind_unfenced_switch(sim, old);

	head_stall(old, NEVER);
	sim->fabric->loses = packet_is_between_managers;
	AWAIT(sim, is_held_by(service, successor), SECONDS(20));
}

/* With no switch, its own port is all that can tell the old master not to grant the retry. */
static void fence_is_on_the_port_alone(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *old = sim_master(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_sm_info;
	host_want(old->port->host, SERVICE, 9, true);
	sim_run(sim, SECONDS(1));
	head_crash(old);
	sim_heal(sim);
	sim_settle(sim);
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

/* Linux repeats a request to the LID that it first went to, though the host has been moved. */
static void resumed_master_hears_its_successor_and_dies(struct sim *sim)
{
	sim_bring_up(sim);
	/* Then neither twin finds the other's port in its own term, and neither yields. */
	head_hand_over(sim_master(sim));
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);

	sim->fabric->loses = packet_is_between_managers;
	head_stall(old, MS(700));

	const struct registration *service = host_want(sim_host(sim, 0), SERVICE, 9, true);

	AWAIT(sim, head_is_master(successor), SECONDS(1));
	AWAIT(sim, service->state == HELD, SECONDS(10));
	head_cut_power(old);
	sim_heal(sim);
	sim_settle(sim);
}

/* Its port is never seen to answer, but it has said over Ethernet that it is master still. */
static void resumed_master_serves_unfenced_and_dies(struct sim *sim)
{
	sim_bring_up(sim);
	head_hand_over(sim_master(sim));
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim);
	struct sim_port *port = sim_host(sim, 0)->port;

	sim->fabric->loses = packet_is_between_managers;
	head_stall(old, MS(1000));
	sim_run(sim, MS(1050));
	port->times_told = 0;
	head_cut_power(old);
	AWAIT(sim, port->times_told, SECONDS(5));
	sim_heal(sim);
	sim_settle(sim);
}

/* The trial of the standby's adapter is still pending when that twin has been master and died. */
static void standby_serves_its_own_host_unseen(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim), *standby = sim_standby(sim);

	sim->fabric->loses = packet_is_between_managers;
	sim_run(sim, SECONDS(2));
	head_stall(master, MS(450));
	sim_run(sim, SECONDS(1));

	const struct registration *service = host_want(standby->port->host, SERVICE, 9, true);

	AWAIT(sim, service->state == HELD, SECONDS(10));
	head_crash(standby);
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
	SCENARIO(a_standby_whose_port_is_unread_is_not_ready, USUAL),
	BOTH_WAYS(no_route_is_no_fence, USUAL, .topology.spines = 1),
	SCENARIO(host_misses_its_event_and_no_fence_lands, USUAL),
	SCENARIO(unfenced_master_loses_power, USUAL, .moves_lid = true),
	SCENARIO(unfenced_master_hangs, USUAL, .moves_lid = true),
	SCENARIO(fence_is_on_the_port_alone, .topology.shape = SHAPE_BACK_TO_BACK),
	SCENARIO(fence_is_found_by_a_sweep, USUAL),
	BOTH_WAYS(resumed_master_hears_its_successor_and_dies, USUAL),
	SCENARIO(resumed_master_serves_unfenced_and_dies, USUAL),
	SCENARIO(standby_serves_its_own_host_unseen, USUAL, .has_verbs = true),
	BOTH_WAYS(hung_kernel_is_replaced_quietly, USUAL),
	BOTH_WAYS(master_goes_on_alone_though_its_switch_is_silent, USUAL),
};

SCENARIOS_MAIN(scenarios)
