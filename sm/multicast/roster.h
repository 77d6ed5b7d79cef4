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

struct roster {
	GArray *attachments;
	uint64_t next_guid;
};

void roster_init(struct roster *roster);
void roster_free(struct roster *roster);
void roster_restart(struct roster *roster);

/* Takes one from the allowance for each member. Returns true once all are read. */
bool roster_read_more(struct roster *roster, const struct state *state, uint16_t mlid,
		      int *allowance);
