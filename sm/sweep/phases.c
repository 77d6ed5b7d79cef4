/* What a sweep does, in the order in which it does it. */
#include "sm/base/log.h"
#include "sm/model/port_qos.h"
#include "sm/sweep/every_port.h"
#include "sm/sweep/story.h"
#include "sm/sweep/sweep_private.h"

LOG_EVENT(subnet_up, LEVEL_INFO, 30);

/* While ports are being given new VL tables. No configuration has this hash. */
#define QOS_HASH_MIXED 2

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

static void owe_routes(struct sweep *sweep)
{
	const struct survey_findings *found = &sweep->found;

	if (found->switch_link_added || sweep->depth >= SWEEP_REROUTE)
		rerouter_owe_rebalance(sweep->rerouter);
	if (found->switch_link_added)
		rerouter_owe_repair(sweep->rerouter, "a link between switches has come up");
	else if (found->switch_link_removed)
		rerouter_owe_repair(sweep->rerouter, "a link between switches has gone down");
	else if (found->links_changed || found->everything)
		rerouter_owe_repair(sweep->rerouter, NULL);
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
	sweep->announces = sweep->wants_announcing;
	sweep->wants_announcing = false;
	sweep->wanted_us = NEVER;
	if (sweep->found.everything)
		list_every_port(subnet, sweep->found.ports);
	owe_routes(sweep);
	if (!sweep->found.ports->len && !rerouter_owes_repair(sweep->rerouter))
		return false;
	sweep->found_blank = false;
	sweep->renews_qos = sweep->found.everything && renew_qos(sweep);
	sweep->began_us = runtime_now_us(subnet->runtime);
	sweep->presence.is_quiet = sweep->depth >= SWEEP_REROUTE && !sweep->stats.finished;
	lids_begin(&sweep->lids, subnet, sweep->found.ports);
	return true;
}

static bool may_have_lost_nodes(const struct sweep *sweep)
{
	return sweep->found.links_changed || sweep->found.everything;
}

static bool in_slices(struct sweep *sweep,
		      bool (*slice)(const struct presence *presence, uint64_t *cursor))
{
	if (slice(&sweep->presence, &sweep->cursor))
		return true;
	sweep_wake(sweep);
	return false;
}

static bool remove_nodes(struct sweep *sweep)
{
	if (!may_have_lost_nodes(sweep))
		return true;
	/* A node that seems cut off may have been moved, and be about to be found again. */
	return survey_is_idle(sweep->survey) && in_slices(sweep, presence_remove_unreachable);
}

static bool drop_absent(struct sweep *sweep)
{
	return !may_have_lost_nodes(sweep) || in_slices(sweep, presence_drop_absent);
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

static void on_committed(void *context)
{
	((struct sweep *)context)->awaits_commit = false;
	sweep_wake(context);
}

/* The standby learns of every LID and key before any port does. */
static bool commit(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	const struct endpoint *own = state_endpoint(subnet->state, subnet->own_guid);
	struct subnet_fact fact = subnet->state->subnet;

	if (sweep->cursor++)
		return !sweep->awaits_commit;
	story_tell_links(subnet->story);
	if (own && !fact.sm_lid)
		fact.sm_lid = subnet_sm_lid(subnet, own);
	if (fact.m_key != subnet->config->m_key) {
		fact.previous_m_key = fact.m_key;
		fact.m_key = subnet->config->m_key;
	}
	if (sweep->lids.changed)
		rerouter_owe_repair(sweep->rerouter, NULL);
	/* A repair that gives nothing out need not wait for the standby. */
	if (!state_put_subnet(subnet->state, &fact) && !sweep->lids.changed && !sweep->found_blank)
		return true;
	sweep->awaits_commit = true;
	gate_wait(subnet->gate, &sweep->commit, subnet->state->serial, on_committed, sweep);
	return !sweep->awaits_commit;
}

static bool is_trunk(const struct port *port)
{
	return !port->guid && far_switch(port);
}

/* A host's keys are also written to the switch port that faces it. */
static bool needs_pkeys(const struct sweep *sweep, const struct port *port)
{
	const struct endpoint *host = port == end_port(port) ? port->endpoint : port->far->endpoint;

	return host && (sweep->found.everything || !host->fact.in_service);
}

static void configure(struct sweep *sweep, const struct port *port)
{
	const struct endpoint *endpoint = port->endpoint;
	bool is_unclaimed =
		port->guid == sweep->subnet->own_guid && !port_tasks_claimed_lid(sweep->tasks);
	unsigned duties = 0;

	if (!port->number)
		rerouter_audit(sweep->rerouter, port->node, sweep->depth < SWEEP_AUDIT);
	if (needs_pkeys(sweep, port))
		duties |= DUTY_PKEYS;
	if (endpoint && endpoint->aliases && sweep->depth >= SWEEP_AUDIT)
		duties |= DUTY_CHECK_GUIDS;
	if (endpoint && endpoint->fact.guid_blocks_owed)
		duties |= DUTY_GUIDS;
	if (sweep->renews_qos || (sweep->subnet->config->qos && port->info.state == PORT_INIT))
		duties |= DUTY_QOS;
	if (is_unclaimed || port_needs_configuring(sweep->subnet, port))
		duties |= DUTY_CONFIGURE;
	port_tasks_request(sweep->tasks, port, duties);
}

/* No traffic crosses a host's link in Init, so the routes need not wait for it. */
static void configure_or_postpone(struct sweep *sweep, const struct port *port)
{
	const struct subnet *subnet = sweep->subnet;
	struct port_id id = port_id_of(port);
	bool is_twin = port->guid && (port->guid == subnet->own_guid ||
				      port->guid == subnet->state->subnet.standby_guid);

	if (port->number && !is_trunk(port) && port->info.state == PORT_INIT && !is_twin)
		g_array_append_val(sweep->postponed, id);
	else
		configure(sweep, port);
}

static bool await_tasks(struct sweep *sweep)
{
	return port_tasks_are_idle(sweep->tasks);
}

/*
 * A cable that was moved after it had been followed shows in no PortInfo, since its ports were in
 * Init before too. Once they are Armed any further move will, so one change bit settles it.
 */
static void confirm(struct sweep *sweep, const struct port *port, bool trunks)
{
	if (port->number)
		return;
	EACH_PORT(external, port->node)
		if (external->far && is_trunk(external) == trunks &&
		    external->info.state != PORT_ACTIVE) {
			survey_changes_at(sweep->survey, port->node);
			sweep->awaits_confirmation = true;
			return;
		}
}

static void confirm_trunks(struct sweep *sweep, const struct port *port)
{
	confirm(sweep, port, true);
}

static void confirm_hosts(struct sweep *sweep, const struct port *port)
{
	confirm(sweep, port, false);
}

static bool await_confirmation(struct sweep *sweep)
{
	sweep->awaits_confirmation &= !survey_is_idle(sweep->survey);
	return !sweep->awaits_confirmation;
}

/* Links between switches come up first, so that no route is moved to one that cannot carry it. */
static void activate_trunk(struct sweep *sweep, const struct port *port)
{
	if (is_trunk(port) && port->info.state != PORT_ACTIVE)
		port_tasks_request(sweep->tasks, port, DUTY_ACTIVATE);
}

static bool await_trunks(struct sweep *sweep)
{
	return port_tasks_are_idle(sweep->tasks) && rerouter_is_idle(sweep->rerouter);
}

static bool start_routing(struct sweep *sweep)
{
	rerouter_start(sweep->rerouter, sweep->stats.finished ? sweep->began_us : 0);
	return true;
}

static bool await_routes(struct sweep *sweep)
{
	return rerouter_is_idle(sweep->rerouter);
}

static void activate_host(struct sweep *sweep, const struct port *port)
{
	if ((!is_base_port0(port) && port->info.state != PORT_ACTIVE) ||
	    (port->endpoint && port->endpoint->fact.owes_reregister))
		port_tasks_request(sweep->tasks, port, DUTY_ACTIVATE);
}

/* A host asks the SA for its groups as soon as it is Active, so the way there opens first. */
static void activate_own(struct sweep *sweep, const struct port *port)
{
	uint64_t own_guid = sweep->subnet->own_guid;

	if (port->info.state != PORT_ACTIVE &&
	    (port->guid == own_guid || (port->far && port->far->guid == own_guid)))
		activate_host(sweep, port);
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
	sweep->stats.routing_engine = rerouter_engine(sweep->rerouter);
	/* A switch that was new had no way to send us its traps until now. */
	if (sweep->found.switch_link_added)
		survey_changes(sweep->survey);
	if (sweep->announces)
		log_emit(subnet->runtime, &subnet_up, "SUBNET UP: %d switches and %d hosts",
			 switches, g_tree_nnodes(subnet->state->nodes) - switches);
	sweep->events.finished(sweep->events.context);
	return true;
}

const struct phase phases[] = {
	{ take_findings, .awaits = "the fabric to be read, or for leave to write" },
	{ remove_nodes, .awaits = "the fabric to be read" },
	{ .run = drop_absent },

	{ .visit = keep_lid },
	{ .visit = give_lid },
	{ .visit = reset_blank },
	{ commit, .awaits = "the standby" },

	{ .visit = configure_or_postpone },
	{ await_tasks, .awaits = "ports to be configured" },
	{ .visit = confirm_trunks },
	{ await_confirmation, .awaits = "the fabric to be read" },
	{ .visit = activate_trunk },
	{ await_trunks, .awaits = "switches to be made ready for routes" },

	{ .run = start_routing },
	{ .visit = configure, .visits_postponed = true },
	{ await_tasks, .awaits = "ports to be configured" },
	{ await_routes, .awaits = "routes to be made and written" },

	{ .visit = confirm_hosts },
	{ await_confirmation, .awaits = "the fabric to be read" },
	{ .visit = activate_own },
	{ await_tasks, .awaits = "our own port to become Active" },
	{ .visit = activate_host },
	{ await_tasks, .awaits = "ports to become Active" },
	{ .visit = admit },
	{ .run = finish },
	{ 0 },
};
