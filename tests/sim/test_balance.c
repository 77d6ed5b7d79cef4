/* The balance of routes on the fabrics of real sites, and the alarms about it. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"

#include <string.h>

enum {
	LEAVES = 6,
	SPINES = 4,
	HOSTS = LEAVES * SPINES,
};

#define TREE .topology = { SHAPE_TWO_LEVELS, .leaves = LEAVES, .spines = SPINES, .hosts = SPINES }
#define MESH .topology = { SHAPE_IRREGULAR, .leaves = 10, .spines = 8, .hosts = 4 }

static void add_route(GHashTable *loads, const struct sim_port *from, const struct sim_port *to)
{
	for (const struct device *at = from->far->device; at != to->far->device;) {
		const struct sim_port *out = &at->ports[switch_route(at, to->info.lid)];
		unsigned load = GPOINTER_TO_UINT(g_hash_table_lookup(loads, out));

		g_hash_table_insert(loads, (void *)out, GUINT_TO_POINTER(load + 1));
		at = out->far->device;
	}
}

/* The most routes between hosts on one link between switches. Every host must be up. */
static unsigned heaviest_link(struct sim *sim)
{
	g_autoptr(GHashTable) loads = g_hash_table_new(NULL, NULL);
	unsigned heaviest = 0;

	EACH_ITEM(const struct sim_port, from, sim->fabric->adapter_ports)
		EACH_ITEM(const struct sim_port, to, sim->fabric->adapter_ports)
			add_route(loads, from, to);
	EACH_ITEM(const struct sim_port, isl, sim->fabric->isls) {
		heaviest = MAX(heaviest, GPOINTER_TO_UINT(g_hash_table_lookup(loads, isl)));
		heaviest = MAX(heaviest, GPOINTER_TO_UINT(g_hash_table_lookup(loads, isl->far)));
	}
	return heaviest;
}

static void aggregation_nodes_are_no_hosts(struct sim *sim)
{
	sim_bring_up(sim);
	EXPECT(sim, heaviest_link(sim) == HOSTS - SPINES);
	EXPECT(sim, !head_alarm_count(sim_master(sim)));
	EXPECT(sim, head_log_count(sim_master(sim), "SUBNET UP: 10 switches and 24 hosts"));
}

static void set_power(struct sim *sim, unsigned percent, bool on)
{
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		if (port != sim->heads[0].port && port != sim->heads[1].port &&
		    random_chance(&sim->world, percent))
			device_set_power(port->device, on);
}

static void switch_on_in_waves(struct sim *sim)
{
	set_power(sim, 100, false);
	sim_bring_up(sim);
	for (unsigned percent = 20; percent <= 100; percent += 20) {
		set_power(sim, percent, true);
		sim_settle(sim);
	}
	sim_run(sim, SECONDS(3));
	sim_settle(sim);
}

static void the_order_of_power_on_does_not_matter(struct sim *sim)
{
	switch_on_in_waves(sim);

	unsigned heaviest = heaviest_link(sim);

	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_REROUTE, "the test asks");
	sim_run(sim, SECONDS(1));
	EXPECT(sim, 10 * heaviest <= 11 * heaviest_link(sim));
}

static unsigned count_evenings_out(struct sim *sim)
{
	return head_log_count(&sim->heads[0], "more hosts have come up") +
	       head_log_count(&sim->heads[1], "more hosts have come up");
}

/* A repair leaves routes less even than fresh ones, which is still no reason to move them. */
static void reboots_and_takeovers_even_out_nothing(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned pulls = 0; pulls < 3; pulls++) {
		cable_set_plugged(random_item(&sim->world, sim->fabric->isls), false);
		sim_settle(sim);
	}
	for (unsigned round = 0; round < 2; round++) {
		set_power(sim, 20, false);
		sim_settle(sim);
		set_power(sim, 100, true);
		sim_settle(sim);
		sim_run(sim, SECONDS(3));
		head_hand_over(sim_master(sim));
		sim_run(sim, SECONDS(3));
		sim_settle(sim);
	}
	EXPECT(sim, !count_evenings_out(sim));
}

static void set_file(struct sim *sim, const char *option, const GString *text, const char *engine)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(sim->heads); i++)
		EXPECT(sim, !config_set_file(sim->heads[i].config, option, text->str));
	sim_configure(sim, "routing_engine", engine);
}

static void list_roots(struct sim *sim, unsigned count)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned spine = 0; spine < count; spine++)
		g_string_append_printf(text, GUID_FORMAT "\n",
				       sim_switch(sim, LEAVES + spine)->guid);
	set_file(sim, "root_guid_file", text, "updn");
}

static void expect_alarm_across_a_takeover(struct sim *sim, const char *alarm, const char *words)
{
	struct head *master = sim_master(sim), *standby = sim_standby(sim);

	AWAIT(sim, head_alarm(master, alarm), SECONDS(3));
	EXPECT(sim, strstr(head_alarm(master, alarm), words));
	head_crash(master);
	AWAIT(sim, head_alarm(standby, alarm), SECONDS(3));
}

static void an_unlisted_root_is_named_until_it_is_listed(struct sim *sim)
{
	list_roots(sim, SPINES - 1);
	sim_bring_up(sim);
	EXPECT(sim, heaviest_link(sim) == HOSTS - SPINES);
	expect_alarm_across_a_takeover(sim, "unlisted_root", "switch9");
	list_roots(sim, SPINES);
	AWAIT(sim, !head_alarm(sim_master(sim), "unlisted_root"), SECONDS(1));
}

static void a_file_that_crowds_one_spine_raises_an_alarm(struct sim *sim)
{
	g_autoptr(GString) text = g_string_new(NULL);

	sim_bring_up(sim);
	EACH_ITEM(const struct device, at, sim->fabric->switches) {

		g_string_append_printf(text,
				       "Unicast lids [0x0-0x40] of switch Lid %u guid " GUID_FORMAT
				       " ('%s'):\n",
				       at->ports->info.lid, at->guid, at->name);
		EACH_ITEM(const struct sim_port, host, sim->fabric->adapter_ports)
			g_string_append_printf(text, "0x%04x %u\n", host->info.lid,
					       at->index < LEAVES && at != host->far->device
						       ? 1
						       : switch_route(at, host->info.lid));
	}
	set_file(sim, "lfts_file", text, "file");
	expect_alarm_across_a_takeover(sim, "uneven_routes", "carries 80 routes");
	sim_configure(sim, "routing_engine", "auto");
	AWAIT(sim, !head_alarm(sim_master(sim), "uneven_routes"), SECONDS(1));
}

static enum agent_state agent_of(struct sim *sim, const struct device *device)
{
	return state_node(masters_state(sim), device->guid)->ports->agent;
}

/* It has missed one SMP, and so is planned around just when its cable returns. */
static void rebalance_beside_a_suspect_spine(struct sim *sim, bool master_crashes)
{
	sim_bring_up(sim);

	struct device *spine = sim_switch(sim, LEAVES);
	struct sim_port *cable = &spine->ports[1];

	cable_set_plugged(cable, false);
	sim_settle(sim);
	cable_set_plugged(cable, true);
	while (cable->info.state != PORT_ACTIVE)
		world_step(&sim->world);
	device_set_sickness(spine, (struct sickness){ .is_mute = true });
	AWAIT(sim, agent_of(sim, spine) == AGENT_SUSPECT, SECONDS(1));
	sim_run(sim, MS(20));
	if (master_crashes) {
		AWAIT(sim, !masters_state(sim)->subnet.needs_rebalance, SECONDS(2));
		sim_run(sim, MS(5));
		head_crash(sim_master(sim));
	}
	sim_heal(sim);
	sim_run(sim, SECONDS(3));
	sim_settle(sim);
	EXPECT(sim, !head_log_count(sim_master(sim), "no answer from"));
	EXPECT(sim, heaviest_link(sim) == HOSTS - SPINES);
}

static void a_spine_is_suspect_during_a_rebalance(struct sim *sim)
{
	rebalance_beside_a_suspect_spine(sim, false);
}

static void a_takeover_follows_a_rebalance_beside_a_suspect_spine(struct sim *sim)
{
	rebalance_beside_a_suspect_spine(sim, true);
}

/* One at a time, so that there are never more of them than before. */
static void reboot_hosts(struct sim *sim)
{
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports) {
		if (port == sim->heads[0].port || port == sim->heads[1].port)
			continue;
		device_set_power(port->device, false);
		sim_run(sim, SECONDS(2));
		device_set_power(port->device, true);
		sim_run(sim, SECONDS(4));
	}
}

static void hosts_reboot_beside_a_slow_spine(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_sickness(sim_switch(sim, LEAVES), (struct sickness){ .delay_us = MS(100) });
	AWAIT(sim, head_alarm(sim_master(sim), "slow_agent"), SECONDS(120));
	reboot_hosts(sim);
	EXPECT(sim, 10 * heaviest_link(sim) <= 11 * (HOSTS - 1));
}

static const struct scenario scenarios[] = {
	SCENARIO(hosts_reboot_beside_a_slow_spine, TREE),
	SCENARIO(a_spine_is_suspect_during_a_rebalance, TREE),
	SCENARIO(a_takeover_follows_a_rebalance_beside_a_suspect_spine, TREE),
	SCENARIO(aggregation_nodes_are_no_hosts,
		 .topology = { SHAPE_TWO_LEVELS, .leaves = LEAVES, .spines = SPINES,
			       .hosts = SPINES, .has_aggregation_nodes = true },
		 .settings = "routing_engine ftree"),
	{ "waves_in_a_tree", the_order_of_power_on_does_not_matter, { TREE }, false },
	{ "waves_in_a_mesh", the_order_of_power_on_does_not_matter, { MESH }, false },
	{ "waves_in_a_dragonfly_plus",
	  the_order_of_power_on_does_not_matter,
	  { .topology = { SHAPE_DRAGONFLY_PLUS, .pods = 5, .leaves = 3, .spines = 3 } },
	  false },
	{ "reboots_in_a_tree", reboots_and_takeovers_even_out_nothing, { TREE }, false },
	SCENARIO(an_unlisted_root_is_named_until_it_is_listed, TREE),
	SCENARIO(a_file_that_crowds_one_spine_raises_an_alarm, TREE),
};

SCENARIOS_MAIN(scenarios)
