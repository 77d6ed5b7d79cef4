/*
 * Does to a state what a first start or a reload would do to the fabric, with the planners that a
 * master runs, and counts what changes. It sends no MAD, and takes as long as routing does.
 */
#pragma once

#include "sm/base/runtime.h"
#include "sm/plan/routing/plan.h"
#include "sm/survey/port_changes.h"

struct lid_change {
	struct port_id port;
	uint16_t from, to;
};

/* The pointers are borrowed, and the state is changed. */
struct dry_run_setup {
	struct runtime *runtime; /* which gets the alarms that a start would raise */
	const struct config *config;
	struct state *state;
	uint64_t own_guid;
	enum {
		SOURCE_SURVEY,
		SOURCE_DUMP,   /* it has LIDs and cables, but no tables and no other settings */
		SOURCE_MASTER, /* a copy of ours, for a reload */
	} source;
	bool reroutes;		   /* a reload changes the routing policy */
	uint64_t untrusted_master; /* an SM that would not hand over, or zero */
};

struct dry_run {
	struct dry_run_setup setup;
	struct port_changes *port_changes;
	GArray *lid_changes; /* struct lid_change: of ports that are configured */
	unsigned new_lids;   /* of those that are not */
	unsigned reregisters;
	unsigned groups;	 /* that the configuration makes */
	unsigned changed_groups; /* of those in use: the ones that go, or get other parameters */

	/* The routes that the switches hold. */
	bool has_live_routes;
	uint64_t live_heaviest_link;
	char *live_flaw;

	struct route_plan *plan; /* of the latest routing, whose tables the state holds */
	uint64_t routes_changed; /* by it: entries that go from one port to another */
	uint64_t routing_us;
};

struct dry_run *dry_run_new(const struct dry_run_setup *setup);
void dry_run_free(struct dry_run *run);

/* Takes a cable away or, given a port 0, all those of a switch. */
void dry_run_unplug(struct dry_run *run, const struct port *port);
/* Repairs the routes of the largest part that is left. */
void dry_run_repair(struct dry_run *run);
