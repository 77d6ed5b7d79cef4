/* Keeps the unicast tables right, in rounds: route, then write what differs. */
#pragma once

#include "sm/discovery/discovery.h"
#include "sm/program/port_writer.h"
#include "sm/sweep/router.h"

struct rerouter_events {
	void *context;
	/* More is needed, or a wait may be over. */
	void (*wake)(void *context);
	/* A round has settled: only switches that are late can still lack their routes. */
	void (*routed)(void *context, bool afresh);
};

/* `discovery` is the one that follows traps. */
struct rerouter *rerouter_new(struct subnet *subnet, struct discovery *discovery,
			      struct port_writer *port_writer,
			      const struct rerouter_events *events);
void rerouter_free(struct rerouter *rerouter);

/*
 * These two wait for rerouter_start. `reason` is a literal that completes "because ...", or NULL if
 * it is not worth a line. The need to rebalance is replicated, so a takeover inherits it.
 */
void rerouter_request_repair(struct rerouter *rerouter, const char *reason);
void rerouter_request_rebalance(struct rerouter *rerouter);
/* The next rebalance keeps the routes that it finds, if they are nearly as good as its own. */
void rerouter_adopt_routes(struct rerouter *rerouter);
bool rerouter_needs_repair(const struct rerouter *rerouter);

/*
 * Has a round do what is needed, and returns its number. The log counts its time from `since_us`,
 * unless that is zero. `afresh` is passed on to `routed`.
 */
uint64_t rerouter_start(struct rerouter *rerouter, uint64_t since_us, bool afresh);
bool rerouter_has_settled(const struct rerouter *rerouter, uint64_t round);
/* No round is under way or due. A switch that has missed a write may still be tried again. */
bool rerouter_is_idle(const struct rerouter *rerouter);

/* Routes are broken. This waits for no sweep, and interrupts a round that only rebalances. */
void rerouter_repair_now(struct rerouter *rerouter, const char *reason);
/* Discovery has settled, and so has found all the links that failed together. */
void rerouter_resume(struct rerouter *rerouter);
void rerouter_ports_settled(struct rerouter *rerouter);
/* Routes the SM's LID to our port, as our first round. Calls back when that has settled. */
void rerouter_move_sm_lid(struct rerouter *rerouter, void (*moved)(void *context), void *context);
void rerouter_agent_changed(struct rerouter *rerouter, const struct node *node,
			    enum agent_state before);

/* Has the switch's LFT and MFT read back, and mended. */
void rerouter_distrust(struct rerouter *rerouter, const struct node *node);
/* See table_audit.h. A switch that has missed a write is never trusted. */
void rerouter_audit(struct rerouter *rerouter, const struct node *node, bool is_trusted,
		    enum smp_priority priority);
bool rerouter_audit_has_settled(const struct rerouter *rerouter, enum smp_priority priority);

/* A switch that has been missing writes since before `before_us`, or NULL. */
const struct node *rerouter_failing_switch(const struct rerouter *rerouter, uint64_t before_us);
struct routing_summary rerouter_summary(const struct rerouter *rerouter);
