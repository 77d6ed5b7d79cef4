/* Links that are kept out of routes, and those that once were. */
#include "sm/model/kinds.h"

static int compare_keys(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct quarantine_record *left = a, *right = b;

	if (left->node_guid != right->node_guid)
		return left->node_guid < right->node_guid ? -1 : 1;
	return left->number - right->number;
}

GTree *quarantine_tree_new(void)
{
	return g_tree_new_full(compare_keys, NULL, NULL, g_free);
}

const struct quarantine_record *state_quarantine(const struct state *state, uint64_t node_guid,
						 unsigned number)
{
	return g_tree_lookup(
		state->quarantines,
		&(struct quarantine_record){ .node_guid = node_guid, .number = number });
}

const struct quarantine_record *link_quarantine(const struct port *port)
{
	const struct quarantine_record *far = port->far ? port->far->quarantine : NULL;

	if (port->quarantine && port->quarantine->in_force)
		return port->quarantine;
	return far && far->in_force ? far : NULL;
}

bool link_is_lossy(const struct port *port)
{
	return link_quarantine(port) && link_quarantine(port)->reason == QUARANTINE_LOSSY;
}

const char *quarantine_reason_name(unsigned reason)
{
	static const char *const names[] = { [QUARANTINE_LOSSY] = "lossy",
					     [QUARANTINE_FLAPPING] = "flapping",
					     [QUARANTINE_ERRORS] = "erring" };

	/* The record may come from a later release, which knows more reasons. */
	return reason < G_N_ELEMENTS(names) ? names[reason] : "bad";
}

int quarantine_apply(struct state *state, const struct change *change)
{
	const struct quarantine_record *record = &change->quarantine;
	struct quarantine_record *held = g_tree_lookup(state->quarantines, record);
	struct port *port = (struct port *)state_port(state, record->node_guid, record->number);

	if (change->removed) {
		if (port)
			port->quarantine = NULL;
		return g_tree_remove(state->quarantines, record);
	}
	if (!record->node_guid || !record->number)
		return -EINVAL;
	if (held)
		return update(held, record, sizeof *record);
	held = g_memdup2(record, sizeof *record);
	g_tree_insert(state->quarantines, held, held);
	if (port)
		port->quarantine = held;
	return 1;
}

bool quarantine_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	GTreeNode *at = g_tree_lower_bound(state->quarantines,
					   &(struct quarantine_record){ .node_guid = *owner });

	if (!at)
		return false;
	*owner = ((const struct quarantine_record *)g_tree_node_value(at))->node_guid;
	for (; at; at = g_tree_node_next(at)) {
		const struct quarantine_record *record = g_tree_node_value(at);

		if (record->node_guid != *owner)
			break;
		EMIT(sink, QUARANTINE, .quarantine = *record);
	}
	return true;
}
