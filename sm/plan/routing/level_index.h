/* Numbers the switches of each level by the ports of their parents that they are cabled to. */
#pragma once

#include "sm/plan/routing/graph.h"

/*
 * An array to be freed: each switch's index in its level, with each subtree's consecutive. A
 * missing cable changes no index, so that it does not move the routes of every later host.
 */
uint32_t *level_index_new(const struct graph *graph);
