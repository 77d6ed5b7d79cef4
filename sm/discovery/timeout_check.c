/* Looking for the dead link behind a lost SMP, without asking about any port too often. */
#include "sm/discovery/discovery_private.h"
#include "sm/model/port_id.h"

#define CHECK_INTERVAL_US US_PER_S

/* Once in each interval. */
static bool is_due_for_check(struct discovery *discovery, const struct port *port)
{
	struct port_id id = port_id_of(port);

	if (g_tree_lookup(discovery->checked, &id))
		return false;
	port_set_add(discovery->checked, id);
	timer_start_within(&discovery->check_again, CHECK_INTERVAL_US);
	return true;
}

static void check_link(struct discovery *discovery, const struct port *port)
{
	if (is_due_for_check(discovery, port))
		discovery_get_port_info(discovery, port);
}

void discovery_check_neighbours(struct discovery *discovery, const struct node *node)
{
	if (is_due_for_check(discovery, node->ports))
		EACH_PORT(port, node)
			if (far_switch(port))
				check_link(discovery, port->far);
}

void discovery_check_timeout(struct discovery *discovery, struct smp_target target,
			     const struct dr_path *path)
{
	const struct port *port = state_port_by_id(subnet_state(discovery->subnet), target.port);

	if (!port)
		return;
	discovery_check_path(discovery, path, check_link);

	const struct node *last = nearest_switch(port);

	if (last && !target.beyond)
		discovery_check_neighbours(discovery, last);
}
