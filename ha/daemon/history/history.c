#include "ha/daemon/history/history.h"

#include "ha/daemon/json_values.h"
#include "sm/base/counter.h"
#include "sm/base/timer.h"

#include <string.h>

LOG_EVENT(history_unwritable, LEVEL_WARNING, 1);
COUNTER(history_failures, "Times that the history's file could not be written or read.");
COUNTER(history_lines_dropped, "Lines that the history lost while its disk failed or hung.");

#define GATHER_US (50 * US_PER_MS)
#define RETRY_US (2 * US_PER_S)
#define HUNG_US (10 * US_PER_S)

enum {
	MAX_WAITING_LINES = 1 << 16,
	MAX_WAITING_TASKS = 64,
};

struct task {
	struct job job;
	struct history *history;
	json_t *lines, *given;
	struct history_access access;
	history_answer *answered; /* NULL if nobody waits */
	void *context;
};

struct history {
	struct runtime *runtime;
	char *path;
	json_int_t run, serial;
	enum {
		HISTORY_NEW,
		HISTORY_STARTED,
		HISTORY_CLOSED,
	} state;

	json_t *waiting;
	GQueue tasks;
	struct task *running;
	struct timer next, hung; /* a task that runs without `hung` has outlasted it */
	bool is_failing;
};

static void work(struct job *job)
{
	struct task *task = (struct task *)job;

	history_file_access(&task->access);
	if (!task->access.failure)
		json_array_clear(task->lines);
}

static void task_free(struct task *task)
{
	json_decref(task->lines);
	json_decref(task->given);
	json_decref(task->access.answer);
	if (task->access.rows)
		g_string_free(task->access.rows, TRUE);
	g_free(task->access.failure);
	g_free(task);
}

static void fail(struct task *task, const char *failure)
{
	history_answer *answered = task->answered;

	task->answered = NULL;
	if (answered)
		answered(task->context, NULL, NULL, failure);
}

static void fail_all(struct history *history, const char *failure)
{
	if (history->running)
		fail(history->running, failure);
	for (struct task *task; (task = g_queue_pop_head(&history->tasks));) {
		fail(task, failure);
		task_free(task);
	}
}

static void on_hung(void *history)
{
	fail_all(history, "the disk under state_dir does not answer");
}

static void schedule(struct history *history)
{
	if (history->state != HISTORY_STARTED || history->running)
		return;
	if (history->tasks.length)
		timer_start(&history->next, 0);
	else if (json_array_size(history->waiting))
		timer_start_within(&history->next, history->is_failing ? RETRY_US : GATHER_US);
}

/* The newest are dropped, since the first lines of a trouble say the most. */
static void put_back(struct history *history, json_t *lines)
{
	json_array_extend(lines, history->waiting);
	json_decref(history->waiting);
	history->waiting = lines;
	while (json_array_size(lines) > MAX_WAITING_LINES) {
		json_array_remove(lines, json_array_size(lines) - 1);
		counter_add(history->runtime, &history_lines_dropped, 1);
	}
}

static void start_next(void *context);

static void finish(struct job *job)
{
	struct task *task = (struct task *)job;
	struct history *history = task->history;
	struct history_access *access = &task->access;
	bool was_last = history->state == HISTORY_CLOSED && access->failure;

	history->running = NULL;
	timer_stop(&history->hung);
	if (access->failure) {
		counter_add(history->runtime, &history_failures, 1);
		put_back(history, g_steal_pointer(&task->lines));
		if (!history->is_failing)
			log_emit(history->runtime, &history_unwritable, "%s", access->failure);
	}
	history->is_failing = access->failure;
	if (!access->answer && !access->rows)
		fail(task, access->failure);
	else if (task->answered)
		task->answered(task->context, access->answer, g_steal_pointer(&access->rows), NULL);
	task_free(task);
	if (history->state == HISTORY_CLOSED && !was_last && json_array_size(history->waiting))
		start_next(history);
	schedule(history);
}

static void start_next(void *context)
{
	struct history *history = context;
	struct task *task =
		history->tasks.length ? g_queue_pop_head(&history->tasks) : g_new0(struct task, 1);

	task->job = (struct job){ work, finish };
	task->history = history;
	task->access.path = history->path;
	task->access.max_lines = HISTORY_MAX_LINES;
	task->access.given = task->given;
	task->access.lines = task->lines = history->waiting;
	history->waiting = json_array();
	history->running = task;
	timer_start(&history->hung, HUNG_US);
	runtime_start_job(history->runtime, &task->job);
}

/* A worker frees what it has written, so it must share no value with the main thread. */
void history_add_copy(struct history *history, const json_t *line)
{
	if (json_array_size(history->waiting) < MAX_WAITING_LINES)
		json_array_append_new(history->waiting, json_deep_copy(line));
	else
		counter_add(history->runtime, &history_lines_dropped, 1);
	schedule(history);
}

json_t *history_add(struct history *history, uint64_t head_guid, const struct log_line *line)
{
	const char *end;

	/* Cut between characters. */
	g_utf8_validate_len(line->text, MIN(strlen(line->text), HISTORY_TEXT_MAX), &end);

	json_t *stamped =
		json_pack("[I, I, I, o, s, s, s%]", history->run, ++history->serial,
			  (json_int_t)g_get_real_time(), guid_json(head_guid),
			  log_level_name(line->level), line->event, line->text, end - line->text);

	history_add_copy(history, stamped);
	return stamped;
}

void history_ask(struct history *history, enum history_question question, json_t *given,
		 history_answer *answered, void *context)
{
	struct task *task = g_new(struct task, 1);

	*task = (struct task){ .given = given,
			       .access.question = question,
			       .answered = answered,
			       .context = context };
	if (history->state != HISTORY_STARTED || history->tasks.length >= MAX_WAITING_TASKS) {
		fail(task, "the history is busy; try again");
		task_free(task);
		return;
	}
	g_queue_push_tail(&history->tasks, task);
	if (history->running && !timer_is_running(&history->hung))
		on_hung(history);
	schedule(history);
}

struct history *history_new(struct runtime *runtime, const char *state_dir)
{
	struct history *history = g_new(struct history, 1);

	*history = (struct history){ runtime, g_build_filename(state_dir, HISTORY_FILE, NULL),
				     (json_int_t)(runtime_random64(runtime) >> 1),
				     .waiting = json_array() };
	timer_init(&history->next, runtime, start_next, history);
	timer_init(&history->hung, runtime, on_hung, history);
	return history;
}

void history_start(struct history *history)
{
	history->state = HISTORY_STARTED;
	schedule(history);
}

void history_close(struct history *history)
{
	bool was_started = history->state == HISTORY_STARTED;

	history->state = HISTORY_CLOSED;
	timer_stop(&history->next);
	fail_all(history, "twinsm is stopping");
	if (was_started && !history->running)
		start_next(history);
}

void history_free(struct history *history)
{
	json_decref(history->waiting);
	g_free(history->path);
	g_free(history);
}
