#include "ha/split_detector.h"

struct split_detector {
	const struct subnet *subnet;
	struct authority *authority;
	/* Ports that have been down since the last check. A sweep may have activated them again. */
	GTree *down_ports;
	bool has_checked; /* the old master may have seen a link down, and died before its check */
};

struct split_detector *split_detector_new(const struct subnet *subnet, struct authority *authority)
{
	struct split_detector *detector = g_new(struct split_detector, 1);

	*detector = (struct split_detector){ subnet, authority, port_set_new(), false };
	return detector;
}

void split_detector_free(struct split_detector *detector)
{
	g_tree_unref(detector->down_ports);
	g_free(detector);
}

void split_detector_note_link_down(struct split_detector *detector, const struct port *port)
{
	if (!node_is_switch(port->node) || !far_switch(port))
		return;
	port_set_add(detector->down_ports, port_id_of(port));
	port_set_add(detector->down_ports, port_id_of(port->far));
}

static bool has_stayed_up(const struct split_detector *detector, const struct port *port)
{
	struct port_id id = port_id_of(port);

	return port->info.state == PORT_ACTIVE && port->far->info.state == PORT_ACTIVE &&
	       !g_tree_lookup(detector->down_ports, &id);
}

/* The switches that are joined to this one by links that have stayed Active. */
static GHashTable *find_component(const struct split_detector *detector, const struct node *node)
{
	GHashTable *component = g_hash_table_new(NULL, NULL);
	GQueue frontier = G_QUEUE_INIT;

	g_hash_table_add(component, (void *)node);
	for (; node; node = g_queue_pop_head(&frontier))
		EACH_PORT(port, node) {
			void *next = (void *)far_switch(port);

			if (!next || g_hash_table_contains(component, next) ||
			    !has_stayed_up(detector, port))
				continue;
			g_hash_table_add(component, next);
			g_queue_push_tail(&frontier, next);
		}
	return component;
}

/* Returns whether it has any in service. */
static bool report_hosts_of(const struct split_detector *detector, const struct node *node)
{
	bool has_hosts = false;

	EACH_PORT(port, node) {
		const struct endport *host = port->far ? port->far->endport : NULL;

		if (!host || !host->record.in_service)
			continue;
		authority_report(detector->authority, EVIDENCE_CUT_OFF, host);
		has_hosts = true;
	}
	return has_hosts;
}

bool split_detector_check(struct split_detector *detector)
{
	const struct state *state = subnet_state(detector->subnet);
	const struct port *own = subnet_own_port(detector->subnet);
	const struct node *attached = own ? nearest_switch(own) : NULL;
	bool was_split = false;

	if (!attached || (detector->has_checked && !g_tree_nnodes(detector->down_ports)))
		return false;
	if (state->subnet.standby_guid) {
		g_autoptr(GHashTable) component = find_component(detector, attached);

		EACH_SWITCH(node, state)
			if (!g_hash_table_contains(component, node))
				was_split |= report_hosts_of(detector, node);
	}
	tree_clear(detector->down_ports);
	detector->has_checked = true;
	return was_split;
}
