/*
 * Reads the fabric into the state's topology, the whole of it or one switch. It adds nodes and adds
 * and removes links. What can no longer be reached is left for a sweep to remove. What it fails to
 * read it tries again, unless the agent is mute.
 */
#pragma once

#include "sm/fabric/subnet.h"

struct topology_delta {
	GArray *ports;	 /* struct port_id: those that were read, unless `everything` */
	bool everything; /* the whole fabric was */
	/* When it last found a new switch that another master has configured, or zero. */
	uint64_t configured_switch_us;
};

struct discovery_events {
	void *context;
	/* Nothing is left to read but what is late. It comes again after each late answer. */
	void (*settled)(void *context);
	/* Optional. The state has the link during each. */
	void (*link_added)(void *context, const struct port *port);
	void (*link_removed)(void *context, const struct port *port);
};

struct discovery *discovery_new(struct subnet *subnet, enum smp_priority priority,
				const struct discovery_events *events);
void discovery_free(struct discovery *discovery);

/* A search keeps its replies, and the term that follows it takes them over. */
void discovery_keep_replies(struct discovery *discovery);
struct reply_cache *discovery_take_replies(struct discovery *discovery);
void discovery_use_replies(struct discovery *discovery, struct reply_cache *cache);

void discovery_scan_all(struct discovery *discovery);
/* The light sweep: SwitchInfo of each switch, and a scan of those with PortStateChange set. */
void discovery_poll_switches(struct discovery *discovery);
void discovery_poll_switch(struct discovery *discovery, const struct node *node);
/* Port 0 stands for a whole switch. */
void discovery_rescan(struct discovery *discovery, struct port_id id);
/* The same, for what could not be read before. */
void discovery_scan_again(struct discovery *discovery, struct port_id id);
/* An SMP was lost: looks for a dead link on its way. */
void discovery_check_timeout(struct discovery *discovery, struct smp_target target,
			     const struct dr_path *path);
/* An agent has turned mute: looks for dead switches whose last links cannot be read. */
void discovery_seek_dead_switches(struct discovery *discovery);

/* Has the next sweep see to a port, as if it had just been read. */
void discovery_add_to_delta(struct discovery *discovery, const struct port *port);

bool discovery_has_settled(const struct discovery *discovery);
/* Nothing is late either. */
bool discovery_is_idle(const struct discovery *discovery);
/* A port that has been tried in vain since before then, though its agent passes for well. */
const struct port *discovery_failing_port(const struct discovery *discovery, uint64_t before_us);
/* False if our own port cannot be read or has no link: the topology is then not to be trusted. */
bool discovery_has_own_link(const struct discovery *discovery);
/* What has been found since it was last taken. Whoever takes it frees `ports`. */
const struct topology_delta *discovery_delta(const struct discovery *discovery);
struct topology_delta discovery_take_delta(struct discovery *discovery);
