/* Completes the tables: every route that arrives is kept, and every other is chosen anew. */
#pragma once

#include "sm/routing/turns.h"

/*
 * Follows the routes in the tables, to set the graph's load and, if it is given, to fill `turns`.
 * Returns an array to be freed: by destination, how many switches have a route that arrives.
 */
uint32_t *tables_survey(struct graph *graph, struct turns *turns);

/* `arriving` is from a survey, or is NULL if the tables hold no routes. */
void tables_fill(struct graph *graph, const uint32_t *arriving);
