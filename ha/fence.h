/*
 * Looks for a successor's fence. That is its LID on our own port or, where it cannot write that, on
 * the switch next to us: as port 0's MasterSMLID, or as a route that leads our LID away from us.
 */
#pragma once

#include "ha/ha.h"
#include "sm/sm.h"

struct fence *fence_new(const struct ha *ha, struct sm *sm);
/* After the SM, which has its SMPs. */
void fence_free(struct fence *fence);

/* Polls the switch while the other twin is unheard. `promised_until_us` is as below. */
void fence_step(struct fence *fence, uint64_t promised_until_us);
/* A fence counts whoever reads it first: a sweep would go on to overwrite it. */
void fence_observe(struct fence *fence, const struct observation *observation);
/* The takeover has written the switch, so another LID on it is no longer our predecessor's. */
void fence_note_switch_written(struct fence *fence);

/* Whether our own port has named us master, so that a fence would show on it. */
bool fence_would_show(const struct fence *fence);
/* How we have been fenced, to complete "because ...", or NULL. */
const char *fence_found(const struct fence *fence);

/*
 * A successor stays quiet only if it has fenced us by the time that our promise to it ends. Says
 * whether readings since then allow us to commit without it.
 */
bool fence_allows_commit_alone(const struct fence *fence, uint64_t promised_until_us);
/* Whether an SA Set or Delete from this LID may be served. If not, its retry may be. */
bool fence_admits_write(struct fence *fence, uint16_t lid);

/*
 * Whether this entry for the SM's LID tells the master beyond that switch port of a successor. No
 * route does not, since a switch that has restarted has none either.
 */
bool route_shows_fence(const struct port *facing, unsigned egress);
