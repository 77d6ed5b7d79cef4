/*
 * A switch's port enforces the keys of the host that it faces, if it has room for all of them.
 * With only some, it would cut the host off from partitions in which the SA gives it paths.
 */
#pragma once

#include "sm/plan/pkey_slots.h"
#include "sm/program/port_writer.h"

/* What the port's table should hold. The keys are kept in `keys`, an empty array of uint16_t. */
struct pkey_request port_wanted_pkeys(const struct subnet *subnet, const struct port *port,
				      GArray *keys);
/* For a switch's external port: ENFORCE_INBOUND, ENFORCE_OUTBOUND, both or neither. */
unsigned port_enforcement(const struct subnet *subnet, const struct port *port);

/* Keeps the alarm about the ports that lack the room. It joins the writer, as spare_pkeys does. */
struct enforcement_alarm *enforcement_alarm_new(struct port_writer *writer);
void enforcement_alarm_free(struct enforcement_alarm *alarm);
/* The keys of a switch's external port may have changed. */
void enforcement_alarm_check(struct enforcement_alarm *alarm, const struct port *port);
