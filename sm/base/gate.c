#include "sm/base/gate.h"

static bool may_pass(const struct gate *gate, uint64_t serial)
{
	return gate_is_committed(gate, serial) && gate_may_send(gate, SEND_REPLY);
}

void gate_wait(struct gate *gate, struct commit_wait *wait, uint64_t serial,
	       void (*committed)(void *context), void *context)
{
	if (g_queue_is_empty(&gate->waits) && may_pass(gate, serial)) {
		committed(context);
		return;
	}
	*wait = (struct commit_wait){ { .data = wait }, serial, committed, context };
	g_queue_push_tail_link(&gate->waits, &wait->link);
}

void gate_cancel(struct gate *gate, struct commit_wait *wait)
{
	if (g_steal_pointer(&wait->link.data))
		g_queue_unlink(&gate->waits, &wait->link);
}

void gate_release(struct gate *gate)
{
	struct commit_wait *wait;

	while ((wait = g_queue_peek_head(&gate->waits)) && may_pass(gate, wait->serial)) {
		gate_cancel(gate, wait);
		wait->committed(wait->context);
	}
}
