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

const struct member_record *group_find_member(const struct group *group, uint64_t gid_guid)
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
	if (!group->record.retired)
		g_hash_table_remove(state->groups_by_mgid, &group->record.attribute.mgid);
}

static int remove_group(struct state *state, struct group *group)
{
	if (g_tree_nnodes(group->members))
		return -EBUSY;
	unindex_group(state, group);
	sparse_set(state->groups, group->record.mlid - MLID_FIRST, NULL);
	group_free(group);
	return 1;
}

int group_apply(struct state *state, const struct change *change)
{
	const struct group_record *record = &change->group;
	struct group *group = find_group(state, record->mlid);
	const struct group *namesake = state_group_by_mgid(state, record->attribute.mgid);

	if (change->removed)
		return group ? remove_group(state, group) : 0;
	if (record->mlid < MLID_FIRST || record->mlid > MLID_LAST ||
	    (!record->retired && namesake && namesake != group))
		return -EINVAL;
	if (group) {
		unindex_group(state, group);
	} else {
		group = g_new0(struct group, 1);
		group->members = guid_tree_new(g_free);
		sparse_set(state->groups, record->mlid - MLID_FIRST, group);
	}

	bool changed = update(&group->record, record, sizeof *record);

	if (!record->retired)
		g_hash_table_insert(state->groups_by_mgid, &group->record.attribute.mgid, group);
	return changed;
}

static const struct group *group_from(const struct state *state, uint64_t *owner)
{
	const struct group *group = *owner <= MLID_LAST ? state_group_from(state, *owner) : NULL;

	if (group)
		*owner = group->record.mlid;
	return group;
}

bool group_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct group *group = group_from(state, owner);

	if (group)
		EMIT(sink, GROUP, .group = group->record);
	return group;
}

static unsigned keeps_group(const struct member_record *member)
{
	return (member->join_state & JOIN_KEEPS_GROUP) != 0;
}

static void add_member(struct group *group, struct endport *endport,
		       const struct member_record *record)
{
	struct group_member *member = g_new(struct group_member, 1);

	*member = (struct group_member){ *record, endport, { .data = member } };
	g_queue_push_tail_link(&endport->members, &member->link);
	g_tree_insert(group->members, &member->record.gid_guid, member);
	group->full_members += keeps_group(record);
}

static void remove_member(struct group *group, struct member_record *member)
{
	uint64_t gid_guid = member->gid_guid;

	g_queue_unlink(&member_endport(member)->members, &((struct group_member *)member)->link);
	group->full_members -= keeps_group(member);
	g_tree_remove(group->members, &gid_guid);
}

int member_apply(struct state *state, const struct change *change)
{
	const struct member_record *record = &change->member;
	struct group *group = find_group(state, record->mlid);
	struct endport *endport = g_hash_table_lookup(state->endports_by_guid, &record->guid);
	struct member_record *member =
		group ? g_tree_lookup(group->members, &record->gid_guid) : NULL;

	if (change->removed) {
		if (member)
			remove_member(group, member);
		return member != NULL;
	}
	if (!group || !endport)
		return -ENOENT;
	if (member && member->guid == record->guid) {
		group->full_members += keeps_group(record) - keeps_group(member);
		return update(member, record, sizeof *record);
	}
	if (member)
		remove_member(group, member);
	add_member(group, endport, record);
	return 1;
}

/* By port, since a port's memberships are few and a group's members may be all the subnet. */
bool member_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct endport *endport = endport_from(state, owner);

	if (!endport)
		return false;
	EACH_QUEUED(const struct member_record, member, &endport->members)
		EMIT(sink, MEMBER, .member = *member);
	return true;
}
