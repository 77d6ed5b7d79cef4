/*
 * Routes a fabric that is no tree, where up/down takes detours and crowds its root. It begins with
 * the best routes regardless of credit loops, admits their turns by weight as long as they close
 * none, and finds other ways for the routes that are left.
 */
#pragma once

#include "sm/plan/routing/mesh/sample.h"

struct mesh;

/* It notes the plan's tables as those that are installed. */
struct mesh *mesh_new(struct graph *graph, struct route_plan *plan, bool goes_by_port);
void mesh_free(struct mesh *mesh);

/* Whether the installed routes were made here. */
bool mesh_is_installed(const struct route_plan *plan);

/*
 * Each of these, if it returns true, has set the graph's load and leaves its turns in force. If a
 * repair cannot be made it leaves the tables alone.
 */
MUST_CHECK bool mesh_repair(struct mesh *mesh);
/* For these two all switches must be writable. The first is for a mesh that goes by port. */
MUST_CHECK bool mesh_route_by_port(struct mesh *mesh);
/* It leaves the tables alone, unless it gets the busiest link below `limit`. */
MUST_CHECK bool mesh_route_afresh(struct mesh *mesh, const struct sample *sample, uint64_t limit);

/* Gives the plan its method, VLs, ranks and spanning tree, and the graph that tree's levels. */
void mesh_describe(struct mesh *mesh);
