#include "ha/handover.h"

#include "ha/reachability.h"
#include "sm/base/log.h"

LOG_EVENT(handover_failed, LEVEL_WARNING, 6);

#define DRAIN_POLL_US US_PER_MS
/* If the log is not all acknowledged by then, the price is only a snapshot for the old master. */
#define LOG_TIMEOUT_US (20 * US_PER_MS)
#define MOVE_TIMEOUT_US (60 * US_PER_S)
/* Requests that were on their way to the old master when their senders moved. */
#define LINGER_US (2 * US_PER_S)

enum {
	DRAIN_TIMEOUT_DEAD_TIMES = 2,
	SUCCESSOR_TIMEOUT_DEAD_TIMES = 4,
};

/* How far the handover has come, for whoever waits for it. */
enum stage {
	STAGE_NONE,
	STAGE_ASKING, /* the master, to give it to us */
	STAGE_DRAINING,
	STAGE_YIELDED,
	STAGE_MOVING_TO_US, /* the hosts */
	STAGE_MOVING_TO_PEER,
};

struct handover {
	const struct ha *ha;
	const struct lease *lease;
	enum stage stage;
	uint64_t since_us, linger_until_us;
	bool was_tried_for_stop;
	/* Optional. A second request is refused. */
	void (*done)(void *context, const char *failure);
	void *context;
};

struct handover *handover_new(const struct ha *ha, const struct lease *lease)
{
	struct handover *handover = g_new(struct handover, 1);

	*handover = (struct handover){ ha, .lease = lease };
	return handover;
}

void handover_free(struct handover *handover)
{
	g_free(handover);
}

static void enter(struct handover *handover, enum stage stage)
{
	handover->stage = stage;
	handover->since_us = ha_now_us(handover->ha);
	ha_step_within(handover->ha, 0);
}

static uint64_t elapsed_us(const struct handover *handover)
{
	return ha_now_us(handover->ha) - handover->since_us;
}

static struct role_event finish(struct handover *handover, const char *failure)
{
	void (*done)(void *context, const char *failure) = handover->done;

	if (failure)
		log_emit(handover->ha->runtime, &handover_failed, "the handover has failed: %s",
			 failure);
	else if (handover->stage == STAGE_MOVING_TO_PEER)
		handover->linger_until_us = ha_now_us(handover->ha) + LINGER_US;
	enter(handover, STAGE_NONE);
	handover->done = NULL;
	if (done)
		done(handover->context, failure);
	return (struct role_event){ .type = failure ? EVENT_HANDOVER_FAILED : EVENT_NONE };
}

struct role_event handover_request(struct handover *handover, const char *unfit,
				   void (*done)(void *context, const char *failure), void *context)
{
	if (handover->stage || unfit) {
		done(context, handover->stage ? "a handover is under way already" : unfit);
		return NO_EVENT;
	}
	handover->done = done;
	handover->context = context;
	if (role_is_master(handover->ha->role))
		return (struct role_event){ .type = EVENT_HANDOVER_BEGUN };
	enter(handover, STAGE_ASKING);
	return NO_EVENT;
}

void handover_drain(struct handover *handover)
{
	if (handover->stage)
		finish(handover, "another handover has begun");
	enter(handover, STAGE_DRAINING);
}

enum handover_intent handover_intent(const struct handover *handover)
{
	if (role_is_handing_over(handover->ha->role))
		return INTENT_GIVE;
	return handover->stage == STAGE_ASKING ? INTENT_TAKE : INTENT_NONE;
}

static struct role_event drain(struct handover *handover, const struct master *master,
			       const char *unfit)
{
	const struct ha *ha = handover->ha;

	if (!master || unfit)
		return finish(handover, master ? unfit : "we have lost mastership");

	const struct leader *leader = master_leader(master);
	bool has_lease = lease_held_until_us(handover->lease) > ha_now_us(ha) + ha_dead_us(ha);
	bool has_log = leader_acknowledged(leader) == leader_position(leader).index ||
		       elapsed_us(handover) > LOG_TIMEOUT_US;

	if (has_lease && has_log &&
	    (sm_is_drained(master_sm(master)) || elapsed_us(handover) > ha_dead_us(ha))) {
		enter(handover, STAGE_YIELDED);
		return (struct role_event){ EVENT_DRAINED, peer_guid(ha->peer),
					    .why = "we are handing over to the other twin" };
	}
	if (elapsed_us(handover) > DRAIN_TIMEOUT_DEAD_TIMES * ha_dead_us(ha))
		return finish(handover, "the standby does not respond");
	ha_step_within(ha, DRAIN_POLL_US);
	return NO_EVENT;
}

static struct role_event await_successor(struct handover *handover)
{
	const struct ha *ha = handover->ha;
	bool is_to_us = handover->stage == STAGE_ASKING;

	if (is_to_us ? role_is_master(ha->role) : peer_is_master(ha->peer)) {
		enter(handover, is_to_us ? STAGE_MOVING_TO_US : STAGE_MOVING_TO_PEER);
	} else if (!peer_is_heard(ha->peer)) {
		finish(handover, "the other twin is no longer heard");
		/* It may have taken over first. If so it answers as master in band. */
		if (!is_to_us)
			return (struct role_event){ EVENT_MASTER_FOUND,
						    .guid = peer_guid(ha->peer) };
	} else if (elapsed_us(handover) > SUCCESSOR_TIMEOUT_DEAD_TIMES * ha_dead_us(ha) ||
		   (!is_to_us && !peer_heartbeat(ha->peer)->standby.is_candidate)) {
		return finish(handover, "the standby has not taken over");
	}
	return NO_EVENT;
}

static void await_hosts(struct handover *handover, const struct master *master)
{
	const struct peer *peer = handover->ha->peer;
	bool is_to_us = handover->stage == STAGE_MOVING_TO_US;

	if (is_to_us ? !master : !peer_is_master(peer))
		finish(handover, "the new master was lost before it had moved the hosts");
	else if (is_to_us ? master_has_moved_hosts(master)
			  : peer_heartbeat(peer)->master.hosts_moved)
		finish(handover, NULL);
	else if (elapsed_us(handover) > MOVE_TIMEOUT_US)
		finish(handover, "the new master is still moving the hosts");
}

static struct role_event stop(struct handover *handover, const char *unfit)
{
	const struct ha *ha = handover->ha;

	if (role_is_master(ha->role)) {
		ha_step_within(ha, 0);
		if (unfit || handover->was_tried_for_stop)
			return (struct role_event){ EVENT_RESIGNED, .why = "we are stopping" };
		handover->was_tried_for_stop = true;
		return (struct role_event){ .type = EVENT_HANDOVER_BEGUN };
	}
	if (peer_is_master(ha->peer) && ha_now_us(ha) < handover->linger_until_us)
		return NO_EVENT;
	return (struct role_event){ .type = EVENT_STOPPED };
}

static bool standby_should_be_master(const struct ha *ha, const struct master *master)
{
	return peer_heartbeat(ha->peer)->intent == INTENT_TAKE || master_is_unreachable(ha) ||
	       (ha->config->ha_preempt && ha_is_outranked_by_peer(ha) &&
		!peer_heartbeat(ha->peer)->standby.awaits_sa && master_has_moved_hosts(master));
}

struct role_event handover_step(struct handover *handover, const struct master *master,
				const char *unfit)
{
	switch (handover->stage) {
	case STAGE_NONE:
		if (handover->ha->role->is_stopping)
			return stop(handover, unfit);
		if (master && !unfit && standby_should_be_master(handover->ha, master))
			return (struct role_event){ .type = EVENT_HANDOVER_BEGUN };
		break;
	case STAGE_DRAINING:
		return drain(handover, master, unfit);
	case STAGE_ASKING:
	case STAGE_YIELDED:
		return await_successor(handover);
	case STAGE_MOVING_TO_US:
	case STAGE_MOVING_TO_PEER:
		await_hosts(handover, master);
		break;
	}
	return NO_EVENT;
}
