/* Why one port can or cannot reach another, from the code that answers PathRecord queries. */
#include "sm/sa/path.h"
#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/json_values.h"
#include "sm/mad/rates.h"
#include "sm/model/all_partitions.h"
#include "sm/model/names.h"
#include "sm/sa/access.h"

/* An observer's partitions need not be those of the master that wrote the keys. */
static bool is_listed(const struct config *config, const struct state *state, uint16_t key)
{
	return config->observe_only ? key : partition_with_key(config, state, key) != NULL;
}

static json_t *end_json(const struct config *config, const struct state *state,
			const struct endport *endport, uint16_t lid)
{
	json_t *pkeys = json_array();

	EACH_ITEM(const struct pkey_record, record, endport->pkeys)
		for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++)
			if (is_listed(config, state, record->slots.keys[slot]))
				json_array_append_new(pkeys, hex_json(record->slots.keys[slot]));
	return json_pack("{s:s, s:o, s:i, s:o}", "name", port_name(config, endport->port).text,
			 "guid", guid_json(endport->record.guid), "lid", lid, "pkeys", pkeys);
}

static json_t *hops_json(const struct config *config, const struct route *route)
{
	json_t *hops = json_array();

	for (unsigned i = 0; i < route->links; i++) {
		const struct port *exit = route->exits[i];

		json_array_append_new(hops, json_pack("{s:s, s:s, s:o, s:o}", "from",
						      port_name(config, exit).text, "to",
						      port_name(config, exit->far).text, "gbps",
						      gbps_json(exit->mbps), "mtu",
						      mtu_json(MIN(exit->mtu, exit->far->mtu))));
	}
	return hops;
}

/* NULL for a route that carries data all the way. */
static char *explain_route(const struct config *config, enum route_outcome outcome,
			   const struct route *route, uint16_t lid)
{
	struct name last = node_name(config, route->last_node);

	switch (outcome) {
	case ROUTE_NO_ENTRY:
		return g_strdup_printf("%s has no route to LID %u", last.text, lid);
	case ROUTE_UNREAD:
		return g_strdup_printf("the table of %s has not been read yet", last.text);
	case ROUTE_NO_LINK:
		return g_strdup_printf("%s sends LID %u out of a port that is down", last.text,
				       lid);
	case ROUTE_WRONG_PORT:
		return g_strdup_printf("the route to LID %u ends at %s", lid, last.text);
	case ROUTE_LOOPS:
		return g_strdup_printf("the route to LID %u loops through %s", lid, last.text);
	case ROUTE_ARRIVES:
		break;
	}
	for (unsigned i = 0; i < route->links; i++) {
		const struct port *exit = route->exits[i];

		if (exit->info.state != PORT_ACTIVE || exit->far->info.state != PORT_ACTIVE)
			return g_strdup_printf("the link from %s to %s is not Active",
					       port_name(config, exit).text,
					       port_name(config, exit->far).text);
	}
	return NULL;
}

static char *explain_partitions(const struct config *config, const struct state *state,
				const struct path_query *question)
{
	EACH_PARTITION(partition, config, state)
		if (access_is_member(question->source, partition->pkey) &&
		    access_is_member(question->destination, partition->pkey))
			return g_strdup_printf("both are limited members of %s (0x%04x), and they "
					       "share no partition in which one is a full member",
					       partition->name, partition->pkey);
	/* An observer may know of a partition only from the ports. */
	return g_strdup(config->observe_only
				? "they share no partition in which one is a full member"
				: "they share no partition");
}

/* What keeps the two from talking, or NULL. */
static char *find_obstacle(const struct config *config, const struct state *state,
			   const struct path_query *question, enum path_outcome outcome,
			   const struct path *path)
{
	if (outcome == PATH_NO_PARTITION)
		return explain_partitions(config, state, question);

	char *there = explain_route(config, path->there, &path->route, question->dlid);

	if (there)
		return there;

	g_autofree char *back =
		explain_route(config, path->back, &path->return_route, question->slid);

	if (back)
		return g_strdup_printf("nothing comes back: %s", back);
	if (outcome == PATH_SL_DROPPED || (outcome == PATH_FOUND && !path->record.reversible))
		return g_strdup(
			"a port on the way maps their service level to VL 15, which drops it");
	return outcome == PATH_FOUND ? NULL : g_strdup("the QoS policy allows no path");
}

static json_t *record_json(const struct config *config, const struct state *state,
			   const struct sa_path_record *record)
{
	const struct partition *partition = partition_with_key(config, state, record->pkey);

	return json_pack("{s:o, s:s?, s:i, s:o, s:o}", "pkey", hex_json(record->pkey), "partition",
			 partition ? partition->name : NULL, "sl", record->sl, "mtu",
			 mtu_json(record->mtu), "gbps", gbps_json(rate_mbps(record->rate)));
}

static json_t *path_json(const struct daemon *daemon, const struct endport *source,
			 const struct endport *destination)
{
	const struct config *config = daemon->config;
	const struct state *state = twin_state(daemon->twin);
	const struct path_query question = { .source = source,
					     .destination = destination,
					     .slid = state_lid_of(state, source),
					     .dlid = state_lid_of(state, destination) };
	struct path path;
	enum path_outcome outcome = path_find(config, state, &question, &path);
	g_autofree char *obstacle = find_obstacle(config, state, &question, outcome, &path);

	return json_pack("{s:b, s:s?, s:o, s:o, s:o, s:o, s:o}", "reachable", !obstacle, "obstacle",
			 obstacle, "from", end_json(config, state, source, question.slid), "to",
			 end_json(config, state, destination, question.dlid), "path",
			 obstacle ? json_null() : record_json(config, state, &path.record), "route",
			 hops_json(config, &path.route), "return_route",
			 hops_json(config, &path.return_route));
}

static const struct endport *find_end(const struct daemon *daemon, const json_t *words,
				      char **error)
{
	const struct port *port =
		port_lookup(daemon->config, twin_state(daemon->twin),
			    json_is_string(words) ? json_string_value(words) : "", error);
	const struct endport *endport = port ? management_port(port)->endport : NULL;

	if (port && !(endport && endport->record.lid))
		*error = g_strdup_printf("%s has no LID yet", port_name(daemon->config, port).text);
	return *error ? NULL : endport;
}

void command_path(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	g_autofree char *error = NULL;
	const struct endport *source = find_end(daemon, json_object_get(request, "from"), &error);
	const struct endport *destination =
		source ? find_end(daemon, json_object_get(request, "to"), &error) : NULL;

	if (destination)
		control_reply(client, path_json(daemon, source, destination));
	else
		control_refuse(client, "%s", error);
}
