/*
 * Takes in what another master did alone. A port that it served is told to reregister; LIDs and
 * MLIDs that it gave out are kept where they are free.
 */
#pragma once

#include "sm/discovery/discovery.h"

void adopt_change(struct state *state, struct discovery *discovery, const struct change *change);
