/* A request's attempts, from the first to its callback. */
#include "sm/base/counter.h"
#include "sm/fabric/smp_window_private.h"

#include <errno.h>
#include <string.h>

COUNTER(smps_sent, "Directed-route SMPs sent, retries included.");
COUNTER(smps_lost, "SMPs that went unanswered.");

/* Gathers links that go down together: Linux counts an abandoned SMP until it times out. */
#define REROUTE_DELAY_US US_PER_MS

enum {
	CALLBACKS_PER_STEP = 512
};

bool dr_path_equal(const struct dr_path *a, const struct dr_path *b)
{
	return a->hops == b->hops && !memcmp(a->ports, b->ports, a->hops);
}

bool entry_find_route(const struct smp_window *window, const struct entry *entry,
		      struct smp_route *route)
{
	const struct smp_window_setup *setup = &window->setup;

	if (!entry->request.fixed_route)
		return setup->find_route(setup->context, entry->request.target, entry->timeouts,
					 route);
	*route = entry->route;
	return true;
}

static void leave_flight(struct smp_window *window, struct entry *entry)
{
	entry_move(entry, NULL);
	entry_leave_window(window, entry);
	entry_leave_node(window, entry);
}

/* No answer to what has been sent so far will count. */
static void withdraw(struct smp_window *window, struct entry *entry)
{
	leave_flight(window, entry);
	for (const GList *link = window->client.outstanding.head; entry->attempts_pending;
	     link = link->next) {
		struct attempt *attempt = link->data;

		if (attempt->entry == entry) {
			attempt->entry = NULL;
			entry->attempts_pending--;
		}
	}
}

static void finish(struct smp_window *window, struct entry *entry, int error, const uint8_t *data)
{
	const struct smp_request *request = &entry->request;
	struct smp_result result = {
		request->target, request->attribute, request->modifier, error, data,
		&entry->route,	 entry->was_late
	};

	if (entry->late_link.data)
		g_queue_unlink(&window->late, &entry->late_link);
	request->done(request->context, &result);
	g_free(entry);
}

static void fail_soon(struct smp_window *window, struct entry *entry, int error)
{
	withdraw(window, entry);
	entry->error = error;
	entry_move(entry, &window->failed);
	timer_start_within(&window->callbacks, 0);
}

static void run_callbacks(void *context)
{
	struct smp_window *window = context;

	for (unsigned i = MIN(window->late.length, CALLBACKS_PER_STEP); i; i--) {
		struct entry *entry = g_steal_pointer(&g_queue_pop_head_link(&window->late)->data);

		entry->was_late = true;
		entry->request.late(entry->request.context);
	}
	for (unsigned i = MIN(window->failed.length, CALLBACKS_PER_STEP); i; i--) {
		struct entry *entry = g_queue_peek_head(&window->failed);

		entry_move(entry, NULL);
		finish(window, entry, entry->error, NULL);
	}
	if (window->late.length || window->failed.length)
		timer_start_within(&window->callbacks, 0);
	window_fill(window);
}

bool entry_admit(struct smp_window *window, struct entry *entry)
{
	const struct smp_agent_ops *agents = &window->setup.agents;
	int error = agents->admit ? agents->admit(agents->context, &entry->request) : 0;

	if (error)
		fail_soon(window, entry, error);
	return !error;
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

static unsigned timeout_ms_of(const struct smp_window *window, const struct entry *entry)
{
	return entry->request.timeout_ms ? entry->request.timeout_ms
					 : window->setup.limits.timeout_ms;
}

/* From its latest attempt until it is given up. */
static unsigned time_left_ms(const struct smp_window *window, const struct entry *entry)
{
	unsigned retries = window->setup.limits.retries;
	bool is_single_get = entry->request.fixed_route && !entry->request.set;
	unsigned attempts = is_single_get ? 1 : 1 + retries - MIN(entry->timeouts, retries);

	return MAX(attempts * timeout_ms_of(window, entry), entry_patience_ms(window, entry));
}

static bool must_be_brief(const struct smp_window *window, const struct entry *entry)
{
	if (!window->setup.adapts || entry->request.timeout_ms)
		return false;
	if (entry->request.fixed_route)
		return window->lasting >= LASTING_FOR_SINGLE_SETS;
	return window->lasting >=
	       (entry->timeouts ? LASTING_FOR_REPEATS : LASTING_FOR_FIRST_ATTEMPTS);
}

static void supersede_sets(const struct entry *entry, struct attempt *later)
{
	const struct smp_request *request = &entry->request;

	for (const GList *link = entry->node->sets.head; link; link = link->next) {
		struct attempt *earlier = link->data;
		const struct mad_header *header = &earlier->mad.header;

		if (header->attribute != request->attribute ||
		    header->modifier != request->modifier ||
		    earlier->target.port.number != request->target.port.number ||
		    (request->set && !memcmp(earlier->data, entry->data, SMP_DATA_SIZE)))
			continue;
		earlier->is_superseded = true;
		/* A writer waits for its own Sets, but knows nothing of a probe's. */
		if (request->set && (earlier->is_write_back || later->is_write_back))
			earlier->is_raced = later->is_raced = true;
	}
}

/*
 * Linux drops an answer that comes after the timeout of its send, and refuses a TID that is still
 * pending. So each attempt has a TID of its own, and all the time that the request has left.
 */
static void send_attempt(struct smp_window *window, struct entry *entry, uint8_t bytes[MAD_SIZE])
{
	static const struct mad_address permissive = { .lid = LID_PERMISSIVE };
	const struct smp_request *request = &entry->request;
	struct attempt *attempt = g_new(struct attempt, 1);
	bool is_patient = entry_needs_patience(window, entry);
	unsigned left_ms = time_left_ms(window, entry), timeout_ms = left_ms;

	if (!is_patient && must_be_brief(window, entry))
		timeout_ms = MIN(left_ms,
				 smp_window_brief_timeout_ms(window, entry->node->key.node_guid));
	*attempt = (struct attempt){ .mad.timeout_ms = timeout_ms,
				     .entry = entry,
				     .route = entry->route,
				     .number = entry->timeouts,
				     .load = window->load + 1,
				     .is_brief = timeout_ms < left_ms,
				     .target = request->target,
				     .is_write_back = request->is_probe && request->set };
	supersede_sets(entry, attempt);
	if (request->set) {
		memcpy(attempt->data, entry->data, sizeof attempt->data);
		attempt->node = entry->node;
		attempt->set_link.data = attempt;
		g_queue_push_tail_link(&entry->node->sets, &attempt->set_link);
	}
	mad_client_send(&window->client, &attempt->mad, &permissive, bytes);
	counter_add(window->setup.runtime, &smps_sent, 1);
	window->lasting += !attempt->is_brief;
	entry->attempts_pending++;
	entry->sent_us = attempt->mad.sent_us;
	entry->is_late = entry->is_passed = false;
	/* A slow agent gets one repeat, and only when the first attempt has had all its time. */
	entry->timeout_us = (is_patient ? left_ms : timeout_ms_of(window, entry)) * US_PER_MS;
	entry->is_last = request->fixed_route || entry->timeouts >= window->setup.limits.retries ||
			 (is_patient && entry->timeouts);
	entry_move(entry, &window->in_flight);
	if (!timer_is_running(&window->timeouts) ||
	    entry->sent_us + entry->timeout_us < window->timeouts.due_us)
		timer_start(&window->timeouts, entry->timeout_us);
}

void entry_transmit(struct smp_window *window, struct entry *entry)
{
	uint8_t bytes[MAD_SIZE];

	if (!entry_admit(window, entry))
		return;
	if (!entry_find_route(window, entry, &entry->route)) {
		fail_soon(window, entry, -EHOSTUNREACH);
		return;
	}
	encode(entry, bytes);
	if (entry->request.set && !may_set(window)) {
		entry_move(entry, &window->held);
		return;
	}
	lateness_presume_slow(window, entry);
	send_attempt(window, entry, bytes);
	entry_take_room(window, entry);
	lateness_watch(window);
}

static struct entry *entry_new(struct smp_window *window, const struct smp_request *request)
{
	struct entry *entry = g_new(struct entry, 1);

	*entry = (struct entry){ .link.data = entry,
				 .node = node_queue_of(window, request),
				 .request = *request };
	if (request->set)
		entry->request.set = memcpy(entry->data, request->set, sizeof entry->data);
	if (request->fixed_route) {
		entry->route = *request->fixed_route;
		entry->request.fixed_route = &entry->route;
	}
	return entry;
}

static void on_own_port_asked(void *window, G_GNUC_UNUSED const struct smp_result *result)
{
	((struct smp_window *)window)->is_asking_own_port = false;
}

void window_ask_own_port(struct smp_window *window)
{
	const struct smp_window_setup *setup = &window->setup;
	struct smp_route route;
	uint8_t bytes[MAD_SIZE];

	if (window->is_asking_own_port ||
	    !setup->find_route(setup->context, (struct smp_target){ 0 }, 0, &route))
		return;

	struct entry *entry =
		entry_new(window, &(struct smp_request){ .attribute = SMP_NODE_INFO,
							 .fixed_route = &route,
							 .is_probe = true,
							 .timeout_ms = setup->limits.timeout_ms,
							 .done = on_own_port_asked,
							 .context = window });

	window->is_asking_own_port = true;
	encode(entry, bytes);
	send_attempt(window, entry, bytes);
}

/* Whether an SMP sent now would go another way than this one did, or no way at all. */
static bool route_has_changed(const struct smp_window *window, const struct entry *entry,
			      const struct smp_route *taken)
{
	const struct smp_window_setup *setup = &window->setup;
	struct smp_route route;

	return setup->find_route &&
	       (!setup->find_route(setup->context, entry->request.target, 0, &route) ||
		!dr_path_equal(&route.path, &taken->path));
}

static void blame_agent(const struct smp_window *window, const struct entry *entry)
{
	const struct smp_agent_ops *agents = &window->setup.agents;
	const struct node_queue *node = entry->node;
	uint64_t answered_us = entry->request.set ? node->set_answered_us : node->answered_us;
	uint64_t left_us = time_left_ms(window, entry) * US_PER_MS;

	if (agents->timed_out && entry->is_late && answered_us <= entry->sent_us)
		agents->timed_out(agents->context, &entry->request,
				  left_us - MIN(left_us, entry->timeout_us));
}

/* A retry waits for its turn in the node's queue, and takes the route known by then. */
static void time_out(struct smp_window *window, struct entry *entry)
{
	const struct smp_window_setup *setup = &window->setup;
	const struct smp_request *request = &entry->request;
	struct dr_path path = entry->route.path;
	bool is_evidence = !request->is_probe && entry->sent_us >= window->stall_ended_us;

	counter_add(setup->runtime, &smps_lost, 1);
	leave_flight(window, entry);
	if (is_evidence)
		blame_agent(window, entry);
	entry->timeouts++;
	if (!entry->is_last)
		entry_enqueue(window, entry);
	else if (request->fixed_route && request->set && entry->attempts_pending &&
		 !entry->is_passed && !route_has_changed(window, entry, &entry->route))
		entry_move(entry, &window->lingering);
	else
		fail_soon(window, entry, -ETIMEDOUT);
	if (setup->lost && is_evidence)
		setup->lost(setup->context, request->target, &path);
}

static struct entry *first_to_time_out(const struct smp_window *window)
{
	struct entry *first = NULL;

	for (const GList *link = window->in_flight.head; link; link = link->next) {
		struct entry *entry = link->data;

		if (!first ||
		    entry->sent_us + entry->timeout_us < first->sent_us + first->timeout_us)
			first = entry;
	}
	return first;
}

static void check_timeouts(void *context)
{
	struct smp_window *window = context;
	uint64_t now_us = window_now_us(window);
	struct entry *entry;

	while ((entry = first_to_time_out(window)) && entry->sent_us + entry->timeout_us <= now_us)
		time_out(window, entry);
	if (entry)
		timer_start(&window->timeouts, entry->sent_us + entry->timeout_us - now_us);
	window_fill(window);
}

/* It is no longer pending in Linux. */
static void end_attempt(struct smp_window *window, struct attempt *attempt)
{
	window->lasting -= !attempt->is_brief;
	if (attempt->node)
		g_queue_unlink(&attempt->node->sets, &attempt->set_link);
	if (attempt->entry)
		attempt->entry->attempts_pending--;
	if ((attempt->is_raced || (attempt->is_superseded && !attempt->entry)) &&
	    window->setup.stale_set)
		window->setup.stale_set(window->setup.context, attempt->target,
					&attempt->mad.header);
	g_free(attempt);
}

/* ibsim returns a lost SMP at once, and there is then nothing to wait for. */
static void on_attempt_expired(void *context, struct mad_request *mad, G_GNUC_UNUSED bool may_retry)
{
	struct smp_window *window = context;
	struct attempt *attempt = (struct attempt *)mad;
	struct entry *entry = attempt->entry;
	bool ends_wait = entry && !attempt->is_brief && attempt->number == entry->timeouts;

	/* No pause of ours explains an SMP that comes back long before its time. */
	if (ends_wait && window_now_us(window) < entry->sent_us + entry->timeout_us / 2)
		entry->is_late = true;
	end_attempt(window, attempt);
	if (entry && entry->queue == &window->lingering)
		fail_soon(window, entry, -ETIMEDOUT);
	else if (ends_wait && entry->queue == &window->in_flight)
		time_out(window, entry);
	window_fill(window);
}

static void reroute(void *context)
{
	struct smp_window *window = context;

	for (const GList *link = window->client.outstanding.head; link; link = link->next) {
		struct attempt *attempt = link->data;
		struct entry *entry = attempt->entry;

		if (!entry || !route_has_changed(window, entry, &attempt->route))
			continue;
		if (entry->queue == &window->lingering) {
			fail_soon(window, entry, -ETIMEDOUT);
		} else if (!entry->request.fixed_route) {
			attempt->entry = NULL;
			entry->attempts_pending--;
		}
	}
	for (GList *link = window->in_flight.head, *next; link; link = next) {
		struct entry *entry = link->data;

		next = link->next;
		if (entry->request.fixed_route || !route_has_changed(window, entry, &entry->route))
			continue;
		entry->node->late_until_us = 0;
		withdraw(window, entry);
		entry_enqueue(window, entry);
	}
	window_fill(window);
}

struct smp_window *smp_window_new(const struct smp_window_setup *setup)
{
	struct smp_window *window = g_new0(struct smp_window, 1);

	window->setup = *setup;
	window->nodes = port_table_new(node_queue_free);
	window->congestion.size = CONGESTION_START;
	mad_client_init(&window->client, setup->runtime, on_attempt_expired, window);
	timer_init(&window->callbacks, setup->runtime, run_callbacks, window);
	timer_init(&window->timeouts, setup->runtime, check_timeouts, window);
	timer_init(&window->reroute, setup->runtime, reroute, window);
	timer_init(&window->lateness, setup->runtime, lateness_check, window);
	return window;
}

void smp_window_free(struct smp_window *window)
{
	timer_stop(&window->callbacks);
	timer_stop(&window->timeouts);
	timer_stop(&window->reroute);
	timer_stop(&window->lateness);
	mad_client_clear(&window->client);
	entries_free(&window->in_flight);
	entries_free(&window->lingering);
	entries_free(&window->held);
	entries_free(&window->failed);
	for (unsigned priority = 0; priority < PRIORITIES; priority++)
		entries_free(&window->probes.waiting[priority]);
	g_hash_table_unref(window->nodes);
	g_free(window);
}

void smp_window_set_limits(struct smp_window *window, struct smp_limits limits)
{
	window->setup.limits = limits;
}

uint64_t smp_window_requests(const struct smp_window *window)
{
	return window->requests_taken;
}

void smp_send(struct smp_window *window, const struct smp_request *request)
{
	window->requests_taken++;
	entry_enqueue(window, entry_new(window, request));
	window_fill(window);
}

/*
 * Two routes may differ in delay, and an old reading must not replace a newer one. The reply to a
 * Set that was built from a reading is a reading too.
 */
static bool overtakes(const struct smp_request *own, const struct smp_request *other)
{
	return own != other && (!other->set || other->fixed_route) &&
	       other->target.port.node_guid == own->target.port.node_guid &&
	       other->target.port.number == own->target.port.number &&
	       other->attribute == own->attribute && other->modifier == own->modifier;
}

/*
 * An agent answers in order, so this shows that the earlier one was lost on the way, and neither at
 * a mute agent nor on a dead link. But an agent may drop Sets alone, or those with a wrong M_Key.
 */
static bool passes(const struct attempt *answered, const struct attempt *earlier)
{
	const struct smp_request *request = &earlier->entry->request;

	return !request->is_probe && (!request->set || answered->entry->request.set) &&
	       earlier->route.m_key == answered->route.m_key &&
	       dr_path_equal(&earlier->route.path, &answered->route.path);
}

static void review_earlier_attempts(struct smp_window *window, const struct attempt *answered)
{
	for (const GList *link = answered->mad.link.prev; link; link = link->prev) {
		struct attempt *earlier = link->data;
		struct entry *entry = earlier->entry;

		if (!entry)
			continue;
		earlier->is_overtaken |= overtakes(&answered->entry->request, &entry->request);
		if (entry->node != answered->entry->node || !passes(answered, earlier))
			continue;
		entry->is_passed |= earlier->number == entry->timeouts;
		if (earlier->was_late)
			window_note_loss(window, earlier->load, earlier->mad.sent_us);
	}
}

static void accept_answer(struct smp_window *window, struct attempt *attempt, const struct smp *smp)
{
	const struct smp_window_setup *setup = &window->setup;
	struct entry *entry = attempt->entry;
	int error = smp->header.status & ~STATUS_RETURNING ? -EPROTO : 0;
	uint64_t now_us = window_now_us(window);
	enum smp_pace pace = lateness_note_answer(window, attempt, now_us);
	bool is_overtaken = attempt->is_overtaken;

	if (window->load >= window_size(window) && !window->is_throttled)
		congestion_grow(&window->congestion, setup->limits.in_flight,
				setup->limits.timeout_ms * US_PER_MS, now_us);
	if (entry->node->is_shared && entry->request.attribute == SMP_NODE_INFO && !error)
		lateness_note_identity(window, attempt, smp->data);
	review_earlier_attempts(window, attempt);
	entry->route = attempt->route;
	mad_client_remove(&window->client, &attempt->mad);
	end_attempt(window, attempt);
	withdraw(window, entry);
	if (setup->agents.answered)
		setup->agents.answered(setup->agents.context, &entry->request, error, pace);
	if (!is_overtaken)
		finish(window, entry, error, smp->data);
	else if (entry->request.set)
		finish(window, entry, -EAGAIN, NULL);
	else
		entry_enqueue(window, entry);
}

bool smp_window_receive(struct smp_window *window, const struct smp *smp, bool timed_out)
{
	struct attempt *attempt = (struct attempt *)mad_client_match(&window->client, &smp->header);

	if (!attempt)
		return false;
	if (timed_out) {
		mad_client_returned(&window->client, &attempt->mad);
		return true;
	}
	window->heard_us = MAX(window->heard_us, attempt->mad.sent_us);
	if (attempt->entry) {
		accept_answer(window, attempt, smp);
	} else {
		mad_client_remove(&window->client, &attempt->mad);
		end_attempt(window, attempt);
	}
	window_fill(window);
	return true;
}

void smp_window_resume(struct smp_window *window)
{
	if (!window->held.length || !may_set(window))
		return;
	for (struct entry *entry; (entry = g_queue_peek_head(&window->held));)
		if (entry->request.fixed_route)
			fail_soon(window, entry, -EAGAIN);
		else
			entry_enqueue(window, entry);
	window_fill(window);
}

void smp_window_reroute(struct smp_window *window)
{
	timer_start_within(&window->reroute, REROUTE_DELAY_US);
}

void smp_window_distrust_tables(struct smp_window *window, uint64_t switch_guid)
{
	EACH_QUEUED(struct attempt, attempt, &window->client.outstanding) {
		uint16_t attribute = attempt->mad.header.attribute;

		attempt->is_overtaken |= attempt->target.port.node_guid == switch_guid &&
					 (attribute == SMP_LFT || attribute == SMP_MFT);
	}
}

bool smp_window_has_sets_in_flight(const struct smp_window *window)
{
	for (const GList *link = window->in_flight.head; link; link = link->next)
		if (((const struct entry *)link->data)->request.set)
			return true;
	return false;
}

bool smp_window_was_busy(const struct smp_window *window, uint64_t since_us)
{
	return window->busy_us >= since_us;
}

void smp_window_throttle(struct smp_window *window, bool is_throttled)
{
	window->is_throttled = is_throttled;
	timer_start_within(&window->callbacks, 0);
}

void smp_window_note_stall(struct smp_window *window)
{
	window->stall_ended_us = window_now_us(window);
}

void smp_window_forget_losses(struct smp_window *window)
{
	window->congestion.halved_us = 0;
}
