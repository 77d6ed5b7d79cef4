/* A platform for unit tests: a clock that moves when told to, and a record of what was asked. */
#pragma once

#include "sm/base/runtime.h"
#include "sm/mad/mad.h"

struct fake_platform {
	struct runtime *runtime;
	uint64_t now_us;
	uint64_t stall_us; /* before each send */
	GPtrArray *sent;   /* struct mad_packet, oldest first */
	GQueue jobs;
	GString *log; /* "event: text" lines */
};

struct fake_platform *fake_platform_new(void);
void fake_platform_free(struct fake_platform *fake);
/* Moves the clock, firing timers and running jobs on the way. */
void fake_platform_run(struct fake_platform *fake, uint64_t duration_us);
