/* Which LID each port gets: the one that it has, else its reservation, else a new one. */
#pragma once

#include "sm/sweep/subnet.h"

/* Free LIDs of our own parity, then any that are free, then those of absent ports. */
enum {
	LID_SEARCHES = 3
};

/* One round of assignment. Every port in it is offered to lids_keep before any to lids_give. */
struct lid_round {
	struct subnet *subnet;
	unsigned limit; /* above the highest LID that every switch can forward */
	/* Where each search left off: for one LID, and for a range of 2^LMC. */
	unsigned cursors[LID_SEARCHES][2];
	bool changed;
	GArray *displaced; /* struct port_id: present ports that lost their LID to a live one */
};

void lids_begin(struct lid_round *round, struct subnet *subnet, GArray *displaced);
/* Adopts the LID that an end port has, unless it clashes or the port has a claim to another. */
void lids_keep(struct lid_round *round, const struct port *port);
/* Gives an end port a LID if it has none. */
void lids_give(struct lid_round *round, const struct port *port);

/* Reserves the LIDs of OpenSM's guid2lid file. Like any reservation, they yield to live ones. */
void lids_import(struct subnet *subnet);

/* The highest LID that is reserved or in use. */
uint16_t lids_top(const struct state *state);
