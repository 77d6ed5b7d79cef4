/* How long this fabric's agents usually take. Each has one vote, however much it is asked. */
#pragma once

#include "sm/base/util.h"

struct round_trips {
	unsigned voters;
	unsigned votes[33]; /* by the number of bits in the microseconds */
};

/* One agent's. Zero until it has answered. */
struct round_trip {
	uint32_t last_us;
	uint32_t usual_us; /* the less of the last two, so that one pause does not count */
};

void round_trips_note(struct round_trips *all, struct round_trip *agent, uint64_t took_us);
/* The median, rounded down to a power of two. Zero if no agent has answered. */
uint64_t round_trips_usual_us(const struct round_trips *all);
