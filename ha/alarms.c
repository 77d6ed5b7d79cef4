/* The alarms about the pair and about other SMs. Each is worked out afresh at every step. */
#include "ha/twin_private.h"
#include "sm/base/alarm.h"

ALARM(no_standby, ALARM_PAIR,
      "Start twinsm on the other head, or check ha_peer, the key and the network between the "
      "heads.");
ALARM(stale_standby, ALARM_PAIR,
      "A takeover now would make every host reregister, or could not happen. Check the standby's "
      "port and the network between the heads.");
ALARM(config_mismatch, ALARM_PAIR, "Give both heads the same options and files, and reload.");
ALARM(two_masters, ALARM_PAIR,
      "If the fabric is split, repair its cables. Otherwise stop the other subnet manager: until "
      "it "
      "yields, the subnet is left as it is.");
ALARM(port_down, ALARM_PAIR, "Check this head's InfiniBand cable, and the switch at its far end.");
ALARM(foreign_sm, ALARM_FABRIC,
      "Stop it, unless it is meant to be there. If it ever is master, every host must reregister.");
ALARM(mute_sm, ALARM_FABRIC,
      "Stop the hung subnet manager on that port, or whatever holds its issm device open.");

/* What a start, a snapshot or a handover ordinarily takes raises no alarm. */
#define GRACE_US (3 * US_PER_S)

static void raise_if(struct twin *twin, const struct alarm *alarm, const char *text)
{
	if (text && *text)
		alarm_raise(twin->runtime, alarm, "%s", text);
	else
		alarm_clear(twin->runtime, alarm);
}

/* A peer that has just connected, or that we have stalled on, has not had its chance yet. */
static bool peer_is_missing(const struct twin *twin)
{
	const struct peer *peer = twin->peer;
	uint64_t now_us = twin_now_us(twin);
	uint64_t since_us = MAX(peer->heard_us, peer->opened_us);

	if (!peer->guid && now_us < twin->started_us + GRACE_US)
		return false;
	if (twin->guard->resumed_us && now_us < twin->guard->resumed_us + twin_dead_us(twin))
		return false;
	return !peer->is_open || peer->said.is_gone || now_us >= since_us + twin_dead_us(twin);
}

static void watch_standby(struct twin *twin)
{
	uint64_t now_us = twin_now_us(twin);
	bool is_heard = peer_is_heard(twin->peer);
	bool is_pair = is_heard && (twin->reign != NULL) != twin_peer_is_master(twin);
	const char *unfit = is_pair ? status_why_unfit(twin) : NULL;

	if (!unfit)
		twin->fit_us = now_us;
	if (is_heard || twin->reign)
		raise_if(twin, &stale_standby, now_us >= twin->fit_us + GRACE_US ? unfit : NULL);
	else if (peer_is_missing(twin) && !twin_is_current(twin))
		alarm_raise(twin->runtime, &stale_standby,
			    "the other twin is not heard, so our replica is not current");
	if (is_heard || !twin->reign)
		alarm_clear(twin->runtime, &no_standby);
	else if (peer_is_missing(twin))
		alarm_raise(twin->runtime, &no_standby, "the other twin is not heard");
}

static void add_name(GString *text, const struct twin *twin, uint64_t guid)
{
	g_string_append_printf(text, "%s%s", text->len ? "; " : "", twin_name_of(twin, guid).text);
}

static void watch_others(struct twin *twin)
{
	g_autoptr(GString) foreign = g_string_new(NULL), mute = g_string_new(NULL),
			   masters = g_string_new(NULL);

	if (twin->reign && twin_peer_is_master(twin))
		g_string_append(masters, "the other twin is master too");
	EACH_MANAGER(manager, twin->roll)
	{
		bool is_twin = manager->guid == twin_other_guid(twin);

		if (twin->reign && rival_is_master(twin, manager) && !(is_twin && masters->len)) {
			add_name(masters, twin, manager->guid);
			g_string_append(masters, " is master too");
		}
		if (twin_may_be(twin, manager) || !roll_has_verdict(twin->roll, manager))
			continue;
		if (manager->answered_us && manager->failures < FAILURES_FOR_SILENCE) {
			add_name(foreign, twin, manager->guid);
			g_string_append_printf(foreign, " runs a subnet manager of priority %u%s",
					       manager->info.priority,
					       twin_trusts(twin, &manager->info)
						       ? ""
						       : " with another SM_Key, and is ignored");
		} else if (twin->reign) {
			add_name(mute, twin, manager->guid);
			g_string_append(mute,
					" claims to run a subnet manager, which does not answer");
		}
	}
	raise_if(twin, &two_masters, masters->str);
	raise_if(twin, &foreign_sm, foreign->str);
	raise_if(twin, &mute_sm, mute->str);
}

void alarms_update(struct twin *twin)
{
	const struct guard *guard = twin->guard;
	bool is_down = (guard->read_us || guard->failures > 1) && !guard_port_is_up(guard);

	if (twin->handover.is_gone)
		return;
	raise_if(twin, &port_down, is_down ? "our port has no link, or cannot be read" : NULL);
	if (twin->peer->difference)
		alarm_raise(twin->runtime, &config_mismatch, "the twins differ in %s",
			    twin->peer->difference);
	else
		alarm_clear(twin->runtime, &config_mismatch);
	if (twin->config->ha_peer)
		watch_standby(twin);
	watch_others(twin);
}
