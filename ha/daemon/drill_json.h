/* A drill's report as `twinsmctl drill --json` prints it. Each function returns a new reference. */
#pragma once

#include "ha/daemon/daemon.h"
#include "ha/drill/report.h"

#include <jansson.h>

/* Of a drill that has yet to begin. Only this one has the id and the time. */
json_t *drill_json_requested(struct drill_request request, uint64_t id);
json_t *drill_json(const struct daemon *daemon, const struct drill_report *report);
/* The last that was heard of a drill, marked as failed. */
json_t *drill_json_abandoned(const json_t *report, const char *reason);
