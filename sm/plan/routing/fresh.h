/*
 * Routes all base LIDs into empty tables, when every switch is writable. It chooses as fill.h does,
 * but for many LIDs at each switch, since a large fabric's tables are far larger than any cache.
 */
#pragma once

#include "sm/plan/routing/dmodk.h"

/* `order` has the indices of the destinations, those of one switch together. Sets the load. */
void fresh_fill(struct graph *graph, struct dmodk *dmodk, const uint32_t *order, uint32_t count);
