/* Planned changes of master: on request, by ha_preempt, and on the way out. */
#include "ha/twin_private.h"
#include "sm/base/log.h"

LOG_EVENT(handover_failed, LEVEL_WARNING, 6);

#define DRAIN_POLL_US US_PER_MS
/* If the log is not all acknowledged by then, the price is only a snapshot for the old master. */
#define LOG_PATIENCE_US (20 * US_PER_MS)
#define MOVE_PATIENCE_US (60 * US_PER_S)
/* Requests that were on their way to the old master when their senders moved. */
#define LINGER_US (2 * US_PER_S)

struct waiter {
	void (*done)(void *context, const char *failure);
	void *context;
};

static void enter(struct twin *twin, enum handover_stage stage)
{
	twin->handover.stage = stage;
	twin->handover.since_us = twin_now_us(twin);
	twin_step_within(twin, 0);
}

static void finish(struct twin *twin, const char *failure)
{
	GQueue waiters = twin->handover.waiters;

	g_queue_init(&twin->handover.waiters);
	enter(twin, HANDOVER_NONE);
	if (failure)
		log_emit(twin->runtime, &handover_failed, "the handover has failed: %s", failure);
	else if (!twin->reign)
		twin->handover.linger_until_us = twin_now_us(twin) + LINGER_US;
	while (waiters.length) {
		g_autofree struct waiter *waiter = g_queue_pop_head(&waiters);

		waiter->done(waiter->context, failure);
	}
}

void handover_clear(struct twin *twin)
{
	g_queue_clear_full(&twin->handover.waiters, g_free);
}

void handover_begin(struct twin *twin)
{
	if (twin->handover.stage == HANDOVER_MOVING)
		finish(twin, "another handover has begun");
	twin->handover.is_to_us = !twin->reign;
	enter(twin, twin->reign ? HANDOVER_DRAINING : HANDOVER_ASKING);
}

void twin_hand_over(struct twin *twin, void (*done)(void *context, const char *failure),
		    void *context)
{
	const char *refusal =
		twin->handover.stage ? "a handover is under way already" : status_why_unfit(twin);
	struct waiter waiter = { done, context };

	if (refusal) {
		done(context, refusal);
		return;
	}
	handover_begin(twin);
	g_queue_push_tail(&twin->handover.waiters, g_memdup2(&waiter, sizeof waiter));
}

void twin_stop(struct twin *twin)
{
	twin->handover.is_stopping = true;
	twin_step_within(twin, 0);
}

bool twin_has_stopped(const struct twin *twin)
{
	return twin->handover.is_gone;
}

static void drain(struct twin *twin, uint64_t elapsed_us)
{
	const char *unfit = twin->reign ? status_why_unfit(twin) : "we have lost mastership";

	if (unfit) {
		finish(twin, unfit);
		return;
	}

	const struct leader *leader = reign_leader(twin);
	bool has_lease = twin->lease.held_until_us > twin_now_us(twin) + twin_dead_us(twin);
	bool has_log = leader_acknowledged(leader) == leader_position(leader).index ||
		       elapsed_us > LOG_PATIENCE_US;
	bool is_overdue = elapsed_us > twin_dead_us(twin);

	if (has_lease && has_log && (sm_is_drained(twin_sm(twin)) || is_overdue)) {
		struct sm_info info = sm_info_of(twin);

		roll_control(twin->roll, twin->peer->guid, SM_CONTROL_HANDOVER, &info);
		reign_end(twin, true, "we are handing over to the other twin");
		enter(twin, HANDOVER_YIELDED);
	} else if (elapsed_us > 2 * twin_dead_us(twin)) {
		finish(twin, "the standby does not respond");
	} else {
		twin_step_within(twin, DRAIN_POLL_US);
	}
}

static bool heir_is_master(const struct twin *twin)
{
	return twin->handover.is_to_us ? twin->reign != NULL : twin_peer_is_master(twin);
}

static void await_heir(struct twin *twin, uint64_t elapsed_us)
{
	if (heir_is_master(twin)) {
		enter(twin, HANDOVER_MOVING);
	} else if (!peer_is_heard(twin->peer)) {
		/* It may have taken over first. If so it answers as master in band. */
		if (twin->handover.stage == HANDOVER_YIELDED)
			election_stand_by(twin, twin->peer->guid);
		finish(twin, "the other twin is no longer heard");
	} else if (elapsed_us > 4 * twin_dead_us(twin) ||
		   (!twin->handover.is_to_us && !twin->peer->said.is_candidate)) {
		finish(twin, "the standby has not taken over");
	}
}

static void await_hosts(struct twin *twin, uint64_t elapsed_us)
{
	if (!heir_is_master(twin))
		finish(twin, "the new master was lost before it had moved the hosts");
	else if (twin->handover.is_to_us ? sm_has_moved_hosts(twin_sm(twin))
					 : twin->peer->said.hosts_moved)
		finish(twin, NULL);
	else if (elapsed_us > MOVE_PATIENCE_US)
		finish(twin, "the new master is still moving the hosts");
}

static void leave(struct twin *twin)
{
	struct handover *handover = &twin->handover;

	if (twin->reign && !handover->has_tried && !status_why_unfit(twin)) {
		handover->has_tried = true;
		handover_begin(twin);
		return;
	}
	if (twin->reign)
		reign_end(twin, true, "we are stopping");
	handover->is_gone =
		!twin_peer_is_master(twin) || twin_now_us(twin) >= handover->linger_until_us;
}

static bool standby_should_rule(const struct twin *twin)
{
	bool preempts = twin->config->ha_preempt && twin_peer_outranks_us(twin) &&
			sm_has_moved_hosts(twin_sm(twin));

	return (preempts || twin->peer->said.wants_mastership) && !status_why_unfit(twin);
}

void handover_step(struct twin *twin)
{
	const struct handover *handover = &twin->handover;
	uint64_t elapsed_us = twin_now_us(twin) - handover->since_us;

	switch (handover->stage) {
	case HANDOVER_NONE:
		if (handover->is_stopping && !handover->is_gone)
			leave(twin);
		else if (twin->reign && standby_should_rule(twin))
			handover_begin(twin);
		break;
	case HANDOVER_DRAINING:
		drain(twin, elapsed_us);
		break;
	case HANDOVER_ASKING:
	case HANDOVER_YIELDED:
		await_heir(twin, elapsed_us);
		break;
	case HANDOVER_MOVING:
		await_hosts(twin, elapsed_us);
		break;
	}
}
