/* What the unicast tables are owed, and paying it: read them back, route, and write. */
#pragma once

#include "sm/discovery/discovery.h"

/* Calls `wake` when more is owed or a wait may be over, and `routed` when a round has ended. */
struct rerouter *rerouter_new(struct subnet *subnet, struct discovery *discovery,
			      void (*wake)(void *context), void (*routed)(void *context),
			      void *context);
void rerouter_free(struct rerouter *rerouter);

/* `reason` is a literal that completes "because ...", or NULL if it is not worth a line. */
void rerouter_request_repair(struct rerouter *rerouter, const char *reason);
/* This debt is replicated, so a takeover inherits it. */
void rerouter_request_rebalance(struct rerouter *rerouter);
bool rerouter_needs_repair(const struct rerouter *rerouter);

/* See table_audit_switch. A switch that has missed a write is never trusted. */
void rerouter_audit(struct rerouter *rerouter, const struct node *node, bool is_trusted);
/* Begins a round if one is owed. The log counts its time from `since_us`; zero keeps it quiet. */
void rerouter_start(struct rerouter *rerouter, uint64_t since_us);
/* Neither an audit nor a round is under way. */
bool rerouter_is_idle(const struct rerouter *rerouter);

/* A switch that has been missing writes since before `before_us`, or NULL. */
const struct node *rerouter_failing_switch(const struct rerouter *rerouter, uint64_t before_us);
/* The engine that made the last tables, or NULL. */
const char *rerouter_engine(const struct rerouter *rerouter);
