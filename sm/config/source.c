#include "sm/config/source.h"

#include <errno.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

size_t length_before_comment(const char *line)
{
	for (const char *at = strpbrk(line, "#\""); at; at = strpbrk(at + 1, "#\"")) {
		if (*at == '#')
			return at - line;
		const char *closing = strchr(at + 1, '"');

		if (closing)
			at = closing;
	}
	return strlen(line);
}

static char *cut_line(struct source *source)
{
	char *line = source->rest, *end = line + strcspn(line, "\r\n");

	source->rest = end + (end[0] == '\r');
	source->rest += source->rest[0] == '\n';
	source->line++;
	*end = '\0';
	/* Any line may start with one, since sites join files with cat. */
	return strncmp(line, BYTE_ORDER_MARK, 3) == 0 ? line + 3 : line;
}

char *source_raw_line(struct source *source)
{
	while (*source->rest) {
		char *line = g_strstrip(cut_line(source));

		if (*line)
			return line;
	}
	return NULL;
}

char *source_line(struct source *source)
{
	for (char *line; (line = source_raw_line(source));) {
		line[length_before_comment(line)] = '\0';
		if (*g_strchomp(line))
			return line;
	}
	return NULL;
}

bool text_is_blank(const char *text)
{
	for (;; text += strcspn(text, "\r\n")) {
		text += strspn(text, BLANKS BYTE_ORDER_MARK "\n");
		if (*text != '#')
			return !*text;
	}
}

char *take_word(char **text)
{
	char *word = *text + strspn(*text, BLANKS), *end = word + strcspn(word, BLANKS);

	*text = end + strspn(end, BLANKS);
	*end = '\0';
	return word;
}

char *split_at(char *text, char separator)
{
	char *right = strchr(text, separator);

	if (right) {
		*right++ = '\0';
		right = g_strchomp(right + strspn(right, BLANKS));
	}
	g_strstrip(text);
	return right;
}

char *take_item(char **list, const char *separators)
{
	return g_strstrip(strsep(list, separators));
}

char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

static bool parse_in_base(const char *text, unsigned base, uint64_t *number)
{
	char *end;

	if (!g_ascii_isxdigit(text[0]))
		return false;
	errno = 0;
	*number = g_ascii_strtoull(text, &end, base);
	return !errno && !*end;
}

bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	return parse_in_base(text, 0, number) && *number >= min && *number <= max;
}

bool parse_hex(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	return parse_in_base(text, 16, number) && *number >= min && *number <= max;
}

bool source_number(const struct source *source, const char *name, const char *text, uint64_t max,
		   uint64_t *number)
{
	return parse_number(text, 0, max, number) ||
	       SOURCE_FAIL(source, "%s must be a number from 0 to %" PRIu64 ", not " QUOTED, name,
			   max, text);
}

void source_check_guid(const struct source *source, const char *text)
{
	if (!starts_with(text, "0x") && (*text == '0' || strlen(text) == 16))
		SOURCE_REPORT(source, SEVERITY_WARNING,
			      "%.60s is read as %s, as in OpenSM; a hexadecimal GUID needs 0x",
			      text, *text == '0' ? "octal" : "decimal");
}

bool same_word(const char *a, const char *b)
{
	return g_ascii_strcasecmp(a, b) == 0;
}

bool starts_with(const char *text, const char *prefix)
{
	return g_ascii_strncasecmp(text, prefix, strlen(prefix)) == 0;
}

void array_append(GArray **array, const void *element, size_t size)
{
	if (!*array)
		*array = g_array_new(FALSE, FALSE, size);
	g_array_append_vals(*array, element, 1);
}
