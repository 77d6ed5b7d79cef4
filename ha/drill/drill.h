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
	/* The report has a new phase, or its result. */
	void (*progressed)(void *context);
	/* Fetches a page of the peer's log, for drill_receive_withdrawals, now or later. */
	void (*request_withdrawals)(void *context, unsigned first);
	void *context;
};

struct drill *drill_new(const struct drill_setup *setup);
/* Free the twin first: a handover that is under way calls back. */
void drill_free(struct drill *drill);

/* None may be running. A refusal is a report like any other, and may come before this returns. */
void drill_start(struct drill *drill, struct drill_request request);
/* Ends the one that is running, if one is. */
void drill_give_up(struct drill *drill, const char *reason);
bool drill_is_running(const struct drill *drill);
const struct drill_report *drill_report(const struct drill *drill);

/* On the other head, for as long as a drill runs: see withdrawals.h. */
void drill_log_withdrawals(struct drill *drill, bool is_on);

enum {
	WITHDRAWAL_PAGE_SIZE = 2048
};

/* A page of one head's withdrawal log. One that is not full is the last. */
struct withdrawal_page {
	unsigned first, count;
	uint32_t keys[WITHDRAWAL_PAGE_SIZE];
};

void drill_get_withdrawals(const struct drill *drill, unsigned first, struct withdrawal_page *page);
void drill_receive_withdrawals(struct drill *drill, const struct withdrawal_page *page);

/* Offer it each MAD before the twin. Returns whether it was the drill's. */
bool drill_receive_mad(struct drill *drill, const struct mad_packet *packet);

/* How long an injected crash or hang lasts. */
uint64_t drill_absence_us(const struct config *config);
