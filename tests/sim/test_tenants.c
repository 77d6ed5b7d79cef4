/* Partitions made at run time. */
#include "sm/program/port_writer.h"
#include "sm/sm.h"
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"
#include "tests/sim/tenants.h"

#include <string.h>

#define PKEY FIRST_TENANT_PKEY
#define KEY (PKEY | PKEY_FULL)
#define SPARE_KEY 0x7ffe
#define JOIN_COMPONENTS 0x10003 /* MGID, PortGID and JoinState */

static GArray *only(const struct sim_port *port, bool index0)
{
	GArray *members = g_array_new(FALSE, FALSE, sizeof(struct partition_member));
	struct partition_member member = { port->guid, MEMBER_FULL, index0 };

	return g_array_append_val(members, member);
}

static enum edit_outcome edit(struct sim *sim, enum edit_verb verb, uint16_t pkey,
			      const struct sim_port *port, bool index0)
{
	g_autoptr(GArray) members = only(port, index0);
	struct partition_edit edit =
		PARTITION_EDIT(.verb = verb, .pkey = pkey, .may_create = true, .members = members);

	tenants_ask(sim, sim_master(sim), &edit);
	return tenants_await(sim);
}

static void a_change_touches_only_its_own_ports(struct sim *sim)
{
	const struct sim_port *member = sim_host(sim, 0)->port, *other = sim_host(sim, 1)->port;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(2));

	struct sm *sm = twin_sm(head_twin(sim_master(sim)));
	uint64_t sweeps = sm_sweep_stats(sm).finished, events = other->pkey_events;

	sim_watch(sim);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY, member, false));
	AWAIT(sim, slot_of(member, KEY) > 0 && slot_of(member->far, KEY) >= 0, MS(10));
	EXPECT(sim, broadcast_group(sim) && broadcast_group(sim)->record.permanent);
	EXPECT(sim, !edit(sim, EDIT_REMOVE, PKEY, member, false));
	AWAIT(sim, slot_of(member, KEY) < 0 && slot_of(member->far, KEY) < 0, MS(10));
	EXPECT(sim, !broadcast_group(sim) && !state_partition(masters_state(sim), PKEY));
	EXPECT(sim, sm_sweep_stats(sm).finished == sweeps && other->pkey_events == events);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void the_answer_waits_for_the_standby(struct sim *sim)
{
	const struct sim_port *member = sim_host(sim, 0)->port;
	g_autoptr(GArray) members = only(member, false);
	struct partition_edit add = PARTITION_EDIT(.verb = EDIT_ADD, .pkey = PKEY,
						   .may_create = true, .members = members);

	sim_bring_up(sim);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	for (unsigned tries = 0; tries < 2; tries++) {
		tenants_ask(sim, sim_master(sim), &add);
		sim_run(sim, MS(100));
	}
	EXPECT(sim, !tenants_granted(sim) && slot_of(member->far, KEY) < 0);
	EXPECT(sim, !tenants_await(sim));
	sim_heal(sim);
	sim_settle(sim);
}

static void a_sweep_writes_no_change_that_the_standby_lacks(struct sim *sim)
{
	const struct sim_port *member = sim_host(sim, 0)->port;
	g_autoptr(GArray) members = only(member, false);
	struct partition_edit add = PARTITION_EDIT(.verb = EDIT_ADD, .pkey = PKEY,
						   .may_create = true, .members = members);

	sim_bring_up(sim);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	tenants_ask(sim, sim_master(sim), &add);
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_AUDIT, "the scenario asks");
	sim_run(sim, MS(200));
	EXPECT(sim, slot_of(member, KEY) < 0 && slot_of(member->far, KEY) < 0);
	EXPECT(sim, !tenants_await(sim));
	sim_heal(sim);
	sim_settle(sim);
}

static void a_change_does_not_wait_for_the_hosts_to_be_moved(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *standby = sim_standby(sim);

	head_crash(sim_master(sim));
	AWAIT(sim, twin_sm(head_twin(standby)), SECONDS(1));

	const struct port_writer *writer = sm_port_writer(twin_sm(head_twin(standby)));

	AWAIT(sim, port_writer_has_pending(writer, PORT_OP_PKEY_EVENT), SECONDS(1));

	const struct sim_port *member = sim_host(sim, 0)->port;

	while (edit(sim, EDIT_ADD, PKEY, member, false))
		sim_run(sim, MS(1));
	AWAIT(sim, slot_of(member, KEY) > 0 && slot_of(member->far, KEY) >= 0, SECONDS(1));

	unsigned unmoved = 0;

	for (int i = 0; i < 100; i++) {
		const struct port *port =
			state_port_by_guid(masters_state(sim), sim_host(sim, i)->port->guid);

		unmoved += !!(port_writer_pending_ops(writer, port) & PORT_OP_PKEY_EVENT);
	}
	EXPECT(sim, unmoved > 50);
	sim_heal(sim);
	sim_settle(sim);
}

static void a_grant_outlives_the_master(struct sim *sim)
{
	const struct sim_port *member = sim_host(sim, 0)->port;

	sim_bring_up(sim);
	sim_watch(sim);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY, member, false));
	head_crash(sim_master(sim));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, slot_of(member, KEY) > 0);
}

/* The other twin may be master by then, and never have had the change. */
static void a_master_that_steps_down_during_the_wait_for_its_disk_grants_nothing(struct sim *sim)
{
	g_autoptr(GArray) members = only(sim_host(sim, 0)->port, false);
	struct partition_edit edit = PARTITION_EDIT(.verb = EDIT_ADD, .pkey = PKEY,
						    .may_create = true, .members = members);

	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, SECONDS(2));
	master->disk.latency_us = SECONDS(1);
	tenants_ask(sim, master, &edit);
	AWAIT(sim, slot_of(sim_host(sim, 0)->port, KEY) > 0, MS(100));
	cable_set_plugged(master->port, false);
	EXPECT(sim, tenants_await(sim) == EDIT_TRY_AGAIN);
}

/* The other starts from an old store and finds no master. It may write nothing for a lease. */
static void a_twin_that_has_served_nobody_yields(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(3));

	struct head *master = sim_master(sim), *other = sim_standby(sim);

	head_crash(other);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY, sim_host(sim, 0)->port, false));
	head_stall(master, NEVER);
	head_start(other);
	AWAIT(sim, head_is_master(other), SECONDS(2));
	head_resume(master);
	sim_settle(sim);
	EXPECT(sim, sim_master(sim) == master && broadcast_group(sim));
}

static void only_index0_moves_a_live_key(struct sim *sim)
{
	const struct sim_port *member = sim_host(sim, 0)->port, *other = sim_host(sim, 1)->port;

	sim_bring_up(sim);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY, other, false));
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY + 1, member, false));
	sim_settle(sim);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY, member, true));
	sim_settle(sim);
	EXPECT(sim, slot_of(member, KEY) == 0 && slot_of(member, KEY + 1) == 1);
	EXPECT(sim, slot_of(member, 0xffff) == 2 && slot_of(other, 0xffff) == 0);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY + 2, member, true));
	sim_settle(sim);
	EXPECT(sim, slot_of(member, KEY + 2) == 0 && slot_of(member, KEY) == 3);
	EXPECT(sim, !edit(sim, EDIT_DELETE, PKEY + 2, member, false));
	sim_settle(sim);
	EXPECT(sim, !member->pkeys[0] && slot_of(member, KEY) == 3 && slot_of(member, 0xffff) == 2);
}

static void keep_status(void *status, const struct answer *answer)
{
	*(int *)status = answer ? answer->status : INT_MAX;
}

static bool joins(struct sim *sim, struct host *host)
{
	struct host_request request = { METHOD_SET, ASK_MEMBER, .components = JOIN_COMPONENTS };
	struct sa_member_record record = { .mgid = broadcast_mgid,
					   .port_gid = { host->port->info.gid_prefix,
							 host->port->guid },
					   .join_state = 1 };
	int status = -1;

	wire_encode(&sa_member_record_layout, &record, request.record);
	query_start(host, &request, 1, SECONDS(1), keep_status, &status);
	AWAIT(sim, status >= 0, SECONDS(2));
	return !status;
}

static void a_removed_member_loses_its_groups_though_mute(struct sim *sim)
{
	struct host *leaver = sim_host(sim, 0), *stayer = sim_host(sim, -1);

	sim_bring_up(sim);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY, stayer->port, false));
	EXPECT(sim, !joins(sim, leaver));
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY, leaver->port, false));
	sim_run(sim, MS(20));
	EXPECT(sim, joins(sim, leaver) && joins(sim, stayer));
	device_set_sickness(leaver->port->device, (struct sickness){ .is_mute = true });
	EXPECT(sim, !edit(sim, EDIT_REMOVE, PKEY, leaver->port, false));
	EXPECT(sim, tree_size(broadcast_group(sim)->members) == 1 && !joins(sim, leaver));
	AWAIT(sim, slot_of(leaver->port->far, KEY) < 0, MS(100));
	sim_cure(sim);
	AWAIT(sim, slot_of(leaver->port, KEY) < 0, SECONDS(30));
}

static void reload_partition(struct sim *sim, const char *members)
{
	g_autofree char *text = g_strdup_printf(
		"Default=0x7fff, ipoib : ALL=full;\nred=0x%x, ipoib : %s;\n", PKEY, members);

	for (unsigned i = 0; i < 2; i++)
		EXPECT(sim, !config_set_file(sim->heads[i].config, "partition_config_file", text));
	sim_configure(sim, "reassign_lids", "FALSE"); /* any line has them read their files */
	sim_run(sim, SECONDS(2));
}

static void a_reload_takes_a_partition_from_a_mute_host(struct sim *sim)
{
	struct host *leaver = sim_host(sim, 0);

	sim_bring_up(sim);
	reload_partition(sim, "ALL=full");
	EXPECT(sim, joins(sim, leaver));
	device_set_sickness(leaver->port->device, (struct sickness){ .is_mute = true });
	reload_partition(sim, "ALL=limited, SELF=full");

	const struct endport *endport = state_endport(masters_state(sim), leaver->port->guid);

	EXPECT(sim, endport_pkey_block(endport, 0)->slots.keys[slot_of(leaver->port, KEY)] == PKEY);
	EXPECT(sim, tree_size(broadcast_group(sim)->members) == 1);
	reload_partition(sim, "SELF=full");
	AWAIT(sim, !tree_size(broadcast_group(sim)->members), SECONDS(6));
	EXPECT(sim, !joins(sim, leaver));
	sim_cure(sim);
	AWAIT(sim, slot_of(leaver->port, KEY) < 0 && leaver->port->times_told, SECONDS(30));
}

static void the_spare_key_is_given_out_only_once_no_port_has_it(struct sim *sim)
{
	const struct sim_port *member = sim_host(sim, 0)->port, *other = sim_host(sim, 1)->port;

	sim_bring_up(sim);
	head_hand_over(sim_master(sim));
	AWAIT(sim, slot_of(other, SPARE_KEY) > 0, SECONDS(1));
	sim_run(sim, MS(500));
	EXPECT(sim, edit(sim, EDIT_ADD, SPARE_KEY, member, false) == EDIT_TRY_AGAIN);
	sim_run(sim, SECONDS(5));
	EXPECT(sim,
	       slot_of(other, SPARE_KEY) < 0 && !edit(sim, EDIT_ADD, SPARE_KEY, member, false));
	head_crash(sim_master(sim));
	AWAIT(sim, slot_of(other, SPARE_KEY - 1) > 0, SECONDS(1));
	EXPECT(sim, slot_of(other, SPARE_KEY) < 0 && slot_of(member, SPARE_KEY | PKEY_FULL) > 0);
}

static void two_masters_that_hear_each_other_grant_nothing(struct sim *sim)
{
	struct partition_edit create = PARTITION_EDIT(.verb = EDIT_CREATE, .pkey = PKEY);

	sim_bring_up(sim);
	sim_split(sim);
	AWAIT(sim, sim_masters(sim) == 2, SECONDS(10));
	sim_run(sim, SECONDS(1));
	for (unsigned i = 0; i < 2; i++) {
		tenants_ask(sim, &sim->heads[i], &create);
		EXPECT(sim, tenants_await(sim) == EDIT_TRY_AGAIN);
	}
}

static void a_master_that_sees_another_in_band_grants_nothing(struct sim *sim)
{
	struct partition_edit create = PARTITION_EDIT(.verb = EDIT_CREATE, .pkey = PKEY);

	sim_bring_up(sim);

	struct head *master = sim_master(sim);
	struct foreign_sm *rival = foreign_sm_new(sim_host(sim, 0)->port, 0, FOREIGN_NEVER_YIELDS);

	AWAIT(sim, head_alarm(master, "two_masters"), SECONDS(2));
	tenants_ask(sim, master, &create);
	EXPECT(sim, tenants_await(sim) == EDIT_TRY_AGAIN);
	foreign_sm_free(rival);
	AWAIT(sim, !head_alarm(master, "two_masters"), SECONDS(2));
	tenants_ask(sim, master, &create);
	EXPECT(sim, !tenants_await(sim));
}

static void a_master_that_yields_names_what_it_granted_alone(struct sim *sim)
{
	struct partition_edit create = PARTITION_EDIT(.verb = EDIT_CREATE, .pkey = PKEY);

	sim_bring_up(sim);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_split(sim);
	AWAIT(sim, sim_masters(sim) == 2, SECONDS(10));
	sim_run(sim, SECONDS(3));
	for (unsigned i = 0; i < 2; i++) {
		create.pkey = PKEY + i;
		tenants_ask(sim, &sim->heads[i], &create);
		EXPECT(sim, !tenants_await(sim));
	}
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, !head_log_count(sim_master(sim), "partition_changes_lost"));
	EXPECT(sim, head_log_count(sim_standby(sim), state_partition(masters_state(sim), PKEY)
							     ? "partitions: 0x0301"
							     : "partitions: 0x0300"));
}

static void a_twin_that_was_never_heard_may_be_too_old(struct sim *sim)
{
	const struct sim_port *member = sim_host(sim, 0)->port;

	head_start(&sim->heads[0]);
	AWAIT(sim, member->info.state == PORT_ACTIVE, SECONDS(10));
	EXPECT(sim, edit(sim, EDIT_ADD, PKEY, member, false) == EDIT_CONFLICT);
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY, member, false));
	sim_run(sim, MS(100));
	head_crash(&sim->heads[0]);
	head_crash(&sim->heads[1]);
	head_start(&sim->heads[1]);
	sim_settle(sim);
	EXPECT(sim, !edit(sim, EDIT_ADD, PKEY + 1, member, false));
}

static void a_reload_and_a_tenant_never_both_get_a_key(struct sim *sim)
{
	const struct sim_port *member = sim_host(sim, 0)->port;

	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	EXPECT(sim, !edit(sim, EDIT_ADD, 0x10, member, false));
	EXPECT(sim, !config_set_file(master->config, "partition_config_file",
				     "Default=0x7fff, ipoib : ALL=full; red=0x10 : ALL=full;"));
	head_configure(master, "reassign_lids", "FALSE"); /* any line has it read its files */
	head_change_config(master, CONFIG_FROM_FILES, false);
	AWAIT(sim, !master->config_change.pending, SECONDS(5));
	EXPECT(sim, strstr(master->config_change.failure, "run-time partition api_pkey_0x10"));

	EXPECT(sim, !edit(sim, EDIT_DELETE, 0x10, member, false));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	head_change_config(master, CONFIG_FROM_FILES, false);
	sim_run(sim, MS(100));
	EXPECT(sim, edit(sim, EDIT_ADD, 0x10, member, false) == EDIT_TRY_AGAIN);
	AWAIT(sim, !master->config_change.pending, SECONDS(5));
	EXPECT(sim, edit(sim, EDIT_ADD, 0x10, member, false) == EDIT_CONFLICT);
}

static void changes_go_on_through_takeovers(struct sim *sim)
{
	struct head *master = busy_master(sim);

	tenants_churn(sim, true);
	sim_run(sim, MS(500));
	head_arm_failpoint(master, random_between(&sim->world, 1, 40), FAILURE_CRASH, 0);
	AWAIT(sim, !master->process, SECONDS(10));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, tenants_granted(sim) > 3);
}

static const struct scenario scenarios[] = {
	SCENARIO(a_change_touches_only_its_own_ports, USUAL),
	SCENARIO(a_master_that_steps_down_during_the_wait_for_its_disk_grants_nothing, USUAL),
	SCENARIO(the_answer_waits_for_the_standby, USUAL),
	SCENARIO(a_sweep_writes_no_change_that_the_standby_lacks, USUAL),
	SCENARIO(a_change_does_not_wait_for_the_hosts_to_be_moved, USUAL, .topology.leaves = 8,
		 .topology.hosts = 16, .settings = "max_wire_smps 1"),
	BOTH_WAYS(a_grant_outlives_the_master, USUAL),
	BOTH_WAYS(a_twin_that_has_served_nobody_yields, USUAL),
	SCENARIO(only_index0_moves_a_live_key, USUAL),
	SCENARIO(a_removed_member_loses_its_groups_though_mute, USUAL),
	SCENARIO(a_reload_takes_a_partition_from_a_mute_host, USUAL),
	SCENARIO(the_spare_key_is_given_out_only_once_no_port_has_it, USUAL),
	SCENARIO(two_masters_that_hear_each_other_grant_nothing, USUAL),
	SCENARIO(a_master_that_sees_another_in_band_grants_nothing, USUAL,
		 .settings = "sm_priority 5"),
	SCENARIO(a_master_that_yields_names_what_it_granted_alone, USUAL),
	SCENARIO(a_twin_that_was_never_heard_may_be_too_old, USUAL),
	SCENARIO(a_reload_and_a_tenant_never_both_get_a_key, USUAL),
	BOTH_WAYS(changes_go_on_through_takeovers, USUAL),
};

SCENARIOS_MAIN(scenarios)
