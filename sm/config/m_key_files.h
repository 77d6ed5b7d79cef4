/* OpenSM's guid2mkey and neighbors: the M_Key that each port holds, and which port is where. */
#pragma once

#include "sm/base/util.h"

/* A cable's end, as `neighbors` names it. Every port of a switch has the GUID of its port 0. */
struct cable_end {
	uint64_t guid;
	uint8_t number;
};

struct config;

/* Each returns zero if the file has no entry. */
uint64_t guid2mkey_find(const struct config *config, uint64_t port_guid);
uint64_t neighbors_find(const struct config *config, struct cable_end near);

/* Appends one entry of `neighbors`. */
void neighbors_print(struct cable_end near, struct cable_end far, GString *out);
