/* The QoS options as they apply to a port of the subnet. */
#pragma once

#include "sm/config/config.h"
#include "sm/model/state.h"

enum qos_port_type port_qos_type(const struct port *port);
/* The VL tables that the configuration gives this port. */
struct qos_options port_qos_tables(const struct config *config, const struct port *port);
