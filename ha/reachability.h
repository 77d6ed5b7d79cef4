/*
 * Whether hosts can reach a twin's SA. SMInfo goes by directed route, so a twin answers polls even
 * if its adapter or its switch takes none of the Sets that give it a LID and a route.
 */
#pragma once

#include "ha/ha.h"

/* False unless a twin is master. */
bool master_is_unreachable(const struct ha *ha);
/* A switch that hosts need, and whose LinearFDBCap is too small for the master's LID, or NULL. */
const struct node *switch_that_drops_sm_lid(const struct ha *ha);
/* If it took over now. One twin is master. */
bool standby_would_be_unreachable(const struct ha *ha);
