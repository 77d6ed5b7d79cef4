#include "sm/plan/port_order.h"

/* Enough to keep the window full, and few enough to stay in the cache. */
enum {
	SWITCHES_AT_ONCE = 64
};

static void list_port(GArray *ports, const struct port *port)
{
	struct port_id id = port_id_of(port);

	g_array_append_val(ports, id);
}

/* Port by port across the switches, so that neighbours in the list are on different nodes. */
static void list_across(const GPtrArray *switches, const struct port *own, GArray *ports)
{
	unsigned last = 0;

	for (unsigned number = 0; number <= last; number++)
		EACH_ITEM(const struct node, node, switches) {
			last = MAX(last, node->record.info.port_count);
			if (number > node->record.info.port_count)
				continue;

			const struct port *port = &node->ports[number];

			list_port(ports, port);
			if (port->far && !far_switch(port) && port->far != own)
				list_port(ports, port->far);
		}
}

void list_ports_in_sweep_order(const struct state *state, const struct port *own, GArray *ports)
{
	g_autoptr(GPtrArray) switches = g_ptr_array_new();

	g_array_set_size(ports, 0);
	list_port(ports, own);
	if (own->far && !far_switch(own))
		list_port(ports, own->far);
	EACH_SWITCH(node, state) {
		g_ptr_array_add(switches, (void *)node);
		if (switches->len == SWITCHES_AT_ONCE) {
			list_across(switches, own, ports);
			g_ptr_array_set_size(switches, 0);
		}
	}
	list_across(switches, own, ports);
}
