/*
 * Directed-route SMPs in flight: many overall and few to each node, since VL15 has no flow control.
 * The answer to any attempt counts until the request is given up.
 * A request names a node, not a route, so a retry goes the best way then known.
 */
#pragma once

#include "sm/base/barrier.h"
#include "sm/base/runtime.h"
#include "sm/model/port_id.h"

struct dr_path {
	uint8_t hops;
	uint8_t ports[SMP_MAX_HOPS]; /* the egress port of each hop */
};

struct smp_route {
	struct dr_path path;
	uint64_t m_key;
};

struct smp_target {
	struct port_id port; /* an adapter is entered by this port; a switch by any */
	bool beyond;	     /* whatever is at the other end of that port's cable */
};

/* Repair goes first and audits last, but none starves. */
enum smp_priority {
	SMP_NORMAL,
	SMP_REPAIR,
	SMP_AUDIT,
};

struct smp_result {
	struct smp_target target;
	uint16_t attribute;
	uint32_t modifier;
	/*
	 * 0; -ETIMEDOUT; -EPROTO for an error status; -EHOSTUNREACH if no route is known;
	 * -EHOSTDOWN if the agent is mute, or for a Set if it is refusing; or -EAGAIN for a Set on
	 * a fixed route that could not be sent at once, and for any whose reply is out of date.
	 */
	int error;
	const uint8_t *data; /* if there is no error */
	const struct smp_route *route;
	bool was_late; /* the request's `late` has been called */
};

struct smp_request {
	struct smp_target target;
	uint16_t attribute;
	uint32_t modifier;
	const uint8_t *set; /* SMP_DATA_SIZE bytes to write, or NULL for a Get */
	/*
	 * If given, the SMP goes once, this way: some Sets must not be repeated blind. Such a Set
	 * has as long to be answered as all the attempts of any other.
	 */
	const struct smp_route *fixed_route;
	/* The node that is thought to lie beyond, if any: the SMP will wait in its queue. */
	uint64_t beyond_guid;
	enum smp_priority priority;
	/* It tests an agent: it waits for none of the node's SMPs, and its loss is no news. */
	bool is_probe;
	unsigned timeout_ms; /* of each attempt, for a Set that takes long; zero: the usual */
	/*
	 * Optional: no prompt answer is to be expected, by this fabric's measure. Called at most
	 * once, before `done`, and never from inside smp_send.
	 */
	void (*late)(void *context);
	/* Called once, never before smp_send returns, and not at all if the window is freed. */
	void (*done)(void *context, const struct smp_result *result);
	void *context;
};

struct smp_limits {
	unsigned in_flight, per_node, timeout_ms, retries;
};

enum smp_pace {
	PACE_PROMPT,
	PACE_SLOW,
	PACE_UNKNOWN, /* it took long, but so did everything */
};

/* Whoever judges the agents. None of these may call smp_send. */
struct smp_agent_ops {
	void *context;
	enum agent_state (*state)(void *context, struct smp_target target);
	/* Zero, or the error with which it fails unsent. */
	int (*admit)(void *context, const struct smp_request *request);
	void (*answered)(void *context, const struct smp_request *request, int error,
			 enum smp_pace pace);
	/* An attempt has timed out, and the agent has answered nothing of its kind since. */
	void (*timed_out)(void *context, const struct smp_request *request, uint64_t left_us);
};

struct smp_window_setup {
	struct runtime *runtime;
	const struct commit_barrier *barrier; /* holds Sets back; NULL if nothing does */
	struct smp_limits limits;
	void *context;
	bool (*find_route)(void *context, struct smp_target target, unsigned attempt,
			   struct smp_route *route);
	/* Optional: one attempt went unanswered. */
	void (*lost)(void *context, struct smp_target target, const struct dr_path *path);
	/* The size follows loss, with `in_flight` as its ceiling, and SMPs can be late. */
	bool adapts;
	struct smp_agent_ops agents; /* all or none */
	/*
	 * Optional: an abandoned Set may have landed after a later Get or Set of the same thing, or
	 * a probe's write-back before or after another Set. It comes when that Set has been
	 * answered or has expired.
	 */
	void (*stale_set)(void *context, struct smp_target target, const struct mad_header *set);
};

struct smp_window *smp_window_new(const struct smp_window_setup *setup);
void smp_window_free(struct smp_window *window);
void smp_window_set_limits(struct smp_window *window, struct smp_limits limits);

/* Copies the request and all that it points to. */
void smp_send(struct smp_window *window, const struct smp_request *request);
/* How many it has been given. */
uint64_t smp_window_requests(const struct smp_window *window);
/* A response, or our own SMP come back unanswered. Returns whether it was this window's. */
bool smp_window_receive(struct smp_window *window, const struct smp *smp, bool timed_out);

/* So many of this node's next SMP_NORMAL requests go as if they were SMP_REPAIR. */
void smp_window_hurry(struct smp_window *window, uint64_t node_guid, unsigned turns);
/* No SMP_AUDIT request is sent meanwhile. */
void smp_window_pause_audits(struct smp_window *window, bool paused);
/* The barrier may have opened. */
void smp_window_resume(struct smp_window *window);
/* A link has gone: SMPs that were sent over it go again at once, not after their timeout. */
void smp_window_reroute(struct smp_window *window);
/* The switch has restarted. An answer about its tables that is on its way may be from before. */
void smp_window_distrust_tables(struct smp_window *window, uint64_t switch_guid);
bool smp_window_has_sets_in_flight(const struct smp_window *window);
/* What waits for this agent, or for the unidentified one beyond this port, is admitted anew. */
void smp_window_agent_changed(struct smp_window *window, struct port_id agent, bool is_beyond);
/* Long enough for an answer from this node, if it is as quick as it has been. */
unsigned smp_window_brief_timeout_ms(const struct smp_window *window, uint64_t node_guid);
/* Whether the node lately took over half the timeout to answer. */
bool smp_window_agent_nears_timeout(const struct smp_window *window, uint64_t node_guid);

/* Whether so many SMPs have been in flight since then that they could have overrun a switch. */
bool smp_window_was_busy(const struct smp_window *window, uint64_t since_us);
/* While it is throttled, too few are sent for that. */
void smp_window_throttle(struct smp_window *window, bool is_throttled);
/* The losses so far were a bad link's, so the window may grow as if there had been none. */
void smp_window_forget_losses(struct smp_window *window);
/* We have stood still, and discard the answers to what is in flight. No link or agent lost those.
 */
void smp_window_note_stall(struct smp_window *window);

bool dr_path_equal(const struct dr_path *a, const struct dr_path *b);
