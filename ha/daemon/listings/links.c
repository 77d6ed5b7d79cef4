#include "ha/daemon/listings/listing.h"
#include "sm/model/names.h"
#include "sm/sa/route.h"

static unsigned most_lanes(uint8_t widths)
{
	static const uint8_t lanes_by_bit[] = { 1, 4, 8, 12, 2 };
	unsigned most = 0;

	for (unsigned bit = 0; bit < G_N_ELEMENTS(lanes_by_bit); bit++)
		if (widths >> bit & 1)
			most = MAX(most, lanes_by_bit[bit]);
	return most;
}

static const char *state_name(const struct port *port)
{
	static const char *const names[] = { "unknown", "down", "init", "armed", "active" };

	return names[MIN(MIN(port->info.state, port->far->info.state), PORT_ACTIVE)];
}

/* What is wrong with a link, or NULL. */
static const char *trouble_of(const struct port *port)
{
	const struct port_info *near = &port->info, *far = &port->far->info;

	if (near->state != PORT_ACTIVE || far->state != PORT_ACTIVE)
		return "not Active";
	if (most_lanes(near->width_active) < most_lanes(near->width_enabled & far->width_enabled))
		return "narrower than both ends allow";
	return NULL;
}

static json_t *link_json(const struct config *config, const struct port *port)
{
	const struct port *far = port->far;

	return json_pack("{s:s, s:i, s:o, s:s, s:i, s:o, s:s, s:i, s:o, s:o, s:s?}", "from",
			 node_name(config, port->node).text, "from_port", port->number, "from_guid",
			 guid_json(port->node->fact.guid), "to", node_name(config, far->node).text,
			 "to_port", far->number, "to_guid", guid_json(far->node->fact.guid),
			 "state", state_name(port), "lanes", most_lanes(port->info.width_active),
			 "gbps", gbps_json(port->mbps), "mtu", mtu_json(MIN(port->mtu, far->mtu)),
			 "trouble", trouble_of(port));
}

/* Each link is listed once: from its switch, or else from its lower end. */
static bool is_first_end(const struct port *port)
{
	const struct port *far = port->far;

	if (node_is_switch(port->node) != node_is_switch(far->node))
		return node_is_switch(port->node);
	return port->node == far->node ? port->number <= far->number
				       : port->node->fact.guid < far->node->fact.guid;
}

static bool is_first_end_of_bad_link(const struct port *port)
{
	return is_first_end(port) && trouble_of(port);
}

static bool list_cabled_ports(const struct daemon *daemon, uint64_t *owner, json_t *rows,
			      bool (*is_wanted)(const struct port *port))
{
	const struct node *node = guid_tree_ceiling(twin_state(daemon->twin)->nodes, *owner);

	if (!node)
		return false;
	*owner = node->fact.guid;
	EACH_PORT(port, node)
		if (port->far && (!is_wanted || is_wanted(port)))
			json_array_append_new(rows, link_json(daemon->config, port));
	return true;
}

bool list_links(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	return list_cabled_ports(daemon, owner, rows, is_first_end);
}

bool list_bad_links(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	return list_cabled_ports(daemon, owner, rows, is_first_end_of_bad_link);
}

/* Each link from both of its ends, for a look at one node. */
bool list_ports(const struct daemon *daemon, uint64_t *owner, json_t *rows)
{
	return list_cabled_ports(daemon, owner, rows, NULL);
}
