/* What the pair remembers of the fabric, and what it says when a part is gone or has moved. */
#include "sm/model/baseline.h"
#include "sm/readers.h"
#include "sm/sm.h"
#include "tests/sim/drains.h"
#include "tests/sim/healthy_rest.h"
#include "tests/sim/scenario.h"

#include <string.h>

#define ALARM_US SECONDS(4)
#define LEAVES 4
#define WIDE .topology = { SHAPE_TWO_LEVELS, .leaves = LEAVES, .spines = 3 }

static bool has_no_baseline_alarm(const struct head *head)
{
	return !head_alarm(head, "missing_switch") && !head_alarm(head, "missing_cable") &&
	       !head_alarm(head, "moved_cable");
}

static struct head *learn(struct sim *sim)
{
	sim_bring_up(sim);
	AWAIT(sim,
	      tree_size(head_state(sim_standby(sim))->baseline.nodes) == sim->fabric->devices->len,
	      SECONDS(1));
	return sim_master(sim);
}

static struct device *any_spine(struct sim *sim)
{
	const struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		if (port->far->device == isl->device)
			return isl->far->device;
	return isl->device;
}

static uint64_t missing_since_s(const struct head *head, const struct device *device)
{
	return baseline_node(head_state(head), device->guid)->missing_since_s;
}

static void on_done(void *is_done, const char *failure)
{
	*(bool *)is_done = !failure;
}

static void accept_present(struct sim *sim, struct head *head)
{
	bool is_done = false;

	baseline_accept(readers_baseline(twin_readers(head_twin(head))), on_done, &is_done);
	AWAIT(sim, is_done, SECONDS(2));
}

static void lost_switch_outlives_both_twins(struct sim *sim)
{
	struct head *first = learn(sim), *second = sim_other(sim, first);
	struct device *spine = any_spine(sim);

	device_set_power(spine, false);
	AWAIT(sim, alarm_names(first, "missing_switch", spine), ALARM_US);
	EXPECT(sim, !head_alarm(first, "missing_cable"));

	uint64_t since_s = missing_since_s(first, spine);

	head_crash(first);
	AWAIT(sim, alarm_names(second, "missing_switch", spine), SECONDS(2));
	head_crash(second);
	head_start(first);
	head_start(second);
	sim_settle(sim);
	AWAIT(sim, alarm_names(sim_master(sim), "missing_switch", spine), ALARM_US);
	EXPECT(sim, since_s && missing_since_s(sim_master(sim), spine) == since_s);
	device_set_power(spine, true);
	AWAIT(sim, has_no_baseline_alarm(sim_master(sim)), ALARM_US);
	EXPECT(sim, !missing_since_s(sim_master(sim), spine));
}

static void lost_cable_until_accepted(struct sim *sim)
{
	struct head *master = learn(sim), *standby = sim_other(sim, master);
	struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	cable_set_plugged(isl, false);
	AWAIT(sim, alarm_names(master, "missing_cable", isl->device), ALARM_US);
	accept_present(sim, master);
	EXPECT(sim, has_no_baseline_alarm(master));
	EXPECT(sim, !baseline_link(head_state(standby),
				   (struct port_id){ isl->device->guid, isl->number }));
	cable_set_plugged(isl, true);
	sim_run(sim, SECONDS(2));
	cable_set_plugged(isl, false);
	AWAIT(sim, head_alarm(master, "missing_cable"), ALARM_US);
}

static void brief_loss_is_no_alarm(struct sim *sim)
{
	struct head *master = learn(sim);
	struct sim_port *isl = random_item(&sim->world, sim->fabric->isls);

	cable_set_plugged(isl, false);
	sim_run(sim, SECONDS(1));
	cable_set_plugged(isl, true);
	sim_run(sim, ALARM_US);
	EXPECT(sim, !head_log_count(master, "missing_cable"));
}

static void drained_parts_raise_no_alarm(struct sim *sim)
{
	struct head *master = learn(sim);
	struct state *state = subnet_state(sm_subnet(twin_sm(head_twin(master))));
	struct device *spine = any_spine(sim);
	struct drain_record drain = { .node_guid = spine->guid };

	state_put_drain(state, &drain);
	cable_set_plugged(&spine->ports[1], false);
	sim_run(sim, ALARM_US);
	device_set_power(spine, false);
	sim_run(sim, ALARM_US);
	EXPECT(sim, !head_log_count(master, "missing_") && missing_since_s(master, spine));
	state_remove_drain(state, &drain);
	AWAIT(sim, alarm_names(master, "missing_switch", spine), ALARM_US);
}

static void swap_cables(struct sim_port *one, struct sim_port *other)
{
	struct sim_port *one_far = one->far, *other_far = other->far;

	cable_remove(one);
	cable_remove(other);
	cable_connect(one, other_far);
	cable_connect(other, one_far);
}

static void hosts_come_go_and_move(struct sim *sim)
{
	struct head *master = learn(sim);
	struct device *gone = sim_host(sim, 0)->port->device;
	struct sim_port *moved = sim_host(sim, 1)->port;

	device_set_power(gone, false);
	swap_cables(moved, sim_host(sim, -2)->port);
	sim_run(sim, ALARM_US);
	EXPECT(sim, has_no_baseline_alarm(master) && missing_since_s(master, gone));

	const struct baseline_link_record *link = baseline_link(
		head_state(master), (struct port_id){ moved->device->guid, moved->number });

	EXPECT(sim, baseline_link_condition(head_state(master), link) == CABLE_PRESENT);
}

static void swapped_cables_are_explained(struct sim *sim)
{
	struct head *master = learn(sim);
	struct device *spine = any_spine(sim);

	swap_cables(&spine->ports[1], &spine->ports[2]);
	AWAIT(sim, head_alarm(master, "moved_cable"), ALARM_US);
	EXPECT(sim, strstr(head_alarm(master, "moved_cable"), ", not to "));
	EXPECT(sim, !head_alarm(master, "missing_cable"));
	accept_present(sim, master);
	sim_run(sim, ALARM_US);
	EXPECT(sim, has_no_baseline_alarm(master));
}

static void replaced_switch_takes_its_place(struct sim *sim)
{
	struct head *master = learn(sim);
	struct device *old = any_spine(sim);
	struct device *spare = device_new(sim->fabric, true, old->port_count, &old->model);
	struct sim_port *forgotten = old->ports[2].far;

	device_set_power(old, false);
	AWAIT(sim, head_alarm(master, "missing_switch"), ALARM_US);
	for (unsigned number = 1; number <= old->port_count; number++) {
		struct sim_port *far = old->ports[number].far;

		if (far)
			cable_remove(far);
		if (far && far != forgotten)
			cable_connect(&spare->ports[number], far);
	}
	device_set_power(spare, true);
	AWAIT(sim, alarm_names(master, "missing_cable", forgotten->device), ALARM_US);
	EXPECT(sim, !head_alarm(master, "missing_switch") && !head_alarm(master, "moved_cable"));
	cable_connect(&spare->ports[2], forgotten);
	AWAIT(sim, has_no_baseline_alarm(master), ALARM_US);
	EXPECT(sim, !baseline_node(head_state(master), old->guid));
}

/* A leaf's port that has had no cable. */
static struct sim_port *unused_port(const struct sim_port *beside)
{
	struct sim_port *port = &beside->device->ports[beside->device->port_count];

	g_assert(!port->far);
	return port;
}

static void move_cable(struct device *old, struct device *spare, unsigned number)
{
	struct sim_port *far = old->ports[number].far;

	cable_remove(far);
	cable_connect(&spare->ports[number], far);
}

static void spare_is_cabled_while_it_is_on(struct sim *sim)
{
	struct head *master = learn(sim);
	struct device *old = any_spine(sim);
	struct device *spare = device_new(sim->fabric, true, LEAVES + 1, &old->model);

	device_set_power(old, false);
	device_set_power(spare, true);
	cable_connect(&spare->ports[LEAVES + 1], unused_port(old->ports[1].far));
	AWAIT(sim, baseline_node(head_state(master), spare->guid), ALARM_US);
	for (unsigned number = 1; number <= LEAVES; number++) {
		move_cable(old, spare, number);
		sim_run(sim, SECONDS(1));
	}
	AWAIT(sim, has_no_baseline_alarm(master), ALARM_US);
	EXPECT(sim, !baseline_node(head_state(master), old->guid));
}

static void drain_of_a_bad_port_does_not_follow_its_cable(struct sim *sim)
{
	struct head *master = learn(sim);
	struct sim_port *far = &any_spine(sim)->ports[1], *bad = far->far;

	EXPECT(sim, !drains_set(sim, bad, true));
	cable_remove(bad);
	cable_connect(far, unused_port(bad));
	sim_run(sim, SECONDS(5));
	accept_present(sim, master);
	cable_set_plugged(far, false);
	AWAIT(sim, head_alarm(master, "missing_cable"), ALARM_US);
}

static void added_switch_with_one_old_port_replaces_none(struct sim *sim)
{
	struct head *master = learn(sim);
	struct device *old = any_spine(sim);
	struct device *added = device_new(sim->fabric, true, LEAVES, &old->model);

	device_set_power(old, false);
	move_cable(old, added, 1);
	for (unsigned number = 2; number <= LEAVES; number++)
		cable_connect(&added->ports[number], unused_port(old->ports[number].far));
	device_set_power(added, true);
	AWAIT(sim, baseline_node(head_state(master), added->guid), ALARM_US);
	AWAIT(sim, alarm_names(master, "missing_switch", old), ALARM_US);
}

static struct head *observe(struct sim *sim)
{
	struct head *observer = &sim->heads[1];

	head_start(&sim->heads[0]);
	sim_settle(sim);
	head_configure(observer, "observe_only", "TRUE");
	head_start(observer);
	AWAIT(sim, tree_size(head_state(observer)->baseline.nodes) == sim->fabric->devices->len,
	      SECONDS(5));
	return observer;
}

static void observer_misses_a_switch(struct sim *sim)
{
	struct head *observer = observe(sim);
	struct device *spine = any_spine(sim);

	device_set_power(spine, false);
	AWAIT(sim, alarm_names(observer, "missing_switch", spine), SECONDS(30));
	accept_present(sim, observer);
	EXPECT(sim, has_no_baseline_alarm(observer));
}

/* In WIDE, the heads hang from the first and the last leaf. */
enum {
	LEAF_0,
	LEAF_1,
	LEAF_2,
	LEAF_3,
	SPINE_0,
	SPINE_1,
	SPINE_2,
};

/* For every agent to be polled and judged. */
#define JUDGED_US SECONDS(30)

static void mute(struct device *device)
{
	device_set_sickness(device, (struct sickness){ .is_mute = true });
}

static void unplug(struct sim *sim, int leaf, int spine)
{
	struct device *device = sim_switch(sim, leaf);

	for (unsigned number = 1; number <= device->port_count; number++)
		if (device->ports[number].far &&
		    device->ports[number].far->device == sim_switch(sim, spine))
			cable_set_plugged(&device->ports[number], false);
}

/* The mute leaf cannot say that its link to the spine is down. */
static void lose_switches_beside_a_mute_one(struct sim *sim, const struct head *head)
{
	struct device *leaf = sim_switch(sim, LEAF_2), *spine = sim_switch(sim, SPINE_1);

	mute(sim_switch(sim, LEAF_1));
	device_set_power(leaf, false);
	device_set_power(spine, false);
	AWAIT(sim,
	      alarm_names(head, "missing_switch", leaf) &&
		      alarm_names(head, "missing_switch", spine),
	      JUDGED_US);
	AWAIT(sim,
	      tree_size(head_state(head)->sick_ports) == 1 && !head_alarm(head, "missing_cable"),
	      ALARM_US);
	AWAIT(sim, alarm_names(head, "mute_agent", sim_switch(sim, LEAF_1)), SICK_ALARM_US);
	device_set_power(leaf, true);
	device_set_power(spine, true);
	device_set_sickness(sim_switch(sim, LEAF_1), (struct sickness){ 0 });
	AWAIT(sim, has_no_baseline_alarm(head) && !head_alarm(head, "mute_agent"), JUDGED_US);
}

static void dead_switches_beside_a_mute_one(struct sim *sim)
{
	lose_switches_beside_a_mute_one(sim, learn(sim));
	sim_settle(sim);
}

static void observer_misses_switches_beside_a_mute_one(struct sim *sim)
{
	lose_switches_beside_a_mute_one(sim, observe(sim));
}

static void expect_mute_and_present(struct sim *sim, int index)
{
	sim_run(sim, JUDGED_US);

	const struct node *node =
		state_node(head_state(sim_master(sim)), sim_switch(sim, index)->guid);

	EXPECT(sim, node && node->ports->agent == AGENT_MUTE);
	EXPECT(sim, !head_log_count(sim_master(sim), "missing_switch"));
}

static void silent_rack_is_not_missing(struct sim *sim)
{
	struct device *leaf = sim_switch(sim, LEAF_2);

	learn(sim);
	unplug(sim, LEAF_2, SPINE_1);
	unplug(sim, LEAF_2, SPINE_2);
	sim_run(sim, SECONDS(2));
	mute(leaf);
	for (unsigned number = 1; number <= leaf->port_count; number++)
		if (leaf->ports[number].far && leaf->ports[number].info.state == PORT_ACTIVE)
			mute(leaf->ports[number].far->device);
	expect_mute_and_present(sim, LEAF_2);
}

/* The only way to the hosts of leaf 2 comes to be over leaf 1 and spine 0. */
static void mute_switch_that_forwards_is_not_missing(struct sim *sim)
{
	learn(sim);
	unplug(sim, LEAF_2, SPINE_1);
	unplug(sim, LEAF_2, SPINE_2);
	sim_run(sim, SECONDS(2));
	mute(sim_switch(sim, LEAF_1));
	mute(sim_switch(sim, LEAF_2));
	mute(sim_switch(sim, SPINE_0));
	unplug(sim, LEAF_0, SPINE_0);
	unplug(sim, LEAF_3, SPINE_0);
	expect_mute_and_present(sim, SPINE_0);
}

static const struct scenario scenarios[] = {
	SCENARIO(lost_switch_outlives_both_twins, WIDE),
	SCENARIO(lost_cable_until_accepted, WIDE),
	SCENARIO(brief_loss_is_no_alarm, WIDE),
	SCENARIO(drained_parts_raise_no_alarm, WIDE),
	SCENARIO(hosts_come_go_and_move, WIDE),
	SCENARIO(swapped_cables_are_explained, WIDE),
	SCENARIO(drain_of_a_bad_port_does_not_follow_its_cable, WIDE),
	SCENARIO(spare_is_cabled_while_it_is_on, WIDE),
	SCENARIO(added_switch_with_one_old_port_replaces_none, WIDE),
	SCENARIO(replaced_switch_takes_its_place, WIDE),
	SCENARIO(observer_misses_a_switch, WIDE, .is_unpaired = true),
	SCENARIO(dead_switches_beside_a_mute_one, WIDE),
	SCENARIO(observer_misses_switches_beside_a_mute_one, WIDE, .is_unpaired = true),
	SCENARIO(silent_rack_is_not_missing, WIDE),
	SCENARIO(mute_switch_that_forwards_is_not_missing, WIDE),
};

SCENARIOS_MAIN(scenarios)
