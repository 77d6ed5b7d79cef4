#include "tests/io/world.h"

#include "sm/base/log.h"
#include "sm/base/timer.h"

#include <glib/gstdio.h>

#define PATIENCE_US (30 * US_PER_S)

static uint64_t now_us(G_GNUC_UNUSED void *context)
{
	return event_loop_now_us();
}

static void start_job(void *context, struct job *job)
{
	event_loop_start_job(((struct world *)context)->loop, job);
}

static void write_log(void *context, const struct log_line *line)
{
	g_string_append_printf(((struct world *)context)->log, "%s: %s\n", line->event, line->text);
}

static void on_tick(uv_timer_t *ticker)
{
	uv_stop(ticker->loop);
}

struct world *world_new(void)
{
	struct world *world = g_new0(struct world, 1);
	const struct platform platform = { world, now_us, NULL, start_job, .write_log = write_log };

	signal(SIGPIPE, SIG_IGN);
	world->loop = event_loop_new();
	world->uv = event_loop_uv(world->loop);
	world->runtime = runtime_new(&platform, 1);
	world->log = g_string_new(NULL);
	world->folder = g_dir_make_tmp("twinsm-io-XXXXXX", NULL);
	assert_non_null(world->folder);
	uv_timer_init(world->uv, &world->ticker);
	return world;
}

void world_run_out(struct world *world)
{
	if (uv_is_closing((uv_handle_t *)&world->ticker))
		return;
	uv_close((uv_handle_t *)&world->ticker, NULL);
	event_loop_run_out(world->loop);
}

void world_free(struct world *world)
{
	g_autoptr(GDir) folder = g_dir_open(world->folder, 0, NULL);

	world_run_out(world);
	for (const char *name; (name = g_dir_read_name(folder));) {
		g_autofree char *path = world_path(world, name);

		g_remove(path);
	}
	g_rmdir(world->folder);
	event_loop_free(world->loop);
	runtime_free(world->runtime);
	g_string_free(world->log, TRUE);
	g_free(world->folder);
	g_free(world);
}

char *world_path(const struct world *world, const char *name)
{
	return g_build_filename(world->folder, name, NULL);
}

uint64_t world_count(const struct world *world, const char *counter_or_event)
{
	return counter_value(world->runtime, counter_or_event);
}

void world_step(struct world *world, uint64_t since_us, const char *awaited)
{
	if (event_loop_now_us() - since_us > PATIENCE_US)
		fail_msg("never came true: %s\n%s", awaited, world->log->str);
	uv_timer_start(&world->ticker, on_tick, 5, 0);
	uv_run(world->uv, UV_RUN_ONCE);
	timers_run(world->runtime);
}
