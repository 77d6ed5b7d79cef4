/*
 * A master's changes of the shared configuration, one at a time: checked, put in the state,
 * committed, and only then run. It makes one unasked only of files on which both twins agree.
 */
#pragma once

#include "ha/ha.h"
#include "sm/base/barrier.h"

/* At a start: a single SM has no twin to agree with, so its files are what is asked for. */
void reconfiguration_start(const struct ha *ha);
/* Before the SM of a term is made: settles what it is to run. */
void reconfiguration_prepare_term(const struct ha *ha);

struct reconfiguration *reconfiguration_new(const struct ha *ha, struct commit_barrier *barrier);
/* Those who still wait are told that the term has ended. */
void reconfiguration_free(struct reconfiguration *reconfiguration);

void reconfiguration_request(struct reconfiguration *reconfiguration,
			     const struct config_change *request);
/* The view changes only in here. `is_in_doubt` is as authority_is_in_doubt. */
void reconfiguration_step(struct reconfiguration *reconfiguration, bool is_in_doubt);
/* A version has passed its checks, and is not yet in force. */
bool reconfiguration_is_pending(const struct reconfiguration *reconfiguration);
