/* Switches and cables that an operator has taken out of the routes. */
#include "sm/model/kinds.h"

static int compare_keys(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct drain_record *left = a, *right = b;

	COMPARE_MEMBER(left, right, node_guid);
	return left->number - right->number;
}

GTree *drain_tree_new(void)
{
	return g_tree_new_full(compare_keys, NULL, NULL, g_free);
}

const struct drain_record *state_drain(const struct state *state, uint64_t node_guid,
				       unsigned number)
{
	return g_tree_lookup(state->drains,
			     &(struct drain_record){ .node_guid = node_guid, .number = number });
}

const struct drain_record *state_drain_at(const struct state *state, uint64_t node_guid,
					  unsigned number)
{
	const struct drain_record *own = state_drain(state, node_guid, number);
	const struct port *port = state_port(state, node_guid, number);

	if (own || !number)
		return own;
	if (port && port->far)
		return state_drain(state, port->far->node->record.guid, port->far->number);
	EACH_DRAIN(record, state)
	if (record->far_guid == node_guid && record->far_number == number)
		return record;
	return NULL;
}

bool state_is_drained(const struct state *state, uint64_t node_guid, unsigned number)
{
	return state_drain(state, node_guid, 0) || state_drain_at(state, node_guid, number);
}

void mark_drained_ports(const struct state *state, struct node *node)
{
	uint64_t guid = node->record.guid;
	uint8_t of_switch = state_drain(state, guid, 0) ? DRAINED_SWITCH : 0;

	node->ports->drained = of_switch;
	for (unsigned number = 1; number <= node->record.info.port_count; number++)
		node->ports[number].drained =
			of_switch | (state_drain(state, guid, number) ? DRAINED_CABLE : 0);
}

int drain_apply(struct state *state, const struct change *change)
{
	const struct drain_record *record = &change->drain;
	struct drain_record *held = g_tree_lookup(state->drains, record);
	struct node *node = (struct node *)state_node(state, record->node_guid);

	if (change->removed) {
		if (!g_tree_remove(state->drains, record))
			return 0;
	} else if (!record->node_guid) {
		return -EINVAL;
	} else if (held) {
		return update(held, record, sizeof *record);
	} else {
		held = g_memdup2(record, sizeof *record);
		g_tree_insert(state->drains, held, held);
	}
	if (node)
		mark_drained_ports(state, node);
	state->drains_serial = state->switch_links_serial = state->serial + 1;
	return 1;
}

bool drain_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	GTreeNode *at =
		g_tree_lower_bound(state->drains, &(struct drain_record){ .node_guid = *owner });

	if (!at)
		return false;
	*owner = ((const struct drain_record *)g_tree_node_value(at))->node_guid;
	for (; at; at = g_tree_node_next(at)) {
		const struct drain_record *record = g_tree_node_value(at);

		if (record->node_guid != *owner)
			break;
		EMIT(sink, DRAIN, .drain = *record);
	}
	return true;
}
