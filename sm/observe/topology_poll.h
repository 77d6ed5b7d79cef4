/*
 * Keeps the state's topology and LIDs true to a fabric that another SM runs: nodes that have been
 * read enter it, and those that can no longer be reached leave.
 */
#pragma once

#include "sm/health/health.h"

struct topology_poll_events {
	void *context;
	void (*settled)(void *context);
	/* An end port of this node has been given a LID, so its tables are new too. */
	void (*joined)(void *context, const struct node *node);
};

/* It begins by discovering the whole fabric. */
struct topology_poll *topology_poll_new(struct subnet *subnet, struct health *health,
					const struct topology_poll_events *events);
void topology_poll_free(struct topology_poll *poll);

/* Reads a port and the adapter beyond it. Port 0 stands for every port of its switch. */
void topology_poll_port(struct topology_poll *poll, const struct port *port);
void topology_poll_own_port(struct topology_poll *poll);

/* As in struct subnet_events. */
void topology_poll_smp_lost(struct topology_poll *poll, struct smp_target target,
			    const struct dr_path *path);
void topology_poll_port_info_read(struct topology_poll *poll, const struct port *port,
				  const struct port_info *info);
void topology_poll_agent_changed(struct topology_poll *poll, const struct port *port,
				 enum agent_state before);

/* The state holds all that has been read, and nothing is awaited but what is late. */
bool topology_poll_has_settled(const struct topology_poll *poll);
bool topology_poll_has_own_link(const struct topology_poll *poll);
