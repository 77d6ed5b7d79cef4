/*
 * From what a discovery has read to configured ports: LIDs, PortInfo and tables, routes, and Active
 * links. An SM has two sweeps, each with a discovery of its own. The full one takes the whole
 * fabric at SMP_AUDIT, and the targeted one what traps and timeouts point at, so that it never
 * queues behind the other. Neither waits for an SMP that is late: what that finds is for its next
 * round.
 */
#pragma once

#include "sm/program/port_writer.h"
#include "sm/sweep/port_lifecycle.h"
#include "sm/sweep/rerouter.h"

enum sweep_depth {
	SWEEP_LIGHT,	/* only what reports a change */
	SWEEP_HEAVY,	/* every port */
	SWEEP_AUDIT,	/* every port, and every table is read back */
	SWEEP_REROUTE,	/* that, and routes are made afresh */
	SWEEP_RENUMBER, /* that, and no port keeps its LID */
};

struct sweep_stats {
	uint64_t finished, finished_full;
	uint64_t last_duration_us;
	struct routing_summary routing;
};

/* What the two sweeps share. The pointers are borrowed. */
struct sweep_setup {
	struct subnet *subnet;
	struct discovery *targeted_discovery;
	struct port_writer *port_writer;
	struct rerouter *rerouter;
	struct lifecycle lifecycle;
	struct sweep_stats *stats;
	void (*finished)(void *context);
	void *context;
};

struct sweep *sweep_new_full(const struct sweep_setup *setup, struct discovery *discovery);
struct sweep *sweep_new_targeted(const struct sweep_setup *setup, const struct sweep *full);
void sweep_free(struct sweep *sweep);

/*
 * For the full sweep, and deeper than SWEEP_LIGHT. `reason` is a literal that completes
 * "because ...", or NULL for a sweep that is not logged.
 */
void sweep_request(struct sweep *sweep, enum sweep_depth depth, const char *reason);
/* For the full sweep. Neither begins while it is held. */
void sweep_hold(struct sweep *sweep, bool held);
/* VL tables are not read back, so the next sweep of the whole fabric writes them all. */
void sweep_distrust_qos(struct sweep *sweep);
/* Something that it may be waiting for has happened, or its discovery has news. */
void sweep_wake(struct sweep *sweep);

/* Since when it has been wanted or under way, or NEVER; and what it is waiting for, or NULL. */
uint64_t sweep_busy_since_us(const struct sweep *sweep);
const char *sweep_awaits(const struct sweep *sweep);
const struct discovery *sweep_discovery(const struct sweep *sweep);
