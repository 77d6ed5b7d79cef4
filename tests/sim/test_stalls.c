/* A master that resumes from a stall writes nothing over what its successor has written. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"
#include "tests/sim/tenants.h"
#include "tests/sim/unfenced.h"

static bool loses_sets_of_the_fence(const struct packet *packet)
{
	return is_set(packet) && loses_both_fences(packet);
}

static unsigned masters_sets;

static bool counts_masters_sets(const struct packet *packet)
{
	masters_sets += is_set(packet) && packet->from == master_port && !packet_is_sm_info(packet);
	return packet_is_sm_info(packet);
}

static unsigned sets_to_masters_switch;

static bool counts_sets_to_masters_switch(const struct packet *packet)
{
	sets_to_masters_switch += is_set(packet) && packet->to->device == master_port->far->device;
	return false;
}

/* No fence has landed and SMInfo is lost, so only the heartbeat says that it has been replaced. */
static void resumed_master_hears_of_its_successor(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);

	sim->fabric->loses = loses_both_fences;
	head_stall(old, NEVER);
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	head_resume(old);
	AWAIT(sim, !head_is_master(old), MS(100));
	sim_heal(sim);
	sim_settle(sim);
}

/* Neither network tells it of the other master meanwhile. */
static void expect_no_set_on_resuming(struct sim *sim, struct head *stalled)
{
	sim->fabric->loses = counts_masters_sets;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_resume(stalled);
	sim_run(sim, MS(100));
	EXPECT(sim, !masters_sets);
	sim_heal(sim);
	sim_settle(sim);
}

/* It hears of its successor and stalls again. The silence that it wakes to is its own doing. */
static void resumed_master_stalls_again(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);

	/* So that it has a Set to send again. */
	sim->fabric->loses = is_set;
	host_want(sim_host(sim, 0), MEMBERSHIP, 9, true);
	sim_run(sim, MS(20));
	sim->fabric->loses = loses_both_fences;
	head_stall(old, NEVER);
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	head_resume(old);
	while (!head_log_count(old, "the other twin is master too"))
		world_step(&sim->world);
	head_stall(old, NEVER);
	sim_run(sim, SECONDS(2));
	expect_no_set_on_resuming(sim, old);
}

/* Neither stall is long enough for a takeover, but no heartbeat goes out between them. */
static void master_stalls_twice_in_a_row(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_both_fences;
	head_stall(old, MS(190));
	sim_run(sim, MS(191));
	sm_sweep(twin_sm(head_twin(old)), SWEEP_AUDIT, "it is to find the successor's Sets");
	head_stall(old, NEVER);
	sim_run(sim, MS(190));
	EXPECT(sim, head_is_master(successor));
	expect_no_set_on_resuming(sim, old);
}

/* Its Sets are held for one dead time only, and its next poll may be due later than that. */
static void unfenced_master_polls_its_twin_on_resuming(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);

	sim_run(sim, random_below(&sim->world, SECONDS(1)));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_sets_of_the_fence;
	head_stall(old, MS(400));
	AWAIT(sim, head_is_master(successor), MS(400));
	sim_run(sim, MS(200));
	EXPECT(sim, head_alarm(old, "two_masters"));
	sim_heal(sim);
	sim_settle(sim);
}

/* A stale standby takes over without a fence, and no host would ask it for a partition again. */
static void resumed_master_grants_nothing_alone_at_first(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);
	struct partition_edit create =
		PARTITION_EDIT(.verb = EDIT_CREATE, .pkey = FIRST_TENANT_PKEY);

	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	sim_run(sim, SECONDS(2));
	sim->fabric->loses = loses_both_fences;
	head_stall(old, NEVER);
	AWAIT(sim, head_is_master(successor), SECONDS(5));
	head_resume(old);
	sim_run(sim, MS(10));
	tenants_ask(sim, old, &create);
	sim_run(sim, MS(100));
	EXPECT(sim, state_partition(head_state(old), FIRST_TENANT_PKEY) && !tenants_granted(sim));
	sim_heal(sim);
	sim_settle(sim);
}

/* An old master that resumes holds its Sets for one dead time, and the fence must land by then. */
static void late_fence_is_not_held_back(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);

	sim->fabric->loses = loses_smps_to_masters_switch;
	old->port->loss = 100;
	head_stall(old, NEVER);
	AWAIT(sim, head_log_count(successor, "not fenced in time"), SECONDS(2));
	sim->fabric->loses = counts_sets_to_masters_switch;
	sim_run(sim, MS(240));
	EXPECT(sim, sets_to_masters_switch);
	old->port->loss = 0;
	sim_heal(sim);
	sim_settle(sim);
}

/* It has never heard of the other twin, and nothing shows in its own port. */
static void first_master_stalls_before_the_twins_have_met(struct sim *sim)
{
	struct head *first = &sim->heads[0], *second = &sim->heads[1];

	master_port = first->port;
	head_start(first);
	AWAIT(sim, head_is_master(first), SECONDS(5));
	sim_run(sim, MS(20));
	head_stall(first, NEVER);
	sim->fabric->loses = loses_all_that_the_peer_writes;
	head_start(second);
	AWAIT(sim, head_is_master(second), SECONDS(30));
	sim_run(sim, SECONDS(1));
	expect_no_set_on_resuming(sim, first);
}

/* Its port has never named it, so the other twin's fence changes nothing there. */
static void successor_stalls_before_it_has_written_its_port(struct sim *sim)
{
	struct head *first = idle_master(sim), *second = sim_standby(sim);

	head_hand_over(first);
	while (!head_is_master(second))
		world_step(&sim->world);
	head_stall(second, NEVER);
	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	AWAIT(sim, head_is_master(first), SECONDS(2));
	sim_run(sim, SECONDS(1));
	sim->fabric->loses = packet_is_between_managers;
	head_resume(second);
	sim_run(sim, SECONDS(1));
	EXPECT(sim, head_is_master(first) && head_log_count(second, "stepped_down"));
	sim_heal(sim);
	sim_settle(sim);
}

static const struct scenario scenarios[] = {
	SCENARIO(resumed_master_hears_of_its_successor, USUAL),
	SCENARIO(resumed_master_stalls_again, USUAL),
	SCENARIO(master_stalls_twice_in_a_row, USUAL),
	SCENARIO(unfenced_master_polls_its_twin_on_resuming, USUAL),
	SCENARIO(resumed_master_grants_nothing_alone_at_first, USUAL),
	BOTH_WAYS(late_fence_is_not_held_back, USUAL),
	SCENARIO(first_master_stalls_before_the_twins_have_met, USUAL),
	SCENARIO(successor_stalls_before_it_has_written_its_port, USUAL),
};

SCENARIOS_MAIN(scenarios)
