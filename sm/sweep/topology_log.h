/*
 * Logs what has come and gone, one line for each thing that happened: a host's reboot is
 * not a link and a port going down and up, and a dead switch is not three dozen dead links. The
 * history has those links too, and what happens in quarantine.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct topology_log *topology_log_new(const struct subnet *subnet);
void topology_log_free(struct topology_log *topology_log);

/* Each of these is called while the state still, or already, has the link or the port. */
void topology_log_link_down(struct topology_log *topology_log, const struct port *port);
void topology_log_link_up(struct topology_log *topology_log, const struct port *port);
void topology_log_port_unreachable(struct topology_log *topology_log, const struct port *port);
void topology_log_port_reset(struct topology_log *topology_log, const struct port *port);
/* Logs the return of a port that was logged as down, and a new port if `is_news`. */
void topology_log_port_in_service(struct topology_log *topology_log, const struct port *port,
				  bool is_news);

/* It is now known which switches have gone. Logs the links that went down without them. */
void topology_log_flush(struct topology_log *topology_log);
