#include "sm/base/barrier.h"

static bool may_pass(struct commit_barrier *barrier, uint64_t serial)
{
	return barrier->ha.try_commit(barrier->ha.context, serial) &&
	       barrier_may_send(barrier, SEND_REPLY);
}

void barrier_wait(struct commit_barrier *barrier, struct commit_wait *wait, uint64_t serial,
		  void (*committed)(void *context), void *context)
{
	if (g_queue_is_empty(&barrier->waits) && may_pass(barrier, serial)) {
		committed(context);
		return;
	}
	*wait = (struct commit_wait){ { .data = wait }, serial, committed, context };
	g_queue_push_tail_link(&barrier->waits, &wait->link);
}

void barrier_cancel(struct commit_barrier *barrier, struct commit_wait *wait)
{
	if (g_steal_pointer(&wait->link.data))
		g_queue_unlink(&barrier->waits, &wait->link);
}

void barrier_release(struct commit_barrier *barrier)
{
	struct commit_wait *wait;

	while ((wait = g_queue_peek_head(&barrier->waits)) && may_pass(barrier, wait->serial)) {
		barrier_cancel(barrier, wait);
		wait->committed(wait->context);
	}
}
