/* What the pair remembers of the fabric, and what it says when a part is gone or has moved. */
#include "sm/model/baseline.h"
#include "sm/readers.h"
#include "sm/sm.h"
#include "tests/sim/healthy_rest.h"
#include "tests/sim/scenario.h"

#include <string.h>

#define ALARM_US SECONDS(4)
#define WIDE .topology = { SHAPE_TWO_LEVELS, .leaves = 4, .spines = 3 }

static const struct state *state_of(const struct head *head)
{
	return twin_state(head_twin(head));
}

static bool has_no_baseline_alarm(const struct head *head)
{
	return !head_alarm(head, "missing_switch") && !head_alarm(head, "missing_cable") &&
	       !head_alarm(head, "moved_cable");
}

static struct head *learn(struct sim *sim)
{
	sim_bring_up(sim);
	AWAIT(sim,
	      tree_size(state_of(sim_standby(sim))->baseline.nodes) == sim->fabric->devices->len,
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
	return baseline_node(state_of(head), device->guid)->missing_since_s;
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
	EXPECT(sim, !baseline_link(state_of(standby),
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
		state_of(master), (struct port_id){ moved->device->guid, moved->number });

	EXPECT(sim, baseline_link_condition(state_of(master), link) == CABLE_PRESENT);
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
	EXPECT(sim, !baseline_node(state_of(master), old->guid));
}

static void observer_misses_a_switch(struct sim *sim)
{
	struct head *observer = &sim->heads[1];
	struct device *spine = any_spine(sim);

	head_start(&sim->heads[0]);
	sim_settle(sim);
	head_configure(observer, "observe_only", "TRUE");
	head_start(observer);
	AWAIT(sim, baseline_node(state_of(observer), spine->guid), SECONDS(5));
	device_set_power(spine, false);
	AWAIT(sim, alarm_names(observer, "missing_switch", spine), SECONDS(30));
	accept_present(sim, observer);
	EXPECT(sim, has_no_baseline_alarm(observer));
}

static const struct scenario scenarios[] = {
	SCENARIO(lost_switch_outlives_both_twins, WIDE),
	SCENARIO(lost_cable_until_accepted, WIDE),
	SCENARIO(brief_loss_is_no_alarm, WIDE),
	SCENARIO(drained_parts_raise_no_alarm, WIDE),
	SCENARIO(hosts_come_go_and_move, WIDE),
	SCENARIO(swapped_cables_are_explained, WIDE),
	SCENARIO(replaced_switch_takes_its_place, WIDE),
	SCENARIO(observer_misses_a_switch, WIDE, .is_unpaired = true),
};

SCENARIOS_MAIN(scenarios)
