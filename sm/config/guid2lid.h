/* OpenSM's guid2lid cache: read to take over its LIDs, and written to hand them back. */
#pragma once

#include "sm/base/util.h"

/* In a loaded file, no two share a GUID or a LID. They may have been made under another lmc. */
struct lid_range {
	uint64_t port_guid;
	uint16_t first, last;
};

/* Appends one entry of the file. */
void guid2lid_print(const struct lid_range *range, GString *out);
