#pragma once

#include "ha/daemon/daemon.h"

#include <jansson.h>

/* What `twinsmctl status --json` prints. Members are only ever added: scripts read them. */
json_t *status_report(const struct daemon *daemon);
/* The part of it that a standby cannot know by itself. */
json_t *master_report(const struct daemon *daemon);
