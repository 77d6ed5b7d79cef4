#include "sm/config/option_line.h"

#include <string.h>

#include "sm/config/options.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"
#define HEX_DIGITS G_CSET_DIGITS "abcdefABCDEF"

/* Text that is not UTF-8 is taken for Latin-1. */
static gunichar character_at(const char *text, const char *at)
{
	return g_utf8_validate(text, -1, NULL)
		       ? g_utf8_get_char(g_utf8_find_prev_char(text, at + 1))
		       : (uint8_t)*at;
}

/* What other file formats and pasting from a web page leave around a value. */
static bool is_stray(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	if (character < 0x80)
		return character && strchr(":=;,\"'", (int)character);
	return g_unichar_isspace(character) || type == G_UNICODE_FORMAT ||
	       type == G_UNICODE_INITIAL_PUNCTUATION || type == G_UNICODE_FINAL_PUNCTUATION;
}

static bool refuse_character(const struct source *source, const char *before, const char *name,
			     const char *after, gunichar character)
{
	if (character < 0x80)
		return SOURCE_FAIL(source, "%s %s%s '%c'", before, name, after, (char)character);
	return SOURCE_FAIL(source, "%s %s%s U+%04X", before, name, after, character);
}

/* Any text is a valid path, so a slip would silently name another file. */
static bool check_path(const struct source *source, const char *name, const char *path)
{
	gunichar first = character_at(path, path);
	gunichar last = character_at(path, path + strlen(path) - 1);

	if (is_stray(first))
		return refuse_character(source, "the value of", name, " starts with", first);
	return !is_stray(last) ||
	       refuse_character(source, "the value of", name, " ends with", last);
}

/* Whether the key's name and a number stand anywhere but at the start of their own line. */
static bool holds_key(const char *line, const char *name, const char *key)
{
	size_t name_length = strlen(name);
	bool is_own = same_word(name, key) || (g_str_has_suffix(name, key) && option_find(name));

	for (const char *at = line + (is_own ? name_length : 0); (at = strcasestr(at, key));) {
		at += strlen(key);

		size_t gap = strcspn(at, NAME_CHARACTERS "/.");
		/* A path may hold such as sm_key2. */
		bool is_apart = gap || at < line + name_length || starts_with(at, "0x");

		if (is_apart && (g_ascii_isdigit(at[gap]) || strspn(at + gap, HEX_DIGITS) >= 4))
			return true;
	}
	return false;
}

static const char *misplaced_key(const char *line, const char *name)
{
	static const char *const foreign_keys[] = { "cc_key", "key_mgr_seed" };

	for (const struct config_option *option = config_options; option->name; option++)
		if (option->flags & OPTION_SECRET && holds_key(line, name, option->name))
			return option->name;
	for (size_t i = 0; i < G_N_ELEMENTS(foreign_keys); i++)
		if (holds_key(line, name, foreign_keys[i]))
			return foreign_keys[i];
	return NULL;
}

/* No option's name holds a long number, so that may be a key. */
static bool is_name(const char *word)
{
	for (const char *at = word; *at; at++)
		if (strspn(at, HEX_DIGITS) >= 8)
			return false;
	return g_ascii_isalpha(*word) && !strstr(word, "0x");
}

/* Other formats' comments, rulers and headings, which OpenSM passes over. */
static bool is_decoration(const char *line)
{
	return *line == ';' || starts_with(line, "//") ||
	       (g_str_is_ascii(line) && !strpbrk(line, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS)) ||
	       (*line == '[' && g_str_has_suffix(line, "]") && !strpbrk(line, G_CSET_DIGITS));
}

char *option_line_value(const struct source *source, char *line, char **name)
{
	size_t length = strspn(line, NAME_CHARACTERS);

	*name = g_ascii_strdown(line, length);

	const struct config_option *option = option_find(*name);
	const char *key = misplaced_key(line, *name);
	bool is_include = strcmp(*name, INCLUDE) == 0;
	char *value = line + length;

	if (is_decoration(line)) {
		SOURCE_REPORT(source, SEVERITY_WARNING, "skipped: a comment starts with #");
		return NULL;
	}
	if (key) {
		SOURCE_REPORT(source, SEVERITY_ERROR,
			      "%s must start a line of its own, with a space before its value",
			      key);
		return NULL;
	}
	/* The line is not quoted, for it may be a key that an editor wrapped. */
	if (!is_name(*name)) {
		SOURCE_REPORT(source, SEVERITY_ERROR,
			      "a line must be an option's name and a value");
		return NULL;
	}
	if ((option || is_include) && *value && !strchr(BLANKS "=", *value)) {
		refuse_character(source, "a space or a tab must follow", *name, ", not",
				 character_at(value, value));
		return NULL;
	}
	if (*g_strchug(value) == '=') {
		value = g_strchug(value + 1);
		SOURCE_REPORT(source, SEVERITY_WARNING,
			      "OpenSM does not understand '=' after " QUOTED "; write a space",
			      *name);
	}
	value = unquote(value);

	bool is_path = (is_include || (option && option->type == &option_path)) && *value;

	return !is_path || check_path(source, *name, value) ? value : NULL;
}
