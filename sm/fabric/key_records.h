/* The master's records of the ports' own M_Keys, and of where those ports are. */
#pragma once

#include "sm/fabric/subnet.h"

/*
 * Records the key that the port is to be given, and its cable. Returns whether anything has
 * changed, which must then be committed before the port is written.
 */
bool key_records_plan(struct subnet *subnet, const struct port *port);
/* Brings the key that all ports share up to date in a copy of the subnet's record. */
void key_records_plan_shared(const struct subnet *subnet, struct subnet_record *record);
/* The state has taken a reading of the port. */
void key_records_follow(struct subnet *subnet, const struct port *port);
