/* The tiers of a topology by its cables alone, whichever engine or SM routes it. */
#pragma once

#include "sm/model/state.h"

/* If it is a fat tree, gives each switch its level and returns true. Too slow for the main thread.
 */
bool tiers_assign(struct state *state);
