/* Each scenario leaves the master just one sign that another master has written to the subnet. */
#include "sm/sm.h"
#include "tests/sim/audit.h"
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"
#include "tests/sim/unfenced.h"

/* Each scenario has a process of its own. */
static const struct sim_port *successor_port, *unmoved_port;

static bool loses_peers_sets_to_a_host(const struct packet *packet)
{
	return is_set(packet) && packet->to == unmoved_port && packet->from != master_port;
}

/* The master can neither be fenced at its port nor read its switch, so it asks the host. */
static bool leaves_a_host_with_the_master(const struct packet *packet)
{
	return packet_is_sm_info(packet) || loses_peers_sets_to_a_host(packet) ||
	       (is_set(packet) && packet->to == master_port) ||
	       (packet_is_smp(packet) && packet->from == master_port &&
		packet->to->device->is_switch);
}

/* The master that was, once restarted, does not find its successor and cannot fence it. */
static bool hides_the_successor(const struct packet *packet)
{
	if (packet->from != master_port)
		return loses_peers_sets_to_a_host(packet);
	if (packet->to->agent)
		return !packet_is_response(packet);
	return is_set(packet) && packet->to->device == successor_port->far->device;
}

static bool loses_all_that_the_master_writes(const struct packet *packet)
{
	return is_set(packet) && packet->from == master_port && packet->to != master_port;
}

static bool hides_the_twins(const struct packet *packet)
{
	return packet_is_sm_info(packet) || hides_the_successor(packet) ||
	       (is_set(packet) && packet->to == unmoved_port);
}

static bool keeps_the_master_from_noticing(const struct packet *packet)
{
	return loses_both_fences(packet) || (packet->from == master_port && packet_is_smp(packet) &&
					     packet->header.attribute == SMP_NODE_INFO);
}

/* The master sees its peer, and so writes nothing. The peer neither sees nor fences it. */
static bool hides_the_master(const struct packet *packet)
{
	if (packet_is_between_managers(packet))
		return packet->to == master_port && !packet_is_response(packet);
	return loses_both_fences(packet);
}

static void blank_a_block(struct sim *sim)
{
	lft_write(sim_switch(sim, 1), 0, (uint8_t[LFT_BLOCK_SIZE]){ 0 });
}

static struct host *host_next_to(struct sim *sim, const struct head *head)
{
	return sim_host(sim, head == sim->heads ? 0 : -1);
}

/* The other twin is down before the stall and after it, so neither network tells of its term. */
static void peer_is_master_only_during_a_stall(struct sim *sim)
{
	struct head *master = idle_master(sim), *peer = sim_standby(sim);

	head_crash(peer);
	sim_run(sim, SECONDS(4));
	head_stall(master, NEVER);
	sim->fabric->loses = loses_smps_to_masters_switch;
	head_start(peer);
	AWAIT(sim, head_is_master(peer) && head_status(peer).hosts_moved, SECONDS(10));
	register_service(sim, host_next_to(sim, peer), SECONDS(5));
	head_crash(peer);
	sim->fabric->loses = NULL;
	sim_run(sim, SECONDS(1));
	head_resume(master);
	sim_settle(sim);
}

/*
 * With master_sm_lid no host names another master, and the one LFT that led to the other twin's
 * port is lost with its rack's power. That twin is left down.
 */
static void lose_the_peers_rack_during_a_stall(struct sim *sim, struct head *master)
{
	struct head *peer = sim_other(sim, master);

	head_stall(master, NEVER);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_both_fences;
	head_start(peer);
	AWAIT(sim, head_is_master(peer), SECONDS(10));
	sim_run(sim, SECONDS(5));
	register_service(sim, sim_host(sim, 5), SECONDS(5));
	head_cut_power(peer);
	device_set_power(peer->port->far->device, false);
	device_set_power(peer->port->far->device, true);
	sim->fabric->loses = NULL;
	sim_run(sim, MS(40));
	head_resume(master);
	sim_run(sim, SECONDS(1));
}

/* It was down when the stall began, so its silence afterwards is no sign. */
static void peer_has_restarted_since_a_stall(struct sim *sim)
{
	struct head *master = idle_master(sim), *peer = sim_standby(sim);

	head_crash(peer);
	sim_run(sim, SECONDS(4));
	lose_the_peers_rack_during_a_stall(sim, master);
	ethernet_set(&sim->ethernet, ETHERNET_UP);
	head_start(peer);
	sim_settle(sim);
}

static void peer_stays_off_after_a_stall(struct sim *sim)
{
	lose_the_peers_rack_during_a_stall(sim, idle_master(sim));
	sim_settle(sim);
}

/* What it wrote raises no trap and sets no PortStateChange. */
static void foreign_master_writes_and_exits(struct sim *sim)
{
	struct head *master = idle_master(sim);
	struct host *host = sim_host(sim, -1);

	sim->foreign = foreign_sm_new(sim_host(sim, 0)->port, 0, FOREIGN_NEVER_YIELDS);
	AWAIT(sim, head_alarm(master, "two_masters"), SECONDS(2));
	sim_run(sim, SECONDS(1));
	host->port->info.sm_lid = sim->foreign->port->info.lid;
	host_notice(host, HOST_REREGISTER);
	blank_a_block(sim);
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	sim_settle(sim);
}

/* It was master only between two of our polls. */
static void foreign_master_writes_and_hands_over(struct sim *sim)
{
	struct head *master = idle_master(sim);

	sim->foreign = foreign_sm_new(sim_host(sim, 0)->port, 0, FOREIGN_COMPLIANT);
	sim_run(sim, MS(1500));
	blank_a_block(sim);
	sim->foreign->info.state = SM_MASTER;
	foreign_sm_send(sim->foreign, master->port, METHOD_SET, SM_CONTROL_HANDOVER);
	sim->foreign->info.state = SM_STANDBY;
	sim_settle(sim);
}

/* A stale standby fences nobody, so only its taking over says that Sets may be on their way. */
static void stray_set_lands_after_a_cold_takeover(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, SECONDS(1));
	head_crash(old);
	AWAIT(sim, head_is_master(successor), SECONDS(2));
	sim_run(sim, MS(100));
	blank_a_block(sim);
	sim_settle(sim);
}

/* The old master may write until it is fenced, however long ago the takeover was. */
static void stray_set_lands_after_a_slow_fence(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_crash(old);
	old->port->loss = 100;
	AWAIT(sim, head_is_master(successor), SECONDS(3));
	sim_run(sim, MS(750));
	old->port->loss = 0;
	AWAIT(sim, master_port->info.sm_lid == successor->port->info.lid, MS(500));
	sim_run(sim, MS(100));
	blank_a_block(sim);
	sim_settle(sim);
}

/* Its last heartbeat alone tells of the end of its term, and it may have sent a last Set. */
static void hung_master_is_stopped(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *old = sim_master(sim), *successor = sim_standby(sim);

	head_stall(old, NEVER);
	sim_run(sim, SECONDS(2));

	uint64_t sweeps = sm_sweep_stats(twin_sm(head_twin(successor))).finished_full;

	head_resume(old);
	head_stop(old);
	AWAIT(sim, sm_sweep_stats(twin_sm(head_twin(successor))).finished_full > sweeps,
	      SECONDS(1));
}

/* It resumes long after the takeover's audits, and is gone again before the next poll. */
static void hung_master_sends_a_last_set_and_dies(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_stall(old, NEVER);
	AWAIT(sim, head_is_master(successor), SECONDS(2));
	sim_run(sim, SECONDS(10));
	blank_a_block(sim);
	head_crash(old);
	sim_heal_except(sim, old);
	sim_settle(sim);
}

/* Only SMInfo polls showed that it was there, and it never returns to say what it did. */
static void peer_takes_over_unfenced_and_stays_down(struct sim *sim)
{
	struct head *peer = sim_other(sim, idle_master(sim));

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_both_fences;
	AWAIT(sim, head_is_master(peer), SECONDS(1));
	sim_run(sim, MS(20));
	register_service(sim, host_next_to(sim, peer), SECONDS(5));
	head_crash(peer);
	sim->fabric->loses = NULL;
	sim_settle(sim);
}

/* When it is moved at last it names the old master, as every host did at the takeover. */
static void leave_a_host_unmoved(struct sim *sim, bool is_split)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);
	struct host *host = host_next_to(sim, is_split ? successor : old);

	unmoved_port = host->port;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = leaves_a_host_with_the_master;
	if (is_split)
		sim_split(sim);
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	sim_run(sim, SECONDS(1));
	sim_mend_cables(sim);
	register_service(sim, host, SECONDS(5));
	head_cut_power(old);
	sim_run(sim, MS(100));
	sim->fabric->loses = NULL;
	sim_settle(sim);
}

static void host_is_unmoved_when_the_lease_ends(struct sim *sim)
{
	leave_a_host_unmoved(sim, false);
}

static void host_is_unmoved_when_the_lease_ends_in_a_split(struct sim *sim)
{
	leave_a_host_unmoved(sim, true);
}

static void serve_as_second_master_and_crash(struct sim *sim, struct head *old, struct host *host)
{
	AWAIT(sim, head_is_master(old), SECONDS(10));
	register_service(sim, host, SECONDS(5));
	EXPECT(sim, head_is_master(sim_other(sim, old)));
	head_crash(old);
	sim->fabric->loses = NULL;
	sim_settle(sim);
}

/* The fence held, so the lease ended in no doubt. */
static void host_is_unmoved_when_the_old_master_returns(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);
	struct host *host = host_next_to(sim, old);

	unmoved_port = host->port;
	successor_port = successor->port;
	sim->fabric->loses = hides_the_successor;
	head_crash(old);
	sim_run(sim, SECONDS(2));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_start(old);
	serve_as_second_master_and_crash(sim, old, host);
}

/* It has stood by meanwhile, so the master knew that it lived, and then lost sight of it. */
static void host_is_unmoved_when_the_old_master_returns_unseen(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);
	struct host *host = host_next_to(sim, old);

	unmoved_port = host->port;
	successor_port = successor->port;
	sim->fabric->loses = loses_peers_sets_to_a_host;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_stall(old, MS(500));
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	sim_run(sim, SECONDS(2));
	EXPECT(sim, !head_is_master(old));
	sim->fabric->loses = hides_the_twins;
	serve_as_second_master_and_crash(sim, old, host);
}

/* The old master comes and goes within a stall of its successor, and can write to no host. */
static void host_is_unmoved_throughout_a_stall(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);
	struct host *host = host_next_to(sim, old);

	unmoved_port = host->port;
	sim->fabric->loses = loses_peers_sets_to_a_host;
	head_crash(old);
	sim_run(sim, MS(500));
	head_stall(successor, NEVER);
	sim->fabric->loses = loses_all_that_the_master_writes;
	head_start(old);
	AWAIT(sim, head_is_master(old), SECONDS(5));
	register_service(sim, host, SECONDS(5));
	head_crash(old);
	sim->fabric->loses = NULL;
	head_resume(successor);
	sim_settle(sim);
}

/* The host has missed a P_Key event, and the peer could write nothing, so no device shows it. */
static void peer_serves_an_unmoved_host_and_steps_down(struct sim *sim)
{
	struct head *peer = sim_other(sim, idle_master(sim));
	struct host *host = sim_host(sim, 5);

	host->sa_lid = peer->port->info.lid;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_all_that_the_peer_writes;
	AWAIT(sim, head_is_master(peer), SECONDS(1));
	register_service(sim, host, SECONDS(5));
	cable_set_plugged(peer->port, false);
	AWAIT(sim, !head_is_master(peer), SECONDS(1));
	sim_heal(sim);
	sim_settle(sim);
}

/* A host in the head's part of a split fabric that is not on the head's own switch. */
static struct host *host_beyond_switch_of(struct sim *sim, const struct head *head)
{
	EACH_ITEM(struct host, host, sim->hosts->all) {
		struct device *leaf = host->port->far->device;

		if (leaf != head->port->far->device && device_is_with(leaf, head->port))
			return host;
	}
	world_fail(&sim->world, "%s's part has too few hosts", head->name);
}

/* With master_sm_lid, all that is left is that the links to the other part have been down. */
static void split_is_unseen_and_the_peers_rack_restarts(struct sim *sim)
{
	struct head *peer = sim_other(sim, idle_master(sim));

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_trap;
	sim_split(sim);
	AWAIT(sim, head_is_master(peer), SECONDS(1));
	sim_run(sim, MS(20));
	register_service(sim, host_beyond_switch_of(sim, peer), SECONDS(5));
	head_cut_power(peer);
	device_set_power(peer->port->far->device, false);
	device_set_power(peer->port->far->device, true);
	/* The master must find every link up again, or it takes the hosts for absent. */
	sim_mend_cables(sim);
	sim_run(sim, MS(40));
	sim_heal(sim);
	sim_settle(sim);
}

/* The peer is down before the split and after it, and has routed its part for itself. */
static void peer_is_master_only_during_an_unseen_split(struct sim *sim)
{
	struct head *peer = sim_other(sim, idle_master(sim));

	head_crash(peer);
	sim_run(sim, SECONDS(4));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = packet_is_trap;
	sim_split(sim);
	head_start(peer);
	AWAIT(sim, head_is_master(peer) && head_status(peer).hosts_moved, SECONDS(2));
	sim_run(sim, MS(100));
	head_crash(peer);
	sim_mend_cables(sim);
	sim_run(sim, MS(40));
	sim->fabric->loses = NULL;
	sim_settle(sim);
}

/* With master_sm_lid, all that is left is that the links to the other part are Active. */
static void let_the_peer_heal_a_split(struct sim *sim, bool (*loses)(const struct packet *packet))
{
	struct head *master = idle_master(sim), *peer = sim_standby(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_split(sim);
	AWAIT(sim, head_is_master(peer), SECONDS(1));
	sim_settle(sim);
	sim_run(sim, SECONDS(2));

	struct host *host = host_beyond_switch_of(sim, master);
	unsigned times_told = host->port->times_told;

	sim->fabric->loses = loses;
	sim_mend_cables(sim);
	AWAIT(sim, host->port->times_told > times_told, SECONDS(20));
	register_service(sim, host, SECONDS(5));
	EXPECT(sim, registration_is_in_state(host_registration(host, SERVICE, 9),
					     twin_state(head_twin(peer))));
	head_cut_power(peer);
	sim_heal_except(sim, peer);
	sim_settle(sim);
}

static void peer_heals_a_split_alone_and_stays_off(struct sim *sim)
{
	let_the_peer_heal_a_split(sim, keeps_the_master_from_noticing);
}

static void peer_activates_links_that_the_master_has_found(struct sim *sim)
{
	let_the_peer_heal_a_split(sim, hides_the_master);
}

/* Its alias is granted to the LID's holder, which would keep it from the host for ever. */
static void unseen_master_gives_a_host_anothers_lid(struct sim *sim)
{
	struct head *peer = sim_other(sim, idle_master(sim));
	struct host *host = sim_host(sim, 3);

	host->port->info.lid = sim_host(sim, 6)->port->info.lid;
	host_want(host, ALIAS_GUID, 10, true);
	sim_run(sim, MS(10));
	head_cut_power(peer);
	sim_settle(sim);
}

/* To move the host erases the sign, so the need to reregister must be replicated first. */
static void master_finds_a_foreign_sm_lid_and_crashes(struct sim *sim)
{
	struct head *first = idle_master(sim), *second = sim_standby(sim);
	struct sim_port *port = sim_host(sim, 5)->port;

	port->info.sm_lid = 99;
	port->times_told = 0;
	sim->ethernet.latency_us = MS(5);
	head_hand_over(first);
	AWAIT(sim, head_is_master(second), SECONDS(1));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, MS(20));
	head_crash(second);
	AWAIT(sim, port->times_told, SECONDS(2));
	sim_settle(sim);
}

/* It has missed the P_Key event, and would lose the SA with the standby. */
static void host_that_asks_the_standby_is_moved(struct sim *sim)
{
	struct head *master = idle_master(sim);
	struct host *host = sim_host(sim, 3);

	host->sa_lid = sim_standby(sim)->port->info.lid;
	for (unsigned i = 0; i < 60; i++) {
		host_probe(host);
		sim_run(sim, MS(100));
	}
	EXPECT(sim, host->sa_lid == master->port->info.lid);
	EXPECT(sim, sim->hosts->probes.answered == sim->hosts->probes.sent);
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(peer_is_master_only_during_a_stall, USUAL),
	BOTH_WAYS(peer_has_restarted_since_a_stall, USUAL),
	BOTH_WAYS(peer_stays_off_after_a_stall, USUAL),
	BOTH_WAYS(foreign_master_writes_and_exits, USUAL, .settings = "sm_priority 5"),
	SCENARIO(foreign_master_writes_and_hands_over, USUAL, .settings = "sm_priority 5"),
	BOTH_WAYS(stray_set_lands_after_a_cold_takeover, USUAL),
	SCENARIO(stray_set_lands_after_a_slow_fence, USUAL, .settings = "ha_dead_after_ms 1000"),
	SCENARIO(hung_master_is_stopped, USUAL),
	BOTH_WAYS(hung_master_sends_a_last_set_and_dies, USUAL),
	BOTH_WAYS(peer_takes_over_unfenced_and_stays_down, USUAL),
	SCENARIO(host_is_unmoved_when_the_lease_ends, USUAL),
	SCENARIO(host_is_unmoved_when_the_lease_ends_in_a_split, USUAL),
	SCENARIO(host_is_unmoved_when_the_old_master_returns, USUAL),
	SCENARIO(host_is_unmoved_when_the_old_master_returns_unseen, USUAL),
	SCENARIO(host_is_unmoved_throughout_a_stall, USUAL),
	SCENARIO(peer_serves_an_unmoved_host_and_steps_down, USUAL),
	BOTH_WAYS(peer_is_master_only_during_an_unseen_split, USUAL),
	BOTH_WAYS(peer_heals_a_split_alone_and_stays_off, USUAL),
	BOTH_WAYS(peer_activates_links_that_the_master_has_found, USUAL),
	BOTH_WAYS(split_is_unseen_and_the_peers_rack_restarts, USUAL),
	BOTH_WAYS(unseen_master_gives_a_host_anothers_lid, USUAL),
	BOTH_WAYS(master_finds_a_foreign_sm_lid_and_crashes, USUAL),
	SCENARIO(host_that_asks_the_standby_is_moved, USUAL),
};

SCENARIOS_MAIN(scenarios)
