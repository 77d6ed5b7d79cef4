#include "sm/model/registry.h"

#define ANY_GUID 0
#define ANY_GENERATION UINT64_MAX

unsigned registry_mlid_capacity(const struct state *state)
{
	unsigned count = MLID_LAST - MLID_FIRST + 1;

	EACH_SWITCH(node, state)
		if (node->record.switch_info.mft_cap)
			count = MIN(count, node->record.switch_info.mft_cap);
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

static void drop(struct state *state, const struct endport *endport, struct selection selection)
{
	const struct member_record *member;
	const struct service_record *service;
	const struct subscription_record *subscription;

	for (unsigned i = UINT_MAX; (member = step_back(endport->members, &i));)
		if (selects(selection, member->gid_guid, member->generation))
			registry_leave(state, member);
	for (unsigned i = UINT_MAX; (service = step_back(endport->services, &i));)
		if (selects(selection, service->gid_guid, service->generation))
			state_remove_service(state, service);
	for (unsigned i = UINT_MAX; (subscription = step_back(endport->subscriptions, &i));)
		if (selects(selection, subscription->gid_guid, subscription->generation))
			state_remove_subscription(state, subscription);
}

void registry_set_alias(struct state *state, const struct endport *endport, unsigned index,
			uint64_t alias)
{
	const struct alias_record *held = endport_alias(endport, index);
	struct alias_record record = { endport->record.guid, index, alias,
				       endport->record.generation };
	struct endport_record pending = endport->record;
	bool is_new = alias != (held ? held->alias : 0);
	/* Another master may have written this GUIDInfo block since we did. */
	bool is_renewed = held && held->generation != record.generation;

	/* First, so that no prefix of these changes has the alias without its GUIDInfo write. */
	if (is_new || is_renewed) {
		pending.pending_guid_blocks |= UINT32_C(1) << index / GUID_BLOCK_SIZE;
		state_put_endport(state, &pending);
	}
	if (is_new && held)
		drop(state, endport, (struct selection){ held->alias, ANY_GENERATION });
	if (alias)
		state_put_alias(state, &record);
	else
		state_remove_alias(state, &record);
}

void registry_drop_port(struct state *state, const struct endport *endport)
{
	drop(state, endport, (struct selection){ ANY_GUID, ANY_GENERATION });
}

void registry_drop_unrenewed(struct state *state, const struct endport *endport)
{
	const struct alias_record *alias;

	drop(state, endport, (struct selection){ ANY_GUID, endport->record.generation });
	for (unsigned i = UINT_MAX; (alias = step_back(endport->aliases, &i));)
		if (alias->generation < endport->record.generation)
			registry_set_alias(state, endport, alias->index, 0);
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
