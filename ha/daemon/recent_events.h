/* The latest lines of the log, in memory: for the status page, and for when the disk fails. */
#pragma once

#include "sm/base/log.h"

#define EVENTS_KEPT 1000

struct past_event {
	int64_t real_time_us;
	const char *name;
	enum log_level level;
	char *text;
};

struct recent_events *recent_events_new(void);
void recent_events_free(struct recent_events *recent);

void recent_events_add(struct recent_events *recent, const struct log_line *line);
/* Events are numbered from zero. Finds the first kept at or after *number, and stores its own. */
const struct past_event *recent_events_from(const struct recent_events *recent, uint64_t *number);
