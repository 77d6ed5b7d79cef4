/* Switches and cables that are taken out for repair. */
#include "sm/model/drain_use.h"
#include "sm/sm.h"
#include "tests/sim/audit.h"
#include "tests/sim/drains.h"
#include "tests/sim/scenario.h"

#include <string.h>

enum {
	LEAVES = 4,
};

#define TREE .topology = { SHAPE_TWO_LEVELS, .leaves = LEAVES, .spines = 3, .hosts = 3 }
#define TALL_TREE .topology = { SHAPE_THREE_LEVELS, .pods = 3, .leaves = 2, .hosts = 2 }
#define MESH .topology = { SHAPE_IRREGULAR, .leaves = 8, .spines = 10, .hosts = 2 }

static struct sim_port *spine(struct sim *sim, unsigned index)
{
	return sim_switch(sim, LEAVES + index)->ports;
}

static struct sim_port *uplink(struct sim *sim, unsigned leaf, unsigned to_spine)
{
	return &sim_switch(sim, leaf)->ports[1 + to_spine];
}

static bool is_refused(struct sim *sim, const struct sim_port *port, const char *why)
{
	const char *refusal = drains_set(sim, port, true);

	return refusal && strstr(refusal, why) &&
	       !state_drain(head_state(sim_master(sim)), port->device->guid, port->number);
}

static bool arrives(const struct device *at, const struct sim_port *to)
{
	for (unsigned hops = 0; at->is_switch && hops < SMP_MAX_HOPS; hops++) {
		uint8_t number = switch_route(at, to->info.lid);

		if (number == LFT_NO_ROUTE || !link_is_up(&at->ports[number]))
			return false;
		at = at->ports[number].far->device;
	}
	return at == to->device;
}

static void expect_hosts_reach_each_other(struct fabric *fabric)
{
	EACH_ITEM(const struct sim_port, from, fabric->adapter_ports)
		EACH_ITEM(const struct sim_port, to, fabric->adapter_ports)
			if (!arrives(from->far->device, to))
				world_fail(fabric->world, "%s cannot reach %s", from->device->name,
					   to->device->name);
}

static void inspect_routes(struct device *device, G_GNUC_UNUSED unsigned block)
{
	expect_hosts_reach_each_other(device->fabric);
}

static void set_present(struct sim_port *port, bool is_present)
{
	if (port->number)
		cable_set_plugged(port, is_present);
	else
		device_set_power(port->device, is_present);
}

/* Before the master can know of it. */
static void unplug_at_no_cost(struct sim *sim, struct sim_port *port)
{
	EXPECT(sim, !drains_is_crossed(sim, port));
	set_present(port, false);
	expect_hosts_reach_each_other(sim->fabric);
	EXPECT(sim, multicast_flows(sim->fabric, STEADY_GROUP));
}

static void any_part_is_unplugged_at_no_cost(struct sim *sim)
{
	unsigned granted = 0;

	sim_bring_up(sim);
	for (unsigned round = 0; round < 8 || !granted; round++) {
		const struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);
		struct sim_port *port = round % 2 ? isl->far : isl->far->device->ports;

		sim_churn(sim, true);
		sim->fabric->inspects = inspect_routes;

		const char *refusal = drains_set(sim, port, true);

		sim->fabric->inspects = NULL;
		EXPECT(sim, !refusal || strstr(refusal, "the hosts on") || strstr(refusal, "hang"));
		if (refusal)
			continue;
		granted++;
		unplug_at_no_cost(sim, port);
		sim_settle(sim);
		set_present(port, true);
		sim_settle(sim);
		EXPECT(sim, !drains_is_crossed(sim, port));
		EXPECT(sim, !head_alarm(sim_master(sim), "drain_in_use"));
		if (random_chance(&sim->world, 50))
			EXPECT(sim, !drains_set(sim, port, false));
	}
}

static GByteArray *list_routes(struct sim *sim)
{
	GByteArray *routes = g_byte_array_new();

	EACH_ITEM(const struct device, at, sim->fabric->switches)
		EACH_ITEM(const struct sim_port, host, sim->fabric->adapter_ports)
			g_byte_array_append(routes, &(uint8_t){ switch_route(at, host->info.lid) },
					    1);
	return routes;
}

static void it_holds_until_undrained(struct sim *sim)
{
	struct sim_port *drained = spine(sim, 1);

	sim_bring_up(sim);
	sm_sweep(twin_sm(head_twin(sim_master(sim))), SWEEP_REROUTE, NULL);
	sim_run(sim, SECONDS(3));

	g_autoptr(GByteArray) before = list_routes(sim);

	EXPECT(sim, !drains_set(sim, drained, true));
	head_crash(sim_master(sim));
	sim_settle(sim);
	unplug_at_no_cost(sim, drained);
	sim_settle(sim);
	sim_run(sim, SECONDS(2));
	head_cut_power(sim_master(sim));
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, !drains_is_crossed(sim, drained));
	EXPECT(sim, !drains_set(sim, drained, false));
	sim_settle(sim);

	g_autoptr(GByteArray) after = list_routes(sim);

	EXPECT(sim, !memcmp(before->data, after->data, before->len));
}

static void its_loss_to_a_stale_standby_is_told(struct sim *sim)
{
	sim_bring_up(sim);

	struct head *old = sim_master(sim);
	g_autofree char *text =
		g_strdup_printf("switches: " GUID_FORMAT, spine(sim, 0)->device->guid);

	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
	EXPECT(sim, !drains_set(sim, spine(sim, 0), true));
	head_stall(old, NEVER);
	AWAIT(sim, head_is_master(sim_other(sim, old)), SECONDS(5));
	sim_run(sim, SECONDS(2));
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, head_log_count(old, "drain_changes_lost") == 1 && head_log_count(old, text));
}

static void it_is_on_disk_when_granted(struct sim *sim)
{
	sim_bring_up(sim);
	EXPECT(sim, !drains_set(sim, uplink(sim, 0, 1), true));
	EXPECT(sim, !drains_set(sim, uplink(sim, 0, 1)->far, false));
	EXPECT(sim, !drains_set(sim, spine(sim, 0), true));
	head_cut_power(&sim->heads[0]);
	head_cut_power(&sim->heads[1]);
	sim_heal(sim);
	sim_settle(sim);
	EXPECT(sim, tree_size(head_state(sim_master(sim))->drains) == 1);
}

static void the_next_master_finishes_it(struct sim *sim)
{
	struct head *master = busy_master(sim);

	drains_ask(sim, master, spine(sim, 0), true);
	AWAIT(sim, tree_size(head_state(sim_standby(sim))->drains), SECONDS(1));
	head_crash(master);
	AWAIT(sim, sim_masters(sim), SECONDS(1));
	AWAIT(sim, !drains_set(sim, spine(sim, 0), true), SECONDS(5));
	unplug_at_no_cost(sim, spine(sim, 0));
}

static void it_cuts_no_host_off(struct sim *sim)
{
	sim_bring_up(sim);
	EXPECT(sim, is_refused(sim, sim_switch(sim, 1)->ports, "hosts hang from it"));
	EXPECT(sim, is_refused(sim, sim_host(sim, 0)->port->far, "only a switch"));
	EXPECT(sim, is_refused(sim, sim_host(sim, 0)->port, "only a switch"));
	EXPECT(sim, !drains_set(sim, spine(sim, 0), true));
	EXPECT(sim, !drains_set(sim, uplink(sim, 1, 1), true));
	EXPECT(sim, is_refused(sim, spine(sim, 2), "not drained already"));
	EXPECT(sim, is_refused(sim, uplink(sim, 1, 2)->far, "not drained already"));
	cable_set_plugged(uplink(sim, 2, 0), false);
	cable_set_plugged(uplink(sim, 2, 1), false);
	sim_settle(sim);
	EXPECT(sim, is_refused(sim, uplink(sim, 2, 2), "no other way to the rest"));
}

static void a_link_in_quarantine_is_no_way_around(struct sim *sim)
{
	sim_bring_up(sim);
	link_reset(uplink(sim, 1, 1));
	AWAIT(sim, head_alarm(sim_master(sim), "bad_link"), SECONDS(5));
	sim_settle(sim);
	EXPECT(sim, is_refused(sim, spine(sim, 0), "in quarantine"));
	EXPECT(sim, !drains_set(sim, uplink(sim, 1, 1), true));
}

static void sicken(struct sim *sim, struct device *device)
{
	device_set_sickness(device, (struct sickness){ .is_mute = true });
	AWAIT(sim,
	      state_node(head_state(sim_master(sim)), device->guid)->ports->agent == AGENT_MUTE,
	      SECONDS(30));
}

static void a_mute_switch_can_be_drained_but_is_no_way_around(struct sim *sim)
{
	sim_bring_up(sim);

	unsigned sick = random_below(&sim->world, 2);

	sicken(sim, spine(sim, sick)->device);
	EXPECT(sim, is_refused(sim, spine(sim, !sick), "takes no Set"));
	EXPECT(sim, !drains_set(sim, spine(sim, sick), true));
	unplug_at_no_cost(sim, spine(sim, sick));
}

static void a_mute_leaf_keeps_its_uplinks(struct sim *sim)
{
	sim_bring_up(sim);
	sicken(sim, sim_switch(sim, 1));
	EXPECT(sim, is_refused(sim, spine(sim, 0), "cannot move"));
}

static void it_is_not_granted_while_a_switch_keeps_its_routes(struct sim *sim)
{
	sim_bring_up(sim);
	device_set_sickness(sim_switch(sim, 1), (struct sickness){ .drops_sets = true });

	const char *refusal = drains_set(sim, spine(sim, 0), true);

	EXPECT(sim, refusal && strstr(refusal, "do not unplug"));
	AWAIT(sim, head_alarm(sim_master(sim), "drain_in_use"), SECONDS(10));
	sim_cure(sim);
	AWAIT(sim, !drains_is_crossed(sim, spine(sim, 0)), SECONDS(30));
}

static void failures_that_force_routes_back_raise_an_alarm(struct sim *sim)
{
	sim_bring_up(sim);
	EXPECT(sim, !drains_set(sim, spine(sim, 0), true));
	cable_set_plugged(uplink(sim, 2, 1), false);
	sim_settle(sim);
	AWAIT(sim, head_alarm(sim_master(sim), "drain_in_use"), SECONDS(3));
	head_crash(sim_master(sim));
	sim_settle(sim);
	AWAIT(sim, head_alarm(sim_master(sim), "drain_in_use"), SECONDS(3));
	sim_heal(sim);
	sim_settle(sim);
	AWAIT(sim, !head_alarm(sim_master(sim), "drain_in_use"), SECONDS(3));
}

static void a_leaf_is_drained_once_its_hosts_are_off(struct sim *sim)
{
	struct device *leaf = sim_switch(sim, 1);

	sim_bring_up(sim);
	EACH_ITEM(const struct sim_port, host, sim->fabric->adapter_ports)
		if (host->far->device == leaf)
			device_set_power(host->device, false);
	sim_settle(sim);
	EXPECT(sim, !drains_set(sim, leaf->ports, true));
	sim_heal(sim);
	sim_settle(sim);
	AWAIT(sim, head_alarm(sim_master(sim), "drain_in_use"), SECONDS(3));
}

/* Whatever leaves the switch is lost and counted, such as a poll of one twin by the other. */
static void no_smp_to_another_device_crosses_it(struct sim *sim)
{
	sim_bring_up(sim);
	sim_run(sim, SECONDS(1));
	for (unsigned i = 0; i < 2; i++) {
		EXPECT(sim, !drains_set(sim, spine(sim, i), true));
		for (unsigned leaf = 0; leaf < LEAVES; leaf++)
			uplink(sim, leaf, i)->loss = 100;
		sim_run(sim, MS(1100));
		for (unsigned leaf = 0; leaf < LEAVES; leaf++) {
			struct dr_routes *routes = subnet_routes(masters_subnet(sim));
			const struct port *egress[SMP_MAX_HOPS];
			struct dr_path path;

			uplink(sim, leaf, i)->loss = 0;
			EXPECT(sim, !uplink(sim, leaf, i)->errors[COUNT_RECEIVE_ERRORS]);
			EXPECT(sim, dr_routes_to(routes,
						 state_port(head_state(sim_master(sim)),
							    sim_switch(sim, leaf)->guid, 0),
						 &path));
			for (unsigned hop = dr_routes_trace(routes, &path, egress); hop--;)
				EXPECT(sim, !link_is_drained(egress[hop]));
		}
		EXPECT(sim, !drains_set(sim, spine(sim, i), false));
	}
}

static const struct scenario scenarios[] = {
	BOTH_WAYS(any_part_is_unplugged_at_no_cost, TREE),
	{ "any_part_of_a_tall_tree", any_part_is_unplugged_at_no_cost, { TALL_TREE }, false },
	{ "any_part_of_a_mesh", any_part_is_unplugged_at_no_cost, { MESH }, false },
	{ "any_part_with_aggregation_nodes",
	  any_part_is_unplugged_at_no_cost,
	  { USUAL, .topology.has_aggregation_nodes = true },
	  false },
	SCENARIO(it_holds_until_undrained, TREE),
	SCENARIO(its_loss_to_a_stale_standby_is_told, TREE),
	SCENARIO(it_is_on_disk_when_granted, TREE),
	BOTH_WAYS(the_next_master_finishes_it, TREE),
	SCENARIO(it_cuts_no_host_off, TREE),
	SCENARIO(a_link_in_quarantine_is_no_way_around, USUAL, .settings = "link_flap_limit 1"),
	SCENARIO(a_mute_switch_can_be_drained_but_is_no_way_around, USUAL),
	SCENARIO(a_mute_leaf_keeps_its_uplinks, USUAL),
	SCENARIO(it_is_not_granted_while_a_switch_keeps_its_routes, USUAL),
	SCENARIO(failures_that_force_routes_back_raise_an_alarm, USUAL),
	SCENARIO(a_leaf_is_drained_once_its_hosts_are_off, USUAL),
	SCENARIO(no_smp_to_another_device_crosses_it, USUAL,
		 .settings = "sweep_interval 0 link_counter_interval_s 0"),
};

SCENARIOS_MAIN(scenarios)
