/* The report of the last drill that passed or failed, which outlives the daemon in state_dir. */
#pragma once

#include "sm/base/runtime.h"

#include <jansson.h>

/* NULL if there is none, or none that can be used. */
json_t *drill_file_load(struct runtime *runtime, const char *state_dir);
/* On a worker. The report is borrowed. */
void drill_file_save(struct runtime *runtime, const char *state_dir, json_t *report);
