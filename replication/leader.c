#include "replication/leader.h"

#include "replication/change_log.h"
#include "replication/codec.h"
#include "replication/digest.h"
#include "sm/base/counter.h"
#include "sm/base/timer.h"

COUNTER(snapshots_sent, "Snapshots of the state begun for the standby.");
COUNTER(replicated_bytes, "Bytes of changes sent to the standby.");

/* No more is ever unacknowledged, so a heartbeat has little to queue behind. */
#define WINDOW_BYTES (256U << 10)
/* A standby this far behind is no longer waited for. */
#define LAG_LIMIT_US (2 * US_PER_S)
/* Changes that nobody awaits are gathered for this long: a frame costs far more than a change. */
#define GATHER_US (2 * US_PER_MS)
#define DIGEST_STEP_US (50 * US_PER_MS)
#define DIGEST_ROUND_US (5 * US_PER_S)

struct follower {
	bool is_there;
	uint32_t request;
	unsigned field_counts[RECORD_KIND_COUNT]; /* that both twins know */
	struct iterator snapshot, digests;
	uint64_t sent, unacknowledged_bytes;
	uint64_t snapshot_end; /* the index at which its snapshot ends */
	uint64_t stored;       /* the last change that does not wait for its disk */
	bool has_replica;
};

struct leader {
	struct leader_setup setup;
	uint64_t epoch, first_index;
	struct change_log log;
	struct change_sink observer;
	struct follower follower;
	uint64_t acknowledged, committed_alone, held_until_us;
	struct timer pump, digest, hold;

	uint64_t changed_at[RECORD_KIND_COUNT]; /* the index of each kind's last change */
	/* Of a record that the standby was sent and cannot keep. It outlasts the stream. */
	const char *skipped_kind;
};

static bool window_is_open(const struct leader *leader)
{
	return leader->follower.is_there && leader->follower.unacknowledged_bytes < WINDOW_BYTES;
}

static void send_batch(struct leader *leader, const GByteArray *changes,
		       enum record_kind snapshot_kind)
{
	struct follower *follower = &leader->follower;
	Pb__Batch batch = { MESSAGE(batch), frame_bytes(changes), .index = follower->sent };

	if (snapshot_kind < RECORD_KIND_COUNT) {
		batch.snapshot_kind = snapshot_kind;
		batch.ends_snapshot = iterator_is_done(&follower->snapshot);
	}
	follower->unacknowledged_bytes += changes->len;
	counter_add(leader->setup.runtime, &replicated_bytes, changes->len);
	FRAME_SEND(leader->setup.link, BATCH, batch, &batch);
}

static void begin(struct leader *leader, uint64_t after, bool is_snapshot)
{
	struct follower *follower = &leader->follower;
	Pb__Begin message = { MESSAGE(begin), follower->request, leader->epoch, after,
			      is_snapshot };

	follower->sent = after;
	follower->has_replica = !is_snapshot;
	follower->stored = is_snapshot ? 0 : after;
	follower->snapshot = (struct iterator){ is_snapshot ? 0 : RECORD_KIND_COUNT, 0 };
	leader->acknowledged = is_snapshot ? 0 : after;
	FRAME_SEND(leader->setup.link, BEGIN, begin, &message);
	timer_start(&leader->pump, 0);
	timer_start(&leader->digest, DIGEST_ROUND_US);
}

static void count_record(void *count, G_GNUC_UNUSED const struct change *change)
{
	++*(unsigned *)count;
}

static bool would_be_missed(const struct leader *leader, enum record_kind kind)
{
	return !leader->follower.field_counts[kind] && !record_is_optional(kind);
}

/* The name of a kind that the state holds and the standby's release lacks, or NULL. */
static const char *find_skipped_kind(const struct leader *leader)
{
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		struct iterator iterator = { kind, 0 };
		unsigned count = 0;

		while (would_be_missed(leader, kind) && iterator.kind == kind && !count)
			iterator_step(&iterator, leader->setup.state,
				      &(struct change_sink){ count_record, &count });
		if (count)
			return codec_kind_name(kind);
	}
	return NULL;
}

static void begin_snapshot(struct leader *leader)
{
	leader->skipped_kind = find_skipped_kind(leader);
	change_log_seal(&leader->log);
	counter_add(leader->setup.runtime, &snapshots_sent, 1);
	begin(leader, leader->log.last, true);
}

struct snapshot_step {
	struct leader *leader;
	GByteArray *changes;
};

/* A step lists all the records of a port, which may be more than a frame holds. */
static void encode(void *context, const struct change *change)
{
	struct snapshot_step *step = context;

	if (step->changes->len >= WINDOW_BYTES) {
		send_batch(step->leader, step->changes, change->kind);
		g_byte_array_set_size(step->changes, 0);
	}
	codec_append(step->changes, change);
}

static void send_snapshot_step(struct leader *leader)
{
	struct follower *follower = &leader->follower;
	enum record_kind kind = follower->snapshot.kind;
	g_autoptr(GByteArray) changes = g_byte_array_new();

	iterator_step(&follower->snapshot, leader->setup.state,
		      &(struct change_sink){ encode, &(struct snapshot_step){ leader, changes } });
	follower->snapshot_end = follower->sent;
	send_batch(leader, changes, kind);
}

/* Returns whether the whole log is sent, as it must be before a snapshot step or a digest. */
static bool send_log(struct leader *leader)
{
	struct follower *follower = &leader->follower;
	const struct log_batch *batch;

	if (follower->is_there && !change_log_reaches(&leader->log, follower->sent))
		begin_snapshot(leader);
	while (window_is_open(leader) && (batch = change_log_read(&leader->log, follower->sent))) {
		follower->sent = batch->last;
		send_batch(leader, batch->changes, follower->snapshot.kind);
	}
	return window_is_open(leader);
}

static void pump(void *context)
{
	struct leader *leader = context;

	if (send_log(leader) && !iterator_is_done(&leader->follower.snapshot)) {
		send_snapshot_step(leader);
		timer_start(&leader->pump, 0);
	}
}

static void send_digest(void *context)
{
	struct leader *leader = context;
	struct follower *follower = &leader->follower;
	struct iterator *iterator = &follower->digests;
	unsigned field_count = follower->field_counts[iterator->kind];

	if (leader->skipped_kind) {
		/* Once the last such record has gone, a snapshot makes the replica whole. */
		if (find_skipped_kind(leader))
			timer_start(&leader->digest, DIGEST_ROUND_US);
		else
			begin_snapshot(leader);
		return;
	}
	if (!field_count) {
		iterator_skip_kind(iterator);
	} else if (send_log(leader) && follower->has_replica) {
		Pb__Digest digest = digest_step(iterator, leader->setup.state, field_count);

		FRAME_SEND(leader->setup.link, DIGEST, digest, &digest);
	}
	timer_start(&leader->digest, iterator_is_done(iterator) ? DIGEST_ROUND_US : DIGEST_STEP_US);
	if (iterator_is_done(iterator))
		*iterator = (struct iterator){ 0 };
}

static void trim_log(struct leader *leader)
{
	const struct follower *follower = &leader->follower;
	uint64_t needed = follower->has_replica ? leader->acknowledged : follower->sent;

	change_log_trim(&leader->log, follower->is_there ? needed : NEVER);
}

static void observe(void *context, const struct change *change)
{
	struct leader *leader = context;

	change_log_append(&leader->log, change, runtime_now_us(leader->setup.runtime));
	leader->changed_at[change->kind] = leader->log.last;
	if (leader->follower.is_there && would_be_missed(leader, change->kind)) {
		leader->skipped_kind = codec_kind_name(change->kind);
		leader->follower.has_replica = false;
	}
	trim_log(leader);
	if (leader->follower.is_there && !timer_is_running(&leader->pump))
		timer_start(&leader->pump, GATHER_US);
}

static void announce_commit(void *context)
{
	struct leader *leader = context;

	leader->setup.committed(leader->setup.context);
}

static void hold_until(struct leader *leader, uint64_t until_us)
{
	uint64_t now_us = runtime_now_us(leader->setup.runtime);

	leader->held_until_us = until_us;
	timer_start(&leader->hold, until_us > now_us ? until_us - now_us : 0);
}

struct leader *leader_new(const struct leader_setup *setup)
{
	struct leader *leader = g_new0(struct leader, 1);

	leader->setup = *setup;
	leader->epoch = runtime_random64(setup->runtime) | 1;
	leader->first_index = setup->state->serial;
	change_log_init(&leader->log, leader->first_index);
	leader->observer = (struct change_sink){ observe, leader };
	state_observe(setup->state, &leader->observer);
	timer_init(&leader->pump, setup->runtime, pump, leader);
	timer_init(&leader->digest, setup->runtime, send_digest, leader);
	timer_init(&leader->hold, setup->runtime, announce_commit, leader);
	hold_until(leader, setup->held_until_us);
	return leader;
}

void leader_free(struct leader *leader)
{
	timer_stop(&leader->pump);
	timer_stop(&leader->digest);
	timer_stop(&leader->hold);
	state_unobserve(leader->setup.state, &leader->observer);
	change_log_clear(&leader->log);
	g_free(leader);
}

/* Such a twin may hold records, from its own time as master, that our log would never mention. */
static bool knows_more(const Pb__Follow *follow)
{
	for (size_t kind = 0; kind < follow->n_field_counts; kind++)
		if (kind == RECORD_KIND_COUNT ||
		    follow->field_counts[kind] > codec_field_count(kind))
			return true;
	return false;
}

static bool log_suffices(const struct leader *leader, uint64_t after)
{
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		if (would_be_missed(leader, kind) && leader->changed_at[kind] > after)
			return false;
	return !leader->skipped_kind && change_log_reaches(&leader->log, after);
}

void leader_receive_follow(struct leader *leader, const Pb__Follow *follow)
{
	const struct position *base = &leader->setup.base;
	bool is_at_base = base->epoch && follow->epoch == base->epoch &&
			  follow->index == base->index && !knows_more(follow);
	uint64_t after = is_at_base ? leader->first_index : follow->index;

	leader->follower = (struct follower){ .is_there = true, .request = follow->request };
	for (size_t kind = 0; kind < MIN(follow->n_field_counts, RECORD_KIND_COUNT); kind++)
		leader->follower.field_counts[kind] =
			MIN(follow->field_counts[kind], codec_field_count(kind));
	if ((is_at_base || follow->epoch == leader->epoch) && log_suffices(leader, after))
		begin(leader, after, false);
	else
		begin_snapshot(leader);
	announce_commit(leader);
}

void leader_receive_ack(struct leader *leader, const Pb__Ack *ack)
{
	struct follower *follower = &leader->follower;

	if (!follower->is_there || ack->request != follower->request)
		return;
	if (!window_is_open(leader))
		timer_start(&leader->pump, 0);
	follower->unacknowledged_bytes -= MIN(ack->size, follower->unacknowledged_bytes);
	if (!ack->index || ack->index < follower->snapshot_end || ack->index > follower->sent ||
	    !iterator_is_done(&follower->snapshot) || leader->skipped_kind)
		return;
	follower->has_replica = true;
	follower->stored = ack->index - MIN(ack->unstored, ack->index);
	leader->acknowledged = ack->index;
	trim_log(leader);
	announce_commit(leader);
}

void leader_lose_follower(struct leader *leader)
{
	leader->follower = (struct follower){ 0 };
	timer_stop(&leader->digest);
	trim_log(leader);
}

void leader_release(struct leader *leader)
{
	leader_lose_follower(leader);
	hold_until(leader, 0);
}

bool leader_promise(struct leader *leader, uint64_t until_us)
{
	uint64_t waiting_since_us = change_log_time_after(&leader->log, leader->acknowledged);

	if (!leader->follower.has_replica ||
	    !change_log_reaches(&leader->log, leader->acknowledged) ||
	    (waiting_since_us != NEVER &&
	     runtime_now_us(leader->setup.runtime) > waiting_since_us + LAG_LIMIT_US))
		return false;
	if (until_us > leader->held_until_us)
		hold_until(leader, until_us);
	return leader->acknowledged >= leader->committed_alone;
}

uint64_t leader_promised_until_us(const struct leader *leader)
{
	return leader->held_until_us;
}

bool leader_is_committed(const struct leader *leader, uint64_t index)
{
	return index <= leader->acknowledged || index <= leader->committed_alone;
}

void leader_flush(struct leader *leader, uint64_t index)
{
	if (index > leader->follower.sent && window_is_open(leader))
		timer_start_within(&leader->pump, 0);
}

void leader_commit_alone(struct leader *leader, uint64_t index)
{
	leader->committed_alone = MAX(leader->committed_alone, index);
}

struct position leader_position(const struct leader *leader)
{
	/* A standby at our position would take that as proof that it is current. */
	return (struct position){ leader->epoch, leader->log.last + !!leader->skipped_kind };
}

uint64_t leader_acknowledged(const struct leader *leader)
{
	return leader->acknowledged;
}

uint64_t leader_committed_alone(const struct leader *leader)
{
	return leader->committed_alone;
}

bool leader_awaits_standbys_disk(const struct leader *leader, uint64_t index)
{
	return leader->follower.has_replica && leader->follower.stored < index;
}

const char *leader_skipped_kind(const struct leader *leader)
{
	return leader->skipped_kind;
}

bool leader_has_follower(const struct leader *leader)
{
	return leader->follower.has_replica;
}
