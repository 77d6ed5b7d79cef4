/* What tells one routing engine from another. The rest of the work is the same for all. */
#pragma once

#include "sm/plan/routing/graph.h"

enum deadlock_policy {
	UP_THEN_DOWN, /* up/down, and so free of credit loops */
	SHORTEST,     /* credit loops are possible */
	AS_GIVEN, /* the engine fills the tables, and none of its routes that arrive is changed */
};

/* Whether mesh/mesh.h takes the place of up/down. */
enum mesh_policy {
	MESH_NEVER,
	MESH_IF_BETTER, /* by a tenth, on a fabric that is no tree */
	MESH_BY_PORT,
};

struct engine {
	const char *name;
	/* Sets the levels. Returns NULL or, having changed nothing, why the engine cannot run. */
	const char *(*prepare)(struct graph *graph, struct route_plan *plan);
	enum deadlock_policy deadlock_policy;
	enum mesh_policy mesh_policy;
};

/*
 * Prepares the first of the policy's engines that can run, and says so in the plan. Returns NULL if
 * none can and the policy has no_fallback.
 */
const struct engine *engine_choose(struct graph *graph, struct route_plan *plan);
