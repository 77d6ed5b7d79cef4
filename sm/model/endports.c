/* Which port has which LID. */
#include "sm/model/kinds.h"

enum {
	LMC_MAX = 7
};

const struct endport *state_endport(const struct state *state, uint64_t guid)
{
	return g_hash_table_lookup(state->endports_by_guid, &guid);
}

const struct endport *state_lid_holder(const struct state *state, unsigned lid)
{
	return sparse_get(state->endports_by_lid, lid);
}

uint16_t state_lid_of(const struct state *state, const struct endport *endport)
{
	const struct subnet_record *subnet = &state->subnet;

	if (endport->record.guid == subnet->master_guid && subnet->sm_lid)
		return subnet->sm_lid;
	return endport->record.lid;
}

static const struct endport *if_present(const struct endport *endport)
{
	return endport && endport->port && endport->record.lid ? endport : NULL;
}

const struct endport *state_endport_by_lid(const struct state *state, unsigned lid)
{
	const struct endport *endport = state_lid_holder(state, lid);

	if (!endport)
		endport = state_endport(state, state->subnet.master_guid);
	if (!if_present(endport))
		return NULL;
	return lid - state_lid_of(state, endport) < 1U << endport->record.lmc ? endport : NULL;
}

const struct endport *state_endport_by_gid(const struct state *state, uint64_t gid_guid)
{
	const struct endport *endport = state_endport(state, gid_guid);
	const struct alias_record *alias = endport ? NULL : state_alias(state, gid_guid);

	return if_present(alias ? state_endport(state, alias->guid) : endport);
}

const struct endport *endport_from(const struct state *state, uint64_t *owner)
{
	const struct endport *endport = guid_tree_ceiling(state->endports, *owner);

	if (endport)
		*owner = endport->record.guid;
	return endport;
}

static void index_lids(struct state *state, const struct endport_record *record, void *holder)
{
	for (unsigned i = 0; record->lid && i < 1U << record->lmc; i++)
		sparse_set(state->endports_by_lid, record->lid + i, holder);
}

static bool lids_are_free_for(const struct state *state, const struct endport_record *record)
{
	if (record->lmc > LMC_MAX || record->lid > LID_UNICAST_MAX ||
	    record->lid % (1U << record->lmc))
		return false;
	for (unsigned i = 0; record->lid && i < 1U << record->lmc; i++) {
		const struct endport *holder = state_lid_holder(state, record->lid + i);

		if (holder && holder->record.guid != record->guid)
			return false;
	}
	return true;
}

void endport_free(void *item)
{
	struct endport *endport = item;

	g_clear_pointer(&endport->pkeys, g_ptr_array_unref);
	g_clear_pointer(&endport->aliases, g_ptr_array_unref);
	g_clear_pointer(&endport->services, g_tree_unref);
	g_clear_pointer(&endport->subscriptions, g_tree_unref);
	g_free(endport);
}

static int remove_endport(struct state *state, struct endport *endport)
{
	uint64_t guid = endport->record.guid;

	if (items_begin(endport->pkeys) || items_begin(endport->aliases) ||
	    tree_size(endport->services) || tree_size(endport->subscriptions) ||
	    endport->members.length)
		return -EBUSY;
	if (endport->port)
		endport->port->endport = NULL;
	index_lids(state, &endport->record, NULL);
	g_tree_remove(state->without_spare_slot, &guid);
	g_hash_table_remove(state->endports_by_guid, &guid);
	g_tree_remove(state->endports, &guid);
	return 1;
}

static struct endport *add_endport(struct state *state, uint64_t guid)
{
	struct endport *endport = g_new0(struct endport, 1);

	endport->record.guid = guid;
	endport->port = g_hash_table_lookup(state->ports_by_guid, &guid);
	if (endport->port)
		endport->port->endport = endport;
	g_hash_table_insert(state->endports_by_guid, &endport->record.guid, endport);
	g_tree_insert(state->endports, &endport->record.guid, endport);
	index_spare_slot(state, endport);
	return endport;
}

int endport_apply(struct state *state, const struct change *change)
{
	const struct endport_record *record = &change->endport;
	struct endport *endport = g_hash_table_lookup(state->endports_by_guid, &record->guid);
	bool is_new = !endport;

	if (change->removed)
		return endport ? remove_endport(state, endport) : 0;
	if (!record->guid || !lids_are_free_for(state, record))
		return -EINVAL;
	if (is_new)
		endport = add_endport(state, record->guid);
	index_lids(state, &endport->record, NULL);
	index_lids(state, record, endport);
	return update(&endport->record, record, sizeof *record) || is_new;
}

bool endport_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct endport *endport = endport_from(state, owner);

	if (endport)
		EMIT(sink, ENDPORT, .endport = endport->record);
	return endport;
}
