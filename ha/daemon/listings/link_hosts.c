/* The hosts whose routes cross one link, in each direction: those that send, then those sent to. */
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/request.h"
#include "ha/daemon/json_values.h"
#include "ha/daemon/listings/cursor.h"
#include "sm/model/names.h"
#include "sm/model/route_load.h"

struct link_hosts {
	struct cursor cursor;
	struct route_load *load;
	bool is_counted;
	struct port_id ends[2];
	unsigned end, lid;
	bool lists_destinations;
};

static void list_host(const struct link_hosts *hosts, const struct daemon *daemon, GString *text)
{
	const struct state *state = twin_state(daemon->twin);
	const struct endport *host = state_endport_by_lid(state, hosts->lid);
	const struct port *port = host ? state_port_by_id(state, hosts->ends[hosts->end]) : NULL;
	unsigned routes = 0;

	if (!port || !port->far)
		return;
	if (hosts->lists_destinations)
		routes = route_load_to(hosts->load, port, hosts->lid);
	else if (hosts->lid == state_lid_of(state, host))
		routes = route_load_from(hosts->load, port, host->port);
	if (!routes)
		return;

	json_t *row = direction_json(daemon->config, port);

	json_object_update_new(row, json_pack("{s:s, s:s, s:o, s:i, s:i}", "role",
					      hosts->lists_destinations ? "destination" : "source",
					      "host", port_name(daemon->config, host->port).text,
					      "guid", guid_json(host->record.guid), "lid",
					      hosts->lid, "routes", routes));
	json_append_row(text, row);
}

static bool next(struct cursor *cursor, const struct daemon *daemon, GString *text)
{
	struct link_hosts *hosts = (struct link_hosts *)cursor;

	if (!hosts->is_counted) {
		hosts->is_counted = !route_load_step(hosts->load, twin_state(daemon->twin));
	} else if (lid_is_unicast(++hosts->lid)) {
		list_host(hosts, daemon, text);
	} else {
		hosts->lid = 0;
		hosts->end += hosts->lists_destinations;
		hosts->lists_destinations = !hosts->lists_destinations;
	}
	return hosts->end < G_N_ELEMENTS(hosts->ends);
}

static void free_hosts(struct cursor *cursor)
{
	route_load_free(((struct link_hosts *)cursor)->load);
	g_free(cursor);
}

void command_link_hosts(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	const struct port *port = NULL;

	if (!request_port(daemon, client, request, "node", &port))
		return;
	if (!port || !port->number) {
		control_refuse(client, "name one link, as SWITCH:PORT or by its host");
		return;
	}
	if (!port->far) {
		control_refuse(client, "%s has no link", port_name(daemon->config, port).text);
		return;
	}

	struct link_hosts *hosts = g_new(struct link_hosts, 1);

	*hosts = (struct link_hosts){ .cursor = { next, free_hosts },
				      .load = route_load_new(),
				      .ends = { port_id_of(port), port_id_of(port->far) } };
	route_load_watch(hosts->load, hosts->ends[0]);
	route_load_watch(hosts->load, hosts->ends[1]);
	cursor_answer(daemon, &hosts->cursor, client);
}
