#include "ha/pkey_trial.h"

#include "sm/base/log.h"

LOG_EVENT(pkey_event_tried, LEVEL_INFO, 6);

/* The events of any earlier write have been counted by then. */
#define CALM_US US_PER_S
#define EVENT_WAIT_US (2 * US_PER_S)

struct pkey_trial {
	const struct ha *ha;
	struct sm *sm;
	enum {
		AWAITING_CALM,
		WRITING, /* for good, if the port refuses the key */
		LISTENING,
	} stage;
	uint64_t due_us;
	uint32_t events_before;
	uint64_t tried_incarnation; /* of the standby */
};

static void await(struct pkey_trial *trial, unsigned stage, uint64_t wait_us)
{
	trial->stage = stage;
	/* The standby counts at each tick, which is a fraction of the dead time. */
	trial->due_us = ha_now_us(trial->ha) + wait_us + ha_dead_us(trial->ha);
}

struct pkey_trial *pkey_trial_new(const struct ha *ha, struct sm *sm)
{
	struct pkey_trial *trial = g_new(struct pkey_trial, 1);

	*trial = (struct pkey_trial){ .ha = ha, .sm = sm };
	await(trial, AWAITING_CALM, CALM_US);
	return trial;
}

void pkey_trial_free(struct pkey_trial *trial)
{
	g_free(trial);
}

static void conclude(struct pkey_trial *trial, const struct port *port, enum pkey_event result)
{
	const struct ha *ha = trial->ha;
	struct endport_record record = port->endport->record;

	record.pkey_event = result;
	state_put_endport(ha_state(ha), &record);
	trial->tried_incarnation = peer_identity(ha->peer)->incarnation;
	log_emit(ha->runtime, &pkey_event_tried, "the standby's adapter, %s, raises %s P_Key event",
		 ha_name_of(ha, port->guid).text, result == PKEY_EVENT_SEEN ? "a" : "no");
}

static const struct port *port_to_try(const struct pkey_trial *trial)
{
	const struct ha *ha = trial->ha;
	const struct port *port = state_port_by_guid(ha_state(ha), peer_guid(ha->peer));

	if (!peer_heartbeat(ha->peer)->pkey_events.are_counted ||
	    peer_identity(ha->peer)->incarnation == trial->tried_incarnation || !port ||
	    !port->endport || g_tree_lookup(ha_state(ha)->without_spare_slot, &port->guid))
		return NULL;
	return port;
}

void pkey_trial_step(struct pkey_trial *trial, bool may_run)
{
	const struct heartbeat *standby = peer_heartbeat(trial->ha->peer);
	const struct port *port = may_run ? port_to_try(trial) : NULL;
	struct port_writer *writer = sm_port_writer(trial->sm);
	/* By the clock reading that it echoes, so that its count is from after that time. */
	bool is_due = standby->echo_us >= trial->due_us;

	if (!port || (trial->stage == AWAITING_CALM && port_writer_pending_ops(writer, port))) {
		await(trial, AWAITING_CALM, CALM_US);
	} else if (trial->stage == AWAITING_CALM && is_due) {
		trial->stage = WRITING;
		trial->events_before = standby->pkey_events.count;
		port_writer_request(writer, port, PORT_OP_PKEY_EVENT);
	} else if (trial->stage == LISTENING &&
		   standby->pkey_events.count != trial->events_before) {
		conclude(trial, port, PKEY_EVENT_SEEN);
	} else if (trial->stage == LISTENING && is_due) {
		conclude(trial, port, PKEY_EVENT_NOT_SEEN);
	}
}

void pkey_trial_observe(struct pkey_trial *trial, const struct observation *observation)
{
	if (trial->stage == WRITING && observation->type == OBSERVED_SPARE_PKEY_TOGGLED &&
	    observation->port->guid == peer_guid(trial->ha->peer))
		await(trial, LISTENING, EVENT_WAIT_US);
}
