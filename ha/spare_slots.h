/* The hosts that a takeover could move only by ClientReregister, for lack of a spare P_Key slot. */
#pragma once

#include "ha/ha.h"

/* Returns whether there are any. If so, `text` says which, and what to expect. */
bool spare_slots_are_lacking(const struct ha *ha, GString *text);
void spare_slots_update_alarm(const struct ha *ha, bool knows_fabric);
