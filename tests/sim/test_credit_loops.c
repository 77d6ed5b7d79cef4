/* Credit loops while tables are being rewritten. */
#include "sm/base/counter.h"
#include "tests/sim/audit.h"
#include "tests/sim/drains.h"
#include "tests/sim/healthy_rest.h"
#include "tests/sim/meshes.h"
#include "tests/sim/scenario.h"

/* The only one in this process. */
static struct sim *watched;
static char *first_loop;

static uint64_t count_warnings(struct sim *sim)
{
	return counter_value(head_runtime(sim_master(sim)), "unordered_reroutes");
}

static void note_loop(G_GNUC_UNUSED struct device *device, G_GNUC_UNUSED unsigned block)
{
	if (!first_loop)
		first_loop = audit_credit_loops(sim_master(watched)->port, false);
}

/* Returns the count of warnings so far. */
static uint64_t watch_writes(struct sim *sim)
{
	watched = sim;
	sim->fabric->inspects = note_loop;
	return count_warnings(sim);
}

static void expect_no_loop_unannounced(struct sim *sim, uint64_t warnings_before)
{
	sim_settle(sim);
	if (first_loop && count_warnings(sim) == warnings_before)
		world_fail(&sim->world, "while routes are written, %s", first_loop);
	g_clear_pointer(&first_loop, g_free);
}

static void no_loop_comes_unannounced(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned round = 0; round < 8; round++) {
		uint64_t warnings = watch_writes(sim);

		if (round % 4 < 3)
			cable_set_plugged(rest_pick_cable(sim), false);
		else
			sim_mend_cables(sim);
		expect_no_loop_unannounced(sim, warnings);
	}
}

static void one_cable_needs_no_warning(struct sim *sim)
{
	sim_bring_up(sim);

	uint64_t warnings = watch_writes(sim);

	EACH_ITEM(struct sim_port, cable, sim->fabric->isls) {
		cable_set_plugged(cable, false);
		sim_settle(sim);
		sim_mend_cables(sim);
		sim_settle(sim);
	}
	EXPECT(sim, count_warnings(sim) == warnings && !first_loop);
}

static void a_drain_empties_any_cable(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned round = 0; round < 4; round++) {
		const struct sim_port *cable = random_item(&sim->world, sim->fabric->isls);
		uint64_t warnings = watch_writes(sim);

		EXPECT(sim, !drains_set(sim, cable, true) && !drains_is_crossed(sim, cable));
		expect_no_loop_unannounced(sim, warnings);
		warnings = watch_writes(sim);
		EXPECT(sim, !drains_set(sim, cable, false));
		expect_no_loop_unannounced(sim, warnings);
	}
}

static const struct scenario scenarios[] = {
	{ "mixtures_in_a_tree", no_loop_comes_unannounced, { TALL_TREE }, false },
	{ "mixtures_in_a_torus", no_loop_comes_unannounced, { TORUS }, false },
	{ "mixtures_in_a_torus_on_two_vls", no_loop_comes_unannounced, { TORUS, QOS }, true },
	{ "mixtures_in_a_hyperx", no_loop_comes_unannounced, { HYPERX }, false },
	{ "mixtures_in_a_dragonfly", no_loop_comes_unannounced, { DRAGONFLY }, false },
	{ "mixtures_in_a_dragonfly_on_two_vls",
	  no_loop_comes_unannounced,
	  { DRAGONFLY, QOS },
	  false },
	{ "mixtures_in_a_dragonfly_plus", no_loop_comes_unannounced, { DRAGONFLY_PLUS }, false },
	{ "one_cable_of_a_tree", one_cable_needs_no_warning, { TREE }, false },
	{ "one_cable_of_a_tall_tree", one_cable_needs_no_warning, { TALL_TREE }, false },
	SCENARIO(a_drain_empties_any_cable, TORUS, QOS),
};

SCENARIOS_MAIN(scenarios)
