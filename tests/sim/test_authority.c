/* Each scenario leaves the master just one sign that another master has written to the subnet. */
#include "tests/sim/audit.h"
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"

/* Each scenario has a process of its own. */
static const struct sim_port *master_port, *unmoved_port;

/* Neither the master's port nor its switch can be fenced, and SMInfo goes unanswered. */
static bool loses_both_fences(const struct packet *packet)
{
	return packet_is_between_managers(packet) ||
	       (packet_is_smp(packet) && packet->header.method == METHOD_SET &&
		packet->from != master_port && packet->to->device == master_port->far->device);
}

static bool loses_smps_to_masters_switch(const struct packet *packet)
{
	return packet_is_smp(packet) && packet->from != master_port &&
	       packet->to->device == master_port->far->device;
}

static bool loses_smps_of_master_and_sets_to_a_host(const struct packet *packet)
{
	return packet_is_smp(packet) &&
	       (packet->from == master_port || packet->to == master_port ||
		(packet->to == unmoved_port && packet->header.method == METHOD_SET));
}

static void register_service(struct sim *sim, struct host *host)
{
	const struct registration *service = host_want(host, SERVICE, 9, true);

	AWAIT(sim, service->state == HELD, SECONDS(5));
}

static struct host *host_next_to(struct sim *sim, const struct head *head)
{
	return sim_host(sim, head == sim->heads ? 0 : -1);
}

static struct head *idle_master(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	master_port = sim_master(sim)->port;
	return sim_master(sim);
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
	register_service(sim, host_next_to(sim, peer));
	head_crash(peer);
	sim->fabric->loses = NULL;
	sim_run(sim, SECONDS(1));
	head_resume(master);
	sim_settle(sim);
}

/*
 * With master_sm_lid no host names another master, and the one LFT that led to the other twin's
 * port is lost with its rack's power. Returns that twin, which is still down.
 */
static struct head *lose_the_peers_rack_during_a_stall(struct sim *sim)
{
	struct head *master = idle_master(sim), *peer = sim_standby(sim);

	head_stall(master, NEVER);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_both_fences;
	AWAIT(sim, head_is_master(peer), SECONDS(1));
	sim_run(sim, SECONDS(2));
	register_service(sim, sim_host(sim, 5));
	head_cut_power(peer);
	device_set_power(peer->port->far->device, false);
	device_set_power(peer->port->far->device, true);
	sim->fabric->loses = NULL;
	sim_run(sim, MS(40));
	head_resume(master);
	sim_run(sim, SECONDS(1));
	return peer;
}

static void peer_has_restarted_since_a_stall(struct sim *sim)
{
	struct head *peer = lose_the_peers_rack_during_a_stall(sim);

	/* The heartbeats that it sent as master are lost with the stream. */
	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	ethernet_set(&sim->ethernet, ETHERNET_UP);
	head_start(peer);
	sim_settle(sim);
}

static void peer_stays_off_after_a_stall(struct sim *sim)
{
	lose_the_peers_rack_during_a_stall(sim);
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
	lft_write(sim_switch(sim, 1), 0, (uint8_t[LFT_BLOCK_SIZE]){ 0 });
	g_clear_pointer(&sim->foreign, foreign_sm_free);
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
	register_service(sim, host_next_to(sim, peer));
	head_crash(peer);
	sim->fabric->loses = NULL;
	sim_settle(sim);
}

/* When it is moved at last it names the old master, as every host did at the takeover. */
static void host_is_unmoved_when_the_lease_ends(struct sim *sim)
{
	struct head *old = idle_master(sim), *successor = sim_standby(sim);
	struct host *host = host_next_to(sim, old);

	unmoved_port = host->port;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim->fabric->loses = loses_smps_of_master_and_sets_to_a_host;
	AWAIT(sim, head_is_master(successor), SECONDS(1));
	host_want(host, SERVICE, 9, true);
	sim_run(sim, SECONDS(3));
	head_cut_power(old);
	sim_run(sim, MS(100));
	sim->fabric->loses = NULL;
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
	register_service(sim, host_beyond_switch_of(sim, peer));
	head_cut_power(peer);
	device_set_power(peer->port->far->device, false);
	device_set_power(peer->port->far->device, true);
	/* The master must find every link up again, or it takes the hosts for absent. */
	sim_mend_cables(sim);
	sim_run(sim, MS(40));
	sim_heal(sim);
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
	BOTH_WAYS(peer_takes_over_unfenced_and_stays_down, USUAL),
	SCENARIO(host_is_unmoved_when_the_lease_ends, USUAL),
	BOTH_WAYS(split_is_unseen_and_the_peers_rack_restarts, USUAL),
	SCENARIO(host_that_asks_the_standby_is_moved, USUAL),
};

SCENARIOS_MAIN(scenarios)
