/*
 * Reads the configuration again, on a worker, and puts it in force on both twins or on neither.
 * The twin that was asked checks its own files, then has the other reload, and follows if it has.
 */
#pragma once

#include "ha/daemon/control_socket.h"
#include "ha/daemon/peer_rpc.h"

/* Logs the warnings about the configuration that the daemon starts with. */
struct reloader *reloader_new(struct daemon *daemon);
/* Free it once the loop has run out. */
void reloader_close(struct reloader *reloader);
void reloader_free(struct reloader *reloader);

/* The client, if there is one, is told the outcome. During a drill the reload waits. */
void reloader_start(struct reloader *reloader, struct control_client *client);

peer_rpc_handler reloader_on_request, reloader_on_result;
