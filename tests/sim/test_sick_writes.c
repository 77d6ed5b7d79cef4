/* Switches that offer a write which they need not offer, and then fail at it. */
#include "tests/sim/scenario.h"
#include "tests/sim/sma.h"

static unsigned optimized_sets, single_sets;

/* Those to the second leaf. It loses nothing. */
static bool count_sets(const struct packet *packet)
{
	if (packet->to->device->index != 1 || packet->header.method != METHOD_SET ||
	    packet->header.attribute != SMP_SL_TO_VL_TABLE)
		return false;
	++*(packet_is_optimized_sl_to_vl(packet) ? &optimized_sets : &single_sets);
	return false;
}

static bool drop_optimized_sets(const struct packet *packet)
{
	count_sets(packet);
	return packet->to->device->index == 1 && packet_is_optimized_sl_to_vl(packet);
}

static bool has_every_map(const struct device *device)
{
	for (const struct sim_port *port = &device->ports[1];
	     port <= &device->ports[device->port_count]; port++)
		for (unsigned input = 0; port->far && input <= device->port_count; input++)
			if (port->info.state != PORT_ACTIVE || !port->sl_to_vl ||
			    !port->sl_to_vl[input])
				return false;
	return true;
}

static void bring_up_leaf(struct sim *sim, struct sickness sickness)
{
	if (!sim->fabric->loses)
		sim->fabric->loses = count_sets;
	device_set_sickness(sim_switch(sim, 1), sickness);
	sim_run(sim, MS(100));
	head_start(&sim->heads[0]);
	AWAIT(sim, has_every_map(sim_switch(sim, 1)), SECONDS(5));
	sim_settle(sim);
	EXPECT(sim, !head_log_count(&sim->heads[0], "qos_refused"));
}

/* A host that comes up later does not make the master try again. */
static void expect_no_more_trials(struct sim *sim, unsigned tries)
{
	struct sim_port *port = sim_host(sim, 40)->port;

	EXPECT(sim, port->far->device->index == 1);
	single_sets = 0;
	link_reset(port);
	sim_settle(sim);
	EXPECT(sim, single_sets && optimized_sets == tries);
}

static void optimized_set_is_used(struct sim *sim)
{
	bring_up_leaf(sim, (struct sickness){ 0 });
	EXPECT(sim, optimized_sets >= 36 && single_sets < 2 * optimized_sets);
}

static void optimized_set_is_off(struct sim *sim)
{
	sim_configure(sim, "use_optimized_slvl", "FALSE");
	bring_up_leaf(sim, (struct sickness){ .optimized_sl_to_vl_us = MS(300) });
	EXPECT(sim, !optimized_sets);
}

static void optimized_set_is_refused(struct sim *sim)
{
	bring_up_leaf(sim, (struct sickness){ .refuses_optimized_sl_to_vl = true });
	expect_no_more_trials(sim, 1);
}

static void optimized_set_is_dropped(struct sim *sim)
{
	sim->fabric->loses = drop_optimized_sets;
	bring_up_leaf(sim, (struct sickness){ 0 });
	expect_no_more_trials(sim, 1 + sim->heads[0].config->transaction_retries);
}

static void optimized_set_is_slow(struct sim *sim)
{
	bring_up_leaf(sim, (struct sickness){ .optimized_sl_to_vl_us = MS(300) });
	expect_no_more_trials(sim, 1);
}

static void long_transaction_timeout_is_honoured(struct sim *sim)
{
	sim_configure(sim, "long_transaction_timeout", "1000");
	bring_up_leaf(sim, (struct sickness){ .optimized_sl_to_vl_us = MS(700) });
	expect_no_more_trials(sim, 1);
}

static void mft_top_is_refused(struct sim *sim)
{
	EACH_ITEM(struct device, device, sim->fabric->switches)
		device->model.refuses_mft_top = true;
	sim_bring_up(sim);

	const struct registration *join = host_want(sim_host(sim, 3), MEMBERSHIP, 20, true);

	AWAIT(sim, join->state == HELD, MS(100));
	sim_run(sim, SECONDS(2));
	sim_settle(sim);

	uint64_t sets = sim->fabric->counts.sets;

	sim_run(sim, SECONDS(30));
	EXPECT(sim, sim->fabric->counts.sets == sets && !head_alarm_count(sim_master(sim)));
}

#define QOS .topology = { .leaves = 3, .spines = 4, .hosts = 32 }, .settings = "qos TRUE"

static const struct scenario scenarios[] = {
	SCENARIO(optimized_set_is_used, QOS),
	SCENARIO(optimized_set_is_off, QOS),
	SCENARIO(optimized_set_is_refused, QOS),
	SCENARIO(optimized_set_is_dropped, QOS),
	SCENARIO(optimized_set_is_slow, QOS),
	SCENARIO(long_transaction_timeout_is_honoured, QOS),
	SCENARIO(mft_top_is_refused, USUAL),
};

SCENARIOS_MAIN(scenarios)
