/* What the daemon does for twinsmctl. */
#pragma once

#include "ha/daemon/control_socket.h"

/* A control handler, whose context is the daemon. */
void commands_run(void *context, struct control_client *client, const char *command,
		  const json_t *request);
