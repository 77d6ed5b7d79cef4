/* One-shot timers. A timer of no delay is how long work yields to input between its slices. */
#pragma once

#include "sm/base/runtime.h"

/* Embedded in its owner, which must stop it before going away. */
struct timer {
	struct runtime *runtime;
	void (*fire)(void *context);
	void *context;
	uint64_t due_us, ticket;
	GSequenceIter *place;
};

void timer_init(struct timer *timer, struct runtime *runtime, void (*fire)(void *context),
		void *context);
/* Replaces any earlier deadline. */
void timer_start(struct timer *timer, uint64_t delay_us);
/* Keeps the earlier of the running deadline and this one. */
void timer_start_within(struct timer *timer, uint64_t delay_us);
void timer_stop(struct timer *timer);

static inline bool timer_is_running(const struct timer *timer)
{
	return timer->place;
}

/* When the platform must call timers_run next, or NEVER. Any call to the core may change it. */
uint64_t timers_next_us(const struct runtime *runtime);
/* Fires the timers that were due on entry. Those that they start wait for the next call. */
void timers_run(struct runtime *runtime);

struct timer_queue *timer_queue_new(void);
void timer_queue_free(struct timer_queue *queue);
