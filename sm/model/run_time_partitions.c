/* Partitions made at run time, and their members: by partition, and again by port. */
#include "sm/model/kinds.h"

#include "sm/mad/rates.h"

struct port_grants {
	uint64_t guid;
	GArray *grants; /* struct run_time_grant, in the order of pkey_rank */
};

static void free_port_grants(void *item)
{
	g_array_unref(((struct port_grants *)item)->grants);
	g_free(item);
}

static void free_partition(void *item)
{
	g_array_unref(((struct run_time_partition *)item)->view.members);
	g_free(item);
}

void run_time_partitions_init(struct state *state)
{
	state->run_time.partitions = guid_tree_new(free_partition);
	state->run_time.by_key = g_ptr_array_new();
	state->run_time.by_port = guid_table_new(free_port_grants);
}

void run_time_partitions_clear(struct state *state)
{
	g_hash_table_unref(state->run_time.by_port);
	g_ptr_array_unref(state->run_time.by_key);
	g_tree_unref(state->run_time.partitions);
}

const struct run_time_partition *state_partition(const struct state *state, uint16_t pkey)
{
	return sparse_get(state->run_time.by_key, pkey & PKEY_BASE_MASK);
}

const GArray *state_grants_of(const struct state *state, uint64_t guid)
{
	const struct port_grants *port = g_hash_table_lookup(state->run_time.by_port, &guid);

	return port ? port->grants : NULL;
}

bool partition_name_is_valid(const char *name)
{
	size_t length = strnlen(name, PARTITION_NAME_SIZE);

	return length < PARTITION_NAME_SIZE && !g_ascii_isdigit(*name) && *name != '-' && length &&
	       strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.") == length;
}

static bool is_valid(const struct partition_record *record)
{
	return record->pkey && record->pkey < PKEY_DEFAULT &&
	       partition_name_is_valid(record->name) && record->sl <= 15 &&
	       record->mtu >= MTU_256 && record->mtu <= MTU_4096 && rate_mbps(record->rate);
}

static int remove_partition(struct state *state, const struct run_time_partition *held)
{
	if (held->view.members->len)
		return -EBUSY;
	sparse_set(state->run_time.by_key, held->key, NULL);
	return g_tree_remove(state->run_time.partitions, &held->key);
}

int partition_apply(struct state *state, const struct change *change)
{
	const struct partition_record *record = &change->partition;
	struct run_time_partition *held = sparse_get(state->run_time.by_key, record->pkey);

	if (change->removed)
		return held ? remove_partition(state, held) : 0;
	if (!is_valid(record))
		return -EINVAL;
	if (!held) {
		held = g_new0(struct run_time_partition, 1);
		held->key = record->pkey;
		g_tree_insert(state->run_time.partitions, &held->key, held);
		sparse_set(state->run_time.by_key, record->pkey, held);
		held->view = (struct partition){
			held->record.name, record->pkey, .is_run_time = true,
			.members = g_array_new(FALSE, FALSE, sizeof(struct partition_member))
		};
	}
	held->view.has_ipoib = record->ipoib;
	held->view.mtu = record->mtu;
	held->view.rate = record->rate;
	held->view.sl = record->sl;
	return update(&held->record, record, sizeof *record);
}

static const struct run_time_partition *partition_from(const struct state *state, uint64_t *owner)
{
	const struct run_time_partition *partition =
		guid_tree_ceiling(state->run_time.partitions, *owner);

	if (partition)
		*owner = partition->key;
	return partition;
}

bool partition_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct run_time_partition *partition = partition_from(state, owner);

	if (partition)
		EMIT(sink, PARTITION, .partition = partition->record);
	return partition;
}

static void index_by_port(struct state *state, const struct change *change)
{
	const struct partition_member_record *record = &change->partition_member;
	struct port_grants *port = g_hash_table_lookup(state->run_time.by_port, &record->guid);
	struct run_time_grant grant = { record->pkey | (record->is_full ? PKEY_FULL : 0),
					record->index0 };
	unsigned at = 0;

	if (!port) {
		port = g_new(struct port_grants, 1);
		*port = (struct port_grants){ record->guid,
					      g_array_new(FALSE, FALSE, sizeof grant) };
		g_hash_table_insert(state->run_time.by_port, &port->guid, port);
	}

	const struct run_time_grant *held = (const struct run_time_grant *)port->grants->data;

	while (at < port->grants->len && pkey_rank(held[at].key) < pkey_rank(grant.key))
		at++;
	if (at < port->grants->len && pkey_rank(held[at].key) == pkey_rank(grant.key))
		g_array_remove_index(port->grants, at);
	if (!change->removed)
		g_array_insert_val(port->grants, at, grant);
	else if (!port->grants->len)
		g_hash_table_remove(state->run_time.by_port, &record->guid);
}

int partition_member_apply(struct state *state, const struct change *change)
{
	const struct partition_member_record *record = &change->partition_member;
	struct run_time_partition *partition = sparse_get(state->run_time.by_key, record->pkey);
	struct partition_member member = { record->guid,
					   record->is_full ? MEMBER_FULL : MEMBER_LIMITED,
					   record->index0 };

	if (!partition)
		return change->removed ? 0 : -ENOENT;

	GArray *members = partition->view.members;
	unsigned at = members_position(members, record->guid);
	struct partition_member *held = members_find(members, record->guid);

	if (change->removed) {
		if (!held)
			return 0;
		g_array_remove_index(members, at);
		state->run_time.member_count--;
	} else if (!record->guid) {
		return -EINVAL;
	} else if (!held) {
		g_array_insert_val(members, at, member);
		state->run_time.member_count++;
	} else if (held->membership != member.membership || held->index0 != member.index0) {
		*held = member;
	} else {
		return 0;
	}
	index_by_port(state, change);
	return 1;
}

bool partition_member_list(const struct state *state, uint64_t *owner,
			   const struct change_sink *sink)
{
	const struct run_time_partition *partition = partition_from(state, owner);

	if (!partition)
		return false;
	EACH_MEMBER(member, partition->view.members)
		EMIT(sink, PARTITION_MEMBER,
		     .partition_member = { partition->record.pkey, member->guid,
					   member->membership == MEMBER_FULL, member->index0 });
	return true;
}
