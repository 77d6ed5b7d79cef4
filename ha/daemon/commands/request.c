#include "ha/daemon/commands/request.h"

#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/json_members.h"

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
		  const char *name, const struct port **port)
{
	g_autofree char *error = NULL;

	if (!json_object_get(request, name))
		return true;
	*port = port_lookup(daemon->config, twin_state(daemon->twin),
			    member_text_or(request, name, ""), &error);
	if (!*port)
		control_refuse(client, "%s", error);
	return *port;
}
