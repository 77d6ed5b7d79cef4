/* Packet filters under which a twin takes over without fencing the master. */
#pragma once

#include "tests/sim/sim.h"

/* Of the master that the filters speak of. Each scenario has a process of its own. */
extern const struct sim_port *master_port;

/* Brings up the pair, and sets master_port. */
struct head *idle_master(struct sim *sim);

bool is_set(const struct packet *packet);
/* Neither the master's port nor its switch can be fenced, and SMInfo goes unanswered. */
bool loses_both_fences(const struct packet *packet);
bool loses_smps_to_masters_switch(const struct packet *packet);
bool loses_all_that_the_peer_writes(const struct packet *packet);
