/* What a drill has found so far. */
#pragma once

#include "sm/base/util.h"

/* Past this many, faults are only counted. */
#define DRILL_FAULTS_LISTED 100

enum drill_mode {
	DRILL_HANDOVER,
	DRILL_CRASH,
	DRILL_HANG,
	DRILL_MODES,
};

enum drill_phase {
	DRILL_RECORDING_FABRIC,
	DRILL_RECORDING_SA,
	DRILL_FIRST_QUERY,
	DRILL_FAILING_OVER,
	DRILL_REJOINING,
	DRILL_VERIFYING_SA,
	DRILL_VERIFYING_FABRIC,
	DRILL_MATCHING_WITHDRAWALS,
};

enum drill_result {
	DRILL_UNDECIDED,
	DRILL_REFUSED, /* nothing was done */
	DRILL_READY,   /* a dry run found no obstacle */
	DRILL_PASSED,
	DRILL_FAILED,
};

/* What a quiet takeover leaves as it was. */
enum drill_subject {
	SUBJECT_REACHABLE,
	SUBJECT_MOVED,
	SUBJECT_REREGISTER,
	SUBJECT_LIDS,
	SUBJECT_ROUTES,
	SUBJECT_MULTICAST_ROUTES,
	SUBJECT_PKEYS,
	SUBJECT_GROUPS,
	SUBJECT_ALIASES,
	SUBJECT_SERVICES,
	SUBJECT_SUBSCRIPTIONS,
	DRILL_SUBJECTS,
};

struct drill_request {
	enum drill_mode mode;
	bool is_dry_run;
};

struct drill_report {
	struct drill_request request;
	enum drill_phase phase; /* the last that was begun */
	enum drill_result result;
	char *reason;		     /* why it was refused or failed; printable */
	uint64_t from_guid, to_guid; /* the master at the start, and its standby */

	uint64_t queries, failed_queries, longest_gap_us;
	uint64_t ready_after_us; /* from the failover until the pair could do it again */

	struct {
		uint64_t checked, faults;
		uint64_t withdrawn; /* changed because a host asked for it */
	} tallies[DRILL_SUBJECTS];
	GPtrArray *faults;  /* printable texts */
	GQueue differences; /* changes that a host may have asked for */
};

void drill_report_init(struct drill_report *report, struct drill_request request);
void drill_report_clear(struct drill_report *report);

/* Counts one check, and returns whether it failed. If so, call drill_report_describe. */
bool drill_report_check(struct drill_report *report, enum drill_subject subject, bool is_sound);
/* `key` is that of the withdrawal that would explain it, or zero if none could. */
void drill_report_describe(struct drill_report *report, enum drill_subject subject, uint32_t key,
			   const char *format, ...) G_GNUC_PRINTF(4, 5);
/* Counts up to `limit` differences: as withdrawn if their key is in the set, else as faults. */
void drill_report_resolve(struct drill_report *report, GHashTable *keys, unsigned limit);

/* These names are stable: they stand in the JSON report. */
const char *drill_mode_name(enum drill_mode mode);
/* DRILL_MODES if there is none. The name may be NULL. */
enum drill_mode drill_mode_named(const char *name);
const char *drill_phase_name(enum drill_phase phase);
const char *drill_result_name(enum drill_result result);
const char *drill_subject_name(enum drill_subject subject);
