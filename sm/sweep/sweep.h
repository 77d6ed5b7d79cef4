/*
 * From what discovery finds to a configured subnet: LIDs, ports, routes, and Active links. One
 * sweep runs at a time. Discovery goes on meanwhile, and what it finds then is for the next.
 */
#pragma once

#include "sm/discovery/discovery.h"
#include "sm/mad/notice.h"
#include "sm/program/port_writer.h"
#include "sm/sweep/topology_log.h"

struct sweep_events {
	void *context;
	/* Routes or switches have changed, and no new host is Active yet. */
	void (*routed)(void *context, bool afresh_on_request);
	void (*announce)(void *context, enum trap_number trap, const struct endport *endport);
	void (*finished)(void *context);
};

enum sweep_depth {
	SWEEP_LIGHT,	/* only what reports a change */
	SWEEP_HEAVY,	/* every port */
	SWEEP_AUDIT,	/* every port, and every table is read back */
	SWEEP_REROUTE,	/* that, and routes are made afresh */
	SWEEP_RENUMBER, /* that, and no port keeps its LID */
};

struct sweep_stats {
	uint64_t finished;
	uint64_t last_duration_us;
	const char *routing_engine; /* NULL until there is one */
};

struct sweep *sweep_new(struct subnet *subnet, struct discovery *discovery,
			struct port_writer *port_writer, struct topology_log *topology_log,
			const struct sweep_events *events);
void sweep_free(struct sweep *sweep);

/* `reason` is a literal that completes "because ...", or NULL for a sweep that is not logged. */
void sweep_request(struct sweep *sweep, enum sweep_depth depth, const char *reason);
/* Something that a sweep may be waiting for has happened, or discovery has news. */
void sweep_wake(struct sweep *sweep);
/* No sweep begins while it is held. */
void sweep_hold(struct sweep *sweep, bool held);
/* Routes that are no longer good are to be moved. */
void sweep_request_repair(struct sweep *sweep, const char *reason);
/* Routes are to be made afresh, even if a takeover comes first. */
void sweep_request_rebalance(struct sweep *sweep);

struct sweep_stats sweep_get_stats(const struct sweep *sweep);
