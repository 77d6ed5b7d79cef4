/* What a switch's tables say about dropped packets. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

/*
 * PortRcvSwitchRelayErrors counts packets that a switch port took in and could not pass on. Lists
 * the causes that the tables allow at this port, to follow "because of". Free the result.
 */
char *relay_error_causes(const struct config *config, const struct state *state,
			 const struct port *port);
