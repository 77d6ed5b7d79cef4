#pragma once

#include "sm/config/qos_policy.h"
#include "sm/config/source.h"

/* One line of the section qos-ulps: "PROTOCOL[, CRITERION LIST] : SL". Reports a bad one. */
MUST_CHECK bool qos_ulps_parse(struct qos_policy *policy, const struct source *source, char *line);
