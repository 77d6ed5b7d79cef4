/* The link between the heads loses nothing, but its round trip nears or passes the dead time. */
#include "tests/sim/scenario.h"

/* In steps, as a queue fills, so that no pause between two heartbeats passes for silence. */
static void congest(struct sim *sim)
{
	uint64_t latency_us = random_between(&sim->world, MS(100), MS(700));

	while (sim->ethernet.latency_us < latency_us) {
		sim->ethernet.latency_us += MS(20);
		sim_run(sim, MS(100));
	}
	sim_run(sim, random_below(&sim->world, SECONDS(5)));
}

static void recover(struct sim *sim)
{
	sim->ethernet.latency_us = 200;
	sim_heal(sim);
	sim_settle(sim);
}

static void master_stays(struct sim *sim)
{
	struct head *master = busy_master(sim), *standby = sim_standby(sim);
	uint64_t stream = sim->ethernet.last_stream;

	congest(sim);
	sim_run(sim, SECONDS(10));
	/* A snapshot may be what fills the link, and would begin again on a new stream. */
	EXPECT(sim, sim->ethernet.last_stream == stream);
	recover(sim);
	EXPECT(sim, sim_master(sim) == master && !head_log_count(standby, "became_master"));
	EXPECT(sim, !sim_disturbance(sim));
}

static void idle_state_stands_still(struct sim *sim)
{
	sim_bring_up(sim);
	congest(sim);
	sim_run(sim, SECONDS(10));

	uint64_t revision = masters_state(sim)->subnet.revision;

	sim_run(sim, SECONDS(10));
	/* A round trip close to the dead time makes the link come and go. */
	EXPECT(sim, sim->ethernet.latency_us < MS(320) ||
			    masters_state(sim)->subnet.revision == revision);
}

static void masters_cable_is_pulled(struct sim *sim)
{
	struct head *master = busy_master(sim), *standby = sim_standby(sim);

	congest(sim);
	cable_set_plugged(master->port, false);
	AWAIT(sim, head_is_master(standby), SECONDS(3));
	recover(sim);
}

static void master_crashes(struct sim *sim)
{
	struct head *master = busy_master(sim), *standby = sim_standby(sim);

	congest(sim);
	head_crash(master);
	AWAIT(sim, head_is_master(standby), SECONDS(3));
	recover(sim);
}

static void both_start(struct sim *sim)
{
	congest(sim);
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
	AWAIT(sim, sim_masters(sim), SECONDS(10));
	recover(sim);
}

/* Each hears the other before it has a port to search from. */
static void both_start_before_the_switches(struct sim *sim)
{
	EACH_ITEM(struct device, device, sim->fabric->switches)
		device_set_power(device, false);
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
	congest(sim);
	EACH_ITEM(struct device, device, sim->fabric->switches)
		device_set_power(device, true);
	AWAIT(sim, sim_masters(sim), SECONDS(10));
	recover(sim);
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(master_stays, USUAL),
	SCENARIO(idle_state_stands_still, USUAL),
	BOTH_WAYS(masters_cable_is_pulled, USUAL),
	BOTH_WAYS(master_crashes, USUAL),
	BOTH_WAYS(both_start, USUAL),
	SCENARIO(both_start_before_the_switches, USUAL),
};

SCENARIOS_MAIN(scenarios)
