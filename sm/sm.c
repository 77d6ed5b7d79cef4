#include "sm/sm.h"

#include "sm/base/alarm.h"
#include "sm/base/timer.h"
#include "sm/discovery/traps.h"
#include "sm/health/health.h"
#include "sm/plan/routing/plan.h"
#include "sm/sa/sa.h"
#include "sm/sweep/adoption.h"
#include "sm/sweep/cut_off.h"
#include "sm/sweep/expiry.h"
#include "sm/sweep/home_switch.h"
#include "sm/sweep/m_key_leases.h"
#include "sm/sweep/multicast.h"
#include "sm/sweep/topology_log.h"

enum {
	/* Some changes, such as a LID set by hand, raise no trap and set no change bit. */
	LIGHT_SWEEPS_PER_HEAVY = 60,
};

/* A request may have been on its way, or be a retry, for this long after its sender was moved. */
#define UNMOVED_PATIENCE_US (4 * US_PER_S)

struct sm {
	struct subnet *subnet;
	struct commit_barrier barrier;
	struct sm_events events;
	const GArray *managers;
	struct change_sink observer;

	struct topology_log *topology_log;
	struct discovery *discovery;
	struct cut_off *cut_off;
	struct home_switch home;
	struct port_writer *port_writer;
	struct sweep *sweep;
	struct traps *traps;
	struct health *health;
	struct expiry *expiry;
	struct m_key_leases *leases;
	struct takeover_moves *takeover;
	/* NULL until the subnet has routes: any answer would be wrong, and an error is final. */
	struct sa *sa;
	struct multicast *multicast;

	uint64_t route_policy_hash;
	struct timer periodic;
	unsigned periods;
	uint64_t unmoved_after_us;
};

static void open_for_business(struct sm *sm)
{
	struct subnet *subnet = sm->subnet;

	sm->multicast = multicast_new(subnet);
	sm->sa = sa_new(&(struct sa_setup){ subnet_runtime(subnet), subnet_config(subnet),
					    subnet_state(subnet), &sm->barrier, sm->managers });
}

static void on_routed(void *context, bool afresh_on_request)
{
	struct sm *sm = context;

	if (!sm->sa)
		open_for_business(sm);
	multicast_replan_all(sm->multicast, afresh_on_request);
}

static void on_announce(void *context, enum trap_number trap, const struct endport *endport)
{
	struct sm *sm = context;

	if (sm->sa)
		sa_announce_port(sm->sa, trap, endport);
}

static void on_finished(void *context)
{
	takeover_progress(((struct sm *)context)->takeover);
}

static void on_discovery_idle(void *context)
{
	struct sm *sm = context;

	cut_off_review(sm->cut_off);
	sm->events.discovered(sm->events.context);
	sweep_wake(sm->sweep);
}

static void on_smp_lost(void *context, struct smp_target target, const struct dr_path *path)
{
	struct sm *sm = context;

	discovery_check_timeout(sm->discovery, target, path);
	health_smp_lost(sm->health, path);
}

static void on_link_went_down(void *context, const struct port *port)
{
	struct sm *sm = context;

	topology_log_link_down(sm->topology_log, port);
	health_link_went_down(sm->health, port);
	cut_off_note_fall(sm->cut_off, port);
}

static void on_routes_affected(void *context, bool link_returns)
{
	struct sm *sm = context;

	if (link_returns)
		sweep_request_rebalance(sm->sweep);
	sweep_request_repair(sm->sweep, link_returns ? "a link has left quarantine"
						     : "a link is in quarantine");
}

static void on_ports_written(void *context)
{
	struct sm *sm = context;

	takeover_progress(sm->takeover);
	sweep_wake(sm->sweep);
}

static void on_rescan(void *context, struct port_id id)
{
	discovery_rescan(((struct sm *)context)->discovery, id);
}

static void on_link_became_sound(void *context)
{
	struct sm *sm = context;

	sweep_request_rebalance(sm->sweep);
	sweep_request_repair(sm->sweep, "a link between switches has come up");
}

static void on_sm_lid_was_taken(void *context)
{
	struct sm *sm = context;

	/* Until then, it is our predecessor's doing. */
	if (takeover_has_moved_hosts(sm->takeover))
		sm_reregister_all(sm,
				  "another master has had our LID, and every port must reregister");
}

static bool has_taken_sm_lid(const struct subnet *subnet, const struct port *port,
			     const struct port_info *info)
{
	return port->guid && port->guid == subnet_state(subnet)->subnet.standby_guid &&
	       port->info.lid && info->lid && info->lid != port->info.lid &&
	       info->lid == subnet_state(subnet)->subnet.sm_lid;
}

/* Whoever held master_sm_lid may be gone. An ordinary LID, only the twin can have picked too. */
static bool may_lead_to_master(const struct subnet *subnet, const struct port *port)
{
	uint64_t twin_guid = subnet_state(subnet)->subnet.standby_guid;

	return subnet_config(subnet)->master_sm_lid
		       ? !far_switch(port)
		       : twin_guid && port->far && port->far->guid == twin_guid;
}

static void on_port_info_read(void *context, const struct port *port, const struct port_info *info)
{
	struct sm *sm = context;

	/* The second end to be read tells of the same fall. */
	if (port->far && info->state <= PORT_INIT && info->state < port->info.state &&
	    port->info.state <= port->far->info.state)
		on_link_went_down(sm, port);
	/* Before the record, so that no standby has the one without what follows from it. */
	if (link_may_carry_routes(port) && info->state == PORT_ACTIVE &&
	    port->info.state != PORT_ACTIVE && port->far->info.state == PORT_ACTIVE)
		on_link_became_sound(sm);
	if (has_taken_sm_lid(sm->subnet, port, info))
		on_sm_lid_was_taken(sm);
	home_switch_overhear(&sm->home, port, info);
}

static void on_lft_block_read(void *context, const struct node *node, unsigned block,
			      const uint8_t *ports)
{
	struct sm *sm = context;
	unsigned lid = subnet_state(sm->subnet)->subnet.sm_lid,
		 number = ports[lid % LFT_BLOCK_SIZE];
	const uint8_t *written = node_lft_block(node, block);

	if (lid && block == lid / LFT_BLOCK_SIZE && written &&
	    number != written[lid % LFT_BLOCK_SIZE] && number &&
	    number <= node->record.info.port_count &&
	    may_lead_to_master(sm->subnet, &node->ports[number]))
		on_sm_lid_was_taken(sm);
}

static void on_link_added(void *context, const struct port *port)
{
	topology_log_link_up(((struct sm *)context)->topology_log, port);
}

static void on_link_removed(void *context, const struct port *port)
{
	/* A port that was read as Down has been logged already. */
	if (port->info.state > PORT_DOWN)
		topology_log_link_down(((struct sm *)context)->topology_log, port);
}

static void on_reregistered(void *context, const struct endport *endport)
{
	expiry_start(((struct sm *)context)->expiry, endport);
}

static void on_trap(void *context, const struct notice *notice, const struct endport *issuer)
{
	struct sm *sm = context;

	if (notice->is_generic && notice->trap_number == TRAP_LOCAL_CHANGE)
		sm->events.port_changed(sm->events.context, issuer->record.guid);
	health_trap(sm->health, notice, issuer->port);
	if (sm->sa)
		sa_forward_trap(sm->sa, notice, issuer);
}

static void observe(void *context, const struct change *change)
{
	struct sm *sm = context;

	if (change->kind != RECORD_ALIAS)
		return;

	const struct port *port = state_port_by_guid(subnet_state(sm->subnet), change->alias.guid);

	if (port)
		port_writer_request(sm->port_writer, port, PORT_OP_GUIDS);
}

static void schedule_sweep(struct sm *sm)
{
	if (subnet_config(sm->subnet)->sweep_interval)
		timer_start(&sm->periodic, subnet_config(sm->subnet)->sweep_interval * US_PER_S);
	else
		timer_stop(&sm->periodic);
}

static void sweep_periodically(void *context)
{
	struct sm *sm = context;

	if (discovery_is_idle(sm->discovery))
		sweep_request(sm->sweep,
			      ++sm->periods % LIGHT_SWEEPS_PER_HEAVY ? SWEEP_LIGHT : SWEEP_HEAVY,
			      "some changes show in no other way");
	schedule_sweep(sm);
}

struct sm *sm_new(const struct sm_setup *setup)
{
	struct sm *sm = g_new0(struct sm, 1);
	struct subnet *subnet = subnet_new(&(struct subnet_setup){
		setup->runtime,
		setup->config,
		setup->state,
		setup->own_guid,
		&sm->barrier,
		{ sm, on_smp_lost, on_port_info_read, on_lft_block_read } });

	sm->barrier.pair = setup->pair;
	sm->events = setup->events;
	sm->managers = setup->managers;
	sm->route_policy_hash = route_policy_hash(setup->config);
	sm->subnet = subnet;
	sm->topology_log = topology_log_new(subnet);
	sm->home.subnet = subnet;
	sm->discovery =
		discovery_new(subnet, &(struct discovery_events){ sm, on_discovery_idle,
								  on_link_added, on_link_removed });
	sm->cut_off = cut_off_new(subnet, sm->discovery);
	sm->port_writer =
		port_writer_new(subnet, &(struct port_writer_events){ sm, on_ports_written,
								      on_rescan, on_reregistered });
	sm->sweep = sweep_new(subnet, sm->discovery, sm->port_writer, sm->topology_log,
			      &(struct sweep_events){ sm, on_routed, on_announce, on_finished });
	sm->traps = traps_new(subnet, sm->discovery, on_trap, sm);
	sm->health = health_new(subnet, on_routes_affected, sm);
	sm->expiry = expiry_new(subnet);
	sm->leases = m_key_leases_new(subnet);
	sm->observer = (struct change_sink){ observe, sm };
	state_observe(subnet_state(subnet), &sm->observer);
	timer_init(&sm->periodic, subnet_runtime(subnet), sweep_periodically, sm);
	schedule_sweep(sm);

	sm->takeover = takeover_begin(subnet, sm->discovery, sm->port_writer, sm->sweep,
				      &setup->inheritance);
	if (takeover_is_warm(sm->takeover))
		open_for_business(sm);
	return sm;
}

void sm_free(struct sm *sm)
{
	timer_stop(&sm->periodic);
	state_unobserve(subnet_state(sm->subnet), &sm->observer);
	g_clear_pointer(&sm->sa, sa_free);
	g_clear_pointer(&sm->multicast, multicast_free);
	takeover_free(sm->takeover);
	m_key_leases_free(sm->leases);
	expiry_free(sm->expiry);
	health_free(sm->health);
	traps_free(sm->traps);
	sweep_free(sm->sweep);
	port_writer_free(sm->port_writer);
	cut_off_free(sm->cut_off);
	discovery_free(sm->discovery);
	topology_log_free(sm->topology_log);
	alarm_clear_scope(subnet_runtime(sm->subnet), ALARM_FABRIC);
	subnet_free(sm->subnet);
	g_free(sm);
}

bool sm_receive_response(struct sm *sm, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(subnet_window(sm->subnet), smp, timed_out) ||
	       health_receive_probe(sm->health, smp, timed_out);
}

void sm_receive_performance(struct sm *sm, const struct mad_packet *packet)
{
	health_receive_counters(sm->health, packet);
}

void sm_receive_trap(struct sm *sm, const struct smp *trap, const struct mad_address *from)
{
	traps_receive(sm->traps, trap, from);
}

void sm_receive_sa(struct sm *sm, const struct mad_packet *packet)
{
	if (sm->sa)
		sa_receive(sm->sa, packet);
}

void sm_resume(struct sm *sm)
{
	barrier_release(&sm->barrier);
	smp_window_resume(subnet_window(sm->subnet));
	sweep_wake(sm->sweep);
}

void sm_config_changed(struct sm *sm)
{
	uint64_t old_policy_hash = sm->route_policy_hash;

	sm->route_policy_hash = route_policy_hash(subnet_config(sm->subnet));
	subnet_config_changed(sm->subnet);
	health_config_changed(sm->health);
	m_key_leases_config_changed(sm->leases);
	schedule_sweep(sm);
	if (sm->sa)
		sa_config_changed(sm->sa);
	sweep_request(sm->sweep,
		      sm->route_policy_hash == old_policy_hash ? SWEEP_AUDIT : SWEEP_REROUTE,
		      "the configuration has changed");
}

void sm_sweep(struct sm *sm, enum sweep_depth depth, const char *reason)
{
	sweep_request(sm->sweep, depth, reason);
}

void sm_audit_after_rival(struct sm *sm, const char *reason)
{
	sweep_request(sm->sweep, SWEEP_AUDIT, reason);
	takeover_expect_stray_sets(sm->takeover);
}

void sm_reregister_all(struct sm *sm, const char *reason)
{
	sweep_reregister_all(sm->sweep, reason);
}

void sm_set_standby(struct sm *sm, uint64_t guid)
{
	struct subnet_record record = subnet_state(sm->subnet)->subnet;
	const struct port *port = state_port_by_guid(subnet_state(sm->subnet), guid);

	/* SELF in a partition means both twins. */
	record.standby_guid = guid;
	if (state_put_subnet(subnet_state(sm->subnet), &record) && port && port->endport) {
		port_writer_request(sm->port_writer, port, PORT_OP_PKEYS);
		if (port->far && far_switch(port))
			port_writer_request(sm->port_writer, port->far, PORT_OP_PKEYS);
	}
}

void sm_note_unmoved(struct sm *sm, uint16_t lid)
{
	const struct endport *endport = state_endport_by_lid(subnet_state(sm->subnet), lid);
	uint64_t now_us = runtime_now_us(subnet_runtime(sm->subnet));

	if (!endport || !endport->port->number || !takeover_has_moved_hosts(sm->takeover))
		return;
	if (!sm->unmoved_after_us)
		sm->unmoved_after_us = now_us + UNMOVED_PATIENCE_US;
	if (now_us < sm->unmoved_after_us)
		return;
	/* Slowly: some clients never move, and a P_Key event disturbs the others on their host. */
	sm->unmoved_after_us = now_us + UNMOVED_PATIENCE_US;
	port_writer_request(sm->port_writer, endport->port, PORT_OP_CONFIGURE | PORT_OP_PKEY_EVENT);
}

void sm_adopt(struct sm *sm, const struct change *change)
{
	adopt_change(subnet_state(sm->subnet), sm->discovery, change);
}

void sm_lease_ended(struct sm *sm)
{
	takeover_lease_ended(sm->takeover);
}

void sm_discard_unanswered(struct sm *sm)
{
	if (sm->sa)
		sa_discard_unanswered(sm->sa);
}

void sm_check_home_switch(struct sm *sm)
{
	home_switch_check(&sm->home);
}

bool sm_home_switch_names_another(const struct sm *sm)
{
	return sm->home.names_another;
}

bool sm_home_switch_is_ours_since(const struct sm *sm, uint64_t since_us)
{
	return home_switch_is_ours_since(&sm->home, since_us);
}

uint16_t sm_claimed_lid(const struct sm *sm)
{
	return port_writer_claimed_lid(sm->port_writer);
}

bool sm_is_warm(const struct sm *sm)
{
	return takeover_is_warm(sm->takeover);
}

bool sm_has_moved_hosts(const struct sm *sm)
{
	return takeover_has_moved_hosts(sm->takeover);
}

bool sm_is_drained(const struct sm *sm)
{
	return (!sm->sa || sa_is_idle(sm->sa)) &&
	       !smp_window_has_sets_in_flight(subnet_window(sm->subnet));
}

struct sweep_stats sm_sweep_stats(const struct sm *sm)
{
	return sweep_get_stats(sm->sweep);
}

struct health *sm_health(struct sm *sm)
{
	return sm->health;
}

struct subnet *sm_subnet(struct sm *sm)
{
	return sm->subnet;
}
