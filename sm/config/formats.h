/* The policy files, as the option table sees them. */
#pragma once

#include "sm/config/options.h"

extern const struct file_format partitions_format;

void partitions_free(struct partitions *partitions);
