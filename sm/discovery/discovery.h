/*
 * Discovery: reads the fabric into the state's topology, the whole of it or one switch. It adds
 * nodes and adds and removes links. What can no longer be reached is left for the sweep to remove.
 * What it fails to read it tries again by itself.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct topology_delta {
	GArray *ports;	    /* struct port_id: those that were read, unless `everything` */
	bool everything;    /* the whole fabric was */
	bool links_changed; /* a link came or went */
	bool switch_link_added, switch_link_removed; /* and it was not in quarantine */
};

struct discovery_events {
	void *context;
	/* Nothing is left to read. */
	void (*idle)(void *context);
	/* Optional. The state has the link during each. */
	void (*link_added)(void *context, const struct port *port);
	void (*link_removed)(void *context, const struct port *port);
};

struct discovery *discovery_new(struct subnet *subnet, const struct discovery_events *events);
void discovery_free(struct discovery *discovery);

void discovery_scan_all(struct discovery *discovery);
/* The light sweep: one SMP a switch, and a look at those that report a change. */
void discovery_poll_switches(struct discovery *discovery);
void discovery_poll_switch(struct discovery *discovery, const struct node *node);
/* Port 0 stands for a whole switch. */
void discovery_rescan(struct discovery *discovery, struct port_id id);
/* An SMP was lost: looks for a dead link on its way. */
void discovery_check_timeout(struct discovery *discovery, struct smp_target target,
			     const struct dr_path *path);

/* Has the next sweep see to a port, as if it had just been read. */
void discovery_add_to_delta(struct discovery *discovery, const struct port *port);

bool discovery_is_idle(const struct discovery *discovery);
/* Whether our own port could be read and has a link. If not, the topology is not to be trusted. */
bool discovery_has_own_link(const struct discovery *discovery);
/* What was found since this was last called. The caller frees `ports`. */
struct topology_delta discovery_take_delta(struct discovery *discovery);
