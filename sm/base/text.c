#include "sm/base/text.h"

#include <glib.h>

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
