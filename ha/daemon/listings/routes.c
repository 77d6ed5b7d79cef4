/* Each direction of a link, by how many routes between hosts it carries. */
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/listings/link_ranking.h"
#include "sm/model/route_load.h"

struct figures {
	bool joins_switches;
	struct port_load load;
};

static bool count_more(void *load, const struct daemon *daemon)
{
	return route_load_step(load, twin_state(daemon->twin));
}

static void measure(void *load, G_GNUC_UNUSED const struct daemon *daemon, const struct port *port,
		    void *figures)
{
	*(struct figures *)figures =
		(struct figures){ node_is_switch(port->node) && far_switch(port),
				  route_load_of(load, port) };
}

/* Hosts' links go last: each carries a route for every other host, and would fill the top. */
static int compare(const void *a, const void *b)
{
	const struct figures *left = a, *right = b;

	if (left->joins_switches != right->joins_switches)
		return right->joins_switches - left->joins_switches;
	return (left->load.routes < right->load.routes) - (left->load.routes > right->load.routes);
}

static void describe(const void *figures, const struct port *port, json_t *row)
{
	const struct port_load *load = &((const struct figures *)figures)->load;

	json_object_set_new(row, "gbps", gbps_json(port->mbps));
	json_object_set_new(row, "routes", json_integer(load->routes));
	json_object_set_new(row, "destinations", json_integer(load->destinations));
}

static void free_load(void *load)
{
	route_load_free(load);
}

void command_routes(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	static const struct link_figures figures = {
		sizeof(struct figures), count_more, measure, compare, describe, free_load
	};
	struct link_selection selection;

	if (link_selection_read(daemon, client, request, &selection))
		cursor_answer(daemon, link_ranking_new(&figures, route_load_new(), &selection),
			      client);
}
