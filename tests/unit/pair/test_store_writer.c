/* What reaches the disk, whatever the disk and the state do meanwhile. */
#include "replication/codec.h"
#include "replication/store_writer.h"
#include "sm/base/alarm.h"
#include "sm/base/timer.h"
#include "tests/unit/cmocka_all.h"
#include "tests/unit/fake_platform.h"
#include "tests/unit/pair/history.h"

#include <string.h>

struct desk {
	struct fake_platform *fake;
	struct state *state;
	struct store_writer *store_writer;
	GHashTable *rows; /* the disk: encoded records by kind and key */
	bool is_full, has_lost_rows;
	unsigned writes, largest_batch;
};

static void store(GHashTable *rows, const struct change *change)
{
	GByteArray *key = g_byte_array_new();
	uint8_t kind = change->kind;

	codec_append_key(g_byte_array_append(key, &kind, 1), change);

	g_autoptr(GBytes) name = g_byte_array_free_to_bytes(key);

	if (change->removed) {
		g_hash_table_remove(rows, name);
	} else {
		GByteArray *record = g_byte_array_new();

		codec_append(record, change);
		g_hash_table_replace(rows, g_bytes_ref(name), g_byte_array_free_to_bytes(record));
	}
}

static char *write_rows(void *context, const struct disk_batch *batch)
{
	struct desk *desk = context;

	if (desk->has_lost_rows && !batch->replaces_all)
		return g_strdup("it has been emptied");
	if (!batch->replaces_all && !batch->changes->len)
		return NULL;
	desk->writes++;
	desk->largest_batch = MAX(desk->largest_batch, batch->changes->len);
	if (desk->is_full)
		return g_strdup("no space left");
	desk->has_lost_rows = false;
	if (batch->replaces_all)
		g_hash_table_remove_all(desk->rows);
	for (unsigned i = 0; i < batch->changes->len; i++)
		store(desk->rows, &g_array_index(batch->changes, struct change, i));
	return NULL;
}

static void ignore_write(G_GNUC_UNUSED void *context)
{
}

static struct desk *desk_new(unsigned size)
{
	struct desk *desk = g_new0(struct desk, 1);
	GDestroyNotify unref = (GDestroyNotify)g_bytes_unref;

	desk->fake = fake_platform_new();
	desk->state = state_new();
	desk->rows = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, unref, unref);
	desk->store_writer =
		store_writer_new(desk->fake->runtime, &(struct disk){ desk, write_rows },
				 desk->state, ignore_write, NULL);
	state_put_subnet(desk->state, &(struct subnet_record){ .term = 9 });
	state_fill(desk->state, size);
	return desk;
}

static void desk_free(struct desk *desk)
{
	store_writer_free(desk->store_writer);
	fake_platform_free(desk->fake);
	state_free(desk->state);
	g_hash_table_unref(desk->rows);
	g_free(desk);
}

typedef struct desk Desk;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Desk, desk_free)

static void empty_disk(struct desk *desk)
{
	g_hash_table_remove_all(desk->rows);
	desk->has_lost_rows = true;
}

static const char *trouble(const struct desk *desk)
{
	return alarm_text(desk->fake->runtime, alarm_named("disk_trouble"));
}

/* Time passes, and no write comes back. */
static void run_stuck(struct desk *desk, uint64_t duration_us)
{
	desk->fake->now_us += duration_us;
	timers_run(desk->fake->runtime);
}

static void expect_disk_to_be_current(const struct desk *desk)
{
	g_autoptr(GPtrArray) wanted = state_records(desk->state, true), held = g_ptr_array_new();
	g_autoptr(GList) rows = NULL;

	rows = g_list_sort(g_hash_table_get_values(desk->rows), g_bytes_compare);
	for (const GList *row = rows; row; row = row->next)
		g_ptr_array_add(held, row->data);
	assert_same_records(wanted, held);
	assert_null(trouble(desk));
}

static void expect_disk_to_catch_up(struct desk *desk)
{
	fake_platform_run(desk->fake, 3 * US_PER_S);
	expect_disk_to_be_current(desk);
}

static void flush(struct desk *desk)
{
	assert_false(store_writer_flush(desk->store_writer));
	fake_platform_run(desk->fake, 0);
	assert_true(store_writer_flush(desk->store_writer));
}

TEST(the_disk_ends_with_the_durable_records_however_writes_fail_and_the_state_changes)
{
	for (unsigned seed = 0; seed < 20; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(Desk) desk = desk_new(seed % 10 ? 1 : 1200);

		for (unsigned step = 0; step < 1000; step++) {
			state_stir(desk->state, random);
			desk->is_full = g_rand_boolean(random);
			if (!g_rand_int_range(random, 0, 100))
				empty_disk(desk);
			if (g_rand_int_range(random, 0, 20))
				run_stuck(desk, 100 * US_PER_MS);
			else
				fake_platform_run(desk->fake, 0);
		}
		desk->is_full = false;
		expect_disk_to_catch_up(desk);
	}
}

TEST(a_burst_is_one_write_and_routes_are_none)
{
	g_autoptr(Desk) desk = desk_new(500);

	expect_disk_to_catch_up(desk);
	state_reroute(desk->state, 10000);
	expect_disk_to_catch_up(desk);
	assert_int_equal(desk->writes, 1);
}

TEST(a_full_disk_is_an_alarm_and_is_tried_at_a_slow_pace)
{
	g_autoptr(Desk) desk = desk_new(10);

	desk->is_full = true;
	fake_platform_run(desk->fake, 20 * US_PER_S);
	assert_non_null(strstr(trouble(desk), "no space left"));
	assert_in_range(desk->writes, 2, 11);
	flush(desk);
	desk->is_full = false;
	expect_disk_to_catch_up(desk);
}

TEST(a_stuck_disk_is_an_alarm_and_what_waits_for_it_is_bounded)
{
	g_autoptr(Desk) desk = desk_new(10);

	run_stuck(desk, US_PER_S);
	for (uint64_t term = 10; term < 300000; term++)
		state_put_subnet(desk->state, &(struct subnet_record){ .term = term });
	run_stuck(desk, 5 * US_PER_S);
	assert_non_null(trouble(desk));
	assert_false(store_writer_flush(desk->store_writer));
	expect_disk_to_catch_up(desk);
	assert_in_range(desk->largest_batch, 1, 140000);
}

TEST(a_snapshot_replaces_all_that_the_disk_held)
{
	g_autoptr(Desk) desk = desk_new(10);
	struct state *old = desk->state;

	expect_disk_to_catch_up(desk);
	desk->state = state_new();
	state_fill(desk->state, 3);
	store_writer_switch(desk->store_writer, desk->state);
	state_free(old);
	expect_disk_to_catch_up(desk);
}

TEST(a_flush_does_not_wait_to_gather)
{
	g_autoptr(Desk) desk = desk_new(10);

	flush(desk);
	assert_int_equal(desk->writes, 1);
}

TEST(what_the_disk_loses_is_written_again_when_idle_and_at_a_flush)
{
	g_autoptr(Desk) desk = desk_new(10);

	expect_disk_to_catch_up(desk);
	empty_disk(desk);
	expect_disk_to_catch_up(desk);
	empty_disk(desk);
	flush(desk);
	expect_disk_to_be_current(desk);
}

TEST(a_flush_tries_a_failed_disk_once_more)
{
	g_autoptr(Desk) desk = desk_new(10);

	desk->is_full = true;
	fake_platform_run(desk->fake, US_PER_S);
	desk->is_full = false;
	flush(desk);
	expect_disk_to_be_current(desk);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			the_disk_ends_with_the_durable_records_however_writes_fail_and_the_state_changes),
		cmocka_unit_test(a_burst_is_one_write_and_routes_are_none),
		cmocka_unit_test(a_full_disk_is_an_alarm_and_is_tried_at_a_slow_pace),
		cmocka_unit_test(a_stuck_disk_is_an_alarm_and_what_waits_for_it_is_bounded),
		cmocka_unit_test(a_snapshot_replaces_all_that_the_disk_held),
		cmocka_unit_test(a_flush_does_not_wait_to_gather),
		cmocka_unit_test(what_the_disk_loses_is_written_again_when_idle_and_at_a_flush),
		cmocka_unit_test(a_flush_tries_a_failed_disk_once_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
