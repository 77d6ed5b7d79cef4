/* A replica that differs from its master, by damage or by release. */
#include "replication/codec.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/pair/history.h"
#include "tests/unit/pair/tandem.h"

#include <string.h>

#define KIB (1U << 10)

/* Digests and repair */

TEST(equal_states_never_raise_the_alarm)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Tandem) tandem = tandem_in_sync(1200);

	for (unsigned ms = 0; ms < 20000; ms++) {
		state_stir(tandem->state, random);
		tandem_run(tandem, US_PER_MS);
	}
	assert_true(tandem_count(tandem, "digests_compared") > RECORD_KIND_COUNT);
	assert_int_equal(tandem_count(tandem, "replica_repairs"), 0);
}

static void note_kind(void *kind, const struct change *change)
{
	*(enum record_kind *)kind = change->kind;
}

/* Changes the standby's state behind the master's back, and returns what kind of record it hit. */
static enum record_kind damage(struct tandem *tandem, GRand *random)
{
	struct state *state = replica_state(tandem->replica);
	enum record_kind kind;
	struct change_sink observer = { note_kind, &kind };

	state_observe(state, &observer);
	state_stir(state, random);
	state_unobserve(state, &observer);
	return kind;
}

static void await_mismatch(struct tandem *tandem)
{
	for (unsigned ms = 0; !tandem_mismatch(tandem); ms += 10) {
		assert_in_range(ms, 0, 10000);
		tandem->fake->now_us += 10 * US_PER_MS;
		tandem_turn(tandem);
	}
}

TEST(damage_to_any_kind_of_record_is_found_named_and_repaired)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Tandem) tandem = tandem_in_sync(1);
	unsigned kinds_named = 0;

	for (unsigned round = 1; kinds_named != (1U << RECORD_KIND_COUNT) - 1; round++) {
		assert_in_range(round, 1, 2000);
		state_stir(tandem->state, random);
		tandem_catch_up(tandem);

		enum record_kind kind = damage(tandem, random);

		await_mismatch(tandem);
		if (strstr(tandem_mismatch(tandem), codec_kind_name(kind)))
			kinds_named |= 1U << kind;
		assert_false(tandem_is_following(tandem));
		assert_int_equal(replica_position(tandem->replica).epoch, 0);
		tandem_catch_up(tandem);
		assert_null(tandem_mismatch(tandem));
		assert_int_equal(tandem_count(tandem, "replica_repairs"), round);
	}
}

static void expect_repair(struct tandem *tandem)
{
	assert_non_null(tandem_mismatch(tandem));
	assert_false(tandem_is_following(tandem));
	assert_int_equal(tandem->up.frames.length, 0);
	tandem_catch_up(tandem);
	assert_null(tandem_mismatch(tandem));
}

TEST(a_batch_that_cannot_be_read_or_applied_is_not_acknowledged)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);
	g_autoptr(GByteArray) orphan = g_byte_array_new();

	codec_append(orphan, &(struct change){ RECORD_ALIAS, .alias = { 1, 1, 1, 0 } });
	for (unsigned cut = 0; cut < 2; cut++) {
		Pb__Batch batch = { MESSAGE(batch), .changes = { orphan->len - cut, orphan->data },
				    .index = tandem->state->serial + 1 };

		replica_receive_batch(tandem->replica, &batch);
		expect_repair(tandem);
	}
}

TEST(a_gap_in_the_log_is_noticed_at_once)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(10);

	state_reroute(tandem->state, 100 * KIB);
	fake_platform_run(tandem->fake, 100 * US_PER_MS);
	frame_free(line_take(&tandem->down));
	assert_true(tandem_deliver(tandem, &tandem->down));
	expect_repair(tandem);
}

TEST(a_standby_with_no_position_takes_no_log)
{
	g_autoptr(Tandem) tandem = tandem_new(10);

	tandem_follow(tandem);
	line_empty(&tandem->up);
	replica_receive_begin(tandem->replica,
			      &(Pb__Begin){ MESSAGE(begin), .request = 1,
					    leader_position(tandem->leader).epoch });
	expect_repair(tandem);
}

TEST(a_difference_that_no_snapshot_cures_is_not_chased_without_pause)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(1);
	Pb__Digest wrong = { MESSAGE(digest), .kind = RECORD_SUBNET, .field_count = 1 };

	for (unsigned ms = 0; ms < 5000; ms++) {
		replica_receive_digest(tandem->replica, &wrong);
		tandem_run(tandem, US_PER_MS);
	}
	assert_in_range(tandem_count(tandem, "snapshots_sent"), 2, 7);
}

TEST(the_alarm_ends_when_the_standby_becomes_master)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(Tandem) tandem = tandem_in_sync(1);

	damage(tandem, random);
	await_mismatch(tandem);
	replica_lead(tandem->replica);
	assert_null(tandem_mismatch(tandem));
}

/* Two releases */

TEST(digests_leave_out_what_an_older_standby_does_not_know)
{
	g_autoptr(Tandem) tandem = tandem_new(1);

	state_put_subnet(tandem->state, &(struct subnet_record){ .has_stopgap_routes = true });
	tandem_follow_as_release(tandem, -1);
	tandem_catch_up(tandem);

	struct state *older = replica_state(tandem->replica);

	state_put_quarantine(older, &(struct quarantine_record){ .node_guid = 1, .number = 1 });
	state_put_subnet(older, &(struct subnet_record){ 0 });
	tandem_run(tandem, 15 * US_PER_S);
	assert_int_equal(tandem_count(tandem, "replica_repairs"), 0);
	state_put_subnet(older, &(struct subnet_record){ .term = 1 });
	await_mismatch(tandem);
}

TEST(a_newer_standby_is_checked_in_what_the_master_knows)
{
	g_autoptr(Tandem) tandem = tandem_new(1);

	tandem_follow_as_release(tandem, 1);
	tandem_catch_up(tandem);
	tandem_run(tandem, 15 * US_PER_S);
	assert_int_equal(tandem_count(tandem, "replica_repairs"), 0);
	state_put_subnet(replica_state(tandem->replica),
			 &(struct subnet_record){ .has_stopgap_routes = true });
	await_mismatch(tandem);
}

/* It was master, so it may hold records that the new master would never keep up or remove. */
TEST(a_newer_release_starts_an_older_ones_epoch_from_a_snapshot)
{
	g_autoptr(Tandem) tandem = tandem_in_sync(1);

	tandem_begin_new_epoch(tandem);
	tandem_follow_as_release(tandem, 1);
	tandem_catch_up(tandem);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 2);
	tandem_cut_link(tandem);
	tandem_follow_as_release(tandem, 1);
	tandem_catch_up(tandem);
	assert_int_equal(tandem_count(tandem, "snapshots_sent"), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_states_never_raise_the_alarm),
		cmocka_unit_test(damage_to_any_kind_of_record_is_found_named_and_repaired),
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
