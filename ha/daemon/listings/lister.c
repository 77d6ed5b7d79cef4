#include "ha/daemon/listings/lister.h"

#include "sm/base/timer.h"

#define SLICE_US 1000

struct run {
	struct listing_order order;
	uint64_t owner;
	GString *text;
};

struct lister {
	struct daemon *daemon;
	GQueue runs;
	struct timer slice;
};

/* Returns whether there may be more. */
static bool add_next_owner(const struct daemon *daemon, struct run *run)
{
	json_auto_t *rows = json_array();

	if (!run->order.list(daemon, &run->owner, rows) || run->owner > run->order.last_owner)
		return false;
	for (size_t i = 0; i < json_array_size(rows); i++) {
		if (run->text->len > 1)
			g_string_append_c(run->text, ',');
		json_append_text(run->text, json_array_get(rows, i));
	}
	return run->owner++ < run->order.last_owner;
}

static void work(void *context)
{
	struct lister *lister = context;
	const struct runtime *runtime = lister->daemon->runtime;
	uint64_t deadline_us = runtime_now_us(runtime) + SLICE_US;
	struct run *run = g_queue_pop_head(&lister->runs);
	bool more;

	do
		more = add_next_owner(lister->daemon, run);
	while (more && runtime_now_us(runtime) < deadline_us);

	if (more) {
		g_queue_push_tail(&lister->runs, run);
	} else {
		run->order.done(run->order.context, g_string_append_c(run->text, ']'));
		g_free(run);
	}
	if (lister->runs.length)
		timer_start(&lister->slice, 0);
}

void lister_start(struct lister *lister, const struct listing_order *order)
{
	struct run *run = g_new(struct run, 1);

	*run = (struct run){ *order, order->first_owner, g_string_new("[") };
	g_queue_push_tail(&lister->runs, run);
	timer_start_within(&lister->slice, 0);
}

struct lister *lister_new(struct daemon *daemon)
{
	struct lister *lister = g_new0(struct lister, 1);

	lister->daemon = daemon;
	timer_init(&lister->slice, daemon->runtime, work, lister);
	return lister;
}

void lister_free(struct lister *lister)
{
	for (struct run *run; (run = g_queue_pop_head(&lister->runs));) {
		run->order.done(run->order.context, NULL);
		g_string_free(run->text, TRUE);
		g_free(run);
	}
	timer_stop(&lister->slice);
	g_free(lister);
}
