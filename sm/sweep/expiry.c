#include "sm/sweep/expiry.h"

#include "sm/base/timer.h"
#include "sm/model/registry.h"

enum {
	PORTS_PER_STEP = 128
};

struct deadline {
	uint64_t guid, due_us;
	uint32_t generation;
};

struct expiry {
	struct subnet *subnet;
	GQueue deadlines; /* earliest first */
	struct timer timer;
};

static uint64_t grace_us(const struct expiry *expiry)
{
	return subnet_config(expiry->subnet)->reregister_grace_s * US_PER_S;
}

/* A group adopted from another master, or half made at a takeover, may never get a member. */
static void retire_empty_groups(struct state *state)
{
	EACH_GROUP(group, state)
		if (!group->full_members && !group->record.permanent && !group->record.retired)
			registry_retire_group(state, group);
}

static void expire(void *context)
{
	struct expiry *expiry = context;
	struct state *state = subnet_state(expiry->subnet);
	uint64_t now_us = runtime_now_us(subnet_runtime(expiry->subnet));

	for (unsigned i = 0; expiry->deadlines.length; i++) {
		const struct deadline *next = g_queue_peek_head(&expiry->deadlines);
		const struct endport *endport = state_endport(state, next->guid);

		if (next->due_us > now_us || i == PORTS_PER_STEP) {
			timer_start(&expiry->timer, MAX(next->due_us, now_us) - now_us);
			return;
		}
		if (endport && endport->record.generation == next->generation &&
		    !endport->record.needs_reregister)
			registry_drop_unrenewed(state, endport);
		g_free(g_queue_pop_head(&expiry->deadlines));
	}
	retire_empty_groups(state);
}

void expiry_start(struct expiry *expiry, const struct endport *endport)
{
	struct deadline deadline = { endport->record.guid,
				     runtime_now_us(subnet_runtime(expiry->subnet)) +
					     grace_us(expiry),
				     endport->record.generation };

	g_queue_push_tail(&expiry->deadlines, g_memdup2(&deadline, sizeof deadline));
	timer_start_within(&expiry->timer, grace_us(expiry));
}

struct expiry *expiry_new(struct subnet *subnet)
{
	struct expiry *expiry = g_new0(struct expiry, 1);

	expiry->subnet = subnet;
	timer_init(&expiry->timer, subnet_runtime(subnet), expire, expiry);
	timer_start(&expiry->timer, grace_us(expiry));
	EACH_ENDPORT(endport, subnet_state(subnet))
		if (endport->record.generation)
			expiry_start(expiry, endport);
	return expiry;
}

void expiry_free(struct expiry *expiry)
{
	timer_stop(&expiry->timer);
	g_queue_clear_full(&expiry->deadlines, g_free);
	g_free(expiry);
}
