#include "sm/sweep/port_lifecycle.h"

#include "sm/model/registry.h"
#include "sm/model/reregistration.h"
#include "sm/sweep/topology_log.h"

/* Removing something costs far more than looking at it. */
enum {
	WORK_PER_STEP = 8192,
	REMOVAL_WORK = 32,
};

/* Returns whether it removed anything. */
static bool remove_if_unreachable(const struct lifecycle *lifecycle, const struct node *node)
{
	struct subnet *subnet = lifecycle->subnet;
	bool is_reached = false, removed = false;

	for (unsigned number = 0; number <= node->record.info.port_count; number++) {
		const struct port *port = &node->ports[number];

		if (!port->guid)
			continue;
		if (dr_routes_reach(subnet_routes(subnet), port)) {
			is_reached = true;
			continue;
		}
		topology_log_port_unreachable(lifecycle->topology_log, port);
		state_remove_link(
			subnet_state(subnet),
			&(struct link_record){ .node_guid = node->record.guid, .number = number });
		state_remove_port(
			subnet_state(subnet),
			&(struct port_record){ .node_guid = node->record.guid, .number = number });
		removed = true;
	}
	if (!is_reached)
		state_remove_node(subnet_state(subnet), &node->record);
	return removed;
}

bool lifecycle_remove_unreachable(const struct lifecycle *lifecycle, uint64_t *cursor)
{
	for (unsigned work = 0; work < WORK_PER_STEP; work += 2) {
		const struct node *node =
			guid_tree_ceiling(subnet_state(lifecycle->subnet)->nodes, *cursor);

		if (!node)
			return true;
		*cursor = node->record.guid + 1;
		work += REMOVAL_WORK * remove_if_unreachable(lifecycle, node);
		if (!*cursor)
			return true;
	}
	return false;
}

/*
 * The need for ClientReregister is logged first. If the port's link turns out never to have been
 * down, its host still believes in what is dropped here.
 */
static void take_out_of_service(const struct lifecycle *lifecycle, const struct endport *endport)
{
	reregistration_require(subnet_state(lifecycle->subnet), endport);

	struct endport_record record = endport->record;
	bool was_in_service = record.in_service;

	record.in_service = false;
	EACH_ITEM(const struct alias_record, alias, endport->aliases)
		record.pending_guid_blocks |= UINT32_C(1) << alias->index / GUID_BLOCK_SIZE;
	state_put_endport(subnet_state(lifecycle->subnet), &record);
	registry_drop_port(subnet_state(lifecycle->subnet), endport);
	if (was_in_service)
		lifecycle->announce(lifecycle->context, TRAP_GID_OUT_OF_SERVICE, endport);
}

bool lifecycle_drop_absent(const struct lifecycle *lifecycle, uint64_t *cursor)
{
	const struct state *state = subnet_state(lifecycle->subnet);
	uint64_t serial = state->serial;

	for (unsigned work = 0; work + (state->serial - serial) * REMOVAL_WORK / 4 < WORK_PER_STEP;
	     work++) {
		const struct endport *endport = guid_tree_ceiling(state->endports, *cursor);

		if (!endport)
			return true;
		if (!endport->port)
			take_out_of_service(lifecycle, endport);
		*cursor = endport->record.guid + 1;
		if (!*cursor)
			return true;
	}
	return false;
}

bool lifecycle_handle_reset(const struct lifecycle *lifecycle, const struct port *port)
{
	bool was_reset = port->number ? port->info.state != PORT_ACTIVE : !port->info.lid;

	if (!port->endport || !was_reset)
		return false;
	if (!lifecycle->is_quiet)
		topology_log_port_reset(lifecycle->topology_log, port);
	if (port->number)
		reregistration_note_reset(subnet_state(lifecycle->subnet), port->endport);
	take_out_of_service(lifecycle, port->endport);
	return true;
}

void lifecycle_admit_if_active(const struct lifecycle *lifecycle, const struct port *port)
{
	struct subnet *subnet = lifecycle->subnet;
	const struct endport *endport = port->endport;

	if (!endport || endport->record.in_service ||
	    (port->number && port->info.state != PORT_ACTIVE) ||
	    port->info.lid != state_lid_of(subnet_state(subnet), endport))
		return;

	struct endport_record record = endport->record;

	record.in_service = true;
	state_put_endport(subnet_state(subnet), &record);
	topology_log_port_in_service(lifecycle->topology_log, port, !lifecycle->is_quiet);
	lifecycle->announce(lifecycle->context, TRAP_GID_IN_SERVICE, endport);
}
