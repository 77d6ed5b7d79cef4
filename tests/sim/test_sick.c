/* Promise 6: a sick device harms only itself. */
#include "sm/sm.h"
#include "tests/sim/healthy_rest.h"
#include "tests/sim/scenario.h"

#define MUTE ((struct sickness){ .is_mute = true })
#define DROPS_SETS ((struct sickness){ .drops_sets = true })
#define REFUSES_SETS ((struct sickness){ .refuses_sets = true })
#define SLOW ((struct sickness){ .delay_us = MS(110) })

enum {
	NEW_GROUP = 20,
	SICK_HOSTS = 65, /* more than max_wire_smps */
};

/* Sick hosts */

static void sicken_hosts(struct sim *sim, struct sickness sickness)
{
	sim_bring_up(sim);
	for (unsigned i = 0; i < SICK_HOSTS; i++)
		device_set_sickness(rest_pick_host(sim)->port->device, sickness);
}

static void serve_during_a_sweep(struct sim *sim, struct sickness sickness)
{
	sicken_hosts(sim, sickness);
	sweep_fully(sim);
	sim_run(sim, random_below(&sim->world, MS(4) << random_below(&sim->world, 10)));
	expect_repair(sim, rest_pick_cable(sim), REPAIR_US);
	expect_reboot(sim, rest_pick_host(sim), HOST_UP_US);
	expect_new_group(sim, NEW_GROUP, NEW_GROUP_US);
	expect_recovery(sim);
	expect_no_cable_blamed(sim);
}

static void mute_hosts_delay_no_repair(struct sim *sim)
{
	serve_during_a_sweep(sim, MUTE);
}

static void slow_hosts_delay_no_repair(struct sim *sim)
{
	serve_during_a_sweep(sim, SLOW);
}

static void take_over(struct sim *sim, struct sickness sickness, void (*fail)(struct head *head),
		      uint64_t within_us)
{
	sicken_hosts(sim, sickness);
	expect_takeover(sim, fail, within_us);
	/* The old master's own host rejoins its groups when it loses master_sm_lid. */
	expect_rest_served(sim, SECONDS(2));
	sim_run(sim, random_below(&sim->world, SECONDS(2)));
	expect_repair(sim, rest_pick_cable(sim), REPAIR_US);
	expect_reboot(sim, rest_pick_host(sim), HOST_UP_US);
	expect_recovery(sim);
}

static void crash_among_mute_hosts(struct sim *sim)
{
	take_over(sim, MUTE, head_crash, CRASH_OUTAGE_US);
}

static void power_loss_among_mute_hosts(struct sim *sim)
{
	take_over(sim, MUTE, head_cut_power, SILENCE_OUTAGE_US);
}

static void crash_among_hosts_that_drop_sets(struct sim *sim)
{
	take_over(sim, DROPS_SETS, head_crash, CRASH_OUTAGE_US);
}

static void crash_among_slow_hosts(struct sim *sim)
{
	take_over(sim, SLOW, head_crash, CRASH_OUTAGE_US);
}

static void first_start_among_mute_hosts(struct sim *sim)
{
	for (int i = 0; i < SICK_HOSTS; i++)
		device_set_sickness(sim_host(sim, 2 * i)->port->device, MUTE);
	sim_run(sim, MS(100));
	head_start(&sim->heads[0]);
	AWAIT(sim, sim_masters(sim), SECONDS(10));
	expect_rest_served(sim, SECONDS(2));
	AWAIT(sim, head_alarm(&sim->heads[0], "the node beyond switch"), SECONDS(10));
	expect_recovery(sim);
	expect_no_cable_blamed(sim);
}

static void slow_host_comes_up(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 4)->port;

	sim_bring_up(sim);
	device_set_sickness(port->device, SLOW);
	device_set_power(port->device, false);
	sim_run(sim, MS(300));
	device_set_power(port->device, true);
	AWAIT(sim, port->info.state == PORT_ACTIVE, SECONDS(5));
	expect_sick_named(sim, SICK_ALARM_US);
	expect_recovery(sim);
	expect_no_cable_blamed(sim);
}

/* Its queue is still full of repeats when the first answer comes. */
static void host_slower_than_the_timeout_is_moved(struct sim *sim)
{
	struct device *device = sim_host(sim, 4)->port->device;

	sim_bring_up(sim);
	device_set_sickness(device, (struct sickness){ .delay_us = MS(280) });
	head_start(expect_takeover(sim, head_crash, CRASH_OUTAGE_US));
	AWAIT(sim, device->ports[1].host->sa_lid == sim_master(sim)->port->info.lid, SECONDS(15));
	expect_recovery(sim);
	expect_no_cable_blamed(sim);
}

/* It passes for mute, since no answer comes in time until its queue has drained. */
static void slow_switch_with_a_backlog_is_named_slow(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_sickness(sim_switch(sim, 1), (struct sickness){ .delay_us = MS(300) });
	sweep_fully(sim);
	sim_run(sim, MS(50));
	head_start(expect_takeover(sim, head_crash, CRASH_OUTAGE_US));
	expect_sick_named(sim, SICK_ALARM_US);
	expect_recovery(sim);
}

/* Each SMP that is lost calls for a test of the links on its way, and more SMPs to the switch. */
static void link_tests_let_a_backlog_drain(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_sickness(sim_switch(sim, 6), (struct sickness){ .delay_us = MS(280) });
	device_set_sickness(sim_switch(sim, 1), MUTE);
	device_set_sickness(sim_switch(sim, 2), MUTE);
	device_set_sickness(sim_switch(sim, 3), MUTE);
	sweep_fully(sim);
	sim_run(sim, MS(50));
	head_start(expect_takeover(sim, head_crash, SILENCE_OUTAGE_US));
	expect_sick_named(sim, SICK_ALARM_US);
	expect_recovery(sim);
	expect_no_cable_blamed(sim);
}

/* It goes on asking the old master, which passes each request on. */
static void host_that_never_moves_starves_nobody(struct sim *sim)
{
	struct host *stuck = sim_host(sim, 4);

	sim_bring_up(sim);
	device_set_sickness(stuck->port->device, DROPS_SETS);

	struct head *old = expect_takeover(sim, head_hand_over, CRASH_OUTAGE_US);

	for (unsigned round = 0; round < 10; round++) {
		for (unsigned i = 0; i < 500; i++)
			host_probe(stuck);
		expect_reboot(sim, rest_pick_host(sim), HOST_UP_US);
	}
	AWAIT(sim, !old->handover.pending && !head_status(old).not_ready, SECONDS(10));
	expect_recovery(sim);
}

/* An agent's state */

static struct device *find_a_mute_host(struct sim *sim)
{
	struct device *device = sim_host(sim, 4)->port->device;

	sim_bring_up(sim);
	device_set_sickness(device, MUTE);
	sweep_fully(sim);
	AWAIT(sim, alarm_names(sim_master(sim), "mute_agent", device), SICK_ALARM_US);
	return device;
}

static void mute_host_costs_little(struct sim *sim)
{
	const struct device *device = find_a_mute_host(sim);
	uint64_t before = device->smps_received;

	for (unsigned i = 0; i < 6; i++) {
		sweep_fully(sim);
		sim_run(sim, SECONDS(10));
	}
	EXPECT(sim, device->smps_received - before <= 60);
	EXPECT(sim, head_log_count(sim_master(sim), "alarm_raised: mute_agent") == 1);
	expect_no_cable_blamed(sim);
}

/* No trap tells of it, and a takeover has left it behind. */
static void mute_host_is_noticed_when_it_wakes(struct sim *sim)
{
	find_a_mute_host(sim);
	head_start(expect_takeover(sim, head_crash, CRASH_OUTAGE_US));
	sim_run(sim, random_below(&sim->world, SECONDS(120)));
	sim_cure(sim);
	expect_rest_served(sim, SECONDS(10));
	expect_recovery(sim);
	EXPECT(sim, head_log_count(sim_master(sim), "agent_recovered") == 1);
	expect_no_cable_blamed(sim);
}

static void standby_knows_and_a_snapshot_tells(struct sim *sim)
{
	const struct device *device = find_a_mute_host(sim);
	struct head *standby = sim_standby(sim);

	expect_sick_named(sim, SECONDS(1));

	struct head *old = expect_takeover(sim, head_crash, CRASH_OUTAGE_US);

	sim_run(sim, SECONDS(5));
	EXPECT(sim, alarm_names(standby, "mute_agent", device));
	EXPECT(sim, head_log_count(standby, "alarm_raised: mute_agent") == 1);
	disk_erase(&old->disk);
	head_start(old);
	expect_sick_named(sim, SICK_ALARM_US);
}

/* Sick switches, in THREE_TIERS: leaves 0 to 5 with a head on the first and last, spines, cores. */

#define THREE_TIERS                                                                                \
	.topology = { SHAPE_THREE_LEVELS, .pods = 2, .leaves = 3, .spines = 3, .hosts = 2 }

static struct device *leaf(struct sim *sim)
{
	return sim_switch(sim, random_between(&sim->world, 1, 4));
}

static struct device *spine(struct sim *sim)
{
	return sim_switch(sim, random_between(&sim->world, 6, 11));
}

static struct device *core(struct sim *sim)
{
	return sim_switch(sim, random_between(&sim->world, 12, 20));
}

/* Any of the four events may be the first to meet the switch. */
static void work_around(struct sim *sim, struct device *device, struct sickness sickness)
{
	unsigned first = sim->world.seed;

	sim_bring_up(sim);
	device_set_sickness(device, sickness);
	for (unsigned event = first; event < first + 4; event++) {
		uint64_t extra_us = sick_switches_cost_us(sim);

		if (event % 4 == 0)
			expect_new_group(sim, NEW_GROUP, NEW_GROUP_US + extra_us);
		else if (event % 4 == 1)
			expect_repair(sim, rest_pick_cable(sim), REPAIR_US + extra_us);
		else if (event % 4 == 2)
			expect_reboot(sim, rest_pick_host(sim), HOST_UP_US + extra_us);
		else
			head_start(expect_takeover(
				sim, head_crash,
				CRASH_OUTAGE_US + (sim->options.moves_lid ? extra_us : 0)));
		sim_run(sim, SECONDS(2));
	}
	EXPECT(sim, device->smps_harmed);
	expect_sick_named(sim, SICK_ALARM_US);
	expect_recovery(sim);
	expect_no_cable_blamed(sim);
}

/* Their LIDs are new, so the sick switch has no route for them. */
static void admit_new_hosts(struct sim *sim, struct device *device, struct sickness sickness)
{
	for (int i = 0; i < 10; i += 3)
		device_set_power(sim_host(sim, i)->port->device, false);
	sim_bring_up(sim);
	device_set_sickness(device, sickness);
	for (int i = 0; i < 10; i += 3)
		device_set_power(sim_host(sim, i)->port->device, true);
	expect_rest_served(sim, HOST_UP_US + sick_switches_cost_us(sim));
	expect_sick_named(sim, SICK_ALARM_US);
	expect_recovery(sim);
}

static void start_without(struct sim *sim, struct device *device, struct sickness sickness)
{
	device_set_sickness(device, sickness);
	sim_run(sim, MS(100));
	head_start(&sim->heads[0]);
	AWAIT(sim, sim_masters(sim), SECONDS(10));
	expect_rest_served(sim, SECONDS(2));
	AWAIT(sim, head_alarm(&sim->heads[0], "_agent"), SICK_ALARM_US);
	expect_recovery(sim);
	expect_no_cable_blamed(sim);
}

#define SICK_SWITCHES(X)                                                                           \
	X(mute_leaf, leaf, MUTE)                                                                   \
	X(mute_spine, spine, MUTE)                                                                 \
	X(mute_core, core, MUTE)                                                                   \
	X(leaf_drops_sets, leaf, DROPS_SETS)                                                       \
	X(spine_drops_sets, spine, DROPS_SETS)                                                     \
	X(core_drops_sets, core, DROPS_SETS)                                                       \
	X(leaf_refuses_sets, leaf, REFUSES_SETS)                                                   \
	X(spine_refuses_sets, spine, REFUSES_SETS)                                                 \
	X(core_refuses_sets, core, REFUSES_SETS)

#define DEFINE_SCENARIOS(name, tier, sickness)                                                     \
	static void name(struct sim *sim)                                                          \
	{                                                                                          \
		work_around(sim, tier(sim), sickness);                                             \
	}                                                                                          \
	static void name##_and_new_hosts(struct sim *sim)                                          \
	{                                                                                          \
		admit_new_hosts(sim, tier(sim), sickness);                                         \
	}                                                                                          \
	static void name##_at_first_start(struct sim *sim)                                         \
	{                                                                                          \
		start_without(sim, tier(sim), sickness);                                           \
	}
#define LIST_SCENARIOS(name, tier, sickness)                                                       \
	BOTH_WAYS(name, THREE_TIERS), BOTH_WAYS(name##_and_new_hosts, THREE_TIERS),                \
		SCENARIO(name##_at_first_start, THREE_TIERS),

SICK_SWITCHES(DEFINE_SCENARIOS)

static void mute_spine_of_two_tiers(struct sim *sim)
{
	work_around(sim, sim_switch(sim, random_between(&sim->world, 4, 6)), MUTE);
}

/* Some of these repairs mend the broadcast tree through the leaf, before it is known to be mute. */
static void no_tree_relies_on_an_unanswered_set(struct sim *sim)
{
	sim_configure(sim, "link_flap_limit", "0");
	sim_bring_up(sim);
	for (unsigned round = 0; round < 40; round++) {
		device_set_sickness(leaf(sim), MUTE);
		expect_repair(sim, rest_pick_cable(sim), REPAIR_US + sick_switches_cost_us(sim));
		expect_recovery(sim);
	}
}

/* The tree takes all that the spine holds, and with that the leaf, whose new branch is in doubt. */
static void no_tree_relies_on_an_unanswered_set_next_door(struct sim *sim)
{
	sim_configure(sim, "link_flap_limit", "0");
	sim_bring_up(sim);
	for (unsigned round = 0; round < 60; round++) {
		unsigned pod = random_below(&sim->world, 2);

		device_set_sickness(sim_switch(sim, 1 + pod), DROPS_SETS);
		device_set_sickness(sim_switch(sim, 4 + 2 * pod + random_below(&sim->world, 2)),
				    DROPS_SETS);
		expect_repair(sim, rest_pick_cable(sim), REPAIR_US + sick_switches_cost_us(sim));
		expect_recovery(sim);
	}
}

/* A new master inherits that it is slow, a full queue, and no measure of its round trip. */
static void slow_switch_stays_slow_after_a_takeover(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_sickness(sim_switch(sim, 1), MUTE);
	device_set_sickness(sim_switch(sim, 4), (struct sickness){ .delay_us = MS(280) });
	sweep_fully(sim);
	AWAIT(sim, alarm_names(sim_standby(sim), "slow_agent", sim_switch(sim, 4)), SICK_ALARM_US);
	head_start(expect_takeover(
		sim, head_crash,
		CRASH_OUTAGE_US + (sim->options.moves_lid ? sick_switches_cost_us(sim) : 0)));
	sim_run(sim, SICK_ALARM_US);
	expect_sick_named(sim, longest_backlog_us(sim));
	expect_recovery(sim);
}

/* What it presumes of the slow host is the new master's only round trip at first. */
static void slow_host_delays_no_timeout_after_a_takeover(struct sim *sim)
{
	struct device *slow = sim_host(sim, 0)->port->device, *mute = sim_switch(sim, 2);

	sim_bring_up(sim);
	device_set_sickness(slow, SLOW);
	sweep_fully(sim);
	AWAIT(sim, alarm_names(sim_standby(sim), "slow_agent", slow), SICK_ALARM_US);
	device_set_sickness(mute, MUTE);

	struct head *next = sim_standby(sim);

	head_crash(sim_master(sim));
	AWAIT(sim, state_node(head_state(next), mute->guid)->ports->agent == AGENT_SUSPECT,
	      MS(300));
	expect_recovery(sim);
}

/* Tests of the links between them must not swamp the one that can tell that those are up. */
static void mute_switch_beside_slow_ones(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned i = 4; i < sim->fabric->switches->len; i++)
		device_set_sickness(sim_switch(sim, i), (struct sickness){ .delay_us = MS(190) });
	sweep_fully(sim);
	sim_run(sim, SECONDS(20));

	struct device *device = sim_switch(sim, 1);
	uint64_t drops = sim->fabric->counts.vl15_drops;

	device_set_sickness(device, MUTE);
	sweep_fully(sim);
	AWAIT(sim, alarm_names(sim_master(sim), "mute_agent", device), SICK_ALARM_US);
	sim_run(sim, SECONDS(5));
	EXPECT(sim, sim->fabric->counts.vl15_drops == drops);
	expect_recovery(sim);
	expect_no_cable_blamed(sim);
}

/* The fence goes through it, and cannot be written to it. */
static void old_masters_leaf_is_mute(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_sickness(sim_master(sim)->port->far->device, MUTE);
	expect_takeover(sim, head_crash, SILENCE_OUTAGE_US);
	expect_sick_named(sim, SICK_ALARM_US);
	expect_recovery(sim);
}

static void ignore_result(G_GNUC_UNUSED void *context,
			  G_GNUC_UNUSED const struct smp_result *result)
{
}

/* The successor has nothing of its own to write to that host. */
static void master_dies_before_it_has_judged_a_dropped_set(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	const struct sim_port *sick = sim_host(sim, 3)->port;
	const struct port *known = state_port_by_guid(masters_state(sim), sick->guid);
	const struct port *replicated =
		state_port_by_guid(head_state(sim_standby(sim)), sick->guid);
	uint8_t keys[SMP_DATA_SIZE] = { 0xff, 0xff };

	device_set_sickness(sick->device, DROPS_SETS);
	subnet_send(masters_subnet(sim), &(struct smp_request){ .target.port = port_id_of(known),
								.attribute = SMP_PKEY_TABLE,
								.set = keys,
								.done = ignore_result });
	AWAIT(sim, replicated->agent == AGENT_SUSPECT, SECONDS(1));
	expect_takeover(sim, head_crash, CRASH_OUTAGE_US);
	expect_sick_named(sim, SICK_ALARM_US);
	expect_recovery(sim);
}

#define WIDE .topology = { .leaves = 12, .spines = 4, .hosts = 16 }

/* The high LID gives each table 80 blocks. */
static void routes_leave_a_slow_spine_before_all_its_table_is_read(struct sim *sim)
{
	struct device *spine = sim_switch(sim, 4);

	sim_bring_up(sim);
	device_set_sickness(spine, (struct sickness){ .delay_us = MS(50) });
	lft_write(spine, 0, (uint8_t[LFT_BLOCK_SIZE]){ 0 });
	sweep_fully(sim);
	expect_rest_served(sim, SECONDS(3));
	expect_recovery(sim);
}

/* The links to the mute spine are tried again and again, so discovery is long not idle. */
static void host_returns_to_a_leaf_that_joined_beside_a_mute_spine(struct sim *sim)
{
	struct device *leaf = sim_switch(sim, 2);
	struct sim_port *host = leaf->ports[5].far;

	device_set_power(leaf, false);
	sim_bring_up(sim);
	device_set_sickness(sim_switch(sim, 4), (struct sickness){ .is_mute = true });
	device_set_power(leaf, true);
	AWAIT(sim, host->info.state == PORT_ACTIVE, SECONDS(2));
	link_reset(host);
	AWAIT(sim, host->info.state == PORT_ACTIVE, MS(300));
	expect_recovery(sim);
}

/* clang-format off */
static const struct scenario scenarios[] = {
	SCENARIO(host_returns_to_a_leaf_that_joined_beside_a_mute_spine, USUAL),
	SCENARIO(routes_leave_a_slow_spine_before_all_its_table_is_read, USUAL, .settings = "master_sm_lid 5100"),
	BOTH_WAYS(mute_hosts_delay_no_repair, WIDE),
	SCENARIO(slow_hosts_delay_no_repair, WIDE),
	BOTH_WAYS(crash_among_mute_hosts, WIDE),
	BOTH_WAYS(power_loss_among_mute_hosts, WIDE),
	BOTH_WAYS(crash_among_hosts_that_drop_sets, WIDE),
	BOTH_WAYS(crash_among_slow_hosts, WIDE),
	SCENARIO(first_start_among_mute_hosts, WIDE),
	BOTH_WAYS(slow_host_comes_up, USUAL),
	SCENARIO(host_slower_than_the_timeout_is_moved, USUAL),
	SCENARIO(slow_switch_with_a_backlog_is_named_slow, USUAL),
	SCENARIO(link_tests_let_a_backlog_drain, .topology = { .leaves = 6, .spines = 2, .hosts = 2 }),
	BOTH_WAYS(host_that_never_moves_starves_nobody, USUAL),
	SCENARIO(mute_host_costs_little, USUAL),
	BOTH_WAYS(mute_host_is_noticed_when_it_wakes, USUAL),
	BOTH_WAYS(standby_knows_and_a_snapshot_tells, USUAL),
	BOTH_WAYS(mute_spine_of_two_tiers, .topology.spines = 3),
	SCENARIO(no_tree_relies_on_an_unanswered_set, .topology.leaves = 6),
	SCENARIO(no_tree_relies_on_an_unanswered_set_next_door, .topology = { SHAPE_THREE_LEVELS, .pods = 2, .leaves = 2, .spines = 2, .hosts = 2 }),
	BOTH_WAYS(slow_switch_stays_slow_after_a_takeover, .topology = { .leaves = 4, .spines = 2, .hosts = 2 }),
	SCENARIO(slow_host_delays_no_timeout_after_a_takeover, .topology = { .leaves = 2, .spines = 2, .hosts = 2 }),
	SCENARIO(mute_switch_beside_slow_ones, .topology = { .leaves = 4, .spines = 2, .hosts = 2 }),
	BOTH_WAYS(old_masters_leaf_is_mute, USUAL),
	SCENARIO(master_dies_before_it_has_judged_a_dropped_set, USUAL, .moves_lid = true),
	SICK_SWITCHES(LIST_SCENARIOS)
};
/* clang-format on */

SCENARIOS_MAIN(scenarios)
