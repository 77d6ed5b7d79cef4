#include "sm/model/registry.h"

#include "sm/model/mlid_capacity.h"

#include <string.h>

#define ANY_GENERATION UINT64_MAX

static unsigned list_free_mlids(const struct state *state, unsigned capacity, enum id_parity parity,
				uint16_t *mlids, unsigned wanted)
{
	unsigned end = MLID_FIRST + capacity, found = 0;

	for (int is_ours = 1; is_ours >= 0; is_ours--)
		for (unsigned mlid = MLID_FIRST; mlid < end && found < wanted; mlid++)
			if (!state_group(state, mlid) && id_has_parity(mlid, parity) == is_ours)
				mlids[found++] = mlid;
	return found;
}

/* Those that every switch can forward go first: their trees survive the loss of any. */
unsigned registry_free_mlids(const struct state *state, enum id_parity parity, uint16_t *mlids,
			     unsigned wanted)
{
	if (list_free_mlids(state, mlid_capacity_of_all(state), parity, mlids, wanted) == wanted)
		return wanted;
	return list_free_mlids(state, mlid_capacity(state), parity, mlids, wanted);
}

uint16_t registry_free_mlid(const struct state *state, enum id_parity parity)
{
	uint16_t mlid;

	return registry_free_mlids(state, parity, &mlid, 1) ? mlid : 0;
}

void registry_retire_group(struct state *state, const struct group *group)
{
	struct group_record retired = group->record;
	const struct member_record *member;

	while ((member = guid_tree_ceiling(group->members, 0)))
		state_remove_member(state, member);
	retired.retired = true;
	state_put_group(state, &retired);
}

void registry_leave(struct state *state, const struct member_record *member)
{
	const struct group *group = state_group(state, member->mlid);

	state_remove_member(state, member);
	if (!group->full_members && !group->record.permanent)
		registry_retire_group(state, group);
}

/* Which of a port's registrations to drop: those that are older, or under a dropped alias. */
struct selection {
	uint64_t before_generation;
	GHashTable *aliases; /* a set of GUIDs, or NULL */
};

static bool selects(struct selection selection, uint64_t gid_guid, uint32_t generation)
{
	return generation < selection.before_generation ||
	       (selection.aliases && g_hash_table_contains(selection.aliases, &gid_guid));
}

/* Lists are walked from the end, so that a removal moves nothing that is still to come. */
static const void *step_back(const GPtrArray *list, unsigned *index)
{
	*index = MIN(*index, list ? list->len : 0);
	return *index ? list->pdata[--*index] : NULL;
}

/*
 * Copies the first record over *record, or else the one after it. A walk goes on from that copy,
 * since the record itself may have been removed.
 */
static bool step_on(GTree *tree, void *record, size_t size, bool is_first)
{
	GTreeNode *next = is_first ? tree_begin(tree) : g_tree_upper_bound(tree, record);

	if (next)
		memcpy(record, g_tree_node_value(next), size);
	return next;
}

/* Takes the array of struct member_record: copies, since one leave may take others with it. */
static void leave_all(struct state *state, GArray *members)
{
	for (unsigned i = 0; i < members->len; i++)
		registry_leave(state, &g_array_index(members, struct member_record, i));
	g_array_unref(members);
}

static void drop(struct state *state, const struct endport *endport, struct selection selection)
{
	GArray *members = g_array_new(FALSE, FALSE, sizeof(struct member_record));
	struct service_record service;
	struct subscription_record subscription;

	EACH_QUEUED(const struct member_record, member, &endport->members)
		if (selects(selection, member->gid_guid, member->generation))
			g_array_append_vals(members, member, 1);
	leave_all(state, members);
	for (unsigned i = 0; step_on(endport->services, &service, sizeof service, !i); i++)
		if (selects(selection, service.gid_guid, service.generation))
			state_remove_service(state, &service);
	for (unsigned i = 0;
	     step_on(endport->subscriptions, &subscription, sizeof subscription, !i); i++)
		if (selects(selection, subscription.gid_guid, subscription.generation))
			state_remove_subscription(state, &subscription);
}

static void mark_guid_block(struct state *state, const struct endport *endport, unsigned index)
{
	struct endport_record pending = endport->record;

	pending.pending_guid_blocks |= UINT32_C(1) << index / GUID_BLOCK_SIZE;
	state_put_endport(state, &pending);
}

void registry_set_alias(struct state *state, const struct endport *endport, unsigned index,
			uint64_t alias)
{
	const struct alias_record *held = endport_alias(endport, index);
	struct alias_record record = { endport->record.guid, index, alias,
				       endport->record.generation };
	bool is_new = alias != (held ? held->alias : 0);
	/* Another master may have written this GUIDInfo block since we did. */
	bool is_renewed = held && held->generation != record.generation;

	/* First, so that no prefix of these changes has the alias without its GUIDInfo write. */
	if (is_new || is_renewed)
		mark_guid_block(state, endport, index);
	if (is_new && held) {
		g_autoptr(GHashTable) replaced = guid_table_new(NULL);

		g_hash_table_add(replaced, (void *)&held->alias);
		drop(state, endport, (struct selection){ 0, replaced });
	}
	if (alias)
		state_put_alias(state, &record);
	else
		state_remove_alias(state, &record);
}

void registry_drop_keyless(struct state *state, const struct endport *endport)
{
	GArray *members = g_array_new(FALSE, FALSE, sizeof(struct member_record));
	struct service_record service;

	EACH_QUEUED(const struct member_record, member, &endport->members)
		if (endport_pkey_index(endport,
				       state_group(state, member->mlid)->record.attribute.pkey) < 0)
			g_array_append_vals(members, member, 1);
	leave_all(state, members);
	for (unsigned i = 0; step_on(endport->services, &service, sizeof service, !i); i++)
		if (service.pkey & PKEY_BASE_MASK && endport_pkey_index(endport, service.pkey) < 0)
			state_remove_service(state, &service);
}

void registry_withdraw_key(struct state *state, const struct endport *endport, uint16_t pkey)
{
	int index = endport_pkey_index(endport, pkey);

	if (index < 0)
		return;

	struct pkey_record record = *endport_pkey_block(endport, index / PKEY_BLOCK_SIZE);
	unsigned slot = index % PKEY_BLOCK_SIZE;

	record.former.keys[slot] = record.slots.keys[slot];
	record.slots.keys[slot] = 0;
	state_put_pkey(state, &record);
	registry_drop_keyless(state, endport);
}

/* The stronger of its partition's keys among them, or zero. */
static uint16_t best_key(uint16_t pkey, const uint16_t *keys, size_t count)
{
	uint16_t best = 0;

	for (size_t i = 0; i < count; i++)
		if (!((keys[i] ^ pkey) & PKEY_BASE_MASK))
			best |= keys[i];
	return best;
}

bool registry_limit_keys(struct state *state, const struct endport *endport, const uint16_t *keys,
			 size_t count)
{
	bool has_withdrawn = false;

	for (unsigned block = 0; block < PKEY_MAX_SLOTS / PKEY_BLOCK_SIZE; block++) {
		if (!endport_pkey_block(endport, block))
			continue;

		struct pkey_record record = *endport_pkey_block(endport, block);

		for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
			uint16_t held = record.slots.keys[slot];

			record.slots.keys[slot] &= best_key(held, keys, count);
			if (held && !record.slots.keys[slot]) {
				record.former.keys[slot] = held;
				has_withdrawn = true;
			}
		}
		state_put_pkey(state, &record);
	}
	registry_drop_keyless(state, endport);
	return has_withdrawn;
}

void registry_drop_port(struct state *state, const struct endport *endport)
{
	drop(state, endport, (struct selection){ ANY_GENERATION, NULL });
}

/* One walk of the port's registrations, however many aliases go. */
void registry_drop_unrenewed(struct state *state, const struct endport *endport)
{
	g_autoptr(GHashTable) unrenewed = guid_table_new(NULL);
	const struct alias_record *alias;

	for (unsigned i = UINT_MAX; (alias = step_back(endport->aliases, &i));)
		if (alias->generation < endport->record.generation) {
			mark_guid_block(state, endport, alias->index);
			g_hash_table_add(unrenewed, (void *)&alias->alias);
		}
	drop(state, endport, (struct selection){ endport->record.generation, unrenewed });
	for (unsigned i = UINT_MAX; (alias = step_back(endport->aliases, &i));)
		if (alias->generation < endport->record.generation)
			state_remove_alias(state, alias);
}

void registry_forget_port(struct state *state, const struct endport *endport)
{
	const void *record;

	registry_drop_port(state, endport);
	for (unsigned i = UINT_MAX; (record = step_back(endport->aliases, &i));)
		state_remove_alias(state, record);
	for (unsigned i = UINT_MAX; (record = step_back(endport->pkeys, &i));)
		state_remove_pkey(state, record);
	state_remove_endport(state, &endport->record);
}
