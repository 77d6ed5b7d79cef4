#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/request.h"
#include "ha/daemon/json_members.h"
#include "ha/daemon/json_values.h"
#include "sm/sm.h"
#include "sm/sweep/retrainer.h"

static void answer(void *client, const struct retrain_result *result)
{
	if (result->failure)
		control_refuse(client, "%s", result->failure);
	else
		control_reply(client,
			      json_pack("{s:o, s:o, s:b}", "retrained", texts_json(result->links),
					"held", texts_json(result->held), "was_own",
					result->was_own));
}

/* One batch for each request, so that nothing more is taken down once the client has gone. */
void command_retrain(struct daemon *daemon, struct control_client *client, const json_t *request)
{
	struct retrain_scope scope = { .force = member_is_true(request, "force") };
	const struct port *port = NULL;

	if (!request_port(daemon, client, request, "port", &port))
		return;
	if (port)
		scope.only = port_id_of(port);
	retrainer_next(sm_retrainer(twin_sm(daemon->twin)), scope, answer, client);
}
