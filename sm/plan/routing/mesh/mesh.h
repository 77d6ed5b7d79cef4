/*
 * Routes a fabric that is no tree, where up/down takes detours and crowds its root. It begins with
 * the best routes regardless of credit loops, admits their turns by weight as long as they close
 * none, and finds other ways for the routes that are left.
 */
#pragma once

#include "sm/plan/routing/graph.h"

struct mesh;

/* It notes the plan's tables as those that are installed. */
struct mesh *mesh_new(struct graph *graph, struct route_plan *plan, bool goes_by_port);
void mesh_free(struct mesh *mesh);

/* Whether the installed routes were made here. */
bool mesh_is_installed(const struct route_plan *plan);

/*
 * Each of these sets the graph's load and, if it returns true, leaves its turns in force. If a
 * repair cannot be made it changes no table.
 */
MUST_CHECK bool mesh_repair(struct mesh *mesh);
/* All switches must be writable. It gives up unless the busiest link stays below `limit`. */
MUST_CHECK bool mesh_route_afresh(struct mesh *mesh, uint64_t limit);

/* Gives the plan its method, VLs, ranks and spanning tree, and the graph that tree's levels. */
void mesh_describe(struct mesh *mesh);
