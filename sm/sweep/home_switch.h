/*
 * The second fence. A new master that cannot reach the old one's port still writes its own LID, or
 * the way to it, to the switch next to that port.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct home_switch {
	struct subnet *subnet;
	bool is_asked;
	uint64_t asked_us;
	uint64_t ours_us;   /* when we asked for the last reading that showed no fence */
	bool names_another; /* though it has named us */
};

/* Reads the switch that our port is cabled to, unless that is under way. */
void home_switch_check(struct home_switch *home);
/* Any port's reading. While we keep checking, a fence that a sweep finds first counts too. */
void home_switch_overhear(struct home_switch *home, const struct port *port,
			  const struct port_info *info);
/* Whether a reading since then has shown no fence, or there is no switch that could show one. */
bool home_switch_is_ours_since(const struct home_switch *home, uint64_t since_us);

/* Whether the switch next to the old master's port has yet to take our fence. */
bool home_switch_owes_fence(const struct subnet *subnet, const struct port *predecessor);
