/*
 * What the SA keeps for each port that sends more than Gets, above all a budget in bytes. Linux
 * keeps an unacknowledged RMPP transfer for up to eight seconds and does not report its end, so
 * only a rate bounds that memory. A Set or Delete costs the standby, the disk and the switches.
 */
#pragma once

#include "sm/sa/request.h"

enum {
	BUDGET_MB_PER_S = 16,
	BUDGET_BURST_MB = 64,
	COST_OF_CHANGE = 1 << 10,
	COST_OF_NEW_GROUP = 16 << 10,
};

struct client {
	uint64_t port_guid;
	uint64_t budget_full_us; /* when the steady rate will have refilled its budget */
	GQueue held_replies;	 /* reply.c's */
};

/* It lasts as long as the SA. */
struct client *client_of(struct sa *sa, const struct endport *port);
/* A Get always may. A request over budget gets no reply, so that its sender retries later. */
bool client_may_ask(const struct request *request);
void client_charge(const struct request *request, size_t bytes);
