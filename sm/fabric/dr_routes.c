#include "sm/fabric/dr_routes.h"

/* Only switches have routes of their own. An adapter is one hop beyond its switch. */
struct switch_route {
	uint64_t guid;
	struct dr_path path;
};

struct dr_routes {
	const struct state *state;
	uint64_t own_guid;
	GHashTable *by_switch;
	bool is_current;
	struct dr_path avoided;
};

struct dr_routes *dr_routes_new(const struct state *state, uint64_t own_guid)
{
	struct dr_routes *routes = g_new0(struct dr_routes, 1);

	routes->state = state;
	routes->own_guid = own_guid;
	routes->by_switch = guid_table_new(g_free);
	return routes;
}

void dr_routes_free(struct dr_routes *routes)
{
	g_hash_table_unref(routes->by_switch);
	g_free(routes);
}

static bool extend(struct dr_path *path, const struct port *egress)
{
	if (path->hops == SMP_MAX_HOPS)
		return false;
	path->ports[path->hops++] = egress->number;
	return true;
}

static const struct switch_route *route_of(const struct dr_routes *routes, const struct node *node)
{
	return g_hash_table_lookup(routes->by_switch, &node->record.guid);
}

static bool add_route(struct dr_routes *routes, const struct node *node, const struct dr_path *path)
{
	if (route_of(routes, node))
		return false;

	struct switch_route *route = g_new(struct switch_route, 1);

	*route = (struct switch_route){ node->record.guid, *path };
	g_hash_table_insert(routes->by_switch, &route->guid, route);
	return true;
}

unsigned dr_routes_trace(const struct dr_routes *routes, const struct dr_path *path,
			 const struct port *egress[SMP_MAX_HOPS])
{
	const struct port *at = state_port_by_guid(routes->state, routes->own_guid);
	unsigned count = 0;

	while (at && count < path->hops && path->ports[count] <= at->node->record.info.port_count) {
		egress[count] = &at->node->ports[path->ports[count]];
		at = egress[count++]->far;
	}
	return count;
}

/* A breadth-first search that takes a worse hop only when it has no better one left. */
struct search {
	struct dr_routes *routes;
	GQueue reached; /* const struct node: switches whose ports are still to be tried */
	GQueue hindered_hops, avoided_hops, quarantined_hops, drained_hops; /* const struct port */
	const struct port *avoided[SMP_MAX_HOPS];
	unsigned avoided_count;
};

static bool is_avoided(const struct search *search, const struct port *egress)
{
	for (unsigned i = 0; i < search->avoided_count; i++) {
		const struct port *avoided = search->avoided[i];

		/* The first and last switches of a path cannot be avoided, so are not. */
		if (egress == avoided ||
		    (i > 1 && i + 1 < search->avoided_count && egress->node == avoided->node))
			return true;
	}
	return false;
}

static void take_hop(struct search *search, const struct port *egress)
{
	struct dr_path path = route_of(search->routes, egress->node)->path;

	if (extend(&path, egress) && add_route(search->routes, far_switch(egress), &path))
		g_queue_push_tail(&search->reached, (void *)far_switch(egress));
}

static void try_hops(struct search *search, const struct node *node)
{
	EACH_PORT(port, node) {
		if (!far_switch(port) || route_of(search->routes, far_switch(port)))
			continue;
		if (link_is_drained(port))
			g_queue_push_tail(&search->drained_hops, (void *)port);
		else if (link_quarantine(port))
			g_queue_push_tail(&search->quarantined_hops, (void *)port);
		else if (is_avoided(search, port))
			g_queue_push_tail(&search->avoided_hops, (void *)port);
		else if (agent_hinders_transit(node->ports->agent))
			g_queue_push_tail(&search->hindered_hops, (void *)port);
		else
			take_hop(search, port);
	}
}

static void spread(struct search *search)
{
	for (;;)
		if (search->reached.length)
			try_hops(search, g_queue_pop_head(&search->reached));
		else if (search->hindered_hops.length)
			take_hop(search, g_queue_pop_head(&search->hindered_hops));
		else if (search->avoided_hops.length)
			take_hop(search, g_queue_pop_head(&search->avoided_hops));
		else if (search->quarantined_hops.length)
			take_hop(search, g_queue_pop_head(&search->quarantined_hops));
		else if (search->drained_hops.length)
			take_hop(search, g_queue_pop_head(&search->drained_hops));
		else
			return;
}

static void find_all(struct dr_routes *routes)
{
	const struct port *own = state_port_by_guid(routes->state, routes->own_guid);
	struct search search = { .routes = routes };
	struct dr_path path = { 0 };

	g_hash_table_remove_all(routes->by_switch);
	routes->is_current = true;
	if (!own)
		return;
	search.avoided_count = dr_routes_trace(routes, &routes->avoided, search.avoided);

	const struct node *first = nearest_switch(own);

	if (!first)
		return;
	if (first != own->node)
		extend(&path, own);
	add_route(routes, first, &path);
	try_hops(&search, first);
	spread(&search);
}

/* The path on which an SMP may leave by this port: only switches and we ourselves pass them on. */
static bool path_to_sender(struct dr_routes *routes, const struct port *port, struct dr_path *path)
{
	path->hops = 0;
	if (!node_is_switch(port->node))
		return port->guid == routes->own_guid;
	if (!routes->is_current)
		find_all(routes);

	const struct switch_route *route = route_of(routes, port->node);

	if (route)
		*path = route->path;
	return route;
}

bool dr_routes_to(struct dr_routes *routes, const struct port *port, struct dr_path *path)
{
	if (path_to_sender(routes, port, path))
		return true;
	return !node_is_switch(port->node) && port->far &&
	       path_to_sender(routes, port->far, path) && extend(path, port->far);
}

bool dr_routes_beyond(struct dr_routes *routes, const struct port *port, struct dr_path *path)
{
	return port->info.state != PORT_DOWN && path_to_sender(routes, port, path) &&
	       extend(path, port);
}

bool dr_routes_reach(struct dr_routes *routes, const struct port *port)
{
	struct dr_path path;

	return dr_routes_to(routes, port, &path);
}

void dr_routes_learn(struct dr_routes *routes, const struct node *node, const struct dr_path *path)
{
	add_route(routes, node, path);
}

void dr_routes_forget(struct dr_routes *routes)
{
	routes->is_current = false;
}

void dr_routes_avoid(struct dr_routes *routes, const struct dr_path *path)
{
	routes->avoided = *path;
	routes->is_current = false;
}
