/* Both twins are master at once, and one of them takes what it has granted with it. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"

/* Each scenario has a process of its own. */
static const struct sim_port *old_port;

/* No SMP crosses the old master's cable, in either direction. SA traffic does. */
static bool loses_smps_of_old_master(const struct packet *packet)
{
	return packet_is_smp(packet) && (packet->from == old_port || packet->to == old_port);
}

/*
 * To its successor it looks like a hung kernel. It cannot read the fence at its switch, and a host
 * is still retrying at its LID. Whether it grants the request is left open.
 */
static struct head *outlive_an_unread_fence(struct sim *sim, struct host *host, bool registers)
{
	host_want(host, SERVICE, 9, !registers);
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);

	old_port = old->port;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_smps_of_old_master;
	sim_run(sim, MS(100));
	host_want(host, SERVICE, 9, registers);
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	sim_run(sim, random_between(&sim->world, MS(2600), MS(3500)));
	head_cut_power(old);
	return old;
}

static void master_without_smps_grants_and_stays_off(struct sim *sim)
{
	sim_heal_except(sim, outlive_an_unread_fence(sim, sim_host(sim, 0), true));
	sim_settle(sim);
}

static void master_without_smps_grants_and_restarts(struct sim *sim)
{
	outlive_an_unread_fence(sim, sim_host(sim, -1), true);
	sim_heal(sim);
	sim_settle(sim);
}

static void master_without_smps_deletes_and_stays_off(struct sim *sim)
{
	sim_heal_except(sim, outlive_an_unread_fence(sim, sim_host(sim, 4), false));
	sim_settle(sim);
}

enum split_faults {
	PART_RESTARTS = 1 << 0, /* every device on the side of the empty disk */
	BOTH_DISKS_EMPTY = 1 << 1,
	FIRST_MASTER_DIES = 1 << 2, /* otherwise the twin that took its LID does */
};

static void replace_disk(struct head *head, uint16_t lid)
{
	head_cut_power(head);
	disk_erase(&head->disk);
	device_set_power(head->port->device, true);
	/* A twin keeps the LID on its port if that is free, so this stands for an unlucky pick. */
	head->port->info.lid = lid;
	head_start(head);
}

static void restart_part_of(struct sim *sim, const struct head *head)
{
	unsigned island = device_island(head->port->device);
	g_autoptr(GPtrArray) part = g_ptr_array_new();

	EACH_ITEM(struct device, device, sim->fabric->devices)
		if (device_island(device) == island && device != head->port->device)
			g_ptr_array_add(part, device);
	EACH_ITEM(struct device, device, part) {
		device_set_power(device, false);
		device_set_power(device, true);
	}
}

/* Both masters have one LID, so no host's MasterSMLID tells which of them it has registered with.
 */
static void share_a_lid(struct sim *sim, enum split_faults faults)
{
	sim_bring_up(sim);

	struct head *first = sim_master(sim), *second = sim_standby(sim);
	struct head *victim = faults & FIRST_MASTER_DIES ? first : second;
	uint16_t lid = first->port->info.lid;

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_split(sim);
	if (faults & PART_RESTARTS)
		restart_part_of(sim, second);
	replace_disk(second, lid);
	if (faults & BOTH_DISKS_EMPTY)
		replace_disk(first, lid);
	sim_settle(sim);
	sim_churn(sim, true);
	sim->fabric->loses = packet_is_between_managers;
	sim_mend_cables(sim);
	/* Each spends a second on the other's silent port before it writes to the other's part. */
	sim_run(sim, random_between(&sim->world, MS(900), SECONDS(3)));
	head_cut_power(victim);
	sim_heal_except(sim, victim);
	sim_settle(sim);
}

static void same_lid_and_second_master_dies(struct sim *sim)
{
	share_a_lid(sim, 0);
}

static void same_lid_and_first_master_dies(struct sim *sim)
{
	share_a_lid(sim, FIRST_MASTER_DIES);
}

static void same_lid_after_a_restart_and_second_master_dies(struct sim *sim)
{
	share_a_lid(sim, PART_RESTARTS);
}

static void same_lid_after_a_restart_and_first_master_dies(struct sim *sim)
{
	share_a_lid(sim, PART_RESTARTS | FIRST_MASTER_DIES);
}

static void same_lid_from_two_empty_disks(struct sim *sim)
{
	share_a_lid(sim, BOTH_DISKS_EMPTY | (sim->world.seed % 2 ? FIRST_MASTER_DIES : 0));
}

static void set_spines(struct sim *sim, bool on)
{
	for (unsigned i = 4; i < sim->fabric->switches->len; i++)
		device_set_power(sim_switch(sim, i), on);
}

/* Returns the first master. Neither twin can discover the other through its switch. */
static struct head *split_and_mute_a_switch(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *first = sim_master(sim);

	set_spines(sim, false);
	AWAIT(sim, sim_masters(sim) == 2, SECONDS(5));
	sim_run(sim, SECONDS(1));
	device_set_sickness(first->port->far->device, (struct sickness){ .is_mute = true });
	return first;
}

static unsigned count_terms(struct sim *sim)
{
	return head_log_count(&sim->heads[0], "became_master") +
	       head_log_count(&sim->heads[1], "became_master");
}

static void expect_no_takeover_until_healed(struct sim *sim)
{
	unsigned terms = count_terms(sim);

	sim_run(sim, SECONDS(10));
	EXPECT(sim, count_terms(sim) == terms);
	sim_heal(sim);
	sim_settle(sim);
}

static void masters_meet_through_a_mute_switch(struct sim *sim)
{
	split_and_mute_a_switch(sim);
	set_spines(sim, true);
	AWAIT(sim, sim_masters(sim) == 1, SECONDS(1));
	expect_no_takeover_until_healed(sim);
}

/* The new process knows no route to the master, and its search ends at that switch. */
static void mute_switch_is_no_split_to_a_new_standby(struct sim *sim)
{
	struct head *second = sim_other(sim, split_and_mute_a_switch(sim));

	head_crash(second);
	set_spines(sim, true);
	sim_run(sim, MS(100));
	head_start(second);
	expect_no_takeover_until_healed(sim);
}

/* Only the heartbeat's switch_guid can tell them that they share a fabric. */
static void expect_one_to_yield_unanswered(struct sim *sim)
{
	sim_run(sim, SECONDS(2));
	EXPECT(sim, sim_masters(sim) == 1);
	expect_no_takeover_until_healed(sim);
}

/* After a handover, neither twin has discovered the other in its own term. */
static void hung_master_resumes_with_no_smps_between_twins(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *successor = sim_master(sim), *hung = sim_standby(sim);

	head_hand_over(successor);
	AWAIT(sim, head_is_master(hung), SECONDS(5));
	sim_settle(sim);
	sim->fabric->loses = packet_is_between_managers;
	head_stall(hung, NEVER);
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	sim_run(sim, MS(20));
	head_resume(hung);
	expect_one_to_yield_unanswered(sim);
}

static void split_heals_with_no_smps_between_twins(struct sim *sim)
{
	sim_bring_up(sim);
	sim_split(sim);
	AWAIT(sim, sim_masters(sim) == 2, SECONDS(5));
	sim_settle(sim);
	sim_churn(sim, true);
	sim->fabric->loses = packet_is_between_managers;
	sim_mend_cables(sim);
	expect_one_to_yield_unanswered(sim);
}

/* Until a sweep removes them, the state has the switches beyond a split. */
static void a_switch_that_is_cut_off_is_no_meeting(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *first = sim_master(sim), *second = sim_standby(sim);

	head_hand_over(first);
	sim_run(sim, SECONDS(5));
	sm_hold_sweeps(twin_sm(head_twin(second)), true);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_split(sim);
	AWAIT(sim, sim_masters(sim) == 2, SECONDS(1));
	ethernet_set(&sim->ethernet, ETHERNET_UP);
	sim_run(sim, SECONDS(3));
	EXPECT(sim, sim_masters(sim) == 2 && !head_log_count(first, "master too, and") &&
			    !head_log_count(second, "master too, and"));
}

static const struct scenario scenarios[] = {
	SCENARIO(a_switch_that_is_cut_off_is_no_meeting, USUAL),
	BOTH_WAYS(master_without_smps_grants_and_stays_off, USUAL),
	BOTH_WAYS(master_without_smps_grants_and_restarts, USUAL),
	BOTH_WAYS(master_without_smps_deletes_and_stays_off, USUAL),
	BOTH_WAYS(same_lid_and_second_master_dies, USUAL),
	BOTH_WAYS(same_lid_and_first_master_dies, USUAL),
	BOTH_WAYS(same_lid_after_a_restart_and_second_master_dies, USUAL),
	BOTH_WAYS(same_lid_after_a_restart_and_first_master_dies, USUAL),
	BOTH_WAYS(same_lid_from_two_empty_disks, USUAL),
	BOTH_WAYS(masters_meet_through_a_mute_switch, USUAL),
	BOTH_WAYS(mute_switch_is_no_split_to_a_new_standby, USUAL),
	BOTH_WAYS(hung_master_resumes_with_no_smps_between_twins, USUAL),
	BOTH_WAYS(split_heals_with_no_smps_between_twins, USUAL),
};

SCENARIOS_MAIN(scenarios)
