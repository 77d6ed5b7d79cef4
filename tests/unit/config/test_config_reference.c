/* Generates the tables of docs/options.md, and checks that the page has them. */
#include "sm/config/foreign.h"
#include "sm/config/options.h"
#include "tests/unit/cmocka_all.h"

#include <string.h>

#define PAGE "docs/options.md"
#define MARK "<!-- The rest is generated: TWINSM_WRITE_DOCS=1 test_config_reference -->\n"

static void print_notes(const struct config_option *option, GString *out)
{
	/* By flag bit. */
	static const char *const marks[] = { "restart", "shared",   "secret", "lenient",
					     NULL,	"upgraded", "force" };
	const char *separator = "";

	for (unsigned bit = 0; bit < G_N_ELEMENTS(marks); bit++) {
		if (option->flags & 1U << bit && marks[bit]) {
			g_string_append_printf(out, "%s%s", separator, marks[bit]);
			separator = ", ";
		}
	}
}

static const char *without_prefix(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

static void print_row(const struct config_option *option, GString *out)
{
	g_autofree char *valid = option_valid_values(option);

	if (option->section)
		g_string_append_printf(
			out,
			"\n## %s\n\n| Option | Default | Values | Notes | Meaning |\n"
			"|---|---|---|---|---|\n",
			option->section);
	g_string_append_printf(out, "| `%s` | `%s` | ", option->name, option->initial);
	if (option->format)
		g_string_append_printf(out, "a file of up to %zu MiB",
				       option->format->max_bytes / MIB);
	else
		g_string_append(out, without_prefix(valid, "a number from "));
	g_string_append(out, " | ");
	print_notes(option, out);
	g_string_append_printf(out, " | %s |\n", option->help);
}

/* They differ from the general row only in their ports, which the page's own text gives. */
static bool is_qos_of_one_port_type(const struct config_option *option)
{
	return g_regex_match_simple("^qos_(ca|sw0|swe|rtr)_", option->name, 0, 0);
}

static void print_words(const char *words, GString *out)
{
	g_autoptr(GString) list = g_string_new(words);

	g_string_replace(list, " ", "`, `", 0);
	g_string_append_printf(out, "`%s`", *words ? list->str : UNSET);
}

static void print_unsupported(GString *out)
{
	g_string_append(out,
			"\n## Options of other subnet managers\n\n"
			"These are ignored at a harmless value, and unsupported at any other.\n\n"
			"| Options | Harmless at | In twinsm |\n|---|---|---|\n");
	for (const struct foreign_option *row = foreign_options; row->names; row++) {
		if (row->harmless == ANY_VALUE)
			continue;
		g_string_append(out, "| ");
		print_words(row->names, out);
		g_string_append(out, " | ");
		print_words(row->harmless, out);
		g_string_append_printf(out, " | %s |\n", row->instead);
	}
}

static void print_ignored(GString *out)
{
	const char *separator = "";

	g_string_append(out, "\nThe rest are ignored at any value. "
			     "`--check-config` gives the reason for each.\n\n");
	for (const struct foreign_option *row = foreign_options; row->names; row++) {
		if (row->harmless == ANY_VALUE) {
			g_string_append(out, separator);
			print_words(row->names, out);
			separator = ",\n";
		}
	}
	g_string_append(out, ".\n");
}

TEST(the_reference_page_matches_the_option_table)
{
	g_autofree char *page = NULL;

	assert_true(g_file_get_contents(PAGE, &page, NULL, NULL));
	assert_non_null(strstr(page, MARK));

	g_autoptr(GString) wanted = g_string_new_len(page, strstr(page, MARK) - page);

	g_string_append(wanted, MARK);
	for (const struct config_option *option = config_options; option->name; option++)
		if (!is_qos_of_one_port_type(option))
			print_row(option, wanted);
	print_unsupported(wanted);
	print_ignored(wanted);
	if (g_getenv("TWINSM_WRITE_DOCS"))
		assert_true(g_file_set_contents(PAGE, wanted->str, -1, NULL));
	else if (strcmp(page, wanted->str) != 0)
		fail_msg(PAGE " is out of date: run this test with TWINSM_WRITE_DOCS=1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_reference_page_matches_the_option_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
