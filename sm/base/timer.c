#include "sm/base/timer.h"

#include <assert.h>

struct timer_queue {
	GSequence *by_deadline;
	uint64_t last_ticket; /* orders timers with equal deadlines, so that runs repeat */
	uint64_t read_us;     /* the clock, when a timer was last started */
};

struct timer_queue *timer_queue_new(void)
{
	struct timer_queue *queue = g_new0(struct timer_queue, 1);

	queue->by_deadline = g_sequence_new(NULL);
	return queue;
}

void timer_queue_free(struct timer_queue *queue)
{
	assert(g_sequence_is_empty(queue->by_deadline));
	g_sequence_free(queue->by_deadline);
	g_free(queue);
}

static int compare_deadlines(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct timer *left = a, *right = b;

	if (left->due_us != right->due_us)
		return left->due_us < right->due_us ? -1 : 1;
	return (left->ticket > right->ticket) - (left->ticket < right->ticket);
}

void timer_init(struct timer *timer, struct runtime *runtime, void (*fire)(void *context),
		void *context)
{
	*timer = (struct timer){ .runtime = runtime, .fire = fire, .context = context };
}

void timer_start(struct timer *timer, uint64_t delay_us)
{
	struct timer_queue *queue = timer->runtime->timers;

	timer_stop(timer);
	queue->read_us = runtime_now_us(timer->runtime);
	timer->due_us = queue->read_us + delay_us;
	timer->ticket = ++queue->last_ticket;
	timer->place = g_sequence_insert_sorted(queue->by_deadline, timer, compare_deadlines, NULL);
}

void timer_start_within(struct timer *timer, uint64_t delay_us)
{
	/* It is called for each MAD, and mostly need not read the clock. */
	if (timer->place && timer->due_us <= timer->runtime->timers->read_us + delay_us)
		return;
	if (!timer->place || runtime_now_us(timer->runtime) + delay_us < timer->due_us)
		timer_start(timer, delay_us);
}

void timer_stop(struct timer *timer)
{
	g_clear_pointer(&timer->place, g_sequence_remove);
}

static struct timer *earliest(const struct timer_queue *queue)
{
	GSequenceIter *first = g_sequence_get_begin_iter(queue->by_deadline);

	return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

uint64_t timers_next_us(const struct runtime *runtime)
{
	const struct timer *timer = earliest(runtime->timers);

	return timer ? timer->due_us : NEVER;
}

void timers_run(struct runtime *runtime)
{
	uint64_t now_us = runtime_now_us(runtime), last_ticket = runtime->timers->last_ticket;
	struct timer *timer;

	while ((timer = earliest(runtime->timers)) && timer->due_us <= now_us &&
	       timer->ticket <= last_ticket) {
		timer_stop(timer);
		timer->fire(timer->context);
	}
}
