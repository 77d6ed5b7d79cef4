/*
 * How much each port may ask for in tables and changes, reckoned in bytes. Linux keeps a table for
 * up to eight seconds if its requester never acknowledges it, and does not tell us when one is
 * through, so only a rate bounds that memory. A change costs the standby, the disk and the
 * switches.
 */
#pragma once

#include "sm/sa/request.h"

enum {
	ALLOWANCE_MB_PER_S = 16,
	ALLOWANCE_BURST_MB = 64,
	COST_OF_CHANGE = 1 << 10,
	COST_OF_NEW_GROUP = 16 << 10,
};

GHashTable *allowances_new(void);
/* A Get always may. What may not gets silence, so that its sender tries again later. */
bool allowance_admits(const struct request *request);
void allowance_charge(const struct request *request, size_t bytes);
