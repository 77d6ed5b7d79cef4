#include "sm/sa/route.h"

#include "sm/mad/rates.h"

uint8_t port_mtu(const struct port *port)
{
	uint8_t mtu = CLAMP(port->info.mtu_cap, MTU_256, MTU_4096);

	/* A switch's port 0 has no neighbour. */
	return port->number && port->info.neighbor_mtu ? MIN(mtu, port->info.neighbor_mtu) : mtu;
}

uint32_t port_mbps(const struct port *port)
{
	return link_mbps(&port->info, &end_port(port)->info);
}

static void limit_mtu(struct route *route, const struct port *port)
{
	if (port->info.state)
		route->mtu = MIN(route->mtu, port_mtu(port));
}

static void limit_by(struct route *route, const struct port *port)
{
	uint32_t mbps = port_mbps(port);

	limit_mtu(route, port);
	if (mbps)
		route->mbps = MIN(route->mbps, mbps);
	else if (port->number && port->info.state)
		route->unknown_speed = port;
}

enum route_outcome route_trace(const struct port *from, const struct port *to, uint16_t dlid,
			       struct route *route)
{
	const struct port *at = from;

	route->links = 0;
	route->last_node = from->node;
	route->mtu = MTU_4096;
	route->mbps = UINT32_MAX;
	route->unknown_speed = NULL;
	limit_by(route, from);
	limit_by(route, to);
	while (end_port(at) != to) {
		const struct port *exit = at;

		if (node_is_switch(at->node)) {
			uint8_t number = node_route(at->node, dlid);

			if (number == LFT_NO_ROUTE)
				return node_lft_block(at->node, dlid / LFT_BLOCK_SIZE)
					       ? ROUTE_NO_ENTRY
					       : ROUTE_UNREAD;
			exit = &at->node->ports[number];
		}
		if (!exit->number || (route->links && !node_is_switch(at->node)))
			return ROUTE_WRONG_PORT;
		if (!exit->far)
			return ROUTE_NO_LINK;
		if (route->links == ROUTE_MAX_LINKS)
			return ROUTE_LOOPS;
		route->exits[route->links++] = exit;
		at = exit->far;
		route->last_node = at->node;
		limit_by(route, exit);
		limit_mtu(route, at);
	}
	return ROUTE_ARRIVES;
}
