/* Sharing the fabric with a subnet manager that is not a twin. */
#include "tests/sim/foreign.h"
#include "tests/sim/scenario.h"
#include "tests/sim/tenants.h"

#include <string.h>

#define PAIR_SETTINGS "sm_priority 5 sminfo_polling_timeout 1000"

static void start_third(struct sim *sim, unsigned priority, enum foreign_behavior behavior)
{
	sim_bring_up(sim);
	sim_watch(sim);
	sim->foreign = foreign_sm_new(sim_host(sim, 4)->port, priority, behavior);
}

static bool names_third(struct sim *sim, const struct head *head)
{
	g_autofree char *guid = g_strdup_printf(GUID_FORMAT, sim->foreign->port->guid);

	return head_alarm(head, guid);
}

static bool no_twin_is_master(struct sim *sim)
{
	return !head_is_master(&sim->heads[0]) && !head_is_master(&sim->heads[1]);
}

static void lower_standby(struct sim *sim)
{
	start_third(sim, 0, FOREIGN_COMPLIANT);
	AWAIT(sim, names_third(sim, sim_master(sim)), SECONDS(1));
	head_crash(sim_master(sim));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, sim->foreign->info.state == SM_STANDBY);
}

static void yield_to_third(struct sim *sim)
{
	start_third(sim, 15, FOREIGN_COMPLIANT);
	AWAIT(sim, sim->foreign->info.state == SM_MASTER && no_twin_is_master(sim), SECONDS(2));

	uint64_t sets = sim->fabric->counts.sets;

	sim_run(sim, SECONDS(10));
	EXPECT(sim, no_twin_is_master(sim) && sim->fabric->counts.sets <= sets + 1);
	EXPECT(sim, names_third(sim, &sim->heads[0]) || names_third(sim, &sim->heads[1]));
	EXPECT(sim, head_status(&sim->heads[0]).not_ready && head_status(&sim->heads[1]).not_ready);
}

static void expect_return_to_the_pair(struct sim *sim)
{
	sim_settle(sim);
	EXPECT(sim, !head_status(sim_master(sim)).last_takeover.quiet);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE]);
}

/* The standby hears nothing of it, and still holds its lease. */
static void higher_rules_unseen_by_the_standby(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 2)->port;

	start_third(sim, 15, FOREIGN_COMPLIANT);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);

	struct head *old = sim_master(sim);

	AWAIT(sim, port->info.sm_lid == sim->foreign->port->info.lid, MS(100));
	port->times_told = 0;
	head_crash(old);
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	sim_settle(sim);
	EXPECT(sim, port->times_told);
}

static void higher_takes_over_and_dies(struct sim *sim)
{
	yield_to_third(sim);
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	expect_return_to_the_pair(sim);
}

static void higher_comes_and_goes(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned round = 0; round < 6; round++) {
		sim->foreign = foreign_sm_new(sim_host(sim, 4)->port, 15, FOREIGN_COMPLIANT);
		AWAIT(sim, no_twin_is_master(sim), SECONDS(3));
		sim_run(sim, SECONDS(3));
		g_clear_pointer(&sim->foreign, foreign_sm_free);
		sim_settle(sim);
	}
}

/* Returns the twin of higher rank, which is down. It was master on every other seed. */
static struct head *miss_a_grant_and_yield(struct sim *sim)
{
	struct partition_edit edit = PARTITION_EDIT(.verb = EDIT_CREATE, .pkey = FIRST_TENANT_PKEY);

	sim_bring_up(sim);
	sim_run(sim, SECONDS(60));

	struct head *away = sim->world.seed % 2 ? sim_master(sim) : sim_standby(sim);

	head_crash(away);
	head_configure(away, "sm_priority", "9");
	sim_settle(sim);
	tenants_ask(sim, sim_master(sim), &edit);
	EXPECT(sim, !tenants_await(sim));
	sim->foreign = foreign_sm_new(sim_host(sim, 4)->port, 15, FOREIGN_COMPLIANT);
	AWAIT(sim, no_twin_is_master(sim), SECONDS(5));
	sim_run(sim, random_between(&sim->world, SECONDS(2), SECONDS(3)));
	return away;
}

static void expect_grant_kept(struct sim *sim)
{
	sim_settle(sim);
	EXPECT(sim, state_partition(masters_state(sim), FIRST_TENANT_PKEY));
}

static void later_state_outlives_the_third(struct sim *sim)
{
	head_start(miss_a_grant_and_yield(sim));
	sim_run(sim, SECONDS(5));
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	expect_grant_kept(sim);
}

static void later_state_outlives_a_start_after_the_third_has_died(struct sim *sim)
{
	struct head *away = miss_a_grant_and_yield(sim);

	g_clear_pointer(&sim->foreign, foreign_sm_free);
	head_start(away);
	expect_grant_kept(sim);
}

/* The twin that has just started misses it no sooner than the other. */
static void later_state_outlives_a_third_that_hangs(struct sim *sim)
{
	head_start(miss_a_grant_and_yield(sim));
	sim_run(sim, SECONDS(2));
	sim->foreign->behavior = FOREIGN_MUTE;
	AWAIT(sim, sim_masters(sim), SECONDS(10));
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	expect_grant_kept(sim);
}

static void later_state_outlives_a_handover_to_the_other_twin(struct sim *sim)
{
	struct head *away = miss_a_grant_and_yield(sim);

	head_start(away);
	sim_run(sim, SECONDS(2));
	/* It ranks between the twins, and so hands over to one alone. */
	sim->foreign->info.priority = 7;
	AWAIT(sim, head_is_master(away), SECONDS(5));
	sim->may_stay_unready = true;
	expect_grant_kept(sim);
}

static void higher_takes_over_and_hands_back(struct sim *sim)
{
	yield_to_third(sim);
	sim->foreign->info.priority = 0;
	expect_return_to_the_pair(sim);
	EXPECT(sim, sim->foreign->info.state == SM_STANDBY);
}

/* As a site migrates: the other SM rules a live fabric, and the twins start with empty disks. */
static void start_beside_a_master(struct sim *sim, unsigned priority)
{
	yield_to_third(sim);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		head_crash(head);
		disk_erase(&head->disk);
	}
	sim_run(sim, SECONDS(1));
	sim->foreign->info.priority = priority;
	head_start(&sim->heads[0]);
	head_start(&sim->heads[1]);
}

static void start_beside_a_lower_master(struct sim *sim)
{
	start_beside_a_master(sim, 0);
	expect_return_to_the_pair(sim);
	EXPECT(sim, sim->foreign->info.state == SM_STANDBY);
}

static void start_beside_a_higher_master(struct sim *sim)
{
	start_beside_a_master(sim, 15);

	uint64_t sets = sim->fabric->counts.sets;

	sim_run(sim, SECONDS(30));
	EXPECT(sim, no_twin_is_master(sim) && sim->fabric->counts.sets == sets);
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	expect_return_to_the_pair(sim);
}

static void priority_is_raised(struct sim *sim)
{
	start_third(sim, 0, FOREIGN_COMPLIANT);
	sim_run(sim, SECONDS(3));
	sim->foreign->info.priority = 15;
	AWAIT(sim, sim->foreign->info.state == SM_MASTER && no_twin_is_master(sim), SECONDS(2));
}

static void mute_port(struct sim *sim)
{
	start_third(sim, 0, FOREIGN_MUTE);

	struct head *master = sim_master(sim);

	AWAIT(sim, names_third(sim, master), SECONDS(15));
	sim_run(sim, SECONDS(2));

	size_t said = master->log->len;

	sim_run(sim, SECONDS(60));
	EXPECT(sim, master->log->len == said && names_third(sim, master));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void lower_master_never_yields(struct sim *sim)
{
	start_third(sim, 0, FOREIGN_NEVER_YIELDS);

	struct head *master = sim_master(sim);

	AWAIT(sim, names_third(sim, master), SECONDS(15));

	uint64_t sets = sim->fabric->counts.sets;

	link_reset(sim_host(sim, 0)->port);
	sim_run(sim, SECONDS(80));
	EXPECT(sim, sim->fabric->counts.sets == sets && !head_log_count(master, "every scan"));
	for (unsigned i = 0; i < 2; i++)
		EXPECT(sim, head_status(&sim->heads[i]).second_master &&
				    strstr(head_not_ready(&sim->heads[i]), "is master too"));
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	sim_settle(sim);
}

static const char *reload(struct sim *sim, struct head *master, uint64_t within_us)
{
	head_change_config(master, CONFIG_FROM_FILES, false);
	AWAIT(sim, !master->config_change.pending, within_us);
	return master->config_change.failure;
}

static void reload_is_answered_beside_a_second_master(struct sim *sim)
{
	start_third(sim, 0, FOREIGN_NEVER_YIELDS);

	struct head *master = sim_master(sim);

	AWAIT(sim, head_status(master).second_master, SECONDS(15));
	EXPECT(sim, !reload(sim, master, MS(100)));
	head_configure(master, "subnet_timeout", "17");
	for (unsigned i = 0; i < 2; i++)
		EXPECT(sim, reload(sim, master, SECONDS(11)));
	head_configure(sim_standby(sim), "subnet_timeout", "17");
	g_clear_pointer(&sim->foreign, foreign_sm_free);
	AWAIT(sim, twin_config(head_twin(master))->subnet_timeout == 17, SECONDS(15));
	await_reload(sim);
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(lower_standby, .settings = PAIR_SETTINGS),
	BOTH_WAYS(higher_takes_over_and_dies, .settings = PAIR_SETTINGS),
	SCENARIO(higher_comes_and_goes, .settings = PAIR_SETTINGS),
	SCENARIO(later_state_outlives_a_third_that_hangs, .settings = PAIR_SETTINGS),
	SCENARIO(later_state_outlives_the_third, .settings = PAIR_SETTINGS),
	SCENARIO(later_state_outlives_a_start_after_the_third_has_died, .settings = PAIR_SETTINGS),
	SCENARIO(later_state_outlives_a_handover_to_the_other_twin, USUAL),
	BOTH_WAYS(higher_takes_over_and_hands_back, .settings = PAIR_SETTINGS),
	BOTH_WAYS(start_beside_a_lower_master, .settings = PAIR_SETTINGS),
	BOTH_WAYS(start_beside_a_higher_master, .settings = PAIR_SETTINGS),
	SCENARIO(higher_rules_unseen_by_the_standby, .settings = PAIR_SETTINGS),
	SCENARIO(priority_is_raised, .settings = PAIR_SETTINGS),
	SCENARIO(mute_port, .settings = PAIR_SETTINGS),
	SCENARIO(lower_master_never_yields, .settings = PAIR_SETTINGS),
	SCENARIO(reload_is_answered_beside_a_second_master, .settings = PAIR_SETTINGS),
};

SCENARIOS_MAIN(scenarios)
