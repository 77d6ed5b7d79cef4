/*
 * A twin's files: twin.c owns the parts and steps them, twin_input.c takes each MAD and frame to
 * its part, and twin_requests.c each request of the daemon.
 */
#pragma once

#include "ha/alarms.h"
#include "ha/election.h"
#include "ha/handover.h"

#define TICKS_PER_DEAD_TIME 10

struct twin {
	struct ha ha;
	struct twin_setup setup;
	struct role role;
	struct running_config *running;
	uint32_t dead_after_ms; /* by which the timers were last set */
	struct peer *peer;
	struct local_port_monitor *monitor;
	struct lease *lease;
	struct merge *merge;
	struct election *election;
	struct handover *handover;
	struct relay *relay;
	struct sa_probe *sa_probe;
	struct edit_requests *edit_requests;
	struct master *master;	   /* NULL unless role_is_master */
	struct observer *observer; /* while there is one, no other part ever wakes */

	bool has_set_is_sm;
	struct timer tick, step;
	struct role_event requested;   /* by a Set(SMInfo), for the next step */
	uint64_t tick_deadline_us;     /* for the next tick's heartbeat */
	uint64_t fault_ends_us;	       /* zero unless a drill has injected one */
	uint64_t stale_arrival;	       /* MADs from before this one lay waiting through a stall */
	struct takeover last_takeover; /* of the last term that has ended */
	struct pkey_event_count pkey_events;
	struct alarm_times alarm_times;
	struct agent_alarms *agent_alarms;
	GString *not_ready;
};

/* Every input passes here first. Returns whether we are there to take it. */
bool twin_wake(struct twin *twin);
/* The one way in which the role changes. Returns whether there was an event. */
bool twin_apply(struct twin *twin, struct role_event event);
void twin_step_soon(void *context);
void twin_follow_config(struct twin *twin);
/* As status_why_unfit. */
const char *twin_why_unfit(const struct twin *twin);

/* Forgets what depended on the stream to the peer. The second closes it first. */
void twin_lose_stream(struct twin *twin);
void twin_drop_stream(struct twin *twin);
