/* The option table as text. Free what these return. */
#pragma once

#include "sm/config/config.h"

/* A file that loads as this configuration. It holds the keys. */
char *config_print(const struct config *config);
/* docs/options.md */
char *config_print_reference(void);
