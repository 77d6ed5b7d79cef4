/* The status, the alarms and the counters in Prometheus's text format. */
#pragma once

#include "sm/base/runtime.h"

#include <jansson.h>

GString *metrics_text(const struct runtime *runtime, const json_t *status);
