/* Switches that fail at one kind of write, and take the others. */
#include "tests/sim/healthy_rest.h"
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

static bool is_switch_info_of_second_leaf(const struct packet *set)
{
	return set->to->device->index == 1 && set->header.attribute == SMP_SWITCH_INFO;
}

static struct sim_port *host_on_second_leaf(struct sim *sim)
{
	for (int i = 0;; i++)
		if (sim_host(sim, i)->port->far->device->index == 1)
			return sim_host(sim, i)->port;
}

static void expect_stall_until(struct sim *sim, const char *words, void (*cure)(struct sim *sim))
{
	sim_run(sim, SECONDS(50));
	EXPECT(sim, !head_alarm(sim_master(sim), "stalled_sweep"));
	AWAIT(sim, head_alarm(sim_master(sim), words), SECONDS(20));
	cure(sim);
	sim_settle(sim);
	AWAIT(sim, !head_alarm(sim_master(sim), "stalled_sweep"), SECONDS(10));
}

static void refuse_nothing(struct sim *sim)
{
	sim->fabric->refuses = NULL;
}

static void port_state_change_cannot_be_cleared(struct sim *sim)
{
	struct sim_port *port = host_on_second_leaf(sim);

	sim_bring_up(sim);
	sim_run(sim, SECONDS(3));
	sim->fabric->refuses = is_switch_info_of_second_leaf;
	link_reset(port);
	AWAIT(sim, port->info.state == PORT_ACTIVE, SECONDS(1));
	expect_stall_until(sim, "every scan of switch1 has failed", refuse_nothing);
}

static bool raises_mft_top_of_second_leaf(const struct packet *set)
{
	struct switch_info info;

	wire_decode(&switch_info_layout, smp_data((struct packet *)set), &info);
	return is_switch_info_of_second_leaf(set) && info.mft_top >= MLID_FIRST;
}

/* OpenSM leaves 0xBFFF on a switch that is in no tree. */
static void mft_top_of_no_groups_is_not_left(struct sim *sim)
{
	sim_switch(sim, 1)->switch_info.mft_top = LID_UNICAST_MAX;
	sim->fabric->refuses = raises_mft_top_of_second_leaf;
	head_start(&sim->heads[0]);
	expect_stall_until(sim, "the multicast table of switch1", refuse_nothing);
}

static void take_routes(struct sim *sim)
{
	sim_switch(sim, 1)->oddities.keeps_its_routes = false;
}

static void lft_set_has_no_effect(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	cable_set_plugged(port, false);
	sim_bring_up(sim);
	sim_switch(sim, 1)->oddities.keeps_its_routes = true;
	cable_set_plugged(port, true);
	expect_stall_until(sim, "the routes of switch1", take_routes);
}

static const struct sim_port *stubborn;

static bool is_port_info_of_stubborn_port(const struct packet *set)
{
	return set->to->device == stubborn->device && set->header.attribute == SMP_PORT_INFO &&
	       (uint8_t)set->header.modifier == stubborn->number;
}

static bool has_removal_on_its_way;

static bool note_lft_set(const struct packet *packet)
{
	has_removal_on_its_way |= packet->to->device->sickness.delay_us &&
				  packet->header.method == METHOD_SET &&
				  packet->header.attribute == SMP_LFT;
	return false;
}

/* The routes that it comes back to must not lead through the switch that is about to drop them. */
static void host_returns_before_a_slow_spine_has_removed_its_route(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 4)->port;

	sim_bring_up(sim);

	struct device *leaf = sim_master(sim)->port->far->device;
	struct device *spine = leaf->ports[switch_route(leaf, port->info.lid)].far->device;

	device_set_sickness(spine, (struct sickness){ .delay_us = MS(150) });
	sweep_fully(sim);
	sim_settle(sim);
	sim->fabric->loses = note_lft_set;
	device_set_power(port->device, false);
	AWAIT(sim, has_removal_on_its_way, SECONDS(2));
	device_set_power(port->device, true);
	AWAIT(sim, port->info.state == PORT_ACTIVE, MS(140));
	for (unsigned i = 0; i < 50; i++) {
		sim_run(sim, MS(10));
		expect_rest_served(sim, i < 5 ? HOST_UP_US : 0);
	}
}

static void one_port_refuses_port_info(struct sim *sim)
{
	struct sim_port *port = host_on_second_leaf(sim);

	sim_bring_up(sim);
	stubborn = port->far;
	sim->fabric->refuses = is_port_info_of_stubborn_port;
	link_reset(port);
	sim_run(sim, SECONDS(20));

	uint64_t probes = masters_count(sim, "agent_probes");

	AWAIT(sim, head_alarm(sim_master(sim), "could not be configured"), SECONDS(50));
	EXPECT(sim, masters_count(sim, "agent_probes") == probes);
	refuse_nothing(sim);
	sim_settle(sim);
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
	SCENARIO(port_state_change_cannot_be_cleared, USUAL),
	SCENARIO(mft_top_of_no_groups_is_not_left, .is_unpaired = true),
	SCENARIO(lft_set_has_no_effect, USUAL),
	SCENARIO(host_returns_before_a_slow_spine_has_removed_its_route, USUAL),
	SCENARIO(one_port_refuses_port_info, USUAL),
};

SCENARIOS_MAIN(scenarios)
