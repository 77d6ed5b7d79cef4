#include "ha/daemon/drill_file.h"
#include "tests/io/world.h"

static struct world *world;

static bool is_loaded(const char *text)
{
	g_autofree char *path = world_path(world, "last-drill.json");

	assert_true(g_file_set_contents(path, text, -1, NULL));

	json_auto_t *report = drill_file_load(world->runtime, world->folder);

	return report;
}

static int set_up(G_GNUC_UNUSED void **fixture)
{
	world = world_new();
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **fixture)
{
	world_free(world);
	return 0;
}

TEST(a_file_that_is_no_report_is_named_and_left_out)
{
	g_autofree char *huge = g_strdup_printf("{%*s}", 1 << 20, "");

	assert_null(drill_file_load(world->runtime, world->folder));
	assert_true(is_loaded("{\"verdict\": \"PASS\"}"));
	assert_int_equal(world_count(world, "drill_not_loaded"), 0);
	assert_false(is_loaded("{\"verdict\": \"PA"));
	assert_false(is_loaded("[]"));
	assert_false(is_loaded(huge));
	assert_int_equal(world_count(world, "drill_not_loaded"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IO_TEST(a_file_that_is_no_report_is_named_and_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
