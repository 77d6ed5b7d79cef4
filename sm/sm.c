#include "sm/discovery/traps.h"
#include "sm/model/port_qos.h"
#include "sm/model/reregistration.h"
#include "sm/plan/routing/plan.h"
#include "sm/program/spare_pkeys.h"
#include "sm/readers.h"
#include "sm/sa/sa.h"
#include "sm/sm_private.h"
#include "sm/sweep/agent_poll.h"
#include "sm/sweep/drainer.h"

bool sm_receive_response(struct sm *sm, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(subnet_window(sm->subnet), smp, timed_out) ||
	       readers_receive_response(sm->readers, smp, timed_out);
}

void sm_receive_performance(struct sm *sm, const struct mad_packet *packet)
{
	readers_receive_performance(sm->readers, packet);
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
	sm_wake_sweeps(sm);
}

void sm_config_changed(struct sm *sm)
{
	uint64_t old_policy_hash = sm->route_policy_hash, old_qos_hash = sm->qos_tables_hash;

	sm->route_policy_hash = route_policy_hash(subnet_config(sm->subnet));
	sm->qos_tables_hash = qos_tables_hash(subnet_config(sm->subnet));
	if (sm->qos_tables_hash != old_qos_hash && rerouter_summary(sm->rerouter).depends_on_vls)
		rerouter_request_rebalance(sm->rerouter);
	subnet_config_changed(sm->subnet);
	readers_config_changed(sm->readers);
	agent_poll_config_changed(sm->agent_poll);
	sm_schedule_sweep(sm);
	if (sm->sa)
		sa_config_changed(sm->sa);
	sm_sweep(sm, sm->route_policy_hash == old_policy_hash ? SWEEP_AUDIT : SWEEP_REROUTE,
		 "the configuration has changed");
}

void sm_sweep(struct sm *sm, enum sweep_depth depth, const char *reason)
{
	if (depth == SWEEP_LIGHT)
		discovery_poll_switches(sm->discovery);
	else
		sweep_request(sm->full_sweep, depth, reason);
}

void sm_distrust_qos(struct sm *sm)
{
	sweep_distrust_qos(sm->full_sweep);
}

void sm_adopt_routes(struct sm *sm)
{
	rerouter_adopt_routes(sm->rerouter);
}

void sm_move_sm_lid(struct sm *sm, void (*moved)(void *context), void *context)
{
	rerouter_move_sm_lid(sm->rerouter, moved, context);
}

void sm_hold_sweeps(struct sm *sm, bool held)
{
	sweep_hold(sm->full_sweep, held);
	sm_wake_sweeps(sm);
}

void sm_reregister(struct sm *sm, const struct endport *endport)
{
	reregistration_require(subnet_state(sm->subnet), endport);
	if (endport->port)
		discovery_add_to_delta(sm->discovery, endport->port);
	sm_wake_sweeps(sm);
}

/* Every port that still held it would be a limited member. An earlier master's goes in a sweep. */
static bool takes_live_spare_key(struct sm *sm, const struct partition_edit *edit)
{
	return edit->pkey == spare_pkey_of(sm->subnet) && !edit_only_removes(edit) &&
	       (!sm->stats.finished_full || spare_pkeys_may_be_held(sm->spare_pkeys));
}

bool sm_has_started_sa(const struct sm *sm)
{
	return sm->sa;
}

void sm_edit_partition(struct sm *sm, const struct partition_edit *edit, edit_done *done,
		       void *context)
{
	if (!sm->sa)
		done(context, EDIT_TRY_AGAIN, "the subnet is not up yet");
	else if (takes_live_spare_key(sm, edit))
		done(context, EDIT_TRY_AGAIN,
		     "that P_Key has served a takeover as the spare key, and a port may still hold "
		     "it");
	else
		partition_editor_edit(sm->partition_editor, edit, done, context);
}

void sm_set_drained(struct sm *sm, struct port_id id, bool is_drained, edit_done *done,
		    void *context)
{
	if (sm->sa)
		drainer_set(sm->drainer, id, is_drained, done, context);
	else
		done(context, EDIT_TRY_AGAIN, "the subnet is not up yet");
}

void sm_discard_unanswered(struct sm *sm)
{
	if (sm->sa)
		sa_discard_unanswered(sm->sa);
}

bool sm_is_drained(const struct sm *sm)
{
	return (!sm->sa || sa_is_idle(sm->sa)) && partition_editor_is_idle(sm->partition_editor) &&
	       !smp_window_has_sets_in_flight(subnet_window(sm->subnet));
}

bool sm_is_sweeping(const struct sm *sm)
{
	return sweep_busy_since_us(sm->full_sweep) != NEVER;
}

struct sweep_stats sm_sweep_stats(const struct sm *sm)
{
	return sm->stats;
}

struct health *sm_health(const struct sm *sm)
{
	return readers_health(sm->readers);
}

struct readers *sm_readers(const struct sm *sm)
{
	return sm->readers;
}

struct retrainer *sm_retrainer(const struct sm *sm)
{
	return sm->retrainer;
}

struct subnet *sm_subnet(const struct sm *sm)
{
	return sm->subnet;
}

struct discovery *sm_discovery(const struct sm *sm)
{
	return sm->discovery;
}

struct port_writer *sm_port_writer(const struct sm *sm)
{
	return sm->port_writer;
}
