/*
 * Takes the spare key of a P_Key event out again. srp_daemon tries every key in a port's table, and
 * waits 5 s for each target on one that leads nowhere.
 */
#pragma once

#include "sm/program/port_writer.h"

/* Joins the writer, which must have no task left to run once this is freed. */
struct spare_pkeys *spare_pkeys_new(struct port_writer *writer);
void spare_pkeys_free(struct spare_pkeys *spares);

/* The port is being given the key. It keeps it for a moment, and then gets PORT_OP_PKEYS. */
void spare_pkeys_add(struct spare_pkeys *spares, const struct port *port);
bool spare_pkeys_has(const struct spare_pkeys *spares, const struct port *port);
/* Whether any port may hold it, as far as this master's own work goes. */
bool spare_pkeys_may_be_held(struct spare_pkeys *spares);

uint16_t spare_pkey_of(const struct subnet *subnet);
