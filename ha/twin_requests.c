/* Takes each request of the daemon to its part. */
#include "ha/config_rules.h"
#include "ha/edit_requests.h"
#include "ha/observer.h"
#include "ha/twin_private.h"
#include "sm/base/log.h"

LOG_EVENT(feigning, LEVEL_INFO, 60);

void twin_tell_peer(struct twin *twin, const uint8_t *bytes, size_t size)
{
	ProtobufCBinaryData note = { size, (uint8_t *)bytes };

	if (peer_is_greeted(twin->peer) && !twin->fault_ends_us)
		FRAME_SEND(twin->ha.link, NOTE, note, note);
}

void twin_config_changed(struct twin *twin)
{
	running_config_files_changed(twin->running);
	twin_follow_config(twin);
}

char *twin_config_obstacle(const struct twin *twin, const struct config *wanted, bool force)
{
	return twin->observer ? NULL : config_obstacle(&twin->ha, wanted, force);
}

void twin_change_config(struct twin *twin, const struct config_change *change)
{
	master_change_config(twin->master, change);
}

void twin_prefer_files(struct twin *twin)
{
	running_config_prefer_files(twin->running, true);
	twin_follow_config(twin);
}

void twin_hand_over(struct twin *twin, void (*done)(void *context, const char *failure),
		    void *context)
{
	if (twin->observer)
		done(context, OBSERVER_TEXT);
	else
		twin_apply(twin,
			   handover_request(twin->handover, twin_why_unfit(twin), done, context));
}

void twin_edit_partition(struct twin *twin, const struct partition_edit *edit, edit_done *done,
			 void *context)
{
	bool is_sure = twin_wake(twin) && !twin->ha.port->is_recovering;

	edit_requests_take_partition(twin->edit_requests, is_sure ? twin->master : NULL, edit, done,
				     context);
}

void twin_set_drained(struct twin *twin, struct port_id id, bool is_drained, edit_done *done,
		      void *context)
{
	bool is_sure = twin_wake(twin) && !twin->ha.port->is_recovering;

	edit_requests_take_drain(twin->edit_requests, is_sure ? twin->master : NULL, id, is_drained,
				 done, context);
}

void twin_stop(struct twin *twin)
{
	if (twin->observer)
		twin->role.state = ROLE_STOPPED;
	else
		twin_apply(twin, (struct role_event){ .type = EVENT_STOP_REQUESTED });
	twin_step_soon(twin);
}

void twin_inject_fault(struct twin *twin, enum injected_fault fault, uint64_t duration_us)
{
	log_emit(twin->ha.runtime, &feigning, "drill: acting as if %s for %" PRIu64 " ms",
		 fault == INJECT_CRASH ? "crashed" : "hung", duration_us / US_PER_MS);
	twin->fault_ends_us = ha_now_us(&twin->ha) + duration_us;
	if (fault == INJECT_CRASH) {
		twin_apply(twin,
			   (struct role_event){ EVENT_DEPOSED, .why = "a drill has us play dead" });
		replica_set_position(twin->ha.replica, (struct position){ 0 });
		twin_drop_stream(twin);
	} else if (twin->master) {
		master_note_stall(twin->master);
	}
}

bool twin_flush_disk(struct twin *twin)
{
	return replica_flush_disk(twin->ha.replica);
}
