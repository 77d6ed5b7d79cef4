/* `twinsmctl reload --dry-run`: what this head's files would change, tried on a copy of the state.
 */
#pragma once

#include "ha/daemon/control_client.h"
#include "ha/daemon/daemon.h"

/* One at a time. It keeps itself in daemon->reload_plan meanwhile. */
void reload_plan_start(struct daemon *daemon, struct control_client *client, const json_t *request);
/* Refuses the client of one that is under way, if any. */
void reload_plan_cancel(struct daemon *daemon);
