#include "sm/sweep/presence.h"

#include "sm/model/registry.h"
#include "sm/sweep/story.h"

/* Removing something costs far more than looking at it. */
enum {
	WORK_PER_STEP = 8192,
	REMOVAL_WORK = 32,
};

/* Returns whether it removed anything. */
static bool remove_if_unreachable(const struct presence *presence, const struct node *node)
{
	struct subnet *subnet = presence->subnet;
	bool is_reached = false, removed = false;

	for (unsigned number = 0; number <= node->fact.info.port_count; number++) {
		const struct port *port = &node->ports[number];

		if (!port->guid)
			continue;
		if (dr_routes_reach(subnet->routes, port)) {
			is_reached = true;
			continue;
		}
		story_port_unreachable(subnet->story, port);
		state_remove_link(subnet->state, &(struct link_fact){ .node_guid = node->fact.guid,
								      .number = number });
		state_remove_port(subnet->state, &(struct port_fact){ .node_guid = node->fact.guid,
								      .number = number });
		removed = true;
	}
	if (!is_reached)
		state_remove_node(subnet->state, &node->fact);
	return removed;
}

bool presence_remove_unreachable(const struct presence *presence, uint64_t *cursor)
{
	for (unsigned work = 0; work < WORK_PER_STEP; work += 2) {
		const struct node *node =
			guid_tree_ceiling(presence->subnet->state->nodes, *cursor);

		if (!node)
			return true;
		*cursor = node->fact.guid + 1;
		work += REMOVAL_WORK * remove_if_unreachable(presence, node);
		if (!*cursor)
			return true;
	}
	return false;
}

/*
 * The debt comes first. If the port's link turns out never to have been down, its host still
 * believes in what is dropped here, and must be told.
 */
static void take_out_of_service(const struct presence *presence, const struct endpoint *endpoint)
{
	struct endpoint_fact fact = endpoint->fact;
	bool was_in_service = fact.in_service;

	fact.in_service = false;
	fact.owes_reregister = true;
	EACH_ITEM(const struct alias_fact, alias, endpoint->aliases)
		fact.guid_blocks_owed |= UINT32_C(1) << alias->index / GUID_BLOCK_SIZE;
	state_put_endpoint(presence->subnet->state, &fact);
	registry_drop_port(presence->subnet->state, endpoint);
	if (was_in_service)
		presence->announce(presence->context, TRAP_GID_OUT_OF_SERVICE, endpoint);
}

bool presence_drop_absent(const struct presence *presence, uint64_t *cursor)
{
	const struct state *state = presence->subnet->state;
	uint64_t serial = state->serial;

	for (unsigned work = 0; work + (state->serial - serial) * REMOVAL_WORK / 4 < WORK_PER_STEP;
	     work++) {
		const struct endpoint *endpoint = guid_tree_ceiling(state->endpoints, *cursor);

		if (!endpoint)
			return true;
		if (!endpoint->port)
			take_out_of_service(presence, endpoint);
		*cursor = endpoint->fact.guid + 1;
		if (!*cursor)
			return true;
	}
	return false;
}

bool presence_reset_if_blank(const struct presence *presence, const struct port *port)
{
	struct subnet *subnet = presence->subnet;
	bool is_blank = port->number ? port->info.state != PORT_ACTIVE : !port->info.lid;

	if (!port->endpoint || !is_blank)
		return false;
	if (!presence->is_quiet)
		story_port_blank(subnet->story, port);
	take_out_of_service(presence, port->endpoint);
	return true;
}

void presence_admit_if_active(const struct presence *presence, const struct port *port)
{
	struct subnet *subnet = presence->subnet;
	const struct endpoint *endpoint = port->endpoint;

	if (!endpoint || endpoint->fact.in_service ||
	    (port->number && port->info.state != PORT_ACTIVE) ||
	    port->info.lid != state_lid_of(subnet->state, endpoint))
		return;

	struct endpoint_fact fact = endpoint->fact;

	fact.in_service = true;
	state_put_endpoint(subnet->state, &fact);
	story_port_in_service(subnet->story, port, !presence->is_quiet);
	presence->announce(presence->context, TRAP_GID_IN_SERVICE, endpoint);
}
