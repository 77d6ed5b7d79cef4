/* The configuration in force is the pair's: how it changes, and what must not change it. */
#include "sm/model/config_chunks.h"
#include "sm/sm.h"
#include "tests/sim/scenario.h"

#include <string.h>

#define OPEN "Default=0x7fff, ipoib : ALL=full;\n"
#define RED OPEN "red=0x10 : ALL=full;\n"
#define BLUE OPEN "blue=0x11 : ALL=full;\n"

static void edit(struct sim *sim, struct head *head, const char *text)
{
	EXPECT(sim, !config_set_file(head->config, "partition_config_file", text));
	head_configure(head, "reassign_lids", "FALSE"); /* any line has it read its files */
}

static void edit_both(struct sim *sim, const char *text)
{
	edit(sim, &sim->heads[0], text);
	edit(sim, &sim->heads[1], text);
}

static bool hosts_have(struct sim *sim, uint16_t key)
{
	for (unsigned slot = 0; slot < PORT_PKEYS_MAX; slot++)
		if (sim_host(sim, 0)->port->pkeys[slot] == (key | PKEY_FULL))
			return true;
	return false;
}

/* Returns why not, or NULL. */
static const char *ask(struct sim *sim, enum config_source source, bool force)
{
	struct head *master = sim_master(sim);

	head_change_config(master, source, force);
	AWAIT(sim, !master->config_change.pending, SECONDS(5));
	return master->config_change.failure;
}

static void expect_refusal(struct sim *sim, enum config_source source, const char *words)
{
	const char *failure = ask(sim, source, false);

	EXPECT(sim, failure && strstr(failure, words));
}

static void let_time_pass(struct sim *sim)
{
	sim_run(sim, SECONDS(2));
	sim_settle(sim);
}

static void restart(struct sim *sim, struct head *head)
{
	head_stop(head);
	AWAIT(sim, !head->process, SECONDS(30));
	head_start(head);
	let_time_pass(sim);
}

static void bring_up_red(struct sim *sim)
{
	edit_both(sim, RED);
	sim_bring_up(sim);
	sim->may_stay_unready = true;
}

static void takeovers_keep_the_version(struct sim *sim)
{
	bring_up_red(sim);

	struct head *first = sim_master(sim), *second = sim_standby(sim);

	edit(sim, second, BLUE);
	restart(sim, second);
	EXPECT(sim, strstr(head_status(second).not_ready, "adds blue (0x0011); removes red"));
	EXPECT(sim, strstr(head_status(first).not_ready, "this head's files are in force"));
	sim_watch(sim);
	head_crash(first);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, hosts_have(sim, 0x10) && !hosts_have(sim, 0x11));

	/* From its disk too, with no twin to follow. */
	restart(sim, second);
	EXPECT(sim, hosts_have(sim, 0x10) && !hosts_have(sim, 0x11));
}

static void one_heads_files_apply_only_when_asked(struct sim *sim)
{
	bring_up_red(sim);
	edit(sim, sim_master(sim), BLUE);
	let_time_pass(sim);
	EXPECT(sim, !hosts_have(sim, 0x11));
	EXPECT(sim, !ask(sim, CONFIG_FROM_FILES, false));
	head_crash(sim_master(sim));
	let_time_pass(sim);
	EXPECT(sim, hosts_have(sim, 0x11) && !hosts_have(sim, 0x10));
}

static void restarts_in_turn_apply_an_edit(struct sim *sim)
{
	bring_up_red(sim);
	for (struct head *head = sim->heads + 1; head >= sim->heads; head--) {
		EXPECT(sim, !hosts_have(sim, 0x11));
		head_stop(head);
		AWAIT(sim, !head->process, SECONDS(30));
		edit(sim, head, BLUE);
		head_start(head);
		let_time_pass(sim);
	}
	EXPECT(sim, hosts_have(sim, 0x11) && !head_not_ready(sim_master(sim)));
}

static void single_sm_starts_with_its_files(struct sim *sim)
{
	struct head *head = &sim->heads[0];

	edit(sim, head, RED);
	head_start(head);
	let_time_pass(sim);
	head_crash(head);
	edit(sim, head, BLUE);
	head_configure(head, "lmc", "1");
	head_start(head);
	let_time_pass(sim);
	EXPECT(sim, hosts_have(sim, 0x11) && sim_host(sim, 0)->port->info.lmc == 1);
	EXPECT(sim, head_log_count(head, "became_master") == 2);
}

static void missing_file_opens_nothing(struct sim *sim)
{
	bring_up_red(sim);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		head->config->partition_config_file.is_missing = true;
		edit(sim, head, "");
	}
	expect_refusal(sim, CONFIG_FROM_FILES, "has gone missing");
	restart(sim, sim_standby(sim));
	restart(sim, sim_master(sim));
	EXPECT(sim, hosts_have(sim, 0x10) && head_alarm(sim_master(sim), "has gone missing"));
}

static void rollback_outlasts_restarts(struct sim *sim)
{
	bring_up_red(sim);
	expect_refusal(sim, CONFIG_FROM_BEFORE, "no version before");
	edit_both(sim, BLUE);
	let_time_pass(sim);
	EXPECT(sim, hosts_have(sim, 0x11));
	EXPECT(sim, !ask(sim, CONFIG_FROM_BEFORE, false));
	restart(sim, sim_standby(sim));
	restart(sim, sim_master(sim));
	EXPECT(sim, hosts_have(sim, 0x10) && !hosts_have(sim, 0x11));
	EXPECT(sim, !ask(sim, CONFIG_FROM_FILES, false));
	let_time_pass(sim);
	EXPECT(sim, hosts_have(sim, 0x11));

	const struct state *state = twin_state(head_twin(sim_master(sim)));

	EXPECT(sim, head_status(sim_master(sim)).config_version == 4);
	EXPECT(sim, state_config_version(state, 3) && !state_last_config_chunk(state, 2));
}

static void nothing_runs_before_it_is_committed(struct sim *sim)
{
	bring_up_red(sim);

	struct head *master = sim_master(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	edit(sim, master, BLUE);
	head_change_config(master, CONFIG_FROM_FILES, false);
	sim_run(sim, MS(200));
	EXPECT(sim, master->config_change.pending && !hosts_have(sim, 0x11));
	EXPECT(sim, head_status(master).config_version == 1);
}

/* The standby's worker has yet to load the version when the master dies. */
static void takeover_waits_for_no_worker(struct sim *sim)
{
	g_autofree char *comments = g_strnfill(1 << 20, '#');
	g_autofree char *rules = g_strconcat(BLUE, comments, NULL);

	bring_up_red(sim);

	struct head *standby = sim_standby(sim);

	standby->job_delay_max_us = SECONDS(3600);
	edit(sim, sim_master(sim), rules);
	EXPECT(sim, !ask(sim, CONFIG_FROM_FILES, false));
	EXPECT(sim, head_status(standby).config_version == 1);
	head_crash(sim_master(sim));
	AWAIT(sim, head_is_master(standby), SECONDS(1));
	EXPECT(sim, partitions_find(twin_config(head_twin(standby))->partitions, 0x11));
}

static void change_quietly(struct sim *sim, const char *option, const char *value)
{
	struct head *master = sim_master(sim);
	uint32_t version = head_status(master).config_version;

	sim_watch(sim);
	sim_churn(sim, true);
	sim_run(sim, random_below(&sim->world, MS(700)));
	sim_configure(sim, option, value);
	AWAIT(sim, head_status(master).config_version > version, SECONDS(1));
	sim_run(sim, SECONDS(1));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, sim_master(sim) == master);
}

static void fail_over_quietly(struct sim *sim, void (*fail)(struct head *head))
{
	sim_watch(sim);
	fail(sim_master(sim));
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	sim_heal(sim);
	sim_settle(sim);
}

static void dead_time_changes_on_a_running_pair(struct sim *sim)
{
	sim_bring_up(sim);
	sim_let_routes_even_out(sim);
	change_quietly(sim, "ha_dead_after_ms", "20000");
	change_quietly(sim, "ha_dead_after_ms", "100");
	EXPECT(sim, !head_log_count(&sim->heads[0], "stalled") &&
			    !head_log_count(&sim->heads[1], "stalled"));
	fail_over_quietly(sim, head_cut_power);
}

/* The standby, cut off, still takes over after the old dead time. So must the master count on it.
 */
static void longer_dead_time_is_not_trusted_alone(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	sim->may_stay_unready = true;
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_configure(master, "ha_dead_after_ms", "20000");
	EXPECT(sim, !ask(sim, CONFIG_FROM_FILES, false));
	sim_run(sim, SECONDS(3));

	const struct commit_barrier *barrier =
		subnet_barrier(sm_subnet(twin_sm(head_twin(master))));

	head_stall(master, NEVER);
	AWAIT(sim, head_is_master(sim_other(sim, master)), SECONDS(2));
	EXPECT(sim, !barrier_may_send(barrier, SEND_REPLY));
}

static void master_sm_lid_changes_on_a_running_pair(struct sim *sim)
{
	static const char *const lids[] = { "200", "190", "0" };

	sim_bring_up(sim);
	sim_let_routes_even_out(sim);
	for (size_t i = 0; i < G_N_ELEMENTS(lids); i++) {
		change_quietly(sim, "master_sm_lid", lids[i]);
		EXPECT(sim, (sim_host(sim, 0)->port->info.sm_lid >= 190) == (i < 2));
		fail_over_quietly(sim, head_crash);
	}
}

static void master_sm_lid_takes_no_hosts_lid_unforced(struct sim *sim)
{
	sim_bring_up(sim);

	uint16_t lid = sim_host(sim, 0)->port->info.lid;
	g_autofree char *text = g_strdup_printf("%u", lid);

	sim->may_stay_unready = true;
	head_configure(sim_master(sim), "master_sm_lid", text);
	expect_refusal(sim, CONFIG_FROM_FILES, "is a port's LID");
	EXPECT(sim, !ask(sim, CONFIG_FROM_FILES, true));
	let_time_pass(sim);
	EXPECT(sim,
	       sim_host(sim, 0)->port->info.lid != lid && sim_master(sim)->port->info.lid == lid);
}

/* The SA would take the master's own requests for the absent host's. */
static void master_sm_lid_takes_an_absent_hosts_lid(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *absent = sim_host(sim, 0)->port;
	uint16_t lid = absent->info.lid;
	g_autofree char *text = g_strdup_printf("%u", lid);

	device_set_power(absent->device, false);
	sim_settle(sim);
	sim_configure(sim, "master_sm_lid", text);
	AWAIT(sim, sim_master(sim)->port->info.lid == lid, SECONDS(5));
	sim_settle(sim);

	const struct endport *holder = state_endport_by_lid(head_state(sim_master(sim)), lid);

	EXPECT(sim, holder && holder->record.guid == sim_master(sim)->port->guid);
	device_set_power(absent->device, true);
	sim_settle(sim);
	EXPECT(sim, absent->info.state == PORT_ACTIVE && absent->info.lid != lid);
}

static void change_addresses(struct sim *sim, const char *option, const char *value)
{
	sim_bring_up(sim);
	for (struct head *head = sim->heads + 1; head >= sim->heads; head--) {
		head_stop(head);
		AWAIT(sim, !head->process, SECONDS(30));
		head_configure(head, option, value);
		head_start(head);
		sim_run(sim, SECONDS(3));
	}
	sim_settle_keeping_lids(sim);
	EXPECT(sim, head_alarm(sim_master(sim), "reload --force"));
	expect_refusal(sim, CONFIG_FROM_FILES, "new addresses");
	EXPECT(sim, !ask(sim, CONFIG_FROM_FILES, true));
	/* Half the time the master dies in the middle of it. */
	sim_run(sim, random_below(&sim->world, MS(1) << random_below(&sim->world, 6)));
	if (random_chance(&sim->world, 50))
		head_crash(sim_master(sim));
	let_time_pass(sim);
	EXPECT(sim, !head_alarm(sim_master(sim), "config_not_applied"));
}

static void lmc_needs_force(struct sim *sim)
{
	change_addresses(sim, "lmc", "2");
	EXPECT(sim, sim_host(sim, 0)->port->info.lmc == 2);
}

/* The SA knows a client by its LID, so two that have one even for a moment would be confused. */
static void new_lmc_gives_no_port_anothers_lid(struct sim *sim)
{
	g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);

	sim_bring_up(sim);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		g_hash_table_insert(holders, GUINT_TO_POINTER(port->info.lid), port);
	sim_configure(sim, "lmc", "1");
	let_time_pass(sim);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		for (unsigned lid = port->info.lid; lid < port->info.lid + 2U; lid++) {
			const struct sim_port *former =
				g_hash_table_lookup(holders, GUINT_TO_POINTER(lid));

			EXPECT(sim, !former || former == port);
		}
}

/* A port that the master cannot read may go on sending from it. */
static void new_lmc_takes_no_absent_ports_lid(struct sim *sim)
{
	g_autoptr(GPtrArray) absent = g_ptr_array_new();

	sim_bring_up(sim);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports)
		if (port->info.lid % 2 && !port->agent) {
			cable_set_plugged(port, false);
			g_ptr_array_add(absent, port);
		}
	sim_settle(sim);
	sim_configure(sim, "lmc", "1");
	let_time_pass(sim);
	EXPECT(sim, absent->len && sim_master(sim)->port->info.lmc == 1);
	EACH_ITEM(const struct sim_port, gone, absent)
		EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
			EXPECT(sim, port == gone || !port_has_lid(port, gone->last_lid));
	sim_heal(sim);
	sim_settle(sim);
}

/* Their terms come to have the same number, and neither has what the other granted. */
static void both_parts_of_a_split_reload(struct sim *sim)
{
	bring_up_red(sim);

	struct head *first = sim_master(sim), *second = sim_standby(sim);

	sim_split(sim);
	AWAIT(sim, sim_masters(sim) == 2, SECONDS(5));
	sim_settle(sim);
	head_configure(first, "master_sm_lid", "180");
	head_change_config(first, CONFIG_FROM_FILES, true);
	let_time_pass(sim);
	edit(sim, first, BLUE);
	head_change_config(first, CONFIG_FROM_FILES, true);
	let_time_pass(sim);
	head_configure(second, "master_sm_lid", "180");
	head_change_config(second, CONFIG_FROM_FILES, true);
	let_time_pass(sim);
	EXPECT(sim, head_status(first).config_version == 3);
	EXPECT(sim, head_status(second).config_version == 2);
	sim_heal(sim);
	sim_settle(sim);
}

static void prefix_needs_force(struct sim *sim)
{
	change_addresses(sim, "subnet_prefix", "0xfe80000000000009");
	EXPECT(sim, sim_host(sim, 0)->port->info.gid_prefix == 0xfe80000000000009);
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(takeovers_keep_the_version, USUAL),
	SCENARIO(one_heads_files_apply_only_when_asked, USUAL),
	SCENARIO(restarts_in_turn_apply_an_edit, USUAL),
	SCENARIO(single_sm_starts_with_its_files, .is_unpaired = true),
	SCENARIO(missing_file_opens_nothing, USUAL),
	SCENARIO(rollback_outlasts_restarts, USUAL),
	SCENARIO(nothing_runs_before_it_is_committed, USUAL),
	SCENARIO(takeover_waits_for_no_worker, USUAL),
	BOTH_WAYS(dead_time_changes_on_a_running_pair, USUAL),
	SCENARIO(longer_dead_time_is_not_trusted_alone, USUAL),
	SCENARIO(master_sm_lid_changes_on_a_running_pair, USUAL),
	SCENARIO(master_sm_lid_takes_no_hosts_lid_unforced, USUAL),
	SCENARIO(master_sm_lid_takes_an_absent_hosts_lid, USUAL),
	BOTH_WAYS(lmc_needs_force, USUAL),
	SCENARIO(new_lmc_gives_no_port_anothers_lid, USUAL),
	SCENARIO(new_lmc_takes_no_absent_ports_lid, USUAL),
	SCENARIO(both_parts_of_a_split_reload, USUAL),
	BOTH_WAYS(prefix_needs_force, USUAL),
};

SCENARIOS_MAIN(scenarios)
