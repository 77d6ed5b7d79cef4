/* Counts of things too common to log. Log events are counted without being declared here. */
#pragma once

#include "sm/base/linker_set.h"
#include "sm/base/runtime.h"

struct counter {
	const char *name;
	const char *help;
};

LINKER_SET(struct counter, counters);

#define COUNTER(counter_name, help_text)                                                           \
	LINKER_SET_ROW(struct counter, counters, counter_name) = { #counter_name, help_text }

static inline void counter_add(struct runtime *runtime, const struct counter *counter,
			       uint64_t amount)
{
	runtime->counters[LINKER_SET_INDEX(counters, counter)] += amount;
}

/* The value of the counter, or the count of the log event, of that name. There must be one. */
uint64_t counter_value(const struct runtime *runtime, const char *name);
