/* Gives the switches the last-hop VLs of a plan, which its routes must not be written without. */
#pragma once

#include "sm/plan/routing/plan.h"
#include "sm/program/port_writer.h"

enum last_hop_result {
	LAST_HOPS_WRITTEN,
	LAST_HOPS_LATE,	   /* but for switches that are late, which get theirs when they can */
	LAST_HOPS_REFUSED, /* the next plan will do without */
};

struct last_hop_writer *
last_hop_writer_new(struct subnet *subnet, struct port_writer *port_writer,
		    void (*done)(void *context, enum last_hop_result result), void *context);
void last_hop_writer_free(struct last_hop_writer *writer);

/* Borrows the plan until it is stopped or finished. It may call back before it returns. */
void last_hop_writer_start(struct last_hop_writer *writer, const struct route_plan *plan);
/* The port writer has settled. */
void last_hop_writer_resume(struct last_hop_writer *writer);
/* The plan's routes are in place, so what only the old ones needed can go. */
void last_hop_writer_finish(struct last_hop_writer *writer);
void last_hop_writer_stop(struct last_hop_writer *writer);
