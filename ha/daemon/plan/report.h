/* A plan as JSON, and as the summary that is made from that. */
#pragma once

#include "sm/survey/dry_run.h"

#include <jansson.h>

json_t *plan_json(const struct dry_run *run, unsigned unread);
/* Amends it after dry_run_repair. Takes the array of the names of what was unplugged. */
void plan_json_add_failure(json_t *report, const struct dry_run *run, json_t *unplugged);
/* About one screen, to be freed. */
char *plan_summary(const json_t *report);
