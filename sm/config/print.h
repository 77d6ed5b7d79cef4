#pragma once

#include "sm/config/config.h"

/* A file that loads as this configuration, to be freed. It holds the keys. */
char *config_print(const struct config *config);
