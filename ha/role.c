#include "ha/role.h"

#define IN(state) (1U << ROLE_##state)
#define AS_MASTER (IN(MASTER) | IN(DRAINING))
#define AS_STANDBY (IN(STANDBY) | IN(NOT_ACTIVE))
#define STEP_DOWN (DO_END_TERM | DO_RESTART_SEARCH)
#define STAND_BY (DO_RESTART_SEARCH | DO_STAND_BY)

/* clang-format off */
static const struct transition {
	enum role_event_type event;
	unsigned from;
	enum role_state to;
	unsigned actions;
} transitions[] = {
	{ EVENT_MASTER_FOUND,    IN(DISCOVERING) | AS_STANDBY | IN(YIELDED), ROLE_STANDBY, STAND_BY },
	{ EVENT_MASTER_LOST,     AS_STANDBY,   ROLE_DISCOVERING, DO_RESTART_SEARCH },
	{ EVENT_DISABLED,        AS_STANDBY,   ROLE_NOT_ACTIVE,  DO_RESTART_SEARCH },
	{ EVENT_ELECTED,         IN(DISCOVERING) | IN(STANDBY), ROLE_MASTER, DO_RESTART_SEARCH | DO_BEGIN_TERM },
	{ EVENT_FENCED,          AS_MASTER,    ROLE_DISCOVERING, STEP_DOWN },
	{ EVENT_DEPOSED,         AS_MASTER,    ROLE_DISCOVERING, STEP_DOWN },
	{ EVENT_RESIGNED,        AS_MASTER,    ROLE_DISCOVERING, STEP_DOWN },
	{ EVENT_OUTRANKED,       AS_MASTER,    ROLE_STANDBY,     DO_SEND_HANDOVER | DO_END_TERM | STAND_BY },
	{ EVENT_READDRESSED,     IN(MASTER),   ROLE_MASTER,      DO_END_TERM | DO_BEGIN_TERM },
	{ EVENT_HANDOVER_BEGUN,  IN(MASTER),   ROLE_DRAINING,    DO_DRAIN },
	{ EVENT_DRAINED,         IN(DRAINING), ROLE_YIELDED,     DO_SEND_HANDOVER | STEP_DOWN },
	{ EVENT_HANDOVER_FAILED, IN(DRAINING), ROLE_MASTER,      0 },
	{ EVENT_HANDOVER_FAILED, IN(YIELDED),  ROLE_DISCOVERING, 0 },
	{ EVENT_STOPPED,         IN(DISCOVERING) | AS_STANDBY, ROLE_STOPPED, DO_RESTART_SEARCH },
};
/* clang-format on */

static enum last_term last_term_after(enum role_event_type event)
{
	if (event == EVENT_RESIGNED || event == EVENT_DRAINED || event == EVENT_READDRESSED)
		return LAST_TERM_LATEST;
	return event == EVENT_FENCED ? LAST_TERM_FENCED : LAST_TERM_SUPERSEDED;
}

static void enter(struct role *role, const struct transition *transition,
		  const struct role_event *event)
{
	role->state = transition->to;
	if (transition->actions & DO_END_TERM) {
		role->terms_ended++;
		role->last_term = last_term_after(event->type);
		role->cause = TAKEOVER_ELECTION;
	}
	if (transition->actions & DO_STAND_BY) {
		role->master_guid = role->last_master_guid = event->guid;
		role->last_term = LAST_TERM_SUPERSEDED;
	} else if (event->type == EVENT_MASTER_LOST || transition->actions & DO_BEGIN_TERM) {
		role->master_guid = 0;
		role->cause = event->cause;
	}
}

unsigned role_step(struct role *role, const struct role_event *event, uint64_t now_us)
{
	if (event->type == EVENT_STOP_REQUESTED)
		role->is_stopping = true;
	if (event->type == EVENT_GUARD_PASSED)
		role->has_passed_guard = true;
	if (event->type == EVENT_SUPERSEDED)
		role->last_term = LAST_TERM_SUPERSEDED;
	for (size_t i = 0; i < G_N_ELEMENTS(transitions); i++) {
		const struct transition *transition = &transitions[i];

		if (transition->event == event->type && transition->from & 1U << role->state) {
			enter(role, transition, event);
			role->since_us = now_us;
			return transition->actions;
		}
	}
	return 0;
}

enum sm_state role_sm_state(const struct role *role)
{
	if (role_is_master(role))
		return SM_MASTER;
	if (role->state == ROLE_NOT_ACTIVE)
		return SM_NOT_ACTIVE;
	return role->master_guid || role->state == ROLE_YIELDED ? SM_STANDBY : SM_DISCOVERING;
}
