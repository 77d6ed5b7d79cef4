/*
 * Counts the routes between hosts that leave by each port, from the switches' tables. A route is
 * from a host's port to a LID of another, and counts if it arrives. The state may change between
 * the steps.
 */
#pragma once

#include "sm/model/port_id.h"

struct port_load {
	uint32_t routes, destinations;
};

struct route_load *route_load_new(void);
void route_load_free(struct route_load *load);
/* Before the first step: also note whose routes leave by this port. It takes two at most. */
void route_load_watch(struct route_load *load, struct port_id id);

/* Looks at one node or one destination. Returns false when all is counted. */
bool route_load_step(struct route_load *load, const struct state *state);

struct port_load route_load_of(const struct route_load *load, const struct port *port);
/* Of the routes that leave by a watched port: those from a host's port, and those to a LID. */
unsigned route_load_from(const struct route_load *load, const struct port *watched,
			 const struct port *host);
unsigned route_load_to(const struct route_load *load, const struct port *watched, unsigned lid);
