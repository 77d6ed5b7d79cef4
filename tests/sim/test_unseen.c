/* One twin has been master, or may have been, and the other never saw it. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"

static void stray_set_lands_after_the_audit(struct sim *sim)
{
	struct head *old = busy_master(sim), *successor = sim_standby(sim);

	head_crash(old);
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	AWAIT(sim, sm_sweep_stats(twin_sm(head_twin(successor))).finished, MS(100));
	lft_write(sim_switch(sim, 0), 0, (uint8_t[LFT_BLOCK_SIZE]){ 0 });
	sim_settle(sim);
}

/* Its standby is cut off and takes over quietly, on the word of the process that crashed. */
static void restarted_master_keeps_the_lease(struct sim *sim)
{
	struct head *old = busy_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_split(sim);
	head_crash(old);
	head_start(old);
	sim_run(sim, MS(150));
	sim_mend_cables(sim);

	uint64_t acknowledgements = sim->hosts->acknowledgements;

	sim_run(sim, MS(100));
	EXPECT(sim, head_is_master(old) && !head_is_master(successor));
	EXPECT(sim, sim->hosts->acknowledgements == acknowledgements);
	sim_heal(sim);
	sim_settle(sim);
}

static void stalled_master_is_replaced_unseen(struct sim *sim)
{
	struct head *old = busy_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_stall(old, SECONDS(1));
	old->port->loss = 100; /* so that it is not fenced */
	AWAIT(sim, head_is_master(successor), MS(500));
	sim_run(sim, MS(200));
	head_crash(successor);
	old->port->loss = 0;
	sim_run(sim, SECONDS(1));
	sim_settle(sim);
}

static void successor_dies_before_the_stalled_master_wakes(struct sim *sim)
{
	struct head *old = busy_master(sim), *successor = sim_standby(sim);

	head_stall(old, SECONDS(3));
	sim_split(sim);
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	sim_run(sim, MS(1500));
	head_crash(successor);
	sim_mend_cables(sim);
	sim_run(sim, SECONDS(2));
	head_start(successor);
	sim_settle(sim);
	EXPECT(sim, head_log_count(old, "has restarted since we stood still"));
}

static void standby_writes_unseen_and_dies(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *standby = sim_standby(sim);

	head_crash(standby);
	lft_write(sim_switch(sim, 1), 0, (uint8_t[LFT_BLOCK_SIZE]){ 0 });
	head_start(standby);
	sim_settle(sim);
}

static void twin_wrote_before_we_ever_met(struct sim *sim)
{
	head_start(&sim->heads[0]);
	sim_settle(sim);
	sim_run(sim, SECONDS(2));
	lft_write(sim_switch(sim, 1), 0, (uint8_t[LFT_BLOCK_SIZE]){ 0 });
	head_start(&sim->heads[1]);
	sim_settle(sim);
}

/* With no Ethernet, and the only cable that they have found between them pulled again. */
static void rivals_keep_track_of_each_other(struct sim *sim)
{
	struct sim_port *first = sim->fabric->isls->pdata[0], *second = sim->fabric->isls->pdata[1];

	sim_bring_up(sim);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_split(sim);
	AWAIT(sim, head_is_master(&sim->heads[0]) && head_is_master(&sim->heads[1]), SECONDS(5));
	sim_settle(sim);
	cable_set_plugged(first, true);
	AWAIT(sim, head_alarm(&sim->heads[0], "two_masters"), SECONDS(2));
	cable_set_plugged(second, true);
	sim_run(sim, MS(100));
	cable_set_plugged(first, false);
	AWAIT(sim, head_is_master(&sim->heads[0]) != head_is_master(&sim->heads[1]), SECONDS(5));
	sim_run(sim, SECONDS(1));
	EXPECT(sim, head_log_count(sim_master(sim), "has yielded or gone") == 1);
	sim_settle(sim);
}

static void resumed_master_writes_nothing_before_it_has_heard(struct sim *sim)
{
	struct head *old = busy_master(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_crash(sim_standby(sim));
	head_stall(old, SECONDS(1));
	sim_run(sim, MS(999));

	uint64_t sets = sim->fabric->counts.sets;

	cable_set_plugged(sim->fabric->isls->pdata[3], false);
	sim_run(sim, MS(250));
	EXPECT(sim, sim->fabric->counts.sets == sets);
	sim_settle(sim);
}

static void fence_lands_late(struct sim *sim)
{
	struct head *old = busy_master(sim), *successor = sim_standby(sim);

	head_stall(old, SECONDS(5));
	old->port->loss = 100;
	AWAIT(sim, head_is_master(successor), MS(500));
	sim_host(sim, 5)->port->times_told = 0;
	sim_run(sim, MS(700));
	head_crash(old);
	old->port->loss = 0;
	sim_run(sim, SECONDS(2));
	EXPECT(sim, sim_host(sim, 5)->port->times_told);
	sim_settle(sim);
}

/* The standby takes over, grants one service, and dies with the only record of it. */
static void rule_briefly(struct sim *sim, struct head *successor)
{
	AWAIT(sim, head_is_master(successor), SECONDS(5));
	sim_run(sim, MS(20));
	register_service(sim, sim_host(sim, -1), SECONDS(5));
	head_cut_power(successor);
}

/*
 * The standby replaces a stalled master and grants a service, and that master wakes. They hear each
 * other, but neither finds the other in band. Returns the one that stalled.
 */
static struct head *wake_beside_a_rival(struct sim *sim)
{
	sim_bring_up(sim);
	/* A first master has listed its twin in this term, and so takes it to be in reach. */
	head_hand_over(sim_master(sim));
	sim_run(sim, SECONDS(5));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);

	sim->ethernet.omits_switch_guid = true;
	head_stall(old, NEVER);
	sim->fabric->loses = packet_is_between_managers;
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	AWAIT(sim, successor->port->host->sa_lid == successor->port->info.lid, MS(100));
	register_service(sim, successor->port->host, SECONDS(5));
	head_resume(old);
	sim_run(sim, MS(100));
	EXPECT(sim, sim_masters(sim) == 2);
	return old;
}

/* It is heard after the stall, but as master, so it has not said what it granted. */
static void successor_dies_just_after_the_stalled_master_wakes(struct sim *sim)
{
	struct head *old = wake_beside_a_rival(sim), *successor = sim_other(sim, old);
	const struct sim_port *port = successor->port;
	unsigned told = port->times_told;

	head_crash(successor);
	sim_heal(sim);
	AWAIT(sim, !head_not_ready(successor), SECONDS(5));
	EXPECT(sim, port->times_told > told ||
			    state_endport(head_state(old), port->guid)->record.needs_reregister);
	sim_settle(sim);
}

/* By the time that a sweep may begin, the port reads as if its link had never fallen. */
static void another_master_brings_a_host_up_again(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct sm *sm = twin_sm(head_twin(sim_master(sim)));
	struct sim_port *port = sim_host(sim, 3)->port;

	sm_hold_sweeps(sm, true);
	link_reset(port);
	sim_run(sim, MS(200));
	EXPECT(sim, port->info.state == PORT_INIT);
	port_set_state(port->far, PORT_ACTIVE);
	port_set_state(port, PORT_ACTIVE);
	sweep_fully(sim);
	sim_run(sim, MS(100));

	unsigned told = port->times_told;

	sm_hold_sweeps(sm, false);
	AWAIT(sim, port->times_told > told, SECONDS(1));
	sim_settle(sim);
}

/* That term takes over from nobody. The rival's grants are made good when one of them yields. */
static void reload_begins_a_term_beside_a_rival(struct sim *sim)
{
	struct head *old = wake_beside_a_rival(sim), *successor = sim_other(sim, old);

	sim_run(sim, SECONDS(1));
	head_configure(old, "master_sm_lid", G_STRINGIFY(SIM_MASTER_SM_LID));
	head_configure(successor, "master_sm_lid", G_STRINGIFY(SIM_MASTER_SM_LID));
	head_change_config(old, CONFIG_FROM_FILES, true);
	AWAIT(sim, head_log_count(old, "take a new term"), SECONDS(2));
	sim_heal(sim);
	sim_settle(sim);
}

static void cut_power(void *head)
{
	head_cut_power(head);
}

/* The stall falls between the step's look at its authority and the new term, for some seeds. */
static void master_stalls_as_a_reload_begins_a_term(struct sim *sim)
{
	struct event end_of_successor;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(3));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);
	uint64_t deadline_us = sim->world.now_us + SECONDS(2);

	head_configure(old, "master_sm_lid", "180");
	head_configure(successor, "master_sm_lid", "180");
	while (head_status(successor).config_version < 2 ||
	       sm_is_sweeping(twin_sm(head_twin(old)))) {
		EXPECT(sim, sim->world.now_us < deadline_us);
		world_step(&sim->world);
	}
	head_arm_failpoint(old, sim->world.seed % 5 + 1, FAILURE_STALL, MS(1500));
	event_init(&end_of_successor, &sim->world, cut_power, successor);
	event_start(&end_of_successor, MS(1400));
	sim_churn(sim, true);
	sim_run(sim, SECONDS(2));
	sim_heal_except(sim, successor);
	sim_settle(sim);
}

/* The master's worker is slow, so the other twin is the first to route the new LID. */
static void rival_routes_a_new_sm_lid_first(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);
	uint64_t deadline_us = sim->world.now_us + SECONDS(2);

	sim->fabric->loses = packet_is_between_managers;
	sim_configure(sim, "master_sm_lid", G_STRINGIFY(SIM_MASTER_SM_LID));
	while (!head_log_count(old, "take a new term") && sim->world.now_us < deadline_us)
		world_step(&sim->world);
	old->job_delay_min_us = old->job_delay_max_us = SECONDS(3);
	sim_run(sim, MS(20));
	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	rule_briefly(sim, successor);
	old->job_delay_min_us = old->job_delay_max_us = MS(1);
	sim_heal_except(sim, successor);
	sim_settle(sim);
}

/* The routes to the old LID are the only sign, and the master cannot read them at first. */
static void sm_lid_changes_after_an_unseen_term(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	old->port->loss = 100;
	rule_briefly(sim, successor);
	sim_configure(sim, "master_sm_lid", "180");
	sim_heal(sim);
	old->port->loss = 100;
	AWAIT(sim, head_status(successor).config_version == 2, SECONDS(1));
	sim_run(sim, MS(10));
	old->port->loss = 0;
	AWAIT(sim, old->port->info.lid == 180, SECONDS(5));
	sim_settle(sim);
}

/* The new term would not know that the old master has yet to be fenced. */
static void sm_lid_changes_before_the_fence_lands(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	struct head *old = sim_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_between_managers;
	head_stall(old, SECONDS(1));
	sim_run(sim, MS(1001));
	EXPECT(sim, head_is_master(old) && head_is_master(successor));
	register_service(sim, old->port->host, SECONDS(5));
	head_crash(old);
	head_configure(old, "master_sm_lid", "0");
	head_configure(successor, "master_sm_lid", "0");
	head_change_config(successor, CONFIG_FROM_FILES, false);
	sim_run(sim, SECONDS(1));
	sim_heal(sim);
	AWAIT(sim, successor->port->info.lid != SIM_MASTER_SM_LID, SECONDS(30));
	sim_settle(sim);
}

/* Each scenario has a process of its own. */
static const struct device *unread_switch;

static bool loses_lft_smps(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->header.attribute == SMP_LFT &&
	       packet->to->device == unread_switch;
}

/* The rival's own switch would show nothing, since the master has never read its table. */
static void sm_lid_is_routed_to_a_switch_that_was_never_read(struct sim *sim)
{
	struct device *leaf = sim_host(sim, sim->hosts->all->len / 2)->port->far->device;
	const struct sim_port *downlink = leaf->ports + 1;
	uint8_t block[LFT_BLOCK_SIZE];

	while (!downlink->far || !downlink->far->device->is_switch)
		downlink++;
	downlink = downlink->far;
	unread_switch = leaf;
	device_set_power(leaf, false);
	sim_bring_up(sim);

	struct head *master = sim_master(sim);
	unsigned lid = master->config->master_sm_lid;

	head_crash(sim_standby(sim));
	sim->fabric->loses = loses_lft_smps;
	device_set_power(leaf, true);
	sim_run(sim, SECONDS(5));
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		block[i] = lft_entry(downlink->device, lid - lid % LFT_BLOCK_SIZE + i);
	block[lid % LFT_BLOCK_SIZE] = downlink->number;
	lft_write(downlink->device, lid / LFT_BLOCK_SIZE, block);
	EXPECT(sim, !head_log_count(master, "routed to another master"));
	sm_sweep(twin_sm(head_twin(master)), SWEEP_AUDIT, "the scenario asks");
	AWAIT(sim, head_log_count(master, "routed to another master"), SECONDS(5));
	sim_heal(sim);
	sim_settle(sim);
}

static void split_comes_and_goes_unseen(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_trap;
	sim_split(sim);
	rule_briefly(sim, sim_standby(sim));
	sim_heal(sim);
	sim_settle(sim);
}

static void unfenced_master_outlives_its_successor(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_between_managers;
	rule_briefly(sim, sim_standby(sim));
	sim->fabric->loses = NULL;
	sim_settle(sim);
}

static void unfenced_master_has_no_switch_to_ask(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_between_managers;
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	register_service(sim, successor->port->host, SECONDS(5));
	head_crash(successor);
	sim_heal(sim);
	sim_settle(sim);
}

/* Hosts that were retrying at its LID would be granted what its successor never hears of. */
static void unfenced_master_learns_from_its_switch(struct sim *sim)
{
	struct head *old = busy_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_between_managers;
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	AWAIT(sim, head_log_count(old, "taken over the switch next to us"), MS(200));
	sim_heal(sim);
	sim_settle(sim);
}

/* Its replica never learns that the other twin has moved the hosts. */
static void handover_is_taken_back(struct sim *sim)
{
	struct head *first = busy_master(sim), *second = sim_standby(sim);

	sim->ethernet.latency_us = MS(5);
	head_hand_over(first);
	AWAIT(sim, head_is_master(second), SECONDS(1));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, MS(20));
	head_crash(second);
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
}

/* With no switch, only the fence's lateness tells that the old master came back. */
static void handover_is_taken_back_unfenced(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *first = sim_master(sim), *second = sim_standby(sim);

	sim->fabric->loses = packet_is_between_managers;
	head_hand_over(first);
	AWAIT(sim, head_is_master(second), SECONDS(1));
	sim_run(sim, MS(20));
	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	AWAIT(sim, head_is_master(first), SECONDS(1));
	register_service(sim, first->port->host, SECONDS(5));
	head_crash(first);
	sim_heal(sim);
	sim_settle(sim);
}

/* The loser's hosts still ask at its port, from LIDs that the winner has given to others. */
static void request_from_the_other_part_is_not_relayed(struct sim *sim)
{
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_split(sim);
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
	sim_settle(sim);
	ethernet_set(&sim->ethernet, ETHERNET_UP);
	sim_run(sim, SECONDS(1));
	sim_mend_cables(sim);
	AWAIT(sim, head_is_master(&sim->heads[0]) != head_is_master(&sim->heads[1]), SECONDS(5));
	EACH_ITEM(struct host, host, sim->hosts->all)
		host_want(host, ALIAS_GUID, 4, true);
	sim_settle(sim);
}

/* It answers after an SMP's timeout, and the Ethernet is down. */
static void split_heals_at_a_very_slow_switch(struct sim *sim)
{
	sim_bring_up(sim);
	sim_split(sim);
	AWAIT(sim, head_is_master(&sim->heads[0]) && head_is_master(&sim->heads[1]), SECONDS(2));
	sim_run(sim, MS(100));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		if (!link_is_up(isl)) {
			device_set_sickness(random_chance(&sim->world, 50) ? isl->device
									   : isl->far->device,
					    (struct sickness){ .delay_us = MS(260) });
			cable_set_plugged(isl, true);
			break;
		}
	AWAIT(sim, head_is_master(&sim->heads[0]) != head_is_master(&sim->heads[1]), SECONDS(30));
	sim_heal(sim);
	sim_settle(sim);
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(split_heals_at_a_very_slow_switch, USUAL),
	SCENARIO(stray_set_lands_after_the_audit, USUAL),
	SCENARIO(restarted_master_keeps_the_lease, USUAL),
	SCENARIO(stalled_master_is_replaced_unseen, USUAL),
	BOTH_WAYS(successor_dies_before_the_stalled_master_wakes, USUAL),
	BOTH_WAYS(successor_dies_just_after_the_stalled_master_wakes, USUAL),
	BOTH_WAYS(another_master_brings_a_host_up_again, USUAL),
	SCENARIO(reload_begins_a_term_beside_a_rival, USUAL),
	BOTH_WAYS(master_stalls_as_a_reload_begins_a_term, USUAL),
	SCENARIO(rival_routes_a_new_sm_lid_first, USUAL),
	SCENARIO(sm_lid_changes_after_an_unseen_term, USUAL, .moves_lid = true),
	SCENARIO(sm_lid_changes_before_the_fence_lands, .topology.shape = SHAPE_BACK_TO_BACK,
		 .moves_lid = true),
	SCENARIO(standby_writes_unseen_and_dies, USUAL),
	SCENARIO(resumed_master_writes_nothing_before_it_has_heard, USUAL),
	SCENARIO(twin_wrote_before_we_ever_met, USUAL),
	SCENARIO(rivals_keep_track_of_each_other,
		 .topology = { SHAPE_IRREGULAR, .leaves = 2, .spines = 1 }),
	SCENARIO(fence_lands_late, USUAL),
	SCENARIO(sm_lid_is_routed_to_a_switch_that_was_never_read, .moves_lid = true),
	BOTH_WAYS(split_comes_and_goes_unseen, USUAL),
	BOTH_WAYS(unfenced_master_outlives_its_successor, USUAL),
	BOTH_WAYS(unfenced_master_has_no_switch_to_ask, .topology.shape = SHAPE_BACK_TO_BACK),
	BOTH_WAYS(unfenced_master_learns_from_its_switch, USUAL),
	BOTH_WAYS(handover_is_taken_back, USUAL),
	SCENARIO(handover_is_taken_back_unfenced, .topology.shape = SHAPE_BACK_TO_BACK),
	SCENARIO(request_from_the_other_part_is_not_relayed, USUAL),
};

SCENARIOS_MAIN(scenarios)
