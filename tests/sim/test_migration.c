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

/* Both heads get a binding file with these two entries. */
static void bind_lids(struct sim *sim, const struct sim_port *first, unsigned first_lid,
		      const struct sim_port *second, unsigned second_lid)
{
	g_autoptr(GString) file = g_string_new(NULL);
	unsigned more = (1U << sim->heads[0].config->lmc) - 1;

	guid2lid_print(&(struct lid_range){ first->guid, first_lid, first_lid + more }, file);
	guid2lid_print(&(struct lid_range){ second->guid, second_lid, second_lid + more }, file);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		head->config->honor_guid2lid_file = true;
		EXPECT(sim, !config_set_file(head->config, "guid2lid_file", file->str));
		head_configure(head, "honor_guid2lid_file", "TRUE"); /* and so reload */
	}
}

/* One host gets a free LID, and another that of a third, which the file does not list. */
static void a_binding_file_beats_the_store_and_live_lids(struct sim *sim)
{
	const struct sim_port *a = sim_host(sim, 0)->port, *b = sim_host(sim, 1)->port;
	const struct sim_port *c = sim_host(sim, 2)->port;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(2));

	uint16_t taken = c->info.lid;

	head_crash(&sim->heads[0]);
	head_crash(&sim->heads[1]);
	bind_lids(sim, a, 4 * CACHED_LID, b, taken);
	restart_both(sim);
	EXPECT(sim, a->info.lid == 4 * CACHED_LID && b->info.lid == taken);
	EXPECT(sim, c->info.lid && c->info.lid != taken);
}

static void a_reload_swaps_lids_and_a_takeover_keeps_them(struct sim *sim)
{
	const struct sim_port *a = sim_host(sim, 0)->port, *b = sim_host(sim, 1)->port;

	sim_bring_up(sim);

	uint16_t of_a = a->info.lid, of_b = b->info.lid;

	bind_lids(sim, a, of_b, b, of_a);
	sim_run(sim, SECONDS(2));
	sim_settle(sim);
	EXPECT(sim, a->info.lid == of_b && b->info.lid == of_a);
	head_crash(sim_master(sim));
	sim_run(sim, SECONDS(2));
	sim_settle(sim);
	EXPECT(sim, a->info.lid == of_b && b->info.lid == of_a);
}

static void the_masters_own_lid_waits_for_its_twin(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim), *standby = &sim->heads[master == sim->heads];
	uint16_t lid = master->port->info.lid;

	bind_lids(sim, master->port, CACHED_LID, standby->port, CACHED_LID + 1);
	sim_run(sim, SECONDS(2));
	sim_settle(sim);
	EXPECT(sim, sim_master(sim) == master && master->port->info.lid == lid);
	EXPECT(sim, standby->port->info.lid == CACHED_LID + 1);
	EXPECT(sim, head_log_count(master, "does not get LID 100"));
	head_crash(master);
	sim_run(sim, SECONDS(2));
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, master->port->info.lid == CACHED_LID);
}

static const struct scenario scenarios[] = {
	SCENARIO(first_start_imports, USUAL),
	{ "first_start_imports_with_lmc", first_start_imports, { .settings = "lmc 2" }, false },
	SCENARIO(ranges_of_another_lmc_are_passed_over, USUAL),
	SCENARIO(later_starts_do_not_import, USUAL),
	SCENARIO(live_lids_beat_the_file, USUAL),
	BOTH_WAYS(a_binding_file_beats_the_store_and_live_lids, USUAL),
	{ "a_binding_file_with_lmc",
	  a_binding_file_beats_the_store_and_live_lids,
	  { .settings = "lmc 2" },
	  false },
	BOTH_WAYS(a_reload_swaps_lids_and_a_takeover_keeps_them, USUAL),
	BOTH_WAYS(the_masters_own_lid_waits_for_its_twin, USUAL),
};

SCENARIOS_MAIN(scenarios)
