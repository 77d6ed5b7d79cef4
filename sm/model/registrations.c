/* What each endport holds: P_Key blocks, alias GUIDs, services, subscriptions. */
#include "sm/model/kinds.h"

/* A list is as short as the port's table. Every record here starts with its endport's GUID. */
struct list_kind {
	enum record_kind kind;
	size_t list_offset, size;
	GEqualFunc same_key;
};

static GPtrArray **list_of(const struct endport *endport, const struct list_kind *kind)
{
	return (GPtrArray **)((char *)endport + kind->list_offset);
}

static int apply_to_list(struct state *state, const struct list_kind *kind, const void *record,
			 bool removed)
{
	const struct endport *endport = state_endport(state, *(const uint64_t *)record);
	guint index;

	if (!endport)
		return removed ? 0 : -ENOENT;

	GPtrArray **list = list_of(endport, kind);

	if (!*list)
		*list = g_ptr_array_new_with_free_func(g_free);
	if (!g_ptr_array_find_with_equal_func(*list, record, kind->same_key, &index)) {
		if (!removed)
			g_ptr_array_add(*list, g_memdup2(record, kind->size));
		return !removed;
	}
	if (!removed)
		return update((*list)->pdata[index], record, kind->size);
	g_ptr_array_remove_index(*list, index);
	return 1;
}

static bool emit_list(const struct state *state, const struct list_kind *kind, uint64_t *owner,
		      const struct change_sink *sink)
{
	const struct endport *endport = endport_from(state, owner);
	struct change change = { .kind = kind->kind };

	if (!endport)
		return false;
	EACH_ITEM(const void, record, *list_of(endport, kind)) {
		memcpy(change_record(&change), record, kind->size);
		sink->take(sink->context, &change);
	}
	return true;
}

/* A tree is for the kinds of which a client may make any number. */
static int apply_to_tree(GTree **tree, GCompareDataFunc compare, const struct change *change,
			 size_t size)
{
	const void *record = change_record(change);

	if (!*tree)
		*tree = g_tree_new_full(compare, NULL, NULL, g_free);
	if (change->removed)
		return g_tree_remove(*tree, record);

	void *held = g_tree_lookup(*tree, record);

	if (held)
		return update(held, record, size);
	held = g_memdup2(record, size);
	g_tree_insert(*tree, held, held);
	return 1;
}

/* P_Keys */

static gboolean same_pkey_block(const void *a, const void *b)
{
	return ((const struct pkey_record *)a)->block == ((const struct pkey_record *)b)->block;
}

static const struct list_kind pkeys = { RECORD_PKEY, offsetof(struct endport, pkeys),
					sizeof(struct pkey_record), same_pkey_block };

static bool lacks_spare_slot(const struct endport *endport)
{
	unsigned index = 1;

	/* A switch has no kernel to raise an event in. */
	if (!endport->port || node_is_switch(endport->port->node))
		return false;
	while (endport_pkey(endport, index))
		index++;
	return !pkey_slot_may_be_spare(endport->port, index);
}

void index_spare_slot(struct state *state, struct endport *endport)
{
	if (endport && lacks_spare_slot(endport))
		g_tree_insert(state->without_spare_slot, &endport->record.guid, endport);
	else if (endport)
		g_tree_remove(state->without_spare_slot, &endport->record.guid);
}

int pkey_apply(struct state *state, const struct change *change)
{
	struct endport *endport = g_hash_table_lookup(state->endports_by_guid, &change->pkey.guid);

	if (endport && !change->pkey.block)
		endport->first_pkey = change->removed ? 0 : change->pkey.slots.keys[0];

	int result = apply_to_list(state, &pkeys, &change->pkey, change->removed);

	index_spare_slot(state, endport);
	return result;
}

bool pkey_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	return emit_list(state, &pkeys, owner, sink);
}

const struct pkey_record *endport_pkey_block(const struct endport *endport, unsigned block)
{
	EACH_ITEM(const struct pkey_record, record, endport->pkeys)
		if (record->block == block)
			return record;
	return NULL;
}

uint16_t endport_pkey(const struct endport *endport, unsigned index)
{
	const struct pkey_record *record = endport_pkey_block(endport, index / PKEY_BLOCK_SIZE);

	return record ? record->slots.keys[index % PKEY_BLOCK_SIZE] : 0;
}

int endport_pkey_index(const struct endport *endport, uint16_t pkey)
{
	uint16_t base = pkey & PKEY_BASE_MASK;
	int limited = -1;

	if (base && endport->first_pkey == (base | PKEY_FULL))
		return 0;
	EACH_ITEM(const struct pkey_record, record, endport->pkeys)
		for (int slot = 0; base && slot < PKEY_BLOCK_SIZE; slot++) {
			if (record->slots.keys[slot] == (base | PKEY_FULL))
				return record->block * PKEY_BLOCK_SIZE + slot;
			if (record->slots.keys[slot] == base)
				limited = record->block * PKEY_BLOCK_SIZE + slot;
		}
	return limited;
}

/* Alias GUIDs */

static gboolean same_alias_index(const void *a, const void *b)
{
	return ((const struct alias_record *)a)->index == ((const struct alias_record *)b)->index;
}

static const struct list_kind aliases = { RECORD_ALIAS, offsetof(struct endport, aliases),
					  sizeof(struct alias_record), same_alias_index };

const struct alias_record *state_alias(const struct state *state, uint64_t alias)
{
	return g_hash_table_lookup(state->aliases_by_guid, &alias);
}

const struct alias_record *endport_alias(const struct endport *endport, unsigned index)
{
	EACH_ITEM(const struct alias_record, record, endport->aliases)
		if (record->index == index)
			return record;
	return NULL;
}

int alias_apply(struct state *state, const struct change *change)
{
	const struct alias_record *record = &change->alias;
	const struct endport *endport = state_endport(state, record->guid);

	if (!endport)
		return change->removed ? 0 : -ENOENT;

	const struct alias_record *held = endport_alias(endport, record->index);
	const struct alias_record *holder = state_alias(state, record->alias);

	if (!change->removed && (!record->index || !record->alias || (holder && holder != held)))
		return -EINVAL;
	if (held)
		g_hash_table_remove(state->aliases_by_guid, &held->alias);

	int result = apply_to_list(state, &aliases, record, change->removed);

	held = endport_alias(endport, record->index);
	if (held)
		g_hash_table_insert(state->aliases_by_guid, (void *)&held->alias, (void *)held);
	return result;
}

bool alias_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	return emit_list(state, &aliases, owner, sink);
}

/* Services */

static int compare_services(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct service_record *left = a, *right = b;

	COMPARE_MEMBER(left, right, guid);
	COMPARE_MEMBER(left, right, id);
	COMPARE_MEMBER(left, right, gid_guid);
	COMPARE_MEMBER(left, right, pkey);
	return 0;
}

gboolean same_service(const void *a, const void *b)
{
	return !compare_services(a, b, NULL);
}

const struct service_record *endport_service(const struct endport *endport,
					     const struct service_record *key)
{
	return endport->services ? g_tree_lookup(endport->services, key) : NULL;
}

int service_apply(struct state *state, const struct change *change)
{
	struct endport *endport =
		g_hash_table_lookup(state->endports_by_guid, &change->service.guid);

	if (!endport)
		return change->removed ? 0 : -ENOENT;
	return apply_to_tree(&endport->services, compare_services, change, sizeof change->service);
}

bool service_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct endport *endport = endport_from(state, owner);

	if (!endport)
		return false;
	EACH_VALUE(const struct service_record, service, endport->services)
		EMIT(sink, SERVICE, .service = *service);
	return true;
}

/* Subscriptions */

/* Which events, and where their Reports go. TrapNumber is first, for endport_subscribes_to. */
static int compare_events(const struct inform_info *left, const struct inform_info *right)
{
	COMPARE_MEMBER(left, right, trap_number);
	COMPARE_MEMBER(left, right, qpn);
	COMPARE_MEMBER(left, right, gid.prefix);
	COMPARE_MEMBER(left, right, gid.guid);
	COMPARE_MEMBER(left, right, lid_first);
	COMPARE_MEMBER(left, right, lid_last);
	COMPARE_MEMBER(left, right, is_generic);
	COMPARE_MEMBER(left, right, type);
	COMPARE_MEMBER(left, right, producer_type);
	return 0;
}

static int compare_subscriptions(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const struct subscription_record *left = a, *right = b;
	int order = compare_events(&left->info, &right->info);

	if (order)
		return order;
	COMPARE_MEMBER(left, right, info.subscribe);
	COMPARE_MEMBER(left, right, info.response_time);
	return 0;
}

static const struct subscription_record *subscription_from(const struct endport *endport,
							   struct inform_info info)
{
	struct subscription_record key = { .info = info };
	GTreeNode *found =
		endport->subscriptions ? g_tree_lower_bound(endport->subscriptions, &key) : NULL;

	return found ? g_tree_node_value(found) : NULL;
}

const struct subscription_record *endport_subscription(const struct endport *endport,
						       const struct inform_info *info)
{
	struct inform_info lowest = *info;

	lowest.subscribe = lowest.response_time = 0;

	const struct subscription_record *found = subscription_from(endport, lowest);

	return found && !compare_events(&found->info, info) ? found : NULL;
}

bool endport_subscribes_to(const struct endport *endport, uint16_t trap_number)
{
	const struct subscription_record *found =
		subscription_from(endport, (struct inform_info){ .trap_number = trap_number });

	return found && found->info.trap_number == trap_number;
}

int subscription_apply(struct state *state, const struct change *change)
{
	struct endport *endport =
		g_hash_table_lookup(state->endports_by_guid, &change->subscription.guid);

	if (!endport)
		return change->removed ? 0 : -ENOENT;
	return apply_to_tree(&endport->subscriptions, compare_subscriptions, change,
			     sizeof change->subscription);
}

bool subscription_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct endport *endport = endport_from(state, owner);

	if (!endport)
		return false;
	EACH_VALUE(const struct subscription_record, subscription, endport->subscriptions)
		EMIT(sink, SUBSCRIPTION, .subscription = *subscription);
	return true;
}
