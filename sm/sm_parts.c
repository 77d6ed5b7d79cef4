/* Makes the parts of the SM, and passes each one's events to the others. */
#include "sm/base/alarm.h"
#include "sm/discovery/traps.h"
#include "sm/mad/rates.h"
#include "sm/model/port_qos.h"
#include "sm/plan/routing/plan.h"
#include "sm/program/pkey_enforcement.h"
#include "sm/program/spare_pkeys.h"
#include "sm/readers.h"
#include "sm/sa/sa.h"
#include "sm/sm_private.h"
#include "sm/sweep/agent_poll.h"
#include "sm/sweep/drainer.h"
#include "sm/sweep/multicast.h"
#include "sm/sweep/retrainer.h"
#include "sm/sweep/stall_alarm.h"
#include "sm/sweep/topology_log.h"

enum {
	/* Some changes, such as a LID set by hand, raise no trap and set no change bit. */
	LIGHT_SWEEPS_PER_HEAVY = 60,
};

static void report(const struct sm *sm, const struct observation *observation)
{
	sm->events.observed(sm->events.context, observation);
}

void sm_wake_sweeps(void *context)
{
	struct sm *sm = context;

	sweep_wake(sm->targeted_sweep);
	sweep_wake(sm->full_sweep);
}

/* Before the first routes there is nothing to repair. */
static void repair_routes(struct sm *sm, const char *reason)
{
	if (sm->sa)
		rerouter_repair_now(sm->rerouter, reason);
	else
		rerouter_request_repair(sm->rerouter, reason);
}

static void rebalance_routes(struct sm *sm, const char *reason)
{
	rerouter_request_rebalance(sm->rerouter);
	rerouter_request_repair(sm->rerouter, reason);
}

static void on_reregister(void *context, const struct endport *endport)
{
	sm_reregister(context, endport);
}

static void on_credit_loop(void *context)
{
	struct sm *sm = context;

	if (rerouter_summary(sm->rerouter).would_be_ordered)
		rebalance_routes(sm, "the routes that were kept form a credit loop with multicast");
}

void sm_start_sa(struct sm *sm)
{
	struct subnet *subnet = sm->subnet;

	sm->multicast = multicast_new(subnet, on_credit_loop, sm);
	stall_alarm_watch_multicast(sm->stall_alarm, sm->multicast);
	sm->sa = sa_new(&(struct sa_setup){ subnet_runtime(subnet),
					    subnet_config(subnet),
					    subnet_state(subnet),
					    &sm->barrier,
					    sm->sm_infos,
					    { sm, on_reregister } });
}

static void on_routed(void *context, bool afresh_on_request)
{
	struct sm *sm = context;

	if (!sm->sa)
		sm_start_sa(sm);
	multicast_routes_changed(sm->multicast, rerouter_summary(sm->rerouter));
	multicast_replan_all(sm->multicast, afresh_on_request);
}

static void on_announce(void *context, enum trap_number trap, const struct endport *endport)
{
	struct sm *sm = context;

	if (sm->sa)
		sa_announce_port(sm->sa, trap, endport);
}

static void on_progressed(void *context)
{
	struct sm *sm = context;

	sm->events.progressed(sm->events.context);
	rerouter_ports_settled(sm->rerouter);
	retrainer_review(sm->retrainer);
	sm_wake_sweeps(sm);
}

static void on_discovery_settled(void *context)
{
	struct sm *sm = context;

	report(sm, &(struct observation){ .type = OBSERVED_TOPOLOGY });
	rerouter_resume(sm->rerouter);
	sm_wake_sweeps(sm);
}

static void on_smp_lost(void *context, struct smp_target target, const struct dr_path *path)
{
	struct sm *sm = context;

	discovery_check_timeout(sm->discovery, target, path);
	health_smp_lost(sm_health(sm), path);
}

static void on_routes_affected(void *context, bool link_returns)
{
	if (link_returns)
		rebalance_routes(context, "a link has left quarantine");
	else
		repair_routes(context, "a link is in quarantine");
}

static void on_drain_changing(void *context, bool ends)
{
	if (ends)
		rebalance_routes(context, "a drain has ended");
	else
		repair_routes(context, "a switch or cable is drained");
}

/* Until its first full sweep, a new master has only its predecessor's word for the tables. */
static bool routes_have_settled(void *context)
{
	const struct sm *sm = context;

	return sm->sa && sm->stats.finished_full && rerouter_is_idle(sm->rerouter) &&
	       multicast_is_repaired(sm->multicast);
}

static void on_agent_changed(void *context, const struct port *port, enum agent_state before)
{
	struct sm *sm = context;

	if (!port->number)
		rerouter_agent_changed(sm->rerouter, port->node, before);
	if (port->agent == AGENT_MUTE)
		discovery_seek_dead_switches(sm->discovery);
	if ((before != AGENT_MUTE && before != AGENT_REFUSING) || port->agent == AGENT_MUTE)
		return;
	/* What was to be read or written has failed at once so far. */
	discovery_scan_again(sm->discovery, port_id_of(port));
	port_writer_retry(sm->port_writer, port);
}

static void on_stale_set(void *context, const struct port *port, const struct mad_header *set)
{
	struct sm *sm = context;

	if (set->attribute == SMP_LFT || set->attribute == SMP_MFT) {
		rerouter_distrust(sm->rerouter, port->node);
	} else if (set->attribute == SMP_SWITCH_INFO) {
		discovery_rescan(sm->discovery, port_id_of(port));
		rerouter_request_repair(sm->rerouter, NULL);
	} else if (set->attribute == SMP_PKEY_TABLE) {
		port_writer_request(sm->port_writer, port, PORT_OP_PKEYS);
	} else if (set->attribute == SMP_SL_TO_VL_TABLE || set->attribute == SMP_VL_ARBITRATION) {
		port_writer_request(sm->port_writer, port, PORT_OP_QOS);
	} else if (set->attribute == SMP_GUID_INFO && port->endport) {
		struct endport_record record = port->endport->record;

		record.pending_guid_blocks |= UINT32_C(1) << set->modifier;
		state_put_endport(subnet_state(sm->subnet), &record);
		port_writer_request(sm->port_writer, port, PORT_OP_GUIDS);
	}
}

static void on_rescan(void *context, struct port_id id)
{
	discovery_rescan(((struct sm *)context)->discovery, id);
}

static void on_pkey_event_ended(void *context, const struct port *port, bool was_toggled)
{
	report(context, &(struct observation){ was_toggled ? OBSERVED_SPARE_PKEY_TOGGLED
							   : OBSERVED_NO_PKEY_EVENT,
					       .port = port });
}

static void on_port_info_read(void *context, const struct port *port, const struct port_info *info)
{
	struct sm *sm = context;

	if (port_info_shows_link_fall(port, info)) {
		topology_log_link_down(sm->topology_log, port);
		health_link_went_down(sm_health(sm), port,
				      !retrainer_claim_link_down(sm->retrainer, port));
		report(sm, &(struct observation){ OBSERVED_LINK_DOWN, .port = port });
	}
	/* needs_rebalance enters the log before the PortInfo that causes it. */
	if (port->far && info->state == PORT_ACTIVE && port->info.state != PORT_ACTIVE &&
	    port->far->info.state == PORT_ACTIVE) {
		if (link_may_carry_routes(port))
			rebalance_routes(sm, "a link between switches has come up");
		else if (link_is_drained(port))
			rerouter_request_repair(sm->rerouter, NULL);
	}
	if (link_may_carry_routes(port) && info->state == PORT_ACTIVE &&
	    port->info.state == PORT_ACTIVE &&
	    link_mbps(info, &management_port(port)->info) != port->mbps)
		rebalance_routes(sm, "a link between switches has changed its rate");
	report(sm, &(struct observation){ OBSERVED_PORT_INFO, port, .info = info });
}

static void on_lft_block_read(void *context, const struct node *node, unsigned block,
			      const uint8_t *routes)
{
	report(context, &(struct observation){ OBSERVED_LFT_BLOCK, node->ports, .block = block,
					       .routes = routes });
}

static void on_switch_info_read(void *context, const struct node *node,
				const struct switch_info *info)
{
	report(context,
	       &(struct observation){ OBSERVED_SWITCH_INFO, node->ports, .switch_info = info });
}

static void on_link_added(void *context, const struct port *port)
{
	struct sm *sm = context;

	topology_log_link_up(sm->topology_log, port);
	report(sm, &(struct observation){ OBSERVED_LINK_ADDED, .port = port });
	if (link_may_carry_routes(port))
		rebalance_routes(sm, "a link between switches has come up");
	else
		rerouter_request_repair(sm->rerouter, NULL);
}

static void on_link_removed(void *context, const struct port *port)
{
	struct sm *sm = context;

	/* A port that was read as Down has been logged already. */
	if (port->info.state > PORT_DOWN)
		topology_log_link_down(sm->topology_log, port);
	if (link_may_carry_routes(port))
		repair_routes(sm, "a link between switches has gone down");
	else if (link_is_drained(port) && node_is_switch(port->node) && far_switch(port))
		repair_routes(sm, NULL); /* it may have been the last way */
	else
		rerouter_request_repair(sm->rerouter, NULL);
}

static void on_trap(void *context, const struct notice *notice, const struct endport *issuer)
{
	struct sm *sm = context;

	if (notice->is_generic && notice->trap_number == TRAP_LOCAL_CHANGE)
		report(sm, &(struct observation){ OBSERVED_LOCAL_CHANGE, .port = issuer->port });
	health_trap(sm_health(sm), notice, issuer->port);
	if (sm->sa)
		sa_forward_trap(sm->sa, notice, issuer);
}

static void observe(void *context, const struct change *change)
{
	struct sm *sm = context;

	/* A slow switch refuses only after the routes that need its tables have been written. */
	if (change->kind == RECORD_LAST_HOP_VL && change->last_hop_vl.status == LAST_HOP_VL_REFUSED)
		rerouter_request_repair(sm->rerouter, NULL);
	if (change->kind != RECORD_ALIAS)
		return;

	const struct port *port = state_port_by_guid(subnet_state(sm->subnet), change->alias.guid);

	if (port)
		port_writer_request(sm->port_writer, port, PORT_OP_GUIDS);
}

static void on_groups_changed(void *context)
{
	sa_config_changed(((struct sm *)context)->sa);
}

void sm_schedule_sweep(struct sm *sm)
{
	if (subnet_config(sm->subnet)->sweep_interval)
		timer_start(&sm->periodic, subnet_config(sm->subnet)->sweep_interval * US_PER_S);
	else
		timer_stop(&sm->periodic);
}

static void sweep_periodically(void *context)
{
	struct sm *sm = context;

	if (discovery_has_settled(sm->discovery))
		sm_sweep(sm, ++sm->periods % LIGHT_SWEEPS_PER_HEAVY ? SWEEP_LIGHT : SWEEP_HEAVY,
			 "some changes show in no other way");
	sm_schedule_sweep(sm);
}

static void start_sweeps(struct sm *sm)
{
	struct subnet *subnet = sm->subnet;
	struct discovery_events events = { sm, on_discovery_settled, on_link_added,
					   on_link_removed };

	sm->discovery = discovery_new(subnet, SMP_NORMAL, &events);
	sm->full_discovery = discovery_new(subnet, SMP_AUDIT, &events);
	sm->port_writer =
		port_writer_new(subnet, &(struct port_writer_events){ sm, on_progressed, on_rescan,
								      on_pkey_event_ended });
	sm->spare_pkeys = spare_pkeys_new(sm->port_writer);
	sm->enforcement_alarm = enforcement_alarm_new(sm->port_writer);
	sm->rerouter = rerouter_new(subnet, sm->discovery, sm->port_writer,
				    &(struct rerouter_events){ sm, sm_wake_sweeps, on_routed });

	struct sweep_setup setup = { subnet,
				     sm->discovery,
				     sm->port_writer,
				     sm->rerouter,
				     { subnet, sm->topology_log, on_announce, sm, false },
				     &sm->stats,
				     on_progressed,
				     sm };

	sm->full_sweep = sweep_new_full(&setup, sm->full_discovery);
	sm->targeted_sweep = sweep_new_targeted(&setup, sm->full_sweep);
	sm->stall_alarm = stall_alarm_new(&setup, sm->full_sweep, sm->targeted_sweep);
	sm->retrainer = retrainer_new(&setup, sm->full_sweep, sm->targeted_sweep);
}

static bool has_read_fabric(void *context)
{
	const struct sm *sm = context;

	return sm->stats.finished_full && discovery_has_settled(sm->discovery) &&
	       discovery_has_own_link(sm->discovery);
}

struct sm *sm_new(const struct sm_setup *setup)
{
	struct sm *sm = g_new0(struct sm, 1);
	struct subnet *subnet = subnet_new(&(struct subnet_setup){
		setup->runtime, setup->config, setup->state, setup->own_guid, &sm->barrier,
		.events = { sm, on_smp_lost, on_port_info_read, on_lft_block_read, on_agent_changed,
			    on_stale_set, on_switch_info_read } });

	sm->barrier.ha = setup->ha;
	sm->events = setup->events;
	sm->sm_infos = setup->sm_infos;
	sm->route_policy_hash = route_policy_hash(setup->config);
	sm->qos_tables_hash = qos_tables_hash(setup->config);
	sm->subnet = subnet;
	sm->topology_log = topology_log_new(subnet);
	start_sweeps(sm);
	if (setup->replies)
		discovery_use_replies(sm->full_discovery, setup->replies);
	sm->partition_editor = partition_editor_new(subnet, sm->port_writer, on_groups_changed, sm);
	sm->drainer = drainer_new(
		subnet, &(struct drainer_events){ sm, on_drain_changing, routes_have_settled });
	sm->traps = traps_new(subnet, sm->discovery, on_trap, sm);
	sm->readers = readers_new(subnet, on_routes_affected, sm);
	baseline_watch_start(readers_baseline(sm->readers), has_read_fabric, sm);
	sm->agent_poll = agent_poll_new(subnet, sm->discovery);
	sm->observer = (struct change_sink){ observe, sm };
	state_observe(subnet_state(subnet), &sm->observer);
	timer_init(&sm->periodic, subnet_runtime(subnet), sweep_periodically, sm);
	sm_schedule_sweep(sm);
	return sm;
}

void sm_free(struct sm *sm)
{
	timer_stop(&sm->periodic);
	state_unobserve(subnet_state(sm->subnet), &sm->observer);
	partition_editor_free(sm->partition_editor);
	drainer_free(sm->drainer);
	g_clear_pointer(&sm->sa, sa_free);
	g_clear_pointer(&sm->multicast, multicast_free);
	agent_poll_free(sm->agent_poll);
	readers_free(sm->readers);
	traps_free(sm->traps);
	retrainer_free(sm->retrainer);
	stall_alarm_free(sm->stall_alarm);
	sweep_free(sm->targeted_sweep);
	sweep_free(sm->full_sweep);
	rerouter_free(sm->rerouter);
	enforcement_alarm_free(sm->enforcement_alarm);
	spare_pkeys_free(sm->spare_pkeys);
	port_writer_free(sm->port_writer);
	discovery_free(sm->full_discovery);
	discovery_free(sm->discovery);
	topology_log_free(sm->topology_log);
	alarm_clear_scope(subnet_runtime(sm->subnet), ALARM_FABRIC);
	subnet_free(sm->subnet);
	g_free(sm);
}
