/*
 * How much each port may ask for in tables. Linux keeps a table for up to eight seconds if its
 * requester never acknowledges it, and does not tell us when one is through. So only a limit on the
 * rate bounds what one port can make the kernel hold.
 */
#pragma once

#include "sm/base/runtime.h"

enum {
	ALLOWANCE_MB_PER_S = 16,
	ALLOWANCE_BURST_MB = 64,
};

struct allowances *allowances_new(const struct runtime *runtime);
void allowances_free(struct allowances *allowances);

bool allowance_is_spent(const struct allowances *allowances, uint64_t port_guid);
void allowance_charge(struct allowances *allowances, uint64_t port_guid, size_t bytes);
