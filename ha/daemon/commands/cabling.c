#include "ha/daemon/commands/cabling.h"

#include "ha/daemon/commands/commands.h"
#include "ha/daemon/json_values.h"
#include "replication/iterator.h"
#include "sm/base/timer.h"
#include "sm/model/baseline.h"
#include "sm/plan/cabling.h"
#include "sm/plan/tiers.h"

struct review {
	struct job job;
	struct cabling_queue *queue; /* NULL once that is gone */
	struct state *copy;
	struct config names; /* nothing but node_names */
	GString *rows;
};

struct cabling_queue {
	struct daemon *daemon;
	GQueue clients;
	struct timer slice;
	struct iterator iterator;
	struct state *copy;
	struct review *review;
};

/* On the worker */

static void add_row(struct review *review, const char *kind, const struct port *port,
		    const struct port *far, const char *text)
{
	json_t *row = json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:s}", "kind", kind, "from",
				node_name(&review->names, port->node).text, "from_port",
				port->number ? json_integer(port->number) : json_null(),
				"from_guid", guid_json(port->node->record.guid), "to",
				far ? json_string(node_name(&review->names, far->node).text)
				    : json_null(),
				"to_port", far ? json_integer(far->number) : json_null(), "to_guid",
				guid_json(far ? far->node->record.guid : 0), "text", text);

	json_append_row(review->rows, row);
}

static void compare_cable(struct review *review, const struct port *port)
{
	const struct state *state = review->copy;
	const struct baseline_link_record *near = baseline_link(state, port_id_of(port));
	const struct baseline_link_record *far = baseline_link(state, port_id_of(port->far));
	const struct baseline_link_record *link = near ? near : far;

	if (near != far) {
		g_autofree char *text =
			g_strdup_printf("the %s has %s", link->planned ? "plan" : "baseline",
					baseline_link_name(&review->names, state, link).text);

		add_row(review, "moved", port, port->far, text);
	} else if (baseline_has_plan(state) && !(link && link->planned)) {
		add_row(review, "unplanned", port, port->far, "it is not in the plan");
	}
}

static void compare_with_baseline(struct review *review)
{
	const struct state *state = review->copy;

	EACH_NODE(node, state)
		EACH_PORT(port, node)
			if (link_belongs_in_baseline(port))
				compare_cable(review, port);
	EACH_VALUE(const struct baseline_link_record, link, state->baseline.links) {
		const struct port *near = state_port(state, link->node_guid, link->number);
		const struct port *far = state_port(state, link->far_guid, link->far_number);

		if (link->planned && near && far && !near->far && !far->far)
			add_row(review, "missing", near, far, "it is in the plan, and has no link");
	}
}

static void judge(struct job *job)
{
	struct review *review = (struct review *)job;
	g_autoptr(GArray) oddities =
		cabling_oddities(&review->names, review->copy, tiers_assign(review->copy));

	review->rows = g_string_new("[");
	compare_with_baseline(review);
	for (unsigned i = 0; i < oddities->len; i++) {
		const struct oddity *oddity = &g_array_index(oddities, struct oddity, i);
		g_autofree char *text = oddity_text(&review->names, oddity);

		if (oddity->kind >= ODD_SELF_CABLE && oddity->kind <= ODD_HIGH_HOST)
			add_row(review, oddity_kind_name(oddity->kind), oddity->port,
				oddity->port->far, text);
	}
	g_string_append_c(review->rows, ']');
	g_clear_pointer(&review->copy, state_free);
}

/* On the main thread */

static void finish(struct job *job)
{
	g_autofree struct review *review = (struct review *)job;
	struct cabling_queue *queue = review->queue;

	g_hash_table_unref(review->names.node_names);
	if (!queue) {
		g_string_free(review->rows, TRUE);
		return;
	}
	queue->review = NULL;
	control_reply_text(g_queue_pop_head(&queue->clients), review->rows);
	if (queue->clients.length)
		timer_start(&queue->slice, 0);
}

static void copy_record(void *copy, const struct change *change)
{
	/* What has changed between the slices may not fit, and is left out. */
	if (state_apply(copy, change) < 0)
		return;
}

static bool is_cabling(enum record_kind kind)
{
	return kind == RECORD_NODE || kind == RECORD_LINK || kind == RECORD_BASELINE_NODE ||
	       kind == RECORD_BASELINE_LINK;
}

static void copy_more(void *context)
{
	struct cabling_queue *queue = context;
	const struct daemon *daemon = queue->daemon;

	if (!queue->copy) {
		queue->copy = state_new();
		queue->iterator = (struct iterator){ 0 };
	}
	while (!iterator_is_done(&queue->iterator) && !is_cabling(queue->iterator.kind))
		iterator_skip_kind(&queue->iterator);
	if (!iterator_is_done(&queue->iterator)) {
		iterator_step(&queue->iterator, twin_state(daemon->twin),
			      &(struct change_sink){ copy_record, queue->copy });
		timer_start(&queue->slice, 0);
		return;
	}
	queue->review = g_new0(struct review, 1);
	queue->review->job = (struct job){ judge, finish };
	queue->review->queue = queue;
	queue->review->copy = g_steal_pointer(&queue->copy);
	/* A reload makes a new table, and leaves this one as it is. */
	queue->review->names.node_names = g_hash_table_ref(daemon->config->node_names);
	runtime_start_job(daemon->runtime, &queue->review->job);
}

void command_cabling(struct daemon *daemon, struct control_client *client,
		     G_GNUC_UNUSED const json_t *request)
{
	struct cabling_queue *queue = daemon->cabling_queue;

	g_queue_push_tail(&queue->clients, client);
	if (!queue->review)
		timer_start_within(&queue->slice, 0);
}

struct cabling_queue *cabling_queue_new(struct daemon *daemon)
{
	struct cabling_queue *queue = g_new0(struct cabling_queue, 1);

	queue->daemon = daemon;
	timer_init(&queue->slice, daemon->runtime, copy_more, queue);
	return queue;
}

void cabling_queue_free(struct cabling_queue *queue)
{
	while (queue->clients.length)
		control_refuse(g_queue_pop_head(&queue->clients), "twinsm is stopping");
	if (queue->review)
		queue->review->queue = NULL;
	g_clear_pointer(&queue->copy, state_free);
	timer_stop(&queue->slice);
	g_free(queue);
}
