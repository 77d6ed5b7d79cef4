/* The order in which a sweep of the whole fabric takes the ports, and so gives out LIDs. */
#pragma once

#include "sm/sweep/subnet.h"

/* Fills the array with struct port_id, our own port first. */
void list_every_port(const struct subnet *subnet, GArray *ports);
