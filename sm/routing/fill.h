/* Chooses the routes that the tables lack. */
#pragma once

#include "sm/routing/graph.h"

/* Replaces whatever the tables hold, and leaves the graph's load set. */
void fill_afresh(struct graph *graph);

/* Every route that the tables hold must arrive, and is kept. */
void fill_gaps(struct graph *graph);
