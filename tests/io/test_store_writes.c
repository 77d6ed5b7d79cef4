/* Writes that meet a full disk, another program or a kill. */
#include "replication/io/store_format.h"
#include "tests/io/store_fixture.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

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
	assert_contains(disk.error, "cannot write");

	struct state *survivor;

	store_free(store_open(disk.world->runtime, disk.dir, &survivor, NULL));
	assert_int_equal(survivor->serial, SAMPLE_SIZE);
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
	assert_non_null(state_endport(disk.state, PORT));
}

TEST(no_later_write_can_leave_the_files_time_as_it_is)
{
	struct stat file;

	reopen();
	assert_true(write_sample());
	assert_false(stat(disk.path, &file));
	assert_true(file.st_mtime < time(NULL));
}

/* As a kill leaves it: the file is blank, and all is in the log. */
static void leave_sample_in_log(void)
{
	sqlite3 *db;

	assert_false(sqlite3_open_v2(disk.path, &db,
				     SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI,
				     NULL));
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
		assert_int_equal(!unlink(disk.index_path), has_index);
	}
	assert_true(write_changes(false, sample, 1));
	reopen();
	assert_holds_sample();
}

TEST(a_log_that_is_removed_is_noticed)
{
	leave_sample_in_log();
	reopen();
	assert_false(unlink(disk.log_path));
	assert_false(is_intact());
	assert_true(write_sample());
	reopen();
	assert_holds_sample();
}

static void remove_file(void)
{
	assert_false(unlink(disk.path));
}

static void empty_file(void)
{
	assert_false(truncate(disk.path, 0));
}

static void overwrite_at(off_t offset, const void *bytes, size_t size)
{
	int fd = open(disk.path, O_WRONLY | O_CLOEXEC);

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
	g_autoptr(GDir) folder = g_dir_open(disk.world->folder, 0, NULL);

	for (const char *name; (name = g_dir_read_name(folder));) {
		g_autofree char *file = world_path(disk.world, name);

		assert_false(unlink(file));
	}
	assert_false(rmdir(disk.world->folder));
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
		assert_contains(disk.error, harms[i / 2].report);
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
		disk.is_urgent = true;

		bool has_passed = write_term(2, 1);

		disk.is_urgent = false;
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
	struct state_dir *rival = state_dir_new(disk.world->folder);

	reopen();
	remove_folder();
	assert_true(is_intact());

	g_autofree char *refusal = state_dir_hold(rival);

	assert_contains(refusal, "another twinsm");
	remove_folder();
	assert_null(state_dir_hold(rival));
	assert_false(write_sample());
	assert_contains(disk.error, "another twinsm");
	assert_true(access(disk.path, F_OK));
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
			for (uint32_t term = disk.state->subnet.term + 1; write_term(term, 2000);
			     term++)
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
		assert_in_range(disk.state->subnet.term, committed, committed + 1);
		assert_int_equal(g_tree_nnodes(disk.state->endports), 2000);
		EACH_ENDPORT(endport, disk.state)
			assert_int_equal(endport->record.generation, disk.state->subnet.term);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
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
