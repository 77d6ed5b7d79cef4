#include "tests/unit/fake_platform.h"

#include "sm/base/log.h"
#include "sm/base/timer.h"

#include <string.h>

static uint64_t now_us(void *context)
{
	return ((struct fake_platform *)context)->now_us;
}

static void send_mad(void *context, const struct mad_packet *packet)
{
	struct fake_platform *fake = context;
	struct mad_packet *copy = g_malloc(sizeof *copy + packet->length);

	fake->now_us += fake->stall_us;
	*copy = *packet;
	copy->bytes = memcpy(copy + 1, packet->bytes, packet->length);
	g_ptr_array_add(fake->sent, copy);
}

static void start_job(void *context, struct job *job)
{
	g_queue_push_tail(&((struct fake_platform *)context)->jobs, job);
}

static void write_log(void *context, const struct log_line *line)
{
	struct fake_platform *fake = context;

	g_string_append_printf(fake->log, "%s: %s\n", line->event, line->text);
}

struct fake_platform *fake_platform_new(void)
{
	struct fake_platform *fake = g_new0(struct fake_platform, 1);
	struct platform platform = { fake, now_us, send_mad, start_job, .write_log = write_log };

	fake->now_us = US_PER_S;
	fake->sent = g_ptr_array_new_with_free_func(g_free);
	fake->log = g_string_new(NULL);
	fake->runtime = runtime_new(&platform, 1);
	return fake;
}

static void run_jobs(struct fake_platform *fake)
{
	struct job *job;

	while ((job = g_queue_pop_head(&fake->jobs))) {
		job->work(job);
		job->finish(job);
	}
}

void fake_platform_free(struct fake_platform *fake)
{
	run_jobs(fake);
	runtime_free(fake->runtime);
	g_ptr_array_unref(fake->sent);
	g_string_free(fake->log, TRUE);
	g_free(fake);
}

void fake_platform_run(struct fake_platform *fake, uint64_t duration_us)
{
	uint64_t end_us = fake->now_us + duration_us;

	for (run_jobs(fake); timers_next_us(fake->runtime) <= end_us; run_jobs(fake)) {
		fake->now_us = MAX(fake->now_us, timers_next_us(fake->runtime));
		timers_run(fake->runtime);
	}
	fake->now_us = MAX(fake->now_us, end_us);
}
