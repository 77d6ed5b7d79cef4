/* OpenSM's guid2mkey and neighbors, and the keys that twinsm derives. */
#include "sm/model/m_keys.h"
#include "tests/unit/cmocka_all.h"

#include "sm/config/formats.h"

#include <string.h>

/* Returns the findings, a line each. */
static char *parse(struct config *config, const char *option, const char *text)
{
	g_autoptr(GPtrArray) findings = findings_new();
	g_autofree char *copy = g_strdup(text);
	GString *lines = g_string_new(NULL);

	option_parse_file(option_find(option), config,
			  &(struct source){ "f", copy, .findings = findings });
	EACH_ITEM(const struct finding, finding, findings)
		g_string_append_printf(lines, "%s\n", finding->text);
	return g_string_free(lines, FALSE);
}

TEST(keys_are_read_and_faults_quote_nothing)
{
	struct config *config = config_new();
	g_autofree char *findings = parse(config, "guid2mkey_file",
					  "0x0000000000000009 0xffffffffff5ec7e7\n\n"
					  "0x0000000000000002 0x0000000000000005\n\n"
					  "0x9 0x5ec7e8\n0x3 0x5ec7e7z\n0x4\n");

	assert_int_equal(guid2mkey_find(config, 9), 0xffffffffff5ec7e7);
	assert_int_equal(guid2mkey_find(config, 2), 5);
	assert_int_equal(guid2mkey_find(config, 3), 0);
	assert_string_equal(findings, "f:6: skipped: it must be a port GUID and a key\n"
				      "f:7: skipped: it must be a port GUID and a key\n"
				      "f:5: skipped: an earlier line has this port\n");
	config_free(config);
}

TEST(neighbors_are_read_as_they_are_printed)
{
	struct config *config = config_new();
	g_autoptr(GString) text = g_string_new(NULL);

	neighbors_print((struct cable_end){ 7, 10 }, (struct cable_end){ 8, 1 }, text);
	assert_string_equal(text->str, "0x0000000000000007:10 0x0000000000000008:1\n\n");
	g_string_append(text, "0x7:256 0x9:1\n0x7:2 0x5ec7e7\n0x7:\n:\n");

	g_autofree char *findings = parse(config, "neighbors_file", text->str);

	assert_int_equal(neighbors_find(config, (struct cable_end){ 7, 10 }), 8);
	assert_int_equal(config->imported_neighbors->len, 1);
	assert_non_null(strstr(findings, "f:6: skipped"));
	assert_null(strstr(findings, "5ec7e7"));
	config_free(config);
}

/* The value is from Python's hmac module, by the formula of docs/m-keys.md. */
TEST(the_derivation_never_changes)
{
	struct config *config = config_new();

	config->m_key_per_port = true;
	assert_int_equal(m_key_configured(config, 0x0002c90300a1b2c1), 0);
	config->m_key = 0x0123456789abcdef;
	assert_int_equal(m_key_configured(config, 0x0002c90300a1b2c1), 0x552657afc6f44115);
	config_free(config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_are_read_and_faults_quote_nothing),
		cmocka_unit_test(neighbors_are_read_as_they_are_printed),
		cmocka_unit_test(the_derivation_never_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
