#include "replication/replica.h"

#include "replication/codec.h"
#include "replication/digest.h"
#include "replication/store_writer.h"
#include "sm/base/alarm.h"
#include "sm/base/counter.h"

ALARM(replica_mismatch, ALARM_PAIR,
      "A fresh snapshot repairs it. If it comes back, suspect this head's memory, or report a "
      "bug.");
COUNTER(digests_compared, "Digests from the master that were held against the replica.");
COUNTER(replica_repairs, "Snapshots asked for because the replica differed from the master's.");

/* So that a difference that no snapshot cures does not keep the master sending them. */
#define REPAIR_PAUSE_US US_PER_S

enum stage {
	STAGE_IDLE,
	STAGE_ASKED,
	STAGE_COPYING,
	STAGE_FOLLOWING,
	STAGE_BROKEN,
};

struct replica {
	struct runtime *runtime;
	const struct peer_link *link;
	struct state *state;
	struct position position;
	struct store_writer *store_writer;

	enum stage stage;
	uint64_t wanted_epoch;
	uint32_t request;
	struct state *copy; /* the snapshot so far */
	bool has_skipped;   /* since the master's last Begin */
	uint64_t next_repair_us;

	uint64_t stored_index; /* the disk has the log's urgent changes up to there */
	struct awaited_write {
		uint64_t urgent_serial, index;
	} awaited; /* the next stored_index, once the store has that serial */
};

static void update_stored_index(struct replica *replica)
{
	const struct store_writer *writer = replica->store_writer;
	struct awaited_write latest = { store_writer_urgent_serial(writer),
					replica->position.index };

	if (!store_writer_has_tried(writer, replica->awaited.urgent_serial))
		return;
	replica->stored_index = store_writer_has_tried(writer, latest.urgent_serial)
					? latest.index
					: replica->awaited.index;
	replica->awaited = latest;
}

static void acknowledge(struct replica *replica, uint64_t size)
{
	Pb__Ack ack = { MESSAGE(ack), .request = replica->request, .size = size };

	if (replica_follows(replica, replica->position.epoch)) {
		update_stored_index(replica);
		ack.index = replica->position.index;
		ack.unstored = ack.index - replica->stored_index;
	}
	FRAME_SEND(replica->link, ACK, ack, &ack);
}

static void on_written(void *context)
{
	struct replica *replica = context;

	if (replica_follows(replica, replica->position.epoch) &&
	    replica->stored_index < replica->position.index)
		acknowledge(replica, 0);
}

struct replica *replica_new(struct runtime *runtime, const struct peer_link *link,
			    const struct disk *disk, struct state *stored)
{
	struct replica *replica = g_new(struct replica, 1);

	*replica = (struct replica){ runtime, link, stored,
				     .store_writer = store_writer_new(runtime, disk, stored,
								      on_written, replica) };
	return replica;
}

void replica_free(struct replica *replica)
{
	g_clear_pointer(&replica->copy, state_free);
	store_writer_free(replica->store_writer);
	state_free(replica->state);
	g_free(replica);
}

struct state *replica_state(const struct replica *replica)
{
	return replica->state;
}

struct position replica_position(const struct replica *replica)
{
	return replica->position;
}

void replica_set_position(struct replica *replica, struct position position)
{
	replica->position = position;
}

void replica_follow(struct replica *replica, uint64_t epoch)
{
	uint32_t field_counts[RECORD_KIND_COUNT];
	uint64_t now_us = runtime_now_us(replica->runtime);
	Pb__Follow follow = { MESSAGE(follow),	       replica->request + 1,
			      replica->position.epoch, replica->position.index,
			      RECORD_KIND_COUNT,       field_counts };

	if (replica->stage == STAGE_BROKEN) {
		if (now_us < replica->next_repair_us)
			return;
		replica->next_repair_us = now_us + REPAIR_PAUSE_US;
	} else if (replica->stage != STAGE_IDLE && replica->wanted_epoch == epoch) {
		return;
	}
	for (unsigned kind = 0; kind < RECORD_KIND_COUNT; kind++)
		field_counts[kind] = codec_field_count(kind);
	replica_unfollow(replica);
	replica->stage = STAGE_ASKED;
	replica->wanted_epoch = epoch;
	replica->request = follow.request;
	FRAME_SEND(replica->link, FOLLOW, follow, &follow);
}

static void discard(struct replica *replica, struct state *state)
{
	runtime_free_on_worker(replica->runtime, state, (GDestroyNotify)state_free);
}

void replica_unfollow(struct replica *replica)
{
	if (replica->copy)
		discard(replica, g_steal_pointer(&replica->copy));
	replica->stage = STAGE_IDLE;
	replica->has_skipped = false;
	replica->stored_index = replica->awaited.index = 0;
}

void replica_lead(struct replica *replica)
{
	replica_unfollow(replica);
	alarm_clear(replica->runtime, &replica_mismatch);
}

bool replica_follows(const struct replica *replica, uint64_t epoch)
{
	return replica->stage == STAGE_FOLLOWING && !replica->has_skipped &&
	       replica->position.epoch == epoch;
}

bool replica_has_skipped(const struct replica *replica)
{
	return replica->has_skipped;
}

static void declare_mismatch(struct replica *replica, const char *what)
{
	alarm_raise(replica->runtime, &replica_mismatch,
		    "the standby's replica is not the master's: %s", what);
	counter_add(replica->runtime, &replica_repairs, 1);
	replica_unfollow(replica);
	replica->stage = STAGE_BROKEN;
	replica->position = (struct position){ 0 };
}

void replica_receive_begin(struct replica *replica, const Pb__Begin *begin)
{
	if (replica->stage == STAGE_IDLE || replica->stage == STAGE_BROKEN ||
	    begin->request != replica->request)
		return;
	replica_unfollow(replica);
	replica->wanted_epoch = begin->epoch;
	if (begin->is_snapshot) {
		replica->stage = STAGE_COPYING;
		replica->copy = state_new();
	} else if (!replica->position.epoch) {
		declare_mismatch(replica, "it was sent a log without a snapshot");
	} else {
		replica->stage = STAGE_FOLLOWING;
		replica->position = (struct position){ begin->epoch, begin->index };
	}
}

struct application {
	struct state *state;
	unsigned last_kind;
	bool has_failed;
};

static void apply(void *context, const struct change *change)
{
	struct application *application = context;

	if (change->kind <= application->last_kind && state_apply(application->state, change) < 0)
		application->has_failed = true;
}

/* Returns what is wrong with it, or NULL. */
static const char *apply_batch(struct replica *replica, const Pb__Batch *batch)
{
	struct application application = { replica->state, RECORD_KIND_COUNT, false };

	if (replica->copy)
		application = (struct application){ replica->copy, batch->snapshot_kind, false };

	int count = codec_decode_all(batch->changes.data, batch->changes.len,
				     &(struct change_sink){ apply, &application },
				     &replica->has_skipped);

	if (count < 0)
		return "a batch of changes cannot be read";
	if (application.has_failed)
		return "a change does not apply to it";
	if (!replica->copy && !replica->has_skipped &&
	    batch->index != replica->position.index + count)
		return "changes are missing from the log";
	return NULL;
}

static void install_copy(struct replica *replica)
{
	store_writer_switch(replica->store_writer, replica->copy);
	discard(replica, replica->state);
	replica->state = g_steal_pointer(&replica->copy);
	replica->position.epoch = replica->wanted_epoch;
	replica->stage = STAGE_FOLLOWING;
	alarm_clear(replica->runtime, &replica_mismatch);
}

void replica_receive_batch(struct replica *replica, const Pb__Batch *batch)
{
	if (replica->stage != STAGE_COPYING && replica->stage != STAGE_FOLLOWING)
		return;

	const char *fault = apply_batch(replica, batch);

	if (fault) {
		declare_mismatch(replica, fault);
		return;
	}
	if (replica->copy && batch->ends_snapshot)
		install_copy(replica);
	/* With no position it is not current, and only a snapshot gives it one. */
	if (replica->has_skipped)
		replica->position = (struct position){ 0 };
	else if (!replica->copy)
		replica->position.index = batch->index;
	acknowledge(replica, batch->changes.len);
}

void replica_receive_digest(struct replica *replica, const Pb__Digest *digest)
{
	if (replica->stage != STAGE_FOLLOWING)
		return;
	counter_add(replica->runtime, &digests_compared, 1);
	if (!digest_matches(digest, replica->state)) {
		g_autofree char *what = g_strdup_printf("its digest of %s records differs",
							codec_kind_name(digest->kind));

		declare_mismatch(replica, what);
	}
}

bool replica_flush_disk(struct replica *replica)
{
	return store_writer_flush(replica->store_writer);
}

const struct store_writer *replica_store_writer(const struct replica *replica)
{
	return replica->store_writer;
}
