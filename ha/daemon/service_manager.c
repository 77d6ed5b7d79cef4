#include "ha/daemon/service_manager.h"

#include "ha/daemon/event_loop.h"

#include <systemd/sd-daemon.h>

#define REPORT_EVERY_MS 1000
#define REPORTS_PER_WATCHDOG 4

struct service_manager {
	struct job job; /* sending blocks while systemd is busy */
	char *notice;	/* the job's, and NULL between jobs */
	struct daemon *daemon;
	uv_timer_t ticker;
};

static void send_notice(struct job *job)
{
	sd_notify(false, ((struct service_manager *)job)->notice);
}

static void forget_notice(struct job *job)
{
	g_clear_pointer(&((struct service_manager *)job)->notice, g_free);
}

static void report(uv_timer_t *ticker)
{
	struct service_manager *manager = ticker->data;
	struct twin_status status = { .not_ready = DAEMON_AWAITS_LINK_TEXT };

	if (manager->notice)
		return;
	if (manager->daemon->twin)
		status = daemon_status(manager->daemon);
	manager->notice = g_strdup_printf("%s=1\nWATCHDOG=1\nSTATUS=%s; %s",
					  manager->daemon->is_stopping ? "STOPPING" : "READY",
					  sm_state_name(status.self.role),
					  status.not_ready ? status.not_ready : TWIN_READY_TEXT);
	runtime_start_job(manager->daemon->runtime, &manager->job);
}

void service_manager_ready(struct service_manager *manager)
{
	uint64_t every_ms = REPORT_EVERY_MS, watchdog_us;

	if (sd_watchdog_enabled(false, &watchdog_us) > 0)
		every_ms = CLAMP(watchdog_us / US_PER_MS / REPORTS_PER_WATCHDOG, 1, every_ms);
	if (g_getenv("NOTIFY_SOCKET"))
		uv_timer_start(&manager->ticker, report, 0, every_ms);
}

void service_manager_stopping(struct service_manager *manager)
{
	if (uv_is_active((uv_handle_t *)&manager->ticker))
		report(&manager->ticker);
}

struct service_manager *service_manager_new(struct daemon *daemon)
{
	struct service_manager *manager = g_new0(struct service_manager, 1);

	manager->job = (struct job){ send_notice, forget_notice };
	manager->daemon = daemon;
	uv_timer_init(event_loop_uv(daemon->loop), &manager->ticker);
	manager->ticker.data = manager;
	return manager;
}

void service_manager_close(struct service_manager *manager)
{
	uv_close((uv_handle_t *)&manager->ticker, NULL);
}

void service_manager_free(struct service_manager *manager)
{
	g_free(manager);
}
