#pragma once

#include "ha/daemon/daemon.h"

#include <jansson.h>

/* What `twinsmctl status --json` prints. Members are only ever added: scripts read them. */
json_t *status_report(const struct daemon *daemon);
