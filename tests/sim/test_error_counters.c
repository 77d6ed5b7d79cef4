/* What the ports' error counters say of their links, and what they do not. */
#include "sm/health/health.h"
#include "sm/sm.h"
#include "tests/sim/bad_links.h"
#include "tests/sim/scenario.h"

#include <string.h>

static void mute_device_is_not_asked_for_counters(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 4)->port;
	uint64_t readings[2];

	sim_bring_up(sim);
	sim_run(sim, SECONDS(5));
	for (unsigned is_mute = 0; is_mute < 2; is_mute++) {
		port->device->sickness.is_mute = is_mute;
		sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_HEAVY, "the test asks");
		sim_run(sim, SECONDS(10));
		readings[is_mute] = masters_count(sim, "port_error_readings") +
				    masters_count(sim, "port_error_readings_failed");
		sim_run(sim, SECONDS(10));
		readings[is_mute] = masters_count(sim, "port_error_readings") +
				    masters_count(sim, "port_error_readings_failed") -
				    readings[is_mute];
	}
	EXPECT(sim, as_known(sim, port)->agent == AGENT_MUTE && readings[1] == readings[0] - 1);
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
	EXPECT(sim, !count_quarantined(sim) && !masters_count(sim, "link_errors"));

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
	EXPECT(sim, masters_count(sim, "link_counter_full") == 1);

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
	EXPECT(sim, is_quarantined(sim, isl) && !masters_count(sim, "link_released"));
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
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_HEAVY, "the test asks");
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
	EXPECT(sim, masters_count(sim, "link_errors") && !masters_count(sim, "link_quarantined"));
	raise_counter(sim, isl, COUNT_RECEIVE_ERRORS, 2);
	expect_avoided(sim, isl, 0);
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
	EXPECT(sim, masters_count(sim, "port_error_readings_failed"));
	EACH_ITEM(struct sim_port, isl, sim->fabric->isls) {
		const struct port *near = as_known(sim, isl);

		EXPECT(sim, near->number == 1 || health_port_errors(master->tap.context, near));
		EXPECT(sim, near->far->number == 1 ||
				    health_port_errors(master->tap.context, near->far));
	}
}

static const struct scenario scenarios[] = {
	SCENARIO(mute_device_is_not_asked_for_counters, USUAL),
	SCENARIO(only_rising_counters_count, USUAL),
	SCENARIO(relay_errors_are_explained,
		 .settings = "qos TRUE qos_sl2vl 0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,15"),
	SCENARIO(first_burst_on_a_clean_port_counts, USUAL),
	SCENARIO(full_counter_keeps_a_link_in_quarantine, USUAL),
	SCENARIO(erring_link_waits_for_its_next_reading, .settings = "link_counter_interval_s 100"),
	SCENARIO(erring_own_link_hides_no_lossy_one, USUAL),
	SCENARIO(errors_are_counted_over_a_whole_minute, .settings = "link_counter_interval_s 1"),
	SCENARIO(refused_reading_spares_the_other_ports, USUAL),
};

SCENARIOS_MAIN(scenarios)
