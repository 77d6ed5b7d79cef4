/* How each type of value is read, printed and explained. */
#include <string.h>

#include "sm/config/options.h"

static bool parse_u32(const struct config_option *option, const char *text, void *field)
{
	uint64_t number;

	if (!parse_number(text, option->min, option->max, &number))
		return false;
	*(uint32_t *)field = number;
	return true;
}

static void print_u32(const struct config_option *option, const void *field, GString *out)
{
	g_string_append_printf(out, option->flags & OPTION_HEX ? "0x%02x" : "%u",
			       *(const uint32_t *)field);
}

static void describe_u32(const struct config_option *option, GString *out)
{
	g_string_append_printf(out, "a number from %" PRIu64 " to %" PRIu64, option->min,
			       option->max);
}

const struct option_type option_u32 = { parse_u32, print_u32, describe_u32, NULL };

/* OpenSM's files may ask for no limit, or for more than Linux would send. */
static bool parse_window(const struct config_option *option, const char *text, void *field)
{
	uint64_t number;

	if (!parse_number(text, 0, UINT32_MAX, &number))
		return false;
	*(uint32_t *)field = number ? MIN(number, option->max) : option->max;
	return true;
}

static void describe_window(const struct config_option *option, GString *out)
{
	describe_u32(option, out);
	g_string_append(out, " (0, or more, means the most)");
}

const struct option_type option_window = { parse_window, print_u32, describe_window, NULL };

static bool parse_u64(G_GNUC_UNUSED const struct config_option *option, const char *text,
		      void *field)
{
	uint64_t number;

	if (!parse_number(text, 0, UINT64_MAX, &number))
		return false;
	*(uint64_t *)field = number;
	return true;
}

static void print_u64(G_GNUC_UNUSED const struct config_option *option, const void *field,
		      GString *out)
{
	g_string_append_printf(out, GUID_FORMAT, *(const uint64_t *)field);
}

static void describe_u64(G_GNUC_UNUSED const struct config_option *option, GString *out)
{
	g_string_append(out, "a 64-bit number, with 0x if it is hexadecimal");
}

const struct option_type option_u64 = { parse_u64, print_u64, describe_u64, NULL };

static int index_of(const char *const *words, const char *word)
{
	for (int i = 0; words[i]; i++)
		if (same_word(words[i], word))
			return i;
	return -1;
}

static bool parse_bool(G_GNUC_UNUSED const struct config_option *option, const char *text,
		       void *field)
{
	static const char *const pairs[] = { "false", "true", "no", "yes", "off",
					     "on",    "0",    "1",  NULL };
	int index = index_of(pairs, text);

	if (index >= 0)
		*(bool *)field = index % 2;
	return index >= 0;
}

static void print_bool(G_GNUC_UNUSED const struct config_option *option, const void *field,
		       GString *out)
{
	g_string_append(out, *(const bool *)field ? "TRUE" : "FALSE");
}

static void describe_bool(G_GNUC_UNUSED const struct config_option *option, GString *out)
{
	g_string_append(out, "TRUE or FALSE");
}

const struct option_type option_bool = { parse_bool, print_bool, describe_bool, NULL };

static bool parse_choice(const struct config_option *option, const char *text, void *field)
{
	int index = index_of(option->choices, text);

	if (index >= 0)
		*(unsigned *)field = index;
	return index >= 0;
}

static void print_choice(const struct config_option *option, const void *field, GString *out)
{
	g_string_append(out, option->choices[*(const unsigned *)field]);
}

static void describe_choice(const struct config_option *option, GString *out)
{
	for (const char *const *choice = option->choices; *choice; choice++) {
		if (choice != option->choices)
			g_string_append(out, choice[1] ? ", " : " or ");
		g_string_append(out, *choice);
	}
}

const struct option_type option_choice = { parse_choice, print_choice, describe_choice, NULL };

static void clear_text(void *field)
{
	g_clear_pointer((char **)field, g_free);
}

static bool store_text(const char *text, void *field)
{
	clear_text(field);
	if (!same_word(text, UNSET))
		*(char **)field = g_strdup(text);
	return true;
}

/* A path with a `min` cannot be unset. */
static bool parse_path(const struct config_option *option, const char *text, void *field)
{
	if (!*text || strlen(text) > option->max || (option->min && same_word(text, UNSET)))
		return false;
	return store_text(text, field);
}

static void print_text(G_GNUC_UNUSED const struct config_option *option, const void *field,
		       GString *out)
{
	const char *text = *(char *const *)field;

	if (text && text[length_before_comment(text)])
		g_string_append_printf(out, "\"%s\"", text);
	else
		g_string_append(out, text ? text : UNSET);
}

static void describe_path(const struct config_option *option, GString *out)
{
	g_string_append_printf(out, "a path of up to %" PRIu64 " bytes", option->max);
}

const struct option_type option_path = { parse_path, print_text, describe_path, clear_text };

static bool parse_address(G_GNUC_UNUSED const struct config_option *option, const char *text,
			  void *field)
{
	static const char pattern[] = "^([\\w.-]{1,253}|\\[[\\w:.%-]{2,64}\\]):\\d+$";

	if (same_word(text, UNSET))
		return store_text(text, field);
	return g_str_is_ascii(text) && g_regex_match_simple(pattern, text, 0, 0) &&
	       g_ascii_string_to_unsigned(strrchr(text, ':') + 1, 10, 1, UINT16_MAX, NULL, NULL) &&
	       store_text(text, field);
}

static void describe_address(G_GNUC_UNUSED const struct config_option *option, GString *out)
{
	g_string_append(out, "HOST:PORT or [IPv6]:PORT, with a port from 1 to 65535");
}

const struct option_type option_address = { parse_address, print_text, describe_address,
					    clear_text };

static void clear_engines(void *field)
{
	g_clear_pointer((char ***)field, g_strfreev);
}

/* Names that we lack stay in the list, so that routing can say what it passed over. */
static bool parse_engines(const struct config_option *option, const char *text, void *field)
{
	if (same_word(text, UNSET)) {
		clear_engines(field);
		return true;
	}

	g_autofree char *lower = g_ascii_strdown(text, -1);
	g_auto(GStrv) words = g_strsplit_set(lower, "," BLANKS, -1);
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	unsigned count = 0;

	for (char **word = words; *word; word++) {
		if (**word) {
			g_strv_builder_add(names, *word);
			count++;
		}
	}
	if (!count || count > option->max)
		return false;
	clear_engines(field);
	*(char ***)field = g_strv_builder_end(names);
	return true;
}

static void print_engines(G_GNUC_UNUSED const struct config_option *option, const void *field,
			  GString *out)
{
	char **names = *(char **const *)field;
	g_autofree char *list = names ? g_strjoinv(",", names) : g_strdup(UNSET);

	g_string_append(out, list);
}

static void describe_engines(const struct config_option *option, GString *out)
{
	g_string_append_printf(out, "a list of up to %" PRIu64 " of ", option->max);
	describe_choice(option, out);
}

const struct option_type option_engines = { parse_engines, print_engines, describe_engines,
					    clear_engines };
