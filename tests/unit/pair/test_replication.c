/* A feed and a replica, with the link between them in the test's hands. */
#include "replication/codec.h"
#include "replication/feed.h"
#include "sm/base/alarm.h"
#include "sm/base/counter.h"
#include "sm/base/timer.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fake_platform.h"
#include "tests/unit/pair/history.h"
#include "tests/unit/pair/line.h"

#include <malloc.h>
#include <string.h>

#define KIB (1U << 10)
#define MIB (1U << 20)
#define LEASE_US (600 * US_PER_MS)

struct pair {
	struct fake_platform *fake;
	struct state *state; /* the master's */
	struct feed *feed;
	struct replica *replica;
	struct line down, up;
};

static void ignore_commit(G_GNUC_UNUSED void *context)
{
}

static void open_feed(struct pair *pair, struct position base)
{
	pair->feed =
		feed_new(&(struct feed_setup){ pair->fake->runtime, &pair->down.link, pair->state,
					       base, .committed = ignore_commit });
}

static struct pair *pair_new(unsigned size)
{
	struct pair *pair = g_new0(struct pair, 1);

	pair->fake = fake_platform_new();
	pair->state = state_new();
	state_fill(pair->state, size);
	line_init(&pair->down);
	line_init(&pair->up);
	open_feed(pair, (struct position){ 0 });
	pair->replica =
		replica_new(pair->fake->runtime, &pair->up.link, &bottomless_disk, state_new());
	return pair;
}

static void cut_link(struct pair *pair)
{
	line_empty(&pair->down);
	line_empty(&pair->up);
	feed_lose_follower(pair->feed);
	replica_unfollow(pair->replica);
}

static void pair_free(struct pair *pair)
{
	cut_link(pair);
	feed_free(pair->feed);
	replica_free(pair->replica);
	state_free(pair->state);
	fake_platform_free(pair->fake);
	g_free(pair);
}

typedef struct pair Pair;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pair, pair_free)

static bool deliver(struct pair *pair, struct line *line)
{
	g_autoptr(Pb__Frame) frame = line_take(line);

	if (!frame)
		return false;
	if (frame->body_case == PB__FRAME__BODY_FOLLOW)
		feed_receive_follow(pair->feed, frame->follow);
	else if (frame->body_case == PB__FRAME__BODY_ACK)
		feed_receive_ack(pair->feed, frame->ack);
	else if (frame->body_case == PB__FRAME__BODY_BEGIN)
		replica_receive_begin(pair->replica, frame->begin);
	else if (frame->body_case == PB__FRAME__BODY_BATCH)
		replica_receive_batch(pair->replica, frame->batch);
	else
		replica_receive_digest(pair->replica, frame->digest);
	return true;
}

static void follow(struct pair *pair)
{
	replica_follow(pair->replica, feed_position(pair->feed).epoch);
}

static bool is_following(const struct pair *pair)
{
	return replica_follows(pair->replica, feed_position(pair->feed).epoch);
}

/* One turn of both main loops. */
static void turn(struct pair *pair)
{
	follow(pair);
	while (deliver(pair, &pair->up))
		;
	timers_run(pair->fake->runtime);
	while (deliver(pair, &pair->down))
		;
}

static void run(struct pair *pair, uint64_t duration_us)
{
	for (uint64_t end_us = pair->fake->now_us + duration_us; pair->fake->now_us < end_us;) {
		turn(pair);
		pair->fake->now_us += US_PER_MS;
	}
}

static void catch_up(struct pair *pair)
{
	for (unsigned ms = 0; !is_following(pair) || !feed_has_follower(pair->feed) ||
			      feed_acknowledged(pair->feed) != pair->state->serial;
	     ms++) {
		assert_in_range(ms, 0, 5000);
		run(pair, US_PER_MS);
	}
	assert_same_state(pair->state, replica_state(pair->replica));
}

static struct pair *pair_in_sync(unsigned size)
{
	struct pair *pair = pair_new(size);

	catch_up(pair);
	return pair;
}

static uint64_t count(const struct pair *pair, const char *name)
{
	return counter_value(pair->fake->runtime, name);
}

static const char *mismatch(const struct pair *pair)
{
	return alarm_text(pair->fake->runtime, alarm_named("replica_mismatch"));
}

static uint64_t change_something(struct pair *pair)
{
	state_reroute(pair->state, 1);
	return pair->state->serial;
}

/* Snapshot and log */

TEST(a_snapshot_is_a_copy_however_the_state_changes_meanwhile)
{
	for (unsigned seed = 0; seed < 300; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(Pair) pair = pair_new(seed % 10 ? 1 : 1200);

		while (!is_following(pair)) {
			for (int n = g_rand_int_range(random, 0, 60); n > 0; n--)
				state_stir(pair->state, random);
			run(pair, US_PER_MS);
		}
		catch_up(pair);
		assert_int_equal(count(pair, "snapshots_sent"), 1);
	}
}

TEST(a_snapshot_goes_in_small_steps_though_one_group_holds_every_port)
{
	g_autoptr(Pair) pair = pair_new(12000);

	while (!is_following(pair)) {
		unsigned sent_before = pair->down.frames_sent;

		turn(pair);
		assert_in_range(pair->down.frames_sent - sent_before, 1, 2);
	}
	assert_in_range(pair->down.largest_frame, 1, 128 * KIB);
}

TEST(a_snapshot_that_is_cut_short_leaves_the_old_state_whole)
{
	g_autoptr(Pair) pair = pair_in_sync(100);
	g_autoptr(GPtrArray) before = state_facts(replica_state(pair->replica), false);
	struct position position = replica_position(pair->replica);

	cut_link(pair);
	state_reroute(pair->state, 3 * MIB);
	run(pair, 5 * US_PER_MS);
	assert_int_equal(count(pair, "snapshots_sent"), 2);
	assert_false(is_following(pair));
	assert_false(feed_promise(pair->feed, pair->fake->now_us + LEASE_US));
	cut_link(pair);

	g_autoptr(GPtrArray) after = state_facts(replica_state(pair->replica), false);

	assert_same_facts(before, after);
	assert_int_equal(replica_position(pair->replica).index, position.index);
	catch_up(pair);
}

TEST(a_standby_that_was_briefly_away_catches_up_from_the_log)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Pair) pair = pair_in_sync(100);

	for (unsigned round = 0; round < 200; round++) {
		for (unsigned n = 0; n < 20; n++)
			state_stir(pair->state, random);
		run(pair, g_rand_int_range(random, 0, 20) * US_PER_MS);
		cut_link(pair);
	}
	catch_up(pair);
	assert_int_equal(count(pair, "snapshots_sent"), 1);
}

static void begin_new_epoch(struct pair *pair)
{
	struct position base = feed_position(pair->feed);

	cut_link(pair);
	feed_free(pair->feed);
	open_feed(pair, base);
	change_something(pair);
}

TEST(only_a_standby_that_stands_where_the_epoch_began_is_spared_a_snapshot)
{
	g_autoptr(Pair) pair = pair_in_sync(10);

	begin_new_epoch(pair);
	catch_up(pair);
	assert_int_equal(count(pair, "snapshots_sent"), 1);
	change_something(pair);
	begin_new_epoch(pair);
	catch_up(pair);
	assert_int_equal(count(pair, "snapshots_sent"), 2);
}

TEST(changes_that_nobody_awaits_share_a_frame)
{
	g_autoptr(Pair) pair = pair_in_sync(10);
	unsigned sent_before = pair->down.frames_sent;

	for (unsigned n = 0; n < 100; n++) {
		change_something(pair);
		turn(pair);
	}
	catch_up(pair);
	assert_int_equal(pair->down.frames_sent - sent_before, 1);
}

/* Commitment */

TEST(under_a_promise_only_the_acknowledgement_commits_and_no_time_is_lost)
{
	g_autoptr(Pair) pair = pair_in_sync(10);

	assert_true(feed_promise(pair->feed, pair->fake->now_us + LEASE_US));

	uint64_t index = change_something(pair);

	assert_false(feed_is_committed(pair->feed, index));
	turn(pair);
	assert_int_equal(replica_position(pair->replica).index, index);
	assert_false(feed_is_committed(pair->feed, index));
	turn(pair);
	assert_true(feed_is_committed(pair->feed, index));
}

TEST(a_promise_outlasts_the_stream_but_not_a_goodbye)
{
	g_autoptr(Pair) pair = pair_in_sync(10);

	assert_true(feed_promise(pair->feed, pair->fake->now_us + LEASE_US));
	cut_link(pair);
	fake_platform_run(pair->fake, LEASE_US - 1);
	assert_false(feed_is_committed(pair->feed, change_something(pair)));
	fake_platform_run(pair->fake, 1);
	assert_true(feed_is_committed(pair->feed, pair->state->serial));

	catch_up(pair);
	assert_true(feed_promise(pair->feed, pair->fake->now_us + LEASE_US));
	feed_release(pair->feed);
	assert_true(feed_is_committed(pair->feed, change_something(pair)));
}

TEST(no_lease_is_given_until_the_standby_has_what_was_committed_without_it)
{
	g_autoptr(Pair) pair = pair_in_sync(10);

	assert_true(feed_is_committed(pair->feed, change_something(pair)));
	assert_false(feed_promise(pair->feed, pair->fake->now_us + LEASE_US));
	catch_up(pair);
	assert_true(feed_promise(pair->feed, pair->fake->now_us + LEASE_US));
}

TEST(an_acknowledgement_of_what_was_never_sent_commits_nothing)
{
	g_autoptr(Pair) pair = pair_in_sync(10);

	assert_true(feed_promise(pair->feed, pair->fake->now_us + LEASE_US));

	uint64_t index = change_something(pair);

	feed_receive_ack(pair->feed, &(Pb__Ack){ MESSAGE(ack), 1, UINT64_MAX, index });
	assert_false(feed_is_committed(pair->feed, index));
}

/* A standby that stops reading */

static size_t heap_size(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

TEST(a_standby_that_stops_reading_is_waited_for_no_longer)
{
	g_autoptr(Pair) pair = pair_in_sync(10);
	uint64_t index = change_something(pair), began_us = pair->fake->now_us;

	/* Its heartbeats still come, and each asks for a lease. */
	do {
		feed_promise(pair->feed, pair->fake->now_us + LEASE_US);
		fake_platform_run(pair->fake, 30 * US_PER_MS);
		assert_in_range(pair->fake->now_us - began_us, 0, 3 * US_PER_S);
	} while (!feed_is_committed(pair->feed, index));
	assert_false(feed_promise(pair->feed, pair->fake->now_us + LEASE_US));
}

TEST(a_standby_that_stops_reading_costs_bounded_memory_and_holds_up_no_heartbeat)
{
	g_autoptr(Pair) pair = pair_in_sync(3000);
	size_t heap_before = heap_size();

	for (unsigned n = 0; n < 80; n++) {
		state_reroute(pair->state, MIB);
		fake_platform_run(pair->fake, US_PER_S);
	}
	/* This is all that a heartbeat could have to wait behind. */
	assert_in_range(pair->down.waiting_bytes, 1, 400 * KIB);
	assert_true(heap_size() < heap_before + 72 * MIB);

	/* It wakes, and first acknowledges what it was sent before the log ran out. */
	while (deliver(pair, &pair->down))
		;
	while (deliver(pair, &pair->up)) {
		fake_platform_run(pair->fake, US_PER_MS);
		assert_false(feed_has_follower(pair->feed));
	}
	catch_up(pair);
	assert_int_equal(count(pair, "snapshots_sent"), 2);
	change_something(pair);
	fake_platform_run(pair->fake, US_PER_MS); /* a worker frees the old replica */
	assert_true(heap_size() < heap_before + 8 * MIB);
}

TEST(a_late_acknowledgement_is_not_taken_for_that_of_a_snapshot)
{
	g_autoptr(Pair) pair = pair_in_sync(1);

	state_reroute(pair->state, MIB);
	fake_platform_run(pair->fake, US_PER_S);
	while (deliver(pair, &pair->down))
		;
	state_reroute(pair->state, 70 * MIB);
	fake_platform_run(pair->fake, US_PER_S);
	assert_int_equal(count(pair, "snapshots_sent"), 2);
	while (deliver(pair, &pair->up)) {
		fake_platform_run(pair->fake, US_PER_MS);
		assert_false(feed_has_follower(pair->feed));
	}
}

/* Digests and repair */

TEST(equal_states_never_raise_the_alarm)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Pair) pair = pair_in_sync(1200);

	for (unsigned ms = 0; ms < 20000; ms++) {
		state_stir(pair->state, random);
		run(pair, US_PER_MS);
	}
	assert_true(count(pair, "digests_compared") > FACT_KIND_COUNT);
	assert_int_equal(count(pair, "replica_repairs"), 0);
}

static void note_kind(void *kind, const struct change *change)
{
	*(enum fact_kind *)kind = change->kind;
}

/* Changes the standby's state behind the master's back, and returns what kind of fact it hit. */
static enum fact_kind damage(struct pair *pair, GRand *random)
{
	struct state *state = replica_state(pair->replica);
	enum fact_kind kind;
	struct change_sink observer = { note_kind, &kind };

	state_observe(state, &observer);
	state_stir(state, random);
	state_unobserve(state, &observer);
	return kind;
}

static void await_mismatch(struct pair *pair)
{
	for (unsigned ms = 0; !mismatch(pair); ms += 10) {
		assert_in_range(ms, 0, 10000);
		pair->fake->now_us += 10 * US_PER_MS;
		turn(pair);
	}
}

TEST(damage_to_any_kind_of_fact_is_found_named_and_repaired)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Pair) pair = pair_in_sync(1);
	unsigned kinds_named = 0;

	for (unsigned round = 1; round <= 200; round++) {
		state_stir(pair->state, random);
		catch_up(pair);

		enum fact_kind kind = damage(pair, random);

		await_mismatch(pair);
		if (strstr(mismatch(pair), codec_kind_name(kind)))
			kinds_named |= 1U << kind;
		assert_false(is_following(pair));
		assert_int_equal(replica_position(pair->replica).epoch, 0);
		catch_up(pair);
		assert_null(mismatch(pair));
		assert_int_equal(count(pair, "replica_repairs"), round);
	}
	assert_int_equal(kinds_named, (1U << FACT_KIND_COUNT) - 1);
}

static void expect_repair(struct pair *pair)
{
	assert_non_null(mismatch(pair));
	assert_false(is_following(pair));
	assert_int_equal(pair->up.frames.length, 0);
	catch_up(pair);
	assert_null(mismatch(pair));
}

TEST(a_batch_that_cannot_be_read_or_applied_is_not_acknowledged)
{
	g_autoptr(Pair) pair = pair_in_sync(10);
	g_autoptr(GByteArray) orphan = g_byte_array_new();

	codec_append(orphan, &(struct change){ FACT_ALIAS, .alias = { 1, 1, 1, 0 } });
	for (unsigned cut = 0; cut < 2; cut++) {
		Pb__Batch batch = { MESSAGE(batch), .changes = { orphan->len - cut, orphan->data },
				    .index = pair->state->serial + 1 };

		replica_receive_batch(pair->replica, &batch);
		expect_repair(pair);
	}
}

TEST(a_gap_in_the_log_is_noticed_at_once)
{
	g_autoptr(Pair) pair = pair_in_sync(10);

	state_reroute(pair->state, 100 * KIB);
	fake_platform_run(pair->fake, 100 * US_PER_MS);
	frame_free(line_take(&pair->down));
	assert_true(deliver(pair, &pair->down));
	expect_repair(pair);
}

TEST(a_standby_with_no_position_takes_no_log)
{
	g_autoptr(Pair) pair = pair_new(10);

	follow(pair);
	line_empty(&pair->up);
	replica_receive_begin(pair->replica, &(Pb__Begin){ MESSAGE(begin), .request = 1,
							   feed_position(pair->feed).epoch });
	expect_repair(pair);
}

TEST(a_difference_that_no_snapshot_cures_is_not_chased_without_pause)
{
	g_autoptr(Pair) pair = pair_in_sync(1);
	Pb__Digest wrong = { MESSAGE(digest), .kind = FACT_SUBNET, .field_count = 1 };

	for (unsigned ms = 0; ms < 5000; ms++) {
		replica_receive_digest(pair->replica, &wrong);
		run(pair, US_PER_MS);
	}
	assert_in_range(count(pair, "snapshots_sent"), 2, 7);
}

TEST(the_alarm_ends_when_the_standby_becomes_master)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Pair) pair = pair_in_sync(1);

	damage(pair, random);
	await_mismatch(pair);
	replica_lead(pair->replica);
	assert_null(mismatch(pair));
}

/* Two releases */

/* As a release that knows more fields of each kind, and one kind more, or else fewer of both. */
static void follow_as_release(struct pair *pair, int newer_by)
{
	uint32_t field_counts[FACT_KIND_COUNT + 1] = { [FACT_KIND_COUNT] = 1 };

	follow(pair);

	g_autoptr(Pb__Frame) frame = line_take(&pair->up);
	Pb__Follow request = *frame->follow;

	for (enum fact_kind kind = 0; kind < FACT_KIND_COUNT; kind++)
		field_counts[kind] = codec_field_count(kind) + newer_by;
	request.field_counts = field_counts;
	request.n_field_counts = FACT_KIND_COUNT + newer_by;
	feed_receive_follow(pair->feed, &request);
}

TEST(digests_leave_out_what_an_older_standby_does_not_know)
{
	g_autoptr(Pair) pair = pair_new(1);
	struct quarantine_fact of_last_kind = { .node_guid = 1, .number = 1 };

	state_put_quarantine(pair->state, &of_last_kind);
	state_put_subnet(pair->state, &(struct subnet_fact){ .qos_hash = 1 });
	follow_as_release(pair, -1);
	catch_up(pair);

	struct state *older = replica_state(pair->replica);

	state_remove_quarantine(older, &of_last_kind);
	state_put_subnet(older, &(struct subnet_fact){ 0 });
	run(pair, 15 * US_PER_S);
	assert_int_equal(count(pair, "replica_repairs"), 0);
	state_put_subnet(older, &(struct subnet_fact){ .term = 1 });
	await_mismatch(pair);
}

TEST(a_newer_standby_is_checked_in_what_the_master_knows)
{
	g_autoptr(Pair) pair = pair_new(1);

	follow_as_release(pair, 1);
	catch_up(pair);
	run(pair, 15 * US_PER_S);
	assert_int_equal(count(pair, "replica_repairs"), 0);
	state_put_subnet(replica_state(pair->replica), &(struct subnet_fact){ .qos_hash = 1 });
	await_mismatch(pair);
}

/* It was master, so it may hold facts that the new master would never keep up or remove. */
TEST(a_newer_release_starts_an_older_ones_epoch_from_a_snapshot)
{
	g_autoptr(Pair) pair = pair_in_sync(1);

	begin_new_epoch(pair);
	follow_as_release(pair, 1);
	catch_up(pair);
	assert_int_equal(count(pair, "snapshots_sent"), 2);
	cut_link(pair);
	follow_as_release(pair, 1);
	catch_up(pair);
	assert_int_equal(count(pair, "snapshots_sent"), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_snapshot_is_a_copy_however_the_state_changes_meanwhile),
		cmocka_unit_test(a_snapshot_goes_in_small_steps_though_one_group_holds_every_port),
		cmocka_unit_test(a_snapshot_that_is_cut_short_leaves_the_old_state_whole),
		cmocka_unit_test(a_standby_that_was_briefly_away_catches_up_from_the_log),
		cmocka_unit_test(
			only_a_standby_that_stands_where_the_epoch_began_is_spared_a_snapshot),
		cmocka_unit_test(changes_that_nobody_awaits_share_a_frame),
		cmocka_unit_test(
			under_a_promise_only_the_acknowledgement_commits_and_no_time_is_lost),
		cmocka_unit_test(a_promise_outlasts_the_stream_but_not_a_goodbye),
		cmocka_unit_test(
			no_lease_is_given_until_the_standby_has_what_was_committed_without_it),
		cmocka_unit_test(an_acknowledgement_of_what_was_never_sent_commits_nothing),
		cmocka_unit_test(a_standby_that_stops_reading_is_waited_for_no_longer),
		cmocka_unit_test(
			a_standby_that_stops_reading_costs_bounded_memory_and_holds_up_no_heartbeat),
		cmocka_unit_test(a_late_acknowledgement_is_not_taken_for_that_of_a_snapshot),
		cmocka_unit_test(equal_states_never_raise_the_alarm),
		cmocka_unit_test(damage_to_any_kind_of_fact_is_found_named_and_repaired),
		cmocka_unit_test(a_batch_that_cannot_be_read_or_applied_is_not_acknowledged),
		cmocka_unit_test(a_gap_in_the_log_is_noticed_at_once),
		cmocka_unit_test(a_standby_with_no_position_takes_no_log),
		cmocka_unit_test(a_difference_that_no_snapshot_cures_is_not_chased_without_pause),
		cmocka_unit_test(the_alarm_ends_when_the_standby_becomes_master),
		cmocka_unit_test(digests_leave_out_what_an_older_standby_does_not_know),
		cmocka_unit_test(a_newer_standby_is_checked_in_what_the_master_knows),
		cmocka_unit_test(a_newer_release_starts_an_older_ones_epoch_from_a_snapshot),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
