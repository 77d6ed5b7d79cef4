#pragma once

#include "sm/base/util.h"

/* The delay before the next try at something that failed. Zero *last_us after a success. */
static inline uint64_t backoff_next_us(uint64_t *last_us)
{
	*last_us = CLAMP(*last_us * 2, 20 * US_PER_MS, 5 * US_PER_S);
	return *last_us;
}
