/*
 * Decides whether another master may have written. It holds the time until which we are known to
 * be the only writer, and at most one doubt. ha/evidence.h says what each sign puts in doubt.
 */
#pragma once

#include "ha/evidence.h"
#include "ha/ha.h"
#include "sm/sm.h"

#define EVIDENCE_ENUMERATOR(NAME, scope, reason) EVIDENCE_##NAME,

enum evidence {
	EVIDENCE_TABLE(EVIDENCE_ENUMERATOR)
};

struct authority *authority_new(const struct ha *ha, struct sm *sm);
void authority_free(struct authority *authority);

/*
 * Takes whatever proof has arrived: a reading of our own port, or a heartbeat that denies being
 * master. Returns whether it follows a gap, in which the other twin may have taken over.
 */
bool authority_renew(struct authority *authority);
/* The present proof counts no longer. */
void authority_revoke(struct authority *authority);
/* Nor does any before it: the next follows a gap. */
void authority_note_gap(struct authority *authority);
/* While another master is, or may be, on our fabric. */
void authority_hold_sets(struct authority *authority, bool held);

bool authority_may_send(const struct authority *authority, enum send_kind kind);

/* Opens the doubt, or widens it. `endport` is for SCOPE_PORTS, and otherwise NULL. */
void authority_report(struct authority *authority, enum evidence evidence,
		      const struct endport *endport);
/*
 * Closes the doubt, if the other master's last Sets must have landed by now. One about the tables
 * alone waits while we are busy moving the hosts.
 */
void authority_reconcile(struct authority *authority, bool is_busy);
/* A doubt is open, or the sweep that may find another master's signs has not ended. */
bool authority_is_in_doubt(const struct authority *authority);
/* A gap has just ended, and the other twin has yet to deny that it took over meanwhile. */
bool authority_awaits_peer(const struct authority *authority);
