/* Raises stalled_sweep for a switch, a port or a sweep that has made no progress for a minute. */
#pragma once

#include "sm/sweep/multicast.h"
#include "sm/sweep/sweep.h"

struct stall_alarm *stall_alarm_new(const struct sweep_setup *setup, const struct sweep *full,
				    const struct sweep *targeted);
void stall_alarm_free(struct stall_alarm *alarm);
/* It begins later than the sweeps. */
void stall_alarm_watch_multicast(struct stall_alarm *alarm, const struct multicast *multicast);
