#include "sm/base/backoff.h"
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/sweep/port_table.h"
#include "sm/sweep/port_task.h"

#include <errno.h>

LOG_EVENT(port_not_written, LEVEL_WARNING, 12);

/* Duties that share a row are done together. */
static const struct {
	unsigned duties;
	port_step *begin;
} rows[] = {
	{ DUTY_PKEYS, pkeys_begin },
	{ DUTY_CHECK_GUIDS, guid_check_begin },
	{ DUTY_GUIDS, guids_begin },
	{ DUTY_QOS, qos_begin },
	{ DUTY_CONFIGURE | DUTY_ACTIVATE, port_info_begin },
	{ DUTY_REFRESH, refresh_begin },
};

enum {
	STARTS_PER_STEP = 1024
};

static void set_duties(struct port_task *task, unsigned duties)
{
	for (unsigned bit = 0; bit < DUTY_COUNT; bit++)
		task->tasks->owed[bit] += (duties >> bit & 1) - (task->duties >> bit & 1);
	task->duties = duties;
}

static void free_task(void *value)
{
	struct port_task *task = value;

	gate_cancel(task->tasks->subnet->gate, &task->wait);
	g_free(task->memory);
	g_free(task);
}

static void stop_running(struct port_task *task)
{
	task->present = task->repeats = 0;
	task->tasks->running--;
	g_clear_pointer(&task->memory, g_free);
	timer_start_within(&task->tasks->start, 0);
}

static void discard(struct port_task *task)
{
	stop_running(task);
	set_duties(task, 0);
	if (task->failures)
		g_queue_unlink(&task->tasks->troubled, &task->trouble);
	g_hash_table_remove(task->tasks->by_port, &task->id);
}

static void run(struct port_task *task, port_step *step)
{
	const struct port *port = state_port_by_id(task->tasks->subnet->state, task->id);

	if (port_can_be_written(port))
		step(task, port);
	else
		discard(task);
}

static void begin_next_duty(struct port_task *task)
{
	g_clear_pointer(&task->memory, g_free);
	task->cursor = 0;
	task->flag = false;
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		task->present = task->duties & rows[i].duties;
		if (task->present) {
			run(task, rows[i].begin);
			return;
		}
	}
	discard(task);
}

void port_task_done(struct port_task *task)
{
	set_duties(task, (task->duties & ~task->present) | task->repeats);
	task->repeats = 0;
	begin_next_duty(task);
}

void port_task_fail(struct port_task *task, const struct port *port, const char *why)
{
	struct port_tasks *tasks = task->tasks;

	if (why && !task->failures)
		log_emit(tasks->subnet->runtime, &port_not_written, "%s %s; trying again",
			 port_name(tasks->subnet->config, port).text, why);
	/* A fault that has just appeared does not wait as long as one that has lasted. */
	if (!task->failures++) {
		task->first_failed_us = runtime_now_us(tasks->subnet->runtime);
		task->trouble.data = task;
		g_queue_push_tail_link(&tasks->troubled, &task->trouble);
		tasks->retry_us = 0;
	}
	if (!tasks->retry_us || !timer_is_running(&tasks->retry))
		timer_start_within(&tasks->retry, backoff_next_us(&tasks->retry_us));
	task->has_failed = true;
	g_queue_push_tail_link(&tasks->failed, &task->link);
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

void port_task_send(struct port_task *task, struct smp_request request, port_step *next)
{
	request.target.port = task->id;
	request.done = on_reply;
	request.context = task;
	task->next = next;
	smp_send(task->tasks->subnet->window, &request);
}

static void on_committed(void *context)
{
	struct port_task *task = context;

	run(task, task->next);
}

void port_task_commit(struct port_task *task, port_step *next)
{
	struct subnet *subnet = task->tasks->subnet;

	task->next = next;
	gate_wait(subnet->gate, &task->wait, subnet->state->serial, on_committed, task);
}

/* Few enough run at once that a Set follows its Get closely, and enough to fill the window. */
static void start_tasks(void *context)
{
	struct port_tasks *tasks = context;
	unsigned most = 4 * tasks->subnet->config->max_wire_smps;

	for (unsigned i = 0; i < STARTS_PER_STEP && tasks->waiting.length && tasks->running < most;
	     i++) {
		tasks->running++;
		begin_next_duty(g_queue_pop_head_link(&tasks->waiting)->data);
	}
	if (port_tasks_are_idle(tasks))
		tasks->events.idle(tasks->events.context);
}

static void requeue(struct port_tasks *tasks, struct port_task *task)
{
	task->has_failed = false;
	g_queue_unlink(&tasks->failed, &task->link);
	g_queue_push_tail_link(&tasks->waiting, &task->link);
	timer_start_within(&tasks->start, 0);
}

static void retry_failed(void *context)
{
	struct port_tasks *tasks = context;

	while (tasks->failed.length)
		requeue(tasks, g_queue_peek_head(&tasks->failed));
}

void port_tasks_request(struct port_tasks *tasks, const struct port *port, unsigned duties)
{
	struct port_id id = port_id_of(port);
	struct port_task *task = g_hash_table_lookup(tasks->by_port, &id);

	if (!duties)
		return;
	if (!task) {
		task = g_new(struct port_task, 1);
		*task = (struct port_task){ .id = id, .tasks = tasks, .link.data = task };
		g_hash_table_insert(tasks->by_port, &task->id, task);
		g_queue_push_tail_link(&tasks->waiting, &task->link);
		if (!timer_is_running(&tasks->start))
			timer_start(&tasks->start, 0);
	} else if (task->has_failed) {
		requeue(tasks, task);
	}
	task->repeats |= duties & task->present;
	set_duties(task, task->duties | duties);
}

struct port_tasks *port_tasks_new(struct subnet *subnet, const struct port_task_events *events)
{
	struct port_tasks *tasks = g_new0(struct port_tasks, 1);

	tasks->subnet = subnet;
	tasks->events = *events;
	tasks->by_port = port_table_new(free_task);
	timer_init(&tasks->start, subnet->runtime, start_tasks, tasks);
	timer_init(&tasks->retry, subnet->runtime, retry_failed, tasks);
	return tasks;
}

void port_tasks_free(struct port_tasks *tasks)
{
	timer_stop(&tasks->start);
	timer_stop(&tasks->retry);
	g_hash_table_unref(tasks->by_port);
	g_free(tasks);
}

bool port_tasks_are_idle(const struct port_tasks *tasks)
{
	return g_hash_table_size(tasks->by_port) == tasks->troubled.length;
}

bool port_tasks_owe(const struct port_tasks *tasks, enum port_duty duty)
{
	return tasks->owed[g_bit_nth_lsf(duty, -1)];
}

unsigned port_tasks_duties(const struct port_tasks *tasks, const struct port *port)
{
	struct port_id id = port_id_of(port);
	const struct port_task *task = g_hash_table_lookup(tasks->by_port, &id);

	return task ? task->duties : 0;
}

const struct port *port_tasks_failing_port(const struct port_tasks *tasks, uint64_t before_us)
{
	const struct port_task *task = tasks->troubled.head ? tasks->troubled.head->data : NULL;

	if (!task || task->first_failed_us >= before_us)
		return NULL;
	return state_port_by_id(tasks->subnet->state, task->id);
}

uint16_t port_tasks_claimed_lid(const struct port_tasks *tasks)
{
	return tasks->claimed_lid;
}
