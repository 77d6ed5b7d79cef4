/*
 * A dead switch shows only in its neighbours' ports, and those of a mute neighbour cannot be read.
 * That one link would keep the switch in the topology, with all that seems to lie beyond it.
 */
#include "sm/discovery/discovery_private.h"

/* Agents are judged in bursts, and one search serves them all. */
#define SEARCH_DELAY_US (250 * US_PER_MS)

static bool is_mute(const struct port *port)
{
	return management_port(port)->agent == AGENT_MUTE;
}

/* Silence alone is no proof: a rack with the wrong M_Key is silent, and carries traffic. */
static bool seems_dead(const struct node *node)
{
	bool has_lost_link = false;

	if (!node_is_switch(node) || !is_mute(node->ports))
		return false;
	EACH_PORT(port, node) {
		if (port->far && !is_mute(port->far))
			return false;
		has_lost_link |= !port->far && port->info.state > PORT_DOWN &&
				 port->agent == AGENT_ANSWERING;
	}
	return has_lost_link;
}

static bool any_seems_dead(const struct state *state)
{
	EACH_SICK_PORT(port, state)
		if (!port->number && seems_dead(port->node))
			return true;
	return false;
}

/* Marks by slot the switches that are reached without one that seems dead. */
static void spread(const struct node *first, bool *is_reached, GArray *ports_to_dead)
{
	GQueue queue = G_QUEUE_INIT;

	is_reached[first->slot] = true;
	for (const struct node *node = first; node; node = g_queue_pop_head(&queue))
		EACH_PORT(port, node) {
			const struct node *far = far_switch(port);
			struct port_id id = port_id_of(port);

			if (!far || is_reached[far->slot])
				continue;
			if (seems_dead(far)) {
				g_array_append_val(ports_to_dead, id);
			} else {
				is_reached[far->slot] = true;
				g_queue_push_tail(&queue, (void *)far);
			}
		}
}

/* An answer from beyond a switch shows that it still forwards. */
static bool any_answers_beyond(const struct subnet *subnet, const bool *is_reached)
{
	EACH_SWITCH(node, subnet_state(subnet)) {
		if (is_reached[node->slot] || !dr_routes_reach(subnet_routes(subnet), node->ports))
			continue;
		EACH_PORT(port, node)
			if (port->far && !is_mute(port->far))
				return true;
	}
	return false;
}

void dead_switches_remove(void *context)
{
	struct discovery *discovery = context;
	const struct state *state = subnet_state(discovery->subnet);
	const struct port *own = subnet_own_port(discovery->subnet);

	if (!own || !nearest_switch(own) || !discovery->has_own_link || !any_seems_dead(state))
		return;

	g_autofree bool *is_reached = g_new0(bool, state->node_slots->len);
	g_autoptr(GArray) ports_to_dead = g_array_new(FALSE, FALSE, sizeof(struct port_id));

	spread(nearest_switch(own), is_reached, ports_to_dead);
	if (any_answers_beyond(discovery->subnet, is_reached))
		return;
	for (unsigned i = 0; i < ports_to_dead->len; i++) {
		const struct port *port =
			state_port_by_id(state, g_array_index(ports_to_dead, struct port_id, i));

		discovery_add_to_delta(discovery, port);
		link_remove(discovery, port);
	}
}

void discovery_seek_dead_switches(struct discovery *discovery)
{
	if (tree_size(subnet_state(discovery->subnet)->sick_ports) &&
	    !subnet_seeks_sms_only(discovery->subnet))
		timer_start_within(&discovery->seek_dead, SEARCH_DELAY_US);
}
