/* The latest lines of the log, kept for `twinsmctl events` and the status page. */
#pragma once

#include "sm/base/log.h"

#define EVENTS_KEPT 1000

struct past_event {
	int64_t real_time_us;
	const char *name;
	enum log_level level;
	char *text;
};

struct event_history *event_history_new(void);
void event_history_free(struct event_history *history);

void event_history_add(struct event_history *history, const struct log_line *line);
/* Events are numbered from zero. Finds the first kept at or after *number, and stores its own. */
const struct past_event *event_history_from(const struct event_history *history, uint64_t *number);
