#include "sm/model/baseline.h"

#include "sm/model/kinds.h"

struct cable {
	struct baseline_link_record record;
	struct port_id ends[2]; /* the keys of links_by_end */
};

static int compare_links(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct baseline_link_record *left = a, *right = b;

	COMPARE_MEMBER(left, right, node_guid);
	return left->number - right->number;
}

void baseline_init(struct state *state)
{
	state->baseline.nodes = guid_tree_new(g_free);
	state->baseline.links = g_tree_new_full(compare_links, NULL, NULL, g_free);
	state->baseline.links_by_end = port_table_new(NULL);
}

void baseline_clear(struct state *state)
{
	g_hash_table_unref(state->baseline.links_by_end);
	g_tree_unref(state->baseline.links);
	g_tree_unref(state->baseline.nodes);
}

const struct baseline_node_record *baseline_node(const struct state *state, uint64_t guid)
{
	return g_tree_lookup(state->baseline.nodes, &guid);
}

const struct baseline_link_record *baseline_link(const struct state *state, struct port_id end)
{
	return g_hash_table_lookup(state->baseline.links_by_end, &end);
}

int baseline_node_apply(struct state *state, const struct change *change)
{
	const struct baseline_node_record *record = &change->baseline_node;
	struct baseline_node_record *held = g_tree_lookup(state->baseline.nodes, &record->guid);

	if (!change->removed && (!record->guid || record->port_count == LFT_NO_ROUTE))
		return -EINVAL;
	state->baseline.planned_nodes -= held && held->planned;
	if (change->removed)
		return g_tree_remove(state->baseline.nodes, &record->guid);
	state->baseline.planned_nodes += record->planned;
	if (held)
		return update(held, record, sizeof *record);
	held = g_memdup2(record, sizeof *record);
	g_tree_insert(state->baseline.nodes, &held->guid, held);
	return 1;
}

bool baseline_node_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct baseline_node_record *record =
		guid_tree_ceiling(state->baseline.nodes, *owner);

	if (!record)
		return false;
	*owner = record->guid;
	EMIT(sink, BASELINE_NODE, .baseline_node = *record);
	return true;
}

static bool same_end(struct port_id one, struct port_id other)
{
	return one.node_guid == other.node_guid && one.number == other.number;
}

static bool remove_cable(struct state *state, struct cable *cable)
{
	if (!cable)
		return false;
	g_hash_table_remove(state->baseline.links_by_end, &cable->ends[0]);
	g_hash_table_remove(state->baseline.links_by_end, &cable->ends[1]);
	return g_tree_remove(state->baseline.links, &cable->record);
}

int baseline_link_apply(struct state *state, const struct change *change)
{
	const struct baseline_link_record *record = &change->baseline_link;
	struct cable *held = g_tree_lookup(state->baseline.links, record);
	struct port_id ends[] = { { record->node_guid, record->number },
				  { record->far_guid, record->far_number } };

	if (change->removed)
		return remove_cable(state, held);
	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		const void *holder = baseline_link(state, ends[i]);

		if (!ends[i].node_guid || !ends[i].number || same_end(ends[0], ends[1]))
			return -EINVAL;
		if (holder && holder != held)
			return -EBUSY;
	}
	if (held && same_end(held->ends[1], ends[1]))
		return update(&held->record, record, sizeof *record);
	remove_cable(state, held);
	held = g_new(struct cable, 1);
	memcpy(&held->record, record, sizeof *record);
	g_tree_insert(state->baseline.links, &held->record, held);
	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		held->ends[i] = ends[i];
		g_hash_table_insert(state->baseline.links_by_end, &held->ends[i], held);
	}
	return 1;
}

bool baseline_link_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	GTreeNode *at = g_tree_lower_bound(state->baseline.links,
					   &(struct baseline_link_record){ .node_guid = *owner });

	if (!at)
		return false;
	*owner = ((const struct baseline_link_record *)g_tree_node_value(at))->node_guid;
	for (; at; at = g_tree_node_next(at)) {
		const struct baseline_link_record *record = g_tree_node_value(at);

		if (record->node_guid != *owner)
			break;
		EMIT(sink, BASELINE_LINK, .baseline_link = *record);
	}
	return true;
}

static struct port_id near_end(const struct baseline_link_record *link)
{
	return (struct port_id){ link->node_guid, link->number };
}

struct port_id baseline_far_end(const struct baseline_link_record *link, struct port_id end)
{
	return same_end(end, near_end(link)) ? (struct port_id){ link->far_guid, link->far_number }
					     : near_end(link);
}

struct baseline_node_record baseline_node_of(const struct node *node)
{
	struct baseline_node_record record = { node->record.guid, node->record.info.type,
					       .port_count = node->record.info.port_count };

	memcpy(record.description, node->record.description, sizeof record.description);
	return record;
}

struct baseline_link_record baseline_link_between(struct port_id one, struct port_id other)
{
	bool is_lower = one.node_guid == other.node_guid ? one.number < other.number
							 : one.node_guid < other.node_guid;
	struct port_id low = is_lower ? one : other, high = is_lower ? other : one;

	return (struct baseline_link_record){ low.node_guid, low.number, high.node_guid,
					      .far_number = high.number };
}

struct baseline_link_record baseline_link_of(const struct port *port)
{
	return baseline_link_between(port_id_of(port), port_id_of(port->far));
}

enum cable_condition baseline_link_condition(const struct state *state,
					     const struct baseline_link_record *link)
{
	const struct port *near = state_port(state, link->node_guid, link->number);
	const struct port *far = state_port(state, link->far_guid, link->far_number);

	if (near && far && near->far == far)
		return CABLE_PRESENT;
	if ((near && near->far) || (far && far->far))
		return CABLE_MOVED;
	return state_node(state, link->node_guid) && state_node(state, link->far_guid)
		       ? CABLE_MISSING
		       : CABLE_WITH_NODE;
}

static bool is_switch(const struct state *state, uint64_t guid)
{
	const struct baseline_node_record *node = baseline_node(state, guid);

	return node && node->type == NODE_SWITCH;
}

bool baseline_link_joins_switches(const struct state *state,
				  const struct baseline_link_record *link)
{
	return is_switch(state, link->node_guid) && is_switch(state, link->far_guid);
}

struct name baseline_port_name(const struct config *config, const struct state *state,
			       struct port_id id)
{
	static const struct baseline_node_record unknown;
	const struct baseline_node_record *node = baseline_node(state, id.node_guid);
	struct name name =
		described_name(config, id.node_guid, (node ? node : &unknown)->description);
	size_t length = strlen(name.text);

	if (id.number && (!node || node->type == NODE_SWITCH || node->port_count > 1))
		g_snprintf(name.text + length, sizeof name.text - length, " port %u", id.number);
	return name;
}

struct name baseline_link_name(const struct config *config, const struct state *state,
			       const struct baseline_link_record *link)
{
	struct port_id first = near_end(link);

	if (!is_switch(state, first.node_guid))
		first = baseline_far_end(link, first);

	struct name name = baseline_port_name(config, state, first);
	struct name far = baseline_port_name(config, state, baseline_far_end(link, first));
	size_t length = strlen(name.text);

	if (length + strlen(" to ") + strlen(far.text) < sizeof name.text)
		g_snprintf(name.text + length, sizeof name.text - length, " to %s", far.text);
	return name;
}

char *baseline_move_text(const struct config *config, const struct state *state,
			 const struct baseline_link_record *link)
{
	const struct port *port = state_port(state, link->node_guid, link->number);

	if (!port || !port->far)
		port = state_port(state, link->far_guid, link->far_number);
	return g_strdup_printf(
		"%s leads to %s, not to %s", port_name(config, port).text,
		port_name(config, port->far).text,
		baseline_port_name(config, state, baseline_far_end(link, port_id_of(port))).text);
}
