#include "sm/fabric/smp_window.h"

#include "sm/base/counter.h"
#include "sm/fabric/mad_client.h"

#include <errno.h>
#include <string.h>

COUNTER(smps_sent, "Directed-route SMPs sent, retries included.");
COUNTER(smps_lost, "SMPs that went unanswered.");

/* Gathers links that go down together: Linux counts an abandoned SMP until it times out. */
#define REROUTE_DELAY_US US_PER_MS
#define LATE_US (12 * US_PER_MS)

enum {
	FAILURES_PER_STEP = 512,
	DISTANCES = 8, /* in hops; the last stands for any more */
	STALL_CHECKS_PER_TIMEOUT = 16,
};

struct entry {
	struct mad_request mad;
	GList link; /* in a queue of the window, while it is not in flight */
	struct node_queue *node;
	struct smp_request request; /* its pointers point into this entry */
	struct smp_route route;
	uint8_t data[SMP_DATA_SIZE];
	int error;
	bool was_late;
	bool is_overtaken; /* a later request for the same thing has been answered */
};

/* The SMPs for one node. It exists while it has any. */
struct node_queue {
	GList link; /* its data is set while the node is in `ready` */
	uint64_t node_guid;
	GQueue waiting;
	unsigned in_flight, distance;
	bool has_late;
};

struct smp_window {
	struct smp_window_setup setup;
	GHashTable *nodes;
	/* Nodes that have something to send and room for it. Each distance has its turn. */
	GQueue ready[DISTANCES];
	unsigned turn;
	struct mad_client client;
	GQueue held;   /* Sets that the barrier would not let pass */
	GQueue failed; /* their callbacks are due */
	struct timer failures, reroute, bypass, lateness;
};

bool dr_path_equal(const struct dr_path *a, const struct dr_path *b)
{
	return a->hops == b->hops && !memcmp(a->ports, b->ports, a->hops);
}

static struct entry *pop_entry(GQueue *queue)
{
	GList *link = g_queue_pop_head_link(queue);

	return link ? link->data : NULL;
}

static void free_entries(GQueue *queue)
{
	while (!g_queue_is_empty(queue))
		g_free(pop_entry(queue));
}

static void free_node(void *node)
{
	free_entries(&((struct node_queue *)node)->waiting);
	g_free(node);
}

/* Queues a node that can send, and frees one with nothing waiting or in flight. */
static void schedule_node(struct smp_window *window, struct node_queue *node)
{
	if (node->link.data)
		return;
	if (node->waiting.length && node->in_flight < window->setup.limits.per_node) {
		node->link.data = node;
		g_queue_push_tail_link(&window->ready[node->distance], &node->link);
	} else if (!node->waiting.length && !node->in_flight) {
		g_hash_table_remove(window->nodes, &node->node_guid);
	}
}

static bool find_route(const struct smp_window *window, const struct entry *entry,
		       struct smp_route *route)
{
	const struct smp_window_setup *setup = &window->setup;

	if (!entry->request.fixed_route)
		return setup->find_route(setup->context, entry->request.target, entry->mad.timeouts,
					 route);
	*route = entry->route;
	return true;
}

static void enqueue(struct smp_window *window, struct entry *entry)
{
	const struct smp_request *request = &entry->request;
	uint64_t node_guid =
		request->beyond_guid ? request->beyond_guid : request->target.port.node_guid;
	struct node_queue *node = g_hash_table_lookup(window->nodes, &node_guid);

	if (!node) {
		node = g_new(struct node_queue, 1);
		*node = (struct node_queue){ .node_guid = node_guid };
		if (find_route(window, entry, &entry->route))
			node->distance = MIN(entry->route.path.hops - (request->target.beyond &&
								       !request->beyond_guid),
					     DISTANCES - 1);
		g_hash_table_insert(window->nodes, &node->node_guid, node);
	}
	entry->node = node;
	/* Retries and fixed routes are urgent, and an SMP across a link may find new nodes. */
	if (entry->mad.timeouts || request->fixed_route || request->target.beyond ||
	    request->priority == SMP_REPAIR)
		g_queue_push_head_link(&node->waiting, &entry->link);
	else
		g_queue_push_tail_link(&node->waiting, &entry->link);
	if (node->has_late)
		timer_start_within(&window->lateness, 0);
	schedule_node(window, node);
}

static void finish(struct entry *entry, int error, const uint8_t *data)
{
	const struct smp_request *request = &entry->request;
	struct smp_result result = {
		request->target, request->attribute, request->modifier, error, data,
		&entry->route,	 entry->was_late
	};

	request->done(request->context, &result);
	g_free(entry);
}

static void fail_soon(struct smp_window *window, struct entry *entry, int error)
{
	entry->error = error;
	g_queue_push_tail_link(&window->failed, &entry->link);
	timer_start_within(&window->failures, 0);
}

static void report_failures(void *context)
{
	struct smp_window *window = context;

	for (unsigned i = MIN(window->failed.length, FAILURES_PER_STEP); i; i--) {
		struct entry *entry = pop_entry(&window->failed);

		finish(entry, entry->error, NULL);
	}
	if (window->failed.length)
		timer_start_within(&window->failures, 0);
}

static void encode(const struct entry *entry, uint8_t bytes[MAD_SIZE])
{
	const struct smp_request *request = &entry->request;
	struct smp smp = {
		.header = { .base_version = MAD_BASE_VERSION,
			    .mgmt_class = CLASS_SMP_DIRECTED,
			    .class_version = SMP_CLASS_VERSION,
			    .method = request->set ? METHOD_SET : METHOD_GET,
			    .hop_count = entry->route.path.hops,
			    .attribute = request->attribute,
			    .modifier = request->modifier },
		.m_key = entry->route.m_key,
		.dr_slid = LID_PERMISSIVE,
		.dr_dlid = LID_PERMISSIVE,
	};

	memcpy(smp.data, entry->data, sizeof smp.data);
	memcpy(smp.initial_path + 1, entry->route.path.ports, entry->route.path.hops);
	wire_encode(&smp_layout, &smp, bytes);
}

static bool may_set(const struct smp_window *window)
{
	return !window->setup.barrier || barrier_may_send(window->setup.barrier, SEND_SET);
}

static void transmit(struct smp_window *window, struct entry *entry)
{
	const struct smp_window_setup *setup = &window->setup;
	const struct smp_request *request = &entry->request;
	uint8_t bytes[MAD_SIZE];
	static const struct mad_address permissive = { .lid = LID_PERMISSIVE };

	if (!find_route(window, entry, &entry->route)) {
		fail_soon(window, entry, -EHOSTUNREACH);
		return;
	}
	entry->is_overtaken = false;
	encode(entry, bytes);
	if (request->set && !may_set(window)) {
		g_queue_push_tail_link(&window->held, &entry->link);
		return;
	}
	entry->mad.timeout_ms =
		request->timeout_ms ? request->timeout_ms : setup->limits.timeout_ms;
	entry->mad.retries = request->fixed_route ? 0 : setup->limits.retries;
	mad_client_send(&window->client, &entry->mad, &permissive, bytes);
	counter_add(setup->runtime, &smps_sent, 1);
	entry->node->in_flight++;
	if (!timer_is_running(&window->lateness))
		timer_start(&window->lateness, LATE_US);
}

static void serve_node(struct smp_window *window, unsigned distance)
{
	struct node_queue *node =
		g_steal_pointer(&g_queue_pop_head_link(&window->ready[distance])->data);

	transmit(window, pop_entry(&node->waiting));
	schedule_node(window, node);
}

/* DISTANCES if no node is ready. */
static unsigned nearest_ready(const struct smp_window *window)
{
	unsigned distance = 0;

	while (distance < DISTANCES && !window->ready[distance].length)
		distance++;
	return distance;
}

static uint64_t stall_us(const struct smp_window *window)
{
	return window->setup.limits.timeout_ms * US_PER_MS / STALL_CHECKS_PER_TIMEOUT;
}

/*
 * When a link or a switch dies, the window fills with SMPs that will never be answered. Only a node
 * nearer than all of theirs can tell of the break, so that one is asked on top of the limit.
 */
static bool may_bypass_limit(const struct smp_window *window, unsigned distance)
{
	const struct mad_request *oldest = window->client.outstanding.head->data;

	if (runtime_now_us(window->setup.runtime) < oldest->sent_us + stall_us(window))
		return false;
	for (const GList *link = window->client.outstanding.tail; link; link = link->prev)
		if (((const struct entry *)link->data)->route.path.hops <= distance)
			return false;
	return true;
}

static void fill_window(struct smp_window *window)
{
	for (unsigned nearest; (nearest = nearest_ready(window)) < DISTANCES;) {
		if (window->client.outstanding.length < window->setup.limits.in_flight) {
			do
				window->turn = (window->turn + 1) % DISTANCES;
			while (!window->ready[window->turn].length);
			serve_node(window, window->turn);
		} else if (may_bypass_limit(window, nearest)) {
			serve_node(window, nearest);
		} else {
			if (!timer_is_running(&window->bypass))
				timer_start(&window->bypass, stall_us(window));
			return;
		}
	}
}

static void bypass(void *window)
{
	fill_window(window);
}

static void release_slot(struct smp_window *window, struct entry *entry)
{
	entry->node->in_flight--;
	schedule_node(window, entry->node);
}

static void withdraw(struct smp_window *window, struct entry *entry)
{
	mad_client_remove(&window->client, &entry->mad);
	release_slot(window, entry);
}

/* A retry waits for its turn in the node's queue, and takes the route known by then. */
static void on_timeout(void *context, struct mad_request *request, bool may_retry)
{
	struct smp_window *window = context;
	const struct smp_window_setup *setup = &window->setup;
	struct entry *entry = (struct entry *)request;
	struct smp_target target = entry->request.target;
	struct dr_path path = entry->route.path;

	counter_add(setup->runtime, &smps_lost, 1);
	release_slot(window, entry);
	if (may_retry)
		enqueue(window, entry);
	else
		fail_soon(window, entry, -ETIMEDOUT);
	if (setup->lost)
		setup->lost(setup->context, target, &path);
	fill_window(window);
}

static void reroute(void *context)
{
	struct smp_window *window = context;

	for (GList *link = window->client.outstanding.head, *next; link; link = next) {
		struct entry *entry = link->data;
		struct smp_route route;

		next = link->next;
		if (find_route(window, entry, &route) &&
		    dr_path_equal(&route.path, &entry->route.path))
			continue;
		withdraw(window, entry);
		enqueue(window, entry);
	}
	fill_window(window);
}

static void note_late(GPtrArray *late, struct entry *entry)
{
	if (entry->request.late && !entry->was_late) {
		entry->was_late = true;
		g_ptr_array_add(late, entry);
	}
}

static void report_late(void *context)
{
	struct smp_window *window = context;
	uint64_t now_us = runtime_now_us(window->setup.runtime);
	g_autoptr(GPtrArray) late = g_ptr_array_new();

	for (const GList *link = window->client.outstanding.head; link; link = link->next) {
		struct entry *entry = link->data;

		if (!entry->node->has_late && now_us < entry->mad.sent_us + LATE_US)
			continue;
		entry->node->has_late = true;
		note_late(late, entry);
		for (const GList *next = entry->node->waiting.head; next; next = next->next)
			note_late(late, next->data);
	}
	if (window->client.outstanding.length)
		timer_start(&window->lateness, LATE_US / 4);
	for (unsigned i = 0; i < late->len; i++) {
		const struct entry *entry = late->pdata[i];

		entry->request.late(entry->request.context);
	}
}

struct smp_window *smp_window_new(const struct smp_window_setup *setup)
{
	struct smp_window *window = g_new0(struct smp_window, 1);

	window->setup = *setup;
	window->nodes = guid_table_new(free_node);
	mad_client_init(&window->client, setup->runtime, on_timeout, window);
	timer_init(&window->failures, setup->runtime, report_failures, window);
	timer_init(&window->reroute, setup->runtime, reroute, window);
	timer_init(&window->bypass, setup->runtime, bypass, window);
	timer_init(&window->lateness, setup->runtime, report_late, window);
	return window;
}

void smp_window_free(struct smp_window *window)
{
	timer_stop(&window->failures);
	timer_stop(&window->reroute);
	timer_stop(&window->bypass);
	timer_stop(&window->lateness);
	mad_client_clear(&window->client);
	free_entries(&window->held);
	free_entries(&window->failed);
	g_hash_table_unref(window->nodes);
	g_free(window);
}

void smp_window_set_limits(struct smp_window *window, struct smp_limits limits)
{
	window->setup.limits = limits;
}

void smp_send(struct smp_window *window, const struct smp_request *request)
{
	struct entry *entry = g_new(struct entry, 1);

	*entry = (struct entry){ .link.data = entry, .request = *request };
	if (request->set)
		entry->request.set = memcpy(entry->data, request->set, sizeof entry->data);
	if (request->fixed_route) {
		entry->route = *request->fixed_route;
		entry->request.fixed_route = &entry->route;
	}
	enqueue(window, entry);
	fill_window(window);
}

/*
 * Two routes may differ in delay, and an old reading must not replace a newer one. The reply to a
 * Set that was built from a reading is a reading too.
 */
static void overtake_earlier_readings(const struct entry *answered)
{
	const struct smp_request *own = &answered->request;

	for (const GList *link = answered->mad.link.prev; link; link = link->prev) {
		struct entry *entry = link->data;
		const struct smp_request *other = &entry->request;

		if ((!other->set || other->fixed_route) &&
		    other->target.port.node_guid == own->target.port.node_guid &&
		    other->target.port.number == own->target.port.number &&
		    other->attribute == own->attribute && other->modifier == own->modifier)
			entry->is_overtaken = true;
	}
}

/* The node's queue outlasts the callback, which most often has more for it. */
static void accept_reply(struct smp_window *window, struct entry *entry, const struct smp *smp)
{
	struct node_queue *node = entry->node;

	node->has_late = false;
	overtake_earlier_readings(entry);
	mad_client_remove(&window->client, &entry->mad);
	finish(entry, smp->header.status & ~STATUS_RETURNING ? -EPROTO : 0, smp->data);
	node->in_flight--;
	schedule_node(window, node);
}

bool smp_window_receive(struct smp_window *window, const struct smp *smp, bool timed_out)
{
	struct entry *entry = (struct entry *)mad_client_match(&window->client, &smp->header);

	if (!entry)
		return false;
	if (timed_out) {
		mad_client_returned(&window->client, &entry->mad);
	} else if (entry->is_overtaken && entry->request.set) {
		withdraw(window, entry);
		finish(entry, -EAGAIN, NULL);
	} else if (entry->is_overtaken) {
		withdraw(window, entry);
		enqueue(window, entry);
	} else {
		accept_reply(window, entry, smp);
	}
	fill_window(window);
	return true;
}

void smp_window_resume(struct smp_window *window)
{
	if (!window->held.length || !may_set(window))
		return;
	for (struct entry *entry; (entry = pop_entry(&window->held));)
		if (entry->request.fixed_route)
			fail_soon(window, entry, -EAGAIN);
		else
			enqueue(window, entry);
	fill_window(window);
}

void smp_window_reroute(struct smp_window *window)
{
	timer_start_within(&window->reroute, REROUTE_DELAY_US);
}

bool smp_window_has_sets_in_flight(const struct smp_window *window)
{
	for (const GList *link = window->client.outstanding.head; link; link = link->next)
		if (((const struct entry *)link->data)->request.set)
			return true;
	return false;
}
