/* Whoever has given a command: twinsmctl, the other twin, or another part of the daemon. */
#pragma once

#include "sm/base/util.h"

#include <jansson.h>

/* Embedded in what knows where the answer goes. */
struct control_client {
	/* Takes the value, which is JSON text on one line: the result, or a string that says why
	 * not. */
	void (*answer)(struct control_client *client, bool is_refusal, GString *value);
};

/* Each client gets one of these three, once. This one takes the result. */
void control_reply(struct control_client *client, json_t *result);
/* The same, for a result that is JSON text on one line already. */
void control_reply_text(struct control_client *client, GString *result);
void control_refuse(struct control_client *client, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Its answer is a call with the result or else the refusal, both borrowed. That frees it. */
struct control_client *control_client_new(void (*answered)(void *context, const json_t *result,
							   const char *refusal),
					  void *context);
