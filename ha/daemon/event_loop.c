#include "ha/daemon/event_loop.h"

#include "sm/base/counter.h"
#include "sm/base/timer.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Unlike CLOCK_MONOTONIC it runs through a suspend, as the peer's lease does. */
#define LOOP_CLOCK CLOCK_BOOTTIME
#define NS_PER_US 1000
#define LONG_STEP_US 10000
#define MINUTE_US (60 * US_PER_S)
/* A disk that hangs can hold a worker for each kind of file. Routing and the watchdog need some. */
#define WORKERS "12"

COUNTER(long_steps, "Turns of the main loop that took over 10 ms.");

struct event_loop {
	uv_loop_t uv;
	struct runtime *runtime;
	uv_prepare_t prepare;
	/* libuv's own timers count whole milliseconds. */
	int timer_fd;
	uv_poll_t wakeup;
	uint64_t wakeup_at_us;

	int64_t longest_us, longest_this_minute_us, longest_last_minute_us;
	uint64_t minute_ends_us;
};

struct queued_job {
	uv_work_t work;
	struct job *job;
};

uint64_t event_loop_now_us(void)
{
	struct timespec now;

	clock_gettime(LOOP_CLOCK, &now);
	return now.tv_sec * US_PER_S + now.tv_nsec / NS_PER_US;
}

/* Setting the time also clears an expiry, so the descriptor is never read. */
static void set_wakeup(struct event_loop *loop, uint64_t at_us)
{
	struct itimerspec setting = { 0 };

	if (at_us != NEVER)
		setting.it_value = (struct timespec){ (time_t)(at_us / US_PER_S),
						      (long)(at_us % US_PER_S * NS_PER_US) };
	timerfd_settime(loop->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
	loop->wakeup_at_us = at_us;
}

static void on_wakeup(G_GNUC_UNUSED uv_poll_t *wakeup, G_GNUC_UNUSED int status,
		      G_GNUC_UNUSED int events)
{
}

/* libuv is about to wait for input, and must not wait past the next timer. */
static void before_waiting(uv_prepare_t *prepare)
{
	struct event_loop *loop = prepare->data;
	uint64_t now_us = event_loop_now_us(), due_us = timers_next_us(loop->runtime);

	if (due_us <= now_us)
		uv_stop(&loop->uv); /* it still takes the input that is there */
	/* Most deadlines are cancelled, and waking early once is cheaper than following each. */
	else if (due_us < loop->wakeup_at_us || loop->wakeup_at_us <= now_us)
		set_wakeup(loop, due_us);
}

/* A clock that stands still while the loop waits for input. */
static int64_t busy_clock_us(struct event_loop *loop)
{
	return (int64_t)(event_loop_now_us() - uv_metrics_idle_time(&loop->uv) / NS_PER_US);
}

static void note_step(struct event_loop *loop, int64_t step_us)
{
	uint64_t now_us = event_loop_now_us();

	if (now_us >= loop->minute_ends_us) {
		loop->longest_last_minute_us = loop->longest_this_minute_us;
		loop->longest_this_minute_us = 0;
		loop->minute_ends_us = now_us + MINUTE_US;
	}
	loop->longest_this_minute_us = MAX(loop->longest_this_minute_us, step_us);
	loop->longest_us = MAX(loop->longest_us, step_us);
	counter_add(loop->runtime, &long_steps, step_us > LONG_STEP_US);
}

void event_loop_run(struct event_loop *loop, struct runtime *runtime, struct loop_hooks hooks)
{
	loop->runtime = runtime;
	uv_prepare_start(&loop->prepare, before_waiting);
	while (!hooks.is_done(hooks.context)) {
		int64_t start_us = busy_clock_us(loop);

		uv_run(&loop->uv, UV_RUN_ONCE);
		if (timers_next_us(runtime) <= event_loop_now_us()) {
			hooks.poll_input(hooks.context);
			/* A heartbeat that came while we were held up must not count as silence. */
			if (busy_clock_us(loop) - start_us > LONG_STEP_US)
				uv_run(&loop->uv, UV_RUN_NOWAIT);
			timers_run(runtime);
		}
		note_step(loop, busy_clock_us(loop) - start_us);
	}
}

static void work_on_job(uv_work_t *work)
{
	struct job *job = ((struct queued_job *)work)->job;

	job->work(job);
}

static void finish_job(uv_work_t *work, G_GNUC_UNUSED int status)
{
	g_autofree struct queued_job *queued = (struct queued_job *)work;

	queued->job->finish(queued->job);
}

void event_loop_start_job(struct event_loop *loop, struct job *job)
{
	struct queued_job *queued = g_new(struct queued_job, 1);

	queued->job = job;
	uv_queue_work(&loop->uv, &queued->work, work_on_job, finish_job);
}

struct event_loop *event_loop_new(void)
{
	struct event_loop *loop = g_new0(struct event_loop, 1);
	int status = uv_loop_init(&loop->uv);

	g_setenv("UV_THREADPOOL_SIZE", WORKERS, FALSE);
	loop->timer_fd = timerfd_create(LOOP_CLOCK, TFD_NONBLOCK | TFD_CLOEXEC);
	if (status || loop->timer_fd < 0)
		g_error("cannot create the event loop: %s", g_strerror(status ? -status : errno));
	uv_loop_configure(&loop->uv, UV_METRICS_IDLE_TIME);
	uv_poll_init(&loop->uv, &loop->wakeup, loop->timer_fd);
	uv_poll_start(&loop->wakeup, UV_READABLE, on_wakeup);
	loop->wakeup_at_us = NEVER;
	uv_prepare_init(&loop->uv, &loop->prepare);
	loop->prepare.data = loop;
	return loop;
}

void event_loop_run_out(struct event_loop *loop)
{
	uv_close((uv_handle_t *)&loop->wakeup, NULL);
	uv_close((uv_handle_t *)&loop->prepare, NULL);
	uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void event_loop_free(struct event_loop *loop)
{
	uv_loop_close(&loop->uv);
	close(loop->timer_fd);
	g_free(loop);
}

uv_loop_t *event_loop_uv(struct event_loop *loop)
{
	return &loop->uv;
}

struct loop_figures event_loop_figures(const struct event_loop *loop)
{
	return (struct loop_figures){ loop->longest_us, MAX(loop->longest_this_minute_us,
							    loop->longest_last_minute_us) };
}
