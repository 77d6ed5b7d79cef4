/* What a port's settings and its switch's tables say about a slow link or dropped packets. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

/* How a link runs below what both its ends have enabled, or NULL. Free the result. */
char *link_shortfall(const struct port *port);

/*
 * PortRcvSwitchRelayErrors counts packets that a switch port took in and could not pass on. Lists
 * the causes that the tables allow at this port, to follow "because of". Free the result.
 */
char *relay_error_causes(const struct config *config, const struct state *state,
			 const struct port *port);
