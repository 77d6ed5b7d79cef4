/* What `twinsm --check-config` prints. */
#pragma once

#include "sm/config/config.h"

/*
 * Prints a verdict on every option and file, the gravest first, and returns the exit status. With
 * `is_strict`, a warning or a loss fails the check too.
 */
int check_config(const struct config *config, bool as_json, bool is_strict);
/* Prints warnings and worse to standard error. */
void check_config_print_problems(const struct config *config);
