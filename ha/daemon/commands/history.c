#include "ha/daemon/history/history.h"

#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "sm/model/baseline.h"

static void answer(void *client, G_GNUC_UNUSED const json_t *result, GString *rows,
		   const char *failure)
{
	if (failure)
		control_refuse(client, "%s", failure);
	else
		control_reply_text(client, rows);
}

/* The node may be absent, and then only the baseline knows it. */
static json_t *name_json(const struct daemon *daemon, uint64_t guid)
{
	const struct state *state = twin_state(daemon->twin);
	const struct port *port = state_port_by_guid(state, guid);
	const struct node *node = port ? port->node : state_node(state, guid);
	const struct baseline_node_record *known = baseline_node(state, guid);

	if (node)
		return json_string(node_name(daemon->config, node).text);
	return known ? json_string(described_name(daemon->config, guid, known->description).text)
		     : guid_json(guid);
}

/* Lines name a node in words, and some by a GUID too. */
static json_t *names_of(const struct daemon *daemon, const char *node)
{
	uint64_t guid;

	if (parse_typed_guid(node, &guid))
		return json_pack("[o, o]", guid_json(guid), name_json(daemon, guid));
	return json_pack("[s]", node);
}

static json_t *heads_of(const struct daemon *daemon)
{
	struct twin_status status = daemon_status(daemon);
	const uint64_t guids[] = { status.self.guid, status.peer.guid };
	json_t *heads = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(guids); i++) {
		json_auto_t *guid = guid_json(guids[i]);

		if (guids[i])
			json_object_set_new(heads, json_string_value(guid),
					    name_json(daemon, guids[i]));
	}
	return heads;
}

void command_history(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	const char *node = member_text(request, "node");
	json_int_t until_us = json_object_get(request, "until_us")
				      ? member_number(request, "until_us")
				      : HISTORY_LAST_US;

	history_ask(daemon->history, HISTORY_ROWS,
		    json_pack("{s:I, s:I, s:I, s:o*, s:o}", "since_us",
			      member_number(request, "since_us"), "until_us", until_us, "last",
			      member_number(request, "last"), "names",
			      node ? names_of(daemon, node) : NULL, "heads", heads_of(daemon)),
		    answer, client);
}
