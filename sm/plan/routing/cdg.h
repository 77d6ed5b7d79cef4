/* The channel dependency graph. An edge, or turn, is a route taking one channel after another. */
#pragma once

#include "sm/plan/routing/dead_ends.h"

struct cdg;

/*
 * Of every route in the tables, but for those that an unwritable switch holds and neither a
 * neighbour nor traffic between hosts takes. One that goes round in a circle shows as a credit
 * loop.
 */
struct cdg *cdg_of_all(const struct graph *graph);
/* Brings that up to date after the entries that were pruned, and no others, have been filled in. */
void cdg_add_filled(struct cdg *cdg, const struct dead_ends *pruned);
/* Of the routes from host to host that arrive: all, or those to the LIDs that have dead ends. */
struct cdg *cdg_of_hosts(struct graph *graph, const struct dead_ends *only);
/* Of all of those, with each channel once for each VL. It serves only to find cycles. */
struct cdg *cdg_of_hosts_by_vl(struct graph *graph, const struct route_plan *plan);
/* Adds the turns of multicast to that. */
void cdg_add_trees(struct cdg *cdg);
void cdg_free(struct cdg *cdg);

/* `out` leaves the switch that `in` enters. */
bool cdg_has_turn(const struct cdg *cdg, uint32_t in, uint32_t out);

/* Whether a turn begins with a down channel of this switch, and goes on with one that is not. */
bool cdg_has_forbidden_turn(const struct cdg *cdg, uint32_t at);

/* How many turns begin with this channel. */
unsigned cdg_count_turns(const struct cdg *cdg, uint32_t in);

/* The channels (uint32_t) of a credit loop, in order, or NULL. */
GArray *cdg_find_cycle(const struct cdg *cdg);
