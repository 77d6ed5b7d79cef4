#include "ha/daemon/bulletin.h"

#include "ha/daemon/status_report.h"
#include "sm/base/timer.h"

#define EVERY_US US_PER_S
#define LEAST_PAUSE_US (5 * US_PER_MS)
#define KEPT_US (3 * EVERY_US)

struct bulletin {
	struct daemon *daemon;
	struct timer sending;
	json_t *latest;
	uint64_t sent_us, received_us;
};

static void send_bulletin(void *context)
{
	struct bulletin *bulletin = context;

	peer_mail_send(bulletin->daemon, "bulletin", own_report(bulletin->daemon));
	bulletin->sent_us = runtime_now_us(bulletin->daemon->runtime);
	timer_start(&bulletin->sending, EVERY_US);
}

void bulletin_hurry(struct bulletin *bulletin)
{
	uint64_t paused_us = runtime_now_us(bulletin->daemon->runtime) - bulletin->sent_us;

	if (timer_is_running(&bulletin->sending))
		timer_start_within(&bulletin->sending,
				   LEAST_PAUSE_US - MIN(paused_us, LEAST_PAUSE_US));
}

struct bulletin *bulletin_new(struct daemon *daemon)
{
	struct bulletin *bulletin = g_new0(struct bulletin, 1);

	bulletin->daemon = daemon;
	timer_init(&bulletin->sending, daemon->runtime, send_bulletin, bulletin);
	if (daemon->config->ha_peer)
		timer_start(&bulletin->sending, EVERY_US);
	return bulletin;
}

void bulletin_free(struct bulletin *bulletin)
{
	timer_stop(&bulletin->sending);
	json_decref(bulletin->latest);
	g_free(bulletin);
}

void bulletin_read(struct daemon *daemon, const json_t *letter)
{
	struct bulletin *bulletin = daemon->bulletin;

	json_decref(bulletin->latest);
	bulletin->latest = json_deep_copy(letter);
	bulletin->received_us = runtime_now_us(daemon->runtime);
}

const json_t *bulletin_latest(const struct bulletin *bulletin)
{
	const struct daemon *daemon = bulletin->daemon;
	bool is_fresh = runtime_now_us(daemon->runtime) - bulletin->received_us < KEPT_US;

	return is_fresh && daemon_status(daemon).peer_is_heard ? bulletin->latest : NULL;
}
