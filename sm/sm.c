#include "sm/sm.h"

#include "sm/base/alarm.h"
#include "sm/base/timer.h"
#include "sm/health/health.h"
#include "sm/multicast/multicast.h"
#include "sm/routing/problem.h"
#include "sm/sa/sa.h"
#include "sm/sweep/adoption.h"
#include "sm/sweep/cut_off.h"
#include "sm/sweep/expiry.h"
#include "sm/sweep/home_switch.h"
#include "sm/sweep/key_leases.h"
#include "sm/sweep/story.h"
#include "sm/sweep/traps.h"

enum {
	/* Some changes, such as a LID set by hand, raise no trap and set no change bit. */
	LIGHT_SWEEPS_PER_HEAVY = 60,
};

/* A request may have been on its way, or be a retry, for this long after its sender was moved. */
#define UNMOVED_PATIENCE_US (4 * US_PER_S)

struct sm {
	struct subnet subnet;
	struct gate gate;
	struct sm_events events;
	const GArray *managers;
	struct change_sink observer;

	struct survey *survey;
	struct cut_off *cut_off;
	struct home_switch home;
	struct port_tasks *tasks;
	struct sweep *sweep;
	struct traps *traps;
	struct health *health;
	struct expiry *expiry;
	struct key_leases *leases;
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
	struct subnet *subnet = &sm->subnet;

	sm->multicast = multicast_new(subnet);
	sm->sa = sa_new(&(struct sa_setup){ subnet->runtime, subnet->config, subnet->state,
					    &sm->gate, sm->managers });
}

static void on_routed(void *context, bool afresh_on_request)
{
	struct sm *sm = context;

	if (!sm->sa)
		open_for_business(sm);
	multicast_replan_all(sm->multicast, afresh_on_request);
}

static void on_announce(void *context, enum trap_number trap, const struct endpoint *endpoint)
{
	struct sm *sm = context;

	if (sm->sa)
		sa_announce_port(sm->sa, trap, endpoint);
}

static void on_finished(void *context)
{
	takeover_progress(((struct sm *)context)->takeover);
}

static void on_survey_idle(void *context)
{
	struct sm *sm = context;

	cut_off_review(sm->cut_off);
	sm->events.surveyed(sm->events.context);
	sweep_wake(sm->sweep);
}

static void on_smp_lost(void *context, struct smp_target target, const struct dr_path *path)
{
	struct sm *sm = context;

	survey_suspect(sm->survey, target, path);
	health_smp_lost(sm->health, path);
}

static void on_link_went_down(void *context, const struct port *port)
{
	struct sm *sm = context;

	story_link_down(sm->subnet.story, port);
	health_link_went_down(sm->health, port);
	cut_off_note_fall(sm->cut_off, port);
}

static void on_routes_affected(void *context, bool link_returns)
{
	struct sm *sm = context;

	if (link_returns)
		sweep_owe_rebalance(sm->sweep);
	sweep_owe_repair(sm->sweep,
			 link_returns ? "a link has left quarantine" : "a link is in quarantine");
}

static void on_tasks_idle(void *context)
{
	struct sm *sm = context;

	takeover_progress(sm->takeover);
	sweep_wake(sm->sweep);
}

static void on_look_again(void *context, struct port_id id)
{
	survey_look_at(((struct sm *)context)->survey, id);
}

static void on_link_became_sound(void *context)
{
	struct sm *sm = context;

	sweep_owe_rebalance(sm->sweep);
	sweep_owe_repair(sm->sweep, "a link between switches has come up");
}

static void on_port_was_read(void *context, const struct port *port, const struct port_info *info)
{
	home_switch_overhear(&((struct sm *)context)->home, port, info);
}

static void on_sm_lid_was_taken(void *context)
{
	struct sm *sm = context;

	/* Until then, it is our predecessor's doing. */
	if (takeover_has_moved_hosts(sm->takeover))
		sm_reregister_all(sm,
				  "another master has had our LID, and every port must reregister");
}

static void on_reregistered(void *context, const struct endpoint *endpoint)
{
	expiry_start(((struct sm *)context)->expiry, endpoint);
}

static void on_trap(void *context, const struct notice *notice, const struct endpoint *issuer)
{
	struct sm *sm = context;

	if (notice->is_generic && notice->trap_number == TRAP_LOCAL_CHANGE)
		sm->events.port_changed(sm->events.context, issuer->fact.guid);
	health_trap(sm->health, notice, issuer->port);
	if (sm->sa)
		sa_forward_trap(sm->sa, notice, issuer);
}

static void observe(void *context, const struct change *change)
{
	struct sm *sm = context;

	if (change->kind != FACT_ALIAS)
		return;

	const struct port *port = state_port_by_guid(sm->subnet.state, change->alias.guid);

	if (port)
		port_tasks_request(sm->tasks, port, DUTY_GUIDS);
}

static void schedule_sweep(struct sm *sm)
{
	if (sm->subnet.config->sweep_interval)
		timer_start(&sm->periodic, sm->subnet.config->sweep_interval * US_PER_S);
	else
		timer_stop(&sm->periodic);
}

static void sweep_periodically(void *context)
{
	struct sm *sm = context;

	if (survey_is_idle(sm->survey))
		sweep_request(sm->sweep,
			      ++sm->periods % LIGHT_SWEEPS_PER_HEAVY ? SWEEP_LIGHT : SWEEP_HEAVY,
			      "some changes show in no other way");
	schedule_sweep(sm);
}

struct sm *sm_new(const struct sm_setup *setup)
{
	struct sm *sm = g_new0(struct sm, 1);
	struct subnet *subnet = &sm->subnet;

	sm->gate.pair = setup->pair;
	sm->events = setup->events;
	sm->managers = setup->managers;
	sm->route_policy_hash = route_policy_hash(setup->config);
	*subnet = (struct subnet){ .runtime = setup->runtime,
				   .config = setup->config,
				   .state = setup->state,
				   .gate = &sm->gate,
				   .own_guid = setup->own_guid,
				   .smp_lost = on_smp_lost,
				   .link_went_down = on_link_went_down,
				   .link_became_sound = on_link_became_sound,
				   .sm_lid_was_taken = on_sm_lid_was_taken,
				   .port_was_read = on_port_was_read,
				   .context = sm };
	subnet_open(subnet);
	sm->home.subnet = subnet;
	sm->survey = survey_new(subnet, on_survey_idle, sm);
	sm->cut_off = cut_off_new(subnet, sm->survey);
	sm->tasks =
		port_tasks_new(subnet, &(struct port_task_events){ sm, on_tasks_idle, on_look_again,
								   on_reregistered });
	sm->sweep = sweep_new(subnet, sm->survey, sm->tasks,
			      &(struct sweep_events){ sm, on_routed, on_announce, on_finished });
	sm->traps = traps_new(subnet, sm->survey, on_trap, sm);
	sm->health = health_new(subnet, on_routes_affected, sm);
	sm->expiry = expiry_new(subnet);
	sm->leases = key_leases_new(subnet);
	sm->observer = (struct change_sink){ observe, sm };
	state_observe(subnet->state, &sm->observer);
	timer_init(&sm->periodic, subnet->runtime, sweep_periodically, sm);
	schedule_sweep(sm);

	sm->takeover =
		takeover_begin(subnet, sm->survey, sm->tasks, sm->sweep, &setup->inheritance);
	if (takeover_is_warm(sm->takeover))
		open_for_business(sm);
	return sm;
}

void sm_free(struct sm *sm)
{
	timer_stop(&sm->periodic);
	state_unobserve(sm->subnet.state, &sm->observer);
	g_clear_pointer(&sm->sa, sa_free);
	g_clear_pointer(&sm->multicast, multicast_free);
	takeover_free(sm->takeover);
	key_leases_free(sm->leases);
	expiry_free(sm->expiry);
	health_free(sm->health);
	traps_free(sm->traps);
	sweep_free(sm->sweep);
	port_tasks_free(sm->tasks);
	cut_off_free(sm->cut_off);
	survey_free(sm->survey);
	subnet_close(&sm->subnet);
	alarm_clear_scope(sm->subnet.runtime, ALARM_FABRIC);
	g_free(sm);
}

bool sm_receive_response(struct sm *sm, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(sm->subnet.window, smp, timed_out) ||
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
	gate_release(&sm->gate);
	smp_window_resume(sm->subnet.window);
	sweep_wake(sm->sweep);
}

void sm_config_changed(struct sm *sm)
{
	uint64_t old_policy_hash = sm->route_policy_hash;

	sm->route_policy_hash = route_policy_hash(sm->subnet.config);
	subnet_config_changed(&sm->subnet);
	health_config_changed(sm->health);
	key_leases_config_changed(sm->leases);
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
	struct subnet_fact fact = sm->subnet.state->subnet;
	const struct port *port = state_port_by_guid(sm->subnet.state, guid);

	/* SELF in a partition means both twins. */
	fact.standby_guid = guid;
	if (state_put_subnet(sm->subnet.state, &fact) && port && port->endpoint) {
		port_tasks_request(sm->tasks, port, DUTY_PKEYS);
		if (port->far && far_switch(port))
			port_tasks_request(sm->tasks, port->far, DUTY_PKEYS);
	}
}

void sm_note_unmoved(struct sm *sm, uint16_t lid)
{
	const struct endpoint *endpoint = state_endpoint_by_lid(sm->subnet.state, lid);
	uint64_t now_us = runtime_now_us(sm->subnet.runtime);

	if (!endpoint || !endpoint->port->number || !takeover_has_moved_hosts(sm->takeover))
		return;
	if (!sm->unmoved_after_us)
		sm->unmoved_after_us = now_us + UNMOVED_PATIENCE_US;
	if (now_us < sm->unmoved_after_us)
		return;
	/* Slowly: some clients never move, and a P_Key event disturbs the others on their host. */
	sm->unmoved_after_us = now_us + UNMOVED_PATIENCE_US;
	port_tasks_request(sm->tasks, endpoint->port, DUTY_CONFIGURE | DUTY_REFRESH);
}

void sm_adopt(struct sm *sm, const struct change *change)
{
	adopt_change(sm->subnet.state, sm->survey, change);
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
	return port_tasks_claimed_lid(sm->tasks);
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
	return (!sm->sa || sa_is_idle(sm->sa)) && !smp_window_has_sets_in_flight(sm->subnet.window);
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
	return &sm->subnet;
}
