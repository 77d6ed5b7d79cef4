/* What is known of whether a takeover can move the hosts by P_Key events. */
#pragma once

#include "ha/ha.h"

/* Of the two heads' adapters: one that has raised none outweighs one that has. */
enum pkey_event pkey_event_of_heads(const struct state *state);
const char *pkey_event_name(enum pkey_event result);
/* The hosts whose VendorID and DeviceID are not those of a head that has been tried. */
unsigned pkey_events_count_untried(const struct state *state);

/* Returns whether some host could be moved only by ClientReregister. If so, `text` says why. */
bool pkey_events_would_fail(const struct ha *ha, GString *text);
void pkey_events_update_alarms(const struct ha *ha, bool knows_fabric);
