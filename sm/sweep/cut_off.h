/*
 * Finds the hosts that have been cut off from us, however briefly: the other twin may have served
 * them meanwhile, and died before it could say so. A link that has been down comes back in Init,
 * so the evidence outlasts the split.
 */
#pragma once

#include "sm/discovery/discovery.h"

struct cut_off *cut_off_new(struct subnet *subnet, struct discovery *discovery);
void cut_off_free(struct cut_off *cut_off);

void cut_off_note_fall(struct cut_off *cut_off, const struct port *port);
/* Discovery is idle. Leaves those hosts owed a ClientReregister, which the next sweep sends. */
void cut_off_review(struct cut_off *cut_off);
