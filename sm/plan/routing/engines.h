/* What tells one routing engine from another. The rest of the work is the same for all. */
#pragma once

#include "sm/plan/routing/graph.h"

enum discipline {
	UP_THEN_DOWN, /* free of credit loops */
	SHORTEST,
	AS_GIVEN, /* the engine fills the tables, and none of its routes that arrive is changed */
};

struct engine {
	const char *name;
	/* Sets the levels. Returns NULL or, having changed nothing, why the engine cannot run. */
	const char *(*prepare)(struct graph *graph, const struct route_plan *plan);
	enum discipline discipline;
};

/* Prepares the first of the policy's engines that can run, and says so in the plan. */
const struct engine *engine_choose(struct graph *graph, struct route_plan *plan);
