#include "sm/model/kinds.h"

#include <assert.h>

#define KIND_ROW(NAME, name, source) [RECORD_##NAME] = { name##_apply, name##_list },

static const struct {
	int (*apply)(struct state *state, const struct change *change);
	bool (*list)(const struct state *state, uint64_t *owner, const struct change_sink *sink);
} kinds[] = { RECORD_KINDS(KIND_ROW) };

struct state *state_new(void)
{
	struct state *state = g_new0(struct state, 1);

	state->nodes = guid_tree_new(node_free);
	state->switches = guid_tree_new(NULL);
	state->endports = guid_tree_new(endport_free);
	state->node_slots = g_ptr_array_new();
	state->groups = g_ptr_array_new();
	state->sick_ports = sick_port_tree_new();
	state->port_keys = guid_tree_new(g_free);
	state->neighbors = neighbor_tree_new();
	state->without_spare_slot = guid_tree_new(NULL);
	state->quarantines = quarantine_tree_new();
	state->drains = drain_tree_new();
	state->config_chunks = guid_tree_new(g_free);
	state->nodes_by_guid = guid_table_new(NULL);
	state->ports_by_guid = guid_table_new(NULL);
	state->endports_by_guid = guid_table_new(NULL);
	state->aliases_by_guid = guid_table_new(NULL);
	state->groups_by_mgid = mgid_table_new();
	state->likes = like_table_new();
	state->endports_by_lid = g_ptr_array_new();
	state->free_node_slots = g_array_new(FALSE, FALSE, sizeof(unsigned));
	run_time_partitions_init(state);
	baseline_init(state);
	return state;
}

void state_free(struct state *state)
{
	assert(!state->observers);
	run_time_partitions_clear(state);
	baseline_clear(state);
	g_array_unref(state->free_node_slots);
	g_ptr_array_unref(state->endports_by_lid);
	g_hash_table_unref(state->likes);
	g_hash_table_unref(state->groups_by_mgid);
	g_hash_table_unref(state->aliases_by_guid);
	g_hash_table_unref(state->endports_by_guid);
	g_hash_table_unref(state->ports_by_guid);
	g_hash_table_unref(state->nodes_by_guid);
	EACH_ITEM(struct group, group, state->groups)
		if (group)
			group_free(group);
	g_ptr_array_unref(state->groups);
	g_ptr_array_unref(state->node_slots);
	g_tree_unref(state->config_chunks);
	g_tree_unref(state->drains);
	g_tree_unref(state->quarantines);
	g_tree_unref(state->without_spare_slot);
	g_tree_unref(state->neighbors);
	g_tree_unref(state->port_keys);
	g_tree_unref(state->sick_ports);
	g_tree_unref(state->endports);
	g_tree_unref(state->switches);
	g_tree_unref(state->nodes);
	g_free(state);
}

int state_apply(struct state *state, const struct change *change)
{
	int result = kinds[change->kind].apply(state, change);

	if (result <= 0)
		return result;
	state->serial++;
	for (const GSList *at = state->observers; at; at = at->next) {
		const struct change_sink *observer = at->data;

		observer->take(observer->context, change);
	}
	return result;
}

bool state_change(struct state *state, const struct change *change)
{
	int result = state_apply(state, change);

	assert(result >= 0);
	return result;
}

void state_observe(struct state *state, struct change_sink *observer)
{
	state->observers = g_slist_append(state->observers, observer);
}

void state_unobserve(struct state *state, struct change_sink *observer)
{
	state->observers = g_slist_remove(state->observers, observer);
}

bool state_list(const struct state *state, enum record_kind kind, uint64_t *owner,
		const struct change_sink *sink)
{
	return kinds[kind].list(state, owner, sink);
}

int subnet_apply(struct state *state, const struct change *change)
{
	if (change->removed || change->subnet.sm_lid > LID_UNICAST_MAX)
		return -EINVAL;
	return update(&state->subnet, &change->subnet, sizeof state->subnet);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the other kinds write to it */
bool subnet_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	if (*owner)
		return false;
	EMIT(sink, SUBNET, .subnet = state->subnet);
	return true;
}
