/* The alarms about the pair and about other SMs. Each is worked out afresh at every step. */
#pragma once

#include "ha/master.h"

struct alarm_times {
	uint64_t started_us;
	uint64_t fit_us;       /* when the standby was last fit, or not expected to be */
	uint64_t slots_due_us; /* when to look for ports with no spare P_Key slot */
};

/* `master` is NULL unless we are master, and `own` is our heartbeat. */
void alarms_update(const struct ha *ha, struct alarm_times *times, const struct master *master,
		   const struct heartbeat *own);
