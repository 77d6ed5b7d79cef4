/* The traffic counters of every port in Prometheus's text format, which can run to many megabytes.
 */
#pragma once

#include "ha/daemon/listings/cursor.h"

struct cursor *port_metrics_new(void);
