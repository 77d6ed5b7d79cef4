/* Whose turn it is: by priority, then by distance, then node by node. */
#include "sm/fabric/smp_window_private.h"

enum {
	TURNS_PER_ROUND = 16 /* of which one is for audits, and one for normal work */
};

void entry_move(struct entry *entry, GQueue *queue)
{
	if (entry->queue)
		g_queue_unlink(entry->queue, &entry->link);
	entry->queue = queue;
	if (queue)
		g_queue_push_tail_link(queue, &entry->link);
}

void entries_free(GQueue *queue)
{
	while (queue->length)
		g_free(g_queue_pop_head_link(queue)->data);
}

void node_queue_free(void *node)
{
	for (unsigned priority = 0; priority < PRIORITIES; priority++)
		entries_free(&((struct node_queue *)node)->waiting[priority]);
	g_free(node);
}

struct node_queue *node_queue_of(struct smp_window *window, const struct smp_request *request)
{
	bool is_unidentified = request->target.beyond && !request->beyond_guid;
	struct port_id key = { request->beyond_guid ? request->beyond_guid
						    : request->target.port.node_guid,
			       is_unidentified };
	struct node_queue *node = g_hash_table_lookup(window->nodes, &key);

	if (!node) {
		node = g_new(struct node_queue, 1);
		*node = (struct node_queue){ key, .is_shared = is_unidentified };
		g_hash_table_insert(window->nodes, &node->key, node);
	}
	return node;
}

static struct entry *first_waiting(struct node_queue *node, unsigned priority)
{
	if (priority == SMP_REPAIR && node->hurried_turns && !node->waiting[priority].length)
		priority = SMP_NORMAL;
	return g_queue_peek_head(&node->waiting[priority]);
}

static void schedule_node(struct smp_window *window, struct node_queue *node)
{
	for (unsigned priority = 0; priority < PRIORITIES; priority++) {
		GList *link = &node->ready[priority];

		if (link->data || !first_waiting(node, priority))
			continue;
		link->data = node;
		g_queue_push_tail_link(&window->ready[priority][node->distance], link);
		window->ready_count[priority]++;
	}
}

static unsigned distance_of(const struct entry *entry)
{
	return MIN(entry->route.path.hops, DISTANCES - 1);
}

void entry_enqueue(struct smp_window *window, struct entry *entry)
{
	const struct smp_request *request = &entry->request;
	struct node_queue *node = request->is_probe ? &window->probes : entry->node;

	entry_move(entry, NULL);
	if (!entry_admit(window, entry))
		return;
	if (!node->distance && entry_find_route(window, entry, &entry->route))
		node->distance = distance_of(entry);
	entry->queue = &node->waiting[request->priority];
	/* Retries and fixed routes are urgent, and an SMP across a link may find new nodes. */
	if (!request->is_probe &&
	    (entry->timeouts || request->fixed_route || request->target.beyond))
		g_queue_push_head_link(entry->queue, &entry->link);
	else
		g_queue_push_tail_link(entry->queue, &entry->link);
	if (request->late) {
		enum agent_state state = agent_state_of(window, entry);

		if (state == AGENT_SLOW || state == AGENT_SUSPECT ||
		    (node->late_until_us && window_now_us(window) < node->late_until_us))
			entry_report_late(window, entry);
	}
	schedule_node(window, node);
}

void smp_window_agent_changed(struct smp_window *window, struct port_id agent, bool is_beyond)
{
	struct node_queue *node =
		g_hash_table_lookup(window->nodes, &(struct port_id){ agent.node_guid, is_beyond });

	for (unsigned priority = 0; node && priority < PRIORITIES; priority++)
		for (GList *link = node->waiting[priority].head, *next; link; link = next) {
			next = link->next;
			if (entry_admit(window, link->data) &&
			    agent_state_of(window, link->data) != AGENT_ANSWERING)
				entry_report_late(window, link->data);
		}
	if (node)
		schedule_node(window, node);
	timer_start_within(&window->callbacks, 0);
}

static bool goes_beyond_same_port(const struct entry *entry, const struct entry *other)
{
	return entry != other && entry->node == other->node &&
	       entry->request.target.port.number == other->request.target.port.number;
}

void node_queue_adopt(struct smp_window *window, struct node_queue *node,
		      const struct entry *answered)
{
	for (const GList *link = window->in_flight.head; link; link = link->next) {
		struct entry *entry = link->data;

		if (goes_beyond_same_port(entry, answered)) {
			entry_leave_node(window, entry);
			entry->node = node;
		}
	}
	for (unsigned priority = 0; priority < PRIORITIES; priority++)
		for (GList *link = answered->node->waiting[priority].head, *next; link;
		     link = next) {
			struct entry *entry = link->data;

			next = link->next;
			if (goes_beyond_same_port(entry, answered)) {
				entry->node = node;
				entry_enqueue(window, entry);
			}
		}
}

void entry_take_room(struct smp_window *window, struct entry *entry)
{
	entry->fills_window = true;
	entry->load = ++window->load;
	if (window->load > CONGESTION_FLOOR)
		window->busy_us = entry->sent_us;
	if (entry->request.is_probe)
		return;
	entry->fills_node = true;
	entry->node->distance = distance_of(entry);
	entry->node->in_flight++;
	entry->node->direct_in_flight += !entry->request.target.beyond;
}

void entry_leave_window(struct smp_window *window, struct entry *entry)
{
	window->load -= entry->fills_window;
	entry->fills_window = false;
}

void entry_leave_node(struct smp_window *window, struct entry *entry)
{
	if (!entry->fills_node)
		return;
	entry->fills_node = false;
	entry->node->in_flight--;
	entry->node->direct_in_flight -= !entry->request.target.beyond;
	schedule_node(window, entry->node);
}

static bool has_room(const struct smp_window *window, const struct entry *entry)
{
	const struct node_queue *node = entry->node;

	if (entry->request.is_probe || !node->in_flight)
		return true;
	if (node->in_flight >= window->setup.limits.per_node)
		return false;
	if (!window->setup.adapts || node->is_shared)
		return true;
	if (entry_needs_patience(window, entry))
		return false;
	/* It may be mute. An SMP across one of its links may only have met a dead cable. */
	return !node->direct_in_flight ||
	       (node->round_trip.last_us && agent_state_of(window, entry) != AGENT_SUSPECT);
}

/* PRIORITIES if no node is ready. */
static unsigned next_priority(const struct smp_window *window)
{
	static const enum smp_priority order[] = { SMP_REPAIR, SMP_NORMAL };
	unsigned turn = window->turns % TURNS_PER_ROUND;
	bool has_audits = window->ready_count[SMP_AUDIT] && !window->audits_are_paused;

	if (turn == TURNS_PER_ROUND - 1 && has_audits)
		return SMP_AUDIT;
	if (turn == TURNS_PER_ROUND - 2 && window->ready_count[SMP_NORMAL])
		return SMP_NORMAL;
	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		if (window->ready_count[order[i]])
			return order[i];
	return has_audits ? SMP_AUDIT : PRIORITIES;
}

static struct node_queue *next_node(struct smp_window *window, unsigned priority)
{
	unsigned *distance = &window->distance_turn[priority];

	do
		*distance = (*distance + 1) % DISTANCES;
	while (!window->ready[priority][*distance].length);
	window->ready_count[priority]--;
	return g_steal_pointer(&g_queue_pop_head_link(&window->ready[priority][*distance])->data);
}

static bool has_room_for_slow_agents(const struct smp_window *window)
{
	return window->lasting < LASTING_FOR_SLOW_AGENTS;
}

/* A node that has no room is scheduled again when one of its SMPs ends. */
static void serve(struct smp_window *window, unsigned priority)
{
	struct node_queue *node = next_node(window, priority);
	struct entry *entry = first_waiting(node, priority);

	if (!entry || !has_room(window, entry))
		return;
	if (!has_room_for_slow_agents(window) && !entry->request.is_probe &&
	    agent_state_of(window, entry) == AGENT_SLOW) {
		if (!node->parked.data) {
			node->parked.data = node;
			g_queue_push_tail_link(&window->parked, &node->parked);
		}
		return;
	}
	window->turns++;
	node->hurried_turns -= entry->request.priority != priority;
	entry_transmit(window, entry);
	schedule_node(window, node);
}

unsigned window_size(const struct smp_window *window)
{
	unsigned size = window->is_throttled ? CONGESTION_FLOOR : window->congestion.size;

	return window->setup.adapts ? MIN(size, window->setup.limits.in_flight)
				    : window->setup.limits.in_flight;
}

void window_fill(struct smp_window *window)
{
	while (window->load < window_size(window) &&
	       window->client.outstanding.length < MAX_PENDING) {
		if (window->parked.length && has_room_for_slow_agents(window))
			schedule_node(
				window,
				g_steal_pointer(&g_queue_pop_head_link(&window->parked)->data));

		unsigned priority = next_priority(window);

		if (priority < PRIORITIES)
			serve(window, priority);
		else if (!window->parked.length || !has_room_for_slow_agents(window))
			return;
	}
}

void smp_window_hurry(struct smp_window *window, uint64_t node_guid, unsigned turns)
{
	struct node_queue *node =
		node_queue_of(window, &(struct smp_request){ .target.port.node_guid = node_guid });

	node->hurried_turns = turns;
	schedule_node(window, node);
}

void smp_window_pause_audits(struct smp_window *window, bool paused)
{
	window->audits_are_paused = paused;
	window_fill(window);
}
