/*
 * An alarm about requests that are being refused. The first refusal stands for all, or a thousand
 * hosts would each change its words, and it ends a while after the last.
 */
#pragma once

#include "sm/base/alarm.h"
#include "sm/base/timer.h"

struct timed_alarm {
	struct runtime *runtime;
	const struct alarm *alarm;
	struct timer expiry; /* runs while the alarm is raised */
};

void timed_alarm_init(struct timed_alarm *timed_alarm, struct runtime *runtime,
		      const struct alarm *alarm);
void timed_alarm_raise(struct timed_alarm *timed_alarm, const char *format, ...)
	G_GNUC_PRINTF(2, 3);
void timed_alarm_clear(struct timed_alarm *timed_alarm);
