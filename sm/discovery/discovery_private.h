/*
 * Discovery's parts: discovery.c reads nodes and ports, switch_scan.c whole switches, follow_link.c
 * what is beyond a cable, timeout_check.c the links that a lost SMP crossed, and dead_switches.c
 * those that cannot be read at either end. reply_cache.c spares a master what its search has read.
 */
#pragma once

#include "sm/base/timer.h"
#include "sm/discovery/discovery.h"

/* What has been done about one node since discovery was last idle. */
struct node_scan {
	uint64_t guid;
	struct discovery *discovery;
	bool polled, begun, under_way, again;
	bool thorough; /* follow every cable, even one that seems not to have moved */
	bool is_new;   /* to the state. A switch ceases to be when it is found blank */
	bool may_wait; /* discovery has come upon it, and no trap or lost SMP points at it */
	unsigned lost_links;
	uint64_t verified[4]; /* a bit for each port whose cable has been followed */
};

struct discovery {
	struct subnet *subnet;
	struct discovery_events events;

	enum smp_priority priority;
	struct reply_cache *kept_replies;      /* by a search, or NULL */
	struct reply_cache *inherited_replies; /* by a master from its search, or NULL */

	unsigned awaited, late; /* requests */
	bool has_own_link, is_everything;
	bool has_polled_all; /* for PortStateChange, since it last settled */
	GHashTable *scans;
	GQueue unread; /* struct node_scan: switches whose ports wait their turn */
	struct topology_delta delta;

	GTree *failed, *retried; /* ports to read again, and those that were last time */
	struct timer retry;
	uint64_t retry_us;
	struct port_id failing; /* one of `retried`, for as long as it stays among them */
	uint64_t failing_since_us;

	GTree *duplicates; /* ports whose cable leads to a GUID that is already elsewhere */
	unsigned duplicate_retries; /* how often they have been tried again */

	GTree *checked; /* ports, until the timer fires */
	struct timer check_again;
	struct timer seek_dead;
};

static inline bool discovery_is_read_only(const struct discovery *discovery)
{
	return !subnet_barrier(discovery->subnet);
}

static inline bool discovery_may_set(const struct discovery *discovery)
{
	return !discovery_is_read_only(discovery) &&
	       barrier_may_send(subnet_barrier(discovery->subnet), SEND_SET);
}

struct node_scan *discovery_scan_of(struct discovery *discovery, uint64_t guid);
void discovery_get(struct discovery *discovery, struct smp_target target, uint16_t attribute,
		   uint32_t modifier);
/* NodeInfo of a switch that is known, with a look for a dead link on the way if that is late. */
void discovery_identify_switch(struct node_scan *scan);
void discovery_get_port_info(struct discovery *discovery, const struct port *port);
void discovery_get_description(struct discovery *discovery, const struct port *port);
/* The `late` and the end of the `done` of each request. */
void discovery_note_late(void *context);
void discovery_finish_one(struct discovery *discovery, bool was_late);
void discovery_retry(struct discovery *discovery, struct port_id id);
void discovery_note_failure(struct discovery *discovery, struct smp_target target, int error);
/* Calls `check` for each port by which the path leaves a node. */
void discovery_check_path(struct discovery *discovery, const struct dr_path *path,
			  void (*check)(struct discovery *discovery, const struct port *port));
/* Reads the far end of each link of a switch that may have died, and so cannot say so. */
void discovery_check_neighbours(struct discovery *discovery, const struct node *node);
/* Reads a node that has just given its NodeInfo at this port. */
void discovery_enter(struct discovery *discovery, const struct port *port);
/* Reads one port, and follows its cable if it has one. */
void discovery_check_port(struct discovery *discovery, const struct port *port);

void switch_scan_begin(struct discovery *discovery, const struct node *node, bool is_identified);
/* Port 0 has been read. */
void switch_scan_switch_info(struct discovery *discovery, const struct node *node);
/* Polls PortStateChange, unless the switch has been polled or scanned already. */
void switch_scan_if_changed(struct discovery *discovery, const struct node *node);
void switch_scan_end(struct discovery *discovery, uint64_t guid);
/* Asks for the ports of as many unread switches as there is room for. */
void switch_scans_resume(struct discovery *discovery);

/* A port has been read: follows its cable or removes its link, as it now needs. */
void link_update(struct discovery *discovery, const struct port *port);
/* Whether its cable has been followed since discovery was last idle. */
bool link_is_verified(const struct node_scan *scan, const struct port *port);
void link_remove(struct discovery *discovery, const struct port *port);
void link_followed(struct discovery *discovery, const struct smp_result *result);
/* Puts the node and the port that answered. Returns NULL if the answer makes no sense. */
const struct port *discovery_put_node(struct discovery *discovery, const struct node_info *info);
/* Returns whether it has found more to read. */
bool duplicate_guids_retry(struct discovery *discovery);

/* Keeps a reply that the state has taken, if it can be of use. */
void reply_cache_add(struct reply_cache *cache, const struct smp_result *reply);
/* As subnet_send. A reply is used once, so whatever is read again comes from the fabric. */
void reply_cache_send(struct reply_cache *cache, const struct smp_request *request);
void reply_cache_free(struct reply_cache *cache);

/* The timer `seek_dead`. */
void dead_switches_remove(void *context);
