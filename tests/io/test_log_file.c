#include "ha/daemon/log_file.h"
#include "tests/io/world.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static struct world *world;
static char *path;

static int set_up(G_GNUC_UNUSED void **fixture)
{
	world = world_new();
	path = world_path(world, "twinsm.log");
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	g_free(path);
	world_free(world);
	return 0;
}

static bool file_matches(const char *file, const char *pattern)
{
	g_autofree char *text = NULL;

	return g_file_get_contents(file, &text, NULL, NULL) &&
	       g_regex_match_simple(pattern, text, 0, 0);
}

static void *close_log(void *log)
{
	log_file_close(log);
	return NULL;
}

TEST(lines_are_stamped_and_follow_a_rotation)
{
	g_autofree char *rotated = world_path(world, "twinsm.log.1");
	struct log_file *log = log_file_open(path, NULL);

	log_file_write(log, &(struct log_line){ "first", LEVEL_INFO, "one" });
	AWAIT(world, file_matches(path, "^\\d{4}-\\d\\d-\\d\\dT[0-9:.]{15}Z info first: one\n$"));
	assert_false(rename(path, rotated));
	log_file_write(log, &(struct log_line){ "second", LEVEL_ERROR, "two" });
	log_file_close(log);
	assert_true(file_matches(path, "^\\S+ error second: two\n$"));
	assert_false(file_matches(rotated, "two"));
}

TEST(a_stuck_disk_costs_lines_and_no_time)
{
	g_autofree char *text = g_strnfill(1000, 'x');
	g_autoptr(GString) written = g_string_new(NULL);
	char chunk[65536];

	assert_false(mkfifo(path, 0600));

	int reader = open(path, O_RDONLY | O_NONBLOCK);
	struct log_file *log = log_file_open(path, NULL);

	for (unsigned i = 0; i < 4 * LOG_BACKLOG_BYTES / 1000; i++)
		log_file_write(log, &(struct log_line){ "filler", LEVEL_INFO, text });
	fcntl(reader, F_SETFL, 0);

	GThread *closer = g_thread_new("closer", close_log, log);

	for (ssize_t size; (size = read(reader, chunk, sizeof chunk)) > 0;)
		g_string_append_len(written, chunk, size);
	g_thread_join(closer);
	close(reader);
	assert_in_range(written->len, LOG_BACKLOG_BYTES, 3 * LOG_BACKLOG_BYTES);
	assert_non_null(strstr(written->str, "lines were lost"));
}

TEST(a_path_that_cannot_be_written_is_an_error)
{
	g_autofree char *error = NULL;

	assert_null(log_file_open(world->folder, &error));
	assert_contains(error, "Is a directory");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(lines_are_stamped_and_follow_a_rotation),
		IO_TEST(a_stuck_disk_costs_lines_and_no_time),
		IO_TEST(a_path_that_cannot_be_written_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
