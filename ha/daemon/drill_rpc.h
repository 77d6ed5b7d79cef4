/* Takes a drill command on either head, has the master run it, and keeps the result on both. */
#pragma once

#include "ha/daemon/commands/commands.h"
#include "ha/daemon/peer_rpc.h"

struct drill_rpc *drill_rpc_new(struct daemon *daemon);
/* Free the twin first. */
void drill_rpc_free(struct drill_rpc *rpc);

command_function command_drill, command_drill_report;
peer_rpc_handler drill_rpc_on_request, drill_rpc_on_progress, drill_rpc_on_page_request,
	drill_rpc_on_page;

/* On either head. */
bool drill_rpc_is_busy(const struct drill_rpc *rpc);
/* The report of the last drill that passed or failed, borrowed, or NULL. */
json_t *drill_rpc_last_result(const struct drill_rpc *rpc);
