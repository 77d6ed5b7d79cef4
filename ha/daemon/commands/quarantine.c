#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/request.h"
#include "sm/health/health.h"
#include "sm/model/names.h"

void command_quarantine_clear(struct daemon *daemon, struct control_client *client,
			      const json_t *request)
{
	struct health *health = daemon_health(daemon);
	const struct port *port = NULL;

	if (!request_port(daemon, client, request, "port", &port))
		return;
	if (!port)
		control_reply(client, json_pack("{s:i}", "cleared", health_release_all(health)));
	else if (!port->number)
		control_refuse(client, "say which port of the switch, as SWITCH:PORT");
	else if (health_release(health, port->node->record.guid, port->number))
		control_reply(client, json_pack("{s:i}", "cleared", 1));
	else
		control_refuse(client, "%s is not in quarantine",
			       port_name(daemon->config, port).text);
}
