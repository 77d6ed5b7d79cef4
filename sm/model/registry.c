#include "sm/model/registry.h"

#define ANY_GUID 0
#define ANY_GENERATION UINT64_MAX

unsigned registry_mlid_capacity(const struct state *state)
{
	unsigned count = MLID_LAST - MLID_FIRST + 1;

	EACH_SWITCH(node, state)
		if (node->fact.switch_info.mft_cap)
			count = MIN(count, node->fact.switch_info.mft_cap);
	return count;
}

unsigned registry_free_mlids(const struct state *state, enum id_parity parity, uint16_t *mlids,
			     unsigned wanted)
{
	unsigned end = MLID_FIRST + registry_mlid_capacity(state), found = 0;

	for (int is_ours = 1; is_ours >= 0; is_ours--)
		for (unsigned mlid = MLID_FIRST; mlid < end && found < wanted; mlid++)
			if (!state_group(state, mlid) && id_has_parity(mlid, parity) == is_ours)
				mlids[found++] = mlid;
	return found;
}

uint16_t registry_free_mlid(const struct state *state, enum id_parity parity)
{
	uint16_t mlid;

	return registry_free_mlids(state, parity, &mlid, 1) ? mlid : 0;
}

void registry_retire_group(struct state *state, const struct group *group)
{
	struct group_fact retired = group->fact;
	const struct member_fact *member;

	while ((member = guid_tree_ceiling(group->members, 0)))
		state_remove_member(state, member);
	retired.retired = true;
	state_put_group(state, &retired);
}

void registry_leave(struct state *state, const struct member_fact *member)
{
	const struct group *group = state_group(state, member->mlid);

	state_remove_member(state, member);
	if (!group->keepers && !group->fact.permanent)
		registry_retire_group(state, group);
}

/* Which of a port's registrations to drop. */
struct selection {
	uint64_t gid_guid, before_generation;
};

static bool selects(struct selection selection, uint64_t gid_guid, uint32_t generation)
{
	return (selection.gid_guid == ANY_GUID || selection.gid_guid == gid_guid) &&
	       generation < selection.before_generation;
}

/* Lists are walked from the end, by index, because one removal may take others with it. */
static const void *step_back(const GPtrArray *list, unsigned *index)
{
	*index = MIN(*index, list ? list->len : 0);
	return *index ? list->pdata[--*index] : NULL;
}

static void drop(struct state *state, const struct endpoint *endpoint, struct selection selection)
{
	const struct member_fact *member;
	const struct service_fact *service;
	const struct subscription_fact *subscription;

	for (unsigned i = UINT_MAX; (member = step_back(endpoint->members, &i));)
		if (selects(selection, member->gid_guid, member->generation))
			registry_leave(state, member);
	for (unsigned i = UINT_MAX; (service = step_back(endpoint->services, &i));)
		if (selects(selection, service->gid_guid, service->generation))
			state_remove_service(state, service);
	for (unsigned i = UINT_MAX; (subscription = step_back(endpoint->subscriptions, &i));)
		if (selects(selection, subscription->gid_guid, subscription->generation))
			state_remove_subscription(state, subscription);
}

void registry_set_alias(struct state *state, const struct endpoint *endpoint, unsigned index,
			uint64_t alias)
{
	const struct alias_fact *held = endpoint_alias(endpoint, index);
	struct alias_fact fact = { endpoint->fact.guid, index, alias, endpoint->fact.generation };
	struct endpoint_fact owing = endpoint->fact;
	bool is_new = alias != (held ? held->alias : 0);
	/* Since we last wrote it, another master may have. */
	bool is_renewed = held && held->generation != fact.generation;

	/* Owed first: a standby that has only part of these changes must not miss the write. */
	if (is_new || is_renewed) {
		owing.guid_blocks_owed |= UINT32_C(1) << index / GUID_BLOCK_SIZE;
		state_put_endpoint(state, &owing);
	}
	if (is_new && held)
		drop(state, endpoint, (struct selection){ held->alias, ANY_GENERATION });
	if (alias)
		state_put_alias(state, &fact);
	else
		state_remove_alias(state, &fact);
}

void registry_drop_port(struct state *state, const struct endpoint *endpoint)
{
	drop(state, endpoint, (struct selection){ ANY_GUID, ANY_GENERATION });
}

void registry_drop_unrenewed(struct state *state, const struct endpoint *endpoint)
{
	const struct alias_fact *alias;

	drop(state, endpoint, (struct selection){ ANY_GUID, endpoint->fact.generation });
	for (unsigned i = UINT_MAX; (alias = step_back(endpoint->aliases, &i));)
		if (alias->generation < endpoint->fact.generation)
			registry_set_alias(state, endpoint, alias->index, 0);
}

void registry_forget_port(struct state *state, const struct endpoint *endpoint)
{
	const void *fact;

	registry_drop_port(state, endpoint);
	for (unsigned i = UINT_MAX; (fact = step_back(endpoint->aliases, &i));)
		state_remove_alias(state, fact);
	for (unsigned i = UINT_MAX; (fact = step_back(endpoint->pkeys, &i));)
		state_remove_pkey(state, fact);
	state_remove_endpoint(state, &endpoint->fact);
}

void registry_owe_reregister(struct state *state, const struct endpoint *endpoint)
{
	struct endpoint_fact fact = endpoint->fact;

	fact.owes_reregister = true;
	state_put_endpoint(state, &fact);
}

void registry_owe_all_reregister(struct state *state)
{
	EACH_ENDPOINT(endpoint, state)
		registry_owe_reregister(state, endpoint);
}
