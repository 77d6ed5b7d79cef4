/* Nodes, their ports and the links between them. */
#include "sm/mad/rates.h"
#include "sm/model/kinds.h"

#include <string.h>

#define VENDOR_MELLANOX 0x0002c9
#define DEVICE_AGGREGATION_NODE 0xcf09

const struct node *state_node(const struct state *state, uint64_t guid)
{
	return g_hash_table_lookup(state->nodes_by_guid, &guid);
}

static struct port *find_port(const struct state *state, uint64_t node_guid, unsigned number)
{
	struct node *node = g_hash_table_lookup(state->nodes_by_guid, &node_guid);

	return node && number <= node->record.info.port_count ? &node->ports[number] : NULL;
}

const struct port *state_port(const struct state *state, uint64_t node_guid, unsigned number)
{
	return find_port(state, node_guid, number);
}

const struct port *state_port_by_guid(const struct state *state, uint64_t guid)
{
	return g_hash_table_lookup(state->ports_by_guid, &guid);
}

const struct node *node_from(GTree *nodes, uint64_t *owner)
{
	const struct node *node = guid_tree_ceiling(nodes, *owner);

	if (node)
		*owner = node->record.guid;
	return node;
}

bool node_is_aggregation_node(const struct node *node)
{
	static const char name[] = "Aggregation Node";
	const struct node_record *record = &node->record;

	if (record->info.type != NODE_CA || record->info.port_count != 1)
		return false;
	if (record->info.vendor_id == VENDOR_MELLANOX &&
	    record->info.device_id == DEVICE_AGGREGATION_NODE)
		return true;

	/* Any host can choose its NodeDescription, so that counts only on a switch's last port. */
	const struct port *far = node->ports[1].far;

	return far && far->number == far->node->record.info.port_count &&
	       memmem(record->description, sizeof record->description, name, strlen(name));
}

int state_count_hosts(const struct state *state)
{
	int hosts = 0;

	EACH_NODE(node, state)
		hosts += node_is_host(node);
	return hosts;
}

bool node_takes_sets(const struct node *node)
{
	if (node_is_switch(node))
		return agent_takes_sets(node->ports->agent);
	EACH_PORT(port, node)
		if (!agent_takes_sets(port->agent))
			return false;
	return true;
}

const char *agent_state_name(enum agent_state agent)
{
	static const char *const names[] = { [AGENT_ANSWERING] = "answering",
					     [AGENT_SLOW] = "slow",
					     [AGENT_SUSPECT] = "suspect",
					     [AGENT_MUTE] = "mute",
					     [AGENT_REFUSING] = "refusing" };

	return names[agent];
}

static int compare_ports(const void *a, const void *b)
{
	const struct port *left = a, *right = b;

	if (left->node == right->node)
		return left->number - right->number;
	return left->node->record.guid < right->node->record.guid ? -1 : 1;
}

GTree *sick_port_tree_new(void)
{
	return g_tree_new(compare_ports);
}

static void set_agent(struct state *state, struct port *port, enum agent_state agent)
{
	if (agent != AGENT_ANSWERING)
		g_tree_insert(state->sick_ports, port, port);
	else if (port->agent != AGENT_ANSWERING)
		g_tree_remove(state->sick_ports, port);
	port->agent = agent;
}

static void note_link_change(struct state *state, const struct port *port)
{
	if (node_is_switch(port->node) && far_switch(port))
		state->switch_links_serial = state->serial + 1;
}

static bool unlink_port(struct state *state, struct port *port)
{
	if (!port->far)
		return false;
	note_link_change(state, port);
	uncount_link_rate(state, port);
	port->far->far = NULL;
	port->far = NULL;
	return true;
}

static void clear_port_guid(struct state *state, struct port *port)
{
	if (!port->guid)
		return;
	g_hash_table_remove(state->ports_by_guid, &port->guid);
	if (port->endport)
		port->endport->port = NULL;
	index_spare_slot(state, port->endport);
	port->endport = NULL;
	port->guid = 0;
}

/* A GUID names one port: any other that had it loses it. */
static void set_port_guid(struct state *state, struct port *port, uint64_t guid)
{
	struct port *earlier = g_hash_table_lookup(state->ports_by_guid, &guid);

	clear_port_guid(state, port);
	if (!guid)
		return;
	if (earlier)
		clear_port_guid(state, earlier);
	port->guid = guid;
	g_hash_table_insert(state->ports_by_guid, &port->guid, port);
	port->endport = g_hash_table_lookup(state->endports_by_guid, &guid);
	if (port->endport)
		port->endport->port = port;
	index_spare_slot(state, port->endport);
}

void node_free(void *node)
{
	tables_free(((struct node *)node)->tables);
	g_free(node);
}

static unsigned take_slot(struct state *state)
{
	GArray *free_slots = state->free_node_slots;

	if (!free_slots->len)
		return state->node_slots->len;

	unsigned slot = g_array_index(free_slots, unsigned, free_slots->len - 1);

	g_array_set_size(free_slots, free_slots->len - 1);
	return slot;
}

static void add_node(struct state *state, const struct node_record *record)
{
	unsigned ports = record->info.port_count + 1;
	struct node *node = g_malloc0(sizeof *node + ports * sizeof *node->ports);

	memcpy(&node->record, record, sizeof *record);
	node->slot = take_slot(state);
	for (unsigned number = 0; number < ports; number++) {
		node->ports[number].node = node;
		node->ports[number].number = number;
		node->ports[number].quarantine = state_quarantine(state, record->guid, number);
	}
	mark_drained_ports(state, node);
	sparse_set(state->node_slots, node->slot, node);
	g_tree_insert(state->nodes, &node->record.guid, node);
	g_hash_table_insert(state->nodes_by_guid, &node->record.guid, node);
	if (node_is_switch(node))
		g_tree_insert(state->switches, &node->record.guid, node);
}

static void remove_node(struct state *state, struct node *node)
{
	uint64_t guid = node->record.guid;

	for (unsigned number = 0; number <= node->record.info.port_count; number++) {
		unlink_port(state, &node->ports[number]);
		clear_port_guid(state, &node->ports[number]);
		set_agent(state, &node->ports[number], AGENT_ANSWERING);
	}
	sparse_set(state->node_slots, node->slot, NULL);
	g_array_append_val(state->free_node_slots, node->slot);
	g_hash_table_remove(state->nodes_by_guid, &guid);
	g_tree_remove(state->switches, &guid);
	g_tree_remove(state->nodes, &guid);
}

int node_apply(struct state *state, const struct change *change)
{
	const struct node_record *record = &change->node;
	struct node *node = g_hash_table_lookup(state->nodes_by_guid, &record->guid);

	if (change->removed) {
		if (node)
			remove_node(state, node);
		return node != NULL;
	}
	if (!record->guid || record->info.port_count == LFT_NO_ROUTE)
		return -EINVAL;
	if (!node) {
		add_node(state, record);
		return 1;
	}
	if (record->info.type != node->record.info.type ||
	    record->info.port_count != node->record.info.port_count)
		return -EINVAL;

	/* A switch's record changes often, and only its model matters to its links. */
	bool affects_ports = !node_is_switch(node) ||
			     record->info.vendor_id != node->record.info.vendor_id ||
			     record->info.device_id != node->record.info.device_id;

	if (!update(&node->record, record, sizeof *record))
		return 0;
	for (unsigned number = 1; affects_ports && number <= record->info.port_count; number++) {
		index_spare_slot(state, node->ports[number].endport);
		recount_link_rate(state, &node->ports[number]);
	}
	return 1;
}

bool node_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct node *node = node_from(state->nodes, owner);

	if (node)
		EMIT(sink, NODE, .node = node->record);
	return node;
}

static void work_out_limits(struct state *state, struct port *port, bool has_retrained)
{
	const struct port_info *info = &port->info;
	uint32_t mbps_before = port->mbps;

	port->mbps = link_mbps(info, &management_port(port)->info);
	port->mtu = info->state ? CLAMP(info->mtu_cap, MTU_256, MTU_4096) : 0;
	/* A switch's port 0 has no neighbour. */
	if (port->number && info->neighbor_mtu)
		port->mtu = MIN(port->mtu, info->neighbor_mtu);
	if (has_retrained || port->mbps != mbps_before)
		recount_link_rate(state, port);
}

/* Most readings differ only in what we have set, and to count a link again reads its far end. */
static bool has_trained_alike(const struct port_info *one, const struct port_info *other)
{
	struct link_modes modes[] = { port_modes(one, one), port_modes(other, other) };

	return (one->state >= PORT_INIT) == (other->state >= PORT_INIT) &&
	       one->width_active == other->width_active &&
	       !memcmp(&modes[0], &modes[1], sizeof *modes);
}

int port_apply(struct state *state, const struct change *change)
{
	static const struct port_record unseen;
	const struct port_record *record = change->removed ? &unseen : &change->port;
	struct port *port = find_port(state, change->port.node_guid, change->port.number);

	if (!port)
		return -ENOENT;
	if ((record->guid && port_is_external(port)) || record->agent > AGENT_REFUSING)
		return -EINVAL;

	bool renamed = port->guid != record->guid;
	bool is_rejudged = port->agent != record->agent;
	bool has_retrained = !has_trained_alike(&port->info, &record->info);

	if (renamed)
		set_port_guid(state, port, record->guid);
	set_agent(state, port, record->agent);
	if (!update(&port->info, &record->info, sizeof port->info))
		return renamed || is_rejudged;
	work_out_limits(state, port, has_retrained);
	/* Port 0 says which speed fields the others use. */
	for (unsigned number = 1; !port->number && number <= port->node->record.info.port_count;
	     number++)
		work_out_limits(state, &port->node->ports[number], false);
	return 1;
}

bool port_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct node *node = node_from(state->nodes, owner);

	for (unsigned number = 0; node && number <= node->record.info.port_count; number++) {
		const struct port *port = &node->ports[number];

		if (port->guid || port->info.state || port->agent)
			EMIT(sink, PORT,
			     .port = { *owner, number, port->guid, port->info, port->agent });
	}
	return node;
}

int link_apply(struct state *state, const struct change *change)
{
	const struct link_record *record = &change->link;
	struct port *near = find_port(state, record->node_guid, record->number);
	struct port *far = find_port(state, record->far_guid, record->far_number);

	if (change->removed)
		return near && unlink_port(state, near);
	if (!near || !far)
		return -ENOENT;
	if (near == far || !near->number || !far->number)
		return -EINVAL;
	if (near->far == far)
		return 0;
	unlink_port(state, near);
	unlink_port(state, far);
	near->far = far;
	far->far = near;
	note_link_change(state, near);
	recount_link_rate(state, near);
	return 1;
}

bool link_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct node *node = node_from(state->nodes, owner);

	if (!node)
		return false;
	EACH_PORT(port, node)
		if (port->far)
			EMIT(sink, LINK,
			     .link = { *owner, port->number, port->far->node->record.guid,
				       port->far->number });
	return true;
}
