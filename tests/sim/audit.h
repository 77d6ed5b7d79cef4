/*
 * Audits of the island that a port is on. They read only what the devices hold and what the hosts
 * were told. Each returns NULL, or what is wrong, to be freed.
 */
#pragma once

#include "sm/config/config.h"
#include "tests/sim/fabric.h"

/* Links are Active and agree; each end port has a LID of its own, and knows the master. */
MUST_CHECK char *audit_ports(struct sim_port *master, const struct config *config);
/* Every switch delivers every LID, and no LID goes round a loop. */
MUST_CHECK char *audit_routes(struct sim_port *master);
/* Hosts make none, by the VLs that SL 0 takes. The tables may be half written. */
MUST_CHECK char *audit_credit_loops(struct sim_port *master, bool with_multicast);
/* Each group reaches each of its members once, and no port that is not a member. */
MUST_CHECK char *audit_multicast(struct sim_port *master);
/* Each host whose device is marked, by index, is a member and gets the others' packets once. */
MUST_CHECK char *audit_group_among(struct fabric *fabric, unsigned group_id, const bool *marked);
/* Whether a group's packets pass between all those members that are not exempt. */
bool multicast_flows(struct fabric *fabric, unsigned group_id);
/* The copies of a packet that each device gets, to be freed. A switch passes on only its first. */
uint8_t *multicast_copies(struct sim_port *sender, unsigned mlid);

static inline bool device_is_with(struct device *device, struct sim_port *master)
{
	return device->is_on && device_island(device) == device_island(master->device);
}

static inline bool port_is_with(struct sim_port *port, struct sim_port *master)
{
	return device_is_with(port->device, master) && (!port->number || link_is_up(port));
}
