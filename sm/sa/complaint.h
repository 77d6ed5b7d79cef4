/*
 * An alarm about requests that are being refused. The first refusal stands for all, or a thousand
 * hosts would each change its words, and it ends a while after the last.
 */
#pragma once

#include "sm/base/alarm.h"
#include "sm/base/timer.h"

struct complaint {
	struct runtime *runtime;
	const struct alarm *alarm;
	struct timer lapse; /* runs while the alarm is raised */
};

void complaint_init(struct complaint *complaint, struct runtime *runtime,
		    const struct alarm *alarm);
void complaint_raise(struct complaint *complaint, const char *format, ...) G_GNUC_PRINTF(2, 3);
void complaint_end(struct complaint *complaint);
