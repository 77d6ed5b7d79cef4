/* How many MLIDs the switches' multicast tables hold. A switch with no table sets no limit. */
#pragma once

#include "sm/model/state.h"

/* As many as every switch can forward. */
unsigned mlid_capacity_of_all(const struct state *state);
/* As many as can reach every host, if trees avoid the switches that cannot forward them. */
unsigned mlid_capacity(const struct state *state);
/* A switch of that capacity: one with a host if there is any, since no tree can avoid that. */
const struct node *mlid_limiting_switch(const struct state *state, unsigned capacity);
