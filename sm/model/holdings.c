/* The short lists that each endpoint holds: P_Key blocks, alias GUIDs, services, subscriptions. */
#include "sm/model/kinds.h"

/* Every such fact starts with its endpoint's GUID. */
struct holding_kind {
	enum fact_kind kind;
	size_t list_offset, size;
	GEqualFunc same_key;
};

static GPtrArray **list_of(const struct endpoint *endpoint, const struct holding_kind *kind)
{
	return (GPtrArray **)((char *)endpoint + kind->list_offset);
}

static int holding_apply(struct state *state, const struct holding_kind *kind, const void *fact,
			 bool removed)
{
	const struct endpoint *endpoint = state_endpoint(state, *(const uint64_t *)fact);
	guint index;

	if (!endpoint)
		return removed ? 0 : -ENOENT;

	GPtrArray **list = list_of(endpoint, kind);

	if (!*list)
		*list = g_ptr_array_new_with_free_func(g_free);
	if (!g_ptr_array_find_with_equal_func(*list, fact, kind->same_key, &index)) {
		if (!removed)
			g_ptr_array_add(*list, g_memdup2(fact, kind->size));
		return !removed;
	}
	if (!removed)
		return update((*list)->pdata[index], fact, kind->size);
	g_ptr_array_remove_index(*list, index);
	return 1;
}

static bool holding_list(const struct state *state, const struct holding_kind *kind,
			 uint64_t *owner, const struct change_sink *sink)
{
	const struct endpoint *endpoint = endpoint_from(state, owner);
	struct change change = { .kind = kind->kind };

	if (!endpoint)
		return false;
	EACH_ITEM(const void, fact, *list_of(endpoint, kind)) {
		memcpy(change_fact(&change), fact, kind->size);
		sink->take(sink->context, &change);
	}
	return true;
}

/* P_Keys */

static gboolean same_pkey_block(const void *a, const void *b)
{
	return ((const struct pkey_fact *)a)->block == ((const struct pkey_fact *)b)->block;
}

static const struct holding_kind pkeys = { FACT_PKEY, offsetof(struct endpoint, pkeys),
					   sizeof(struct pkey_fact), same_pkey_block };

int pkey_apply(struct state *state, const struct change *change)
{
	struct endpoint *endpoint =
		g_hash_table_lookup(state->endpoints_by_guid, &change->pkey.guid);

	if (endpoint && !change->pkey.block)
		endpoint->first_pkey = change->removed ? 0 : change->pkey.slots.keys[0];
	return holding_apply(state, &pkeys, &change->pkey, change->removed);
}

bool pkey_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	return holding_list(state, &pkeys, owner, sink);
}

uint16_t endpoint_pkey(const struct endpoint *endpoint, unsigned index)
{
	EACH_ITEM(const struct pkey_fact, fact, endpoint->pkeys)
		if (fact->block == index / PKEY_BLOCK_SIZE)
			return fact->slots.keys[index % PKEY_BLOCK_SIZE];
	return 0;
}

int endpoint_pkey_index(const struct endpoint *endpoint, uint16_t pkey)
{
	uint16_t base = pkey & PKEY_BASE_MASK;
	int limited = -1;

	if (base && endpoint->first_pkey == (base | PKEY_FULL))
		return 0;
	EACH_ITEM(const struct pkey_fact, fact, endpoint->pkeys)
		for (int slot = 0; base && slot < PKEY_BLOCK_SIZE; slot++) {
			if (fact->slots.keys[slot] == (base | PKEY_FULL))
				return fact->block * PKEY_BLOCK_SIZE + slot;
			if (fact->slots.keys[slot] == base)
				limited = fact->block * PKEY_BLOCK_SIZE + slot;
		}
	return limited;
}

/* Alias GUIDs */

static gboolean same_alias_index(const void *a, const void *b)
{
	return ((const struct alias_fact *)a)->index == ((const struct alias_fact *)b)->index;
}

static const struct holding_kind aliases = { FACT_ALIAS, offsetof(struct endpoint, aliases),
					     sizeof(struct alias_fact), same_alias_index };

const struct alias_fact *state_alias(const struct state *state, uint64_t alias)
{
	return g_hash_table_lookup(state->aliases_by_guid, &alias);
}

const struct alias_fact *endpoint_alias(const struct endpoint *endpoint, unsigned index)
{
	EACH_ITEM(const struct alias_fact, fact, endpoint->aliases)
		if (fact->index == index)
			return fact;
	return NULL;
}

int alias_apply(struct state *state, const struct change *change)
{
	const struct alias_fact *fact = &change->alias;
	const struct endpoint *endpoint = state_endpoint(state, fact->guid);

	if (!endpoint)
		return change->removed ? 0 : -ENOENT;

	const struct alias_fact *held = endpoint_alias(endpoint, fact->index);
	const struct alias_fact *holder = state_alias(state, fact->alias);

	if (!change->removed && (!fact->index || !fact->alias || (holder && holder != held)))
		return -EINVAL;
	if (held)
		g_hash_table_remove(state->aliases_by_guid, &held->alias);

	int result = holding_apply(state, &aliases, fact, change->removed);

	held = endpoint_alias(endpoint, fact->index);
	if (held)
		g_hash_table_insert(state->aliases_by_guid, (void *)&held->alias, (void *)held);
	return result;
}

bool alias_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	return holding_list(state, &aliases, owner, sink);
}

/* Services */

gboolean same_service(const void *a, const void *b)
{
	const struct service_fact *left = a, *right = b;

	return left->guid == right->guid && left->id == right->id &&
	       left->gid_guid == right->gid_guid && left->pkey == right->pkey;
}

static const struct holding_kind services = { FACT_SERVICE, offsetof(struct endpoint, services),
					      sizeof(struct service_fact), same_service };

const struct service_fact *endpoint_service(const struct endpoint *endpoint,
					    const struct service_fact *key)
{
	EACH_ITEM(const struct service_fact, fact, endpoint->services)
		if (same_service(fact, key))
			return fact;
	return NULL;
}

int service_apply(struct state *state, const struct change *change)
{
	return holding_apply(state, &services, &change->service, change->removed);
}

bool service_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	return holding_list(state, &services, owner, sink);
}

/* Subscriptions */

static gboolean same_subscription(const void *a, const void *b)
{
	uint8_t left[SMP_DATA_SIZE], right[SMP_DATA_SIZE];

	wire_encode(&inform_info_layout, &((const struct subscription_fact *)a)->info, left);
	wire_encode(&inform_info_layout, &((const struct subscription_fact *)b)->info, right);
	return memcmp(left, right, inform_info_layout.wire_size) == 0;
}

static const struct holding_kind subscriptions = { FACT_SUBSCRIPTION,
						   offsetof(struct endpoint, subscriptions),
						   sizeof(struct subscription_fact),
						   same_subscription };

int subscription_apply(struct state *state, const struct change *change)
{
	return holding_apply(state, &subscriptions, &change->subscription, change->removed);
}

bool subscription_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	return holding_list(state, &subscriptions, owner, sink);
}
