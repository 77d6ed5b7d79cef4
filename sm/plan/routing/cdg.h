/* The channel dependency graph. An edge, or turn, is a route taking one channel after another. */
#pragma once

#include "sm/plan/routing/graph.h"

struct cdg;

/*
 * Of every route in the tables, but for those that an unwritable switch holds and neither a
 * neighbour nor traffic between hosts takes. One that goes round in a circle shows as a credit
 * loop.
 */
struct cdg *cdg_of_all(const struct graph *graph);
/* Of the routes from host to host that arrive. */
struct cdg *cdg_of_hosts(struct graph *graph);
void cdg_free(struct cdg *cdg);

/* `out` leaves the switch that `in` enters. */
bool cdg_has_turn(const struct cdg *cdg, uint32_t in, uint32_t out);

/* The channels (uint32_t) of a credit loop, in order, or NULL. */
GArray *cdg_find_cycle(const struct cdg *cdg);
