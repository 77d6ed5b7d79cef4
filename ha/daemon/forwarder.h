/* Passes a command from the standby to the master, and its answer back. */
#pragma once

#include "ha/daemon/control_client.h"
#include "ha/daemon/peer_rpc.h"

/* Of a request and of an answer, as JSON. Each travels as one frame. */
#define FORWARD_MAX_BYTES (3U << 20)

struct forwarder *forwarder_new(struct daemon *daemon);
/* Refuses those who still wait. Commands of the other twin's may still be answered after it. */
void forwarder_free(struct forwarder *forwarder);

/* The client is refused if the other twin is not master, or is lost before it has answered. */
void forwarder_send(struct forwarder *forwarder, struct control_client *client,
		    const json_t *request);
/* The stream has ended, and with it whatever was on its way. */
void forwarder_lose_stream(struct forwarder *forwarder);

peer_rpc_handler forwarder_on_request, forwarder_on_answer;
