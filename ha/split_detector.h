/*
 * Finds the hosts that have been cut off from us, however briefly: the other twin may have served
 * them meanwhile, and died before it could say so. A link that has been down comes back in Init,
 * so the evidence outlasts the split.
 */
#pragma once

#include "ha/authority.h"

struct split_detector *split_detector_new(const struct subnet *subnet, struct authority *authority);
void split_detector_free(struct split_detector *detector);

void split_detector_note_link_down(struct split_detector *detector, const struct port *port);
/* Discovery is idle. Reports each of those hosts, and returns whether there was a split. */
bool split_detector_check(struct split_detector *detector);
