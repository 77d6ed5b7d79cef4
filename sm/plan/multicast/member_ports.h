/*
 * Where a group's members are plugged in, read a slice at a time. Whatever changes between slices
 * has the group planned again, and no member that stays is missed.
 */
#pragma once

#include "sm/model/state.h"

struct attachment {
	unsigned node_slot;
	uint8_t port;
	bool receives;
};

struct member_ports {
	GArray *attachments;
	uint64_t next_guid;
};

void member_ports_init(struct member_ports *member_ports);
void member_ports_free(struct member_ports *member_ports);
void member_ports_restart(struct member_ports *member_ports);

/* Takes one from the budget for each member. Returns true once all are read. */
bool member_ports_read_more(struct member_ports *member_ports, const struct state *state,
			    uint16_t mlid, int *budget);
