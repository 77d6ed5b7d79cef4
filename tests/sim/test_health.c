/* Finding the bad cable, keeping routes off it, and blaming no other. */
#include "sm/base/counter.h"
#include "sm/health/health.h"
#include "sm/sm.h"
#include "tests/sim/audit.h"
#include "tests/sim/scenario.h"
#include "tests/sim/sma.h"

#include <string.h>

static const struct port *as_known(struct sim *sim, const struct sim_port *port)
{
	return state_port(masters_state(sim), port->device->guid, port->number);
}

static bool is_quarantined(struct sim *sim, const struct sim_port *port)
{
	return as_known(sim, port) && link_quarantine(as_known(sim, port));
}

static unsigned count_quarantined(struct sim *sim)
{
	unsigned count = 0;

	EACH_QUARANTINE(record, masters_state(sim))
		count += record->in_force;
	return count;
}

static bool sends_by(const struct sim_port *port)
{
	const struct device *device = port->device;

	for (unsigned lid = 1; lid <= device->switch_info.lft_top; lid++)
		if (switch_route(device, lid) == port->number)
			return true;
	for (unsigned mlid = MLID_FIRST; mlid < MLID_FIRST + GROUP_IDS; mlid++)
		if (switch_forwards(device, mlid, port->number))
			return true;
	return false;
}

static bool carries_routes(const struct sim_port *isl)
{
	return sends_by(isl) || sends_by(isl->far);
}

static void set_loss(struct sim_port *port, unsigned percent)
{
	port->loss = port->far->loss = percent;
}

static uint64_t count(struct sim *sim, const char *name)
{
	return counter_value(head_runtime(sim_master(sim)), name);
}

/* The one by which the master's SMPs reach its standby. */
static struct sim_port *first_uplink(struct sim *sim)
{
	const struct port *standby = as_known(sim, sim_standby(sim)->port);
	struct dr_path path;

	EXPECT(sim, dr_routes_to(subnet_routes(sm_subnet(twin_sm(head_twin(sim_master(sim))))),
				 standby, &path));
	return &sim_master(sim)->port->far->device->ports[path.ports[1]];
}

static void sweep(struct sim *sim)
{
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_HEAVY, "the test asks");
}

static void expect_avoided(struct sim *sim, struct sim_port *isl, uint64_t within_us)
{
	AWAIT(sim, is_quarantined(sim, isl) && !carries_routes(isl), within_us);
	sim_settle(sim);
	EXPECT(sim, count_quarantined(sim) == 1 && !carries_routes(isl));
	EXPECT(sim, head_alarm(sim_master(sim), "bad_link"));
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
	EXPECT(sim, count(sim, "links_probed") && !count(sim, "link_quarantined"));
	sim_heal(sim);
	sim_settle(sim);
}

static struct subnet *masters_subnet(struct sim *sim)
{
	return sm_subnet(twin_sm(head_twin(sim_master(sim))));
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
	EXPECT(sim, count(sim, "links_probed") >= 30 && !count(sim, "link_quarantined"));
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
	EXPECT(sim, count(sim, "smps_lost") >= 2 && !count(sim, "link_quarantined"));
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
	EXPECT(sim, count(sim, "smps_lost") >= 4 && !count(sim, "link_quarantined"));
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
		uint64_t before = count(sim, "smps_sent");

		sim_run(sim, MS(100));
		least = MIN(least, count(sim, "smps_sent") - before);
		most = MAX(most, count(sim, "smps_sent") - before);
	}
	is_wanted = false;
	sim_run(sim, SECONDS(1));
	EXPECT(sim, least > most / 2);
}

static void mute_device_is_not_asked_for_counters(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 4)->port;
	uint64_t readings[2];

	sim_bring_up(sim);
	sim_run(sim, SECONDS(5));
	for (unsigned is_mute = 0; is_mute < 2; is_mute++) {
		port->device->sickness.is_mute = is_mute;
		sweep(sim);
		sim_run(sim, SECONDS(10));
		readings[is_mute] = count(sim, "port_error_readings") +
				    count(sim, "port_error_readings_failed");
		sim_run(sim, SECONDS(10));
		readings[is_mute] = count(sim, "port_error_readings") +
				    count(sim, "port_error_readings_failed") - readings[is_mute];
	}
	EXPECT(sim, as_known(sim, port)->agent == AGENT_MUTE && readings[1] == readings[0] - 1);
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

static void raise_counter(struct sim *sim, struct sim_port *port, enum port_counter counter,
			  unsigned per_second)
{
	for (unsigned i = 0; i < 35; i++) {
		port->errors[counter] += per_second;
		sim_run(sim, SECONDS(1));
	}
}

static void only_rising_counters_count(struct sim *sim)
{
	struct sim_port *isl = sim->fabric->isls->pdata[3];

	isl->errors[COUNT_RECEIVE_ERRORS] = 5000;
	sim_bring_up(sim);
	sim_run(sim, SECONDS(25));
	isl->errors[COUNT_RECEIVE_ERRORS] = 0; /* as another tool would reset it */
	sim_run(sim, SECONDS(25));
	raise_counter(sim, isl, COUNT_TRANSMIT_DISCARDS, 100);
	EXPECT(sim, !count_quarantined(sim) && !count(sim, "link_errors"));

	raise_counter(sim, isl, COUNT_RECEIVE_ERRORS, 5);
	expect_avoided(sim, isl, 0);

	struct health *health = sm_health(twin_sm(head_twin(sim_master(sim))));
	g_autofree char *text = port_errors_text(health_port_errors(health, as_known(sim, isl)));

	EXPECT(sim, text && g_str_equal(text, "PortRcvErrors 300/min"));
}

static void relay_errors_are_explained(struct sim *sim)
{
	sim_bring_up(sim);
	raise_counter(sim, sim_host(sim, 0)->port->far, COUNT_RELAY_ERRORS, 50);

	const struct head *master = sim_master(sim);

	EXPECT(sim, head_log_count(master, "PortRcvSwitchRelayErrors, because of multicast") == 1);
	EXPECT(sim, head_log_count(master, "SL 15, which is mapped to no VL") == 1);
	EXPECT(sim, !count_quarantined(sim) && !head_alarm_count(master));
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
	EXPECT(sim, count(sim, "link_slow") == 1 && !count_quarantined(sim));
	EXPECT(sim, head_log_count(sim_master(sim),
				   "runs 1x at 50 Gb/s, where both ends can do 4x at 200 Gb/s"));
}

static void first_burst_on_a_clean_port_counts(struct sim *sim)
{
	struct sim_port *isl = sim->fabric->isls->pdata[3];

	sim_bring_up(sim);
	sim_run(sim, SECONDS(15));
	isl->errors[COUNT_RECEIVE_ERRORS] = UINT16_MAX;
	expect_avoided(sim, isl, SECONDS(12));
}

/* A full counter has stopped, so it cannot show that the errors have. */
static void full_counter_keeps_a_link_in_quarantine(struct sim *sim)
{
	struct sim_port *isl = sim->fabric->isls->pdata[3];
	struct sim_port *end = random_below(&sim->world, 2) ? isl : isl->far;

	sim_bring_up(sim);
	sim_run(sim, SECONDS(15));
	end->errors[COUNT_RECEIVE_ERRORS] = UINT16_MAX;
	expect_avoided(sim, isl, SECONDS(12));
	sim_run(sim, SECONDS(150));
	expect_avoided(sim, isl, 0);
	EXPECT(sim, count(sim, "link_counter_full") == 1);

	head_crash(sim_master(sim));
	sim_run(sim, SECONDS(150));
	expect_avoided(sim, isl, 0);

	end->errors[COUNT_RECEIVE_ERRORS] = 0; /* as perfquery -R would */
	sim_run(sim, SECONDS(55));
	EXPECT(sim, is_quarantined(sim, isl));
	AWAIT(sim, carries_routes(isl), SECONDS(20));
	sim_settle(sim);
	EXPECT(sim, !head_alarm(sim_master(sim), "bad_link"));
}

static void erring_link_waits_for_its_next_reading(struct sim *sim)
{
	struct sim_port *isl = sim->fabric->isls->pdata[3];

	sim_bring_up(sim);
	for (unsigned i = 0; i < 12; i++)
		raise_counter(sim, isl, COUNT_RECEIVE_ERRORS, 5);
	EXPECT(sim, is_quarantined(sim, isl) && !count(sim, "link_released"));
	AWAIT(sim, carries_routes(isl), SECONDS(210));
}

/* Every walk begins with that link. */
static void erring_own_link_hides_no_lossy_one(struct sim *sim)
{
	sim_bring_up(sim);

	struct sim_port *own = sim_master(sim)->port, *isl = first_uplink(sim);

	raise_counter(sim, own, COUNT_RECEIVE_ERRORS, 5);
	EXPECT(sim, is_quarantined(sim, own));
	isl->hides_errors = isl->far->hides_errors = true;
	set_loss(isl, 40);
	sweep(sim);
	AWAIT(sim, is_quarantined(sim, isl), SECONDS(20));
	EXPECT(sim, is_quarantined(sim, own));
}

static void errors_are_counted_over_a_whole_minute(struct sim *sim)
{
	struct sim_port *isl = sim->fabric->isls->pdata[3];

	isl->errors[COUNT_RECEIVE_ERRORS] = 1;
	sim_bring_up(sim);
	sim_run(sim, SECONDS(3));
	for (unsigned i = 0; i < 4; i++) {
		isl->errors[COUNT_RECEIVE_ERRORS] += i ? 29 : 2;
		sim_run(sim, SECONDS(35));
	}
	EXPECT(sim, count(sim, "link_errors") && !count(sim, "link_quarantined"));
	raise_counter(sim, isl, COUNT_RECEIVE_ERRORS, 2);
	expect_avoided(sim, isl, 0);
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

static bool refuse_port_1(void *health, const struct mad_packet *packet)
{
	enum {
		CLASS_AT = 1,
		STATUS_AT = 5,
		PORT_SELECT_AT = 65
	};
	struct mad_packet refusal = *packet;
	uint8_t bytes[MAD_SIZE];

	if (packet->length != MAD_SIZE || packet->bytes[CLASS_AT] != CLASS_PERFORMANCE ||
	    packet->bytes[PORT_SELECT_AT] != 1)
		return false;
	refusal.bytes = memcpy(bytes, packet->bytes, MAD_SIZE);
	bytes[STATUS_AT] = STATUS_INVALID_FIELD;
	health_receive_counters(health, &refusal);
	return true;
}

static void refused_reading_spares_the_other_ports(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *master = sim_master(sim);

	master->tap.context = sm_health(twin_sm(head_twin(master)));
	master->tap.take = refuse_port_1;
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		isl->errors[COUNT_TRANSMIT_DISCARDS] = isl->far->errors[COUNT_TRANSMIT_DISCARDS] =
			1;
	sim_run(sim, SECONDS(12));
	master->tap.take = NULL;
	EXPECT(sim, count(sim, "port_error_readings_failed"));
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls) {
		const struct port *near = as_known(sim, isl);

		EXPECT(sim, near->number == 1 || health_port_errors(master->tap.context, near));
		EXPECT(sim, near->far->number == 1 ||
				    health_port_errors(master->tap.context, near->far));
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
	SCENARIO(mute_device_is_not_asked_for_counters, USUAL),
	SCENARIO(probation_lengthens, .settings = "link_probation_s 20"),
	BOTH_WAYS(quarantine_survives_a_takeover, USUAL),
	SCENARIO(isl_flaps, USUAL),
	SCENARIO(host_link_flaps, USUAL),
	SCENARIO(error_traps_quarantine_a_link, USUAL),
	SCENARIO(only_rising_counters_count, USUAL),
	SCENARIO(relay_errors_are_explained,
		 .settings = "qos TRUE qos_sl2vl 0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,15"),
	SCENARIO(narrow_link_is_reported_once, USUAL),
	SCENARIO(first_burst_on_a_clean_port_counts, USUAL),
	SCENARIO(full_counter_keeps_a_link_in_quarantine, USUAL),
	SCENARIO(erring_link_waits_for_its_next_reading, .settings = "link_counter_interval_s 100"),
	SCENARIO(erring_own_link_hides_no_lossy_one, USUAL),
	SCENARIO(errors_are_counted_over_a_whole_minute, .settings = "link_counter_interval_s 1"),
	SCENARIO(probes_follow_a_reloaded_timeout,
		 .settings = NO_COUNTERS "transaction_timeout 30000"),
	SCENARIO(flaps_count_in_any_two_minutes, USUAL),
	SCENARIO(clearing_forgets_a_served_probation, .settings = "link_probation_s 20"),
	SCENARIO(refused_reading_spares_the_other_ports, USUAL),
};

SCENARIOS_MAIN(scenarios)
