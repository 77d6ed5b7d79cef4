/* What it takes to reach a port that has an M_Key of its own: that key, and where the port is. */
#include "sm/model/kinds.h"

static int compare_neighbors(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct neighbor_record *left = a, *right = b;

	COMPARE_MEMBER(left, right, guid);
	return left->number - right->number;
}

GTree *neighbor_tree_new(void)
{
	return g_tree_new_full(compare_neighbors, NULL, NULL, g_free);
}

/* Each record begins with its key. */
static int apply(GTree *tree, const struct change *change, size_t size)
{
	const void *record = change_record(change);
	void *held = g_tree_lookup(tree, record);

	if (change->removed)
		return g_tree_remove(tree, record);
	if (held)
		return update(held, record, size);
	held = g_memdup2(record, size);
	g_tree_insert(tree, held, held);
	return 1;
}

int port_key_apply(struct state *state, const struct change *change)
{
	return change->port_key.guid ? apply(state->port_keys, change, sizeof change->port_key)
				     : -EINVAL;
}

int neighbor_apply(struct state *state, const struct change *change)
{
	return change->neighbor.guid ? apply(state->neighbors, change, sizeof change->neighbor)
				     : -EINVAL;
}

const struct port_key_record *state_port_key(const struct state *state, uint64_t guid)
{
	return g_tree_lookup(state->port_keys, &guid);
}

const struct neighbor_record *state_neighbor(const struct state *state, uint64_t guid,
					     unsigned number)
{
	return g_tree_lookup(state->neighbors,
			     &(struct neighbor_record){ .guid = guid, .number = number });
}

bool port_key_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct port_key_record *record = guid_tree_ceiling(state->port_keys, *owner);

	if (!record)
		return false;
	*owner = record->guid;
	EMIT(sink, PORT_KEY, .port_key = *record);
	return true;
}

bool neighbor_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	GTreeNode *at =
		g_tree_lower_bound(state->neighbors, &(struct neighbor_record){ .guid = *owner });

	if (!at)
		return false;
	*owner = ((const struct neighbor_record *)g_tree_node_value(at))->guid;
	for (; at; at = g_tree_node_next(at)) {
		const struct neighbor_record *record = g_tree_node_value(at);

		if (record->guid != *owner)
			break;
		EMIT(sink, NEIGHBOR, .neighbor = *record);
	}
	return true;
}

void state_borrow_keys(struct state *state, const struct state *lender)
{
	state->subnet.m_key = lender->subnet.m_key;
	state->subnet.previous_m_key = lender->subnet.previous_m_key;
	g_tree_unref(state->port_keys);
	g_tree_unref(state->neighbors);
	state->port_keys = g_tree_ref(lender->port_keys);
	state->neighbors = g_tree_ref(lender->neighbors);
}
