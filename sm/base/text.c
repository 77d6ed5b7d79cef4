#include "sm/base/text.h"

enum {
	ITEMS_NAMED = 5
};

char *text_printable(const char *raw)
{
	g_autofree char *valid = g_utf8_make_valid(raw, -1);
	GString *text = g_string_new(NULL);

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (character == ' ' ||
		    (g_unichar_isgraph(character) && !g_unichar_isspace(character)))
			g_string_append_unichar(text, character);
		else
			g_string_append_printf(text, "\\u{%x}", character);
	}
	return g_string_free(text, FALSE);
}

bool text_list_next(GString *text, unsigned *count)
{
	if (*count && *count < ITEMS_NAMED)
		g_string_append(text, "; ");
	return ++*count <= ITEMS_NAMED;
}

void text_list_end(GString *text, unsigned count)
{
	if (count > ITEMS_NAMED)
		g_string_append_printf(text, "; and %u more", count - ITEMS_NAMED);
}
