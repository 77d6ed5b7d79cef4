/* The nodes and cables that should be there, and how the topology compares with them. */
#pragma once

#include "sm/model/names.h"
#include "sm/model/port_id.h"

/* Twice what LIDs can address, so that it holds a whole fabric and as much that has gone. */
#define BASELINE_MAX_NODES 100000

enum cable_condition {
	CABLE_PRESENT,
	CABLE_MOVED,	 /* one of its ports leads elsewhere */
	CABLE_WITH_NODE, /* the node at one end is absent */
	CABLE_MISSING,
};

const struct baseline_node_record *baseline_node(const struct state *state, uint64_t guid);
/* By either end. */
const struct baseline_link_record *baseline_link(const struct state *state, struct port_id end);
/* The end that is not this one. */
struct port_id baseline_far_end(const struct baseline_link_record *link, struct port_id end);

/* A node, and the cable of a port, as the baseline would hold them. */
struct baseline_node_record baseline_node_of(const struct node *node);
struct baseline_link_record baseline_link_of(const struct port *port);
/* With the lower end as the key, so that a cable has one record whichever end it is seen from. */
struct baseline_link_record baseline_link_between(struct port_id one, struct port_id other);

/* An aggregation node is part of its switch, and comes and goes with SHARP. */
static inline bool node_belongs_in_baseline(const struct node *node)
{
	return !node_is_aggregation_node(node);
}

static inline bool link_belongs_in_baseline(const struct port *port)
{
	return port->far && port_is_first_end(port) && node_belongs_in_baseline(port->node) &&
	       node_belongs_in_baseline(port->far->node);
}

static inline bool baseline_has_plan(const struct state *state)
{
	return state->baseline.planned_nodes;
}

static inline bool baseline_link_is_drained(const struct state *state,
					    const struct baseline_link_record *link)
{
	return state_is_drained(state, link->node_guid, link->number) ||
	       state_is_drained(state, link->far_guid, link->far_number);
}

enum cable_condition baseline_link_condition(const struct state *state,
					     const struct baseline_link_record *link);
bool baseline_link_joins_switches(const struct state *state,
				  const struct baseline_link_record *link);

/* As port_name and cable_name, whether the nodes are present or not. */
struct name baseline_port_name(const struct config *config, const struct state *state,
			       struct port_id id);
struct name baseline_link_name(const struct config *config, const struct state *state,
			       const struct baseline_link_record *link);
/* Of CABLE_MOVED: "leaf-1 port 5 leads to spine-2 port 1, not to spine-1 port 1". Free it. */
char *baseline_move_text(const struct config *config, const struct state *state,
			 const struct baseline_link_record *link);
