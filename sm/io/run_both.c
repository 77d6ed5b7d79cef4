#include "sm/io/run_both.h"

struct part {
	void (*work)(void *part);
	void *part;
};

static void *work_on_part(void *context)
{
	const struct part *part = context;

	part->work(part->part);
	return NULL;
}

void run_both_on_threads(void (*work)(void *part), void *first, void *second)
{
	struct part other = { work, second };
	GThread *thread = g_thread_try_new("twinsm-route", work_on_part, &other, NULL);

	work(first);
	if (thread)
		g_thread_join(thread);
	else
		work(second);
}
