/* Finding the bad cable, keeping routes off it, and blaming no other. */
#include "sm/health/health.h"
#include "sm/sm.h"
#include "tests/sim/audit.h"
#include "tests/sim/bad_links.h"
#include "tests/sim/scenario.h"
#include "tests/sim/sma.h"

#include <string.h>

static void sweep(struct sim *sim)
{
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_HEAVY, "the test asks");
}

static void make_lossy(struct sim *sim, struct sim_port *isl)
{
	set_loss(isl, 40);
	sweep(sim);
	expect_avoided(sim, isl, SECONDS(20));
}

/* SMPs to the other leaves cross it, so each of those looks as if it were at fault. */
static void lossy_link_is_found_by_probes(struct sim *sim)
{
	struct head *master = busy_master(sim);

	sim_end_watch(sim);
	make_lossy(sim, first_uplink(sim));
	EXPECT(sim, sim_master(sim) == master && head_log_count(master, "loses packets") == 1);
	EXPECT(sim, !sim->fabric->disturbances[DISTURBED_BY_LID_CHANGE] &&
			    !sim->fabric->disturbances[DISTURBED_BY_LINK_RESET] &&
			    !sim->fabric->disturbances[DISTURBED_BY_REREGISTER]);
}

static void any_lossy_link_is_found(struct sim *sim)
{
	struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	sim_bring_up(sim);
	set_loss(isl, 40);
	isl->errors[COUNT_RECEIVE_ERRORS] = 3;
	expect_avoided(sim, isl, SECONDS(40));
}

/* No sweep runs and no error is counted, so only the lost readings can tell. */
static void lost_readings_lead_to_the_link(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *isl = first_uplink(sim);

	isl->hides_errors = isl->far->hides_errors = true;
	set_loss(isl, 40);
	expect_avoided(sim, isl, SECONDS(19));
}

static void fabric_comes_up_with_a_lossy_link(struct sim *sim)
{
	struct sim_port *isl = &sim_switch(sim, 0)->ports[1];

	set_loss(isl, 40);
	head_start(&sim->heads[0]);
	AWAIT(sim, head_is_master(&sim->heads[0]), SECONDS(60));
	expect_avoided(sim, isl, SECONDS(60));
}

static void only_way_stays_in_use(struct sim *sim)
{
	struct sim_port *isl = &sim_switch(sim, 1)->ports[1];

	cable_set_plugged(isl + 1, false);
	sim_bring_up(sim);
	set_loss(isl, 30);
	sweep(sim);
	AWAIT(sim, is_quarantined(sim, isl), SECONDS(60));
	set_loss(isl, 0);
	sim_settle(sim);
	EXPECT(sim, count_quarantined(sim) == 1 && carries_routes(isl));
	cable_set_plugged(isl + 1, true);
	expect_avoided(sim, isl, SECONDS(1));
}

static void lossy_host_link_is_named(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 4)->port;

	sim_bring_up(sim);
	set_loss(port, 30);
	port->errors[COUNT_RECEIVE_ERRORS] = 3;
	AWAIT(sim, is_quarantined(sim, port), SECONDS(60));
	set_loss(port, 0);
	sim_settle(sim);
	EXPECT(sim, count_quarantined(sim) == 1);
}

static bool is_for_fifth_adapter(const struct packet *packet)
{
	return packet->to == packet->to->device->fabric->adapter_ports->pdata[4];
}

static bool is_for_second_leaf(const struct packet *packet)
{
	return packet->to->device->index == 1;
}

static void silent_agents_are_not_bad_links(struct sim *sim)
{
	sim_bring_up(sim);
	sim->fabric->loses = is_for_fifth_adapter;
	sweep(sim);
	sim_run(sim, SECONDS(20));
	sim->fabric->loses = is_for_second_leaf;
	sweep(sim);
	sim_run(sim, SECONDS(20));
	EXPECT(sim, masters_count(sim, "links_probed") && !masters_count(sim, "link_quarantined"));
	sim_heal(sim);
	sim_settle(sim);
}

static void test_route_to(struct sim *sim, const struct sim_port *port)
{
	struct dr_path path;

	EXPECT(sim, dr_routes_to(subnet_routes(masters_subnet(sim)), as_known(sim, port), &path));
	health_smp_lost(sm_health(twin_sm(head_twin(sim_master(sim)))), &path);
}

static void agents_wake_in_mid_test(struct sim *sim)
{
	struct sim_port *host = sim_host(sim, 4)->port;

	sim_bring_up(sim);
	for (unsigned wake_ms = 100; wake_ms < 1000; wake_ms += 200) {
		host->device->sickness.is_mute = true;
		test_route_to(sim, host);
		sim_run(sim, MS(wake_ms));
		host->device->sickness.is_mute = false;
		sim_run(sim, SECONDS(3));

		EACH_ITEM(struct device, device, sim->fabric->switches)
			device->sickness.is_mute = device != sim_master(sim)->port->far->device;
		test_route_to(sim, host);
		sim_run(sim, MS(wake_ms));
		EACH_ITEM(struct device, device, sim->fabric->switches)
			device->sickness.is_mute = false;
		sim_run(sim, SECONDS(3));
	}
	EXPECT(sim,
	       masters_count(sim, "links_probed") >= 30 && !masters_count(sim, "link_quarantined"));
}

static void host_hangs_in_mid_test(struct sim *sim)
{
	struct sim_port *host = sim_host(sim, 4)->port;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));

	uint64_t before = host->device->smps_received;

	test_route_to(sim, host);
	for (unsigned i = 0; i < 1000 && host->device->smps_received < before + 3; i++)
		sim_run(sim, 20);
	host->device->sickness.is_mute = true;
	sim_run(sim, SECONDS(5));
	EXPECT(sim,
	       masters_count(sim, "smps_lost") >= 2 && !masters_count(sim, "link_quarantined"));
}

static struct subnet *loaded_subnet;

static bool overruns_the_first_switch(const struct packet *packet)
{
	struct world *world = packet->to->device->fabric->world;

	return packet_is_smp(packet) && packet->header.hop_count > 1 &&
	       smp_window_was_busy(subnet_window(loaded_subnet),
				   runtime_now_us(subnet_runtime(loaded_subnet)) - MS(1)) &&
	       packet->header.attribute == SMP_NODE_INFO && random_chance(world, 50);
}

static void ask_again(void *is_wanted, const struct smp_result *result)
{
	if (*(bool *)is_wanted)
		subnet_send(loaded_subnet,
			    &(struct smp_request){ result->target, SMP_NODE_DESCRIPTION,
						   .done = ask_again, .context = is_wanted });
}

/* Only probes are lost, so the window sees no reason to shrink. */
static void our_own_smps_condemn_no_link(struct sim *sim)
{
	bool is_wanted = true;

	sim_bring_up(sim);
	loaded_subnet = masters_subnet(sim);
	EACH_ITEM(struct host, host, sim->hosts->all)
		ask_again(&is_wanted, &(struct smp_result){ .target.port = port_id_of(
								    as_known(sim, host->port)) });
	sim->fabric->loses = overruns_the_first_switch;
	test_route_to(sim, sim_host(sim, 4)->port);
	sim_run(sim, SECONDS(1));
	is_wanted = false;
	sim_run(sim, SECONDS(2));
	EXPECT(sim,
	       masters_count(sim, "smps_lost") >= 4 && !masters_count(sim, "link_quarantined"));
}

static void quarantined_link_slows_no_other_smp(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 4)->port;
	uint64_t least = UINT64_MAX, most = 0;
	bool is_wanted = true;

	sim_bring_up(sim);
	set_loss(port, 30);
	port->errors[COUNT_RECEIVE_ERRORS] = 3;
	AWAIT(sim, is_quarantined(sim, port), SECONDS(60));
	sim->fabric->sma_service_us = MS(2);
	loaded_subnet = masters_subnet(sim);
	EACH_ITEM(struct host, host, sim->hosts->all)
		if (host->port != port && host->port != sim_master(sim)->port)
			ask_again(&is_wanted,
				  &(struct smp_result){
					  .target.port = port_id_of(as_known(sim, host->port)) });
	sim_run(sim, SECONDS(2));
	for (unsigned i = 0; i < 100; i++) {
		uint64_t before = masters_count(sim, "smps_sent");

		sim_run(sim, MS(100));
		least = MIN(least, masters_count(sim, "smps_sent") - before);
		most = MAX(most, masters_count(sim, "smps_sent") - before);
	}
	is_wanted = false;
	sim_run(sim, SECONDS(1));
	EXPECT(sim, least > most / 2);
}

static void probation_lengthens(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *isl = first_uplink(sim);

	for (unsigned probation_s = 20; probation_s <= 80; probation_s *= 2) {
		make_lossy(sim, isl);
		/* It goes on failing its tests. */
		sim_run(sim, SECONDS(2 * probation_s));
		EXPECT(sim, !carries_routes(isl));
		set_loss(isl, 0);
		sim_run(sim, SECONDS(probation_s * 2 / 3));
		EXPECT(sim, !carries_routes(isl));
		AWAIT(sim, carries_routes(isl), SECONDS(probation_s / 3 + 13));
		sim_settle(sim);
		EXPECT(sim, !head_alarm(sim_master(sim), "bad_link"));
	}
}

static void quarantine_survives_a_takeover(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *isl = first_uplink(sim);

	make_lossy(sim, isl);
	set_loss(isl, 0);
	sim_watch(sim);
	head_crash(sim_master(sim));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	expect_avoided(sim, isl, 0);

	struct health *health = sm_health(twin_sm(head_twin(sim_master(sim))));

	EXPECT(sim, health_release(health, isl->far->device->guid, isl->far->number));
	AWAIT(sim, carries_routes(isl), SECONDS(1));
	sim_settle(sim);
}

/* For a minute, with a hundred traps a second from the switch. */
static void flap(struct sim *sim, struct sim_port *port)
{
	struct head *master = busy_master(sim);
	size_t log_size = master->log->len;
	uint64_t sweeps = sm_sweep_stats(twin_sm(head_twin(master))).finished;

	sim_churn(sim, false);
	for (unsigned i = 0; i < 6000; i++) {
		if (i % 10 == 0)
			link_reset(port);
		trap_send_once(port, TRAP_LINK_STATE);
		sim_run(sim, MS(10));
	}
	EXPECT(sim, is_quarantined(sim, port) && count_quarantined(sim) == 1);
	EXPECT(sim, sim_end_watch(sim) < SECONDS(1) && sim_master(sim) == master);
	EXPECT(sim, sm_sweep_stats(twin_sm(head_twin(master))).finished - sweeps < 1500);

	EXPECT(sim, master->log->len - log_size < 5000);

	g_autofree char *name = g_strdup_printf("%s port %u", port->device->name, port->number);

	EXPECT(sim,
	       head_log_count(master, name) && head_log_count(master, "keeps going down") == 1);
	sim_settle(sim);
}

static void isl_flaps(struct sim *sim)
{
	struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	flap(sim, isl);
	EXPECT(sim, !carries_routes(isl));
}

static void host_link_flaps(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 3)->port;

	port->is_exempt = true; /* or it might be one of the hosts that watch the SA */
	flap(sim, port->far);
}

static void error_traps_quarantine_a_link(struct sim *sim)
{
	struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	sim_bring_up(sim);
	for (unsigned trap = TRAP_LINK_INTEGRITY; trap <= TRAP_FLOW_CONTROL_WATCHDOG; trap++) {
		EXPECT(sim, !count_quarantined(sim));
		trap_send_once(isl, trap);
		sim_run(sim, SECONDS(2));
	}
	expect_avoided(sim, isl, 0);
	EXPECT(sim, head_log_count(sim_master(sim), "reports buffer overruns") == 1);
}

static void narrow_link_is_reported_once(struct sim *sim)
{
	struct sim_port *isl = sim->fabric->isls->pdata[3];

	isl->info.width_enabled = 1;
	link_reset(isl);
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	sweep(sim);
	sim_run(sim, SECONDS(1));
	EXPECT(sim, masters_count(sim, "link_slow") == 1 && !count_quarantined(sim));
	EXPECT(sim, head_log_count(sim_master(sim),
				   "runs 1x at 50 Gb/s, where both ends can do 4x at 200 Gb/s"));
}

static void probes_follow_a_reloaded_timeout(struct sim *sim)
{
	sim_bring_up(sim);
	sim_configure(sim, "transaction_timeout", "200");
	sim_run(sim, SECONDS(1));
	sim_settle(sim);
	make_lossy(sim, first_uplink(sim));
}

static void flaps_count_in_any_two_minutes(struct sim *sim)
{
	static const unsigned pauses_s[] = { 100, 5, 5, 15, 5 };
	struct sim_port *isl = sim->fabric->isls->pdata[3];

	sim_bring_up(sim);
	for (size_t i = 0; i <= G_N_ELEMENTS(pauses_s); i++) {
		EXPECT(sim, !count_quarantined(sim));
		cable_set_plugged(isl, false);
		sim_run(sim, SECONDS(1));
		cable_set_plugged(isl, true);
		if (i < G_N_ELEMENTS(pauses_s))
			sim_run(sim, SECONDS(pauses_s[i] - 1));
	}
	expect_avoided(sim, isl, SECONDS(2));
}

static void clearing_forgets_a_served_probation(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *isl = first_uplink(sim);
	struct health *health = sm_health(twin_sm(head_twin(sim_master(sim))));
	const struct sim_port *ends[] = { isl, isl->far };

	for (unsigned i = 0; i < G_N_ELEMENTS(ends); i++) {
		make_lossy(sim, isl);
		set_loss(isl, 0);
		AWAIT(sim, carries_routes(isl), SECONDS(35));
		sim_settle(sim);
		EXPECT(sim, health_release(health, ends[i]->device->guid, ends[i]->number));
		EXPECT(sim, !g_tree_nnodes(masters_state(sim)->quarantines));
		EXPECT(sim, !health_release(health, ends[i]->device->guid, ends[i]->number));
		sim_run(sim, SECONDS(1));
	}
}

#define NO_COUNTERS "link_counter_interval_s 0 "

static const struct scenario scenarios[] = {
	BOTH_WAYS(lossy_link_is_found_by_probes, .settings = NO_COUNTERS),
	SCENARIO(any_lossy_link_is_found, .topology.shape = SHAPE_THREE_LEVELS),
	SCENARIO(fabric_comes_up_with_a_lossy_link, .is_unpaired = true),
	SCENARIO(lost_readings_lead_to_the_link, .settings = "sweep_interval 0"),
	SCENARIO(only_way_stays_in_use, USUAL),
	SCENARIO(lossy_host_link_is_named, USUAL),
	SCENARIO(silent_agents_are_not_bad_links, USUAL),
	SCENARIO(agents_wake_in_mid_test, .settings = NO_COUNTERS "sweep_interval 0"),
	SCENARIO(host_hangs_in_mid_test, .settings = NO_COUNTERS),
	SCENARIO(our_own_smps_condemn_no_link, .settings = NO_COUNTERS),
	SCENARIO(quarantined_link_slows_no_other_smp, .settings = "sweep_interval 0"),
	SCENARIO(probation_lengthens, .settings = "link_probation_s 20"),
	BOTH_WAYS(quarantine_survives_a_takeover, USUAL),
	SCENARIO(isl_flaps, USUAL),
	SCENARIO(host_link_flaps, USUAL),
	SCENARIO(error_traps_quarantine_a_link, USUAL),
	SCENARIO(narrow_link_is_reported_once, USUAL),
	SCENARIO(probes_follow_a_reloaded_timeout,
		 .settings = NO_COUNTERS "transaction_timeout 30000"),
	SCENARIO(flaps_count_in_any_two_minutes, USUAL),
	SCENARIO(clearing_forgets_a_served_probation, .settings = "link_probation_s 20"),
};

SCENARIOS_MAIN(scenarios)
