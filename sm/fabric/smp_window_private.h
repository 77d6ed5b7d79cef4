/* Shared by smp_window.c (attempts and answers), smp_queues.c (whose turn) and smp_lateness.c. */
#pragma once

#include "sm/fabric/congestion.h"
#include "sm/fabric/mad_client.h"
#include "sm/fabric/round_trips.h"
#include "sm/fabric/smp_window.h"

enum {
	PRIORITIES = SMP_AUDIT + 1,
	DISTANCES = 8, /* in hops; the last stands for any more */
};

/*
 * Linux counts an SMP as pending until it is answered or its timeout passes, and holds back those
 * past 128. The rest of them are for the polls of our own port and of SMInfo. As lasting attempts
 * use the share up, more kinds of attempt get a brief timeout, so that some room always turns over.
 */
enum {
	MAX_PENDING = 112,
	LASTING_FOR_SINGLE_SETS = 96,
	LASTING_FOR_FIRST_ATTEMPTS = 80,
	LASTING_FOR_SLOW_AGENTS = 64,
	LASTING_FOR_REPEATS = 48,
};

/* The SMPs for one node, or for the unidentified nodes beyond one. */
struct node_queue {
	struct port_id key; /* its number says which of the two */
	bool is_shared;	    /* by several agents, so that one says nothing of the next */
	GQueue waiting[PRIORITIES];
	GList ready[PRIORITIES], parked; /* the data of each is set while it is in that queue */
	unsigned distance;		 /* of its latest SMP */
	unsigned hurried_turns;
	unsigned in_flight, direct_in_flight; /* the second leaves out those sent `beyond` */
	GQueue sets;			      /* struct attempt: those that may still land */
	struct round_trip round_trip;
	uint64_t answered_us, set_answered_us;
	uint64_t late_until_us; /* it has a late SMP, and has answered none since */
};

struct entry {
	GList link, late_link; /* the data of the second is set while `late` is due */
	GQueue *queue;	       /* the one that holds `link` */
	struct node_queue *node;
	struct smp_request request; /* its pointers point into this entry */
	struct smp_route route;
	uint8_t data[SMP_DATA_SIZE];
	int error;
	unsigned timeouts, attempts_pending;
	bool was_late;

	/* Of the latest attempt. */
	uint64_t sent_us, timeout_us;
	unsigned load; /* how full the window was with it */
	bool is_last, fills_window, fills_node, is_late;
	bool is_passed; /* its agent has answered a later SMP that went the same way */
};

/* It lasts as long as Linux would deliver its answer. */
struct attempt {
	struct mad_request mad;
	struct entry *entry; /* NULL once the answer is of no use */
	struct smp_route route;
	unsigned number, load;
	bool is_brief, was_late;
	bool is_overtaken; /* by a later answer about the same thing, or by a restart */

	/* Of a Set, which may still land after it has been abandoned. */
	struct node_queue *node; /* whose `sets` has `set_link`; NULL for a Get */
	GList set_link;
	struct smp_target target;
	uint8_t data[SMP_DATA_SIZE];
	bool is_superseded; /* the same thing has since been read, or set to something else */
	bool is_write_back; /* by a probe, of what it has read */
	bool is_raced;	    /* of a write-back and another Set that were on their way together */
};

struct smp_window {
	struct smp_window_setup setup;
	uint64_t requests_taken;
	struct mad_client client;
	unsigned lasting; /* attempts that are not brief */

	GHashTable *nodes;
	struct node_queue probes;
	/* Nodes that have something to send. Each distance has its turn. */
	GQueue ready[PRIORITIES][DISTANCES];
	unsigned ready_count[PRIORITIES], distance_turn[PRIORITIES], turns;
	bool audits_are_paused;
	GQueue parked; /* slow nodes, until fewer attempts are pending */

	GQueue in_flight;
	GQueue lingering; /* Sets that have timed out and cannot be repeated, but may be answered */
	GQueue held;	  /* Sets that the barrier would not let pass */
	GQueue failed, late; /* their callbacks are due */
	struct timer callbacks, timeouts, reroute, lateness;

	struct congestion congestion;
	unsigned load; /* SMPs in flight that are not late */
	bool is_throttled;
	uint64_t busy_us; /* when the load was last above the floor */

	struct round_trips round_trips;
	const struct node_queue
		*slow_switch; /* the last that outlasted the timeout when it was met */
	/* When the newest SMP to be answered was sent: now, and at the last check for lateness. */
	uint64_t heard_us, heard_before_us;
	uint64_t stall_ended_us;
	bool is_asking_own_port;
};

static inline uint64_t window_now_us(const struct smp_window *window)
{
	return runtime_now_us(window->setup.runtime);
}

static inline enum agent_state agent_state_of(const struct smp_window *window,
					      const struct entry *entry)
{
	const struct smp_agent_ops *agents = &window->setup.agents;

	return agents->state ? agents->state(agents->context, entry->request.target)
			     : AGENT_ANSWERING;
}

/* smp_window.c */

bool entry_find_route(const struct smp_window *window, const struct entry *entry,
		      struct smp_route *route);
/* Returns false if it must not be sent, and then sees to its callback. */
bool entry_admit(struct smp_window *window, struct entry *entry);
void entry_transmit(struct smp_window *window, struct entry *entry);
/* Sends a Get to our own port at once, for the sake of `heard_us`. */
void window_ask_own_port(struct smp_window *window);

/* smp_queues.c */

/* Takes it out of its queue, if any, and puts it at the tail of another, if any. */
void entry_move(struct entry *entry, GQueue *queue);
struct node_queue *node_queue_of(struct smp_window *window, const struct smp_request *request);
void node_queue_free(void *node);
void entries_free(GQueue *queue);
void entry_enqueue(struct smp_window *window, struct entry *entry);
/* Takes over the other SMPs for the unidentified node that has answered this one. */
void node_queue_adopt(struct smp_window *window, struct node_queue *node,
		      const struct entry *answered);
void entry_take_room(struct smp_window *window, struct entry *entry);
void entry_leave_window(struct smp_window *window, struct entry *entry);
void entry_leave_node(struct smp_window *window, struct entry *entry);
unsigned window_size(const struct smp_window *window);
void window_fill(struct smp_window *window);

/* smp_lateness.c */

/* Whether several SMPs at once, or a repeat, would only queue up in its agent. */
bool entry_needs_patience(const struct smp_window *window, const struct entry *entry);
/* How long such an agent has to answer, by its own round trip. Zero for any other. */
unsigned entry_patience_ms(const struct smp_window *window, const struct entry *entry);
/* Before an SMP is sent. */
void lateness_presume_slow(struct smp_window *window, const struct entry *entry);
/* For the NodeInfo of a node that was unidentified until now. */
void lateness_note_identity(struct smp_window *window, const struct attempt *attempt,
			    const uint8_t *node_info);
/* For an answer that has just come. Returns how promptly. */
enum smp_pace lateness_note_answer(struct smp_window *window, const struct attempt *attempt,
				   uint64_t now_us);
void lateness_watch(struct smp_window *window);
void lateness_check(void *context);
void entry_report_late(struct smp_window *window, struct entry *entry);
void window_note_loss(struct smp_window *window, unsigned load, uint64_t sent_us);
