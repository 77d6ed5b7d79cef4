/* Chooses the routes that the tables lack. */
#pragma once

#include "sm/plan/routing/graph.h"

/* Replaces whatever the tables hold, and leaves the graph's load set. */
void fill_afresh(struct graph *graph);

/* Every route that the tables hold must arrive, and is kept. See tables_count_ends. */
void fill_gaps(struct graph *graph, const uint32_t *ends);
