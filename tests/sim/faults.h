/* What the campaign can do to a pair, and its fabric. */
#pragma once

#include "tests/sim/sim.h"

struct fault {
	const char *name;
	/* The head is the victim, for a fault that has one. */
	void (*inject)(struct sim *sim, struct head *head);
	/* Alone, it must be quiet and no longer than this. Zero where that is not promised. */
	uint64_t outage_max_us;
	bool loses_no_query;
	unsigned weight;
};

enum {
	FAULT_KINDS_MAX = 48
};

/* Ends with a row that has no name. */
extern const struct fault faults[FAULT_KINDS_MAX];

/* Any but a head's adapter, and as often a switch as a host. NULL if there is none. */
struct device *fault_pick_device(struct sim *sim);
/* Mute, slow, or dropping or refusing Sets. */
struct sickness fault_pick_sickness(struct world *world);
const struct fault *fault_pick(struct world *world, bool must_be_quiet);
