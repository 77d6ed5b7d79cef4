/* The log, snapshots, and when a change counts as committed. */
#include "tests/unit/cmocka_all.h"
#include "tests/unit/pair/history.h"
#include "tests/unit/pair/tandem.h"

#include <malloc.h>

#define KIB (1U << 10)
#define MIB (1U << 20)
#define LEASE_US (600 * US_PER_MS)

/* Snapshot and log */

TEST(a_snapshot_is_a_copy_however_the_state_changes_meanwhile)
{
	for (unsigned seed = 0; seed < 300; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(Tandem) tandem = tandem_new(seed % 10 ? 1 : 1200);

		while (!tandem_is_following(tandem)) {
			for (int n = g_rand_int_range(random, 0, 60); n > 0; n--)
				state_stir(tandem->state, random);
			tandem_run(tandem, US_PER_MS);
		}
		tandem_catch_up(tandem);
		assert_int_equal(tandem_count(tandem, "snapshots_sent"), 1);
	}
}

TEST(a_snapshot_goes_in_small_steps_though_one_group_holds_every_port)
{
	g_autoptr(Tandem) tandem = tandem_new(12000);

	while (!tandem_is_following(tandem)) {
		unsigned sent_before = tandem->down.frames_sent;

		tandem_turn(tandem);
		assert_in_range(tandem->down.frames_sent - sent_before, 1, 2);
	}
	assert_in_range(tandem->down.largest_frame, 1, 128 * KIB);
}

TEST(a_snapshot_goes_in_small_frames_though_one_port_has_more_than_the_largest_holds)
{
	g_autoptr(Tandem) tandem = tandem_new(10);
	const struct endport *endport = guid_tree_ceiling(tandem->state->endports, 0);

	for (uint64_t id = 0; id < 25000; id++)
		state_put_service(tandem->state,
				  &(struct service_record){ endport->record.guid, .id = id });
	tandem_catch_up(tandem);
	assert_in_range(tandem->down.largest_frame, 1, 512 * KIB);
}

TEST(a_snapshot_that_is_cut_short_leaves_the_old_state_whole)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(100);
	g_autoptr(GPtrArray) before = state_records(replica_state(tandem->replica), false);
	struct position position = replica_position(tandem->replica);

	tandem_cut_link(tandem);
	state_reroute(tandem->state, 3 * MIB);
	tandem_run(tandem, 5 * US_PER_MS);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 2);
	assert_false(tandem_is_following(tandem));
	assert_false(leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US));
	tandem_cut_link(tandem);

	g_autoptr(GPtrArray) after = state_records(replica_state(tandem->replica), false);

	assert_same_records(before, after);
	assert_int_equal(replica_position(tandem->replica).index, position.index);
	tandem_catch_up(tandem);
}

TEST(a_standby_that_was_briefly_away_catches_up_from_the_log)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Tandem) tandem = tandem_in_sync(100);

	for (unsigned round = 0; round < 200; round++) {
		for (unsigned n = 0; n < 20; n++)
			state_stir(tandem->state, random);
		tandem_run(tandem, g_rand_int_range(random, 0, 20) * US_PER_MS);
		tandem_cut_link(tandem);
	}
	tandem_catch_up(tandem);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 1);
}

TEST(only_a_standby_that_stands_where_the_epoch_began_is_spared_a_snapshot)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);

	tandem_begin_new_epoch(tandem);
	tandem_catch_up(tandem);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 1);
	tandem_change_something(tandem);
	tandem_begin_new_epoch(tandem);
	tandem_catch_up(tandem);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 2);
}

TEST(changes_that_nobody_awaits_share_a_frame)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);
	unsigned sent_before = tandem->down.frames_sent;

	for (unsigned n = 0; n < 100; n++) {
		tandem_change_something(tandem);
		tandem_turn(tandem);
	}
	tandem_catch_up(tandem);
	assert_int_equal(tandem->down.frames_sent - sent_before, 1);
}

/* Commitment */

/* As a master does that holds a reply and has not been fenced. */
static bool await_commit(struct tandem *tandem, uint64_t index)
{
	if (tandem->fake->now_us >= leader_promised_until_us(tandem->leader))
		leader_commit_alone(tandem->leader, index);
	else
		leader_flush(tandem->leader, index);
	return leader_is_committed(tandem->leader, index);
}

TEST(a_query_commits_nothing_though_no_promise_holds)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);

	assert_false(leader_is_committed(tandem->leader, tandem_change_something(tandem)));
	assert_int_equal(leader_committed_alone(tandem->leader), 0);
}

TEST(under_a_promise_only_the_acknowledgement_commits_and_no_time_is_lost)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);

	assert_true(leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US));

	uint64_t index = tandem_change_something(tandem);

	assert_false(await_commit(tandem, index));
	tandem_turn(tandem);
	assert_int_equal(replica_position(tandem->replica).index, index);
	assert_false(await_commit(tandem, index));
	tandem_turn(tandem);
	assert_true(await_commit(tandem, index));
}

TEST(a_promise_outlasts_the_stream_but_not_a_goodbye)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);

	assert_true(leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US));
	tandem_cut_link(tandem);
	fake_platform_run(tandem->fake, LEASE_US - 1);
	assert_false(await_commit(tandem, tandem_change_something(tandem)));
	fake_platform_run(tandem->fake, 1);
	assert_true(await_commit(tandem, tandem->state->serial));

	tandem_catch_up(tandem);
	assert_true(leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US));
	leader_release(tandem->leader);
	assert_true(await_commit(tandem, tandem_change_something(tandem)));
}

TEST(no_lease_is_given_until_the_standby_has_what_was_committed_without_it)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);

	assert_true(await_commit(tandem, tandem_change_something(tandem)));
	assert_false(leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US));
	tandem_catch_up(tandem);
	assert_true(leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US));
}

TEST(an_acknowledgement_of_what_was_never_sent_commits_nothing)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);

	assert_true(leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US));

	uint64_t index = tandem_change_something(tandem);

	leader_receive_ack(tandem->leader, &(Pb__Ack){ MESSAGE(ack), 1, UINT64_MAX, index, 0 });
	assert_false(await_commit(tandem, index));
}

/* A standby that stops reading */

static size_t heap_size(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

TEST(a_standby_that_stops_reading_is_waited_for_no_longer)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);
	uint64_t index = tandem_change_something(tandem), began_us = tandem->fake->now_us;

	/* Its heartbeats still come, and each asks for a lease. */
	do {
		leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US);
		fake_platform_run(tandem->fake, 30 * US_PER_MS);
		assert_in_range(tandem->fake->now_us - began_us, 0, 3 * US_PER_S);
	} while (!await_commit(tandem, index));
	assert_false(leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US));
}

TEST(a_standby_that_stops_reading_costs_bounded_memory_and_holds_up_no_heartbeat)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(3000);
	size_t heap_before = heap_size();

	for (unsigned n = 0; n < 80; n++) {
		state_reroute(tandem->state, MIB);
		fake_platform_run(tandem->fake, US_PER_S);
	}
	/* This is all that a heartbeat could have to wait behind. */
	assert_in_range(tandem->down.waiting_bytes, 1, 400 * KIB);
	assert_true(heap_size() < heap_before + 72 * MIB);

	/* It wakes, and first acknowledges what it was sent before the log ran out. */
	while (tandem_deliver(tandem, &tandem->down))
		;
	while (tandem_deliver(tandem, &tandem->up)) {
		fake_platform_run(tandem->fake, US_PER_MS);
		assert_false(leader_has_follower(tandem->leader));
	}
	tandem_catch_up(tandem);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 2);
	tandem_change_something(tandem);
	fake_platform_run(tandem->fake, US_PER_MS); /* a worker frees the old replica */
	assert_true(heap_size() < heap_before + 8 * MIB);
}

TEST(a_late_acknowledgement_is_not_taken_for_that_of_a_snapshot)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(1);

	state_reroute(tandem->state, MIB);
	fake_platform_run(tandem->fake, US_PER_S);
	while (tandem_deliver(tandem, &tandem->down))
		;
	state_reroute(tandem->state, 70 * MIB);
	fake_platform_run(tandem->fake, US_PER_S);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 2);
	while (tandem_deliver(tandem, &tandem->up)) {
		fake_platform_run(tandem->fake, US_PER_MS);
		assert_false(leader_has_follower(tandem->leader));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_snapshot_is_a_copy_however_the_state_changes_meanwhile),
		cmocka_unit_test(a_snapshot_goes_in_small_steps_though_one_group_holds_every_port),
		cmocka_unit_test(
			a_snapshot_goes_in_small_frames_though_one_port_has_more_than_the_largest_holds),
		cmocka_unit_test(a_snapshot_that_is_cut_short_leaves_the_old_state_whole),
		cmocka_unit_test(a_standby_that_was_briefly_away_catches_up_from_the_log),
		cmocka_unit_test(
			only_a_standby_that_stands_where_the_epoch_began_is_spared_a_snapshot),
		cmocka_unit_test(changes_that_nobody_awaits_share_a_frame),
		cmocka_unit_test(a_query_commits_nothing_though_no_promise_holds),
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
