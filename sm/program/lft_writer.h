/* Writes the LFT blocks that differ, in an order that forms no forwarding or credit loop. */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/plan/routing/plan.h"

struct lft_writer_events {
	void *context;
	/* A write to this switch may or may not have landed. */
	void (*failed)(void *context, uint64_t switch_guid);
	void (*done)(void *context, bool complete);
	/* Optional, and before `done`: all that is left waits for switches that are late. */
	void (*settled)(void *context);
};

struct lft_writer *lft_writer_new(struct subnet *subnet, const struct lft_writer_events *events);
void lft_writer_free(struct lft_writer *writer);

/*
 * Borrows the plan until it is done or stopped. master_sm_lid is routed as the master's own LID is,
 * and with no plan that is all that changes. A switch that takes no Sets is left out. Events come
 * after this has returned.
 */
void lft_writer_start(struct lft_writer *writer, const struct route_plan *plan);
/* Drops the plan. What has been sent still lands, before the next plan is compared with it. */
void lft_writer_stop(struct lft_writer *writer);
/* Logs, once for each plan, that a credit loop may form meanwhile. */
void lft_writer_report_risk(struct lft_writer *writer, const char *why);
/* Whether this switch has yet to take its part of the plan. */
bool lft_writer_awaits(const struct lft_writer *writer, uint64_t switch_guid);
