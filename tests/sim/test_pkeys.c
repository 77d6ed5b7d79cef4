/* The partitions of the file: P_Key tables, their slots, enforcement, and the spare key. */
#include "sm/base/counter.h"
#include "sm/mad/rates.h"
#include "tests/sim/audit.h"
#include "tests/sim/scenario.h"

#include <string.h>

#define DEFAULT_RULE "Default=0x7fff, ipoib : ALL=full;\n"
#define SPARE_KEY 0x7ffe

static void set_partitions(struct sim *sim, const char *text)
{
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		g_autofree char *error =
			config_set_file(head->config, "partition_config_file", text);

		EXPECT(sim, !error);
	}
	sim_configure(sim, "reassign_lids", "FALSE"); /* any line makes the twins reload */
}

static void expect_enforced(struct sim *sim, const struct sim_port *host, uint16_t key,
			    bool is_member)
{
	const struct sim_port *facing = host->far;
	bool can_enforce = facing->device->model.enforcement_cap;

	EXPECT(sim, (slot_of(host, key) >= 0) == is_member);
	EXPECT(sim, facing->info.enforce_inbound == can_enforce &&
			    facing->info.enforce_outbound == can_enforce);
	EXPECT(sim, !can_enforce || (slot_of(facing, key) >= 0) == is_member);
}

static void partitions_are_enforced(struct sim *sim)
{
	struct sim_port *server = sim_host(sim, 0)->port, *client = sim_host(sim, -1)->port;
	g_autofree char *rules = g_strdup_printf(DEFAULT_RULE "store=0x10 : " GUID_FORMAT
							      "=full, " GUID_FORMAT "=limited;",
						 server->guid, client->guid);

	set_partitions(sim, rules);
	sim_bring_up(sim);
	crash_quietly(sim);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports) {
		expect_enforced(sim, port, 0x8010, port == server);
		expect_enforced(sim, port, 0x0010, port == client);
	}
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		EXPECT(sim, !isl->info.enforce_inbound && !isl->far->info.enforce_outbound);
}

static void expect_groups_to_have(struct sim *sim, uint8_t mtu, uint32_t qkey)
{
	EACH_ITEM(struct host, host, sim->hosts->all)
		EXPECT(sim, host->broadcast.mtu == mtu && host->broadcast.qkey == qkey);
	EACH_GROUP(group, twin_state(head_twin(sim_master(sim))))
		EXPECT(sim, group->record.retired || (group->record.attribute.mtu == mtu &&
						      group->record.attribute.qkey == qkey));
}

static void group_parameters_reach_the_hosts(struct sim *sim)
{
	sim_bring_up(sim);
	sim_churn(sim, true);
	set_partitions(sim, "Default=0x7fff, ipoib, mtu=5 : ALL=full;");
	sim_run(sim, SECONDS(1));
	sim_churn(sim, false);
	sim_settle(sim);
	expect_groups_to_have(sim, MTU_4096, 0x0b1b);

	set_partitions(sim, "Default=0x7fff, ipoib, Q_Key=7 : ALL=full;");
	sim_run(sim, random_between(&sim->world, 0, MS(5)));
	head_crash(sim_master(sim));
	sim_heal(sim);
	await_reload(sim);
	expect_groups_to_have(sim, MTU_2048, 7);

	head_crash(&sim->heads[0]);
	head_crash(&sim->heads[1]);
	set_partitions(sim, "Default=0x7fff, ipoib, mtu=3 : ALL=full;");
	sim_heal(sim);
	await_reload(sim);
	expect_groups_to_have(sim, 3, 0x0b1b);
	crash_quietly(sim);
}

static void keys_follow_their_host(struct sim *sim)
{
	struct sim_port *member = sim_host(sim, 0)->port, *outsider = sim_host(sim, -1)->port;
	struct sim_port *first = member->far, *second = outsider->far;
	g_autofree char *rules =
		g_strdup_printf(DEFAULT_RULE "store=0x10 : " GUID_FORMAT "=full;", member->guid);

	set_partitions(sim, rules);
	sim_bring_up(sim);
	cable_remove(member);
	cable_remove(outsider);
	cable_connect(member, second);
	cable_connect(outsider, first);
	sim_settle(sim);
	expect_enforced(sim, member, 0x8010, true);
	expect_enforced(sim, outsider, 0x8010, false);
}

static void enforcement_follows_a_reload(struct sim *sim)
{
	const struct sim_port *host = sim_host(sim, 0)->port;

	set_partitions(sim, DEFAULT_RULE "a=0x10 : ALL=full;");
	sim_bring_up(sim);
	EXPECT(sim, !host->far->info.enforce_inbound && !host->far->info.enforce_outbound);
	sim_watch(sim);
	sim_configure(sim, "part_enforce", "both");
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	expect_enforced(sim, host, 0x8010, true);
	sim_configure(sim, "part_enforce", "in");
	await_reload(sim);
	EXPECT(sim, host->far->info.enforce_inbound && !host->far->info.enforce_outbound);
}

static void slots_never_move(struct sim *sim)
{
	const struct sim_port *port = sim_host(sim, 0)->port;

	set_partitions(sim, DEFAULT_RULE "a=0x10 : ALL=full; b=0x20 : ALL=full;"
					 "c=0x30, indx0 : ALL=full;");
	sim_bring_up(sim);

	int kept = slot_of(port, 0x8020), standard = slot_of(port, 0xffff);

	EXPECT(sim, slot_of(port, 0x8030) == 0 && kept > 0);
	set_partitions(sim, DEFAULT_RULE "x=0x1 : ALL=full; y=0x2 : ALL=full; b=0x20 : ALL=full;"
					 "c=0x30, indx0 : ALL=full;");
	await_reload(sim);
	EXPECT(sim, slot_of(port, 0x8010) < 0 && slot_of(port, 0x8001) > 0);
	crash_quietly(sim);
	EXPECT(sim, slot_of(port, 0x8030) == 0 && slot_of(port, 0x8020) == kept &&
			    slot_of(port, 0xffff) == standard);

	/* A fresh table would be in another order. */
	device_set_power(port->device, false);
	device_set_power(port->device, true);
	sim_settle(sim);
	EXPECT(sim, slot_of(port, 0x8030) == 0 && slot_of(port, 0x8020) == kept &&
			    slot_of(port, 0xffff) == standard);
}

static void freed_slots_outlive_their_master(struct sim *sim)
{
	const struct sim_port *port = sim_host(sim, 0)->port;

	set_partitions(sim, DEFAULT_RULE "a=0x11 : ALL=full; b=0x12 : ALL=full;");
	sim_bring_up(sim);

	int first = slot_of(port, 0x8011), second = slot_of(port, 0x8012);

	set_partitions(sim, DEFAULT_RULE "b=0x12 : ALL=full; c=0x13 : ALL=full;");
	await_reload(sim);
	EXPECT(sim, !port->pkeys[first] && slot_of(port, 0x8013) > 0);
	crash_quietly(sim);
	set_partitions(sim, DEFAULT_RULE "d=0x1 : ALL=full; a=0x11 : ALL=full;");
	await_reload(sim);
	EXPECT(sim, slot_of(port, 0x8011) == first && !port->pkeys[second]);

	/* Now only the store knows. */
	struct head *master = sim_master(sim);

	sim_run(sim, SECONDS(5));
	head_crash(master);
	set_partitions(sim, DEFAULT_RULE "e=0x2 : ALL=full; b=0x12 : ALL=full;");
	head_start(master);
	AWAIT(sim, head_alarm(master, "twinsmctl reload applies them"), SECONDS(5));
	head_change_config(master, CONFIG_FROM_FILES, false);
	await_reload(sim);
	EXPECT(sim, slot_of(port, 0x8012) == second && !port->pkeys[first]);
}

static unsigned count_spare_keys(const struct sim *sim)
{
	unsigned count = 0;

	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		count += slot_of(port, SPARE_KEY) >= 0;
	return count;
}

static void spare_key_stays_a_moment(struct sim *sim)
{
	head_crash(busy_master(sim));
	AWAIT(sim, count_spare_keys(sim) == sim->fabric->adapter_ports->len, SECONDS(1));
	sim_run(sim, MS(800)); /* the takeover's audit comes meanwhile */
	EXPECT(sim, count_spare_keys(sim) == sim->fabric->adapter_ports->len);
	AWAIT(sim, !count_spare_keys(sim), SECONDS(1));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void spare_key_of_a_dead_master_goes(struct sim *sim)
{
	struct head *first = busy_master(sim);

	head_crash(first);
	AWAIT(sim, count_spare_keys(sim), SECONDS(1));
	sim_run(sim, MS(100));
	head_crash(sim_other(sim, first));
	head_start(first);
	AWAIT(sim, !count_spare_keys(sim), SECONDS(10));
}

static void stuck_spare_key_holds_nothing_up(struct sim *sim)
{
	const struct sim_port *port = sim_host(sim, 0)->port;

	head_crash(busy_master(sim));
	AWAIT(sim, slot_of(port, SPARE_KEY) > 0, SECONDS(1));
	port->device->sickness.refuses_pkeys = true;
	sim_run(sim, SECONDS(2));
	sim_configure(sim, "subnet_timeout", "15");
	AWAIT(sim, port->info.subnet_timeout == 15, SECONDS(5));
	port->device->sickness.refuses_pkeys = false;
	AWAIT(sim, slot_of(port, SPARE_KEY) < 0, SECONDS(10));
}

/* The default partition, and so many more for one port. */
static void set_teams(struct sim *sim, const struct sim_port *port, unsigned count,
		      const char *membership)
{
	g_autoptr(GString) rules = g_string_new(DEFAULT_RULE);

	for (unsigned key = 1; key <= count; key++)
		g_string_append_printf(rules, "team%u=%u : " GUID_FORMAT "=%s;\n", key, key,
				       port->guid, membership);
	set_partitions(sim, rules->str);
}

static void expect_lack_of_slots(struct sim *sim, const struct sim_port *port, bool is_lacking)
{
	sim_run(sim, SECONDS(2));
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		const char *why = head_status(head).not_ready;

		EXPECT(sim, is_lacking ? why && strstr(why, port->device->name) : !why);
		EXPECT(sim, !head_alarm(head, "no_spare_pkey_slot") == !is_lacking);
	}
}

static void full_table_is_not_called_quiet(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;
	bool needs_slot = !sim->options.moves_lid;

	sim_bring_up(sim);
	set_teams(sim, port, PORT_PKEYS_MAX - 2, "full");
	expect_lack_of_slots(sim, port, needs_slot);
	device_set_power(port->device, false);
	expect_lack_of_slots(sim, port, false);
	device_set_power(port->device, true);
	expect_lack_of_slots(sim, port, needs_slot);

	struct head *old = sim_master(sim), *next = sim_other(sim, old);
	unsigned told = port->times_told;

	head_crash(old);
	sim_settle(sim);
	EXPECT(sim, port->times_told == told + needs_slot);
	EXPECT(sim, head_status(next).last_takeover.quiet == !needs_slot);
	EXPECT(sim, head_log_count(next, "no host need reregister") == !needs_slot);
	EXPECT(sim, head_log_count(next, "so it is told to reregister") == needs_slot);
	head_start(old);
	set_teams(sim, port, 1, "full");
	expect_lack_of_slots(sim, port, false);
}

/* The one empty slot ends a block, but not the table. */
static void last_spare_slot_is_found(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	port->device->model.partition_cap = PKEY_BLOCK_SIZE + 1;
	set_teams(sim, port, PKEY_BLOCK_SIZE - 2, "full");
	sim_bring_up(sim);
	expect_lack_of_slots(sim, port, false);
	crash_quietly(sim);
}

static void refused_spare_key_is_not_called_quiet(struct sim *sim)
{
	struct head *old = busy_master(sim), *next = sim_other(sim, old);

	sim_host(sim, 0)->port->device->sickness.refuses_pkeys = true;
	head_crash(old);
	sim_settle(sim);
	EXPECT(sim, !head_status(next).last_takeover.quiet);
	EXPECT(sim, head_log_count(next, "not quiet after all") == 1);
}

static void expect_overflow(struct sim *sim, const struct sim_port *port, bool overflows)
{
	const struct sim_port *facing = port->far;

	await_reload(sim);

	const char *alarm = head_alarm(sim_master(sim), "partitions_not_enforced");

	EXPECT(sim, overflows ? alarm && strstr(alarm, port->device->name) : !alarm);
	EXPECT(sim, facing->info.enforce_inbound == !overflows &&
			    facing->info.enforce_outbound == !overflows);
	for (unsigned slot = 0; slot < PORT_PKEYS_MAX && !overflows; slot++)
		EXPECT(sim,
		       !port->pkeys[slot] || slot_of(facing, port->pkeys[slot] | PKEY_FULL) >= 0);
	expect_enforced(sim, sim_host(sim, -1)->port, 0xffff, true);
}

static void switch_port_enforces_all_keys_or_none(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	set_teams(sim, port, PKEY_BLOCK_SIZE, "full");
	sim_bring_up(sim);
	expect_overflow(sim, port, true);
	set_teams(sim, port, PKEY_BLOCK_SIZE - 1, "full");
	expect_overflow(sim, port, false);
	set_teams(sim, port, PKEY_BLOCK_SIZE + 8, "full");
	expect_overflow(sim, port, true);
	crash_quietly(sim);
	expect_overflow(sim, port, true);
	device_set_power(port->device, false);
	AWAIT(sim, !head_alarm(sim_master(sim), "partitions_not_enforced"), SECONDS(5));
}

static void both_keys_take_one_slot_of_a_switch(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	set_teams(sim, port, 20, "both");
	sim_bring_up(sim);
	EXPECT(sim, slot_of(port, 0x0001) > 0 && slot_of(port, 0x8001) > 0);
	expect_overflow(sim, port, false);
}

static void late_standby_overflows_its_switch_port(struct sim *sim)
{
	g_autoptr(GString) rules = g_string_new(DEFAULT_RULE);
	const struct sim_port *facing = sim->heads[1].port->far;

	for (unsigned key = 1; key <= PKEY_BLOCK_SIZE; key++)
		g_string_append_printf(rules, "team%u=%u : SELF=full;\n", key, key);
	set_partitions(sim, rules->str);
	head_configure(&sim->heads[0], "sm_priority", "15");
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_start(&sim->heads[0]);
	sim_run(sim, SECONDS(1));
	head_start(&sim->heads[1]);
	sim_run(sim, SECONDS(4));
	EXPECT(sim, facing->info.enforce_inbound);
	ethernet_set(&sim->ethernet, ETHERNET_UP);
	AWAIT(sim, slot_of(facing->far, 0x8001) > 0, SECONDS(1));
	AWAIT(sim, !facing->info.enforce_inbound, MS(50)); /* sooner than any audit */
}

static void another_masters_slots_are_kept(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	head_start(&sim->heads[0]);
	sim_settle(sim);
	head_crash(&sim->heads[0]);
	port->pkeys[40] = 0x8010;
	port->pkeys[41] = 0x8099;
	set_partitions(sim, DEFAULT_RULE "a=0x10 : ALL=full;");
	sim_configure(sim, "force_first_start", "TRUE");
	head_start(&sim->heads[1]);
	sim_settle(sim);
	EXPECT(sim, slot_of(port, 0x8010) == 40 && slot_of(port, 0x8099) < 0);
}

static void takeover_ends_a_change_of_partitions(struct sim *sim)
{
	set_partitions(sim, DEFAULT_RULE "a=0x10 : ALL=full;");
	sim_bring_up(sim);
	head_arm_failpoint(sim_master(sim), random_between(&sim->world, 50, 400), FAILURE_CRASH, 0);
	set_partitions(sim, DEFAULT_RULE "b=0x20 : ALL=full;");
	AWAIT(sim, !sim->heads[0].process || !sim->heads[1].process, SECONDS(10));
	await_reload(sim);
	EACH_ITEM(struct sim_port, port, sim->fabric->adapter_ports) {
		expect_enforced(sim, port, 0x8010, false);
		expect_enforced(sim, port, 0x8020, true);
	}
}

static void small_table_keeps_the_default_key(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 0)->port;

	port->device->model.partition_cap = 2;
	set_partitions(sim, DEFAULT_RULE "a=0x1 : ALL_CAS=full; b=0x2 : ALL_CAS=full;");
	sim_bring_up(sim);
	EXPECT(sim, head_log_count(sim_master(sim), "has room for 2 P_Keys, so 1 are left out"));
	set_partitions(sim, DEFAULT_RULE "b=0x2 : ALL_CAS=full; a=0x3 : ALL_CAS=full;"
					 "c=0x1 : ALL_CAS=full;");
	await_reload(sim);
	EXPECT(sim, port->pkeys[0] == 0xffff && port->pkeys[1] == 0x8001);
}

/* Linux caches the SL beside the master's LID. */
static void hosts_are_made_to_read_a_new_sm_sl(struct sim *sim)
{
	struct head *master = busy_master(sim);
	const struct runtime *runtime = head_runtime(master);

	EXPECT(sim, !counter_value(runtime, "hosts_refreshed"));
	sim_configure(sim, "sm_sl", "1");
	await_reload(sim);
	EXPECT(sim, counter_value(runtime, "hosts_refreshed") >= sim->hosts->all->len);
	AWAIT(sim, !count_spare_keys(sim), SECONDS(2));
	EXPECT(sim, !sim_disturbance(sim));
}

#define MIXED .topology.mixed = true

static const struct scenario scenarios[] = {
	BOTH_WAYS(partitions_are_enforced, MIXED),
	SCENARIO(keys_follow_their_host, USUAL),
	BOTH_WAYS(group_parameters_reach_the_hosts, USUAL),
	SCENARIO(enforcement_follows_a_reload, .settings = "part_enforce off"),
	BOTH_WAYS(slots_never_move, MIXED),
	BOTH_WAYS(freed_slots_outlive_their_master, MIXED),
	SCENARIO(spare_key_stays_a_moment, MIXED),
	SCENARIO(spare_key_of_a_dead_master_goes, USUAL),
	SCENARIO(stuck_spare_key_holds_nothing_up, USUAL),
	BOTH_WAYS(full_table_is_not_called_quiet, USUAL),
	SCENARIO(last_spare_slot_is_found, USUAL),
	SCENARIO(refused_spare_key_is_not_called_quiet, USUAL),
	BOTH_WAYS(switch_port_enforces_all_keys_or_none, USUAL),
	SCENARIO(both_keys_take_one_slot_of_a_switch, .settings = "allow_both_pkeys TRUE"),
	SCENARIO(late_standby_overflows_its_switch_port, USUAL),
	SCENARIO(another_masters_slots_are_kept, .is_unpaired = true),
	SCENARIO(takeover_ends_a_change_of_partitions, USUAL),
	SCENARIO(hosts_are_made_to_read_a_new_sm_sl, USUAL),
	SCENARIO(small_table_keeps_the_default_key, USUAL),
};

SCENARIOS_MAIN(scenarios)
