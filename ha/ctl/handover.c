#include "ha/ctl/ctl.h"

#include <stdlib.h>

/* The daemon answers when the last host has moved, and gives up by itself long before this. */
#define HANDOVER_TIMEOUT_S 120

int run_handover(const struct invocation *invocation)
{
	char *error = NULL;
	/* A hung daemon would carry the order out whenever it woke, so see first that it answers.
	 */
	json_auto_t *status =
		ctl_ask(invocation->socket_path, "status", CTL_ANSWER_TIMEOUT_S, &error);

	if (!status)
		return ctl_fail(error);

	json_auto_t *result =
		ctl_ask(invocation->socket_path, "handover", HANDOVER_TIMEOUT_S, &error);
	const json_t *self = json_object_get(status, "self");
	bool was_master = !g_strcmp0(member_text(self, "role"), "master");

	if (!result)
		return ctl_fail(error);
	printf("%s is master, and the hosts have moved.\n",
	       head_name(was_master ? json_object_get(status, "peer") : self));
	return EXIT_SUCCESS;
}
