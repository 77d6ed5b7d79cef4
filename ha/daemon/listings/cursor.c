#include "ha/daemon/listings/cursor.h"

#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/listings/listing_queue.h"
#include "sm/model/names.h"

void cursor_free(struct cursor *cursor)
{
	g_free(cursor);
}

void cursor_add_row(GString *text, json_t *row)
{
	if (text->len > 1)
		g_string_append_c(text, ',');
	json_append_text(text, row);
	json_decref(row);
}

static void finish(void *client, GString *text)
{
	if (text)
		control_reply_text(client, g_string_append_c(text, ']'));
	else
		control_refuse(client, "twinsm is stopping");
}

void cursor_answer(struct daemon *daemon, struct cursor *cursor, struct control_client *client)
{
	listing_queue_add_cursor(daemon->listing_queue, cursor, g_string_new("["), finish, client);
}

bool parse_typed_number(const char *text, uint64_t *number)
{
	bool is_hex = !g_ascii_strncasecmp(text, "0x", 2);

	return g_ascii_string_to_unsigned(is_hex ? text + 2 : text, is_hex ? 16 : 10, 0, UINT64_MAX,
					  number, NULL);
}

bool request_number(struct control_client *client, const json_t *request, const char *name,
		    uint64_t *number)
{
	const char *text = member_text_or(request, name, "");

	if (!json_object_get(request, name) || parse_typed_number(text, number))
		return true;
	control_refuse(client, "%s must be a number, not \"%s\"", name, text);
	return false;
}

bool request_port(const struct daemon *daemon, struct control_client *client, const json_t *request,
		  const struct port **port)
{
	g_autofree char *error = NULL;

	if (!json_object_get(request, "node"))
		return true;
	*port = port_lookup(daemon->config, twin_state(daemon->twin),
			    member_text_or(request, "node", ""), &error);
	if (!*port)
		control_refuse(client, "%s", error);
	return *port;
}

json_t *registrant_json(const struct daemon *daemon, const struct endport *endport,
			uint64_t gid_guid)
{
	const struct config *config = daemon->config;

	return json_pack("{s:o, s:i, s:o, s:s}", "name",
			 endport->port ? json_string(port_name(config, endport->port).text)
				       : json_null(),
			 "lid", state_lid_of(twin_state(daemon->twin), endport), "guid",
			 guid_json(endport->record.guid), "gid",
			 gid_name((struct gid){ config->subnet_prefix, gid_guid }).text);
}
