/*
 * A rehearsed failover, watched from the master that gives way: it knows all that was acknowledged,
 * and afterwards it reaches the new SA over the fabric as a host does. A drill never holds the pair
 * in a state that it must be released from, so however it ends there is one master.
 */
#pragma once

#include "ha/drill/report.h"
#include "ha/twin.h"

struct drill_setup {
	struct runtime *runtime;
	const struct config *config;
	struct twin *twin;
	/* The report has a new phase, or its verdict. */
	void (*progressed)(void *context);
	/* Brings the other head's drill_testimony to drill_hear, before it returns or later. */
	void (*call_witness)(void *context, unsigned first);
	void *context;
};

struct drill *drill_new(const struct drill_setup *setup);
/* After the twin, which may still owe it a call. */
void drill_free(struct drill *drill);

/* None may be running. A refusal is a report like any other, and may come before this returns. */
void drill_start(struct drill *drill, struct drill_order order);
/* Ends the one that is running, if one is. */
void drill_give_up(struct drill *drill, const char *reason);
bool drill_is_running(const struct drill *drill);
const struct drill_report *drill_report(const struct drill *drill);

/* On the other head, for as long as a drill runs: note what hosts ask for here. */
void drill_witness(struct drill *drill, bool is_on);

enum {
	TESTIMONY_MARKS = 2048
};

/* A page of the marks that one head has noted (witness.h). One that is not full is the last. */
struct testimony {
	unsigned first, count;
	uint32_t marks[TESTIMONY_MARKS];
};

void drill_testimony(const struct drill *drill, unsigned first, struct testimony *page);
void drill_hear(struct drill *drill, const struct testimony *page);

/* Offer it each MAD before the twin. Returns whether it was the drill's. */
bool drill_receive_mad(struct drill *drill, const struct mad_packet *packet);

/* How long the master plays dead. */
uint64_t drill_absence_us(const struct config *config);
