/* What the store reads back, from sound files and from damaged ones. */
#include "replication/io/store_format.h"
#include "sm/base/alarm.h"
#include "tests/io/store_fixture.h"

#include <sys/stat.h>
#include <unistd.h>

static void edit_sample(const char *statement)
{
	sqlite3 *db;

	reopen();
	assert_true(write_sample());
	close_store();
	assert_false(sqlite3_open(disk.path, &db));
	assert_false(sqlite3_exec(db, statement, NULL, NULL, NULL));
	sqlite3_close(db);
}

static void assert_is_set_aside_as(const char *name)
{
	g_autofree char *kept_path = world_path(disk.world, name);
	g_autoptr(GBytes) before = contents(disk.path);

	reopen();
	assert_int_equal(disk.state->serial, 0);
	assert_contains(alarm_text(disk.world->runtime, alarm_named("store_damaged")), name);
	assert_true(write_sample());
	reopen();
	assert_holds_sample();
	close_store();

	g_autoptr(GBytes) kept = contents(kept_path);

	assert_true(g_bytes_equal(before, kept));
}

TEST(what_is_written_comes_back_from_one_private_file)
{
	g_autoptr(GDir) folder = NULL;
	struct stat file;

	reopen();
	assert_true(write_sample() && is_intact());
	assert_false(stat(disk.path, &file));
	assert_int_equal(file.st_mode & 0777, 0600);
	folder = g_dir_open(disk.world->folder, 0, NULL);
	assert_string_equal(g_dir_read_name(folder), STORE_FILE);
	assert_null(g_dir_read_name(folder));
	reopen();
	assert_holds_sample();
}

TEST(no_index_is_mapped_even_for_a_moment)
{
	assert_false(mkdir(disk.index_path, 0700));
	reopen();
	assert_true(write_sample());
	reopen();
	assert_holds_sample();
}

TEST(changes_replace_and_remove_by_key)
{
	const struct change changes[] = {
		{ RECORD_ENDPORT, .endport = { PORT, .lid = 8 } },
		{ RECORD_ALIAS, true, .alias = { PORT, .index = 3 } },
	};

	reopen();
	assert_true(write_sample() && write_changes(false, changes, 2));
	reopen();
	assert_int_equal(state_endport(disk.state, PORT)->record.lid, 8);
	assert_null(state_alias(disk.state, 0xa11a5));
	assert_true(write_changes(true, changes, 1));
	reopen();
	assert_int_equal(disk.state->serial, 1);
}

TEST(format_1_is_still_read)
{
	g_autoptr(GBytes) bytes = contents("store-format-1.db");

	put_contents(bytes, g_bytes_get_size(bytes));
	reopen();
	assert_holds_sample();
}

TEST(a_row_of_a_later_kind_is_left_out_and_named_in_the_log)
{
	/* A list of one change, whose record is field 1000 and empty. */
	static const uint8_t value[] = { 0x0a, 0x03, 0xc2, 0x3e, 0x00 };
	g_autofree char *statement =
		g_strdup_printf("INSERT INTO facts VALUES (998, x'01', x'0a03c23e00', %u)",
				store_checksum(value, sizeof value));

	edit_sample(statement);
	assert_null(strstr(disk.world->log->str, "left out"));
	reopen();
	assert_holds_sample();
	assert_contains(disk.world->log->str, "left out 1 records");
	assert_contains(disk.world->log->str, "a newer release");
}

TEST(a_newer_format_is_refused_and_left_untouched)
{
	edit_sample("PRAGMA user_version = 2");

	g_autoptr(GBytes) before = contents(disk.path);

	reopen();
	assert_null(disk.store);
	assert_contains(disk.error, "format 2");

	g_autoptr(GBytes) after = contents(disk.path);

	assert_true(g_bytes_equal(before, after));
}

TEST(each_damaged_file_is_kept)
{
	g_autoptr(GBytes) garbage = contents("test_store.c");
	g_autoptr(GBytes) good = contents("store-format-1.db");

	put_contents(garbage, 2000);
	assert_is_set_aside_as("state.db.damaged-1");
	put_contents(good, g_bytes_get_size(good) - 3000);
	assert_is_set_aside_as("state.db.damaged-2");
	edit_sample("UPDATE facts SET value = x'0aff' WHERE kind = 12");
	assert_is_set_aside_as("state.db.damaged-3");
	edit_sample("UPDATE facts SET key = x'00' WHERE kind = 6");
	assert_is_set_aside_as("state.db.damaged-4");
	edit_sample("PRAGMA application_id = 0");
	assert_is_set_aside_as("state.db.damaged-5");
}

TEST(the_alarm_ends_even_if_the_file_could_not_be_set_aside_at_first)
{
	g_autoptr(GBytes) garbage = contents("test_store.c");
	g_autofree char *obstacle = world_path(disk.world, "state.db.damaged-1-shm");
	g_autofree char *kept = world_path(disk.world, "state.db.damaged-1");
	const struct alarm *alarm = alarm_named("store_damaged");

	put_contents(garbage, 2000);
	assert_true(g_file_set_contents(disk.index_path, "", 0, NULL));
	assert_false(mkdir(obstacle, 0700));
	reopen();
	assert_contains(alarm_text(disk.world->runtime, alarm), "cannot be set aside");
	assert_false(rmdir(obstacle));
	assert_true(write_sample());
	assert_false(unlink(kept));
	AWAIT(disk.world, !alarm_text(disk.world->runtime, alarm));
}

TEST(no_flipped_bit_passes_for_another_state)
{
	g_autoptr(GBytes) good = contents("store-format-1.db");
	size_t size = g_bytes_get_size(good);
	g_autofree char *bytes = g_memdup2(g_bytes_get_data(good, NULL), size);
	unsigned noticed = 0;

	/* The rows are at the end of the last page. */
	for (size_t at = size - 400; at < size; at++) {
		bytes[at] ^= 2;
		assert_true(g_file_set_contents_full(disk.path, bytes, (ssize_t)size,
						     G_FILE_SET_CONTENTS_NONE, 0600, NULL));
		bytes[at] ^= 2;
		reopen();
		if (disk.state->serial)
			assert_holds_sample();
		noticed += !disk.state->serial;
	}
	assert_true(noticed > 100);
}

TEST(a_record_with_no_parent_costs_only_itself)
{
	edit_sample("DELETE FROM facts WHERE kind = 11");
	reopen();
	assert_non_null(state_lid_holder(disk.state, 7));
	assert_contains(disk.world->log->str, "left out 1 records");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(what_is_written_comes_back_from_one_private_file),
		IO_TEST(no_index_is_mapped_even_for_a_moment),
		IO_TEST(changes_replace_and_remove_by_key),
		IO_TEST(format_1_is_still_read),
		IO_TEST(a_row_of_a_later_kind_is_left_out_and_named_in_the_log),
		IO_TEST(a_newer_format_is_refused_and_left_untouched),
		IO_TEST(each_damaged_file_is_kept),
		IO_TEST(the_alarm_ends_even_if_the_file_could_not_be_set_aside_at_first),
		IO_TEST(no_flipped_bit_passes_for_another_state),
		IO_TEST(a_record_with_no_parent_costs_only_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
