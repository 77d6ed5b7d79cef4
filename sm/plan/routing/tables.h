/* Whole sets of forwarding tables: what in them is of use, and what load they give. */
#pragma once

#include "sm/plan/routing/graph.h"

/* Empties the tables, and so the load. */
void tables_clear(struct graph *graph);

/* Between views of the same LIDs. */
void tables_copy(struct graph *to, const struct graph *from);

/* Clears the entries of LIDs that no target has. Returns whether any route is left. */
bool tables_clear_unused(struct graph *graph);

/* Gives the unwritable switches the entries that they hold. */
void tables_restore_held(struct graph *graph);

/* Makes each switch deliver its own LIDs and those of its hosts. */
void tables_set_last_hops(struct graph *graph);

/* An array to be freed: by LID, whether any neighbour sends it to this switch. */
bool *tables_find_incoming(const struct graph *graph, uint32_t at);

/* Sets the graph's load. Every route that the tables hold must arrive. */
void tables_weigh(struct graph *graph);
