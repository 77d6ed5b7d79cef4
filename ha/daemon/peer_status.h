/* Each twin tells the other what only it knows, so that either head can show the whole pair. */
#pragma once

#include "ha/daemon/peer_rpc.h"

struct peer_status *peer_status_new(struct daemon *daemon);
void peer_status_free(struct peer_status *peer_status);

/* The status may have changed. */
void peer_status_send_soon(struct peer_status *peer_status);
peer_rpc_handler peer_status_receive;
/* The other twin's own_report, borrowed, or NULL unless that twin is heard. */
const json_t *peer_status_latest(const struct peer_status *peer_status);
