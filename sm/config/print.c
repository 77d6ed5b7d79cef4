#include "sm/config/print.h"

#include "sm/config/foreign.h"
#include "sm/config/load.h"
#include "sm/config/options.h"

char *config_print(const struct config *config)
{
	GString *out = g_string_new("# Written by twinsm -c.\n");

	for (const struct config_option *option = config_options; option->name; option++) {
		g_autofree char *value = option_value(option, config);

		if (option->section)
			g_string_append_printf(out, "\n#\n# %s\n#\n", option->section);
		g_string_append_printf(out, "\n# %s\n%s %s\n", option->help, option->name, value);
	}
	return g_string_free(out, FALSE);
}

static const char introduction[] =
	"# Options\n\n"
	"<!-- Generated from sm/config. To renew it: TWINSM_WRITE_DOCS=1 test_config_reference "
	"-->\n"
	"\n"
	"twinsm reads the file that `-F` names, or else `" CONFIG_DEFAULT_PATH "` if it exists.\n"
	"Each line is a name and a value, `#` starts a comment, and `(null)` unsets a value.\n"
	"Numbers are decimal, hexadecimal after `0x`, or octal after `0`. The last line for an\n"
	"option wins, and flags (`twinsm --help`) win over the file. The file may hold up "
	"to\n" G_STRINGIFY(
		CONFIG_MAX_MIB) " MiB.\n\n"
				"`twinsm --check-config` reads everything without touching the "
				"fabric, and gives each line\n"
				"a verdict, up to " G_STRINGIFY(
					MAX_FINDINGS) " in all:\n\n"
						      "| Verdict | Meaning |\n|---|---|\n"
						      "| honoured | It takes effect. |\n"
						      "| ignored | It has no effect, and nothing "
						      "is lost by that. |\n"
						      "| warning | It is probably a mistake, such "
						      "as an unknown name. twinsm runs. |\n"
						      "| unsupported | twinsm runs, and the "
						      "message says what it does instead. |\n"
						      "| error | The check and a start exit with "
						      "1. A reload changes nothing. |\n\n"
						      "Below, *restart* marks an option that a "
						      "reload may not change, and *shared* one on "
						      "which\n"
						      "the twins must agree: for a file, on what "
						      "it means, wherever it lies. A *secret* is "
						      "never\n"
						      "shown. A policy file that is missing counts "
						      "as empty, with a warning unless its path "
						      "is\n"
						      "the default.\n";

static void print_notes(const struct config_option *option, GString *out)
{
	static const char *const marks[] = { "restart", "shared", "secret" }; /* by flag bit */
	const char *separator = "";

	for (unsigned bit = 0; bit < G_N_ELEMENTS(marks); bit++) {
		if (option->flags & 1U << bit) {
			g_string_append_printf(out, "%s%s", separator, marks[bit]);
			separator = ", ";
		}
	}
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
		g_string_append(out, valid);
	g_string_append(out, " | ");
	print_notes(option, out);
	g_string_append_printf(out, " | %s |\n", option->help);
}

static void print_words(const char *words, GString *out)
{
	g_autoptr(GString) list = g_string_new(words);

	g_string_replace(list, " ", "`, `", 0);
	g_string_append_printf(out, "`%s`", *words ? list->str : UNSET);
}

static void print_foreign(GString *out)
{
	g_string_append(out,
			"\n## Options of other subnet managers\n\n"
			"These are ignored at a harmless value, and unsupported at any other.\n\n"
			"| Options | Harmless at | In twinsm |\n|---|---|---|\n");
	for (const struct foreign_option *row = foreign_options; row->names; row++) {
		g_string_append(out, "| ");
		print_words(row->names, out);
		g_string_append(out, " | ");
		if (row->harmless == ANY_VALUE)
			g_string_append(out, "any value");
		else
			print_words(row->harmless, out);
		g_string_append_printf(out, " | %s |\n", row->instead);
	}
}

char *config_print_reference(void)
{
	GString *out = g_string_new(introduction);

	for (const struct config_option *option = config_options; option->name; option++)
		print_row(option, out);
	print_foreign(out);
	return g_string_free(out, FALSE);
}
