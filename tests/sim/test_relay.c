/* SA requests that reach the standby, which passes them on. */
#include "sm/base/counter.h"
#include "tests/sim/scenario.h"

enum {
	RELAYED_PER_TICK_MAX = 2048,
	TICK_MS = 30, /* a tenth of ha_dead_after_ms */
	BURST = 8000,
};

/* As a client does that read the SA's LID once, and heeds no event. */
static void probe_at(struct host *host, uint16_t lid)
{
	uint16_t cached = host->sa_lid;

	host->sa_lid = lid;
	host_probe(host);
	host->sa_lid = cached;
}

/* Four hosts have missed their P_Key event, and ask now and then. */
static void move_four_hosts(struct sim *sim, struct host *never_moves)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	uint16_t standby_lid = sim_standby(sim)->port->info.lid;

	for (int i = 0; i < 4; i++)
		sim_host(sim, i)->sa_lid = standby_lid;
	for (int turn = 0; turn < 800; turn++) {
		if (never_moves)
			probe_at(never_moves, standby_lid);
		sim_run(sim, MS(5));
		if (turn % 47 < 4)
			host_probe(sim_host(sim, turn % 47));
		sim_run(sim, MS(5));
	}
	for (int i = 0; i < 4; i++)
		EXPECT(sim, sim_host(sim, i)->sa_lid == sim_master(sim)->port->info.lid);
}

static void unmoved_hosts_do_not_wait_for_each_other(struct sim *sim)
{
	move_four_hosts(sim, NULL);
}

/* Each attempt to move it is a P_Key event for every other client on its host. */
static void client_that_never_moves_starves_no_host(struct sim *sim)
{
	move_four_hosts(sim, sim_host(sim, -1));
	EXPECT(sim, masters_count(sim, "hosts_refreshed") <= 4 + 2);
}

/* Sent all at once, they would lie in the stream ahead of the heartbeats. */
static void requests_held_in_a_handover_are_paced(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *old = sim_master(sim);
	uint64_t relayed[10 * TICK_MS];

	sim->ethernet.latency_us = MS(5);
	head_hand_over(old);
	for (int i = 0; i < BURST; i++)
		host_probe(sim_host(sim, i % 10));
	for (unsigned ms = 0; ms < G_N_ELEMENTS(relayed); ms++) {
		relayed[ms] = counter_value(head_runtime(old), "sa_relayed");
		/* Any such span overlaps two ticks. */
		EXPECT(sim, relayed[ms] - relayed[MAX(ms, TICK_MS - 1) - (TICK_MS - 1)] <=
				    2 * RELAYED_PER_TICK_MAX);
		sim_run(sim, MS(1));
	}
	EXPECT(sim, counter_value(head_runtime(old), "sa_relayed") == BURST);
	EXPECT(sim, sim->hosts->probes.answered == BURST);
	sim_settle(sim);
	EXPECT(sim, sim_standby(sim) == old);
}

/* It is passed on to a master that has yielded, or arrives just before the standby takes over. */
static void request_to_the_standby_crosses_a_handover(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned round = 0; round < 8; round++) {
		struct head *old = sim_master(sim), *successor = sim_standby(sim);

		sim->ethernet.latency_us = random_below(&sim->world, MS(2));
		head_hand_over(round % 2 ? old : successor);
		for (unsigned i = 0; i < 2000; i++) {
			probe_at(sim_host(sim, 3), successor->port->info.lid);
			sim_run(sim, 5);
		}
		sim_settle(sim);
		EXPECT(sim, sim_master(sim) == successor);
		EXPECT(sim, sim->hosts->probes.answered == sim->hosts->probes.sent);
	}
}

/* The standby may have a new master_sm_lid in force while the master still holds the old. */
static void request_from_no_ports_own_lid_is_not_passed_on(struct sim *sim)
{
	const struct mad_header header = { MAD_BASE_VERSION, CLASS_SA, .method = METHOD_GET };
	uint8_t bytes[MAD_SIZE] = { 0 };

	sim_bring_up(sim);

	struct head *standby = sim_standby(sim);

	wire_encode(&mad_header_layout, &header, bytes);
	twin_receive_mad(head_twin(standby),
			 &(struct mad_packet){ { .lid = SIM_MASTER_SM_LID - 20 },
					       bytes,
					       .length = sizeof bytes,
					       .arrival = UINT64_MAX });
	EXPECT(sim, counter_value(head_runtime(standby), "sa_unrelayed") == 1);
}

static const struct scenario scenarios[] = {
	SCENARIO(unmoved_hosts_do_not_wait_for_each_other, USUAL),
	SCENARIO(client_that_never_moves_starves_no_host, USUAL),
	SCENARIO(request_from_no_ports_own_lid_is_not_passed_on, .moves_lid = true),
	SCENARIO(request_to_the_standby_crosses_a_handover, USUAL),
	BOTH_WAYS(requests_held_in_a_handover_are_paced, USUAL),
};

SCENARIOS_MAIN(scenarios)
