/*
 * Being current. A promise runs from when the peer's clock reading arrived, and the lease that it
 * grants from when that reading was taken, so the lease always ends first.
 */
#pragma once

#include "ha/ha.h"
#include "replication/leader.h"

struct lease *lease_new(const struct ha *ha);
void lease_free(struct lease *lease);

/* `leader` is NULL unless we are master. Returns the next heartbeat's lease_us. */
uint64_t lease_grant(struct lease *lease, struct leader *leader);
/* A heartbeat has arrived. */
void lease_receive(struct lease *lease, struct leader *leader);
void lease_give_up(struct lease *lease);

uint64_t lease_held_until_us(const struct lease *lease);
/* By this process, or by the one before it. */
uint64_t lease_promised_until_us(const struct lease *lease);
/* Whether the replica provably holds all that any master has acknowledged. */
bool lease_is_current(const struct lease *lease);
