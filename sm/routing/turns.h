/* The channel dependency graph: which channel some route takes after which. */
#pragma once

#include "sm/routing/trace.h"

struct turns;

struct turns *turns_new(const struct graph *graph);
void turns_free(struct turns *turns);

/* Adds the routes of a trace: all of them, or those that trace_weigh found a host to use. */
void turns_add(struct turns *turns, const struct trace *trace, bool from_hosts_only);

/* `out` leaves the switch that `in` enters. */
bool turns_has(const struct turns *turns, uint32_t in, uint32_t out);

/* The channels (uint32_t) of a credit loop, in order, or NULL. */
GArray *turns_find_loop(const struct turns *turns);
