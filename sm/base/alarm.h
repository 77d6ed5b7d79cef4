/* Conditions that need an operator. Each is logged when it begins, changes and ends. */
#pragma once

#include "sm/base/linker_set.h"
#include "sm/base/runtime.h"

enum alarm_scope {
	ALARM_PAIR,   /* about the twins */
	ALARM_FABRIC, /* about the subnet; cleared when its master steps down */
};

struct alarm {
	const char *name; /* stable: sites alert on it */
	enum alarm_scope scope;
	const char *advice;
};

LINKER_SET(struct alarm, alarms);

#define ALARM(alarm_name, alarm_scope, advice_text)                                                \
	LINKER_SET_ROW(struct alarm, alarms, alarm_name) = { #alarm_name, alarm_scope, advice_text }

/* Raising an alarm again with the same words does nothing, so callers need not remember. */
void alarm_raise(struct runtime *runtime, const struct alarm *alarm, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
void alarm_clear(struct runtime *runtime, const struct alarm *alarm);
/* Raises it with this text, or clears it if that is NULL or empty. */
void alarm_set(struct runtime *runtime, const struct alarm *alarm, const char *text);
void alarm_clear_scope(struct runtime *runtime, enum alarm_scope scope);

/* What is wrong, as printable text, or NULL while the alarm is not raised. */
const char *alarm_text(const struct runtime *runtime, const struct alarm *alarm);
uint64_t alarm_since_us(const struct runtime *runtime, const struct alarm *alarm);
/* NULL if there is no such alarm. */
const struct alarm *alarm_named(const char *name);

struct alarms *alarms_new(void);
void alarms_free(struct alarms *raised);
