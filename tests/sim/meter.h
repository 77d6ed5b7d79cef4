/* The real CPU time that a twin takes. Nothing simulated depends on it. */
#pragma once

#include "sm/base/util.h"

#include <time.h>

struct meter {
	uint64_t count, total_ns, longest_ns;
};

/* These cost a system call, and nothing at all for a meter that is NULL. */

static inline uint64_t meter_begin(const struct meter *meter)
{
	struct timespec now = { 0 };

	if (meter)
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static inline void meter_end(struct meter *meter, uint64_t began_ns)
{
	uint64_t spent_ns = meter_begin(meter) - began_ns;

	if (!meter)
		return;
	meter->count++;
	meter->total_ns += spent_ns;
	meter->longest_ns = MAX(meter->longest_ns, spent_ns);
}
