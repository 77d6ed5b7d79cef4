/* Where switches stand in the room, as far as the cabling tells. */
#pragma once

#include "sm/plan/routing/graph.h"

/*
 * An array to be freed: each switch's place in its level, where subtrees stand together. A missing
 * cable changes no place, so that it does not move the routes of every later host.
 */
uint32_t *places_new(const struct graph *graph);
