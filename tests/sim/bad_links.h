/* For the tests of link health: what the master makes of a cable, and what crosses it. */
#pragma once

#include "tests/sim/sim.h"

const struct port *as_known(struct sim *sim, const struct sim_port *port);
bool is_quarantined(struct sim *sim, const struct sim_port *port);
unsigned count_quarantined(struct sim *sim);
bool carries_routes(const struct sim_port *isl);
void set_loss(struct sim_port *port, unsigned percent);
/* The one by which the master's SMPs reach its standby. */
struct sim_port *first_uplink(struct sim *sim);
void expect_avoided(struct sim *sim, struct sim_port *isl, uint64_t within_us);
