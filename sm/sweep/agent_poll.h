/*
 * Asks every end port for its PortInfo, round after round. An agent that has hung shows in no other
 * way until it is needed, nor does an address that was set by hand. And a wrong M_Key starts a
 * port's lease, after which the port shows its key to anyone: the right key must come before that
 * runs out, even if the trap is lost.
 */
#pragma once

#include "sm/discovery/discovery.h"

struct agent_poll *agent_poll_new(struct subnet *subnet, struct discovery *discovery);
void agent_poll_free(struct agent_poll *poll);
void agent_poll_config_changed(struct agent_poll *poll);
