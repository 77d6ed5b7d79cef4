/* The turns that whole sets of tables take. */
#pragma once

#include "sm/plan/routing/mesh/turns.h"

/*
 * The order among turns that are used alike, as all are in a Slim Fly. By switch, the refused ones
 * lie together. That suits the rings of a torus, but elsewhere the detours crowd a few switches.
 */
enum ties {
	TIES_BY_SWITCH,
	TIES_SHUFFLED,
	/* By switch, and a turn ties with its reverse, so that one switch cuts a ring both ways. */
	TIES_IN_PAIRS,
};

/* Those of the graph's routes that arrive, the most used first, as far as they close no loop. */
void turn_use_admit_by_weight(struct graph *graph, enum ties ties);

/* Also of routes that no longer arrive: they carry packets until they are rewritten. */
void turn_use_admit_all(struct turns *turns, const struct graph *routes);

/*
 * Gives the last-hop VL to the turns outside the order that end a route, of the plan's tables or of
 * those `installed`. Unless `afresh`, a turn that can do without keeps the VL that it has.
 */
void turn_use_set_vls(struct turns *turns, struct route_plan *plan, const struct graph *installed,
		      bool afresh);
