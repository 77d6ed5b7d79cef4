#include "sm/base/alarm.h"
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"
#include "sm/sweep/sweep_private.h"

LOG_EVENT(sweep_started, LEVEL_INFO, 30);
ALARM(stalled_sweep, ALARM_FABRIC, "Look in the log for nodes that do not answer.");

#define STALL_US (60 * US_PER_S)
#define WATCH_US US_PER_S

enum {
	PORTS_PER_STEP = 1024
};

void sweep_wake(struct sweep *sweep)
{
	if (!timer_is_running(&sweep->advance))
		timer_start(&sweep->advance, 0);
}

static bool is_resting(const struct sweep *sweep)
{
	return sweep->phase == phases;
}

static bool visit_ports(struct sweep *sweep)
{
	const GArray *ports =
		sweep->phase->visits_postponed ? sweep->postponed : sweep->found.ports;

	for (uint64_t end = sweep->cursor + PORTS_PER_STEP; sweep->cursor < ports->len;) {
		struct port_id id = g_array_index(ports, struct port_id, sweep->cursor++);
		const struct port *port = state_port_by_id(subnet_state(sweep->subnet), id);

		if (port_can_be_written(port) && !g_tree_lookup(sweep->relinked, &id))
			sweep->phase->visit(sweep, port);
		if (sweep->cursor == end) {
			sweep_wake(sweep);
			return false;
		}
	}
	return true;
}

static void rest(struct sweep *sweep)
{
	sweep->phase = phases;
	g_array_set_size(sweep->postponed, 0);
	g_tree_remove_all(sweep->relinked);
}

static void advance(void *context)
{
	struct sweep *sweep = context;

	while (sweep->phase->run ? sweep->phase->run(sweep) : visit_ports(sweep)) {
		sweep->phase++;
		sweep->cursor = 0;
		if (!sweep->phase->run && !sweep->phase->visit)
			rest(sweep);
	}
}

static void observe(void *context, const struct change *change)
{
	struct sweep *sweep = context;
	const struct link_record *link = &change->link;

	if (change->kind != RECORD_LINK || change->removed || is_resting(sweep))
		return;
	port_set_add(sweep->relinked, (struct port_id){ link->node_guid, link->number });
	port_set_add(sweep->relinked, (struct port_id){ link->far_guid, link->far_number });
}

static void watch_for_stall(void *context)
{
	struct sweep *sweep = context;
	const struct subnet *subnet = sweep->subnet;
	uint64_t before_us = MAX(runtime_now_us(subnet_runtime(subnet)), STALL_US) - STALL_US;
	const struct node *node = rerouter_failing_switch(sweep->rerouter, before_us);
	const struct port *port = port_writer_failing_port(sweep->port_writer, before_us);

	timer_start(&sweep->watch, WATCH_US);
	if (node)
		alarm_raise(subnet_runtime(subnet), &stalled_sweep,
			    "the routes of %s could not be written for a minute",
			    node_name(subnet_config(subnet), node).text);
	else if (port)
		alarm_raise(subnet_runtime(subnet), &stalled_sweep,
			    "%s could not be configured for a minute",
			    port_name(subnet_config(subnet), port).text);
	else if ((is_resting(sweep) ? sweep->wanted_us : sweep->began_us) >= before_us)
		alarm_clear(subnet_runtime(subnet), &stalled_sweep);
	else if (sweep->phase->awaits)
		alarm_raise(subnet_runtime(subnet), &stalled_sweep,
			    "a sweep has taken over a minute, and is waiting for %s",
			    sweep->phase->awaits);
}

void sweep_request(struct sweep *sweep, enum sweep_depth depth, const char *reason)
{
	struct runtime *runtime = subnet_runtime(sweep->subnet);

	if (depth == SWEEP_LIGHT) {
		discovery_poll_switches(sweep->discovery);
		return;
	}
	if (reason)
		log_emit(runtime, &sweep_started, "reading the whole fabric because %s", reason);
	sweep->wants_announcing |= reason && depth > SWEEP_HEAVY;
	sweep->wanted_depth = MAX(sweep->wanted_depth, depth);
	sweep->wanted_us = MIN(sweep->wanted_us, runtime_now_us(runtime));
	discovery_scan_all(sweep->discovery);
}

void sweep_hold(struct sweep *sweep, bool held)
{
	sweep->is_held = held;
	sweep_wake(sweep);
}

void sweep_request_rebalance(struct sweep *sweep)
{
	rerouter_request_rebalance(sweep->rerouter);
}

void sweep_request_repair(struct sweep *sweep, const char *reason)
{
	rerouter_request_repair(sweep->rerouter, reason);
}

static void wake(void *sweep)
{
	sweep_wake(sweep);
}

static void on_routed(void *context)
{
	struct sweep *sweep = context;

	sweep->events.routed(sweep->events.context, sweep->depth >= SWEEP_REROUTE);
}

struct sweep *sweep_new(struct subnet *subnet, struct discovery *discovery,
			struct port_writer *port_writer, struct topology_log *topology_log,
			const struct sweep_events *events)
{
	struct sweep *sweep = g_new(struct sweep, 1);

	*sweep = (struct sweep){
		.subnet = subnet,
		.discovery = discovery,
		.port_writer = port_writer,
		.rerouter = rerouter_new(subnet, discovery, wake, on_routed, sweep),
		.events = *events,
		.lifecycle = { subnet, topology_log, events->announce, events->context, false },
		.observer = { observe, sweep },
		.wanted_us = NEVER,
		.qos_hash = subnet_state(subnet)->subnet.qos_hash,
		.phase = phases,
		.postponed = g_array_new(FALSE, FALSE, sizeof(struct port_id)),
		.found = discovery_take_delta(discovery),
		.relinked = port_set_new(),
	};
	state_observe(subnet_state(subnet), &sweep->observer);
	timer_init(&sweep->advance, subnet_runtime(subnet), advance, sweep);
	timer_init(&sweep->watch, subnet_runtime(subnet), watch_for_stall, sweep);
	timer_start(&sweep->watch, STALL_US);
	return sweep;
}

void sweep_free(struct sweep *sweep)
{
	timer_stop(&sweep->advance);
	timer_stop(&sweep->watch);
	state_unobserve(subnet_state(sweep->subnet), &sweep->observer);
	barrier_cancel(subnet_barrier(sweep->subnet), &sweep->commit);
	g_array_unref(sweep->found.ports);
	g_array_unref(sweep->postponed);
	g_tree_unref(sweep->relinked);
	rerouter_free(sweep->rerouter);
	g_free(sweep);
}

struct sweep_stats sweep_get_stats(const struct sweep *sweep)
{
	return sweep->stats;
}
