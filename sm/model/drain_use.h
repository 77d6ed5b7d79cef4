/* Whether hosts depend on what is drained, or is about to be. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/names.h"

/* Why this switch (port 0) or cable may not be drained, to be freed, or NULL. `own` is our port. */
char *drain_obstacle(const struct config *config, const struct state *state, const struct port *own,
		     const struct port *port);

/*
 * A port by which the tables send some host's packets into the switch or cable, or by which a host
 * hangs from it. NULL if there is none. What is addressed to a switch or to its aggregation node
 * does not count.
 */
const struct port *drain_used_by(const struct state *state, const struct drain_record *record);

/* The port, or port 0, while it is on the fabric and any cable is in it. */
const struct port *drain_port(const struct state *state, const struct drain_record *record);
/* These two work while the switch is absent. The second is as port_name. */
struct name drain_switch_name(const struct config *config, const struct drain_record *record);
struct name drain_name(const struct config *config, const struct drain_record *record);
