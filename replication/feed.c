#include "replication/feed.h"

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
	unsigned field_counts[FACT_KIND_COUNT]; /* that both twins know */
	struct walk snapshot, digests;
	uint64_t sent, unacknowledged_bytes;
	uint64_t whole_at; /* the index at which its snapshot ends */
	bool has_replica;
};

struct feed {
	struct feed_setup setup;
	uint64_t epoch, first_index;
	struct change_log log;
	struct change_sink observer;
	struct follower follower;
	uint64_t acknowledged, committed_alone, held_until_us;
	struct timer pump, digest, hold;
};

static bool window_is_open(const struct feed *feed)
{
	return feed->follower.is_there && feed->follower.unacknowledged_bytes < WINDOW_BYTES;
}

static void send_batch(struct feed *feed, const GByteArray *changes, enum fact_kind snapshot_kind)
{
	struct follower *follower = &feed->follower;
	Pb__Batch batch = { MESSAGE(batch), frame_bytes(changes), .index = follower->sent };

	if (snapshot_kind < FACT_KIND_COUNT) {
		batch.snapshot_kind = snapshot_kind;
		batch.ends_snapshot = walk_is_over(&follower->snapshot);
	}
	follower->unacknowledged_bytes += changes->len;
	counter_add(feed->setup.runtime, &replicated_bytes, changes->len);
	FRAME_SEND(feed->setup.link, BATCH, batch, &batch);
}

static void begin(struct feed *feed, uint64_t after, bool is_snapshot)
{
	struct follower *follower = &feed->follower;
	Pb__Begin message = { MESSAGE(begin), follower->request, feed->epoch, after, is_snapshot };

	follower->sent = after;
	follower->has_replica = !is_snapshot;
	follower->snapshot = (struct walk){ is_snapshot ? 0 : FACT_KIND_COUNT, 0 };
	feed->acknowledged = is_snapshot ? 0 : after;
	FRAME_SEND(feed->setup.link, BEGIN, begin, &message);
	timer_start(&feed->pump, 0);
	timer_start(&feed->digest, DIGEST_ROUND_US);
}

static void begin_snapshot(struct feed *feed)
{
	change_log_seal(&feed->log);
	counter_add(feed->setup.runtime, &snapshots_sent, 1);
	begin(feed, feed->log.last, true);
}

static void encode(void *context, const struct change *change)
{
	codec_append(context, change);
}

static void send_snapshot_step(struct feed *feed)
{
	struct follower *follower = &feed->follower;
	enum fact_kind kind = follower->snapshot.kind;
	g_autoptr(GByteArray) changes = g_byte_array_new();

	walk_step(&follower->snapshot, feed->setup.state, &(struct change_sink){ encode, changes });
	follower->whole_at = follower->sent;
	send_batch(feed, changes, kind);
}

/* Returns whether all has gone: only then may a snapshot or a digest tell of the state as it is. */
static bool send_log(struct feed *feed)
{
	struct follower *follower = &feed->follower;
	const struct log_batch *batch;

	if (follower->is_there && !change_log_reaches(&feed->log, follower->sent))
		begin_snapshot(feed);
	while (window_is_open(feed) && (batch = change_log_read(&feed->log, follower->sent))) {
		follower->sent = batch->last;
		send_batch(feed, batch->changes, follower->snapshot.kind);
	}
	return window_is_open(feed);
}

static void pump(void *context)
{
	struct feed *feed = context;

	if (send_log(feed) && !walk_is_over(&feed->follower.snapshot)) {
		send_snapshot_step(feed);
		timer_start(&feed->pump, 0);
	}
}

static void send_digest(void *context)
{
	struct feed *feed = context;
	struct follower *follower = &feed->follower;
	struct walk *walk = &follower->digests;
	unsigned field_count = follower->field_counts[walk->kind];

	if (!field_count) {
		walk_skip_kind(walk);
	} else if (send_log(feed) && follower->has_replica) {
		Pb__Digest digest = digest_step(walk, feed->setup.state, field_count);

		FRAME_SEND(feed->setup.link, DIGEST, digest, &digest);
	}
	timer_start(&feed->digest, walk_is_over(walk) ? DIGEST_ROUND_US : DIGEST_STEP_US);
	if (walk_is_over(walk))
		*walk = (struct walk){ 0 };
}

static void trim_log(struct feed *feed)
{
	const struct follower *follower = &feed->follower;
	uint64_t needed = follower->has_replica ? feed->acknowledged : follower->sent;

	change_log_trim(&feed->log, follower->is_there ? needed : NEVER);
}

static void observe(void *context, const struct change *change)
{
	struct feed *feed = context;

	change_log_append(&feed->log, change, runtime_now_us(feed->setup.runtime));
	trim_log(feed);
	if (feed->follower.is_there && !timer_is_running(&feed->pump))
		timer_start(&feed->pump, GATHER_US);
}

static void announce_commit(void *context)
{
	struct feed *feed = context;

	feed->setup.committed(feed->setup.context);
}

static void hold_until(struct feed *feed, uint64_t until_us)
{
	uint64_t now_us = runtime_now_us(feed->setup.runtime);

	feed->held_until_us = until_us;
	timer_start(&feed->hold, until_us > now_us ? until_us - now_us : 0);
}

struct feed *feed_new(const struct feed_setup *setup)
{
	struct feed *feed = g_new0(struct feed, 1);

	feed->setup = *setup;
	feed->epoch = runtime_random64(setup->runtime) | 1;
	feed->first_index = setup->state->serial;
	change_log_init(&feed->log, feed->first_index);
	feed->observer = (struct change_sink){ observe, feed };
	state_observe(setup->state, &feed->observer);
	timer_init(&feed->pump, setup->runtime, pump, feed);
	timer_init(&feed->digest, setup->runtime, send_digest, feed);
	timer_init(&feed->hold, setup->runtime, announce_commit, feed);
	hold_until(feed, setup->held_until_us);
	return feed;
}

void feed_free(struct feed *feed)
{
	timer_stop(&feed->pump);
	timer_stop(&feed->digest);
	timer_stop(&feed->hold);
	state_unobserve(feed->setup.state, &feed->observer);
	change_log_clear(&feed->log);
	g_free(feed);
}

/* Such a twin may hold facts, from its own time as master, that our log would never mention. */
static bool knows_more(const Pb__Follow *follow)
{
	for (size_t kind = 0; kind < follow->n_field_counts; kind++)
		if (kind == FACT_KIND_COUNT || follow->field_counts[kind] > codec_field_count(kind))
			return true;
	return false;
}

void feed_receive_follow(struct feed *feed, const Pb__Follow *follow)
{
	const struct position *base = &feed->setup.base;
	bool is_at_base = base->epoch && follow->epoch == base->epoch &&
			  follow->index == base->index && !knows_more(follow);
	uint64_t after = is_at_base ? feed->first_index : follow->index;

	feed->follower = (struct follower){ .is_there = true, .request = follow->request };
	for (size_t kind = 0; kind < MIN(follow->n_field_counts, FACT_KIND_COUNT); kind++)
		feed->follower.field_counts[kind] =
			MIN(follow->field_counts[kind], codec_field_count(kind));
	if ((is_at_base || follow->epoch == feed->epoch) && change_log_reaches(&feed->log, after))
		begin(feed, after, false);
	else
		begin_snapshot(feed);
	announce_commit(feed);
}

void feed_receive_ack(struct feed *feed, const Pb__Ack *ack)
{
	struct follower *follower = &feed->follower;

	if (!follower->is_there || ack->request != follower->request)
		return;
	if (!window_is_open(feed))
		timer_start(&feed->pump, 0);
	follower->unacknowledged_bytes -= MIN(ack->size, follower->unacknowledged_bytes);
	if (!ack->index || ack->index < follower->whole_at || ack->index > follower->sent ||
	    !walk_is_over(&follower->snapshot))
		return;
	follower->has_replica = true;
	feed->acknowledged = ack->index;
	trim_log(feed);
	announce_commit(feed);
}

void feed_lose_follower(struct feed *feed)
{
	feed->follower = (struct follower){ 0 };
	timer_stop(&feed->digest);
	trim_log(feed);
}

void feed_release(struct feed *feed)
{
	feed_lose_follower(feed);
	hold_until(feed, 0);
}

bool feed_promise(struct feed *feed, uint64_t until_us)
{
	uint64_t waiting_since_us = change_log_time_after(&feed->log, feed->acknowledged);

	if (!feed->follower.has_replica || !change_log_reaches(&feed->log, feed->acknowledged) ||
	    (waiting_since_us != NEVER &&
	     runtime_now_us(feed->setup.runtime) > waiting_since_us + LAG_LIMIT_US))
		return false;
	if (until_us > feed->held_until_us)
		hold_until(feed, until_us);
	return feed->acknowledged >= feed->committed_alone;
}

bool feed_is_committed(struct feed *feed, uint64_t index)
{
	if (index <= feed->acknowledged || index <= feed->committed_alone)
		return true;
	if (runtime_now_us(feed->setup.runtime) >= feed->held_until_us &&
	    feed->setup.is_unfenced_since(feed->setup.context, feed->held_until_us)) {
		feed->committed_alone = index;
		return true;
	}
	if (index > feed->follower.sent && window_is_open(feed))
		timer_start_within(&feed->pump, 0);
	return false;
}

struct position feed_position(const struct feed *feed)
{
	return (struct position){ feed->epoch, feed->log.last };
}

uint64_t feed_acknowledged(const struct feed *feed)
{
	return feed->acknowledged;
}

uint64_t feed_committed_alone(const struct feed *feed)
{
	return feed->committed_alone;
}

bool feed_has_follower(const struct feed *feed)
{
	return feed->follower.has_replica;
}
