#include "sm/model/route_load.h"

#include "sm/model/route.h"

enum {
	WATCHED_MAX = 2
};

struct tally {
	struct port_load load;
	uint16_t last_lid; /* that was counted as a destination */
	uint16_t own_lids; /* of a host's port: destinations that are not its own to count */
};

/* Where hosts' routes begin: a switch's hosts all share its routes, so those are traced once. */
struct origin {
	struct port_id id; /* port 0 of the switch, or a host's port that is cabled to no switch */
	unsigned hosts;
	unsigned reached, crossing[WATCHED_MAX]; /* destinations */
};

struct node_tallies {
	uint64_t guid;
	unsigned port_count;
	struct tally ports[];
};

struct route_load {
	GPtrArray *nodes; /* struct node_tallies, by slot */
	GPtrArray *origins;
	GHashTable *origins_by_id;
	uint64_t next_guid;
	bool has_origins;
	unsigned next_lid;

	unsigned watched_count;
	struct port_id watched[WATCHED_MAX];
	uint32_t *routes_to[WATCHED_MAX]; /* by LID */
};

static bool is_host_port(const struct port *port)
{
	return port && port->far && node_is_host(port->node) && port->endport &&
	       port->endport->record.lid;
}

static bool has_id(const struct port *port, struct port_id id)
{
	return port->number == id.number && port->node->record.guid == id.node_guid;
}

/* A slot may have passed to another node. */
static struct tally *find_tally(const struct route_load *load, const struct port *port)
{
	const struct node *node = port->node;
	struct node_tallies *tallies =
		node->slot < load->nodes->len ? load->nodes->pdata[node->slot] : NULL;

	return tallies && tallies->guid == node->record.guid && port->number <= tallies->port_count
		       ? &tallies->ports[port->number]
		       : NULL;
}

static struct port_id origin_id(const struct port *host)
{
	return port_id_of(far_switch(host) ? far_switch(host)->ports : host);
}

static struct origin *origin_of(const struct route_load *load, const struct port *host)
{
	struct port_id id = origin_id(host);

	return g_hash_table_lookup(load->origins_by_id, &id);
}

static void add_node(struct route_load *load, const struct node *node)
{
	unsigned port_count = node->record.info.port_count;
	struct node_tallies *tallies =
		g_malloc0(sizeof *tallies + (port_count + 1) * sizeof tallies->ports[0]);

	tallies->guid = node->record.guid;
	tallies->port_count = port_count;
	if (node->slot >= load->nodes->len)
		g_ptr_array_set_size(load->nodes, (int)node->slot + 1);
	g_free(load->nodes->pdata[node->slot]);
	load->nodes->pdata[node->slot] = tallies;
	EACH_PORT(port, node) {
		if (!is_host_port(port))
			continue;

		struct origin *origin = origin_of(load, port);

		if (!origin) {
			origin = g_new0(struct origin, 1);
			origin->id = origin_id(port);
			g_ptr_array_add(load->origins, origin);
			g_hash_table_insert(load->origins_by_id, &origin->id, origin);
		}
		origin->hosts++;
	}
}

static void count_route(struct route_load *load, struct origin *origin, const struct route *route,
			unsigned hosts, uint16_t lid)
{
	origin->reached++;
	for (unsigned i = 0; hosts && i < route->links; i++) {
		struct tally *tally = find_tally(load, route->exits[i]);

		if (tally) {
			tally->load.routes += hosts;
			tally->load.destinations += tally->last_lid != lid;
			tally->last_lid = lid;
		}
		for (unsigned w = 0; w < load->watched_count; w++) {
			if (has_id(route->exits[i], load->watched[w])) {
				origin->crossing[w]++;
				load->routes_to[w][lid] += hosts;
			}
		}
	}
}

/* The traces begin at switches, and so leave out the link of the host that sends. */
static void count_first_link(struct route_load *load, const struct state *state,
			     const struct origin *origin, const struct port *to, uint16_t lid)
{
	for (unsigned w = 0; w < load->watched_count; w++) {
		const struct port *port = state_port_by_id(state, load->watched[w]);

		if (port != to && is_host_port(port) && far_switch(port) &&
		    has_id(far_switch(port)->ports, origin->id))
			load->routes_to[w][lid]++;
	}
}

static void add_destination(struct route_load *load, const struct state *state,
			    const struct port *to, uint16_t lid)
{
	const struct origin *own = origin_of(load, to);
	struct tally *tally = find_tally(load, to);
	struct route route;

	EACH_ITEM(struct origin, origin, load->origins) {
		const struct port *from = state_port_by_id(state, origin->id);

		if (!from || route_trace(from, to, lid, &route) != ROUTE_ARRIVES)
			continue;
		if (origin == own && tally)
			tally->own_lids++;
		count_route(load, origin, &route, origin->hosts - (origin == own), lid);
		count_first_link(load, state, origin, to, lid);
	}
}

bool route_load_step(struct route_load *load, const struct state *state)
{
	if (!load->has_origins) {
		const struct node *node = guid_tree_ceiling(state->nodes, load->next_guid);

		if (node)
			add_node(load, node);
		load->next_guid = node ? node->record.guid + 1 : 0;
		load->has_origins = !load->next_guid;
		return true;
	}
	while (load->next_lid < LID_UNICAST_MAX) {
		const struct endport *to = state_endport_by_lid(state, ++load->next_lid);

		if (to && is_host_port(to->port)) {
			add_destination(load, state, to->port, load->next_lid);
			return true;
		}
	}
	return false;
}

struct port_load route_load_of(const struct route_load *load, const struct port *port)
{
	const struct tally *tally = find_tally(load, port);
	const struct origin *origin = is_host_port(port) ? origin_of(load, port) : NULL;

	if (tally && origin) {
		unsigned others = origin->reached - MIN(tally->own_lids, origin->reached);

		return (struct port_load){ others, others };
	}
	return tally ? tally->load : (struct port_load){ 0 };
}

static unsigned index_of(const struct route_load *load, const struct port *watched)
{
	unsigned w = 0;

	while (w < load->watched_count && !has_id(watched, load->watched[w]))
		w++;
	return w;
}

unsigned route_load_from(const struct route_load *load, const struct port *watched,
			 const struct port *host)
{
	const struct origin *origin = is_host_port(host) ? origin_of(load, host) : NULL;
	unsigned w = index_of(load, watched);

	/* No host sends to itself. */
	if (!origin || w == load->watched_count || watched->far == host)
		return 0;
	return watched == host ? route_load_of(load, host).routes : origin->crossing[w];
}

unsigned route_load_to(const struct route_load *load, const struct port *watched, unsigned lid)
{
	unsigned w = index_of(load, watched);

	return w < load->watched_count && lid_is_unicast(lid) ? load->routes_to[w][lid] : 0;
}

void route_load_watch(struct route_load *load, struct port_id id)
{
	g_assert(load->watched_count < WATCHED_MAX);
	load->routes_to[load->watched_count] = g_new0(uint32_t, LID_UNICAST_MAX + 1);
	load->watched[load->watched_count++] = id;
}

struct route_load *route_load_new(void)
{
	struct route_load *load = g_new(struct route_load, 1);

	*load = (struct route_load){ .nodes = g_ptr_array_new_with_free_func(g_free),
				     .origins = g_ptr_array_new_with_free_func(g_free),
				     .origins_by_id = port_table_new(NULL) };
	return load;
}

void route_load_free(struct route_load *load)
{
	for (unsigned w = 0; w < load->watched_count; w++)
		g_free(load->routes_to[w]);
	g_hash_table_unref(load->origins_by_id);
	g_ptr_array_unref(load->origins);
	g_ptr_array_unref(load->nodes);
	g_free(load);
}
