#include "sm/sa/query.h"

#include "sm/base/counter.h"
#include "sm/base/timer.h"
#include "sm/sa/access.h"
#include "sm/sa/client.h"
#include "sm/sa/reply.h"

#include <string.h>

enum {
	WORK_AT_ONCE = 32,
	WORK_PER_SLICE = 1024,
	SLICE_US = 1000, /* ends a slice early where many keys or QoS rules make it slow */
	MAX_WORK = 1 << 23,
	MAX_TABLE_MB = 32,
	MAX_SCRATCH_BYTES = 256 << 10,
	MAX_RUNNING = 4, /* only these grow, and each is another port's */
	MAX_WAITING = 1024,
	MAX_WAITING_PER_PORT = 8,
};

/* srp_daemon gives up after 5 s. In a longer queue every answer would come too late. */
#define MAX_WAIT_US (3 * US_PER_S)

COUNTER(sa_queries_sliced, "SA queries that were too large to answer in one step.");
COUNTER(sa_queries_shed,
	"Large SA queries dropped as repeats, or because too many were waiting or for too long.");
COUNTER(sa_queries_deferred, "Path queries left unanswered while their route was being repaired.");

struct queries {
	struct sa *sa;
	GByteArray *scratch; /* the message of every query that is answered at once */
	GQueue running, waiting;
	struct timer slice;
};

struct key_range range_of_port(const struct endport *endport)
{
	return endport ? RANGE_ONLY(endport->record.guid) : RANGE_NONE;
}

const struct endport *query_next_port(struct query *query, struct key_range *range)
{
	const struct state *state = query->request.sa->state;

	if (range->over)
		return NULL;

	const struct endport *endport = range->next == range->last
						? state_endport(state, range->next)
						: guid_tree_ceiling(state->endports, range->next);

	range_advance(range, endport ? endport->record.guid : range->last);
	if (!endport || !endport->port || !endport->record.lid)
		return NULL;
	return access_sees(query->request.requester, endport) ? endport : NULL;
}

void query_each_port_of(struct query *query, const struct endport *endport,
			void (*visit)(struct query *query, uint16_t lid, const struct port *port))
{
	const struct node *node = endport->port->node;
	unsigned last = node_is_switch(node) ? node->record.info.port_count : endport->port->number;
	uint16_t lid = query_lid_of(query, endport);

	for (unsigned number = endport->port->number; number <= last; number++) {
		query->work++;
		if (node->ports[number].info.state)
			visit(query, lid, &node->ports[number]);
	}
}

enum sa_status query_narrow_by_lid(struct query *query)
{
	const struct request *request = &query->request;
	unsigned lid = request->data[0] << 8 | request->data[1];

	if (request_has(request, COMPONENT_LID))
		query->outer = range_of_port(state_endport_by_lid(request->sa->state, lid));
	return SA_OK;
}

static bool matches(const struct query *query, const uint8_t *wire, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if ((wire[i] ^ query->request.data[i]) & query->compared_bits[i])
			return false;
	return true;
}

bool query_offer(struct query *query, const void *record)
{
	const struct wire_layout *layout = query->request.type->layout;
	uint8_t wire[SA_DATA_SIZE] = { 0 };

	query->work++;
	wire_encode(layout, record, wire);
	if (!query->matches_all && !matches(query, wire, layout->wire_size))
		return false;
	g_byte_array_append(query->message, wire, reply_stride(layout));
	query->found++;
	return true;
}

static bool step(struct query *query)
{
	const struct record_type *type = query->request.type;

	query->work++;
	if (type->offer_next)
		return type->offer_next(query);

	const struct endport *endport = query_next_port(query, &query->outer);

	if (endport)
		type->offer_port(query, endport);
	return !query->outer.over;
}

static bool wants_table(const struct request *request)
{
	return request->header.mad.method != METHOD_GET;
}

static void answer(struct query *query)
{
	const struct request *request = &query->request;

	if (!query->found && query->ask_again) {
		counter_add(request->sa->runtime, &sa_queries_deferred, 1);
	} else if (wants_table(request)) {
		client_charge(request, MAX(query->message->len, MAD_SIZE));
		reply_records(request, query->message);
	} else if (query->found == 1) {
		reply_records(request, query->message);
	} else {
		reply_status(request, query->found ? SA_TOO_MANY_RECORDS : SA_NO_RECORDS);
	}
}

/* Returns whether the query is over. */
static bool advance(struct query *query)
{
	const struct request *request = &query->request;
	unsigned enough = wants_table(request) ? UINT_MAX : 2;

	for (unsigned until = query->work + WORK_AT_ONCE; query->work < until;)
		if (!step(query) || query->found >= enough) {
			answer(query);
			return true;
		}
	if (query->message->len <= MAX_TABLE_MB << 20 && query->work <= MAX_WORK)
		return false;
	/* It took as much work as the largest table, though nothing is sent. */
	if (wants_table(request))
		client_charge(request, MAX_TABLE_MB << 20);
	reply_status(request, request_refuse(request, SA_NO_RESOURCES,
					     "a query of %s is past the limit of %d MB or %d "
					     "candidates, and needs narrowing",
					     request->type->layout->name, MAX_TABLE_MB, MAX_WORK));
	return true;
}

static void query_free(void *item)
{
	struct query *query = item;

	g_byte_array_unref(query->message);
	g_free(query);
}

static unsigned count_from_same_port(const GQueue *queue, const struct query *query, bool *repeats)
{
	unsigned count = 0;

	for (const GList *at = queue->head; at; at = at->next) {
		const struct query *other = at->data;

		if (other->requester_guid != query->requester_guid)
			continue;
		count++;
		*repeats |= other->request.header.mad.tid == query->request.header.mad.tid;
	}
	return count;
}

static void shed_overdue(struct queries *queries)
{
	struct runtime *runtime = queries->sa->runtime;
	const struct query *oldest;

	while ((oldest = g_queue_peek_head(&queries->waiting)) &&
	       runtime_now_us(runtime) > oldest->queued_us + MAX_WAIT_US) {
		counter_add(runtime, &sa_queries_shed, 1);
		query_free(g_queue_pop_head(&queries->waiting));
	}
}

static void start_waiting(struct queries *queries)
{
	bool repeats = false;

	for (GList *at = queries->waiting.head, *next; at; at = next) {
		next = at->next;
		if (queries->running.length == MAX_RUNNING)
			return;
		if (count_from_same_port(&queries->running, at->data, &repeats))
			continue;
		g_queue_unlink(&queries->waiting, at);
		g_queue_push_tail_link(&queries->running, at);
	}
}

static bool advance_by_slice(struct query *query)
{
	const struct runtime *runtime = query->request.sa->runtime;
	uint64_t until_us = runtime_now_us(runtime) + SLICE_US;
	unsigned until = query->work + WORK_PER_SLICE;

	do {
		if (advance(query))
			return true;
	} while (query->work < until && runtime_now_us(runtime) < until_us);
	return false;
}

static void run_slice(void *context)
{
	struct queries *queries = context;

	start_waiting(queries);
	shed_overdue(queries);

	struct query *query = g_queue_pop_head(&queries->running);

	query->request.requester = state_endport_by_gid(queries->sa->state, query->requester_guid);
	if (!query->request.requester || !client_may_ask(&query->request) ||
	    advance_by_slice(query))
		query_free(query);
	else
		g_queue_push_tail(&queries->running, query);
	if (!queries_are_none(queries))
		timer_start(&queries->slice, 0);
}

static void continue_later(struct queries *queries, struct query *query)
{
	struct runtime *runtime = queries->sa->runtime;
	bool repeats = false;

	count_from_same_port(&queries->running, query, &repeats);
	if (count_from_same_port(&queries->waiting, query, &repeats) == MAX_WAITING_PER_PORT ||
	    repeats || queries->waiting.length == MAX_WAITING) {
		counter_add(runtime, &sa_queries_shed, 1);
		return;
	}
	counter_add(runtime, &sa_queries_sliced, 1);
	query->queued_us = runtime_now_us(runtime);
	g_queue_push_tail(&queries->waiting, g_memdup2(query, sizeof *query));
	queries->scratch = g_byte_array_new(); /* the copy keeps the old one */
	timer_start_within(&queries->slice, 0);
}

void queries_serve(struct queries *queries, const struct request *request)
{
	struct query query = { *request, RANGE_ALL, RANGE_ALL,
			       .requester_guid = request->requester->record.guid,
			       .message = g_byte_array_set_size(queries->scratch, REPLY_PREAMBLE) };
	enum sa_status status = request->type->prepare ? request->type->prepare(&query) : SA_OK;
	/* Preparing may have restated the request. */
	const struct record_type *type = query.request.type;
	uint64_t compared = query.request.header.components & ~type->own_components;

	if (status != SA_OK) {
		reply_status(request, status);
		return;
	}
	query.matches_all = !compared;
	if (compared)
		wire_mask(type->layout, compared, query.compared_bits);
	if (type->is_large || !advance(&query))
		continue_later(queries, &query);
	if (queries->scratch->len > MAX_SCRATCH_BYTES) {
		g_byte_array_unref(queries->scratch);
		queries->scratch = g_byte_array_new();
	}
}

struct queries *queries_new(struct sa *sa)
{
	struct queries *queries = g_new0(struct queries, 1);

	queries->sa = sa;
	queries->scratch = g_byte_array_new();
	timer_init(&queries->slice, sa->runtime, run_slice, queries);
	return queries;
}

void queries_free(struct queries *queries)
{
	queries_discard(queries);
	g_byte_array_unref(queries->scratch);
	g_free(queries);
}

bool queries_are_none(const struct queries *queries)
{
	return !queries->running.length && !queries->waiting.length;
}

void queries_discard(struct queries *queries)
{
	timer_stop(&queries->slice);
	g_queue_clear_full(&queries->running, query_free);
	g_queue_clear_full(&queries->waiting, query_free);
}
