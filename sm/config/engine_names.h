/* Words of routing_engine that name no engine of ours. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define NO_FALLBACK "no_fallback"

/* OpenSM's engines for fabrics that are no tree, whose work `auto` does on one SL. */
static inline bool engine_runs_auto(const char *name)
{
	static const char *const names[] = { "lash", "sssp", "dfsssp", "nue", "torus-2qos", NULL };

	return g_strv_contains(names, name);
}
