/* One GUID answers in two places, or seems to. */
#include "tests/sim/scenario.h"

#include <string.h>

static void copy_guid(struct device *to, const struct device *from)
{
	to->guid = from->guid;
	for (unsigned number = 0; number <= to->port_count; number++)
		to->ports[number].guid = to->ports[number].guids[0] = from->ports[number].guid;
}

static void expect_clash(struct sim *sim, const struct device *first, const struct device *second)
{
	AWAIT(sim, head_alarm(sim_master(sim), "duplicate_guid"), SECONDS(2));

	const char *text = head_alarm(sim_master(sim), "duplicate_guid");

	EXPECT(sim, strstr(text, first->name) && strstr(text, second->name));
}

static void two_hosts_share_a_guid(struct sim *sim)
{
	struct sim_port *owner = sim_host(sim, 3)->port, *copy = sim_host(sim, 6)->port;
	struct sim_port *latecomer = sim_host(sim, 7)->port;

	cable_set_plugged(copy, false);
	cable_set_plugged(latecomer, false);
	sim_bring_up(sim);
	copy_guid(copy->device, owner->device);
	copy->is_exempt = true;
	cable_set_plugged(copy, true);
	expect_clash(sim, owner->far->device, copy->far->device);
	cable_set_plugged(latecomer, true);
	AWAIT(sim, latecomer->info.state == PORT_ACTIVE, SECONDS(1));
	sim_run(sim, SECONDS(1));
	sim_watch(sim);
	sim_run(sim, SECONDS(15));
	EXPECT(sim, !copy->info.lid && head_log_count(sim_master(sim), "answers both at") == 1);
	cable_set_plugged(copy, false);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
	EXPECT(sim, !head_alarm(sim_master(sim), "duplicate_guid"));
}

static void two_switches_share_a_guid(struct sim *sim)
{
	struct device *owner = sim_switch(sim, 1), *copy = sim_switch(sim, 2);

	device_set_power(copy, false);
	sim_bring_up(sim);
	sim_watch(sim);
	copy_guid(copy, owner);
	device_set_power(copy, true);
	sim_run(sim, SECONDS(15));
	EXPECT(sim, head_alarm(sim_master(sim), " port 2 and at switch") &&
			    head_log_count(sim_master(sim), "answers both at") <= 2);
	EXPECT(sim, !copy->ports->info.lid);
	device_set_power(copy, false);
	sim_expect_quiet(sim, CRASH_OUTAGE_US);
}

static void cold_fabric_has_a_duplicate(struct sim *sim)
{
	struct sim_port *one = sim_host(sim, 3)->port, *other = sim_host(sim, 6)->port;

	copy_guid(other->device, one->device);
	head_start(&sim->heads[0]);
	sim_run(sim, SECONDS(2));
	expect_clash(sim, one->far->device, other->far->device);
	EXPECT(sim, !one->info.lid != !other->info.lid);
	cable_set_plugged(one->info.lid ? other : one, false);
	sim_settle(sim);
}

static void alarm_ends_with_the_switch_that_had_the_duplicate(struct sim *sim)
{
	struct sim_port *owner = sim_host(sim, 3)->port, *copy = sim_host(sim, 6)->port;

	cable_set_plugged(copy, false);
	sim_bring_up(sim);
	copy_guid(copy->device, owner->device);
	cable_set_plugged(copy, true);
	expect_clash(sim, owner->far->device, copy->far->device);
	device_set_power(copy->far->device, false);
	AWAIT(sim, !head_alarm(sim_master(sim), "duplicate_guid"), SECONDS(15));
}

static void loopback_plug_holds_up_no_sweep(struct sim *sim)
{
	struct sim_port *host = sim_host(sim, 6)->port;
	struct device *leaf = sim_switch(sim, 1);
	struct sim_port *plugged = &leaf->ports[leaf->port_count];

	sim_bring_up(sim);
	cable_connect(plugged, plugged);
	AWAIT(sim, head_alarm(sim_master(sim), "loopback plug"), SECONDS(2));
	link_reset(host);
	AWAIT(sim, host->info.state == PORT_ACTIVE, SECONDS(1));
}

/* As when its firmware is set to split the ports otherwise. No master sees its links fall. */
static void switch_returns_with_another_port_count(struct sim *sim)
{
	struct device *device = sim_switch(sim, 0);

	sim_bring_up(sim);
	device_set_power(device, false);
	AWAIT(sim, !sim_masters(sim), SECONDS(1));
	device->port_count--;
	device_set_power(device, true);
	sim_settle_keeping_lids(sim);
	EXPECT(sim, state_node(masters_state(sim), device->guid)->record.info.port_count ==
			    device->port_count);
	EXPECT(sim, !head_log_count(sim_master(sim), "duplicate_guid"));
}

static const struct scenario scenarios[] = {
	SCENARIO(two_hosts_share_a_guid, USUAL),
	SCENARIO(two_switches_share_a_guid, USUAL),
	SCENARIO(cold_fabric_has_a_duplicate, .is_unpaired = true),
	SCENARIO(alarm_ends_with_the_switch_that_had_the_duplicate, USUAL),
	SCENARIO(loopback_plug_holds_up_no_sweep, USUAL),
	SCENARIO(switch_returns_with_another_port_count, .topology.shape = SHAPE_ONE_SWITCH),
};

SCENARIOS_MAIN(scenarios)
