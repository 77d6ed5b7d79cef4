/*
 * The clock alone makes no SMP late, since this process or the whole fabric may have paused. It is
 * late once an SMP that was sent well after it has been answered.
 */
#include "sm/base/counter.h"
#include "sm/fabric/smp_window_private.h"

COUNTER(smp_window_halved, "Times that fewer SMPs were let into flight because some were lost.");

#define LEAST_LATE_US (8 * US_PER_MS)
/* After a pause the answers come in a burst, and not quite in order. */
#define GRACE_US (2 * US_PER_MS)
#define LEAST_SLOW_US (25 * US_PER_MS)

enum {
	LATE_ROUND_TRIPS = 4,
	PATIENT_ROUND_TRIPS = 8, /* an agent needs patience if so many outlast the timeout */
};

/* Its latest, and no more than all the attempts of a request last: the wait must have a bound. */
static uint64_t round_trip_us(const struct smp_window *window, const struct node_queue *node)
{
	const struct smp_limits *limits = &window->setup.limits;

	return MIN(node->round_trip.last_us,
		   limits->timeout_ms * (limits->retries + 1) * US_PER_MS);
}

/* How long an SMP may go unanswered before it is late. */
static uint64_t window_late_after_us(const struct smp_window *window)
{
	uint64_t usual_us = round_trips_usual_us(&window->round_trips);

	return usual_us ? MAX(LATE_ROUND_TRIPS * usual_us, LEAST_LATE_US)
			: window->setup.limits.timeout_ms * US_PER_MS / 2;
}

unsigned smp_window_brief_timeout_ms(const struct smp_window *window, uint64_t node_guid)
{
	const struct smp_limits *limits = &window->setup.limits;
	const struct node_queue *node =
		g_hash_table_lookup(window->nodes, &(struct port_id){ node_guid, 0 });
	uint64_t wait_us = MAX(2 * window_late_after_us(window), LEAST_SLOW_US);

	wait_us = MIN(wait_us, limits->timeout_ms * (limits->retries + 1) * US_PER_MS);
	if (node)
		wait_us = MAX(wait_us, LATE_ROUND_TRIPS * round_trip_us(window, node));
	return wait_us / US_PER_MS;
}

bool smp_window_agent_nears_timeout(const struct smp_window *window, uint64_t node_guid)
{
	const struct node_queue *node =
		g_hash_table_lookup(window->nodes, &(struct port_id){ node_guid, 0 });
	uint64_t timeout_us = window->setup.limits.timeout_ms * US_PER_MS;

	return node && (node->round_trip.usual_us > timeout_us / 2 ||
			node->round_trip.last_us > timeout_us);
}

/* An unidentified node that is silent may be a slow switch that we are keeping busy by another
 * link. */
static const struct node_queue *likely_node(const struct smp_window *window,
					    const struct entry *entry)
{
	const struct node_queue *slow = window->slow_switch;

	if (entry->node->is_shared && slow && slow->in_flight &&
	    (entry->timeouts || agent_state_of(window, entry) != AGENT_ANSWERING))
		return slow;
	return entry->node;
}

bool entry_needs_patience(const struct smp_window *window, const struct entry *entry)
{
	const struct round_trip *own = &likely_node(window, entry)->round_trip;
	uint64_t usual_us =
		own->usual_us ? own->usual_us : round_trips_usual_us(&window->round_trips);
	uint64_t timeout_us = window->setup.limits.timeout_ms * US_PER_MS;

	return window->setup.adapts &&
	       (PATIENT_ROUND_TRIPS * usual_us > timeout_us || own->last_us >= timeout_us ||
		agent_state_of(window, entry) == AGENT_SLOW);
}

/*
 * A new master inherits the state but no measurement, and a timeout ends that state. This gives the
 * agent no vote, or before the first answer every agent would pass for slow.
 */
void lateness_presume_slow(struct smp_window *window, const struct entry *entry)
{
	struct node_queue *node = entry->node;

	if (!node->is_shared && !node->round_trip.last_us &&
	    agent_state_of(window, entry) == AGENT_SLOW)
		node->round_trip.last_us = window->setup.limits.timeout_ms * US_PER_MS;
}

/* The agent may still be working through the repeats that it was sent before it first answered. */
unsigned entry_patience_ms(const struct smp_window *window, const struct entry *entry)
{
	uint64_t own_us = round_trip_us(window, likely_node(window, entry));

	if (!entry_needs_patience(window, entry))
		return 0;
	/* An unidentified node has no measurement. */
	if (!own_us && agent_state_of(window, entry) == AGENT_SLOW)
		own_us = window->setup.limits.timeout_ms * US_PER_MS;
	return (entry->request.is_probe ? LATE_ROUND_TRIPS : PATIENT_ROUND_TRIPS) * own_us /
	       US_PER_MS;
}

/* What else was sent beyond that port is now known to be for this node, and must wait its turn. */
void lateness_note_identity(struct smp_window *window, const struct attempt *attempt,
			    const uint8_t *node_info)
{
	const struct entry *entry = attempt->entry;
	uint64_t now_us = window_now_us(window), took_us = now_us - attempt->mad.sent_us;
	struct node_info info;

	if (!attempt->was_late || took_us <= window->setup.limits.timeout_ms * US_PER_MS)
		return;
	wire_decode(&node_info_layout, node_info, &info);

	struct node_queue *node = node_queue_of(
		window, &(struct smp_request){ .target.port.node_guid = info.node_guid });

	node->answered_us = now_us;
	round_trips_note(&window->round_trips, &node->round_trip, took_us);
	node_queue_adopt(window, node, entry);
	if (info.type == NODE_SWITCH)
		window->slow_switch = node;
}

enum smp_pace lateness_note_answer(struct smp_window *window, const struct attempt *attempt,
				   uint64_t now_us)
{
	const struct entry *entry = attempt->entry;
	struct node_queue *node = entry->node;
	/* An agent serves one SMP at a time, and the wait behind our others is not its fault. */
	uint64_t took_us = now_us - MAX(attempt->mad.sent_us, node->answered_us);

	if (!node->is_shared) {
		node->answered_us = now_us;
		node->late_until_us = 0;
		if (entry->request.set)
			node->set_answered_us = now_us;
	}
	if (attempt->route.path.hops && !node->is_shared)
		round_trips_note(&window->round_trips, &node->round_trip, took_us);
	if (took_us < LEAST_SLOW_US || took_us < window_late_after_us(window))
		return PACE_PROMPT;
	return attempt->was_late ? PACE_SLOW : PACE_UNKNOWN;
}

void entry_report_late(struct smp_window *window, struct entry *entry)
{
	if (!entry->request.late || entry->was_late || entry->late_link.data)
		return;
	entry->late_link.data = entry;
	g_queue_push_tail_link(&window->late, &entry->late_link);
	timer_start_within(&window->callbacks, 0);
}

void window_note_loss(struct smp_window *window, unsigned load, uint64_t sent_us)
{
	if (window->setup.adapts &&
	    congestion_note_loss(&window->congestion, load, sent_us, window_now_us(window)))
		counter_add(window->setup.runtime, &smp_window_halved, 1);
}

static void hold_up_node(struct smp_window *window, const struct entry *late)
{
	struct node_queue *node = late->node;

	node->late_until_us = late->sent_us + late->timeout_us;
	for (unsigned priority = 0; priority < PRIORITIES; priority++)
		for (const GList *link = node->waiting[priority].head; link; link = link->next)
			entry_report_late(window, link->data);
}

static void mark_late(struct smp_window *window, struct entry *entry)
{
	const struct node_queue *node = entry->node;
	/* An SMP across one of its links may only have met a dead cable. */
	bool is_silent = !entry->is_passed && !entry->request.target.beyond;
	bool is_blocked = node->in_flight >= window->setup.limits.per_node && !entry->is_passed;

	entry->is_late = true;
	for (const GList *link = window->client.outstanding.head; link; link = link->next)
		((struct attempt *)link->data)->was_late |=
			((struct attempt *)link->data)->entry == entry;
	entry_leave_window(window, entry);
	entry_report_late(window, entry);
	if (entry->is_passed)
		window_note_loss(window, entry->load, entry->sent_us);
	if (node->is_shared)
		entry_leave_node(window, entry);
	else if (entry->fills_node && (is_silent || is_blocked))
		hold_up_node(window, entry);
}

/* An agent that works through the SMPs ahead of this one is not behind with it. */
static uint64_t late_at_us(const struct entry *entry, uint64_t late_after_us)
{
	uint64_t since_us =
		entry->is_passed ? entry->sent_us : MAX(entry->sent_us, entry->node->answered_us);

	return since_us + MIN(late_after_us, entry->timeout_us / 2);
}

void lateness_watch(struct smp_window *window)
{
	if (window->setup.adapts && !timer_is_running(&window->lateness))
		timer_start(&window->lateness, LEAST_LATE_US);
}

void lateness_check(void *context)
{
	struct smp_window *window = context;
	uint64_t now_us = window_now_us(window), late_after_us = window_late_after_us(window);
	uint64_t next_us = NEVER;
	bool needs_proof = false;

	for (const GList *link = window->in_flight.head; link; link = link->next) {
		struct entry *entry = link->data;
		uint64_t due_us = late_at_us(entry, late_after_us);

		if (!entry->fills_window)
			continue;
		/* A probe is not expected to be answered, and is not worth a second SMP. */
		if (due_us <= (entry->request.is_probe ? now_us : window->heard_before_us)) {
			mark_late(window, entry);
			continue;
		}
		next_us = MIN(next_us, due_us);
		needs_proof |= due_us <= now_us && due_us > window->heard_us;
	}
	window->heard_before_us = window->heard_us;
	if (next_us != NEVER)
		timer_start(&window->lateness,
			    CLAMP(next_us, now_us + GRACE_US, now_us + LEAST_LATE_US) - now_us);
	if (needs_proof)
		window_ask_own_port(window);
	window_fill(window);
}
