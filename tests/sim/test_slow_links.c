/* Links that run below what they should, and the options that hold them down on purpose. */
#include "sm/sm.h"
#include "tests/sim/scenario.h"

#include <string.h>

enum {
	WIDTH_1X = 1,
	WIDTH_4X = 2,
	SPEED_EDR = 2,
};

#define TREE .topology = { SHAPE_TWO_LEVELS, .leaves = 4, .spines = 4, .hosts = 8 }

/* As ibportstate does. */
static void enable_widths(struct sim_port *port, uint8_t widths)
{
	port->info.width_enabled = widths;
	link_reset(port);
}

static const char *slow_alarm(struct sim *sim)
{
	return head_alarm(sim_master(sim), "slow_link");
}

static unsigned count_hosts_routed_by(struct sim *sim, const struct sim_port *port)
{
	unsigned count = 0;

	EACH_ITEM(const struct sim_port, host, sim->fabric->adapter_ports)
		count += switch_route(port->device, host->info.lid) == port->number;
	return count;
}

static void a_link_limited_by_hand_is_named_and_relieved(struct sim *sim)
{
	struct sim_port *uplink = &sim_switch(sim, 1)->ports[1];

	sim_bring_up(sim);
	enable_widths(uplink, WIDTH_1X);
	AWAIT(sim, slow_alarm(sim), SECONDS(2));
	EXPECT(sim, strstr(slow_alarm(sim), "1x at 50 Gb/s, where both ends can do 4x"));
	sim_settle(sim);
	/* A thirteenth of the capacity, for 24 hosts. */
	EXPECT(sim, count_hosts_routed_by(sim, uplink) - 1 < 2);
	EXPECT(sim, uplink->info.width_enabled == WIDTH_1X);
	EXPECT(sim, head_alarm_count(sim_master(sim)) == 1);

	head_crash(busy_master(sim));
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	AWAIT(sim, slow_alarm(sim), SECONDS(2));

	enable_widths(uplink, WIDTH_1X | WIDTH_4X);
	sim_run(sim, SECONDS(2));
	EXPECT(sim, !slow_alarm(sim) && count_hosts_routed_by(sim, uplink) == 6);
}

static void restless_hosts_do_not_hide_a_slow_link(struct sim *sim)
{
	sim_bring_up(sim);
	enable_widths(&sim_switch(sim, 1)->ports[1], WIDTH_1X);
	for (unsigned i = 0; i < 10; i++) {
		link_reset(sim_host(sim, 5 + i)->port);
		sim_run(sim, MS(300));
	}
	EXPECT(sim, slow_alarm(sim));
}

/* On ibsim it does not go down to retrain. */
static void a_rate_that_changes_in_place_moves_routes(struct sim *sim)
{
	struct sim_port *uplink = &sim_switch(sim, 1)->ports[1];

	sim_bring_up(sim);
	uplink->info.width_active = uplink->far->info.width_active = WIDTH_1X;
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_HEAVY, NULL);
	AWAIT(sim, slow_alarm(sim) && count_hosts_routed_by(sim, uplink) <= 2, SECONDS(2));
}

static void make_older(struct device *device)
{
	device->model.speed_ext = SPEED_EDR;
	device_set_power(device, false);
	device_set_power(device, true);
}

static void an_older_host_is_not_slow_but_an_odd_switch_port_is(struct sim *sim)
{
	struct sim_port *uplink = &sim_switch(sim, 1)->ports[1];

	make_older(sim_host(sim, 3)->port->device);
	sim_bring_up(sim);
	sim_run(sim, SECONDS(2));
	EXPECT(sim, !slow_alarm(sim));
	uplink->info.width_supported = WIDTH_1X;
	enable_widths(uplink, WIDTH_1X);
	AWAIT(sim, slow_alarm(sim), SECONDS(2));
	EXPECT(sim, strstr(slow_alarm(sim), "most of its like run 4x"));
}

static void forced_links_are_not_slow(struct sim *sim)
{
	struct sim_port *isl = sim->fabric->isls->pdata[0];

	sim_bring_up(sim);
	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		EXPECT(sim, port->info.width_enabled == WIDTH_1X && port->info.speed_enabled == 3 &&
				    port->far->info.speed_ext_enabled == 3);
	link_reset(isl);
	sim_settle(sim);
	sim_run(sim, SECONDS(2));
	EXPECT(sim, isl->info.width_active == WIDTH_1X && isl->info.speed_ext_active == SPEED_EDR);
	EXPECT(sim, !head_alarm_count(sim_master(sim)));

	sim_watch(sim);
	sim_configure(sim, "force_link_speed_ext", "30");
	sim_configure(sim, "force_link_speed", "15");
	sim_configure(sim, "force_link_width", "255");
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	AWAIT(sim, slow_alarm(sim), SECONDS(2));
	EXPECT(sim, !isl->info.speed_ext_enabled && isl->info.width_enabled == WIDTH_1X);
}

static void an_option_that_would_leave_no_link_is_ignored(struct sim *sim)
{
	make_older(sim_host(sim, 3)->port->device);
	sim_bring_up(sim);

	const struct sim_port *older = sim_host(sim, 3)->port;

	EXPECT(sim, older->info.speed_ext_enabled == 3 && older->far->info.speed_ext_enabled == 7);
	EXPECT(sim, sim_host(sim, 2)->port->info.speed_ext_enabled == 4);
	EXPECT(sim, older->info.width_enabled == 3);
}

static void a_forced_speed_is_lifted_for_an_older_adapter(struct sim *sim)
{
	struct sim_port *port = sim_host(sim, 3)->port;

	sim_bring_up(sim);
	make_older(port->device);
	sim_settle(sim);
	link_reset(port);
	sim_settle(sim);
	EXPECT(sim, port->info.speed_ext_active == SPEED_EDR);
}

static const struct scenario scenarios[] = {
	SCENARIO(a_link_limited_by_hand_is_named_and_relieved, TREE),
	SCENARIO(restless_hosts_do_not_hide_a_slow_link, TREE),
	SCENARIO(a_rate_that_changes_in_place_moves_routes, TREE),
	SCENARIO(an_older_host_is_not_slow_but_an_odd_switch_port_is, TREE),
	SCENARIO(forced_links_are_not_slow, USUAL,
		 .settings = "force_link_width 17 force_link_speed 3 force_link_speed_ext 3"),
	SCENARIO(an_option_that_would_leave_no_link_is_ignored, USUAL,
		 .settings = "force_link_width 8 force_link_speed_ext 4"),
	SCENARIO(a_forced_speed_is_lifted_for_an_older_adapter,
		 .settings = "force_link_speed_ext 4"),
};

SCENARIOS_MAIN(scenarios)
