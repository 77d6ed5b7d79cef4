#include "replication/io/pair_key.h"
#include "tests/io/world.h"

#include <sys/stat.h>

#define HALF "000102030405060708090a0b0c0d0e0f"

static struct world *world;
static char *path;

static int set_up(G_GNUC_UNUSED void **fixture)
{
	world = world_new();
	path = world_path(world, "pair.key");
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	g_free(path);
	world_free(world);
	return 0;
}

static char *load_text(const char *text, struct pair_key *key)
{
	assert_true(g_file_set_contents(path, text, -1, NULL));
	return pair_key_load(path, key);
}

TEST(a_new_key_is_private_and_never_overwritten)
{
	g_autofree char *other_path = world_path(world, "other.key");
	struct pair_key first, again, other;
	struct stat file;

	assert_null(pair_key_generate(path));
	assert_null(pair_key_load(path, &first));
	assert_false(stat(path, &file));
	assert_int_equal(file.st_mode & 0777, 0600);

	g_autofree char *error = pair_key_generate(path);

	assert_contains(error, "never overwritten");
	assert_null(pair_key_load(path, &again));
	assert_memory_equal(&first, &again, sizeof first);
	assert_null(pair_key_generate(other_path));
	assert_null(pair_key_load(other_path, &other));
	assert_memory_not_equal(&first, &other, sizeof first);
}

TEST(a_key_survives_editors)
{
	static const char *const spellings[] = {
		HALF HALF,
		"\xef\xbb\xbf" HALF HALF "\r\n",
		"# ours\r\n\r\n  " HALF "\r\n\t000102030405060708090A0B0C0D0E0F # end",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
		struct pair_key key;

		assert_null(load_text(spellings[i], &key));
		for (size_t at = 0; at < sizeof key.bytes; at++)
			assert_int_equal(key.bytes[at], at % 16);
	}
}

TEST(a_bad_key_names_the_cause_and_not_the_key)
{
	g_autofree char *huge = g_strnfill(5000, ' ');
	const char *const cases[][2] = {
		{ "", "this has 0" },
		{ HALF HALF "0", "this has 65" },
		{ HALF "\nsecret", "pair.key:2: " },
		{ huge, "at most 4096 bytes" },
	};
	struct pair_key key;
	g_autofree char *missing = pair_key_load(path, &key);

	assert_contains(missing, "No such file");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *error = load_text(cases[i][0], &key);

		assert_contains(error, cases[i][1]);
		assert_null(strstr(error, "0a0b"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(a_new_key_is_private_and_never_overwritten),
		IO_TEST(a_key_survives_editors),
		IO_TEST(a_bad_key_names_the_cause_and_not_the_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
