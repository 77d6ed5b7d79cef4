/* The history has each port that came or went, once, whatever the log makes of it. */
#include "tests/sim/scenario.h"

#include <string.h>

static unsigned count(const GString *history, const char *text)
{
	unsigned found = 0;

	for (const char *at = history->str; (at = strstr(at, text)); at++)
		found++;
	return found;
}

static void first_start_and_restart(struct sim *sim)
{
	g_autoptr(GString) history = g_string_new(NULL);
	struct head *head = &sim->heads[0];

	head->history = history;
	head_start(head);
	sim_settle(sim);
	EXPECT(sim, count(history, "link_up: ") ==
			    sim->fabric->isls->len + sim->fabric->adapter_ports->len);
	EXPECT(sim, !head_log_count(head, "link_up") && !count(history, "link_down: "));
	head_crash(head);
	g_string_truncate(history, 0);
	head_start(head);
	sim_settle(sim);
	EXPECT(sim, !count(history, "link_up: ") && !count(history, "host_up: "));
	head->history = NULL;
}

static void links_of_a_dead_spine(struct sim *sim)
{
	g_autoptr(GString) history = g_string_new(NULL);

	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	master->history = history;
	device_set_power(sim_switch(sim, 4), false);
	sim_settle(sim);
	EXPECT(sim, count(history, "link_down: ") == 4 && count(history, "switch_down: ") == 1);
	device_set_power(sim_switch(sim, 4), true);
	sim_settle(sim);
	EXPECT(sim, count(history, "link_up: ") == 4 && count(history, "switch_up: ") == 1);
	EXPECT(sim, !head_log_count(master, "link_down") && head_log_count(master, "link_up") < 4);
	master->history = NULL;
}

static void more_hosts_than_the_log_takes(struct sim *sim)
{
	g_autoptr(GString) history = g_string_new(NULL);
	const int hosts = 150;

	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	master->history = history;
	for (int is_on = 0; is_on <= 1; is_on++) {
		for (int i = 0; i < hosts; i++)
			device_set_power(sim_host(sim, i)->port->device, is_on);
		sim_settle(sim);
		EXPECT(sim, count(history, is_on ? "host_up: " : "host_down: ") == (unsigned)hosts);
	}
	EXPECT(sim, head_log_count(master, "host_down") < (unsigned)hosts);
	master->history = NULL;
}

static const struct scenario scenarios[] = {
	SCENARIO(first_start_and_restart, USUAL, .is_unpaired = true),
	SCENARIO(links_of_a_dead_spine, USUAL),
	SCENARIO(more_hosts_than_the_log_takes,
		 .topology = { SHAPE_TWO_LEVELS, .leaves = 8, .hosts = 20 }),
};

SCENARIOS_MAIN(scenarios)
