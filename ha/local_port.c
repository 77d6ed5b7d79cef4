#include "ha/local_port.h"

#include "ha/peer.h"
#include "sm/base/log.h"

LOG_EVENT(stalled, LEVEL_WARNING, 6);

enum {
	/* A port that cannot be read for so many tries, each a tenth of the dead time, is as good
	 * as down. */
	MAX_FAILURES = 50,
	MAX_OUTSTANDING = 16,
};

struct local_port_monitor {
	struct runtime *runtime;
	const struct config *config;
	struct smp_window *window;
	void (*changed)(void *context);
	void *context;
	struct local_port port;
	uint64_t awake_us;
	GQueue readings; /* that are still unanswered */
};

struct reading {
	struct local_port_monitor *monitor;
	uint64_t asked_us;
};

static void open_window(struct local_port_monitor *monitor)
{
	monitor->window = smp_window_new(&(struct smp_window_setup){
		monitor->runtime, .limits = { MAX_OUTSTANDING, MAX_OUTSTANDING,
					      monitor->config->ha_dead_after_ms / 2, 0 } });
}

static void close_window(struct local_port_monitor *monitor)
{
	smp_window_free(monitor->window);
	g_queue_clear_full(&monitor->readings, g_free);
}

struct local_port_monitor *local_port_monitor_new(struct runtime *runtime,
						  const struct config *config,
						  void (*changed)(void *context), void *context)
{
	struct local_port_monitor *monitor = g_new(struct local_port_monitor, 1);

	*monitor = (struct local_port_monitor){ runtime, config, .changed = changed,
						.context = context,
						.awake_us = runtime_now_us(runtime) };
	open_window(monitor);
	return monitor;
}

void local_port_monitor_free(struct local_port_monitor *monitor)
{
	close_window(monitor);
	g_free(monitor);
}

static void on_port_info(void *context, const struct smp_result *result)
{
	g_autofree struct reading *reading = context;
	struct local_port_monitor *monitor = reading->monitor;
	bool was_steady = local_port_is_up(&monitor->port) && !monitor->port.is_recovering;

	g_queue_remove(&monitor->readings, reading);
	if (result->error) {
		/* A port that stays silent is down, and that is known well enough to act on. */
		if (++monitor->port.failures >= MAX_FAILURES)
			monitor->port.is_recovering = false;
	} else if (reading->asked_us >= monitor->port.read_us) {
		wire_decode(&port_info_layout, result->data, &monitor->port.info);
		/* We may run on a switch, whose base port 0 need not fill in its state. */
		if (!monitor->port.info.state)
			monitor->port.info.state = PORT_ACTIVE;
		monitor->port.read_us = reading->asked_us;
		monitor->port.failures = 0;
		monitor->port.is_recovering = false;
	}
	if (!was_steady)
		monitor->port.steady_us = runtime_now_us(monitor->runtime);
	monitor->changed(monitor->context);
}

void local_port_poll(struct local_port_monitor *monitor, uint64_t m_key)
{
	if (monitor->readings.length == MAX_OUTSTANDING)
		return;

	struct reading *reading = g_new(struct reading, 1);

	*reading = (struct reading){ monitor, runtime_now_us(monitor->runtime) };
	g_queue_push_tail(&monitor->readings, reading);
	/* Modifier 0 is the port that the SMP enters by, or a switch's own. */
	smp_send(monitor->window,
		 &(struct smp_request){ .attribute = SMP_PORT_INFO,
					.fixed_route = &(struct smp_route){ .m_key = m_key },
					.done = on_port_info,
					.context = reading });
}

bool local_port_receive(struct local_port_monitor *monitor, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(monitor->window, smp, timed_out);
}

/* The answers that are waiting for us tell of the time before. */
static void forget_readings(struct local_port_monitor *monitor)
{
	close_window(monitor);
	open_window(monitor);
}

void local_port_dead_time_changed(struct local_port_monitor *monitor)
{
	forget_readings(monitor);
	monitor->port.steady_us = monitor->port.resumed_us = monitor->awake_us =
		runtime_now_us(monitor->runtime);
}

void local_port_lose(struct local_port_monitor *monitor)
{
	forget_readings(monitor);
	monitor->port.failures = MAX_FAILURES;
	monitor->port.is_recovering = false;
	monitor->changed(monitor->context);
}

bool local_port_check_stall(struct local_port_monitor *monitor)
{
	uint64_t now_us = runtime_now_us(monitor->runtime), slept_us = now_us - monitor->awake_us;

	monitor->awake_us = now_us;
	if (slept_us < dead_time_us(monitor->config) / 2)
		return false;
	log_emit(monitor->runtime, &stalled, "this process stood still for %" PRIu64 " ms",
		 slept_us / US_PER_MS);
	forget_readings(monitor);
	monitor->port.is_recovering = true;
	monitor->port.steady_us = monitor->port.resumed_us = now_us;
	return true;
}

const struct local_port *local_port_of(const struct local_port_monitor *monitor)
{
	return &monitor->port;
}

bool local_port_is_up(const struct local_port *port)
{
	return port->info.state > PORT_DOWN && port->failures < MAX_FAILURES;
}
