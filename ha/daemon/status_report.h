#pragma once

#include "ha/daemon/daemon.h"

#include <jansson.h>

/* What `twinsmctl status --json` prints. Members are only ever added: scripts read them. */
json_t *status_report(const struct daemon *daemon);
/* The part of it that only this twin knows. */
json_t *own_report(const struct daemon *daemon);
/* Those of both twins, and the master's about the fabric. */
json_t *standing_alarms(const struct daemon *daemon);
/* Borrowed, or NULL. */
json_t *alarm_among(const json_t *alarms, const char *name);
/* How far a replacement of the pair's key has come. Null for a single SM. */
json_t *pair_key_json(const struct daemon *daemon);
