/* An operator who drains switches and cables, and holds the pair to its answers. */
#pragma once

#include "tests/sim/sim.h"

/* Port 0 stands for its switch. Returns the refusal, or NULL, once the master has answered. */
const char *drains_set(struct sim *sim, const struct sim_port *port, bool is_drained);
/* The same, without waiting. A head that is not running is not asked. */
void drains_ask(struct sim *sim, struct head *head, const struct sim_port *port, bool is_drained);
/* By what the switches hold: some host's unicast or multicast to another host would cross it. */
bool drains_is_crossed(struct sim *sim, const struct sim_port *port);

/* Faults. */
void drains_begin_any(struct sim *sim, struct head *head);
void drains_end_any(struct sim *sim, struct head *head);

/* For a settled master: no drain is crossed unless the cabling forces it. As in audit.h. */
MUST_CHECK char *drains_audit(struct sim *sim, struct head *master);
