#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/json_members.h"
#include "sm/model/drain_use.h"

#include <string.h>

struct pending {
	struct control_client *client;
	struct name name;
	bool is_drained, is_absent;
};

static bool is_called(const char *name, uint64_t guid, unsigned number, const char *words)
{
	g_autofree char *suffix = number ? g_strdup_printf(":%u", number) : g_strdup("");

	if (!g_str_has_suffix(words, suffix))
		return false;

	g_autofree char *head = g_strndup(words, strlen(words) - strlen(suffix));
	uint64_t given;

	if (parse_typed_guid(head, &given))
		return given == guid;
	return g_str_has_prefix(name, head) && (!name[strlen(head)] || name[strlen(head)] == ' ');
}

/* Among the drains, since their switches may be absent. Counts those that fit. */
static const struct drain_record *find_named(const struct daemon *daemon, const char *words,
					     unsigned *count)
{
	const struct drain_record *found = NULL;

	EACH_DRAIN(record, twin_state(daemon->twin))
	if (is_called(drain_switch_name(daemon->config, record).text, record->node_guid,
		      record->number, words)) {
		found = record;
		++*count;
	}
	return *count == 1 ? found : NULL;
}

static void answer(void *context, enum edit_outcome outcome, const char *why)
{
	g_autofree struct pending *pending = context;

	if (outcome)
		control_refuse(pending->client, "cannot %s %s: %s",
			       pending->is_drained ? "drain" : "undrain", pending->name.text, why);
	else
		control_reply(pending->client,
			      json_pack("{s:s, s:b, s:b}", "name", pending->name.text, "drained",
					pending->is_drained, "absent", pending->is_absent));
}

/*
 * A switch that is present has the first claim to a name, for a drain. For an undrain it may be the
 * replacement of the one that is meant.
 */
static void set_drained(struct daemon *daemon, struct control_client *client, const json_t *request,
			bool is_drained)
{
	const struct state *state = twin_state(daemon->twin);
	const char *words = member_text_or(request, "port", "");
	g_autofree char *error = NULL;
	const struct port *port = port_lookup(daemon->config, state, words, &error);
	const struct drain_record *record =
		port ? state_drain_at(state, port->node->record.guid, port->number) : NULL;
	unsigned count = 0;

	if (!record && (!is_drained || (!port && g_str_has_prefix(words, "0x"))))
		record = find_named(daemon, words, &count);
	if (count > 1) {
		control_refuse(client, "\"%s\" fits %u drains; give a GUID", words, count);
	} else if (!record && !port) {
		control_refuse(client, "%s", error);
	} else if (!record && !is_drained) {
		control_refuse(client, "%s has no drain of its own; see `twinsmctl drains`",
			       port_name(daemon->config, port).text);
	} else {
		struct pending *pending = g_new(struct pending, 1);
		struct port_id id = record ? (struct port_id){ record->node_guid, record->number }
					   : port_id_of(port);

		*pending = (struct pending){ client,
					     record ? drain_name(daemon->config, record)
						    : port_name(daemon->config, port),
					     is_drained,
					     record ? !drain_port(state, record)
						    : port->number && !port->far };
		twin_set_drained(daemon->twin, id, is_drained, answer, pending);
	}
}

void command_drain(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	set_drained(daemon, client, request, true);
}

void command_undrain(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	set_drained(daemon, client, request, false);
}
