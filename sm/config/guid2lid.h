/* OpenSM's guid2lid cache: read to take over its LIDs, and written to hand them back. */
#pragma once

#include "sm/base/util.h"

/* In a loaded file, no two share a GUID or a LID. They may have been made under another lmc. */
struct lid_range {
	uint64_t port_guid;
	uint16_t first, last;
};

struct config;

/* Whether the file outranks the store and the LIDs that ports have. */
bool guid2lid_is_binding(const struct config *config);
/* The port's entry, or NULL. */
const struct lid_range *guid2lid_find(const struct config *config, uint64_t port_guid);
/* Whether the entry can be used for a port with this LMC. */
bool lid_range_fits(const struct lid_range *range, unsigned lmc);

/* Appends one entry of the file. */
void guid2lid_print(const struct lid_range *range, GString *out);
