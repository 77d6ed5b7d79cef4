/* An M_Key for each port. Settling checks that every port holds the key that it should. */
#include "replication/frame.h"
#include "sm/model/m_keys.h"
#include "tests/sim/scenario.h"

#define SEED 0x1234
#define SHARED_KEY(level) "m_key 0x1234 m_key_protection_level " #level
#define OWN_KEYS(level) SHARED_KEY(level) " m_key_per_port TRUE"

/* Every port that has a GUID. NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_END_PORT(port, sim)                                                                   \
	EACH_ITEM(struct device, device, (sim)->fabric->devices)                                   \
		for (struct sim_port *port = device->ports;                                        \
		     port <= &device->ports[device->port_count]; port++)                           \
			if (port->guid && (port->far || !port->number))
/* NOLINTEND(bugprone-macro-parentheses) */

static void expect_no_violation_since(struct sim *sim, uint64_t before)
{
	EXPECT(sim, sim->fabric->counts.m_key_violations == before);
}

static void expect_keys_to_differ(struct sim *sim)
{
	g_autoptr(GHashTable) keys = guid_table_new(NULL);

	EACH_END_PORT(port, sim)
	EXPECT(sim, port->info.m_key && port->info.m_key != SEED &&
			    g_hash_table_add(keys, &port->info.m_key));
}

static void crash_both(struct sim *sim)
{
	head_crash(&sim->heads[0]);
	head_crash(&sim->heads[1]);
}

static bool fail_on_seed(const struct packet *packet)
{
	if (packet->header.mgmt_class == CLASS_SMP_DIRECTED && packet->header.hop_count &&
	    bytes_load(packet->bytes + MAD_HEADER_SIZE, 8) == SEED)
		world_fail(packet->from->device->fabric->world, "m_key itself has left a head");
	return false;
}

static void takeovers_are_quiet_and_violate_no_key(struct sim *sim)
{
	struct head *master = busy_master(sim);
	uint64_t violations = sim->fabric->counts.m_key_violations;

	expect_keys_to_differ(sim);
	head_crash(master);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	sim_heal(sim);
	sim_settle(sim);
	master = sim_master(sim);
	sim_watch(sim);
	head_stall(master, NEVER);
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	sim_heal(sim);
	sim_settle(sim);
	expect_no_violation_since(sim, violations);
}

static void cold_start_finds_every_port(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	uint64_t violations = sim->fabric->counts.m_key_violations;

	crash_both(sim);
	sim_heal(sim);
	sim_settle_keeping_lids(sim);
	expect_no_violation_since(sim, violations);
}

static void no_key_is_given_before_it_is_stored(struct sim *sim)
{
	struct head *head = &sim->heads[0];

	head->disk.latency_us = MS(300);
	head_start(head);
	AWAIT(sim, sim_switch(sim, 0)->ports->info.m_key, SECONDS(5));
	head_cut_power(head);
	head_start(head);
	sim_settle(sim);
}

static void failing_disk_holds_up_no_key(struct sim *sim)
{
	sim->heads[0].disk.is_failing = true;
	head_start(&sim->heads[0]);
	AWAIT(sim, sim_host(sim, 0)->port->info.state == PORT_ACTIVE, SECONDS(2));
}

static void standby_with_an_empty_store_joins(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim), *standby = sim_standby(sim);

	head_crash(standby);
	disk_erase(&standby->disk);
	head_start(standby);
	sim_settle(sim);
	EXPECT(sim, sim_master(sim) == master);
	sim_watch(sim);
	head_crash(master);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static struct sim_port *spare_port(struct sim_port *host)
{
	struct device *leaf = host->far->device;

	return &leaf->ports[leaf->port_count];
}

static void move_cable(struct sim_port *port, struct sim_port *to)
{
	cable_remove(port);
	cable_connect(port, to);
}

static void moved_hosts_are_found(struct sim *sim)
{
	struct sim_port *one = sim_host(sim, 0)->port, *other = sim_host(sim, -1)->port;

	sim->fabric->loses = fail_on_seed;
	sim_bring_up(sim);
	cables_swap(one, other);
	sim_settle_keeping_lids(sim);
	move_cable(one, spare_port(other));
	sim_settle_keeping_lids(sim);
}

static void cables_move_while_no_twin_runs(struct sim *sim)
{
	struct sim_port *one = sim_host(sim, 0)->port, *other = sim_host(sim, -1)->port;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	crash_both(sim);
	cables_swap(one, other);
	move_cable(sim->heads[0].port, spare_port(one));
	sim_heal(sim);
	sim_settle_keeping_lids(sim);
}

static void cables_between_switches_are_added_and_swapped(struct sim *sim)
{
	GPtrArray *isls = sim->fabric->isls;

	sim_bring_up(sim);
	cable_connect(spare_port(sim_host(sim, 0)->port), spare_port(sim_host(sim, -1)->port));
	AWAIT(sim, spare_port(sim_host(sim, 0)->port)->info.state == PORT_ACTIVE, SECONDS(30));
	cables_swap(isls->pdata[0], isls->pdata[isls->len - 1]);
	sim_settle_keeping_lids(sim);
}

static uint64_t switch_keys_at_hosts;

static bool count_switch_keys(const struct packet *packet)
{
	uint64_t key = bytes_load(packet->bytes + MAD_HEADER_SIZE, 8);

	if (packet->header.mgmt_class != CLASS_SMP_DIRECTED || !packet->to ||
	    !packet->to->device->sickness.is_mute)
		return false;
	EACH_ITEM(struct device, device, packet->to->device->fabric->switches)
		switch_keys_at_hosts += key == device->ports->info.m_key;
	return false;
}

static void hosts_that_move_back_are_sent_no_switch_key(struct sim *sim)
{
	struct sim_port *hosts[] = { sim_host(sim, 0)->port, sim_host(sim, -1)->port };
	struct sim_port *places[] = { hosts[0]->far, hosts[1]->far };

	sim_bring_up(sim);
	for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
		struct sim_port *spare = spare_port(hosts[i]);

		cable_remove(hosts[i]);
		cable_connect(hosts[i], spare);
	}
	sim_settle(sim);
	sim->fabric->loses = count_switch_keys;
	for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
		device_set_sickness(hosts[i]->device, (struct sickness){ .is_mute = true });
		cable_remove(hosts[i]);
		cable_connect(hosts[i], places[i]);
	}
	sim_run(sim, SECONDS(60));
	EXPECT(sim, !switch_keys_at_hosts);
}

static void no_former_place_outlasts_the_option(struct sim *sim)
{
	struct sim_port *host = sim_host(sim, 0)->port, *spare = spare_port(host);

	sim_bring_up(sim);
	cable_remove(host);
	cable_connect(host, spare);
	sim_settle(sim);
	sim_configure(sim, "m_key_per_port", "FALSE");
	await_reload(sim);
	EXPECT(sim, !g_tree_nnodes(masters_state(sim)->neighbors));
}

static void silent_hosts_are_sent_no_switch_key(struct sim *sim)
{
	sim_bring_up(sim);
	sim->fabric->loses = count_switch_keys;
	for (int index = -1; index <= 0; index++) {
		struct sim_port *port = sim_host(sim, index)->port;

		device_set_sickness(port->device, (struct sickness){ .is_mute = true });
		link_reset(port);
	}
	sim_run(sim, SECONDS(60));
	EXPECT(sim, !switch_keys_at_hosts);
}

static void replaced_adapter_gets_its_own_key(struct sim *sim)
{
	struct sim_port *old = sim_host(sim, 0)->port, *new = sim_host(sim, -1)->port;
	struct sim_port *place = old->far;

	cable_remove(new);
	sim_bring_up(sim);
	cable_remove(old);
	cable_connect(new, place);
	sim_settle(sim);
	expect_keys_to_differ(sim);
}

static const char *const changes[][2] = {
	{ "m_key_per_port", "TRUE" },  { "m_key", "0x5678" }, { "m_key_per_port", "FALSE" },
	{ "m_key_per_port", "TRUE" },  { "m_key", "0" },      { "m_key", "0x9abc" },
	{ "m_key_per_port", "FALSE" },
};

static void reloads_change_the_keys_quietly(struct sim *sim)
{
	struct head *master = busy_master(sim);

	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		sim_configure(sim, changes[i][0], changes[i][1]);
		await_reload(sim);
	}
	EXPECT(sim, sim_master(sim) == master && !sim_disturbance(sim));

	/* Or a twin of an earlier release could not be current again. */
	EXPECT(sim, !g_tree_nnodes(twin_state(head_twin(master))->neighbors));
}

static void takeover_ends_each_change(struct sim *sim)
{
	sim_bring_up(sim);
	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
		head_arm_failpoint(sim_master(sim), random_between(&sim->world, 50, 600),
				   FAILURE_CRASH, 0);
		sim_configure(sim, changes[i][0], changes[i][1]);
		AWAIT(sim, !sim->heads[0].process || !sim->heads[1].process, SECONDS(30));
		await_reload(sim);
		sim_heal(sim);
		sim_settle(sim);
	}
}

static bool is_port_info_from_a_host(const struct packet *packet)
{
	return packet->header.mgmt_class == CLASS_SMP_DIRECTED && packet->from->host &&
	       !packet->from->agent && packet->header.attribute == SMP_PORT_INFO;
}

/* The hosts take a key, and the master never hears so before it is to give them another. */
static void change_overtakes_an_unconfirmed_one(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	sim_bring_up(sim);

	uint64_t first = port->info.m_key;

	sim_configure(sim, "m_key", "0x5678");
	while (port->info.m_key == first)
		world_step(&sim->world);
	head_crash(sim_master(sim));
	sim->fabric->loses = is_port_info_from_a_host;
	sim_run(sim, SECONDS(1));
	sim_configure(sim, "m_key", "0x9abc");
	sim_run(sim, SECONDS(5));
	sim->fabric->loses = NULL;
	await_reload(sim);
}

static void host_misses_several_changes(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	sim_bring_up(sim);
	cable_set_plugged(port, false);
	for (size_t i = 1; i < G_N_ELEMENTS(changes); i++) {
		sim_configure(sim, changes[i][0], changes[i][1]);
		await_reload(sim);
	}
	cable_set_plugged(port, true);
	sim_settle(sim);
	EXPECT(sim, !g_tree_nnodes(masters_state(sim)->neighbors));
}

static void seed_changes_between_runs(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	crash_both(sim);
	sim_configure(sim, "m_key", "0x5678");
	sim_heal(sim);
	sim_settle(sim);
}

static void port_keyed_by_the_other_master_is_found(struct sim *sim)
{
	struct sim_port *late[] = { sim_host(sim, 0)->port, sim_host(sim, -1)->port };

	for (size_t i = 0; i < G_N_ELEMENTS(late); i++)
		cable_set_plugged(late[i], false);
	sim_bring_up(sim);
	sim_split(sim);
	for (size_t i = 0; i < G_N_ELEMENTS(late); i++)
		cable_set_plugged(late[i], true);
	AWAIT(sim, late[0]->info.state == PORT_ACTIVE && late[1]->info.state == PORT_ACTIVE,
	      SECONDS(30));
	sim_heal(sim);
	sim_settle(sim);
}

/* Leaves the fabric as another manager would: with keys that follow no rule, and its two files. */
static void run_other_manager(struct sim *sim, bool has_own_keys)
{
	g_autoptr(GString) keys = g_string_new(NULL);

	sim_bring_up(sim);
	crash_both(sim);
	EACH_END_PORT(port, sim)
	{
		port->info.m_key = has_own_keys ? mix64(port->guid) : SEED;
		g_string_append_printf(keys, GUID_FORMAT " " GUID_FORMAT "\n\n", port->guid,
				       port->info.m_key);
	}
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		disk_erase(&head->disk);
		if (!has_own_keys)
			continue;
		EXPECT(sim, !config_set_file(head->config, "guid2mkey_file", keys->str));
		head_import_neighbors(head);
	}
}

static void imported_keys_are_replaced(struct sim *sim)
{
	run_other_manager(sim, true);
	head_start(&sim->heads[0]);
	sim_settle_keeping_lids(sim);
	sim_run(sim, SECONDS(1));

	/* The files are still there, and now out of date. */
	uint64_t violations = sim->fabric->counts.m_key_violations;

	head_crash(&sim->heads[0]);
	head_start(&sim->heads[0]);
	sim_settle_keeping_lids(sim);
	expect_no_violation_since(sim, violations);
	sim_heal(sim);
	sim_settle(sim);
}

static void shared_key_is_replaced_with_no_files(struct sim *sim)
{
	run_other_manager(sim, false);
	sim_heal(sim);
	sim_settle_keeping_lids(sim);
	expect_keys_to_differ(sim);
}

static void lease_rescues_a_lost_store(struct sim *sim)
{
	sim_bring_up(sim);
	crash_both(sim);
	disk_erase(&sim->heads[0].disk);
	head_start(&sim->heads[0]);
	sim_run(sim, SECONDS(60));
	sim_settle_keeping_lids(sim);
}

static void older_twin_keeps_the_option_out_of_force(struct sim *sim)
{
	struct head *head = &sim->heads[0];
	Pb__Hello hello = {
		MESSAGE(hello),	     1, 1, "older", sim->heads[1].port->guid, .incarnation = 1,
		.dead_after_ms = 300
	};
	Pb__Frame frame = { MESSAGE(frame), .body_case = PB__FRAME__BODY_HELLO, .hello = &hello };
	uint8_t bytes[128];

	head_start(head);
	twin_link_opened(head_twin(head));
	twin_receive_frame(head_twin(head), bytes, pb__frame__pack(&frame, bytes));
	twin_link_closed(head_twin(head));
	AWAIT(sim, sim_host(sim, 0)->port->info.state == PORT_ACTIVE, SECONDS(10));
	EXPECT(sim, head_alarm(head, "m_key_per_port is not in force"));
	EACH_END_PORT(port, sim)
	EXPECT(sim, port->info.m_key == SEED);

	head_start(&sim->heads[1]);
	sim_run(sim, SECONDS(1));
	sim_configure(sim, "m_key", "0x5678");
	await_reload(sim);
	expect_keys_to_differ(sim);
	EXPECT(sim, !head_alarm(head, "m_key_per_port"));
}

static void neighbors_file_rescues_a_lost_store(struct sim *sim)
{
	sim_bring_up(sim);
	crash_both(sim);
	disk_erase(&sim->heads[0].disk);
	head_import_neighbors(&sim->heads[0]);
	head_start(&sim->heads[0]);
	sim_settle_keeping_lids(sim);
}

/* It knows only its own island, and its snapshot must not cost the standby the rest. */
static void master_with_an_empty_store_learns_the_standbys_keys(struct sim *sim)
{
	struct head *head = &sim->heads[0];
	struct sim_port *port = head->port;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	crash_both(sim);
	head_cut_power(head);
	disk_erase(&head->disk);
	head_start(head);
	AWAIT(sim, head_is_master(head), SECONDS(10));
	EXPECT(sim, port->info.state != PORT_ACTIVE);
	head_start(&sim->heads[1]);
	sim_settle(sim);
}

#define AT_LEVEL(level, function, keys)                                                            \
	{                                                                                          \
#function "/" #level, function, { .settings = keys(level) }, (level) == 2          \
	}
#define AT_EACH_LEVEL(function, keys)                                                              \
	AT_LEVEL(0, function, keys), AT_LEVEL(1, function, keys), AT_LEVEL(2, function, keys)

static const struct scenario scenarios[] = {
	AT_EACH_LEVEL(takeovers_are_quiet_and_violate_no_key, OWN_KEYS),
	AT_EACH_LEVEL(cold_start_finds_every_port, OWN_KEYS),
	SCENARIO(no_key_is_given_before_it_is_stored, .is_unpaired = true, .settings = OWN_KEYS(2)),
	SCENARIO(failing_disk_holds_up_no_key, .is_unpaired = true, .settings = OWN_KEYS(2)),
	AT_LEVEL(2, standby_with_an_empty_store_joins, OWN_KEYS),
	AT_EACH_LEVEL(moved_hosts_are_found, OWN_KEYS),
	AT_LEVEL(2, cables_move_while_no_twin_runs, OWN_KEYS),
	AT_LEVEL(2, cables_between_switches_are_added_and_swapped, OWN_KEYS),
	SCENARIO(hosts_that_move_back_are_sent_no_switch_key, .settings = OWN_KEYS(2)),
	SCENARIO(no_former_place_outlasts_the_option, .settings = OWN_KEYS(2)),
	SCENARIO(silent_hosts_are_sent_no_switch_key, .settings = OWN_KEYS(2)),
	AT_LEVEL(2, replaced_adapter_gets_its_own_key, OWN_KEYS),
	AT_EACH_LEVEL(reloads_change_the_keys_quietly, SHARED_KEY),
	AT_EACH_LEVEL(takeover_ends_each_change, SHARED_KEY),
	AT_EACH_LEVEL(host_misses_several_changes, OWN_KEYS),
	AT_EACH_LEVEL(seed_changes_between_runs, OWN_KEYS),
	AT_LEVEL(2, port_keyed_by_the_other_master_is_found, OWN_KEYS),
	AT_EACH_LEVEL(imported_keys_are_replaced, OWN_KEYS),
	{ "imported_keys_give_way_to_one", imported_keys_are_replaced,
	  .options.settings = SHARED_KEY(2) },
	AT_EACH_LEVEL(shared_key_is_replaced_with_no_files, OWN_KEYS),
	SCENARIO(older_twin_keeps_the_option_out_of_force, .settings = OWN_KEYS(2)),
	AT_EACH_LEVEL(neighbors_file_rescues_a_lost_store, OWN_KEYS),
	AT_LEVEL(2, master_with_an_empty_store_learns_the_standbys_keys, OWN_KEYS),
	AT_EACH_LEVEL(change_overtakes_an_unconfirmed_one, OWN_KEYS),
	SCENARIO(lease_rescues_a_lost_store, .settings = OWN_KEYS(2) " m_key_lease_period 5"),
};

SCENARIOS_MAIN(scenarios)
