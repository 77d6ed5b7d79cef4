/* Taking over the LIDs in OpenSM's guid2lid file. */
#include "tests/sim/scenario.h"

enum {
	CACHED_LID = 100,
};

/* Gives the host's port, and a port that is absent, the ranges from `first` on. */
static void cache_lids(struct sim *sim, const struct host *host, unsigned first, unsigned count)
{
	g_autoptr(GString) file = g_string_new(NULL);

	guid2lid_print(&(struct lid_range){ host->port->guid, first, first + count - 1 }, file);
	guid2lid_print(&(struct lid_range){ 0xab5e27, count, 2 * count - 1 }, file);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		EXPECT(sim, !config_set_file(head->config, "guid2lid_file", file->str));
}

static void restart_both(struct sim *sim)
{
	head_crash(&sim->heads[0]);
	head_crash(&sim->heads[1]);
	sim_heal(sim);
	sim_settle(sim);
}

static void first_start_imports(struct sim *sim)
{
	const struct host *host = sim_host(sim, 0);
	unsigned count = 1U << sim->heads[0].config->lmc;

	cache_lids(sim, host, CACHED_LID, count);
	sim_bring_up(sim);
	EXPECT(sim, host->port->info.lid == CACHED_LID);
	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, !port_has_lid(port, count));
}

static void ranges_of_another_lmc_are_passed_over(struct sim *sim)
{
	cache_lids(sim, sim_host(sim, 0), CACHED_LID, 4);
	sim_bring_up(sim);
	EXPECT(sim, sim_host(sim, 0)->port->info.lid != CACHED_LID);
	EXPECT(sim, head_log_count(sim_master(sim), "0 of the 2 ports"));
}

static void later_starts_do_not_import(struct sim *sim)
{
	const struct host *host = sim_host(sim, 0);

	sim_bring_up(sim);
	sim_run(sim, SECONDS(2));

	uint16_t lid = host->port->info.lid;

	cache_lids(sim, host, CACHED_LID, 1);
	device_set_power(host->port->device, false);
	restart_both(sim);
	EXPECT(sim, host->port->info.lid == lid);
}

static void live_lids_beat_the_file(struct sim *sim)
{
	const struct host *host = sim_host(sim, 0);

	sim_bring_up(sim);
	cache_lids(sim, host, CACHED_LID, 1);

	uint64_t changes = sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE];

	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		head_crash(head);
		disk_erase(&head->disk);
	}
	restart_both(sim);
	EXPECT(sim, head_log_count(sim_master(sim), "2 of the 2 ports"));
	EXPECT(sim, host->port->info.lid != CACHED_LID);
	EXPECT(sim, sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE] == changes);
}

static const struct scenario scenarios[] = {
	SCENARIO(first_start_imports, USUAL),
	{ "first_start_imports_with_lmc", first_start_imports, { .settings = "lmc 2" }, false },
	SCENARIO(ranges_of_another_lmc_are_passed_over, USUAL),
	SCENARIO(later_starts_do_not_import, USUAL),
	SCENARIO(live_lids_beat_the_file, USUAL),
};

SCENARIOS_MAIN(scenarios)
