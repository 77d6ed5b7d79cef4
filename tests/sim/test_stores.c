/* What outlives both twins, and whose store wins the vote. */
#include "tests/sim/scenario.h"
#include "tests/sim/tenants.h"

#define PKEY FIRST_TENANT_PKEY

/* Returns how long the answer took. */
static uint64_t grant(struct sim *sim, uint16_t pkey)
{
	struct partition_member member = { sim_host(sim, 0)->port->guid, MEMBER_FULL, false };
	g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof member);
	struct partition_edit add = PARTITION_EDIT(.verb = EDIT_ADD, .pkey = pkey,
						   .may_create = true, .members = members);
	uint64_t began_us = sim->world.now_us;

	g_array_append_val(members, member);
	tenants_ask(sim, sim_master(sim), &add);
	EXPECT(sim, tenants_await(sim) == EDIT_GRANTED);
	return sim->world.now_us - began_us;
}

static void bring_up_and_store(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(3));
}

static void cut_both(struct sim *sim)
{
	head_cut_power(&sim->heads[0]);
	head_cut_power(&sim->heads[1]);
}

static void restart_both(struct sim *sim, struct head *higher_in_rank)
{
	cut_both(sim);
	head_configure(higher_in_rank, "sm_priority", "9");
	sim_heal(sim);
	sim_settle(sim);
}

static void expect_to_lose_the_vote(struct sim *sim, struct head *stale)
{
	restart_both(sim, stale);
	EXPECT(sim, sim_standby(sim) == stale);
}

static void a_grant_outlives_both_twins(struct sim *sim)
{
	sim_bring_up(sim);
	sim_master(sim)->disk.latency_us = MS(50);
	grant(sim, PKEY);
	cut_both(sim);
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, slot_of(sim_host(sim, 0)->port, PKEY | PKEY_FULL) > 0 && broadcast_group(sim));
}

/* Either twin may start first, and alone. */
static void each_store_has_every_grant(struct sim *sim)
{
	bring_up_and_store(sim);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++)
		head->disk.latency_us = random_between(&sim->world, MS(1), MS(100));
	tenants_churn(sim, true);
	AWAIT(sim, tenants_granted(sim) > 10, SECONDS(10));
	cut_both(sim);
	for (struct head *head = sim->heads; head < sim->heads + 2; head++) {
		head_start(head);
		tenants_check_nothing_lost(sim, head, "has stored every grant");
	}
}

static void the_standbys_disk_delays_an_answer_only_while_it_writes(struct sim *sim)
{
	bring_up_and_store(sim);

	struct sim_disk *disk = &sim_standby(sim)->disk;

	disk->latency_us = MS(20);
	EXPECT(sim, grant(sim, PKEY) < MS(100));
	disk->is_failing = true;
	EXPECT(sim, grant(sim, PKEY + 1) < MS(100));
	EXPECT(sim, grant(sim, PKEY + 2) < MS(100));
	disk->is_failing = false;
	disk->latency_us = SECONDS(3);
	sim_run(sim, SECONDS(10));
	EXPECT(sim, grant(sim, PKEY + 3) < MS(600));
}

static void a_silent_standbys_disk_delays_no_answer(struct sim *sim)
{
	bring_up_and_store(sim);
	sim_standby(sim)->disk.latency_us = SECONDS(1);
	grant(sim, PKEY);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, SECONDS(2));
	EXPECT(sim, grant(sim, PKEY + 1) < MS(100));
}

/* The first grant advances the revision, so that the second comes well within its period. */
static void miss_a_grant(struct sim *sim, struct head *stale)
{
	grant(sim, PKEY);
	stale->disk.is_failing = true;
	grant(sim, PKEY + 1);
	expect_to_lose_the_vote(sim, stale);
	EXPECT(sim, state_partition(masters_state(sim), PKEY + 1));
}

static void the_standbys_disk_misses_a_grant(struct sim *sim)
{
	bring_up_and_store(sim);
	miss_a_grant(sim, sim_standby(sim));
}

static void the_masters_disk_misses_a_grant(struct sim *sim)
{
	bring_up_and_store(sim);
	miss_a_grant(sim, sim_master(sim));
}

static void the_standbys_disk_misses_a_registration(struct sim *sim)
{
	bring_up_and_store(sim);
	sim_standby(sim)->disk.is_failing = true;
	register_service(sim, sim_host(sim, 0), SECONDS(2));
	sim_run(sim, SECONDS(2));
	expect_to_lose_the_vote(sim, sim_standby(sim));
}

static struct head *stop_standby(struct sim *sim)
{
	struct head *away = sim_standby(sim);

	head_stop(away);
	AWAIT(sim, !away->process, SECONDS(5));
	return away;
}

static void a_stopped_standby_misses_a_grant(struct sim *sim)
{
	bring_up_and_store(sim);

	struct head *away = stop_standby(sim);

	grant(sim, PKEY);
	expect_to_lose_the_vote(sim, away);
	EXPECT(sim, broadcast_group(sim));
}

/* The grant advances the revision, so that the rest comes within its period. */
static void a_stopped_standby_misses_a_registration(struct sim *sim)
{
	bring_up_and_store(sim);
	grant(sim, PKEY);

	struct head *away = stop_standby(sim);

	register_service(sim, sim_host(sim, 0), SECONDS(2));
	sim_run(sim, MS(400));
	expect_to_lose_the_vote(sim, away);
}

/* The standby has stored a revision, but its acknowledgement never arrives. */
static void a_grant_alone_outdates_what_was_on_its_way(struct sim *sim)
{
	bring_up_and_store(sim);

	struct head *away = sim_standby(sim);
	uint64_t before = head_state(away)->subnet.revision;

	sim->ethernet.latency_us = MS(20);
	host_want(sim_host(sim, 0), SERVICE, 1, true);
	AWAIT(sim, head_state(away)->subnet.revision > before, SECONDS(2));
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	sim_run(sim, SECONDS(3));
	head_crash(away);
	grant(sim, PKEY);
	sim->ethernet.latency_us = 200;
	expect_to_lose_the_vote(sim, away);
	EXPECT(sim, broadcast_group(sim));
}

static void equal_stores_go_by_rank(struct sim *sim)
{
	bring_up_and_store(sim);
	grant(sim, PKEY);
	sim_run(sim, SECONDS(3));

	struct head *standby = sim_standby(sim);

	restart_both(sim, standby);
	EXPECT(sim, sim_master(sim) == standby);
}

static void what_an_empty_store_replaces_is_named(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *first = sim_master(sim), *second = sim_standby(sim);

	grant(sim, PKEY);
	head_crash(first);
	sim_run(sim, SECONDS(3));
	head_crash(second);
	disk_erase(&first->disk);
	head_configure(first, "force_first_start", "TRUE");
	head_start(first);
	AWAIT(sim, head_is_master(first), SECONDS(5));
	head_start(second);
	sim_settle(sim);
	EXPECT(sim, head_log_count(second, "check these partitions: 0x0300") == 1);
}

static const struct scenario scenarios[] = {
	SCENARIO(a_grant_outlives_both_twins, USUAL),
	SCENARIO(each_store_has_every_grant, USUAL),
	SCENARIO(the_standbys_disk_delays_an_answer_only_while_it_writes, USUAL),
	SCENARIO(a_silent_standbys_disk_delays_no_answer, USUAL),
	SCENARIO(the_standbys_disk_misses_a_grant, USUAL),
	SCENARIO(the_masters_disk_misses_a_grant, USUAL),
	SCENARIO(the_standbys_disk_misses_a_registration, USUAL),
	SCENARIO(a_stopped_standby_misses_a_grant, USUAL),
	SCENARIO(a_stopped_standby_misses_a_registration, USUAL),
	SCENARIO(a_grant_alone_outdates_what_was_on_its_way, USUAL),
	SCENARIO(equal_stores_go_by_rank, USUAL),
	SCENARIO(what_an_empty_store_replaces_is_named, USUAL),
};

SCENARIOS_MAIN(scenarios)
