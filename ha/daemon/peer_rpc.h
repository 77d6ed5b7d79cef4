/* JSON messages between the two daemons, for commands that concern both heads. One may be lost. */
#pragma once

#include "ha/daemon/daemon.h"

#include <jansson.h>

/* The message is borrowed, and may lack any member. */
typedef void peer_rpc_handler(struct daemon *daemon, const json_t *message);

/* Takes the message. */
void peer_rpc_send(struct daemon *daemon, const char *topic, json_t *message);
/* The same, for a message that is JSON text already. It is borrowed. */
void peer_rpc_send_text(struct daemon *daemon, const char *topic, const char *message);
/* The context is the daemon. A topic of a later release is skipped. */
void peer_rpc_receive(void *context, const uint8_t *bytes, size_t size);
