#include "ha/daemon/listings/listing.h"
#include "sm/model/names.h"

static const char *type_name(const struct node *node)
{
	if (node_is_switch(node))
		return "switch";
	return node->record.info.type == NODE_ROUTER ? "router" : "adapter";
}

static json_t *end_port_json(const struct config *config, const struct port *port)
{
	return json_pack("{s:s, s:s, s:i, s:o, s:i, s:o, s:o, s:o, s:b}", "name",
			 node_name(config, port->node).text, "type", type_name(port->node), "port",
			 port->number, "guid", guid_json(port->guid), "lid", port->info.lid,
			 "node_guid", guid_json(port->node->record.guid), "attached_to",
			 text_or_null(port->far ? port_name(config, port->far).text : NULL),
			 "attached_to_guid",
			 guid_json(port->far ? port->far->node->record.guid : 0), "is_host",
			 node_is_host(port->node));
}

/* A row for each port that can have a LID. */
bool list_nodes(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct node *node = guid_tree_ceiling(twin_state(daemon->twin)->nodes, *owner);

	if (!node)
		return false;
	*owner = node->record.guid;
	for (unsigned number = 0; number <= node->record.info.port_count; number++)
		if (node->ports[number].guid)
			json_array_append_new(rows,
					      end_port_json(daemon->config, &node->ports[number]));
	return true;
}

/* On a switch's external port the agent is that of a node which has never said what it is. */
static json_t *agent_json(const struct config *config, const struct port *port)
{
	json_t *row = port_is_external(port)
			      ? json_pack("{s:n, s:n, s:n, s:n, s:n, s:n, s:s, s:o}", "name",
					  "type", "port", "guid", "lid", "node_guid", "attached_to",
					  port_name(config, port).text, "attached_to_guid",
					  guid_json(port->node->record.guid))
			      : end_port_json(config, port);

	json_object_set_new(row, "state", json_string(agent_state_name(port->agent)));
	return row;
}

/* A row for each agent that is not answering as it should. */
bool list_agents(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct node *node = guid_tree_ceiling(twin_state(daemon->twin)->nodes, *owner);

	if (!node)
		return false;
	*owner = node->record.guid;
	for (unsigned number = 0; number <= node->record.info.port_count; number++)
		if (node->ports[number].agent != AGENT_ANSWERING)
			json_array_append_new(rows,
					      agent_json(daemon->config, &node->ports[number]));
	return true;
}

/* Enough to draw the fabric, and small: neighbours are given by their place in `slot`. */
bool list_switches(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	const struct node *node = guid_tree_ceiling(twin_state(daemon->twin)->switches, *owner);

	if (!node)
		return false;
	*owner = node->record.guid;

	json_t *neighbours = json_array();
	int hosts = 0;

	EACH_PORT(port, node)
		if (far_switch(port))
			json_array_append_new(neighbours, json_integer(far_switch(port)->slot));
		else if (port->far && node_is_host(port->far->node))
			hosts++;
	json_array_append_new(rows, json_pack("{s:s, s:o, s:i, s:i, s:o}", "name",
					      node_name(daemon->config, node).text, "guid",
					      guid_json(*owner), "slot", node->slot, "hosts", hosts,
					      "neighbours", neighbours));
	return true;
}
