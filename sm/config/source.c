#include "sm/config/source.h"

#include <errno.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A # between double quotes is part of a name. */
static void cut_comment(char *line)
{
	for (char *at = strpbrk(line, "#\""); at; at = strpbrk(at + 1, "#\"")) {
		if (*at == '#') {
			*at = '\0';
			return;
		}
		char *closing = strchr(at + 1, '"');

		if (closing)
			at = closing;
	}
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

char *source_line(struct source *source)
{
	while (*source->rest) {
		char *line = cut_line(source);

		cut_comment(line);
		if (*g_strstrip(line))
			return line;
	}
	return NULL;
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

char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	char *end;

	if (!g_ascii_isdigit(text[0]))
		return false;
	errno = 0;
	*number = g_ascii_strtoull(text, &end, 0);
	return !errno && !*end && *number >= min && *number <= max;
}

bool same_word(const char *a, const char *b)
{
	return g_ascii_strcasecmp(a, b) == 0;
}

uint64_t hash_add_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = hash_add(hash, (uint8_t)*text);
	return hash_add(hash, 0);
}
