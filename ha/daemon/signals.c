#include "ha/daemon/signals.h"

#include "ha/daemon/event_loop.h"
#include "ha/daemon/reloader.h"

#include <string.h>

struct signals {
	struct daemon *daemon;
	uv_signal_t terminate, interrupt, hang_up;
};

static void on_stop(uv_signal_t *handle, int number)
{
	struct signals *signals = handle->data;
	g_autofree char *reason = g_strdup_printf("received SIG%s", sigabbrev_np(number));

	/* Back to the default, so that the next one works even if the loop is stuck. */
	uv_signal_stop(&signals->terminate);
	uv_signal_stop(&signals->interrupt);
	daemon_stop(signals->daemon, reason);
}

static void on_hang_up(uv_signal_t *handle, G_GNUC_UNUSED int number)
{
	struct daemon *daemon = ((struct signals *)handle->data)->daemon;

	if (daemon->twin)
		reloader_start(daemon->reloader, NULL, false);
	else
		daemon->missed_hang_up = true;
}

static void watch(struct signals *signals, uv_signal_t *handle, uv_signal_cb callback, int number)
{
	uv_signal_init(event_loop_uv(signals->daemon->loop), handle);
	handle->data = signals;
	uv_signal_start(handle, callback, number);
}

struct signals *signals_new(struct daemon *daemon)
{
	struct signals *signals = g_new0(struct signals, 1);

	/* A closed socket and a file too large are errors of the write that met them. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Scripts written for OpenSM send this after rotating the log. */
	signal(SIGUSR1, SIG_IGN);

	signals->daemon = daemon;
	watch(signals, &signals->terminate, on_stop, SIGTERM);
	watch(signals, &signals->interrupt, on_stop, SIGINT);
	watch(signals, &signals->hang_up, on_hang_up, SIGHUP);
	return signals;
}

void signals_close(struct signals *signals)
{
	uv_close((uv_handle_t *)&signals->terminate, NULL);
	uv_close((uv_handle_t *)&signals->interrupt, NULL);
	uv_close((uv_handle_t *)&signals->hang_up, NULL);
}

void signals_free(struct signals *signals)
{
	g_free(signals);
}
