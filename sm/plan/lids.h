/* Which LID each port gets: the one that it has, else its reservation, else a new one. */
#pragma once

#include "sm/base/barrier.h"
#include "sm/base/runtime.h"
#include "sm/config/config.h"
#include "sm/model/port_id.h"

/* LIDs of our own parity that are surely free, any that seem free, then those of absent ports. */
enum {
	LID_SEARCHES = 3
};

/* One round of assignment. Every port in it is offered to lids_keep before any to lids_give. */
struct lid_round {
	struct runtime *runtime;
	const struct config *config;
	struct state *state;
	uint64_t own_guid;
	enum id_parity parity;
	GArray *displaced; /* struct port_id: present ports whose LID another has taken or used */

	unsigned limit; /* above the highest LID that every switch can forward */
	/* Where each search left off: for one LID, and for a range of 2^LMC. */
	unsigned cursors[LID_SEARCHES][2];
	/* A bit for each LID that a live port cannot keep. It answers to it until it is written. */
	uint8_t vacated[(LID_UNICAST_MAX + 1) / 8];
	bool has_listed_vacated; /* those of earlier rounds */
	bool changed;
};

/* The caller has filled in the first group of members, and zeroed the rest. */
void lids_begin(struct lid_round *round);
/* Adopts the LID that an end port has, unless it clashes or the port has a claim to another. */
void lids_keep(struct lid_round *round, const struct port *port);
/* Gives an end port a LID if it has none. */
void lids_give(struct lid_round *round, const struct port *port);
void lids_end(const struct lid_round *round);

/*
 * With honor_guid2lid_file, gives each port in the file its LID, and takes it from any other. Every
 * port must then be offered to lids_keep.
 */
void lids_honor_file(struct lid_round *round);

/* Reserves the LIDs of OpenSM's guid2lid file. Like any reservation, they yield to live ones. */
void lids_import(struct runtime *runtime, const struct config *config, struct state *state);

/* The LID by which hosts are to reach the master on this port. */
static inline uint16_t lids_sm_lid(const struct config *config, const struct endport *master)
{
	return config->master_sm_lid ? config->master_sm_lid : master->record.lid;
}

/* Whether a port has been given one of the LIDs that master_sm_lid stands for. */
bool lids_sm_lid_is_taken(const struct config *config, const struct state *state);

/* The highest LID that is reserved or in use. */
uint16_t lids_top(const struct state *state);
