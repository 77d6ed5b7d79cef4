/*
 * Grants are kept by whom they concern, each list in slot order. So a port's keys are the merge of
 * three short lists, however many partitions and ports there are.
 */
#include "sm/config/partitions_build.h"

#include <stdlib.h>
#include <string.h>

#include "sm/base/text.h"
#include "sm/config/formats.h"
#include "sm/config/hash.h"
#include "sm/mad/mad.h"
#include "sm/mad/rates.h"

#define MAX_GROUPS (MLID_LAST - MLID_FIRST + 1)

struct named_port {
	uint64_t guid;
	GArray *grants;
};

struct partitions {
	GPtrArray *list;		/* struct partition */
	GHashTable *by_key;		/* the same */
	GArray *grants[PORT_CLASS_END]; /* struct grant, or NULL */
	GHashTable *ports;		/* struct named_port */
	GArray *groups;			/* struct sa_member_record */
	GHashTable *mgids;		/* GBytes */
	GString *rules;
	uint32_t grant_count;
	bool allow_both_pkeys;
};

static void free_partition(void *item)
{
	struct partition *partition = item;

	g_array_unref(partition->members);
	g_free(partition->name);
	g_free(partition);
}

static void free_port(void *item)
{
	struct named_port *port = item;

	g_array_unref(port->grants);
	g_free(port);
}

struct partitions *partitions_new(bool allow_both_pkeys)
{
	struct partitions *partitions = g_new0(struct partitions, 1);

	partitions->list = g_ptr_array_new();
	partitions->by_key = g_hash_table_new_full(NULL, NULL, NULL, free_partition);
	partitions->ports = guid_table_new(free_port);
	partitions->groups = g_array_new(FALSE, FALSE, sizeof(struct sa_member_record));
	partitions->mgids = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						  (GDestroyNotify)g_bytes_unref, NULL);
	partitions->rules = g_string_new(NULL);
	partitions->allow_both_pkeys = allow_both_pkeys;
	return partitions;
}

void partitions_free(struct partitions *partitions)
{
	if (!partitions)
		return;
	for (enum port_class port_class = PORT_CLASS_HOSTS; port_class < PORT_CLASS_END;
	     port_class++)
		g_clear_pointer(&partitions->grants[port_class], g_array_unref);
	g_ptr_array_unref(partitions->list);
	g_hash_table_unref(partitions->by_key);
	g_hash_table_unref(partitions->ports);
	g_array_unref(partitions->groups);
	g_hash_table_unref(partitions->mgids);
	g_string_free(partitions->rules, TRUE);
	g_free(partitions);
}

void partitions_keep_line(struct partitions *partitions, const char *line)
{
	g_string_append_c(g_string_append(partitions->rules, line), '\n');
}

const char *partitions_rules(const struct partitions *partitions)
{
	return partitions->rules->str;
}

static int compare_guids(const void *a, const void *b)
{
	const struct partition_member *left = a, *right = b;

	return (left->guid > right->guid) - (left->guid < right->guid);
}

void members_sort(GArray *members)
{
	g_array_sort(members, compare_guids);
}

unsigned members_position(const GArray *members, uint64_t guid)
{
	unsigned low = 0, high = members->len;

	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (g_array_index(members, struct partition_member, middle).guid < guid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct partition_member *members_find(const GArray *members, uint64_t guid)
{
	unsigned at = members_position(members, guid);
	struct partition_member *member =
		at < members->len ? &g_array_index(members, struct partition_member, at) : NULL;

	return member && member->guid == guid ? member : NULL;
}

struct partition *partitions_find(const struct partitions *partitions, uint16_t pkey)
{
	return g_hash_table_lookup(partitions->by_key, GUINT_TO_POINTER(pkey & PKEY_BASE_MASK));
}

struct partition *partitions_add(struct partitions *partitions, const char *name, uint16_t pkey)
{
	struct partition *partition = g_new0(struct partition, 1);

	partition->name = *name ? text_printable(name) : g_strdup_printf("%04x", pkey);
	partition->pkey = pkey;
	partition->mtu = MTU_2048;
	partition->rate = RATE_10_GBPS;
	partition->members = g_array_new(FALSE, FALSE, sizeof(struct partition_member));
	g_hash_table_insert(partitions->by_key, GUINT_TO_POINTER(pkey), partition);
	return partition;
}

static void add_grant(struct partitions *partitions, GArray **grants, struct grant grant)
{
	if (grant.membership == MEMBER_BOTH && !partitions->allow_both_pkeys)
		grant.membership = MEMBER_FULL;
	grant.order = ++partitions->grant_count;
	array_append(grants, &grant, sizeof(grant));
}

void partitions_grant_all(struct partitions *partitions, enum port_class port_class,
			  struct grant grant)
{
	add_grant(partitions, &partitions->grants[port_class], grant);
}

void partitions_grant_port(struct partitions *partitions, uint64_t guid, struct grant grant)
{
	struct named_port *port = g_hash_table_lookup(partitions->ports, &guid);

	if (!port) {
		port = g_new0(struct named_port, 1);
		port->guid = guid;
		g_hash_table_insert(partitions->ports, &port->guid, port);
	}
	add_grant(partitions, &port->grants, grant);
}

bool partitions_add_group(struct partitions *partitions, const struct sa_member_record *group)
{
	if (g_hash_table_add(partitions->mgids, g_bytes_new(&group->mgid, sizeof(group->mgid))) &&
	    partitions->groups->len < MAX_GROUPS)
		g_array_append_vals(partitions->groups, group, 1);
	return g_hash_table_size(partitions->mgids) <= MAX_GROUPS;
}

static int compare_slots(const void *a, const void *b)
{
	const struct grant *left = a, *right = b;

	return pkey_rank(left->pkey) - pkey_rank(right->pkey);
}

static size_t length_of(const GArray *grants)
{
	return grants ? grants->len : 0;
}

static struct grant *grant_at(const GArray *grants, size_t index)
{
	return index < length_of(grants) ? &g_array_index(grants, struct grant, index) : NULL;
}

/* Sorts, which is stable, and keeps the last grant for each key. */
static void sort_and_deduplicate(GArray *grants)
{
	size_t kept = 0;

	if (!grants)
		return;
	g_array_sort(grants, compare_slots);
	for (size_t i = 0; i < grants->len; i++)
		if (i + 1 == grants->len ||
		    grant_at(grants, i)->pkey != grant_at(grants, i + 1)->pkey)
			*grant_at(grants, kept++) = *grant_at(grants, i);
	g_array_set_size(grants, kept);
}

static const struct grant *find_grant(const struct partitions *partitions,
				      enum port_class port_class, uint16_t pkey)
{
	const GArray *grants = partitions->grants[port_class];
	struct grant wanted = { .pkey = pkey };

	return grants ? bsearch(&wanted, grants->data, grants->len, sizeof(wanted), compare_slots)
		      : NULL;
}

static const struct grant *later(const struct grant *a, const struct grant *b)
{
	return !a || (b && b->order > a->order) ? b : a;
}

static enum membership membership_of(const struct grant *grant, bool is_self)
{
	if (!grant)
		return MEMBER_NONE;
	/* Limited members cannot reach each other, and all must reach the SA. */
	if (is_self && grant->pkey == PKEY_DEFAULT && grant->membership == MEMBER_LIMITED)
		return MEMBER_FULL;
	return grant->membership;
}

static uint64_t effect_of(const struct grant *grant, bool is_self)
{
	return grant ? (uint64_t)grant->indx0_rule << 2 | membership_of(grant, is_self) : 0;
}

/* The grant that counts for a port of this type that no rule names by GUID. */
static const struct grant *unnamed_grant(const struct partitions *partitions, enum port_class type,
					 bool is_self, uint16_t pkey)
{
	return later(find_grant(partitions, type, pkey),
		     is_self ? find_grant(partitions, PORT_CLASS_SELF, pkey) : NULL);
}

/* Of a port's own grant, only what differs from that of an unnamed port of each kind. */
static uint64_t hash_effects(const struct partitions *partitions, uint64_t guid, uint16_t pkey,
			     const struct grant *own)
{
	uint64_t sum = 0;

	for (enum port_class type = PORT_CLASS_HOSTS; type <= PORT_CLASS_ROUTERS; type++) {
		for (unsigned is_self = 0; is_self <= 1; is_self++) {
			const struct grant *unnamed =
				unnamed_grant(partitions, type, is_self, pkey);
			uint64_t effect = effect_of(later(unnamed, own), is_self);

			if (effect != (own ? effect_of(unnamed, is_self) : 0))
				sum += hash_add(hash_add(guid, pkey << 8 | type << 1 | is_self),
						effect);
		}
	}
	return sum;
}

static uint64_t finish_ports(struct partitions *partitions)
{
	GHashTableIter at;
	uint64_t sum = 0;

	g_hash_table_iter_init(&at, partitions->ports);
	for (void *item; g_hash_table_iter_next(&at, NULL, &item);) {
		struct named_port *port = item;

		sort_and_deduplicate(port->grants);
		for (size_t i = 0; i < port->grants->len; i++) {
			const struct grant *grant = grant_at(port->grants, i);
			const struct grant *counts =
				later(find_grant(partitions, PORT_CLASS_HOSTS, grant->pkey), grant);
			struct partition_member member = { port->guid, counts->membership,
							   counts->indx0_rule };

			g_array_append_val(partitions_find(partitions, grant->pkey)->members,
					   member);
			sum += hash_effects(partitions, port->guid, grant->pkey, grant);
		}
	}
	return sum;
}

/* Returns whether it has any member. */
static bool summarize(const struct partitions *partitions, struct partition *partition)
{
	uint16_t pkey = partition->pkey;

	partition->hosts = membership_of(find_grant(partitions, PORT_CLASS_HOSTS, pkey), false);
	partition->switches =
		membership_of(find_grant(partitions, PORT_CLASS_SWITCHES, pkey), false);
	partition->routers = membership_of(find_grant(partitions, PORT_CLASS_ROUTERS, pkey), false);
	partition->self =
		membership_of(unnamed_grant(partitions, PORT_CLASS_HOSTS, true, pkey), true);
	return partition->hosts || partition->switches || partition->routers || partition->self ||
	       partition->members->len;
}

static int compare_keys(const void *a, const void *b)
{
	return (*(struct partition *const *)a)->pkey - (*(struct partition *const *)b)->pkey;
}

static uint64_t finish_list(struct partitions *partitions)
{
	GHashTableIter at;
	uint64_t sum = 0;

	g_hash_table_iter_init(&at, partitions->by_key);
	for (void *item; g_hash_table_iter_next(&at, NULL, &item);) {
		struct partition *partition = item;

		if (!summarize(partitions, partition)) {
			g_hash_table_iter_remove(&at);
			continue;
		}
		members_sort(partition->members);
		g_ptr_array_add(partitions->list, partition);
		sum += hash_add(partition->pkey, partition->sl) +
		       hash_effects(partitions, 0, partition->pkey, NULL);
	}
	g_ptr_array_sort(partitions->list, compare_keys);
	return sum;
}

static uint64_t hash_group(const struct sa_member_record *group)
{
	const uint64_t fields[] = { group->mgid.prefix, group->mgid.guid,     group->pkey,
				    group->qkey,	group->mtu,	      group->rate,
				    group->sl,		group->traffic_class, group->flow_label };
	uint64_t hash = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		hash = hash_add(hash, fields[i]);
	return hash;
}

static uint64_t finish_groups(struct partitions *partitions)
{
	struct sa_member_record *groups = (struct sa_member_record *)partitions->groups->data;
	uint64_t sum = 0;
	size_t kept = 0;

	for (size_t i = 0; i < partitions->groups->len; i++) {
		if (partitions_find(partitions, groups[i].pkey)) {
			sum += hash_group(&groups[i]);
			groups[kept++] = groups[i];
		}
	}
	g_array_set_size(partitions->groups, kept);
	return sum;
}

/* The hashes are summed, so the order of rules counts only where it changes the outcome. */
uint64_t partitions_finish(struct partitions *partitions)
{
	for (enum port_class port_class = PORT_CLASS_HOSTS; port_class < PORT_CLASS_END;
	     port_class++)
		sort_and_deduplicate(partitions->grants[port_class]);

	uint64_t meaning = finish_ports(partitions);

	meaning += finish_list(partitions);
	return meaning + finish_groups(partitions);
}

struct cursor {
	const GArray *grants;
	size_t next;
};

enum {
	BY_TYPE,
	BY_SELF,
	BY_GUID,
	CURSORS
};

/* The grant that wins for the next key in slot order, or NULL. */
static const struct grant *take_next(struct cursor cursors[CURSORS])
{
	const struct grant *heads[CURSORS], *best = NULL;

	for (size_t i = 0; i < CURSORS; i++) {
		heads[i] = grant_at(cursors[i].grants, cursors[i].next);
		if (heads[i] && (!best || compare_slots(heads[i], best) < 0))
			best = heads[i];
	}
	for (size_t i = 0; best && i < CURSORS; i++) {
		if (heads[i] && heads[i]->pkey == best->pkey) {
			best = later(best, heads[i]);
			cursors[i].next++;
		}
	}
	return best;
}

static void append_key(GArray *keys, uint16_t key)
{
	g_array_append_val(keys, key);
}

static void move_key(GArray *keys, size_t from, size_t to)
{
	uint16_t *slots = (uint16_t *)keys->data, key = slots[from];

	memmove(slots + to + 1, slots + to, (from - to) * sizeof(key));
	slots[to] = key;
}

bool partitions_keys_of(const struct partitions *partitions, const struct partition_port *port,
			GArray *keys)
{
	const struct named_port *named = g_hash_table_lookup(partitions->ports, &port->guid);
	bool is_other = port->node_type != NODE_SWITCH && port->node_type != NODE_ROUTER;
	struct cursor cursors[CURSORS] = {
		[BY_TYPE] = { partitions->grants[is_other ? NODE_CA : port->node_type], 0 },
		[BY_SELF] = { port->is_self ? partitions->grants[PORT_CLASS_SELF] : NULL, 0 },
		[BY_GUID] = { named ? named->grants : NULL, 0 },
	};
	size_t start = keys->len, first = start;
	uint32_t claim = 0;

	for (const struct grant *grant; (grant = take_next(cursors));) {
		enum membership membership = membership_of(grant, port->is_self);

		if (grant->indx0_rule > claim) {
			claim = grant->indx0_rule;
			first = keys->len;
		}
		if (membership & MEMBER_LIMITED)
			append_key(keys, grant->pkey);
		if (membership & MEMBER_FULL)
			append_key(keys, grant->pkey | PKEY_FULL);
		if (!claim && grant->pkey == PKEY_DEFAULT &&
		    (membership & MEMBER_FULL || !partitions->allow_both_pkeys))
			first = keys->len - 1;
	}
	for (size_t i = 0; i < length_of(port->run_time_grants); i++) {
		struct run_time_grant grant =
			g_array_index(port->run_time_grants, struct run_time_grant, i);

		if (partitions_find(partitions, grant.key))
			continue;
		if (grant.index0) {
			claim = UINT32_MAX;
			first = keys->len;
		}
		append_key(keys, grant.key);
	}
	move_key(keys, first, start); /* every port is in the default partition */
	return claim;
}

bool partitions_reserve_slot0(const struct partitions *partitions)
{
	return partitions->allow_both_pkeys;
}

const struct partition *partitions_from(const struct partitions *partitions, unsigned pkey)
{
	struct partition *const *list = (struct partition *const *)partitions->list->pdata;
	unsigned low = 0, high = partitions->list->len;

	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (list[middle]->pkey < pkey)
			low = middle + 1;
		else
			high = middle;
	}
	return low < partitions->list->len ? list[low] : NULL;
}

size_t partitions_groups(const struct partitions *partitions,
			 const struct sa_member_record **groups)
{
	*groups = (const struct sa_member_record *)partitions->groups->data;
	return partitions->groups->len;
}

const GPtrArray *partitions_list(const struct partitions *partitions)
{
	return partitions->list;
}

const char *membership_name(enum membership membership)
{
	static const char *const names[] = { "none", "limited", "full", "both" };

	return names[membership];
}
