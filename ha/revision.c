#include "ha/revision.h"

#include "replication/store_writer.h"

/* The longest that a durable change goes uncounted: one twin's disk may fail for days. */
#define PERIOD_US US_PER_S

struct revision {
	const struct ha *ha;
	const struct leader *leader;
	struct change_sink observer;

	/* As of its last advance. */
	uint64_t advanced_us, serial, urgent_serial;
	bool has_durable_changes;
};

static void note_change(void *context, const struct change *change)
{
	struct revision *revision = context;

	revision->has_durable_changes |= record_is_durable(change->kind);
}

static uint64_t urgent_serial_of(const struct ha *ha)
{
	return store_writer_urgent_serial(replica_store_writer(ha->replica));
}

struct revision *revision_new(const struct ha *ha, const struct leader *leader)
{
	struct revision *revision = g_new(struct revision, 1);

	*revision = (struct revision){ ha, leader, .observer = { note_change, revision },
				       .urgent_serial = urgent_serial_of(ha) };
	state_observe(ha_state(ha), &revision->observer);
	return revision;
}

void revision_free(struct revision *revision)
{
	state_unobserve(ha_state(revision->ha), &revision->observer);
	g_free(revision);
}

static void advance(struct revision *revision)
{
	const struct ha *ha = revision->ha;
	struct state *state = ha_state(ha);
	struct subnet_record record = state->subnet;

	record.revision++;
	state_put_subnet(state, &record);
	revision->advanced_us = ha_now_us(ha);
	revision->serial = state->serial;
	revision->urgent_serial = urgent_serial_of(ha);
	revision->has_durable_changes = false;
}

void revision_step(struct revision *revision)
{
	const struct ha *ha = revision->ha;
	const struct leader *leader = revision->leader;
	bool has_granted_alone =
		leader_committed_alone(leader) > MAX(revision->serial, leader_acknowledged(leader));

	if (has_granted_alone || urgent_serial_of(ha) != revision->urgent_serial ||
	    (revision->has_durable_changes && ha_now_us(ha) >= revision->advanced_us + PERIOD_US))
		advance(revision);
}
