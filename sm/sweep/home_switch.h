/*
 * The second fence. A new master that cannot reach the old one's port still writes its own LID, or
 * the way to it, to the switch next to that port.
 */
#pragma once

#include "sm/sweep/subnet.h"

struct home_switch {
	struct subnet *subnet;
	bool is_asked;
	bool names_another; /* though it has named us */
};

/* Reads the switch that our port is cabled to, unless that is under way. */
void home_switch_check(struct home_switch *home);
