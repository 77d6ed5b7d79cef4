/* The order in which a sweep of the whole fabric takes the ports, and so gives out LIDs. */
#pragma once

#include "sm/model/port_id.h"

/* Fills the array with struct port_id, our own port first. */
void list_ports_in_sweep_order(const struct state *state, const struct port *own, GArray *ports);
