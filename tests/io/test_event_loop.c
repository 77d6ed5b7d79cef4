#include "sm/base/timer.h"
#include "tests/io/world.h"

#include <unistd.h>

static struct world *world;
static struct timer timer;
static GString *trace;
static int pipe_ends[2];
static uv_poll_t reader;
static uv_idle_t idler;

static void poll_input(G_GNUC_UNUSED void *context)
{
	g_string_append_c(trace, 'p');
}

static bool is_done(void *length)
{
	return trace->len >= *(size_t *)length;
}

/* Letters stand for: i, input; p, polling for input; t, a timer; j, a job. */
static void expect_trace(const char *expected)
{
	size_t length = strlen(expected);

	event_loop_run(world->loop, world->runtime,
		       (struct loop_hooks){ &length, poll_input, is_done });
	assert_string_equal(trace->str, expected);
}

static void send_input(void)
{
	assert_int_equal(write(pipe_ends[1], "i", 1), 1);
}

static void on_input(G_GNUC_UNUSED uv_poll_t *handle, G_GNUC_UNUSED int status,
		     G_GNUC_UNUSED int events)
{
	char letter;

	assert_int_equal(read(pipe_ends[0], &letter, 1), 1);
	g_string_append_c(trace, letter);
}

static void on_timer(void *repeats)
{
	g_string_append_c(trace, 't');
	if (repeats) {
		send_input();
		timer_start(&timer, 0);
	}
}

static int set_up(G_GNUC_UNUSED void **fixture)
{
	world = world_new();
	trace = g_string_new(NULL);
	timer_init(&timer, world->runtime, on_timer, NULL);
	uv_idle_init(world->uv, &idler);
	return pipe(pipe_ends) || uv_poll_init(world->uv, &reader, pipe_ends[0]) ||
	       uv_poll_start(&reader, UV_READABLE, on_input);
}

static void close_handles(void)
{
	if (uv_is_closing((uv_handle_t *)&reader))
		return;
	uv_close((uv_handle_t *)&reader, NULL);
	uv_close((uv_handle_t *)&idler, NULL);
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	timer_stop(&timer);
	close_handles();
	world_free(world);
	g_string_free(trace, TRUE);
	return close(pipe_ends[0]) || close(pipe_ends[1]);
}

TEST(input_goes_before_timers_and_between_slices)
{
	timer.context = &timer;
	timer_start(&timer, 0);
	send_input();
	expect_trace("iptiptipt");
}

static void start_timer_when_idle(uv_idle_t *handle)
{
	uv_idle_stop(handle);
	timer_start(&timer, 300);
}

TEST(a_timer_started_just_before_the_wait_ends_it)
{
	uv_idle_start(&idler, start_timer_when_idle);
	expect_trace("pt");
}

static void stall(G_GNUC_UNUSED void *context)
{
	send_input();
	g_usleep(20 * US_PER_MS);
}

TEST(input_that_came_during_a_stall_goes_first)
{
	size_t length = 1;

	timer_start(&timer, 0);
	event_loop_run(world->loop, world->runtime, (struct loop_hooks){ &length, stall, is_done });
	assert_string_equal(trace->str, "it");
	assert_true(event_loop_figures(world->loop).longest_recent_step_us >= 20 * US_PER_MS);
	assert_true(world_count(world, "long_steps"));
}

static GThread *worker;

static void work(G_GNUC_UNUSED struct job *job)
{
	worker = g_thread_self();
}

static void finish(G_GNUC_UNUSED struct job *job)
{
	assert_true(worker && worker != g_thread_self());
	g_string_append_c(trace, 'j');
}

TEST(jobs_run_elsewhere_and_finish_even_at_exit)
{
	struct job job = { work, finish };

	runtime_start_job(world->runtime, &job);
	expect_trace("j");
	runtime_start_job(world->runtime, &job);
	close_handles();
	world_run_out(world);
	assert_string_equal(trace->str, "jj");
}

static GMutex disk;

static void wait_for_disk(G_GNUC_UNUSED struct job *job)
{
	g_mutex_lock(&disk);
	g_mutex_unlock(&disk);
}

static void forget(G_GNUC_UNUSED struct job *job)
{
}

TEST(a_hung_disk_leaves_a_worker_free)
{
	struct job stuck = { wait_for_disk, forget }, job = { work, finish };

	g_mutex_lock(&disk);
	for (unsigned i = 0; i < 8; i++)
		runtime_start_job(world->runtime, &stuck);
	runtime_start_job(world->runtime, &job);
	expect_trace("j");
	g_mutex_unlock(&disk);
	close_handles();
	world_run_out(world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(input_goes_before_timers_and_between_slices),
		IO_TEST(a_timer_started_just_before_the_wait_ends_it),
		IO_TEST(input_that_came_during_a_stall_goes_first),
		IO_TEST(jobs_run_elsewhere_and_finish_even_at_exit),
		IO_TEST(a_hung_disk_leaves_a_worker_free),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
