/* The history's file, the worker that serves it, and the other head's clock. */
#include "ha/daemon/history/history.h"
#include "ha/daemon/history/peer_clock.h"
#include "ha/daemon/json_members.h"
#include "sm/base/timer.h"
#include "tests/io/world.h"

#include <glib/gstdio.h>

static char *folder, *path;

static int make_folder(G_GNUC_UNUSED void **fixture)
{
	folder = g_dir_make_tmp("twinsm-history-XXXXXX", NULL);
	path = g_build_filename(folder, HISTORY_FILE, NULL);
	return !folder;
}

static int remove_folder(G_GNUC_UNUSED void **fixture)
{
	g_remove(path);
	g_rmdir(folder);
	g_free(path);
	g_free(folder);
	return 0;
}

/* Writes the lines with these serials, each at that time, and asks. Takes `given`. */
static json_t *access_file(int first, int last, enum history_question question, json_t *given)
{
	json_auto_t *lines = json_array(), *taken = given;
	struct history_access access = { path, 10, lines, taken, .question = question };

	for (int i = first; i <= last; i++)
		json_array_append_new(lines,
				      json_pack("[i, i, i, n, s, s, o]", 1, i, i, "info", "host_up",
						json_sprintf("node%d is back", i)));
	history_file_access(&access);
	assert_null(access.failure);

	g_autoptr(GString) rows = access.rows;

	return rows ? json_loads(rows->str, 0, NULL) : access.answer;
}

static void the_oldest_go_and_none_comes_twice(G_GNUC_UNUSED void **fixture)
{
	access_file(5, 14, HISTORY_NOTHING, NULL);

	json_auto_t *rows = access_file(1, 16, HISTORY_ROWS, json_pack("{s:i}", "until_us", 99));

	assert_int_equal(json_array_size(rows), 10);
	assert_string_equal(member_text(json_array_get(rows, 0), "text"), "node7 is back");
}

static void a_name_matches_only_whole(G_GNUC_UNUSED void **fixture)
{
	json_auto_t *rows = access_file(9, 12, HISTORY_ROWS,
					json_pack("{s:i, s:[s, s, s, s]}", "until_us", 99, "names",
						  "node1", "ode9", "", "node11"));

	assert_int_equal(json_array_size(rows), 1);
}

static void copying_starts_over_when_either_file_is_new(G_GNUC_UNUSED void **fixture)
{
	json_auto_t *whole =
		access_file(1, 3, HISTORY_PAGE, json_pack("{s:i, s:i}", "file", 0, "after", 2));
	json_auto_t *rest = access_file(
		1, 0, HISTORY_PAGE,
		json_pack("{s:I, s:i}", "file", member_number(whole, "file"), "after", 2));
	json_auto_t *progress = access_file(1, 0, HISTORY_PROGRESS, json_incref(rest));

	assert_int_equal(json_array_size(json_object_get(whole, "lines")), 3);
	assert_int_equal(json_array_size(json_object_get(rest, "lines")), 1);
	assert_int_equal(member_number(progress, "after"), 0);
}

/* A platform whose jobs run only when the test says so. */
struct stuck {
	uint64_t now_us;
	GQueue jobs;
	unsigned failures;
};

static uint64_t now_us(void *stuck)
{
	return ((struct stuck *)stuck)->now_us;
}

static void hold_job(void *stuck, struct job *job)
{
	g_queue_push_tail(&((struct stuck *)stuck)->jobs, job);
}

static void count_failure(void *stuck, G_GNUC_UNUSED const json_t *answer,
			  G_GNUC_UNUSED GString *rows, const char *failure)
{
	((struct stuck *)stuck)->failures += failure != NULL;
}

static void a_hung_disk_holds_one_worker_and_no_client(G_GNUC_UNUSED void **fixture)
{
	struct stuck stuck = { .now_us = 1 };
	struct runtime *runtime =
		runtime_new(&(struct platform){ &stuck, now_us, .start_job = hold_job }, 1);
	struct history *history = history_new(runtime, folder);

	history_start(history);
	for (unsigned second = 0; second < 30; second++) {
		json_decref(history_add(history, 1, &(struct log_line){ "a", LEVEL_INFO, "b" }));
		history_ask(history, HISTORY_ROWS, json_object(), count_failure, &stuck);
		stuck.now_us += US_PER_S;
		timers_run(runtime);
	}
	assert_int_equal(stuck.jobs.length, 1);
	assert_int_equal(stuck.failures, 30);
	history_close(history);
	for (struct job *job; (job = g_queue_pop_head(&stuck.jobs));) {
		job->work(job);
		job->finish(job);
	}
	history_free(history);
	runtime_free(runtime);

	json_auto_t *page = access_file(1, 0, HISTORY_PAGE, json_object());

	assert_int_equal(json_array_size(json_object_get(page, "lines")), 30);
}

static void a_stall_does_not_pass_for_another_clock(G_GNUC_UNUSED void **fixture)
{
	const int64_t hour_us = 3600 * (int64_t)US_PER_S;
	struct peer_clock clock = { 0 };

	assert_int_equal(peer_clock_behind_us(&clock, 900), 0);
	assert_int_equal(peer_clock_behind_us(&clock, -hour_us), -hour_us);
	peer_clock_measure(&clock, hour_us, US_PER_MS);
	peer_clock_measure(&clock, 2 * hour_us, hour_us);
	assert_int_equal(peer_clock_behind_us(&clock, 2 * hour_us), hour_us);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(the_oldest_go_and_none_comes_twice),
		IN_FOLDER(a_name_matches_only_whole),
		IN_FOLDER(copying_starts_over_when_either_file_is_new),
		IN_FOLDER(a_hung_disk_holds_one_worker_and_no_client),
		cmocka_unit_test(a_stall_does_not_pass_for_another_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
