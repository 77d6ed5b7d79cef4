#include "sm/base/backoff.h"
#include "sm/base/log.h"
#include "sm/fabric/agents.h"
#include "sm/model/names.h"
#include "sm/model/port_id.h"
#include "sm/program/port_task.h"

#include <errno.h>

LOG_EVENT(port_not_written, LEVEL_WARNING, 12);

/* Operations that share a row are done together. */
static const struct {
	unsigned ops;
	port_step *begin;
} rows[] = {
	{ PORT_OP_PKEYS, pkeys_begin },
	{ PORT_OP_CHECK_GUIDS, guid_check_begin },
	{ PORT_OP_GUIDS, guids_begin },
	{ PORT_OP_QOS, qos_begin },
	{ PORT_OP_CONFIGURE | PORT_OP_ACTIVATE, port_info_begin },
	{ PORT_OP_PKEY_EVENT, pkey_event_begin },
	{ PORT_OP_REWRITE, port_info_begin },
	{ PORT_OP_RETRAIN, port_info_begin },
};

enum {
	STARTS_PER_STEP = 1024
};

/* How long our own port fails to take its address or state before its agent counts as refusing. */
#define OWN_PORT_RETRY_US (2 * US_PER_S)
/* How long a refused optional write is tried again. It ends before stalled_sweep would name it. */
#define OPTIONAL_RETRY_US (30 * US_PER_S)

static void set_ops(struct port_task *task, unsigned ops)
{
	for (unsigned bit = 0; bit < PORT_OP_COUNT; bit++)
		task->writer->pending[bit] += (ops >> bit & 1) - (task->ops >> bit & 1);
	task->ops = ops;
}

static void free_task(void *value)
{
	struct port_task *task = value;

	barrier_cancel(subnet_barrier(task->writer->subnet), &task->wait);
	g_free(task->table);
	g_free(task);
}

static void stop_awaiting(struct port_task *task)
{
	if (task->awaited_in)
		g_steal_pointer(&task->awaited_in)->awaited--;
}

static void make_room(struct port_task *task)
{
	if (task->running_in)
		g_steal_pointer(&task->running_in)->running--;
	timer_start_within(&task->writer->start, 0);
}

static void stop_running(struct port_task *task)
{
	task->present = task->repeats = 0;
	g_clear_pointer(&task->table, g_free);
	stop_awaiting(task);
	make_room(task);
}

static void enqueue(struct port_task *task, GQueue *queue)
{
	if (task->queue)
		g_queue_unlink(task->queue, &task->link);
	task->queue = queue;
	g_queue_push_tail_link(queue, &task->link);
}

static bool awaits_far_end(const struct port *port)
{
	return port->far && port->info.state == PORT_ARMED && port->far->info.state < PORT_ARMED;
}

static void judge_own_adapter(const struct port_task *task)
{
	const struct subnet *subnet = task->writer->subnet;
	const struct port *own = task->failures ? subnet_own_port(subnet) : NULL;

	if (own && state_port_by_id(subnet_state(subnet), task->id) == own)
		agents_judge_own_adapter(subnet,
					 task->ops & (PORT_OP_CONFIGURE | PORT_OP_ACTIVATE) &&
						 !awaits_far_end(own) &&
						 runtime_now_us(subnet_runtime(subnet)) >
							 task->first_failed_us + OWN_PORT_RETRY_US);
}

static void discard(struct port_task *task)
{
	stop_running(task);
	set_ops(task, 0);
	judge_own_adapter(task);
	if (task->failures)
		g_queue_unlink(&task->writer->troubled, &task->trouble);
	g_hash_table_remove(task->writer->by_port, &task->id);
}

static void run(struct port_task *task, port_step *step)
{
	const struct port *port = state_port_by_id(subnet_state(task->writer->subnet), task->id);

	if (port_can_be_written(port))
		step(task, port);
	else
		discard(task);
}

static void begin_next_op(struct port_task *task)
{
	g_clear_pointer(&task->table, g_free);
	task->block = 0;
	task->was_refused = task->is_committed = task->has_sent_parameters = false;
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		task->present = task->ops & rows[i].ops;
		if (task->present) {
			run(task, rows[i].begin);
			return;
		}
	}
	if (task->refused &&
	    (!task->failures || runtime_now_us(subnet_runtime(task->writer->subnet)) <
					task->first_failed_us + OPTIONAL_RETRY_US)) {
		set_ops(task, task->refused);
		task->refused = 0;
		port_task_fail(task, NULL, NULL);
	} else {
		discard(task);
	}
}

void port_task_defer(struct port_task *task)
{
	task->refused |= task->present;
	port_task_done(task);
}

void port_task_done(struct port_task *task)
{
	set_ops(task, (task->ops & ~task->present) | task->repeats);
	task->repeats = 0;
	begin_next_op(task);
}

void port_task_fail(struct port_task *task, const struct port *port, const char *why)
{
	struct port_writer *writer = task->writer;

	if (why && !task->failures)
		log_emit(subnet_runtime(writer->subnet), &port_not_written, "%s %s; trying again",
			 port_name(subnet_config(writer->subnet), port).text, why);
	/* A port is not to keep a partition at the SA by keeping silent. */
	if (port && port->endport && task->ops & PORT_OP_PKEYS)
		pkeys_withdraw_unwanted(writer->subnet, port);
	/* A fault that has just appeared does not wait as long as one that has lasted. */
	if (!task->failures++) {
		task->first_failed_us = runtime_now_us(subnet_runtime(writer->subnet));
		task->trouble.data = task;
		g_queue_push_tail_link(&writer->troubled, &task->trouble);
		writer->retry_us = 0;
	}
	if (!writer->retry_us || !timer_is_running(&writer->retry))
		timer_start_within(&writer->retry, backoff_next_us(&writer->retry_us));
	set_ops(task, task->ops & ~PORT_OP_RETRAIN);
	judge_own_adapter(task);
	enqueue(task, &writer->failed);
	stop_running(task);
}

static void after_reply(struct port_task *task, const struct port *port)
{
	int error = task->reply->error;

	if (!error || error == -EPROTO)
		task->next(task, port);
	else
		port_task_fail(task, port, error == -ETIMEDOUT ? "does not answer" : NULL);
}

static void on_reply(void *context, const struct smp_result *result)
{
	struct port_task *task = context;

	task->reply = result;
	run(task, after_reply);
}

/* Nothing waits for it from now on, and another task starts in its place. */
static void on_late(void *task)
{
	stop_awaiting(task);
	make_room(task);
}

enum smp_priority port_task_priority(const struct port_task *task)
{
	return task->class == &task->writer->audit ? SMP_AUDIT : SMP_NORMAL;
}

void port_task_send(struct port_task *task, struct smp_request request, port_step *next)
{
	request.target.port = task->id;
	request.priority = port_task_priority(task);
	request.late = on_late;
	request.done = on_reply;
	request.context = task;
	task->next = next;
	subnet_send(task->writer->subnet, &request);
}

static void on_committed(void *context)
{
	struct port_task *task = context;

	run(task, task->next);
}

void port_task_commit(struct port_task *task, port_step *next)
{
	struct subnet *subnet = task->writer->subnet;

	task->next = next;
	barrier_wait(subnet_barrier(subnet), &task->wait, subnet_state(subnet)->serial,
		     on_committed, task);
}

/* Few enough run at once that a Set follows its Get closely, and enough to fill the window. */
static void start_class(struct port_writer *writer, struct task_class *class)
{
	unsigned most = 4 * subnet_config(writer->subnet)->max_wire_smps;

	for (unsigned i = 0; i < STARTS_PER_STEP && class->waiting.length && class->running < most;
	     i++) {
		struct port_task *task = g_queue_pop_head_link(&class->waiting)->data;

		task->queue = NULL;
		task->running_in = class;
		class->running++;
		begin_next_op(task);
	}
}

static void start_tasks(void *context)
{
	struct port_writer *writer = context;

	start_class(writer, &writer->normal);
	start_class(writer, &writer->audit);
	writer->events.progressed(writer->events.context);
}

static void schedule(struct port_task *task)
{
	enqueue(task, &task->class->waiting);
	timer_start_within(&task->writer->start, 0);
}

static void retry_failed(void *context)
{
	struct port_writer *writer = context;

	while (writer->failed.length)
		schedule(g_queue_peek_head(&writer->failed));
}

static struct port_task *task_of(const struct port_writer *writer, const struct port *port)
{
	struct port_id id = port_id_of(port);

	return g_hash_table_lookup(writer->by_port, &id);
}

void port_writer_retry(struct port_writer *writer, const struct port *port)
{
	struct port_task *task = task_of(writer, port);

	if (task && task->queue == &writer->failed)
		schedule(task);
}

static void await_in(struct port_task *task, struct task_class *class)
{
	stop_awaiting(task);
	task->awaited_in = class;
	class->awaited++;
}

void port_writer_request_at(struct port_writer *writer, const struct port *port, unsigned ops,
			    enum smp_priority priority)
{
	struct task_class *class = priority == SMP_AUDIT ? &writer->audit : &writer->normal;
	struct port_task *task = ops ? task_of(writer, port) : NULL;

	if (!ops)
		return;
	if (!task) {
		task = g_new(struct port_task, 1);
		*task = (struct port_task){ port_id_of(port), writer, .link.data = task,
					    .class = class };
		g_hash_table_insert(writer->by_port, &task->id, task);
		await_in(task, class);
		schedule(task);
	} else if (class == &writer->normal && task->class != class) {
		task->class = class;
		if (task->awaited_in)
			await_in(task, class);
		if (task->queue)
			schedule(task);
	} else if (task->queue == &writer->failed) {
		schedule(task);
	}
	task->repeats |= ops & task->present;
	set_ops(task, task->ops | ops);
}

/* After a takeover the queue holds every host, which may take seconds. */
static void request_pkeys_first(struct port_writer *writer, const struct port *port)
{
	port_writer_request(writer, port, PORT_OP_PKEYS);

	struct port_task *task = task_of(writer, port);

	if (task->queue) {
		g_queue_unlink(task->queue, &task->link);
		g_queue_push_head_link(task->queue, &task->link);
	}
}

void port_writer_request_pkeys(struct port_writer *writer, const struct port *port)
{
	if (far_switch(port))
		request_pkeys_first(writer, port->far);
	request_pkeys_first(writer, port);
}

struct port_writer *port_writer_new(struct subnet *subnet, const struct port_writer_events *events)
{
	struct port_writer *writer = g_new0(struct port_writer, 1);

	writer->subnet = subnet;
	writer->events = *events;
	writer->reregistration = reregistration_new(subnet_runtime(subnet), subnet_config(subnet),
						    subnet_state(subnet));
	writer->by_port = port_table_new(free_task);
	writer->optimized_trials = guid_table_new(g_free);
	writer->unarmed = port_set_new();
	writer->with_vl_tables = port_set_new();
	timer_init(&writer->start, subnet_runtime(subnet), start_tasks, writer);
	timer_init(&writer->retry, subnet_runtime(subnet), retry_failed, writer);
	return writer;
}

void port_writer_free(struct port_writer *writer)
{
	timer_stop(&writer->start);
	timer_stop(&writer->retry);
	g_hash_table_unref(writer->by_port);
	g_hash_table_unref(writer->optimized_trials);
	g_tree_unref(writer->unarmed);
	g_tree_unref(writer->with_vl_tables);
	reregistration_free(writer->reregistration);
	g_free(writer);
}

bool port_writer_has_settled(const struct port_writer *writer, enum smp_priority priority)
{
	return !writer->normal.awaited && (priority != SMP_AUDIT || !writer->audit.awaited);
}

unsigned port_writer_backlog(const struct port_writer *writer, enum smp_priority priority)
{
	return (priority == SMP_AUDIT ? writer->audit : writer->normal).waiting.length;
}

bool port_writer_has_pending(const struct port_writer *writer, enum port_op op)
{
	return writer->pending[g_bit_nth_lsf(op, -1)];
}

unsigned port_writer_pending_ops(const struct port_writer *writer, const struct port *port)
{
	const struct port_task *task = task_of(writer, port);

	return task ? task->ops : 0;
}

const struct port *port_writer_failing_port(const struct port_writer *writer, uint64_t before_us)
{
	const struct port_task *task = writer->troubled.head ? writer->troubled.head->data : NULL;
	const struct port *port = task && task->first_failed_us < before_us
					  ? state_port_by_id(subnet_state(writer->subnet), task->id)
					  : NULL;

	return port && awaits_far_end(port) ? port->far : port;
}

uint16_t port_writer_claimed_lid(const struct port_writer *writer)
{
	return writer->claimed_lid;
}
