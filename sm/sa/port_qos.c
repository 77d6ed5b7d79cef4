#include "sm/sa/port_qos.h"

enum qos_port_type port_qos_type(const struct port *port)
{
	if (node_is_switch(port->node))
		return port->number ? QOS_SWITCH_EXTERNAL : QOS_SWITCH_PORT0;
	return port->node->fact.info.type == NODE_ROUTER ? QOS_ROUTER : QOS_HOST;
}

struct qos_options port_qos_tables(const struct config *config, const struct port *port)
{
	static const uint8_t data_vls[16] = { [1] = 1, [2] = 2, [3] = 4, [4] = 8, [5] = 15 };

	return qos_port_tables(config, port_qos_type(port),
			       data_vls[port->info.operational_vls & 15]);
}
