/* Multicast groups and their members. */
#include "sm/model/kinds.h"

static guint hash_mgid(const void *key)
{
	const struct gid *mgid = key;

	return (guint)mix64(mix64(mgid->prefix) ^ mgid->guid);
}

static gboolean same_mgid(const void *a, const void *b)
{
	return gid_equal(*(const struct gid *)a, *(const struct gid *)b);
}

GHashTable *mgid_table_new(void)
{
	return g_hash_table_new(hash_mgid, same_mgid);
}

static struct group *find_group(const struct state *state, unsigned mlid)
{
	return mlid >= MLID_FIRST ? sparse_get(state->groups, mlid - MLID_FIRST) : NULL;
}

const struct group *state_group(const struct state *state, unsigned mlid)
{
	return find_group(state, mlid);
}

const struct group *state_group_from(const struct state *state, unsigned mlid)
{
	for (unsigned i = MAX(mlid, MLID_FIRST) - MLID_FIRST; i < state->groups->len; i++)
		if (state->groups->pdata[i])
			return state->groups->pdata[i];
	return NULL;
}

unsigned state_mlids_in_use(const struct state *state)
{
	unsigned count = state->groups->len;

	while (count && !state->groups->pdata[count - 1])
		count--;
	return count;
}

const struct group *state_group_by_mgid(const struct state *state, struct gid mgid)
{
	return g_hash_table_lookup(state->groups_by_mgid, &mgid);
}

const struct member_fact *group_find_member(const struct group *group, uint64_t gid_guid)
{
	return g_tree_lookup(group->members, &gid_guid);
}

void group_free(struct group *group)
{
	g_tree_unref(group->members);
	g_free(group);
}

static void unindex_group(struct state *state, const struct group *group)
{
	if (!group->fact.retired)
		g_hash_table_remove(state->groups_by_mgid, &group->fact.record.mgid);
}

static int remove_group(struct state *state, struct group *group)
{
	if (g_tree_nnodes(group->members))
		return -EBUSY;
	unindex_group(state, group);
	sparse_set(state->groups, group->fact.mlid - MLID_FIRST, NULL);
	group_free(group);
	return 1;
}

int group_apply(struct state *state, const struct change *change)
{
	const struct group_fact *fact = &change->group;
	struct group *group = find_group(state, fact->mlid);
	const struct group *namesake = state_group_by_mgid(state, fact->record.mgid);

	if (change->removed)
		return group ? remove_group(state, group) : 0;
	if (fact->mlid < MLID_FIRST || fact->mlid > MLID_LAST ||
	    (!fact->retired && namesake && namesake != group))
		return -EINVAL;
	if (group) {
		unindex_group(state, group);
	} else {
		group = g_new0(struct group, 1);
		group->members = guid_tree_new(g_free);
		sparse_set(state->groups, fact->mlid - MLID_FIRST, group);
	}

	bool changed = update(&group->fact, fact, sizeof *fact);

	if (!fact->retired)
		g_hash_table_insert(state->groups_by_mgid, &group->fact.record.mgid, group);
	return changed;
}

static const struct group *group_from(const struct state *state, uint64_t *owner)
{
	const struct group *group = *owner <= MLID_LAST ? state_group_from(state, *owner) : NULL;

	if (group)
		*owner = group->fact.mlid;
	return group;
}

bool group_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct group *group = group_from(state, owner);

	if (group)
		EMIT(sink, GROUP, .group = group->fact);
	return group;
}

static unsigned keeps_group(const struct member_fact *member)
{
	return (member->join_state & JOIN_KEEPS_GROUP) != 0;
}

/* The group owns the fact; its endpoint's list only points at it. */
static void add_member(struct group *group, struct endpoint *endpoint,
		       const struct member_fact *fact)
{
	struct member_fact *member = g_memdup2(fact, sizeof *fact);

	if (!endpoint->members)
		endpoint->members = g_ptr_array_new();
	g_ptr_array_add(endpoint->members, member);
	g_tree_insert(group->members, &member->gid_guid, member);
	group->keepers += keeps_group(member);
}

static void remove_member(struct state *state, struct group *group, struct member_fact *member)
{
	uint64_t gid_guid = member->gid_guid;

	g_ptr_array_remove(state_endpoint(state, member->guid)->members, member);
	group->keepers -= keeps_group(member);
	g_tree_remove(group->members, &gid_guid);
}

int member_apply(struct state *state, const struct change *change)
{
	const struct member_fact *fact = &change->member;
	struct group *group = find_group(state, fact->mlid);
	struct endpoint *endpoint = g_hash_table_lookup(state->endpoints_by_guid, &fact->guid);
	struct member_fact *member = group ? g_tree_lookup(group->members, &fact->gid_guid) : NULL;

	if (change->removed) {
		if (member)
			remove_member(state, group, member);
		return member != NULL;
	}
	if (!group || !endpoint)
		return -ENOENT;
	if (member && member->guid == fact->guid) {
		group->keepers += keeps_group(fact) - keeps_group(member);
		return update(member, fact, sizeof *fact);
	}
	if (member)
		remove_member(state, group, member);
	add_member(group, endpoint, fact);
	return 1;
}

/* By port, since a port's memberships are few and a group's members may be all the subnet. */
bool member_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct endpoint *endpoint = endpoint_from(state, owner);

	if (!endpoint)
		return false;
	EACH_ITEM(const struct member_fact, member, endpoint->members)
		EMIT(sink, MEMBER, .member = *member);
	return true;
}
