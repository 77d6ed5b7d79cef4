#include "ha/daemon/listings/listing_queue.h"

#include "sm/base/timer.h"

#define SLICE_US 1000

struct run {
	struct cursor *cursor;
	GString *text;
	const char *ending;
	listing_done *done;
	void *context;
};

struct listing_queue {
	struct daemon *daemon;
	GQueue runs;
	struct timer slice;
};

static void free_run(struct run *run)
{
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
		more = run->cursor->next(run->cursor, queue->daemon, run->text);
	while (more && runtime_now_us(runtime) < deadline_us);

	if (more) {
		g_queue_push_tail(&queue->runs, run);
	} else {
		run->done(run->context, g_string_append(run->text, run->ending));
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

void listing_queue_add(struct listing_queue *queue, struct cursor *cursor, listing_done *done,
		       void *context)
{
	add_run(queue, (struct run){ cursor, g_string_new("["), "]", done, context });
}

void listing_queue_add_text(struct listing_queue *queue, struct cursor *cursor, GString *text,
			    listing_done *done, void *context)
{
	add_run(queue, (struct run){ cursor, text, "", done, context });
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
		run->done(run->context, NULL);
		g_string_free(run->text, TRUE);
		free_run(run);
	}
	timer_stop(&queue->slice);
	g_free(queue);
}
