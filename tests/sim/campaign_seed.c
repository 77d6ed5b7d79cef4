#include "tests/sim/campaign_seed.h"

#include "tests/sim/healthy_rest.h"
#include "tests/sim/reloads.h"
#include "tests/sim/tenants.h"

#define DRIFT_MAX_PPM 10000
#define HEAD_STAYS_DOWN_PERCENT 25
#define MESH_PERCENT 4
#define DRAGONFLY_PLUS_PERCENT 2
#define NEW_GROUP 20
#define USUAL_SETTINGS "sm_priority 5 sminfo_polling_timeout 1000"

/* The smallest on which up/down is not the best that `auto` finds. */
static void pick_mesh(struct world *rng, struct sim_options *options)
{
	static const struct topology meshes[] = {
		{ SHAPE_REGULAR, .mesh = MESH_HYPERX, .leaves = 3, .hosts = 1 },
		{ SHAPE_REGULAR, .mesh = MESH_DRAGONFLY, .leaves = 2, .hosts = 1 },
		{ SHAPE_REGULAR, .mesh = MESH_HYPERCUBE, .leaves = 3, .hosts = 1 },
	};

	options->topology = meshes[random_below(rng, G_N_ELEMENTS(meshes))];
	if (random_chance(rng, 60))
		options->settings = USUAL_SETTINGS " qos TRUE";
}

static struct sim_options pick_site(uint64_t seed)
{
	static const enum shape shapes[] = { SHAPE_TWO_LEVELS,	 SHAPE_TWO_LEVELS,
					     SHAPE_TWO_LEVELS,	 SHAPE_IRREGULAR,
					     SHAPE_IRREGULAR,	 SHAPE_ONE_SWITCH,
					     SHAPE_THREE_LEVELS, SHAPE_BACK_TO_BACK };
	struct world rng = { .random_state = mix64(~seed) };
	struct sim_options options = { .settings = USUAL_SETTINGS };
	struct topology *topology = &options.topology;

	topology->shape = shapes[random_below(&rng, G_N_ELEMENTS(shapes))];
	topology->leaves = random_between(&rng, 2, topology->shape == SHAPE_THREE_LEVELS ? 2 : 4);
	topology->spines = random_between(&rng, 1, 2);
	topology->hosts = topology->shape == SHAPE_ONE_SWITCH ? 5 : 2;
	topology->mixed = random_chance(&rng, 50);
	topology->without_spare_pkey = random_chance(&rng, 20) ? 20 : 0;
	options.moves_lid = random_chance(&rng, 50);
	options.has_verbs = random_chance(&rng, 50);
	if (random_chance(&rng, MESH_PERCENT))
		pick_mesh(&rng, &options);
	else if (random_chance(&rng, DRAGONFLY_PLUS_PERCENT))
		*topology = (struct topology){ SHAPE_DRAGONFLY_PLUS, .pods = 3, .leaves = 2,
					       .spines = random_between(&rng, 2, 3), .hosts = 1 };
	return options;
}

static void vary_settings(struct sim *sim, struct tally *tally)
{
	struct world *world = &sim->world;
	bool drifts = random_chance(world, 50);

	if (random_chance(world, 15)) {
		sim_configure(sim, "m_key", "0x1234");
		sim_configure(sim, "m_key_per_port", world->seed % 2 ? "TRUE" : "FALSE");
		sim_configure(sim, "m_key_protection_level", "2");
	}
	if (random_chance(world, 30))
		head_configure(&sim->heads[random_below(world, 2)], "sm_priority", "9");
	EACH_ITEM(struct device, device, sim->fabric->switches)
		device->model.refuses_mft_top = random_chance(world, 3);
	sim->ethernet.latency_us = 100 << random_below(world, 6);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		head->job_delay_max_us = MS(1) << random_below(world, 5);
		if (drifts)
			head->clock_drift_ppm =
				(int)random_below(world, 2 * DRIFT_MAX_PPM) - DRIFT_MAX_PPM;
	}
	tally->with_drift += drifts;
	tally->with_moving_lid += sim->options.moves_lid;
}

static void expect_quiet(struct sim *sim, const struct fault *fault, struct tally *tally)
{
	uint64_t outage_us = sim_expect_quiet(sim, fault->outage_max_us);
	uint64_t *longest_us = &tally->longest_outage_us[fault - faults];

	*longest_us = MAX(*longest_us, outage_us);
	if (fault->loses_no_query)
		sim_expect_no_query_lost(sim);
}

/* One fault on a healthy, busy pair: promises 2 and 3 hold through it, and through its repair. */
static void play_single_fault(struct sim *sim, struct tally *tally)
{
	sim_let_routes_even_out(sim);

	struct world *world = &sim->world;
	const struct fault *fault = fault_pick(world, true);
	struct head *victim = random_chance(world, 75) ? sim_master(sim) : sim_standby(sim);

	TRACE(world, TRACE_EVENTS, "==== one fault: %s, at %s", fault->name, victim->name);
	tally->alone[fault - faults]++;
	sim_watch(sim);
	sim_churn(sim, true);
	tenants_churn(sim, random_chance(world, 50));
	sim_run(sim, random_below(world, MS(100)));
	fault->inject(sim, victim);
	AWAIT(sim, !victim->failpoint.sends_left, SECONDS(10));
	expect_quiet(sim, fault, tally);
	AWAIT(sim, !head_is_stopping(victim), SECONDS(30));

	TRACE(world, TRACE_EVENTS, "==== its repair");
	sim_watch(sim);
	sim_churn(sim, true);
	sim_heal(sim);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

/* One or two, without which the rest stays connected. Returns how many. */
static unsigned sicken_devices(struct sim *sim)
{
	unsigned count = 0, wanted = random_between(&sim->world, 1, 2);

	for (unsigned tries = 0; tries < 8 && count < wanted; tries++) {
		struct device *device = fault_pick_device(sim);

		if (!device || device_is_sick(device))
			continue;
		device->sickness.is_mute = true;
		if (rest_is_whole(sim, NULL))
			device_set_sickness(device, fault_pick_sickness(&sim->world));
		else
			device->sickness.is_mute = false;
		count += device_is_sick(device);
	}
	return count;
}

/* An SMP whose directed route changes is sent again at once, with all its time. */
static uint64_t first_timeout_us(const struct device *device, uint64_t timeout_us)
{
	uint64_t due_us = device->first_harmed_us + timeout_us;

	return device->harmed_path_since_us < due_us
		       ? MAX(due_us, device->harmed_path_since_us + timeout_us)
		       : due_us;
}

/* An SMP that has yet to time out has shown the master nothing that it could pass on. */
static void crash_and_forget_pending_smps(struct head *master)
{
	uint64_t timeout_us = MS(master->config->transaction_timeout);

	EACH_ITEM(struct device, device, master->port->device->fabric->devices)
		if ((device->sickness.is_mute || device->sickness.drops_sets) &&
		    master->world->now_us < first_timeout_us(device, timeout_us))
			device->smps_harmed = 0;
	head_crash(master);
}

/* Promise 6, through four events in any order. */
static void play_sickness(struct sim *sim, struct tally *tally)
{
	struct world *world = &sim->world;

	TRACE(world, TRACE_EVENTS, "==== sick devices");
	if (!sicken_devices(sim))
		return;
	tally->with_sick_devices++;
	for (unsigned first = random_below(world, 4), event = first; event < first + 4; event++) {
		uint64_t extra_us = sick_switches_cost_us(sim);
		struct sim_port *cable = event % 4 == 0 ? rest_pick_cable(sim) : NULL;
		struct host *host = event % 4 == 1 ? rest_pick_host(sim) : NULL;

		if (cable)
			expect_repair(sim, cable, REPAIR_US + extra_us);
		else if (host)
			expect_reboot(sim, host, HOST_UP_US + extra_us);
		else if (event % 4 == 2)
			expect_new_group(sim, NEW_GROUP, NEW_GROUP_US + extra_us);
		else if (event % 4 == 3)
			head_start(expect_takeover(
				sim, crash_and_forget_pending_smps,
				CRASH_OUTAGE_US + (sim->options.moves_lid ? extra_us : 0)));
		expect_rest_served(sim, HOST_UP_US + extra_us);
		/* A takeover's sweep may make a head rejoin, and a pulled cable lose that join. */
		if (event % 4 == 3) {
			sim_run(sim, MS(100));
			expect_rest_served(sim, HOST_UP_US + extra_us);
		}
		sim_run(sim, random_below(world, MS(2) << random_below(world, 9)));
	}
	expect_sick_named(sim, SICK_ALARM_US + longest_backlog_us(sim));
	sim_heal(sim);
	sim_settle(sim);
}

static struct head *pick_victim(struct sim *sim)
{
	struct head *head = &sim->heads[random_below(&sim->world, 2)];

	if (head_is_master(sim_other(sim, head)) && random_chance(&sim->world, 30))
		return sim_other(sim, head);
	return head;
}

/*
 * NULL, or a head that is now down: by preference one that the faults have left so. The choice
 * takes nothing from the world's random numbers, so it alters no other seed's history.
 */
static struct head *leave_a_head_down(struct sim *sim)
{
	struct world rng = { .random_state = mix64(mix64(sim->world.seed)) };

	if (!random_chance(&rng, HEAD_STAYS_DOWN_PERCENT))
		return NULL;

	struct head *head = &sim->heads[random_below(&rng, 2)];

	if (head->process && !sim_other(sim, head)->process)
		return sim_other(sim, head);
	if (head->process)
		head_cut_power(head);
	return head;
}

static void heal_and_settle(struct sim *sim, const struct head *down)
{
	sim_heal_except(sim, down);
	AWAIT(sim, !head_is_stopping(&sim->heads[0]) && !head_is_stopping(&sim->heads[1]),
	      SECONDS(30));
	sim_heal_except(sim, down);
	sim_settle(sim);
	/* Hosts may be content while the last of the repairs are still to come. */
	sim_run(sim, SECONDS(1));
	sim_settle(sim);
}

/* Faults on top of each other. Only promises 1, 4 and 5 hold, and all must be well in the end. */
static void play_storm(struct sim *sim, struct tally *tally)
{
	struct world *world = &sim->world;

	TRACE(world, TRACE_EVENTS, "==== a storm");
	sim_churn(sim, true);
	tenants_churn(sim, random_chance(world, 40));
	for (uint64_t count = random_between(world, 2, 7); count; count--) {
		const struct fault *fault = fault_pick(world, false);

		tally->in_storms[fault - faults]++;
		fault->inject(sim, pick_victim(sim));
		sim_run(sim, random_below(world, MS(2) << random_below(world, 11)));
	}
	TRACE(world, TRACE_EVENTS, "==== the storm is over");

	const struct head *down = leave_a_head_down(sim);

	reloads_end(sim);
	if (down) {
		TRACE(world, TRACE_EVENTS, "==== %s stays down", down->name);
		heal_and_settle(sim, down);
		TRACE(world, TRACE_EVENTS, "==== %s returns", down->name);
	}
	heal_and_settle(sim, NULL);
}

static void add_up(const struct sim *sim, struct tally *tally)
{
	for (enum takeover_cause cause = 0; cause <= TAKEOVER_FOREIGN; cause++)
		for (unsigned quiet = 0; quiet < 2; quiet++)
			tally->takeovers[cause][quiet] += sim->takeovers[cause][quiet];
	tally->acknowledgements += sim->hosts->acknowledgements;
	tally->partition_changes += tenants_granted(sim);
	tally->simulated_us += sim->world.now_us;
	tally->lost += sim->fabric->counts.lost;
	tally->late += sim->fabric->counts.late;
	tally->repeated += sim->fabric->counts.repeated;
	tally->disk_failures += sim->heads[0].disk.failures + sim->heads[1].disk.failures;
}

uint64_t campaign_play_seed(uint64_t seed, unsigned trace_level, struct tally *tally)
{
	struct sim_options options = pick_site(seed);
	struct sim *sim = sim_new(&options, seed, trace_level);

	TRACE(&sim->world, TRACE_EVENTS, "==== %u switches, %u hosts%s", sim->fabric->switches->len,
	      sim->hosts->all->len, options.moves_lid ? ", master_sm_lid" : "");
	vary_settings(sim, tally);
	sim_bring_up(sim);
	if (random_chance(&sim->world, 60))
		play_single_fault(sim, tally);
	play_sickness(sim, tally);
	play_storm(sim, tally);
	/* The alarms take seconds to end, which would double the cost of every seed. */
	if (seed % 16 == 0)
		expect_recovery(sim);
	add_up(sim, tally);

	uint64_t history = sim->world.history;

	sim_free(sim);
	return history;
}
