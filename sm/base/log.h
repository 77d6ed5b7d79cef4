/* Log events: always counted, and printed up to a rate. */
#pragma once

#include "sm/base/linker_set.h"
#include "sm/base/runtime.h"

enum log_level {
	LEVEL_INFO,
	LEVEL_WARNING,
	LEVEL_ERROR,
};

struct log_event {
	const char *name;
	enum log_level level;
	unsigned per_minute; /* lines past this are folded into a count on the next one printed */
	bool is_history;     /* and the history has them all the same */
};

struct log_line {
	const char *event;
	enum log_level level;
	const char *text; /* one line of valid UTF-8, with no control characters */
};

LINKER_SET(struct log_event, log_events);

#define LOG_EVENT(event_name, event_level, lines_per_minute)                                       \
	LINKER_SET_ROW(struct log_event, log_events, event_name) = { #event_name, event_level,     \
								     lines_per_minute, false }
/* For a port that has come or gone. */
#define HISTORY_EVENT(event_name, event_level, lines_per_minute)                                   \
	LINKER_SET_ROW(struct log_event, log_events, event_name) = { #event_name, event_level,     \
								     lines_per_minute, true }

/* The arguments may hold text from the fabric or a user: the line is escaped as a whole. */
void log_emit(struct runtime *runtime, const struct log_event *event, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* The same if `is_logged`. Otherwise the line is only for the history, and is not counted. */
void log_record(struct runtime *runtime, const struct log_event *event, bool is_logged,
		const char *format, ...) G_GNUC_PRINTF(4, 5);
uint64_t log_count(const struct runtime *runtime, const struct log_event *event);
const char *log_level_name(enum log_level level);

struct log *log_new(void);
void log_free(struct log *log);
