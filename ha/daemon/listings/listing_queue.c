#include "ha/daemon/listings/listing_queue.h"

#include "sm/base/timer.h"

#define SLICE_US 1000

struct run {
	struct listing_request request;
	uint64_t owner;
	struct cursor *cursor; /* in place of the request's list and owners */
	GString *text;
};

struct listing_queue {
	struct daemon *daemon;
	GQueue runs;
	struct timer slice;
};

/* Returns whether there may be more. */
static bool add_next_owner(const struct daemon *daemon, struct run *run)
{
	json_auto_t *rows = json_array();

	if (!run->request.list(daemon, &run->owner, rows) || run->owner > run->request.last_owner)
		return false;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		if (run->text->len > 1)
			g_string_append_c(run->text, ',');
		json_append_text(run->text, json_array_get(rows, i));
	}
	return run->owner++ < run->request.last_owner;
}

static void free_run(struct run *run)
{
	if (run->cursor)
		run->cursor->free(run->cursor);
	g_free(run);
}

static void work(void *context)
{
	struct listing_queue *queue = context;
	const struct runtime *runtime = queue->daemon->runtime;
	uint64_t deadline_us = runtime_now_us(runtime) + SLICE_US;
	struct run *run = g_queue_pop_head(&queue->runs);
	bool more;

	do
		more = run->cursor ? run->cursor->next(run->cursor, queue->daemon, run->text)
				   : add_next_owner(queue->daemon, run);
	while (more && runtime_now_us(runtime) < deadline_us);

	if (more) {
		g_queue_push_tail(&queue->runs, run);
	} else {
		run->request.done(run->request.context,
				  run->cursor ? run->text : g_string_append_c(run->text, ']'));
		free_run(run);
	}
	if (queue->runs.length)
		timer_start(&queue->slice, 0);
}

static void add_run(struct listing_queue *queue, struct run run)
{
	g_queue_push_tail(&queue->runs, g_memdup2(&run, sizeof run));
	timer_start_within(&queue->slice, 0);
}

void listing_queue_add(struct listing_queue *queue, const struct listing_request *request)
{
	add_run(queue, (struct run){ *request, request->first_owner, NULL, g_string_new("[") });
}

void listing_queue_add_cursor(struct listing_queue *queue, struct cursor *cursor, GString *text,
			      void (*done)(void *context, GString *text), void *context)
{
	add_run(queue, (struct run){ { .done = done, .context = context }, 0, cursor, text });
}

struct listing_queue *listing_queue_new(struct daemon *daemon)
{
	struct listing_queue *queue = g_new0(struct listing_queue, 1);

	queue->daemon = daemon;
	timer_init(&queue->slice, daemon->runtime, work, queue);
	return queue;
}

void listing_queue_free(struct listing_queue *queue)
{
	for (struct run *run; (run = g_queue_pop_head(&queue->runs));) {
		run->request.done(run->request.context, NULL);
		g_string_free(run->text, TRUE);
		free_run(run);
	}
	timer_stop(&queue->slice);
	g_free(queue);
}
