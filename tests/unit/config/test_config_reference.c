#include "sm/config/print.h"
#include "tests/unit/cmocka_all.h"

#define PAGE "docs/options.md"

TEST(the_reference_page_matches_the_option_table)
{
	g_autofree char *wanted = config_print_reference();
	g_autofree char *page = NULL;

	if (g_getenv("TWINSM_WRITE_DOCS"))
		assert_true(g_file_set_contents(PAGE, wanted, -1, NULL));
	assert_true(g_file_get_contents(PAGE, &page, NULL, NULL));
	if (g_strcmp0(page, wanted) != 0)
		fail_msg(PAGE " is out of date: run this test with TWINSM_WRITE_DOCS=1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_reference_page_matches_the_option_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
