/* A standby that skips a kind of record, its release being older, is not current. */
#include "replication/codec.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/pair/history.h"
#include "tests/unit/pair/tandem.h"

#define LEASE_US (600 * US_PER_MS)

/* The master's end. The standby says that it lacks the kinds from quarantines on, and acknowledges
 * everything. */

static const struct quarantine_record of_last_kind = { .node_guid = 1, .number = 1 };

static bool promise(struct tandem *tandem)
{
	return leader_promise(tandem->leader, tandem->fake->now_us + LEASE_US);
}

static struct tandem *tandem_with_older_standby(void)
{
	struct tandem *tandem = tandem_new(1);

	tandem_follow_as_release(tandem, -1);
	tandem_catch_up(tandem);
	assert_true(promise(tandem));
	assert_null(leader_skipped_kind(tandem->leader));
	return tandem;
}

static void assert_not_current(struct tandem *tandem)
{
	uint64_t promised_until_us = leader_promised_until_us(tandem->leader);

	tandem_run(tandem, 100 * US_PER_MS);
	assert_int_equal(replica_position(tandem->replica).index, tandem->state->serial);
	assert_false(promise(tandem));
	assert_int_equal(leader_promised_until_us(tandem->leader), promised_until_us);
	assert_false(leader_is_committed(tandem->leader, tandem->state->serial));
	assert_int_not_equal(leader_position(tandem->leader).index, tandem->state->serial);
	assert_string_equal(leader_skipped_kind(tandem->leader), "quarantine");
}

TEST(a_snapshot_with_a_kind_that_the_standby_lacks_earns_no_lease)
{
	g_autoptr(Tandem) tandem = tandem_new(1);

	state_put_quarantine(tandem->state, &of_last_kind);
	tandem_begin_new_epoch(tandem);
	tandem_follow_as_release(tandem, -1);
	assert_not_current(tandem);
}

TEST(a_record_that_the_standby_skips_ends_the_lease_until_it_is_removed)
{
	g_autoptr(Tandem) tandem = tandem_with_older_standby();

	state_put_quarantine(tandem->state, &of_last_kind);
	assert_not_current(tandem);
	tandem_run(tandem, 15 * US_PER_S);
	assert_not_current(tandem);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 1);

	state_remove_quarantine(tandem->state, &of_last_kind);
	tandem_catch_up(tandem);
	assert_true(promise(tandem));
	assert_null(leader_skipped_kind(tandem->leader));
}

TEST(a_standby_can_do_without_the_configuration)
{
	g_autoptr(Tandem) tandem = tandem_with_older_standby();

	state_put_config(tandem->state, &(struct config_record){ .version = 1, .size = 1 });
	tandem_catch_up(tandem);
	assert_true(promise(tandem));
	tandem_cut_link(tandem);
	tandem_begin_new_epoch(tandem);
	tandem_follow_as_release(tandem, -1);
	tandem_catch_up(tandem);
	assert_true(promise(tandem));
}

TEST(a_standby_that_skips_gains_nothing_by_reconnecting)
{
	g_autoptr(Tandem) tandem = tandem_with_older_standby();

	tandem_cut_link(tandem);
	state_put_quarantine(tandem->state, &of_last_kind);
	for (unsigned n = 0; n < 2; n++) {
		tandem_follow_as_release(tandem, -1);
		assert_not_current(tandem);
		tandem_cut_link(tandem);
	}
}

/* The standby's end. Each batch is one record, whose kind has the field number 99. */

static uint8_t of_later_kind[] = { 0x0a, 0x05, 0x9a, 0x06, 0x02, 0x08, 0x01 };

static void receive_later_kind(struct tandem *tandem)
{
	replica_receive_batch(tandem->replica,
			      &(Pb__Batch){ MESSAGE(batch),
					    { sizeof of_later_kind, of_later_kind },
					    .index = tandem->state->serial + 1 });
}

static void assert_whole_only_after_a_snapshot(struct tandem *tandem)
{
	tandem_change_something(tandem);
	tandem_run(tandem, 100 * US_PER_MS);
	assert_true(replica_has_skipped(tandem->replica));
	assert_false(tandem_is_following(tandem));
	assert_int_equal(replica_position(tandem->replica).epoch, 0);
	assert_false(leader_is_committed(tandem->leader, tandem->state->serial));
	/* It still keeps up what it knows, such as the LIDs of absent ports. */
	assert_same_state(tandem->state, replica_state(tandem->replica));
	assert_null(tandem_mismatch(tandem));

	tandem_cut_link(tandem);
	tandem_catch_up(tandem);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 2);
	assert_false(replica_has_skipped(tandem->replica));
}

TEST(a_standby_that_skips_a_record_of_the_log_does_not_follow)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(1);

	receive_later_kind(tandem);
	assert_whole_only_after_a_snapshot(tandem);
}

TEST(a_standby_that_skips_a_record_of_a_snapshot_does_not_follow)
{
	g_autoptr(Tandem) tandem = tandem_new(1);

	tandem_follow(tandem);
	tandem_deliver(tandem, &tandem->up);
	tandem_deliver(tandem, &tandem->down);
	receive_later_kind(tandem);
	assert_whole_only_after_a_snapshot(tandem);
}

TEST(a_standby_follows_on_past_an_optional_record_that_it_cannot_read)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(1);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint64_t index = tandem->state->serial + 1;

	codec_append(bytes, &(struct change){ RECORD_BASELINE_NODE, .removed = true });
	/* The record's tag, in two bytes, follows the change's own tag and length, and `removed`.
	 */
	assert_int_equal(bytes->data[5], 0x01);
	bytes->data[5] = 0x06;
	replica_receive_batch(tandem->replica,
			      &(Pb__Batch){ MESSAGE(batch), frame_bytes(bytes), .index = index });
	assert_true(tandem_is_following(tandem));
	assert_int_equal(replica_position(tandem->replica).index, index);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_snapshot_with_a_kind_that_the_standby_lacks_earns_no_lease),
		cmocka_unit_test(
			a_record_that_the_standby_skips_ends_the_lease_until_it_is_removed),
		cmocka_unit_test(a_standby_can_do_without_the_configuration),
		cmocka_unit_test(a_standby_follows_on_past_an_optional_record_that_it_cannot_read),
		cmocka_unit_test(a_standby_that_skips_gains_nothing_by_reconnecting),
		cmocka_unit_test(a_standby_that_skips_a_record_of_the_log_does_not_follow),
		cmocka_unit_test(a_standby_that_skips_a_record_of_a_snapshot_does_not_follow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
