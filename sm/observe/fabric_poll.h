/*
 * Follows a fabric that another SM runs. Traps go to that SM, and it clears PortStateChange, so a
 * change shows only when the thing itself is read again. After a first reading of everything, two
 * rounds take turns, a node at a time: one for ports and cables, and one for P_Keys and routes.
 * They share observe_smps_per_s, so a large fabric makes them longer and no busier.
 */
#pragma once

#include "sm/observe/topology_poll.h"

struct fabric_poll_stats {
	bool has_read_all; /* once */
	uint64_t port_rounds, port_round_us;
	uint64_t table_rounds, table_round_us;
};

struct fabric_poll *fabric_poll_new(struct subnet *subnet, struct health *health);
/* The subnet must be freed too, before it takes another MAD. */
void fabric_poll_free(struct fabric_poll *poll);
/* The next rounds begin without waiting for sweep_interval. */
void fabric_poll_hurry(struct fabric_poll *poll);

struct topology_poll *fabric_poll_topology(const struct fabric_poll *poll);
struct fabric_poll_stats fabric_poll_stats(const struct fabric_poll *poll);
