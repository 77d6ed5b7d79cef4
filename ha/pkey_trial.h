/*
 * Whether the site's firmware raises an event for a change to the P_Key table, on which the default
 * takeover relies. The master toggles the spare slot of each standby that joins, as it would a
 * host's, and that head counts the events. The result is kept in the port's record.
 */
#pragma once

#include "ha/ha.h"
#include "sm/sm.h"

struct pkey_trial *pkey_trial_new(const struct ha *ha, struct sm *sm);
void pkey_trial_free(struct pkey_trial *trial);

/* `may_run`: the standby is ready, and no takeover is at work on its port. */
void pkey_trial_step(struct pkey_trial *trial, bool may_run);
void pkey_trial_observe(struct pkey_trial *trial, const struct observation *observation);
