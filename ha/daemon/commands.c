#include "ha/daemon/commands.h"

#include "ha/daemon/status_report.h"

static void run_status(struct daemon *daemon, struct control_client *client,
		       G_GNUC_UNUSED const json_t *request)
{
	control_reply(client, status_report(daemon));
}

static void finish_handover(void *client, const char *failure)
{
	if (failure)
		control_refuse(client, "%s", failure);
	else
		control_reply(client, json_object());
}

static void run_handover(struct daemon *daemon, struct control_client *client,
			 G_GNUC_UNUSED const json_t *request)
{
	twin_hand_over(daemon->twin, finish_handover, client);
}

static const struct {
	const char *name;
	void (*run)(struct daemon *daemon, struct control_client *client, const json_t *request);
} commands[] = {
	{ "status", run_status },
	{ "handover", run_handover },
};

void commands_run(void *context, struct control_client *client, const char *command,
		  const json_t *request)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (g_str_equal(commands[i].name, command)) {
			commands[i].run(context, client, request);
			return;
		}
	control_refuse(client, "twinsm " TWINSM_VERSION " has no command \"%s\"", command);
}
