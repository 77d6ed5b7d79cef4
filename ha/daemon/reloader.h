/*
 * Reads the configuration again, on a worker, and puts it in force on both twins or on neither.
 * The twin that was asked checks its own files, then has the other read its own. Each takes its own
 * options. The master then makes a version of the shared ones, as the twin that was asked has them.
 */
#pragma once

#include "ha/daemon/control_socket.h"
#include "ha/daemon/peer_rpc.h"

/* Logs the warnings about the configuration that the daemon starts with. */
struct reloader *reloader_new(struct daemon *daemon);
/* Free it once the loop has run out. */
void reloader_close(struct reloader *reloader);
void reloader_free(struct reloader *reloader);

/*
 * The client is told the outcome. Without one, as for SIGHUP, shared options apply only if they
 * have been edited since the last reading. During a drill the reload waits.
 */
void reloader_start(struct reloader *reloader, struct control_client *client, bool force);
/* Why a reload would refuse these files, to be freed; or NULL. */
MUST_CHECK char *reloader_refusal(const struct daemon *daemon, const struct config *wanted,
				  bool force);

peer_rpc_handler reloader_on_request, reloader_on_result;
