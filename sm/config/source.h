/* What every parser here shares: lines, words, numbers, and findings that name the line. */
#pragma once

#include "sm/config/findings.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
#define BLANKS " \t\r\v\f"
/* How a user's word is quoted in a finding: a wrong file can hold very long ones. */
#define QUOTED "'%.60s'"

struct source {
	const char *path;
	char *rest;    /* the unread text, which reading cuts up in place */
	unsigned line; /* the one last read */
	GPtrArray *findings;
	bool only_warns; /* nothing depends on this text, so its errors are warnings */
};

static inline enum severity source_severity(const struct source *source, enum severity severity)
{
	return source->only_warns && severity == SEVERITY_ERROR ? SEVERITY_WARNING : severity;
}

#define SOURCE_REPORT(source, severity, ...)                                                       \
	findings_add((source)->findings, source_severity(source, severity), (source)->path,        \
		     (source)->line, __VA_ARGS__)
/* Reports an error, and is false. */
#define SOURCE_FAIL(source, ...) (SOURCE_REPORT(source, SEVERITY_ERROR, __VA_ARGS__), false)

/* The next line that holds anything, without its comment and outer blanks, or NULL at the end. */
char *source_line(struct source *source);
/* The same, with the comment left in. */
char *source_raw_line(struct source *source);
/* Whether source_line would find nothing. */
bool text_is_blank(const char *text);
/* Cuts off the first blank-separated word, and leaves *text at the second. */
char *take_word(char **text);
/* Cuts at the first separator, trims both sides, and returns the right one, or NULL. */
char *split_at(char *text, char separator);
/* Cuts off the first item of a list, trimmed. *list becomes NULL after the last. */
char *take_item(char **list, const char *separators);
/* Removes a pair of quotes around the text, if it has one. */
char *unquote(char *text);
/* A # between double quotes is part of a name, and begins none. */
size_t length_before_comment(const char *line);

/* Decimal, 0x hexadecimal or 0 octal, as OpenSM reads them. The whole text must be the number. */
MUST_CHECK bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number);
/* Hexadecimal, with or without 0x. */
MUST_CHECK bool parse_hex(const char *text, uint64_t min, uint64_t max, uint64_t *number);
/* The same as parse_number from 0, but a failure is reported. */
MUST_CHECK bool source_number(const struct source *source, const char *name, const char *text,
			      uint64_t max, uint64_t *number);
/* Warns of a GUID that parse_number took, but that looks as if it had lost its 0x. */
void source_check_guid(const struct source *source, const char *text);
/* Both ignore letter case. */
bool same_word(const char *a, const char *b);
bool starts_with(const char *text, const char *prefix);

/* Appends to an array that stays NULL until it has an element. */
void array_append(GArray **array, const void *element, size_t size);
