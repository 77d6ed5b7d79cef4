#include "tests/sim/faults.h"

#include "tests/sim/drains.h"
#include "tests/sim/foreign.h"
#include "tests/sim/reloads.h"
#include "tests/sim/tenants.h"

/* Short spans are as likely as long ones, so that races and timeouts both get their turn. */
static uint64_t some_time_us(struct sim *sim)
{
	return random_below(&sim->world, MS(100) << random_below(&sim->world, 5));
}

static void failpoint(struct sim *sim, struct head *head, enum failure failure)
{
	unsigned sends = 1 + random_below(&sim->world, 2 << random_below(&sim->world, 6));

	if (head->process)
		head_arm_failpoint(head, sends, failure, some_time_us(sim));
}

static void crash(G_GNUC_UNUSED struct sim *sim, struct head *head)
{
	head_crash(head);
}

static void crash_in_mid_step(struct sim *sim, struct head *head)
{
	failpoint(sim, head, FAILURE_CRASH);
}

static void cut_power(G_GNUC_UNUSED struct sim *sim, struct head *head)
{
	head_cut_power(head);
}

static void cut_power_in_mid_step(struct sim *sim, struct head *head)
{
	failpoint(sim, head, FAILURE_POWER_LOSS);
}

static void hang(G_GNUC_UNUSED struct sim *sim, struct head *head)
{
	head_stall(head, NEVER);
}

static void stall(struct sim *sim, struct head *head)
{
	head_stall(head, some_time_us(sim));
}

static void stall_in_mid_step(struct sim *sim, struct head *head)
{
	failpoint(sim, head, FAILURE_STALL);
}

static void stop(G_GNUC_UNUSED struct sim *sim, struct head *head)
{
	head_stop(head);
}

static void hand_over(G_GNUC_UNUSED struct sim *sim, struct head *head)
{
	head_hand_over(head);
}

static void pull_heads_cable(G_GNUC_UNUSED struct sim *sim, struct head *head)
{
	cable_set_plugged(head->port, false);
}

static void silence_ethernet(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	ethernet_set(&sim->ethernet, ETHERNET_SILENT);
}

static void reset_ethernet(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	ethernet_set(&sim->ethernet, ETHERNET_RESET);
}

static void fail_disk(struct sim *sim, struct head *head)
{
	TRACE(&sim->world, TRACE_EVENTS, "== %s's disk fails", head->name);
	head->disk.is_failing = true;
}

static void slow_disk(struct sim *sim, struct head *head)
{
	TRACE(&sim->world, TRACE_EVENTS, "== %s's disk is slow", head->name);
	head->disk.latency_us = some_time_us(sim);
}

static void replace_disk(struct sim *sim, struct head *head)
{
	head_cut_power(head);
	TRACE(&sim->world, TRACE_EVENTS, "== %s gets an empty disk", head->name);
	disk_erase(&head->disk);
	/* As the manual asks: the other twin, and its store, may never come back. */
	if (head->config->m_key_per_port)
		head_import_neighbors(head);
	/* If both stores are lost, a first start refuses to take tenants' keys from the ports. */
	if (tenants_granted(sim))
		head_configure(head, "force_first_start", "TRUE");
	head_start(head);
}

static void impair_mads(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	struct impairment impairment = { 0 };
	unsigned most = 2 << random_below(&sim->world, 5);

	impairment.loss = random_below(&sim->world, most);
	impairment.lateness = random_below(&sim->world, most);
	impairment.repetition = random_below(&sim->world, most);
	sim_set_impairment(sim, impairment);
}

static void lose_traps(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	TRACE(&sim->world, TRACE_EVENTS, "== traps are lost");
	sim->fabric->loses = packet_is_trap;
	promises_networks_changed(sim);
}

/* Polls and fences fail, while each twin can still reach every host. */
static void lose_mads_between_twins(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	TRACE(&sim->world, TRACE_EVENTS, "== MADs between the twins are lost");
	sim->fabric->loses = packet_is_between_managers;
	promises_networks_changed(sim);
}

static void split(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	if (sim->fabric->isls->len)
		sim_split(sim);
}

static void pull_isl(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	if (sim->fabric->isls->len)
		cable_set_plugged(random_item(&sim->world, sim->fabric->isls), false);
}

/* Half the time it is back at once, before any sweep can have seen it gone. */
static void switch_off(struct sim *sim, struct device *device)
{
	device_set_power(device, false);
	device_set_power(device, random_chance(&sim->world, 50));
}

static void cut_switch_power(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	if (sim->fabric->switches->len)
		switch_off(sim, random_item(&sim->world, sim->fabric->switches));
}

static struct sim_port *pick_host_port(struct sim *sim)
{
	unsigned count = sim->hosts->all->len - 2;

	return count ? sim_host(sim, random_below(&sim->world, count))->port : NULL;
}

static void cut_host_power(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	struct sim_port *port = pick_host_port(sim);

	if (port && !port->agent)
		switch_off(sim, port->device);
}

struct device *fault_pick_device(struct sim *sim)
{
	struct sim_port *port = pick_host_port(sim);

	if (sim->fabric->switches->len && random_chance(&sim->world, 50))
		return random_item(&sim->world, sim->fabric->switches);
	return port ? port->device : NULL;
}

struct sickness fault_pick_sickness(struct world *world)
{
	const struct sickness kinds[] = {
		{ .is_mute = true },
		{ .is_mute = true },
		{ .drops_sets = true },
		{ .refuses_sets = true },
		{ .delay_us = random_between(world, MS(50), MS(300)) },
	};

	return kinds[random_below(world, G_N_ELEMENTS(kinds))];
}

static void sicken_agent(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	struct device *device = fault_pick_device(sim);

	if (device)
		device_set_sickness(device, fault_pick_sickness(&sim->world));
}

static void slow_down_transit(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	if (!sim->fabric->switches->len)
		return;

	struct device *device = random_item(&sim->world, sim->fabric->switches);

	device_set_sickness(device,
			    (struct sickness){ .transit_us = 50 << random_below(&sim->world, 5) });
}

static void cure(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	sim_cure(sim);
}

static void start_third_sm(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	struct sim_port *port = pick_host_port(sim);

	if (port && port->info.state == PORT_ACTIVE && !sim->foreign)
		sim->foreign =
			foreign_sm_new(port, 15 * random_below(&sim->world, 2), FOREIGN_COMPLIANT);
}

/* It is given time to win the subnet, and is then outranked again. */
static void let_third_sm_rule(struct sim *sim, struct head *head)
{
	start_third_sm(sim, head);
	if (!sim->foreign)
		return;
	sim->foreign->info.priority = 15;
	sim_run(sim, SECONDS(2) + some_time_us(sim));
	TRACE(&sim->world, TRACE_EVENTS, "== the third SM lowers its priority");
	sim->foreign->info.priority = 0;
}

/* They go on for the rest of the storm. */
static void change_partitions(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	tenants_churn(sim, true);
}

static void revive(G_GNUC_UNUSED struct sim *sim, struct head *head)
{
	head_resume(head);
	head_start(head);
}

static void mend_ethernet(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	ethernet_set(&sim->ethernet, ETHERNET_UP);
}

static void mend_cables(struct sim *sim, G_GNUC_UNUSED struct head *head)
{
	sim_mend_cables(sim);
}

const struct fault faults[FAULT_KINDS_MAX] = {
	{ "crash", crash, CRASH_OUTAGE_US, false, 4 },
	{ "crash in mid-step", crash_in_mid_step, CRASH_OUTAGE_US, false, 6 },
	{ "power loss", cut_power, SILENCE_OUTAGE_US, false, 3 },
	{ "power loss in mid-step", cut_power_in_mid_step, SILENCE_OUTAGE_US, false, 3 },
	{ "hang", hang, SILENCE_OUTAGE_US, false, 3 },
	{ "stall", stall, SILENCE_OUTAGE_US, false, 5 },
	{ "stall in mid-step", stall_in_mid_step, SILENCE_OUTAGE_US, false, 6 },
	{ "SIGTERM", stop, CRASH_OUTAGE_US, true, 3 },
	{ "handover", hand_over, CRASH_OUTAGE_US, true, 5 },
	{ "head's cable pulled", pull_heads_cable, SILENCE_OUTAGE_US, false, 4 },
	{ "Ethernet silent", silence_ethernet, CRASH_OUTAGE_US, true, 5 },
	{ "Ethernet reset", reset_ethernet, CRASH_OUTAGE_US, true, 4 },
	{ "disk fails", fail_disk, CRASH_OUTAGE_US, true, 1 },
	{ "disk slow", slow_disk, CRASH_OUTAGE_US, true, 1 },
	{ "disk replaced", replace_disk, SILENCE_OUTAGE_US, false, 1 },
	{ "MADs lost, late and repeated", impair_mads, 0, false, 6 },
	{ "traps lost", lose_traps, 0, false, 2 },
	{ "MADs between the twins lost", lose_mads_between_twins, 0, false, 3 },
	{ "fabric split", split, 0, false, 5 },
	{ "cable between switches pulled", pull_isl, 0, false, 2 },
	{ "switch loses power", cut_switch_power, 0, false, 2 },
	{ "host loses power", cut_host_power, 0, false, 2 },
	{ "agent mute, slow or unwritable", sicken_agent, 0, false, 6 },
	{ "switch slow in transit", slow_down_transit, 0, false, 1 },
	{ "third SM starts", start_third_sm, 0, false, 1 },
	{ "third SM rules for a while", let_third_sm_rule, 0, false, 1 },
	{ "run-time partitions change", change_partitions, CRASH_OUTAGE_US, true, 4 },
	{ "partitions reloaded", reloads_change_partitions, 0, false, 4 },
	{ "addressing reloaded", reloads_change_addressing, 0, false, 3 },
	{ "reload rolled back", reloads_roll_back, 0, false, 1 },
	{ "head reads a wrong file", reloads_mislead, 0, false, 2 },
	{ "switch or cable drained", drains_begin_any, 0, false, 8 },
	{ "switch or cable undrained", drains_end_any, 0, false, 3 },
	{ "head restarts or resumes", revive, 0, false, 10 },
	{ "Ethernet mended", mend_ethernet, 0, false, 4 },
	{ "cables mended", mend_cables, 0, false, 4 },
	{ "agents cured", cure, 0, false, 1 },
};

const struct fault *fault_pick(struct world *world, bool must_be_quiet)
{
	const struct fault *picked = NULL;
	unsigned total = 0;

	for (const struct fault *fault = faults; fault->name; fault++) {
		if (must_be_quiet && !fault->outage_max_us)
			continue;
		total += fault->weight;
		if (random_below(world, total) < fault->weight)
			picked = fault;
	}
	return picked;
}
