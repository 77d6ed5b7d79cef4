/* From what an operator typed to the port that they meant. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

/*
 * Takes a LID, a port, alias or node GUID, a node's name or the first word of one, each perhaps
 * followed by ":PORT". A switch without a number is its port 0. Or returns NULL and sets *error.
 */
const struct port *port_lookup(const struct config *config, const struct state *state,
			       const char *words, char **error);

/* Decimal, or hexadecimal after 0x. */
bool parse_typed_number(const char *text, uint64_t *number);
/* Hexadecimal after 0x, and not zero. */
bool parse_typed_guid(const char *text, uint64_t *guid);
