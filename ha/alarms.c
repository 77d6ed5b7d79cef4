#include "ha/alarms.h"

#include "ha/pkey_events.h"
#include "ha/status.h"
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
ALARM(mute_sa, ALARM_PAIR,
      "Run `saquery` on a host. If that gets no answer either, run `twinsmctl handover`. Otherwise "
      "restart the standby, and check its adapter.");
ALARM(port_down, ALARM_PAIR, "Check this head's InfiniBand cable, and the switch at its far end.");
ALARM(foreign_sm, ALARM_FABRIC,
      "Stop it, unless it is meant to be there. If it ever is master, every host must reregister.");
ALARM(mute_sm, ALARM_FABRIC,
      "Stop the hung subnet manager on that port, or whatever holds its issm device open.");

/* What a start, a snapshot or a handover ordinarily takes raises no alarm. */
#define GRACE_US (3 * US_PER_S)
#define SLOTS_REVIEW_US US_PER_S

/* A peer that has just connected, or that we have stalled on, has not had its chance yet. */
static bool peer_is_missing(const struct ha *ha, const struct alarm_times *times)
{
	const struct peer *peer = ha->peer;
	uint64_t now_us = ha_now_us(ha);
	uint64_t since_us = MAX(peer_heard_us(peer), peer_opened_us(peer));

	if (!peer_guid(peer) && now_us < times->started_us + GRACE_US)
		return false;
	if (ha->port->resumed_us && now_us < ha->port->resumed_us + ha_dead_us(ha))
		return false;
	return !peer_is_connected(peer) || peer_has_stopped(peer) ||
	       now_us >= since_us + ha_dead_us(ha);
}

static void watch_standby(const struct ha *ha, struct alarm_times *times,
			  const struct heartbeat *own)
{
	uint64_t now_us = ha_now_us(ha);
	bool is_heard = peer_is_heard(ha->peer);
	bool is_master = own->state == SM_MASTER;
	bool is_pair = is_heard && is_master != peer_is_master(ha->peer);
	const char *unfit = is_pair ? status_why_unfit(ha, own) : NULL;

	if (!unfit)
		times->fit_us = now_us;
	if (is_heard || is_master)
		alarm_set(ha->runtime, &stale_standby,
			  now_us >= times->fit_us + GRACE_US ? unfit : NULL);
	else if (peer_is_missing(ha, times) && !own->standby.is_current)
		alarm_raise(ha->runtime, &stale_standby,
			    "the other twin is not heard, so our replica is not current");
	if (is_heard || !is_master)
		alarm_clear(ha->runtime, &no_standby);
	else if (peer_is_missing(ha, times))
		alarm_raise(ha->runtime, &no_standby, "the other twin is not heard");
}

static void add_name(GString *text, const struct ha *ha, uint64_t guid)
{
	g_string_append_printf(text, "%s%s", text->len ? "; " : "", ha_name_of(ha, guid).text);
}

static void watch_others(const struct ha *ha, const struct master *master)
{
	g_autoptr(GString) foreign = g_string_new(NULL), mute = g_string_new(NULL),
			   masters = g_string_new(NULL);

	if (master && peer_is_master(ha->peer))
		g_string_append(masters, "the other twin is master too");
	EACH_REMOTE_SM(sm, ha->sms) {
		bool is_twin = sm->guid == ha_twin_guid(ha);

		if (master && master_sees_as_master(master, sm) && !(is_twin && masters->len)) {
			add_name(masters, ha, sm->guid);
			g_string_append(masters, " is master too");
		}
		if (ha_may_be_twin(ha, sm) || !sm_table_has_final_result(ha->sms, sm))
			continue;
		if (sm->answered_us && sm->failures < FAILURES_FOR_SILENCE) {
			add_name(foreign, ha, sm->guid);
			g_string_append_printf(foreign, " runs a subnet manager of priority %u%s",
					       sm->info.priority,
					       ha_trusts(ha, &sm->info)
						       ? ""
						       : " with another SM_Key, and is ignored");
		} else if (master) {
			add_name(mute, ha, sm->guid);
			g_string_append(mute,
					" claims to run a subnet manager, which does not answer");
		}
	}
	alarm_set(ha->runtime, &two_masters, masters->str);
	alarm_set(ha->runtime, &foreign_sm, foreign->str);
	alarm_set(ha->runtime, &mute_sm, mute->str);
}

void alarms_update(const struct ha *ha, struct alarm_times *times, const struct master *master,
		   const struct heartbeat *own)
{
	bool is_down = (ha->port->read_us || ha->port->failures > 1) && !own->port_up;

	if (ha->role->state == ROLE_STOPPED)
		return;
	alarm_set(ha->runtime, &port_down,
		  is_down ? "our port has no link, or cannot be read" : NULL);
	if (peer_config_difference(ha->peer))
		alarm_raise(ha->runtime, &config_mismatch, "the twins differ in %s",
			    peer_config_difference(ha->peer));
	else
		alarm_clear(ha->runtime, &config_mismatch);
	if (ha->config->ha_peer)
		watch_standby(ha, times, own);
	alarm_set(ha->runtime, &mute_sa, status_sa_trouble(ha, own));
	watch_others(ha, master);
	/* Not at each step: a reload or a boot changes the ports one by one. */
	if (ha_now_us(ha) >= times->slots_due_us) {
		times->slots_due_us = ha_now_us(ha) + SLOTS_REVIEW_US;
		pkey_events_update_alarms(ha, master || peer_is_master(ha->peer));
	}
}
