/* One line of opensm.conf, and the slips that would be misread or would put a key in the log. */
#pragma once

#include "sm/config/source.h"

/*
 * Returns the value, which lies in `line`, or NULL once a finding is added. Either way the caller
 * frees `name`, which is in lower case.
 */
char *option_line_value(const struct source *source, char *line, char **name);
