#include "ha/daemon/peer_status.h"

#include "ha/daemon/status_report.h"
#include "sm/base/timer.h"

#define EVERY_US US_PER_S
#define LEAST_PAUSE_US (5 * US_PER_MS)
#define KEPT_US (3 * EVERY_US)

struct peer_status {
	struct daemon *daemon;
	struct timer sending;
	json_t *latest;
	uint64_t sent_us, received_us;
};

static void send_status(void *context)
{
	struct peer_status *peer_status = context;

	peer_rpc_send(peer_status->daemon, "bulletin", own_report(peer_status->daemon));
	peer_status->sent_us = runtime_now_us(peer_status->daemon->runtime);
	timer_start(&peer_status->sending, EVERY_US);
}

void peer_status_send_soon(struct peer_status *peer_status)
{
	uint64_t paused_us = runtime_now_us(peer_status->daemon->runtime) - peer_status->sent_us;

	if (timer_is_running(&peer_status->sending))
		timer_start_within(&peer_status->sending,
				   LEAST_PAUSE_US - MIN(paused_us, LEAST_PAUSE_US));
}

struct peer_status *peer_status_new(struct daemon *daemon)
{
	struct peer_status *peer_status = g_new0(struct peer_status, 1);

	peer_status->daemon = daemon;
	timer_init(&peer_status->sending, daemon->runtime, send_status, peer_status);
	if (daemon->config->ha_peer)
		timer_start(&peer_status->sending, EVERY_US);
	return peer_status;
}

void peer_status_free(struct peer_status *peer_status)
{
	timer_stop(&peer_status->sending);
	json_decref(peer_status->latest);
	g_free(peer_status);
}

void peer_status_receive(struct daemon *daemon, const json_t *message)
{
	struct peer_status *peer_status = daemon->peer_status;

	json_decref(peer_status->latest);
	peer_status->latest = json_deep_copy(message);
	peer_status->received_us = runtime_now_us(daemon->runtime);
}

const json_t *peer_status_latest(const struct peer_status *peer_status)
{
	const struct daemon *daemon = peer_status->daemon;
	bool is_fresh = runtime_now_us(daemon->runtime) - peer_status->received_us < KEPT_US;

	return is_fresh && daemon_status(daemon).peer_is_heard ? peer_status->latest : NULL;
}
