/*
 * How far the other head's wall clock is behind ours. Its lines are moved by that much, so that a
 * history is in order, and `--since` means the same for all of it.
 */
#pragma once

#include "sm/base/util.h"

/* Less than this may be only the time that a message took. */
#define PEER_CLOCK_SLACK_US 500000

struct peer_clock {
	bool is_measured;
	int64_t behind_us;
};

/* `age_us` is our date less that in a message. A slow answer, as after a stall, proves nothing. */
static inline void peer_clock_measure(struct peer_clock *clock, int64_t age_us,
				      uint64_t round_trip_us)
{
	if (round_trip_us < PEER_CLOCK_SLACK_US)
		*clock = (struct peer_clock){ true, age_us };
}

/* Until there is a measurement, the message at hand has to do. */
static inline int64_t peer_clock_behind_us(const struct peer_clock *clock, int64_t age_us)
{
	int64_t behind_us = clock->is_measured ? clock->behind_us : age_us;

	return ABS(behind_us) < PEER_CLOCK_SLACK_US ? 0 : behind_us;
}
