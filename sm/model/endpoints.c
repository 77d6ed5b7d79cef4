/* Which port has which LID. */
#include "sm/model/kinds.h"

enum {
	LMC_MAX = 7
};

const struct endpoint *state_endpoint(const struct state *state, uint64_t guid)
{
	return g_hash_table_lookup(state->endpoints_by_guid, &guid);
}

const struct endpoint *state_lid_holder(const struct state *state, unsigned lid)
{
	return sparse_get(state->endpoints_by_lid, lid);
}

uint16_t state_lid_of(const struct state *state, const struct endpoint *endpoint)
{
	const struct subnet_fact *subnet = &state->subnet;

	if (endpoint->fact.guid == subnet->master_guid && subnet->sm_lid)
		return subnet->sm_lid;
	return endpoint->fact.lid;
}

static const struct endpoint *if_present(const struct endpoint *endpoint)
{
	return endpoint && endpoint->port && endpoint->fact.lid ? endpoint : NULL;
}

const struct endpoint *state_endpoint_by_lid(const struct state *state, unsigned lid)
{
	const struct endpoint *endpoint = state_lid_holder(state, lid);

	if (!endpoint)
		endpoint = state_endpoint(state, state->subnet.master_guid);
	if (!if_present(endpoint))
		return NULL;
	return lid - state_lid_of(state, endpoint) < 1U << endpoint->fact.lmc ? endpoint : NULL;
}

const struct endpoint *state_endpoint_by_gid(const struct state *state, uint64_t gid_guid)
{
	const struct endpoint *endpoint = state_endpoint(state, gid_guid);
	const struct alias_fact *alias = endpoint ? NULL : state_alias(state, gid_guid);

	return if_present(alias ? state_endpoint(state, alias->guid) : endpoint);
}

const struct endpoint *endpoint_from(const struct state *state, uint64_t *owner)
{
	const struct endpoint *endpoint = guid_tree_ceiling(state->endpoints, *owner);

	if (endpoint)
		*owner = endpoint->fact.guid;
	return endpoint;
}

static void index_lids(struct state *state, const struct endpoint_fact *fact, void *holder)
{
	for (unsigned i = 0; fact->lid && i < 1U << fact->lmc; i++)
		sparse_set(state->endpoints_by_lid, fact->lid + i, holder);
}

static bool lids_are_free_for(const struct state *state, const struct endpoint_fact *fact)
{
	if (fact->lmc > LMC_MAX || fact->lid > LID_UNICAST_MAX || fact->lid % (1U << fact->lmc))
		return false;
	for (unsigned i = 0; fact->lid && i < 1U << fact->lmc; i++) {
		const struct endpoint *holder = state_lid_holder(state, fact->lid + i);

		if (holder && holder->fact.guid != fact->guid)
			return false;
	}
	return true;
}

void endpoint_free(void *item)
{
	struct endpoint *endpoint = item;
	GPtrArray *arrays[] = { endpoint->pkeys, endpoint->aliases, endpoint->services,
				endpoint->subscriptions, endpoint->members };

	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		if (arrays[i])
			g_ptr_array_unref(arrays[i]);
	g_free(endpoint);
}

static int remove_endpoint(struct state *state, struct endpoint *endpoint)
{
	uint64_t guid = endpoint->fact.guid;

	if (items_begin(endpoint->pkeys) || items_begin(endpoint->aliases) ||
	    items_begin(endpoint->services) || items_begin(endpoint->subscriptions) ||
	    items_begin(endpoint->members))
		return -EBUSY;
	if (endpoint->port)
		endpoint->port->endpoint = NULL;
	index_lids(state, &endpoint->fact, NULL);
	g_hash_table_remove(state->endpoints_by_guid, &guid);
	g_tree_remove(state->endpoints, &guid);
	return 1;
}

static struct endpoint *add_endpoint(struct state *state, uint64_t guid)
{
	struct endpoint *endpoint = g_new0(struct endpoint, 1);

	endpoint->fact.guid = guid;
	endpoint->port = g_hash_table_lookup(state->ports_by_guid, &guid);
	if (endpoint->port)
		endpoint->port->endpoint = endpoint;
	g_hash_table_insert(state->endpoints_by_guid, &endpoint->fact.guid, endpoint);
	g_tree_insert(state->endpoints, &endpoint->fact.guid, endpoint);
	return endpoint;
}

int endpoint_apply(struct state *state, const struct change *change)
{
	const struct endpoint_fact *fact = &change->endpoint;
	struct endpoint *endpoint = g_hash_table_lookup(state->endpoints_by_guid, &fact->guid);
	bool is_new = !endpoint;

	if (change->removed)
		return endpoint ? remove_endpoint(state, endpoint) : 0;
	if (!fact->guid || !lids_are_free_for(state, fact))
		return -EINVAL;
	if (is_new)
		endpoint = add_endpoint(state, fact->guid);
	index_lids(state, &endpoint->fact, NULL);
	index_lids(state, fact, endpoint);
	return update(&endpoint->fact, fact, sizeof *fact) || is_new;
}

bool endpoint_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct endpoint *endpoint = endpoint_from(state, owner);

	if (endpoint)
		EMIT(sink, ENDPOINT, .endpoint = endpoint->fact);
	return endpoint;
}
