#include "tests/sim/healthy_rest.h"

#include "tests/sim/audit.h"

#include <string.h>

/* One SMP may be slow by chance. */
#define SMPS_TO_SHOW_SLOWNESS 4
#define SMPS_TO_SLOW_SWITCH 64 /* it is audited at a takeover, and when the twin returns */
#define FIRST_TIMEOUT_US MS(300)

static bool is_healthy(const struct device *device)
{
	return device_takes_sets(device) && !device->sickness.delay_us;
}

/* By device index. A cable counts while its link is still training. */
static bool *find_rest(const struct sim_port *from, const struct sim_port *without)
{
	bool *rest = g_new0(bool, from->device->fabric->devices->len);
	g_autoptr(GPtrArray) pending = g_ptr_array_new();

	rest[from->device->index] = true;
	g_ptr_array_add(pending, from->device);
	while (pending->len) {
		const struct device *at = g_ptr_array_steal_index_fast(pending, pending->len - 1);

		for (const struct sim_port *port = &at->ports[1];
		     port <= &at->ports[at->port_count]; port++) {
			struct device *next = port->far ? port->far->device : NULL;

			if (!next || port->unplugged || port == without || port->far == without ||
			    !next->is_on || !is_healthy(next) || rest[next->index])
				continue;
			rest[next->index] = true;
			g_ptr_array_add(pending, next);
		}
	}
	return rest;
}

bool rest_is_whole(struct sim *sim, const struct sim_port *without)
{
	g_autofree bool *rest = find_rest(sim_master(sim)->port, without);

	EACH_ITEM(const struct device, device, sim->fabric->switches)
		if (is_healthy(device) && !rest[device->index])
			return false;

	const struct device *other = sim_standby(sim)->port->device;

	return !other->is_on || rest[other->index];
}

struct sim_port *rest_pick_cable(struct sim *sim)
{
	g_autoptr(GPtrArray) spare = g_ptr_array_new();

	EACH_ITEM(struct sim_port, isl, sim->fabric->isls)
		if (link_is_up(isl) && is_healthy(isl->device) && is_healthy(isl->far->device) &&
		    rest_is_whole(sim, isl))
			g_ptr_array_add(spare, isl);
	return spare->len ? random_item(&sim->world, spare) : NULL;
}

struct host *rest_pick_host(struct sim *sim)
{
	g_autofree bool *rest = find_rest(sim_master(sim)->port, NULL);
	g_autoptr(GPtrArray) hosts = g_ptr_array_new();

	EACH_ITEM(struct host, host, sim->hosts->all)
		if (rest[host->port->device->index] && host->port != sim->heads[0].port &&
		    host->port != sim->heads[1].port)
			g_ptr_array_add(hosts, host);
	return hosts->len ? random_item(&sim->world, hosts) : NULL;
}

/* By the switches' tables, which may lead through sick ones. */
static bool reaches(const struct sim_port *from, const struct sim_port *to)
{
	const struct sim_port *out = from;

	for (unsigned hops = 0; from != to; hops++) {
		if (hops > SMP_MAX_HOPS || out->info.state != PORT_ACTIVE || !out->far)
			return false;

		const struct device *next = out->far->device;

		if (!next->is_switch)
			return out->far == to;

		unsigned number = switch_route(next, to->info.lid);

		if (number == LFT_NO_ROUTE)
			return false;
		out = &next->ports[number];
	}
	return true;
}

struct check {
	struct sim *sim;
	const struct sim_port *master;
	const bool *rest;
	unsigned group;
};

static bool is_in_rest(const struct check *check, const struct sim_port *port)
{
	return check->rest[port->device->index];
}

/* The ports that are exempt from promises 2 and 3 are left out. */
static char *find_unmoved(const struct check *check)
{
	const struct sim_port *master = check->master;

	EACH_ITEM(const struct sim_port, port, check->sim->fabric->adapter_ports)
		if (is_in_rest(check, port) && !port->is_exempt &&
		    (!master->agent || port->host->sa_lid != master->info.lid ||
		     !reaches(port, master) || !reaches(master, port)))
			return g_strdup_printf("%s does not reach the master", port->device->name);
	return NULL;
}

static char *find_unrouted(const struct check *check)
{
	GPtrArray *ports = check->sim->fabric->adapter_ports;

	EACH_ITEM(const struct sim_port, from, ports)
		EACH_ITEM(const struct sim_port, to, is_in_rest(check, from) ? ports : NULL)
			if (is_in_rest(check, to) && !reaches(from, to))
				return g_strdup_printf("%s does not reach %s", from->device->name,
						       to->device->name);
	return NULL;
}

static char *find_undelivered(const struct check *check)
{
	return audit_group_among(check->sim->fabric, check->group, check->rest);
}

/* The time counts from `began_us`, so that several conditions share one limit. */
static void await(struct check check, char *(*find_flaw)(const struct check *check),
		  uint64_t began_us, uint64_t within_us)
{
	struct world *world = &check.sim->world;
	g_autofree bool *rest = find_rest(check.master, NULL);

	check.rest = rest;
	for (char *flaw; (flaw = find_flaw(&check)); g_free(flaw)) {
		if (world->now_us >= began_us + within_us)
			world_fail(world, "the healthy rest is not served after %" PRIu64 " ms: %s",
				   within_us / US_PER_MS, flaw);
		world_run(world, MIN(MS(5), began_us + within_us - world->now_us));
	}
}

void expect_rest_served(struct sim *sim, uint64_t within_us)
{
	uint64_t began_us = sim->world.now_us;

	AWAIT(sim, sim_masters(sim) == 1, within_us);

	struct check check = { sim, sim_master(sim)->port, .group = BROADCAST_GROUP };

	await(check, find_unmoved, began_us, within_us);
	await(check, find_unrouted, began_us, within_us);
	await(check, find_undelivered, began_us, within_us);
}

void expect_repair(struct sim *sim, struct sim_port *cable, uint64_t within_us)
{
	cable_set_plugged(cable, false);
	expect_rest_served(sim, within_us);
}

void expect_reboot(struct sim *sim, struct host *host, uint64_t within_us)
{
	device_set_power(host->port->device, false);
	sim_run(sim, random_below(&sim->world, MS(50)));
	device_set_power(host->port->device, true);
	expect_rest_served(sim, within_us);
}

void expect_new_group(struct sim *sim, unsigned id, uint64_t within_us)
{
	struct check check = { sim, sim_master(sim)->port, .group = id };
	g_autofree bool *rest = find_rest(check.master, NULL);

	TRACE(&sim->world, TRACE_EVENTS, "== the healthy hosts join group %u", id);
	EACH_ITEM(struct host, host, sim->hosts->all)
		if (rest[host->port->device->index])
			host_want(host, MEMBERSHIP, id, true);
	await(check, find_undelivered, sim->world.now_us, within_us);
}

static unsigned count_told(const struct sim *sim)
{
	unsigned count = 0;

	EACH_ITEM(const struct sim_port, port, sim->fabric->adapter_ports)
		if (!port->is_exempt && is_healthy(port->device))
			count += port->times_told;
	return count;
}

struct head *expect_takeover(struct sim *sim, void (*fail)(struct head *head), uint64_t within_us)
{
	struct head *old = sim_master(sim), *next = sim_other(sim, old);

	AWAIT(sim, !head_not_ready(next), SECONDS(2));

	uint64_t began_us = sim->world.now_us;
	unsigned told = count_told(sim);

	fail(old);
	AWAIT(sim, head_is_master(next), within_us);
	await((struct check){ sim, .master = next->port }, find_unmoved, began_us, within_us);
	EXPECT(sim, !head_status(next).last_takeover.reregisters_all && count_told(sim) == told);
	return old;
}

bool alarm_names(const struct head *head, const char *alarm, const struct device *device)
{
	const char *text = head_alarm(head, alarm);

	for (; text && (text = strstr(text, device->name)); text++)
		if (!g_ascii_isdigit(text[strlen(device->name)]))
			return true;
	return false;
}

uint64_t sick_switches_cost_us(struct sim *sim)
{
	const struct head *master = sim_master(sim);
	uint64_t cost_us = 0;

	EACH_ITEM(const struct device, device, sim->fabric->switches)
		if (device_takes_sets(device))
			cost_us += SMPS_TO_SLOW_SWITCH * device->sickness.delay_us;
		else if (!alarm_names(master, "mute_agent", device) &&
			 !alarm_names(master, "refusing_agent", device))
			cost_us += FIRST_TIMEOUT_US;
	return cost_us;
}

uint64_t longest_backlog_us(const struct sim *sim)
{
	uint64_t delay_us = 0;

	EACH_ITEM(const struct device, device, sim->fabric->devices)
		delay_us = MAX(delay_us, device->sickness.delay_us);
	return delay_us * sim->fabric->vl15_queue;
}

/* NULL while no master can know: an agent's sickness shows only in how it treats SMPs. */
static const char *alarm_for(const struct device *device)
{
	if (device->sickness.is_mute)
		return device->smps_harmed ? "mute_agent" : NULL;
	if (!device_takes_sets(device))
		return device->smps_harmed ? "refusing_agent" : NULL;
	return device->smps_harmed >= SMPS_TO_SHOW_SLOWNESS ? "slow_agent" : NULL;
}

static bool is_next_to_rest(const struct check *check, const struct device *device)
{
	for (unsigned number = 1; number <= device->port_count; number++)
		if (link_is_up(&device->ports[number]) &&
		    is_in_rest(check, device->ports[number].far))
			return true;
	return false;
}

static char *find_unnamed(const struct check *check)
{
	EACH_ITEM(const struct device, device, check->sim->fabric->devices) {
		const char *alarm = is_next_to_rest(check, device) ? alarm_for(device) : NULL;

		for (const struct head *head = check->sim->heads;
		     alarm && head < check->sim->heads + 2; head++)
			if (head_is_running(head) && !alarm_names(head, alarm, device))
				return g_strdup_printf("%s has no %s that names %s", head->name,
						       alarm, device->name);
	}
	return NULL;
}

void expect_sick_named(struct sim *sim, uint64_t within_us)
{
	await((struct check){ sim, .master = sim_master(sim)->port }, find_unnamed,
	      sim->world.now_us, within_us);
}

void expect_recovery(struct sim *sim)
{
	sim_heal(sim);
	sim_settle(sim);
	AWAIT(sim, !head_alarm(&sim->heads[0], "_agent") && !head_alarm(&sim->heads[1], "_agent"),
	      SECONDS(30));
}
