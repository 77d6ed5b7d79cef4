/* Not being master: watching whoever is, and deciding when to take its place. */
#pragma once

#include "ha/lease.h"

struct election *election_new(const struct ha *ha, struct lease *lease);
void election_free(struct election *election);
void election_receive(struct election *election, const struct smp *smp, bool timed_out);

/* Polls and searches as the role needs. Call it again after each event. */
struct role_event election_step(struct election *election);
/* DO_RESTART_SEARCH and DO_STAND_BY. */
void election_restart_search(struct election *election);
void election_stand_by(struct election *election);
/* DO_BEGIN_TERM: what the search has read, or NULL if there is none. */
struct reply_cache *election_take_replies(struct election *election);

struct standby_report election_report(const struct election *election);
/* Why the guard of a first start has asked us to stop, or NULL. */
const char *election_refusal(const struct election *election);
