#include "sm/model/route.h"

#include "sm/mad/rates.h"

static void limit_mtu(struct route *route, const struct port *port)
{
	if (port->mtu)
		route->mtu = MIN(route->mtu, port->mtu);
}

static void limit_by(struct route *route, const struct port *port)
{
	limit_mtu(route, port);
	if (port->mbps)
		route->mbps = MIN(route->mbps, port->mbps);
	else if (port->number && port->mtu)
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
	/* Only a switch's end port has the number 0. The adapters' nodes are never read. */
	while (to->number ? at != to : at->node != to->node) {
		const struct port *exit = at;

		if (route->links || !from->number) {
			if (!node_is_switch(at->node))
				return ROUTE_WRONG_PORT;

			uint8_t number = node_route(at->node, dlid);

			if (number == LFT_NO_ROUTE)
				return node_lft_block(at->node, dlid / LFT_BLOCK_SIZE)
					       ? ROUTE_NO_ENTRY
					       : ROUTE_UNREAD;
			exit = &at->node->ports[number];
		}
		if (!exit->number)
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
