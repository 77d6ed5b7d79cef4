#include "ha/daemon/commands/commands.h"
#include "ha/daemon/commands/port_lookup.h"
#include "ha/daemon/json_members.h"
#include "sm/sm.h"
#include "sm/sweep/retrainer.h"

static json_t *texts_json(const GPtrArray *texts)
{
	json_t *array = json_array();

	EACH_ITEM(const char, text, texts)
		json_array_append_new(array, json_string(text));
	return array;
}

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

	if (json_object_get(request, "port")) {
		g_autofree char *error = NULL;
		const struct port *port = port_lookup(daemon->config, twin_state(daemon->twin),
						      member_text_or(request, "port", ""), &error);

		if (!port) {
			control_refuse(client, "%s", error);
			return;
		}
		scope.only = port_id_of(port);
	}
	retrainer_next(sm_retrainer(twin_sm(daemon->twin)), scope, answer, client);
}
