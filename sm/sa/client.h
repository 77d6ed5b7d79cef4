/*
 * What the SA keeps for each port that asks for more than single records.
 *
 * Such a port has an budget, reckoned in bytes. Linux keeps a table for up to eight seconds if
 * its requester never acknowledges it, and does not tell us when one is through, so only a rate
 * bounds that memory. A change costs the standby, the disk and the switches.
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
	uint64_t budget_full_us; /* when the steady rate will have covered all that it has had */
	GQueue held_replies;	 /* reply.c's */
};

/* It lasts as long as the SA. */
struct client *client_of(struct sa *sa, const struct endport *port);
/* A Get always may. What may not gets silence, so that its sender tries again later. */
bool client_may_ask(const struct request *request);
void client_charge(const struct request *request, size_t bytes);
