/* What `twinsm --check-config` prints. */
#pragma once

#include "sm/config/config.h"

/* Prints a verdict on every option and file, and returns the exit status. */
int check_config(const struct config *config, bool as_json);
/* Prints warnings and worse to standard error. */
void check_config_print_problems(const struct config *config);
