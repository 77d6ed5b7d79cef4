/* What a sweep does, in the order in which it does it. */
#include "sm/base/log.h"
#include "sm/fabric/key_records.h"
#include "sm/model/port_qos.h"
#include "sm/model/reregistration.h"
#include "sm/plan/port_order.h"
#include "sm/sweep/sweep_private.h"
#include "sm/sweep/topology_log.h"

LOG_EVENT(subnet_up, LEVEL_INFO, 30);

/* How long new LIDs wait for late ports in a part of the fabric that has LIDs already. */
#define LIVE_LIDS_TIMEOUT_US US_PER_S
#define STORE_TIMEOUT_US (2 * US_PER_S)
#define STORE_POLL_US (2 * US_PER_MS)

/* While ports are being given new VL tables. No configuration has this hash. */
#define QOS_HASH_MIXED 2

void sweep_distrust_qos(struct sweep *sweep)
{
	if (subnet_config(sweep->subnet)->qos)
		sweep->qos_hash = QOS_HASH_MIXED;
}

/* Returns whether ports that are already up need their VL tables written. */
static bool renew_qos(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	struct subnet_record record = subnet_state(subnet)->subnet;
	uint64_t wanted = qos_tables_hash(subnet_config(subnet));

	/* After a cold start, they are whatever another master left. */
	if (sweep->qos_hash == wanted && !(wanted && sweep->depth >= SWEEP_REROUTE))
		return false;
	sweep->qos_hash = wanted;
	record.qos_hash = QOS_HASH_MIXED;
	state_put_subnet(subnet_state(subnet), &record);
	return true;
}

/* Whether a discovery has LIDs in use still to find, which a new port must not be given. */
static bool may_find_live_lids(const struct sweep *sweep)
{
	uint64_t found_us = discovery_delta(sweep->discovery)->configured_switch_us;

	return found_us && !discovery_is_idle(sweep->discovery) &&
	       runtime_now_us(subnet_runtime(sweep->subnet)) < found_us + LIVE_LIDS_TIMEOUT_US;
}

/* The full sweep has the LIDs of a cold start to give out, or those of another master to adopt. */
static bool must_follow_full(const struct sweep *full)
{
	bool is_cold = full->wanted_depth >= SWEEP_REROUTE ||
		       (full->depth >= SWEEP_REROUTE && !sweep_is_resting(full));

	return (is_cold && !full->stats->finished) ||
	       discovery_delta(full->discovery)->configured_switch_us ||
	       (full->found.configured_switch_us && !sweep_is_resting(full));
}

static bool may_begin(const struct sweep *sweep)
{
	/* The barrier holds Sets if discovery has found another master. */
	return !sweep->full->is_held && discovery_has_settled(sweep->discovery) &&
	       discovery_has_own_link(sweep->discovery) && subnet_own_port(sweep->subnet) &&
	       barrier_may_send(subnet_barrier(sweep->subnet), SEND_SET) &&
	       !may_find_live_lids(sweep) &&
	       (sweep == sweep->full || !must_follow_full(sweep->full));
}

static bool has_work(const struct sweep *sweep)
{
	const struct topology_delta *delta = discovery_delta(sweep->discovery);

	/* A full sweep that is under way will see to the routes itself. */
	return delta->everything || delta->ports->len ||
	       (sweep != sweep->full && sweep_busy_since_us(sweep->full) == NEVER &&
		rerouter_needs_repair(sweep->rerouter));
}

static bool take_delta(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;

	if (!has_work(sweep) || !may_begin(sweep))
		return false;
	g_array_unref(sweep->found.ports);
	sweep->found = discovery_take_delta(sweep->discovery);
	sweep->depth = sweep->wanted_depth;
	sweep->wanted_depth = SWEEP_LIGHT;
	sweep->announces = sweep->wants_announcing;
	sweep->wants_announcing = false;
	sweep->wanted_us = NEVER;
	if (sweep->found.everything)
		list_ports_in_sweep_order(subnet_state(subnet), subnet_own_port(subnet),
					  sweep->found.ports);
	sweep->may_have_lost_nodes = sweep->links_have_changed || sweep->found.everything;
	sweep->links_have_changed = false;
	sweep->found_reset = false;
	sweep->has_new_keys = false;
	sweep->has_new_isls = sweep->found.configured_switch_us;
	/* What we knew of a switch's VL tables went when it was cut off. */
	sweep->renews_qos = (sweep->found.everything && renew_qos(sweep)) ||
			    (sweep->found.configured_switch_us && subnet_config(subnet)->qos);
	sweep->began_us = runtime_now_us(subnet_runtime(subnet));
	sweep->lifecycle.is_quiet = sweep->depth >= SWEEP_REROUTE && !sweep->stats->finished;
	sweep->lids = (struct lid_round){ subnet_runtime(subnet),
					  subnet_config(subnet),
					  subnet_state(subnet),
					  subnet_own_guid(subnet),
					  barrier_id_parity(subnet_barrier(subnet)),
					  .displaced = sweep->found.ports };
	return true;
}

/* Only now, so that a switch that has gone sets no limit. */
static bool begin_lids(struct sweep *sweep)
{
	lids_begin(&sweep->lids);
	if (sweep->found.everything)
		lids_honor_file(&sweep->lids);
	return true;
}

static bool in_slices(struct sweep *sweep,
		      bool (*slice)(const struct lifecycle *lifecycle, uint64_t *cursor))
{
	if (slice(&sweep->lifecycle, &sweep->cursor))
		return true;
	sweep_wake(sweep);
	return false;
}

static bool remove_nodes(struct sweep *sweep)
{
	GTree *switches = subnet_state(sweep->subnet)->switches;
	int count = g_tree_nnodes(switches);

	if (!sweep->may_have_lost_nodes)
		return true;

	/* A node that seems cut off may have been moved, and be about to be found again. */
	bool is_over = discovery_has_settled(sweep->targeted_discovery) &&
		       in_slices(sweep, lifecycle_remove_unreachable);

	/* The ranks that multicast trees follow still count the switch. */
	if (g_tree_nnodes(switches) != count)
		rerouter_request_repair(sweep->rerouter, NULL);
	return is_over;
}

static bool drop_absent(struct sweep *sweep)
{
	return !sweep->may_have_lost_nodes || in_slices(sweep, lifecycle_drop_absent);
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

static bool end_lids(struct sweep *sweep)
{
	lids_end(&sweep->lids);
	return true;
}

static void handle_reset(struct sweep *sweep, const struct port *port)
{
	sweep->found_reset |= lifecycle_handle_reset(&sweep->lifecycle, port);
}

static void plan_key(struct sweep *sweep, const struct port *port)
{
	sweep->has_new_keys |= key_records_plan(sweep->subnet, port);
}

/* A port that took its key just before both twins died could not be found again. */
static bool store_keys(struct sweep *sweep)
{
	uint64_t now_us = runtime_now_us(subnet_runtime(sweep->subnet));

	if (!sweep->cursor)
		sweep->cursor = now_us + STORE_TIMEOUT_US;
	if (!sweep->has_new_keys || now_us >= sweep->cursor ||
	    barrier_keys_are_stored(subnet_barrier(sweep->subnet)))
		return true;
	timer_start_within(&sweep->advance, STORE_POLL_US);
	return false;
}

static void on_committed(void *context)
{
	((struct sweep *)context)->awaits_commit = false;
	sweep_wake(context);
}

/* Every LID and M_Key is committed before any port is given it. */
static bool commit(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	const struct endport *own = state_endport(subnet_state(subnet), subnet_own_guid(subnet));
	struct subnet_record record = subnet_state(subnet)->subnet;

	if (sweep->cursor++)
		return !sweep->awaits_commit;
	/* A cold start has a line for every link, and the hosts need not wait for those. */
	if (!sweep->lifecycle.is_quiet)
		topology_log_flush(sweep->lifecycle.topology_log);
	if (own && !record.sm_lid)
		record.sm_lid = lids_sm_lid(subnet_config(subnet), own);
	key_records_plan_shared(subnet, &record);
	if (sweep->lids.changed)
		rerouter_request_repair(sweep->rerouter, NULL);
	/* A repair that gives nothing out need not wait for a commit. */
	if (!state_put_subnet(subnet_state(subnet), &record) && !sweep->lids.changed &&
	    !sweep->found_reset && !sweep->has_new_keys)
		return true;
	sweep->awaits_commit = true;
	barrier_wait(subnet_barrier(subnet), &sweep->commit, subnet_state(subnet)->serial,
		     on_committed, sweep);
	return !sweep->awaits_commit;
}

static bool is_isl(const struct port *port)
{
	return !port->guid && far_switch(port);
}

/*
 * A host's keys are also written to the switch port that faces it. Our own port alone is found
 * without that one, and so may be in service before it has been read.
 */
static bool needs_pkeys(const struct sweep *sweep, const struct port *port)
{
	const struct endport *host = port_is_external(port) ? port->far->endport : port->endport;

	return host && (sweep->found.everything || !host->record.in_service ||
			host->record.guid == subnet_own_guid(sweep->subnet));
}

/* The routes in force need its last-hop VL. The rerouter writes its tables after the new ones. */
static bool must_outlast_routes(const struct sweep *sweep, const struct port *port)
{
	const struct last_hop_vl_record *record = port_last_hop_vl(port);

	return far_switch(port) && port->info.state == PORT_ACTIVE && record &&
	       record->status == LAST_HOP_VL_WRITTEN &&
	       port_vl_shortage(subnet_config(sweep->subnet), port);
}

static void configure(struct sweep *sweep, const struct port *port)
{
	const struct endport *endport = port->endport;
	bool is_unclaimed = port->guid == subnet_own_guid(sweep->subnet) &&
			    !port_writer_claimed_lid(sweep->port_writer);
	unsigned ops = 0;

	if (!port->number)
		rerouter_audit(sweep->rerouter, port->node, sweep->depth < SWEEP_AUDIT,
			       sweep->priority);
	if (needs_pkeys(sweep, port))
		ops |= PORT_OP_PKEYS;
	if (endport && endport->aliases && sweep->depth >= SWEEP_AUDIT)
		ops |= PORT_OP_CHECK_GUIDS;
	if (endport && endport->record.pending_guid_blocks)
		ops |= PORT_OP_GUIDS;
	if ((sweep->renews_qos && !must_outlast_routes(sweep, port)) ||
	    (subnet_config(sweep->subnet)->qos && port->info.state == PORT_INIT))
		ops |= PORT_OP_QOS;
	if (is_unclaimed || port_needs_configuring(sweep->subnet, port))
		ops |= PORT_OP_CONFIGURE;
	port_writer_request_at(sweep->port_writer, port, ops, sweep->priority);
}

/* No traffic crosses a host's link in Init, so the routes need not wait for it. */
static void configure_or_postpone(struct sweep *sweep, const struct port *port)
{
	const struct subnet *subnet = sweep->subnet;
	struct port_id id = port_id_of(port);
	bool is_twin = port->guid && (port->guid == subnet_own_guid(subnet) ||
				      port->guid == subnet_state(subnet)->subnet.standby_guid);

	if (port->number && !is_isl(port) && port->info.state == PORT_INIT && !is_twin)
		g_array_append_val(sweep->postponed, id);
	else
		configure(sweep, port);
}

static bool await_ports(struct sweep *sweep)
{
	return port_writer_has_settled(sweep->port_writer, sweep->priority);
}

/*
 * A cable that was moved after it had been followed shows in no PortInfo, since its ports were in
 * Init before too. Once they are Armed any further move will, so PortStateChange settles it.
 */
static void confirm(struct sweep *sweep, const struct port *port, bool isls)
{
	if (port->number)
		return;
	EACH_PORT(external, port->node)
		if (external->far && is_isl(external) == isls &&
		    external->info.state != PORT_ACTIVE) {
			discovery_poll_switch(sweep->targeted_discovery, port->node);
			sweep->awaits_confirmation = true;
			return;
		}
}

static void confirm_isls(struct sweep *sweep, const struct port *port)
{
	confirm(sweep, port, true);
}

static void confirm_hosts(struct sweep *sweep, const struct port *port)
{
	confirm(sweep, port, false);
}

static bool await_confirmation(struct sweep *sweep)
{
	sweep->awaits_confirmation &= !discovery_has_settled(sweep->targeted_discovery);
	return !sweep->awaits_confirmation;
}

/* Links between switches come up first, so that no route is moved to one that cannot carry it. */
static void activate_isl(struct sweep *sweep, const struct port *port)
{
	if (!is_isl(port) || port->info.state == PORT_ACTIVE)
		return;
	port_writer_request_at(sweep->port_writer, port, PORT_OP_ACTIVATE, sweep->priority);
	sweep->has_new_isls = true;
}

static bool await_isls(struct sweep *sweep)
{
	return await_ports(sweep) && rerouter_audit_has_settled(sweep->rerouter, sweep->priority);
}

static bool start_routing(struct sweep *sweep)
{
	if (sweep->depth >= SWEEP_REROUTE)
		rerouter_request_rebalance(sweep->rerouter);
	if (sweep->found.everything)
		rerouter_request_repair(sweep->rerouter, NULL);
	sweep->routing_round =
		rerouter_start(sweep->rerouter, sweep->stats->finished ? sweep->began_us : 0,
			       sweep->depth >= SWEEP_REROUTE);
	return true;
}

static bool await_routes(struct sweep *sweep)
{
	return rerouter_has_settled(sweep->rerouter, sweep->routing_round);
}

static void activate_host(struct sweep *sweep, const struct port *port)
{
	if (port_needs_activating(port) || reregistration_is_pending(port))
		port_writer_request_at(sweep->port_writer, port, PORT_OP_ACTIVATE, sweep->priority);
}

/* A host asks the SA for its groups as soon as it is Active, so the way there opens first. */
static void activate_own(struct sweep *sweep, const struct port *port)
{
	uint64_t own_guid = subnet_own_guid(sweep->subnet);

	if (port->info.state != PORT_ACTIVE &&
	    (port->guid == own_guid || (port->far && port->far->guid == own_guid)))
		activate_host(sweep, port);
}

static void admit(struct sweep *sweep, const struct port *port)
{
	lifecycle_admit_if_active(&sweep->lifecycle, port);
}

static bool finish(struct sweep *sweep)
{
	struct subnet *subnet = sweep->subnet;
	int switches = g_tree_nnodes(subnet_state(subnet)->switches);

	if ((sweep == sweep->full || sweep_is_resting(sweep->full)) &&
	    !port_writer_has_pending(sweep->port_writer, PORT_OP_QOS)) {
		struct subnet_record record = subnet_state(subnet)->subnet;

		record.qos_hash = sweep->full->qos_hash;
		state_put_subnet(subnet_state(subnet), &record);
	}
	if (sweep->lifecycle.is_quiet)
		topology_log_flush(sweep->lifecycle.topology_log);
	sweep->stats->finished++;
	sweep->stats->finished_full += sweep->found.everything;
	sweep->stats->last_duration_us = runtime_now_us(subnet_runtime(subnet)) - sweep->began_us;
	sweep->stats->routing = rerouter_summary(sweep->rerouter);
	/* A switch that was new had no way to send us its traps until now. */
	if (sweep->has_new_isls)
		discovery_poll_switches(sweep->targeted_discovery);
	if (sweep->announces)
		log_emit(subnet_runtime(subnet), &subnet_up, "SUBNET UP: %d switches and %d hosts",
			 switches, state_count_hosts(subnet_state(subnet)));
	sweep->finished(sweep->context);
	return true;
}

const struct phase phases[] = {
	{ take_delta, .awaits = "the fabric to be read, or for the right to write" },
	{ remove_nodes, .awaits = "the fabric to be read" },
	{ .run = drop_absent },

	{ .run = begin_lids },
	{ .visit = keep_lid, END_PORTS },
	{ .visit = give_lid, END_PORTS },
	{ .run = end_lids },
	{ .visit = handle_reset, END_PORTS },
	{ .visit = plan_key },
	{ commit, .awaits = "the standby" },
	{ store_keys, .awaits = "the disk" },

	{ .visit = configure_or_postpone, .awaits = "ports to be configured" },
	{ await_ports, .awaits = "ports to be configured" },
	{ .visit = confirm_isls, END_PORTS },
	{ await_confirmation, .awaits = "the fabric to be read" },
	{ .visit = activate_isl, .awaits = "switches to be made ready for routes" },
	{ await_isls, .awaits = "switches to be made ready for routes" },

	{ .run = start_routing },
	{ .visit = configure, POSTPONED_PORTS, .awaits = "ports to be configured" },
	{ await_ports, .awaits = "ports to be configured" },
	{ await_routes, .awaits = "routes to be made and written" },

	{ .visit = confirm_hosts, END_PORTS },
	{ await_confirmation, .awaits = "the fabric to be read" },
	{ .visit = activate_own },
	{ await_ports, .awaits = "our own port to become Active" },
	{ .visit = activate_host, .awaits = "ports to become Active" },
	{ await_ports, .awaits = "ports to become Active" },
	{ .visit = admit, END_PORTS },
	{ .run = finish },
	{ 0 },
};
