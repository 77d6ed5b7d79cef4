/* Writes the LFT blocks that differ, in an order that forms no forwarding loop on the way. */
#pragma once

#include "sm/fabric/subnet.h"
#include "sm/plan/routing/plan.h"

struct lft_writer_events {
	void *context;
	/* Optional: a write to this switch may or may not have landed. */
	void (*failed)(void *context, uint64_t switch_guid);
	void (*done)(void *context, bool complete);
};

struct lft_writer *lft_writer_new(struct subnet *subnet, const struct lft_writer_events *events);
void lft_writer_free(struct lft_writer *writer);

/*
 * Takes the plan. master_sm_lid is routed as the master's own LID is, and with no plan that is all
 * that changes. One at a time; `done` comes after this has returned.
 */
void lft_writer_start(struct lft_writer *writer, struct route_plan *plan);
