#include "sm/sweep/sweep.h"

#include "sm/base/alarm.h"
#include "sm/base/backoff.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/model/port_qos.h"
#include "sm/routing/lft_writer.h"
#include "sm/routing/router.h"
#include "sm/sweep/lids.h"
#include "sm/sweep/port_table.h"
#include "sm/sweep/presence.h"
#include "sm/sweep/story.h"
#include "sm/sweep/table_audit.h"

LOG_EVENT(sweep_started, LEVEL_INFO, 30);
LOG_EVENT(rerouted, LEVEL_INFO, 30);
LOG_EVENT(subnet_up, LEVEL_INFO, 30);
ALARM(stalled_sweep, ALARM_FABRIC, "Look in the log for nodes that do not answer.");

/* While ports are being given new VL tables. No configuration has this hash. */
#define QOS_HASH_MIXED 2
#define STALL_US (60 * US_PER_S)

enum {
	PORTS_PER_STEP = 1024
};

enum phase {
	PHASE_SURVEY,
	PHASE_REMOVE_NODES,
	PHASE_DROP_ABSENT,
	PHASE_KEEP_LIDS,
	PHASE_GIVE_LIDS,
	PHASE_RESET_BLANK,
	PHASE_COMMIT,
	PHASE_CONFIGURE,
	PHASE_AWAIT_CONFIGURE,
	PHASE_ACTIVATE_TRUNKS,
	PHASE_AWAIT_TRUNKS,
	PHASE_ROUTE,
	PHASE_ACTIVATE_HOSTS,
	PHASE_AWAIT_HOSTS,
	PHASE_ADMIT,
	PHASE_FINISH,
	PHASE_COUNT,
};

struct sweep {
	struct subnet *subnet;
	struct survey *survey;
	struct port_tasks *tasks;
	struct sweep_events events;
	struct table_audit *audit;
	struct router *router;
	struct lft_writer *writer;
	struct presence presence;
	struct timer advance, retry, stall;
	struct sweep_stats stats;

	/* For the next sweep. */
	enum sweep_depth wanted_depth;
	GTree *doubted; /* switches whose tables must be read back */
	bool is_held, routing_owed;
	const char *routing_reason; /* NULL if it is not worth a line in the log */
	uint64_t retry_us;
	uint64_t qos_hash; /* of the VL tables that every port has, or has been asked to take */

	/* For the present one. */
	enum phase phase;
	uint64_t cursor, began_us;
	enum sweep_depth depth;
	struct survey_findings found;
	struct lid_round lids;
	struct commit_wait commit;
	bool found_blank, renews_qos;
	const char *routed_because;
	bool is_waiting;	/* for the commit, or for the routes */
	bool rebalance_covered; /* the routes being made settle the subnet's debt */
};

void sweep_wake(struct sweep *sweep)
{
	if (!timer_is_running(&sweep->advance))
		timer_start(&sweep->advance, 0);
}

static void wake(void *sweep)
{
	sweep_wake(sweep);
}

static void end_wait(void *context)
{
	((struct sweep *)context)->is_waiting = false;
	sweep_wake(context);
}

static void set_rebalance_owed(struct sweep *sweep, bool owed)
{
	struct subnet_fact fact = sweep->subnet->state->subnet;

	fact.rebalance_owed = owed;
	state_put_subnet(sweep->subnet->state, &fact);
}

void sweep_owe_rebalance(struct sweep *sweep)
{
	set_rebalance_owed(sweep, true);
	sweep->rebalance_covered = false;
	sweep_wake(sweep);
}

void sweep_owe_repair(struct sweep *sweep, const char *reason)
{
	sweep->routing_reason = reason;
	sweep->routing_owed = true;
	sweep_wake(sweep);
}

static void list_port(GArray *ports, const struct port *port)
{
	struct port_id id = port_id_of(port);

	g_array_append_val(ports, id);
}

/* Port by port across the switches, so that neighbours in the list are on different nodes. */
static void list_every_port(const struct subnet *subnet, GArray *ports)
{
	const struct port *own = subnet_own_port(subnet);
	bool any = true;

	g_array_set_size(ports, 0);
	list_port(ports, own);
	if (own->far && !far_switch(own))
		list_port(ports, own->far);
	for (unsigned number = 0; any; number++) {
		any = false;
		EACH_SWITCH(node, subnet->state) {
			if (number > node->fact.info.port_count)
				continue;

			const struct port *port = &node->ports[number];

			any = true;
			list_port(ports, port);
			if (port->far && !far_switch(port) && port->far != own)
				list_port(ports, port->far);
		}
	}
}

/* Returns whether ports that are already up need their VL tables written. */
static bool renew_qos(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	struct subnet_fact fact = subnet->state->subnet;
	uint64_t wanted = qos_tables_hash(subnet->config);

	/* After a cold start, they are whatever another master left. */
	if (sweep->qos_hash == wanted && !(wanted && sweep->depth >= SWEEP_REROUTE))
		return false;
	sweep->qos_hash = wanted;
	fact.qos_hash = QOS_HASH_MIXED;
	state_put_subnet(subnet->state, &fact);
	return true;
}

static bool take_findings(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	/* The gate stays shut if the survey has found another master. */
	if (sweep->is_held || !survey_is_idle(sweep->survey) ||
	    !survey_has_own_link(sweep->survey) || !subnet_own_port(subnet) ||
	    !gate_may_send(subnet->gate, SEND_SET))
		return false;
	g_array_unref(sweep->found.ports);
	sweep->found = survey_take_findings(sweep->survey);
	sweep->depth = sweep->wanted_depth;
	sweep->wanted_depth = SWEEP_LIGHT;
	if (sweep->found.everything)
		list_every_port(subnet, sweep->found.ports);
	if (sweep->found.switch_link_added || sweep->depth >= SWEEP_REROUTE)
		sweep_owe_rebalance(sweep);
	if (sweep->found.switch_link_added)
		sweep->routing_reason = "a link between switches has come up";
	else if (sweep->found.switch_link_removed)
		sweep->routing_reason = "a link between switches has gone down";
	sweep->routing_owed |= sweep->found.links_changed || sweep->found.everything;
	if (!sweep->found.ports->len && !sweep->routing_owed)
		return false;
	sweep->found_blank = false;
	sweep->renews_qos = sweep->found.everything && renew_qos(sweep);
	sweep->began_us = runtime_now_us(subnet->runtime);
	sweep->presence.is_quiet = sweep->depth >= SWEEP_REROUTE && !sweep->stats.finished;
	timer_start_within(&sweep->stall, STALL_US);
	lids_begin(&sweep->lids, subnet, sweep->found.ports);
	return true;
}

static bool in_slices(struct sweep *sweep,
		      bool (*slice)(const struct presence *presence, uint64_t *cursor))
{
	if (!(sweep->found.links_changed || sweep->found.everything) ||
	    slice(&sweep->presence, &sweep->cursor))
		return true;
	sweep_wake(sweep);
	return false;
}

static bool remove_nodes(struct sweep *sweep)
{
	/* A node that seems cut off may only have had its cable moved, and not been found again
	 * yet. */
	return survey_is_idle(sweep->survey) && in_slices(sweep, presence_remove_unreachable);
}

static bool drop_absent(struct sweep *sweep)
{
	return in_slices(sweep, presence_drop_absent);
}

static void keep_lid(struct sweep *sweep, const struct port *port)
{
	if (port->guid && sweep->depth != SWEEP_RENUMBER)
		lids_keep(&sweep->lids, port);
}

static void give_lid(struct sweep *sweep, const struct port *port)
{
	if (port->guid)
		lids_give(&sweep->lids, port);
}

static void reset_blank(struct sweep *sweep, const struct port *port)
{
	sweep->found_blank |= presence_reset_if_blank(&sweep->presence, port);
}

/* The standby learns of every LID and key before any port does. */
static bool commit(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	const struct endpoint *own = state_endpoint(subnet->state, subnet->own_guid);
	struct subnet_fact fact = subnet->state->subnet;

	if (sweep->cursor++)
		return !sweep->is_waiting;
	story_tell_links(subnet->story);
	if (own && !fact.sm_lid)
		fact.sm_lid = subnet->config->master_sm_lid ? subnet->config->master_sm_lid
							    : own->fact.lid;
	if (fact.m_key != subnet->config->m_key) {
		fact.previous_m_key = fact.m_key;
		fact.m_key = subnet->config->m_key;
	}
	sweep->routing_owed |= sweep->lids.changed;
	/* A repair that gives nothing out need not wait for the standby. */
	if (!state_put_subnet(subnet->state, &fact) && !sweep->lids.changed && !sweep->found_blank)
		return true;
	sweep->is_waiting = true;
	gate_wait(subnet->gate, &sweep->commit, subnet->state->serial, end_wait, sweep);
	return !sweep->is_waiting;
}

/* A host's keys are also written to the switch port that faces it. */
static bool needs_pkeys(const struct sweep *sweep, const struct port *port)
{
	const struct endpoint *host = port == end_port(port) ? port->endpoint : port->far->endpoint;

	return host && (sweep->found.everything || !host->fact.in_service);
}

static void audit_tables(struct sweep *sweep, const struct node *node)
{
	struct port_id id = port_id_of(node->ports);
	bool is_doubted = g_tree_remove(sweep->doubted, &id);

	sweep->routing_owed |=
		table_audit_switch(sweep->audit, node, !is_doubted && sweep->depth < SWEEP_AUDIT);
}

static void configure(struct sweep *sweep, const struct port *port)
{
	const struct endpoint *endpoint = port->endpoint;
	bool is_unclaimed =
		port->guid == sweep->subnet->own_guid && !port_tasks_claimed_lid(sweep->tasks);
	unsigned duties = 0;

	if (!port->number)
		audit_tables(sweep, port->node);
	if (needs_pkeys(sweep, port))
		duties |= DUTY_PKEYS;
	if (endpoint && endpoint->fact.guid_blocks_owed)
		duties |= DUTY_GUIDS;
	if (sweep->renews_qos || (sweep->subnet->config->qos && port->info.state == PORT_INIT))
		duties |= DUTY_QOS;
	if (is_unclaimed || port_needs_configuring(sweep->subnet, port))
		duties |= DUTY_CONFIGURE;
	port_tasks_request(sweep->tasks, port, duties);
}

static bool await_tasks(struct sweep *sweep)
{
	return port_tasks_are_idle(sweep->tasks);
}

/* Links between switches come up first, so that no route is moved to one that cannot carry it. */
static void activate_trunk(struct sweep *sweep, const struct port *port)
{
	if (!port->guid && far_switch(port) && port->info.state != PORT_ACTIVE)
		port_tasks_request(sweep->tasks, port, DUTY_ACTIVATE);
}

static bool await_trunks(struct sweep *sweep)
{
	return port_tasks_are_idle(sweep->tasks) && table_audit_is_idle(sweep->audit);
}

static bool route(struct sweep *sweep)
{
	bool rebalance = sweep->subnet->state->subnet.rebalance_owed;

	if (!sweep->cursor++ && (sweep->routing_owed || rebalance)) {
		sweep->routing_owed = false;
		sweep->rebalance_covered = rebalance;
		sweep->routed_because = g_steal_pointer(&sweep->routing_reason);
		sweep->is_waiting = true;
		router_start(sweep->router, rebalance);
	}
	return !sweep->is_waiting;
}

static void on_tables_written(void *context, bool complete)
{
	struct sweep *sweep = context;
	struct runtime *runtime = sweep->subnet->runtime;

	if (!complete) {
		timer_start(&sweep->retry, backoff_next_us(&sweep->retry_us));
	} else {
		sweep->retry_us = 0;
		if (sweep->rebalance_covered)
			set_rebalance_owed(sweep, false);
		if (sweep->routed_because && sweep->stats.finished)
			log_emit(runtime, &rerouted, "routes %s in %.1f ms because %s",
				 sweep->rebalance_covered ? "balanced anew" : "repaired",
				 (double)(runtime_now_us(runtime) - sweep->began_us) / US_PER_MS,
				 sweep->routed_because);
	}
	sweep->events.routed(sweep->events.context);
	end_wait(sweep);
}

static void on_solved(void *context, struct route_problem *plan)
{
	struct sweep *sweep = context;

	if (plan)
		lft_writer_start(sweep->writer, plan);
	else
		on_tables_written(sweep, true);
}

static void on_doubt(void *context, uint64_t switch_guid)
{
	port_set_add(((struct sweep *)context)->doubted, (struct port_id){ switch_guid, 0 });
}

static void retry_tables(void *context)
{
	struct sweep *sweep = context;

	sweep->routing_owed = true;
	EACH_VALUE(const struct port_id, id, sweep->doubted)
		survey_look_at(sweep->survey, *id);
	sweep_wake(sweep);
}

static void activate_host(struct sweep *sweep, const struct port *port)
{
	if ((!is_base_port0(port) && port->info.state != PORT_ACTIVE) ||
	    (port->endpoint && port->endpoint->fact.owes_reregister))
		port_tasks_request(sweep->tasks, port, DUTY_ACTIVATE);
}

static void admit(struct sweep *sweep, const struct port *port)
{
	presence_admit_if_active(&sweep->presence, port);
	story_check_speed(sweep->subnet->story, port);
}

static bool finish(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	int switches = g_tree_nnodes(subnet->state->switches);

	if (!port_tasks_owe(sweep->tasks, DUTY_QOS)) {
		struct subnet_fact fact = subnet->state->subnet;

		fact.qos_hash = sweep->qos_hash;
		state_put_subnet(subnet->state, &fact);
	}
	sweep->stats.finished++;
	sweep->stats.last_duration_us = runtime_now_us(subnet->runtime) - sweep->began_us;
	sweep->stats.routing_engine = router_engine(sweep->router);
	if (!sweep->retry_us) {
		timer_stop(&sweep->stall);
		alarm_clear(subnet->runtime, &stalled_sweep);
	}
	if (sweep->found.everything && sweep->depth > SWEEP_HEAVY)
		log_emit(subnet->runtime, &subnet_up, "SUBNET UP: %d switches and %d hosts",
			 switches, g_tree_nnodes(subnet->state->nodes) - switches);
	sweep->events.finished(sweep->events.context);
	return true;
}

/* A phase either runs until it says that it is over, or visits each port that was found. */
static const struct {
	bool (*run)(struct sweep *sweep);
	void (*visit)(struct sweep *sweep, const struct port *port);
} phases[PHASE_COUNT] = {
	[PHASE_SURVEY] = { .run = take_findings },
	[PHASE_REMOVE_NODES] = { .run = remove_nodes },
	[PHASE_DROP_ABSENT] = { .run = drop_absent },
	[PHASE_KEEP_LIDS] = { .visit = keep_lid },
	[PHASE_GIVE_LIDS] = { .visit = give_lid },
	[PHASE_RESET_BLANK] = { .visit = reset_blank },
	[PHASE_COMMIT] = { .run = commit },
	[PHASE_CONFIGURE] = { .visit = configure },
	[PHASE_AWAIT_CONFIGURE] = { .run = await_tasks },
	[PHASE_ACTIVATE_TRUNKS] = { .visit = activate_trunk },
	[PHASE_AWAIT_TRUNKS] = { .run = await_trunks },
	[PHASE_ROUTE] = { .run = route },
	[PHASE_ACTIVATE_HOSTS] = { .visit = activate_host },
	[PHASE_AWAIT_HOSTS] = { .run = await_tasks },
	[PHASE_ADMIT] = { .visit = admit },
	[PHASE_FINISH] = { .run = finish },
};

static bool visit_ports(struct sweep *sweep,
			void (*visit)(struct sweep *sweep, const struct port *port))
{
	const GArray *ports = sweep->found.ports;

	for (uint64_t end = sweep->cursor + PORTS_PER_STEP; sweep->cursor < ports->len;) {
		const struct port *port =
			state_port_by_id(sweep->subnet->state,
					 g_array_index(ports, struct port_id, sweep->cursor++));

		if (port && port->info.state && (port->far || !port->number))
			visit(sweep, port);
		if (sweep->cursor == end) {
			sweep_wake(sweep);
			return false;
		}
	}
	return true;
}

static void advance(void *context)
{
	struct sweep *sweep = context;

	while (phases[sweep->phase].run ? phases[sweep->phase].run(sweep)
					: visit_ports(sweep, phases[sweep->phase].visit)) {
		sweep->phase = (sweep->phase + 1) % PHASE_COUNT;
		sweep->cursor = 0;
	}
}

static void on_stall(void *context)
{
	alarm_raise(((struct sweep *)context)->subnet->runtime, &stalled_sweep,
		    "no sweep has been able to finish for a minute");
}

void sweep_request(struct sweep *sweep, enum sweep_depth depth, const char *reason)
{
	if (depth == SWEEP_LIGHT) {
		survey_changes(sweep->survey);
		return;
	}
	if (depth > SWEEP_HEAVY)
		log_emit(sweep->subnet->runtime, &sweep_started,
			 "reading the whole fabric because %s", reason);
	sweep->wanted_depth = MAX(sweep->wanted_depth, depth);
	timer_start_within(&sweep->stall, STALL_US);
	survey_everything(sweep->survey);
}

void sweep_hold(struct sweep *sweep, bool held)
{
	sweep->is_held = held;
	sweep_wake(sweep);
}

struct sweep *sweep_new(struct subnet *subnet, struct survey *survey, struct port_tasks *tasks,
			const struct sweep_events *events)
{
	struct sweep *sweep = g_new(struct sweep, 1);

	*sweep = (struct sweep){
		.subnet = subnet,
		.survey = survey,
		.tasks = tasks,
		.events = *events,
		.audit = table_audit_new(subnet, wake, sweep),
		.router = router_new(subnet, on_solved, sweep),
		.writer = lft_writer_new(
			subnet, &(struct lft_writer_events){ sweep, on_doubt, on_tables_written }),
		.presence = { subnet, events->announce, events->context, false },
		.qos_hash = subnet->state->subnet.qos_hash,
		.doubted = port_set_new(),
		.found = survey_take_findings(survey),
	};
	timer_init(&sweep->advance, subnet->runtime, advance, sweep);
	timer_init(&sweep->retry, subnet->runtime, retry_tables, sweep);
	timer_init(&sweep->stall, subnet->runtime, on_stall, sweep);
	return sweep;
}

void sweep_free(struct sweep *sweep)
{
	timer_stop(&sweep->advance);
	timer_stop(&sweep->retry);
	timer_stop(&sweep->stall);
	gate_cancel(sweep->subnet->gate, &sweep->commit);
	g_array_unref(sweep->found.ports);
	g_tree_unref(sweep->doubted);
	lft_writer_free(sweep->writer);
	router_free(sweep->router);
	table_audit_free(sweep->audit);
	g_free(sweep);
}

struct sweep_stats sweep_get_stats(const struct sweep *sweep)
{
	return sweep->stats;
}
