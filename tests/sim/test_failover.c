/* One fault on a healthy pair, while the hosts are busy: it must be quiet and fast. */
#include "tests/sim/scenario.h"

#include <string.h>

static void expect_successor(struct sim *sim, struct head *old, enum takeover_cause cause)
{
	EXPECT(sim, sim_master(sim) != old);
	EXPECT(sim, head_status(sim_master(sim)).last_takeover.cause == cause);
}

/* The twin that comes back is the standby, and stays so. */
static void expect_quiet_return(struct sim *sim, struct head *old)
{
	sim_watch(sim);
	sim_heal(sim);
	sim_run(sim, SECONDS(2));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, sim_standby(sim) == old);
}

static void crash(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_crash(old);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	expect_successor(sim, old, TAKEOVER_CRASH);
	expect_quiet_return(sim, old);
}

static void crash_in_mid_step(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_arm_failpoint(old, random_between(&sim->world, 1, 40), FAILURE_CRASH, 0);
	AWAIT(sim, !old->process, SECONDS(5));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void crashes_in_turn(struct sim *sim)
{
	sim_bring_up(sim);
	for (unsigned i = 0; i < 4; i++) {
		struct head *old = sim_master(sim);

		sim_watch(sim);
		head_crash(old);
		sim_expect_quiet(sim, CRASH_OUTAGE_US);
		expect_quiet_return(sim, old);
	}
}

static void absent_host_keeps_its_lid(struct sim *sim)
{
	struct sim_port *absent = sim_host(sim, 0)->port, *newcomer = sim_host(sim, 1)->port;

	device_set_power(newcomer->device, false);
	sim_bring_up(sim);

	uint16_t lid = absent->info.lid;

	device_set_power(absent->device, false);
	sim_settle(sim);
	head_crash(sim_master(sim));
	device_set_power(newcomer->device, true);
	sim_settle(sim);
	device_set_power(absent->device, true);
	sim_settle(sim);
	EXPECT(sim, absent->info.lid == lid);
}

static void hand_over_by(struct sim *sim, struct head *asked)
{
	struct head *old = sim_master(sim);

	head_hand_over(asked);
	AWAIT(sim, !asked->handover.pending, SECONDS(5));
	EXPECT(sim, !asked->handover.failure);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	sim_expect_no_query_lost(sim);
	expect_successor(sim, old, TAKEOVER_HANDOVER);
}

static void handover(struct sim *sim)
{
	hand_over_by(sim, busy_master(sim));
	sim_watch(sim);
	hand_over_by(sim, sim_standby(sim));
}

static void handover_needs_a_standby(struct sim *sim)
{
	struct head *master = busy_master(sim);

	head_crash(sim_standby(sim));
	sim_run(sim, SECONDS(1));
	head_hand_over(master);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, !master->handover.pending && master->handover.failure);
}

static void sigterm(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_stop(old);
	AWAIT(sim, !old->process, SECONDS(15));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	sim_expect_no_query_lost(sim);
	expect_successor(sim, old, TAKEOVER_HANDOVER);
	expect_quiet_return(sim, old);
}

static void hang(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_stall(old, NEVER);
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	expect_successor(sim, old, TAKEOVER_SILENCE);
	expect_quiet_return(sim, old);
}

/* The old master wakes with no link, so only the fence can stop it. */
static void hang_then_link_cut(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_stall(old, NEVER);
	sim_run(sim, SECONDS(2));
	ethernet_set(&sim->ethernet, ETHERNET_RESET);
	head_resume(old);
	sim_run(sim, SECONDS(2));
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	expect_successor(sim, old, TAKEOVER_SILENCE);
}

static void hang_in_mid_step(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_arm_failpoint(old, random_between(&sim->world, 1, 40), FAILURE_STALL, SECONDS(2));
	AWAIT(sim, !old->failpoint.sends_left, SECONDS(5));
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	expect_successor(sim, old, TAKEOVER_SILENCE);
}

static void short_stall(struct sim *sim)
{
	struct head *master = busy_master(sim);

	head_stall(master, MS(150));
	sim_expect_quiet(sim, MS(200));
	EXPECT(sim, sim_master(sim) == master);
}

static void power_loss(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_cut_power(old);
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	expect_successor(sim, old, TAKEOVER_SILENCE);
	expect_quiet_return(sim, old);
}

static void masters_cable(struct sim *sim)
{
	struct head *old = busy_master(sim);

	cable_set_plugged(old->port, false);
	sim_expect_quiet(sim, SILENCE_OUTAGE_US);
	expect_successor(sim, old, TAKEOVER_CONSENT);
	expect_quiet_return(sim, old);
}

static void standbys_cable(struct sim *sim)
{
	struct head *standby = sim_other(sim, busy_master(sim));

	cable_set_plugged(standby->port, false);
	sim_run(sim, SECONDS(2));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, head_status(standby).not_ready && head_status(sim_master(sim)).not_ready);
	expect_quiet_return(sim, standby);
}

static void masters_adapter(struct sim *sim)
{
	struct head *old = busy_master(sim);

	head_remove_adapter(old);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	expect_successor(sim, old, TAKEOVER_CONSENT);
	expect_quiet_return(sim, old);
}

static void standbys_adapter(struct sim *sim)
{
	struct head *master = busy_master(sim), *standby = sim_other(sim, master);

	head_remove_adapter(standby);
	AWAIT(sim, head_status(standby).not_ready && head_status(master).not_ready, MS(100));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	expect_quiet_return(sim, standby);
}

static void ethernet_alone(struct sim *sim)
{
	struct head *standby = sim_other(sim, busy_master(sim));

	ethernet_set(&sim->ethernet, sim->world.seed % 2 ? ETHERNET_SILENT : ETHERNET_RESET);
	sim_run(sim, SECONDS(3));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, sim_standby(sim) == standby);
	EXPECT(sim, head_status(standby).not_ready && head_alarm(standby, "stale_standby"));
	expect_quiet_return(sim, standby);
}

static void relayed_leave_arrives_late(struct sim *sim)
{
	struct host *host = sim_host(sim, 2);
	struct registration *member = host_want(host, MEMBERSHIP, CHURNED_GROUP, true);

	sim_bring_up(sim);
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	host->sa_lid = sim_standby(sim)->port->info.lid;
	host_want(host, MEMBERSHIP, CHURNED_GROUP, false);
	sim_run(sim, MS(10));
	host->sa_lid = sim_master(sim)->port->info.lid;
	host_want(host, MEMBERSHIP, CHURNED_GROUP, false);
	AWAIT(sim, member->state == ABSENT, SECONDS(2));
	host_want(host, MEMBERSHIP, CHURNED_GROUP, true);
	AWAIT(sim, member->state == HELD, SECONDS(1));
	ethernet_set(&sim->ethernet, ETHERNET_UP);
	sim_settle(sim);
}

static void standby_dies(struct sim *sim)
{
	struct head *master = busy_master(sim), *standby = sim_standby(sim);

	sim_run(sim, SECONDS(2));
	EXPECT(sim, !head_alarm_count(master));
	g_string_truncate(master->log, 0);
	head_crash(standby);
	sim_run(sim, SECONDS(3));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, head_alarm(master, "no_standby") && master->log->len);

	size_t said = master->log->len;

	sim_run(sim, SECONDS(60));
	EXPECT(sim, master->log->len == said);
	expect_quiet_return(sim, standby);
	EXPECT(sim, !head_alarm_count(master) && master->log->len > said);
}

static void standby_hangs(struct sim *sim)
{
	struct head *standby = sim_other(sim, busy_master(sim));

	head_stall(standby, SECONDS(2));
	sim_run(sim, SECONDS(3));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, sim_standby(sim) == standby);
}

static void failing_disk(struct sim *sim)
{
	struct head *master = busy_master(sim);

	master->disk.is_failing = true;
	sim_standby(sim)->disk.latency_us = SECONDS(3);
	sim_run(sim, SECONDS(5));
	EXPECT(sim, master->disk.failures && head_alarm(master, "the disk is full"));
	master->disk.is_failing = false;
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	AWAIT(sim, !head_alarm(master, "the disk is full"), SECONDS(60));
}

/* The control: with nothing replicated, the checks that pass above must fail. */
static void control_without_replication(struct sim *sim)
{
	host_want(sim_host(sim, 0), SERVICE, 1, true);

	struct head *old = busy_master(sim);

	sim_churn(sim, false);
	sim->hosts->ignore_reregister = true;
	head_crash(old);
	AWAIT(sim, head_is_master(sim_other(sim, old)), SECONDS(10));

	g_autofree char *flaw = sim_try_settle(sim);

	EXPECT(sim,
	       sim->fabric->disturbances[DISTURBED_BY_REREGISTER] && sim->watch.loud_takeovers);
	EXPECT(sim, flaw && (strstr(flaw, "acknowledged") || strstr(flaw, "does not pass")));
	EXPECT(sim, !registration_is_in_state(host_registration(sim_host(sim, 0), SERVICE, 1),
					      twin_state(head_twin(sim_master(sim)))));
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(crash, USUAL),
	{ "crash_back_to_back",
	  crash,
	  { .topology.shape = SHAPE_BACK_TO_BACK, .settings = "subnet_prefix 0xfec0000000000007" },
	  true },
	{ "crash_mixed",
	  crash,
	  { .topology = { SHAPE_THREE_LEVELS, .mixed = true, .without_reregister = 20,
			  .without_spare_pkey = 20 },
	    .settings = "m_key 0x1234 m_key_protection_level 2" },
	  true },
	BOTH_WAYS(crash_in_mid_step, .topology.shape = SHAPE_IRREGULAR),
	BOTH_WAYS(crashes_in_turn, USUAL),
	BOTH_WAYS(absent_host_keeps_its_lid, USUAL),
	BOTH_WAYS(handover, USUAL),
	SCENARIO(handover_needs_a_standby, USUAL),
	BOTH_WAYS(sigterm, USUAL),
	BOTH_WAYS(hang, USUAL),
	BOTH_WAYS(hang_then_link_cut, USUAL),
	BOTH_WAYS(hang_in_mid_step, USUAL),
	BOTH_WAYS(short_stall, USUAL),
	BOTH_WAYS(power_loss, USUAL),
	BOTH_WAYS(masters_cable, USUAL),
	BOTH_WAYS(standbys_cable, USUAL),
	BOTH_WAYS(masters_adapter, USUAL),
	BOTH_WAYS(standbys_adapter, USUAL),
	BOTH_WAYS(ethernet_alone, USUAL),
	SCENARIO(relayed_leave_arrives_late, USUAL),
	BOTH_WAYS(standby_dies, USUAL),
	BOTH_WAYS(standby_hangs, USUAL),
	SCENARIO(failing_disk, USUAL),
	SCENARIO(control_without_replication, .is_unpaired = true,
		 .settings = "sminfo_polling_timeout 500"),
};

SCENARIOS_MAIN(scenarios)
