#include "ha/guard.h"

#include "ha/peer.h"
#include "sm/base/log.h"

LOG_EVENT(stalled, LEVEL_WARNING, 6);

enum {
	/* A port that cannot be read for so many tries, each a tenth of the dead time, is as good
	 * as down. */
	MAX_FAILURES = 50,
	MAX_OUTSTANDING = 16,
};

struct reading {
	struct guard *guard;
	uint64_t asked_us;
};

static void open_window(struct guard *guard)
{
	guard->window = smp_window_new(&(struct smp_window_setup){
		guard->runtime, .limits = { MAX_OUTSTANDING, MAX_OUTSTANDING,
					    guard->config->ha_dead_after_ms / 2, 0 } });
}

static void close_window(struct guard *guard)
{
	smp_window_free(guard->window);
	g_queue_clear_full(&guard->readings, g_free);
}

struct guard *guard_new(struct runtime *runtime, const struct config *config,
			void (*changed)(void *context), void *context)
{
	struct guard *guard = g_new(struct guard, 1);

	*guard = (struct guard){ runtime, config, .changed = changed, .context = context,
				 .awake_us = runtime_now_us(runtime) };
	open_window(guard);
	return guard;
}

void guard_free(struct guard *guard)
{
	close_window(guard);
	g_free(guard);
}

static void on_port_info(void *context, const struct smp_result *result)
{
	g_autofree struct reading *reading = context;
	struct guard *guard = reading->guard;
	bool was_steady = guard_port_is_up(guard) && !guard->is_recovering;

	g_queue_remove(&guard->readings, reading);
	if (result->error) {
		/* A port that stays silent is down, and that is known well enough to act on. */
		if (++guard->failures >= MAX_FAILURES)
			guard->is_recovering = false;
	} else if (reading->asked_us >= guard->read_us) {
		wire_decode(&port_info_layout, result->data, &guard->port);
		guard->read_us = reading->asked_us;
		guard->failures = 0;
		guard->is_recovering = false;
	}
	if (!was_steady)
		guard->steady_us = runtime_now_us(guard->runtime);
	guard->changed(guard->context);
}

void guard_read_port(struct guard *guard, uint64_t m_key)
{
	if (guard->readings.length == MAX_OUTSTANDING)
		return;

	struct reading *reading = g_new(struct reading, 1);

	*reading = (struct reading){ guard, runtime_now_us(guard->runtime) };
	g_queue_push_tail(&guard->readings, reading);
	/* Modifier 0 is the port that the SMP enters by, or a switch's own. */
	smp_send(guard->window,
		 &(struct smp_request){ .attribute = SMP_PORT_INFO,
					.fixed_route = &(struct smp_route){ .m_key = m_key },
					.done = on_port_info,
					.context = reading });
}

bool guard_receive(struct guard *guard, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(guard->window, smp, timed_out);
}

uint64_t guard_wake(struct guard *guard)
{
	uint64_t now_us = runtime_now_us(guard->runtime), slept_us = now_us - guard->awake_us;

	guard->awake_us = now_us;
	if (slept_us < dead_time_us(guard->config) / 2)
		return 0;
	log_emit(guard->runtime, &stalled, "this process stood still for %" PRIu64 " ms",
		 slept_us / US_PER_MS);
	/* The answers that are waiting for us tell of the time before. */
	close_window(guard);
	open_window(guard);
	guard->is_recovering = true;
	guard->steady_us = guard->resumed_us = now_us;
	return slept_us;
}

bool guard_is_fresh(const struct guard *guard)
{
	return !guard->is_recovering && guard->read_us &&
	       runtime_now_us(guard->runtime) < guard->read_us + dead_time_us(guard->config) / 2;
}

bool guard_port_is_up(const struct guard *guard)
{
	return guard->port.state > PORT_DOWN && guard->failures < MAX_FAILURES;
}
