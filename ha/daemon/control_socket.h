/*
 * The socket that twinsmctl talks to. A client sends one line of JSON, {"command": NAME, ...}, and
 * gets one back, {"result": ...} or {"error": TEXT}. The daemon then hangs up.
 */
#pragma once

#include "ha/daemon/control_client.h"
#include "sm/base/runtime.h"

#include <uv.h>

enum {
	CONTROL_REQUEST_MAX = 4096,
	CONTROL_CLIENTS_MAX = 32,
	CONTROL_TIMEOUT_MS = 2000, /* for a client to ask, and again to take its answer */
};

struct control_handler {
	/* The request is borrowed. Answer the client once, now or later, even if it has left. */
	void (*handle)(void *context, struct control_client *client, const char *command,
		       const json_t *request);
	void *context;
};

struct control_socket *control_socket_new(uv_loop_t *loop, struct runtime *runtime,
					  struct control_handler handler);
/* Returns NULL, or what went wrong, to be freed. */
MUST_CHECK char *control_socket_listen(struct control_socket *control, const char *path);
/* No client may be answered after this. Free it once the loop has run out. */
void control_socket_close(struct control_socket *control);
void control_socket_free(struct control_socket *control);
