/* How nodes and ports are named to people. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

/* Returned by value, for use within one expression: port_name(config, port).text. Printable. */
struct name {
	char text[160];
};

/* The node's description, or its GUID if it has none. */
struct name node_name(const struct config *config, const struct node *node);
/* The same, from a GUID and a NodeDescription. */
struct name described_name(const struct config *config, uint64_t guid, const uint8_t *raw);
/* "leaf-2 port 19", or only the node's name where that says as much. */
struct name port_name(const struct config *config, const struct port *port);
/* "leaf-2 port 19 to node7", for a port that has a cable. */
struct name cable_name(const struct config *config, const struct port *port);
/* Whose agent a port's `agent` is about: its own, or that of "the node beyond leaf-2 port 19". */
struct name agent_name(const struct config *config, const struct port *port);
/* "head-b (0x...)" for a port that is present, otherwise only the GUID. */
struct name guid_name(const struct config *config, const struct state *state, uint64_t port_guid);
/* As an IPv6 address. */
struct name gid_name(struct gid gid);
