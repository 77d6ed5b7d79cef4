#include "replication/io/store.h"
#include "replication/io/store_format.h"
#include "sm/base/alarm.h"
#include "tests/io/world.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT 0xfedc000000000001 /* negative, were it an SQLite integer */

/* One of each durable kind, children first. store-format-1.db holds exactly these. */
static const struct change sample[] = {
	{ RECORD_MEMBER, .member = { MLID_FIRST, PORT, PORT, .join_state = 1 } },
	{ RECORD_GROUP,
	  .group = { MLID_FIRST, .attribute.mgid = { 0xff12401bffff0000, 0xffffffff } } },
	{ RECORD_SUBSCRIPTION, .subscription = { PORT, .sl = 2, .gid_guid = PORT } },
	{ RECORD_SERVICE, .service = { PORT, .id = 99, .gid_guid = PORT, .pkey = 0xffff } },
	{ RECORD_ALIAS, .alias = { PORT, .index = 3, .alias = 0xa11a5 } },
	{ RECORD_PKEY, .pkey = { .guid = PORT, .slots = { { 0xffff, 0x8001 } } } },
	{ RECORD_ENDPORT, .endport = { PORT, .lid = 7 } },
	{ RECORD_SUBNET, .subnet = { .term = 5, .m_key = 0x1234 } },
};

static struct world *world;
static struct state_dir *dir;
static char *path, *log_path, *index_path, *error;
static struct store *store;
static struct state *state;

static void close_store(void)
{
	g_clear_pointer(&store, store_free);
	g_clear_pointer(&state, state_free);
	g_clear_pointer(&error, g_free);
}

static void reopen(void)
{
	close_store();
	store = store_open(world->runtime, dir, &state, &error);
}

static bool is_urgent;

static bool write_changes(bool replaces_all, const struct change *changes, size_t count)
{
	g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof *changes);
	struct disk disk = store_disk(store);

	g_array_append_vals(array, changes, count);
	g_free(error);
	error = disk.write(disk.context, &(struct disk_batch){ replaces_all, array, is_urgent });
	return !error;
}

static bool is_intact(void)
{
	return write_changes(false, NULL, 0);
}

static bool write_sample(void)
{
	return write_changes(true, sample, G_N_ELEMENTS(sample));
}

/* The term, and that many ports whose generation is the term. */
static bool write_term(uint32_t term, unsigned ports)
{
	g_autofree struct change *changes = g_new0(struct change, ports + 1);

	changes[0] = (struct change){ RECORD_SUBNET, .subnet.term = term };
	for (unsigned i = 1; i <= ports; i++)
		changes[i] =
			(struct change){ RECORD_ENDPORT, .endport = { i, i, .generation = term } };
	return write_changes(false, changes, ports + 1);
}

static void assert_holds_sample(void)
{
	const struct endport *endport = state_lid_holder(state, 7);

	assert_int_equal(state->serial, G_N_ELEMENTS(sample));
	assert_int_equal(state->subnet.m_key, 0x1234);
	assert_int_equal(endport->record.guid, PORT);
	assert_int_equal(endport_pkey(endport, 1), 0x8001);
	assert_int_equal(state_alias(state, 0xa11a5)->index, 3);
	assert_int_equal(tree_size(endport->services), 1);
	assert_int_equal(tree_size(endport->subscriptions), 1);
	assert_non_null(group_find_member(state_group(state, MLID_FIRST), PORT));
}

static GBytes *contents(const char *file)
{
	char *bytes = NULL;
	size_t size = 0;

	assert_true(g_file_get_contents(file, &bytes, &size, NULL));
	return g_bytes_new_take(bytes, size);
}

static void put_contents(GBytes *bytes, size_t size)
{
	assert_true(g_file_set_contents(path, g_bytes_get_data(bytes, NULL), (ssize_t)size, NULL));
}

static void edit_sample(const char *statement)
{
	sqlite3 *db;

	reopen();
	assert_true(write_sample());
	close_store();
	assert_false(sqlite3_open(path, &db));
	assert_false(sqlite3_exec(db, statement, NULL, NULL, NULL));
	sqlite3_close(db);
}

static void assert_is_set_aside_as(const char *name)
{
	g_autofree char *kept_path = world_path(world, name);
	g_autoptr(GBytes) before = contents(path);

	reopen();
	assert_int_equal(state->serial, 0);
	assert_contains(alarm_text(world->runtime, alarm_named("store_damaged")), name);
	assert_true(write_sample());
	reopen();
	assert_holds_sample();
	close_store();

	g_autoptr(GBytes) kept = contents(kept_path);

	assert_true(g_bytes_equal(before, kept));
}

static int set_up(G_GNUC_UNUSED void **fixture)
{
	world = world_new();
	path = world_path(world, STORE_FILE);
	log_path = g_strconcat(path, "-wal", NULL);
	index_path = g_strconcat(path, "-shm", NULL);
	dir = state_dir_new(world->folder);
	assert_null(state_dir_hold(dir));
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	close_store();
	state_dir_free(dir);
	g_free(path);
	g_free(log_path);
	g_free(index_path);
	world_free(world);
	return 0;
}

TEST(what_is_written_comes_back_from_one_private_file)
{
	g_autoptr(GDir) folder = NULL;
	struct stat file;

	reopen();
	assert_true(write_sample() && is_intact());
	assert_false(stat(path, &file));
	assert_int_equal(file.st_mode & 0777, 0600);
	folder = g_dir_open(world->folder, 0, NULL);
	assert_string_equal(g_dir_read_name(folder), STORE_FILE);
	assert_null(g_dir_read_name(folder));
	reopen();
	assert_holds_sample();
}

TEST(no_index_is_mapped_even_for_a_moment)
{
	assert_false(mkdir(index_path, 0700));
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
	assert_int_equal(state_endport(state, PORT)->record.lid, 8);
	assert_null(state_alias(state, 0xa11a5));
	assert_true(write_changes(true, changes, 1));
	reopen();
	assert_int_equal(state->serial, 1);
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
	assert_null(strstr(world->log->str, "left out"));
	reopen();
	assert_holds_sample();
	assert_contains(world->log->str, "left out 1 records");
	assert_contains(world->log->str, "a newer release");
}

TEST(a_newer_format_is_refused_and_left_untouched)
{
	edit_sample("PRAGMA user_version = 2");

	g_autoptr(GBytes) before = contents(path);

	reopen();
	assert_null(store);
	assert_contains(error, "format 2");

	g_autoptr(GBytes) after = contents(path);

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
	g_autofree char *obstacle = world_path(world, "state.db.damaged-1-shm");
	g_autofree char *kept = world_path(world, "state.db.damaged-1");
	const struct alarm *alarm = alarm_named("store_damaged");

	put_contents(garbage, 2000);
	assert_true(g_file_set_contents(index_path, "", 0, NULL));
	assert_false(mkdir(obstacle, 0700));
	reopen();
	assert_contains(alarm_text(world->runtime, alarm), "cannot be set aside");
	assert_false(rmdir(obstacle));
	assert_true(write_sample());
	assert_false(unlink(kept));
	AWAIT(world, !alarm_text(world->runtime, alarm));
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
		assert_true(g_file_set_contents_full(path, bytes, (ssize_t)size,
						     G_FILE_SET_CONTENTS_NONE, 0600, NULL));
		bytes[at] ^= 2;
		reopen();
		if (state->serial)
			assert_holds_sample();
		noticed += !state->serial;
	}
	assert_true(noticed > 100);
}

TEST(a_record_with_no_parent_costs_only_itself)
{
	edit_sample("DELETE FROM facts WHERE kind = 11");
	reopen();
	assert_non_null(state_lid_holder(state, 7));
	assert_contains(world->log->str, "left out 1 records");
}

TEST(a_full_disk_is_an_error_that_passes)
{
	struct rlimit usual;

	reopen();
	assert_true(write_sample());
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 65536, usual.rlim_max });

	bool written = write_term(6, 10000);

	setrlimit(RLIMIT_FSIZE, &usual);
	assert_false(written);
	assert_contains(error, "cannot write");

	struct state *survivor;

	store_free(store_open(world->runtime, dir, &survivor, NULL));
	assert_int_equal(survivor->serial, G_N_ELEMENTS(sample));
	state_free(survivor);
	assert_true(write_sample());
}

TEST(a_batch_that_gets_no_further_than_the_log_is_an_error)
{
	const struct change last[] = { { RECORD_ENDPORT, .endport = { PORT, .lid = 20000 } } };
	struct rlimit usual;

	reopen();
	assert_true(write_term(1, 10000));
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 65536, usual.rlim_max });

	bool written = write_changes(false, last, 1);

	setrlimit(RLIMIT_FSIZE, &usual);
	assert_false(written);
	reopen();
	assert_non_null(state_endport(state, PORT));
}

TEST(no_later_write_can_leave_the_files_time_as_it_is)
{
	struct stat file;

	reopen();
	assert_true(write_sample());
	assert_false(stat(path, &file));
	assert_true(file.st_mtime < time(NULL));
}

/* As a kill leaves it: the file is blank, and all is in the log. */
static void leave_sample_in_log(void)
{
	sqlite3 *db;

	assert_false(sqlite3_open_v2(
		path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI, NULL));
	assert_false(sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL));
	assert_false(sqlite3_exec(db,
				  "PRAGMA journal_mode = WAL;"
				  "ATTACH 'file:store-format-1.db?immutable=1' AS old;" STORE_SCHEMA
				  "INSERT INTO facts SELECT * FROM old.facts",
				  NULL, NULL, NULL));
	sqlite3_close(db);
}

TEST(a_store_with_a_log_is_read_whole_on_a_full_disk)
{
	struct rlimit usual;

	leave_sample_in_log();
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	for (int has_index = 1; has_index >= 0; has_index--) {
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, usual.rlim_max });
		reopen();

		bool was_intact = is_intact(), written = write_term(6, 1) || write_sample();

		setrlimit(RLIMIT_FSIZE, &usual);
		assert_true(was_intact && !written);
		assert_holds_sample();
		assert_int_equal(!unlink(index_path), has_index);
	}
	assert_true(write_changes(false, sample, 1));
	reopen();
	assert_holds_sample();
}

TEST(a_log_that_is_removed_is_noticed)
{
	leave_sample_in_log();
	reopen();
	assert_false(unlink(log_path));
	assert_false(is_intact());
	assert_true(write_sample());
	reopen();
	assert_holds_sample();
}

static void remove_file(void)
{
	assert_false(unlink(path));
}

static void empty_file(void)
{
	assert_false(truncate(path, 0));
}

static void overwrite_at(off_t offset, const void *bytes, size_t size)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	assert_int_equal(pwrite(fd, bytes, size, offset), size);
	close(fd);
}

static void overwrite_header(void)
{
	overwrite_at(0, "not a database", 14);
}

static void replace_file(void)
{
	g_autoptr(GBytes) other = contents("store-format-1.db");

	put_contents(other, g_bytes_get_size(other));
}

static void remove_folder(void)
{
	g_autoptr(GDir) folder = g_dir_open(world->folder, 0, NULL);

	for (const char *name; (name = g_dir_read_name(folder));) {
		g_autofree char *file = world_path(world, name);

		assert_false(unlink(file));
	}
	assert_false(rmdir(world->folder));
}

static void overwrite_row(void)
{
	overwrite_at(8190, "xx", 2);
}

static const struct harm {
	void (*apply)(void);
	const char *report;
} harms[] = {
	{ remove_file, "removed" },	 { empty_file, "changed" },    { replace_file, "changed" },
	{ overwrite_header, "kept as" }, { remove_folder, "removed" }, { overwrite_row, "changed" },
};

TEST(harm_is_noticed_with_or_without_a_batch_and_a_rewrite_mends_it)
{
	for (size_t i = 0; i < 2 * G_N_ELEMENTS(harms); i++) {
		reopen();
		assert_true(write_sample());
		harms[i / 2].apply();
		assert_false(i % 2 ? is_intact() : write_term(2, 1));
		assert_contains(error, harms[i / 2].report);
		assert_true(write_sample() && is_intact());
		harms[i / 2].apply();
		assert_true(write_sample());
		reopen();
		assert_holds_sample();
	}
}

static const struct harm *harm_in_commit;

static int harm_once(G_GNUC_UNUSED void *context)
{
	if (harm_in_commit)
		g_steal_pointer(&harm_in_commit)->apply();
	return 0;
}

static int on_open(sqlite3 *db, G_GNUC_UNUSED char **message, G_GNUC_UNUSED const void *routines)
{
	sqlite3_commit_hook(db, harm_once, NULL);
	return SQLITE_OK;
}

TEST(harm_during_a_write_is_noticed)
{
	assert_false(sqlite3_auto_extension((void (*)(void))on_open));
	for (const struct harm *harm = harms; harm->apply != overwrite_row; harm++) {
		reopen();
		assert_true(write_sample());
		harm_in_commit = harm;
		assert_false(write_term(2, 1));
		assert_true(write_sample());
		reopen();
		assert_holds_sample();
	}
	sqlite3_reset_auto_extension();
}

TEST(harm_during_an_urgent_write_is_noticed_by_the_next_look)
{
	assert_false(sqlite3_auto_extension((void (*)(void))on_open));
	for (const struct harm *harm = harms; harm->apply != overwrite_row; harm++) {
		reopen();
		assert_true(write_sample());
		harm_in_commit = harm;
		is_urgent = true;

		bool has_passed = write_term(2, 1);

		is_urgent = false;
		assert_false(has_passed && is_intact());
		assert_true(write_sample());
	}
	sqlite3_reset_auto_extension();
}

static unsigned files_opened;

static int count_open(G_GNUC_UNUSED sqlite3 *db, G_GNUC_UNUSED char **message,
		      G_GNUC_UNUSED const void *routines)
{
	files_opened++;
	return SQLITE_OK;
}

TEST(a_large_store_is_inspected_after_some_writes_and_when_they_end)
{
	const unsigned writes = 9;

	reopen();
	assert_true(write_term(1, 40000));
	assert_true(is_intact());
	assert_false(sqlite3_auto_extension((void (*)(void))count_open));
	for (unsigned term = 2; term < 2 + writes; term++)
		assert_true(write_term(term, 1));
	assert_in_range(files_opened - writes, 1, writes / 2);
	assert_true(is_intact());
	files_opened = 0;
	assert_true(write_term(1, 1) && is_intact() && is_intact());
	assert_int_equal(files_opened, 2);
	sqlite3_reset_auto_extension();
}

TEST(a_folder_that_is_made_again_is_locked_and_another_daemons_is_left_alone)
{
	struct state_dir *rival = state_dir_new(world->folder);

	reopen();
	remove_folder();
	assert_true(is_intact());

	g_autofree char *refusal = state_dir_hold(rival);

	assert_contains(refusal, "another twinsm");
	remove_folder();
	assert_null(state_dir_hold(rival));
	assert_false(write_sample());
	assert_contains(error, "another twinsm");
	assert_true(access(path, F_OK));
	state_dir_free(rival);
	assert_true(write_sample());
}

TEST(a_lack_of_descriptors_is_not_taken_for_damage)
{
	struct rlimit usual;

	reopen();
	assert_true(write_sample());
	replace_file();
	getrlimit(RLIMIT_NOFILE, &usual);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, usual.rlim_max });

	bool written = write_sample();

	setrlimit(RLIMIT_NOFILE, &usual);
	assert_false(written);
	reopen();
	assert_holds_sample();
}

TEST(a_kill_in_mid_write_loses_no_earlier_commit)
{
	for (uint32_t round = 0; round < 8; round++) {
		uint32_t committed = 0;
		int ends[2];

		reopen();
		assert_false(pipe(ends));

		pid_t writer = fork();

		assert_true(writer >= 0);
		if (!writer) {
			for (uint32_t term = state->subnet.term + 1; write_term(term, 2000); term++)
				if (write(ends[1], &term, sizeof term) < 0)
					break;
			_exit(1);
		}
		close(ends[1]);
		assert_int_equal(read(ends[0], &committed, sizeof committed), sizeof committed);
		g_usleep(round * 700); /* moves the kill along the next batch */
		kill(writer, SIGKILL);
		waitpid(writer, NULL, 0);
		while (read(ends[0], &committed, sizeof committed) > 0)
			continue;
		close(ends[0]);

		reopen();
		assert_in_range(state->subnet.term, committed, committed + 1);
		assert_int_equal(g_tree_nnodes(state->endports), 2000);
		EACH_ENDPORT(endport, state)
			assert_int_equal(endport->record.generation, state->subnet.term);
	}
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
		IO_TEST(a_full_disk_is_an_error_that_passes),
		IO_TEST(a_batch_that_gets_no_further_than_the_log_is_an_error),
		IO_TEST(no_later_write_can_leave_the_files_time_as_it_is),
		IO_TEST(a_store_with_a_log_is_read_whole_on_a_full_disk),
		IO_TEST(a_log_that_is_removed_is_noticed),
		IO_TEST(harm_is_noticed_with_or_without_a_batch_and_a_rewrite_mends_it),
		IO_TEST(harm_during_a_write_is_noticed),
		IO_TEST(harm_during_an_urgent_write_is_noticed_by_the_next_look),
		IO_TEST(a_large_store_is_inspected_after_some_writes_and_when_they_end),
		IO_TEST(a_folder_that_is_made_again_is_locked_and_another_daemons_is_left_alone),
		IO_TEST(a_lack_of_descriptors_is_not_taken_for_damage),
		IO_TEST(a_kill_in_mid_write_loses_no_earlier_commit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
