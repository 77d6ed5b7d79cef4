#include "sm/config/mend.h"

#include <string.h>

#define LIST_SEPARATORS ",:; \t"

char *mend_range(const struct config_option *option, const char *text)
{
	uint64_t number;

	if (!parse_number(text, 0, UINT64_MAX, &number))
		return NULL;
	return number > option->max ? g_strdup_printf("%" PRIu64, option->max)
				    : g_strdup(option->initial);
}

char *mend_to_default(const struct config_option *option, const char *text)
{
	uint64_t number;

	return !*text || parse_number(text + (*text == '-'), 0, UINT64_MAX, &number)
		       ? g_strdup(option->initial)
		       : NULL;
}

/* OpenSM's choice, which guards as much as 3 does. */
char *mend_protection_level(G_GNUC_UNUSED const struct config_option *option, const char *text)
{
	uint64_t number;

	return parse_number(text, 0, UINT8_MAX, &number) ? g_strdup("2") : NULL;
}

/* The vendor's SM manages from several ports, of which the first is the main one. */
char *mend_guid_list(G_GNUC_UNUSED const struct config_option *option, const char *text)
{
	g_autofree char *copy = g_strdup(text);
	uint64_t guid;

	for (char *list = copy; list;)
		if (!parse_number(take_item(&list, ","), 1, UINT64_MAX, &guid))
			return NULL;
	return g_strdup(copy);
}

/* OpenSM takes any one character between numbers. Returns NULL if a place in the list is empty. */
static char **list_numbers(const char *text)
{
	static const char pattern[] = "^\\w+(?:(?:[,:;]\\s*+|\\s++)\\w++)*+[,;]?$";

	if (!g_str_is_ascii(text) || !g_regex_match_simple(pattern, text, 0, 0))
		return NULL;

	g_auto(GStrv) words = g_strsplit_set(text, LIST_SEPARATORS, -1);
	g_autoptr(GStrvBuilder) numbers = g_strv_builder_new();

	for (char **word = words; *word; word++)
		if (**word)
			g_strv_builder_add(numbers, *word);
	return g_strv_builder_end(numbers);
}

/* As in OpenSM, entries past the table's end are dropped, and VL 15 stands for VL 0. */
char *mend_arbitration(G_GNUC_UNUSED const struct config_option *option, const char *text)
{
	g_auto(GStrv) numbers = list_numbers(text);
	size_t count = numbers ? g_strv_length(numbers) : 0;

	if (!count || count % 2)
		return NULL;

	GString *list = g_string_new(NULL);

	for (size_t i = 0; i < MIN(count / 2, QOS_ARBITRATION_ENTRIES); i++) {
		const char *vl = numbers[2 * i];

		g_string_append_printf(list, "%s%s:%s", i ? "," : "", strcmp(vl, "15") ? vl : "0",
				       numbers[2 * i + 1]);
	}
	return g_string_free(list, FALSE);
}

char *mend_sl_to_vl(G_GNUC_UNUSED const struct config_option *option, const char *text)
{
	g_auto(GStrv) numbers = strchr(text, ':') ? NULL : list_numbers(text);

	if (!numbers)
		return NULL;

	GString *list = g_string_new(NULL);

	for (size_t sl = 0; numbers[sl] && sl < QOS_SLS; sl++)
		g_string_append_printf(list, "%s%s", sl ? "," : "", numbers[sl]);
	return g_string_free(list, FALSE);
}
