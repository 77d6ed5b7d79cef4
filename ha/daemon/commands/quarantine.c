#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/json_members.h"
#include "sm/health/health.h"
#include "sm/model/names.h"

void command_quarantine_clear(struct daemon *daemon, struct control_client *client,
			      const json_t *request)
{
	struct health *health = daemon_health(daemon);

	if (!json_object_get(request, "port")) {
		control_reply(client, json_pack("{s:i}", "cleared", health_release_all(health)));
		return;
	}

	g_autofree char *error = NULL;
	const struct port *port = port_lookup(daemon->config, twin_state(daemon->twin),
					      member_text_or(request, "port", ""), &error);

	if (!port)
		control_refuse(client, "%s", error);
	else if (!port->number)
		control_refuse(client, "say which port of the switch, as SWITCH:PORT");
	else if (health_release(health, port->node->record.guid, port->number))
		control_reply(client, json_pack("{s:i}", "cleared", 1));
	else
		control_refuse(client, "%s is not in quarantine",
			       port_name(daemon->config, port).text);
}
