#include "sm/sweep/cut_off.h"

#include "sm/model/port_id.h"
#include "sm/model/registry.h"

struct cut_off {
	struct subnet *subnet;
	struct discovery *discovery;
	/* Since the last review. A sweep that was under way may have brought them up again. */
	GTree *fallen;
	bool has_reviewed; /* the old master may have seen a fall, and died before its review */
};

struct cut_off *cut_off_new(struct subnet *subnet, struct discovery *discovery)
{
	struct cut_off *cut_off = g_new(struct cut_off, 1);

	*cut_off = (struct cut_off){ subnet, discovery, port_set_new(), false };
	return cut_off;
}

void cut_off_free(struct cut_off *cut_off)
{
	g_tree_unref(cut_off->fallen);
	g_free(cut_off);
}

void cut_off_note_fall(struct cut_off *cut_off, const struct port *port)
{
	if (!node_is_switch(port->node) || !far_switch(port))
		return;
	port_set_add(cut_off->fallen, port_id_of(port));
	port_set_add(cut_off->fallen, port_id_of(port->far));
}

static bool has_held(const struct cut_off *cut_off, const struct port *port)
{
	struct port_id id = port_id_of(port);

	return port->info.state == PORT_ACTIVE && port->far->info.state == PORT_ACTIVE &&
	       !g_tree_lookup(cut_off->fallen, &id);
}

/* The switches that links which have held join to this one. */
static GHashTable *find_mainland(const struct cut_off *cut_off, const struct node *node)
{
	GHashTable *mainland = g_hash_table_new(NULL, NULL);
	GQueue frontier = G_QUEUE_INIT;

	g_hash_table_add(mainland, (void *)node);
	for (; node; node = g_queue_pop_head(&frontier))
		EACH_PORT(port, node) {
			void *next = (void *)far_switch(port);

			if (!next || g_hash_table_contains(mainland, next) ||
			    !has_held(cut_off, port))
				continue;
			g_hash_table_add(mainland, next);
			g_queue_push_tail(&frontier, next);
		}
	return mainland;
}

static void owe_hosts_of(const struct cut_off *cut_off, const struct node *node)
{
	EACH_PORT(port, node) {
		const struct endport *host = port->far ? port->far->endport : NULL;

		if (!host || !host->record.in_service)
			continue;
		registry_owe_reregister(subnet_state(cut_off->subnet), host);
		discovery_add_to_delta(cut_off->discovery, port->far);
	}
}

void cut_off_review(struct cut_off *cut_off)
{
	const struct state *state = subnet_state(cut_off->subnet);
	const struct port *own = subnet_own_port(cut_off->subnet);
	const struct node *home = own ? nearest_switch(own) : NULL;

	if (!home || (cut_off->has_reviewed && !g_tree_nnodes(cut_off->fallen)))
		return;
	if (state->subnet.standby_guid) {
		g_autoptr(GHashTable) mainland = find_mainland(cut_off, home);

		EACH_SWITCH(node, state)
			if (!g_hash_table_contains(mainland, node))
				owe_hosts_of(cut_off, node);
	}
	g_tree_remove_all(cut_off->fallen);
	cut_off->has_reviewed = true;
}
