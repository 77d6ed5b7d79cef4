/* The channel dependency graph: which channel some route takes after which. */
#pragma once

#include "sm/plan/routing/graph.h"

struct turns;

/* Of every route in the tables. One that goes round in a circle shows as a credit loop. */
struct turns *turns_of_all(const struct graph *graph);
/* Of the routes from host to host that arrive. */
struct turns *turns_of_hosts(struct graph *graph);
void turns_free(struct turns *turns);

/* `out` leaves the switch that `in` enters. */
bool turns_has(const struct turns *turns, uint32_t in, uint32_t out);

/* The channels (uint32_t) of a credit loop, in order, or NULL. */
GArray *turns_find_loop(const struct turns *turns);
