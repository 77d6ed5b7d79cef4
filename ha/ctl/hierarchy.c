#include "ha/ctl/hierarchy.h"

#include "ha/ctl/ctl.h"
#include "ha/daemon/json_members.h"
#include "sm/base/util.h"
#include "sm/plan/routing/indices.h"

#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"
#define NONE UINT32_MAX

enum {
	NAME_LENGTH_MAX = 40, /* with a GUID after it, Slurm's 64 */
	/* A switch with fewer hosts than the fullest, by this factor, may be a spine with a few. */
	LEAF_FACTOR = 4,
};

struct group {
	char *name;
	uint32_t at; /* a switch that stands for it in the disjoint sets */
};

struct fabric {
	uint32_t size; /* of each array: they are by slot, with gaps */
	const json_t **switches;
	json_t **hosts;
	uint32_t *tiers, *sets;
	GArray *groups; /* those that have no parent yet */
	GHashTable *names;
	json_t *rows;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared, not evaluated. */
#define EACH_NEIGHBOUR(far, fabric, at)                                                            \
	for (uint32_t far##_i = 0, far; (far = neighbour(fabric, at, &far##_i)) != NONE;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The fabric may have changed while it was listed, so a neighbour may be unknown. */
static uint32_t neighbour(const struct fabric *fabric, uint32_t at, uint32_t *index)
{
	const json_t *neighbours = json_object_get(fabric->switches[at], "neighbours");

	while (*index < json_array_size(neighbours)) {
		json_int_t far = json_integer_value(json_array_get(neighbours, (*index)++));

		if (far >= 0 && far < fabric->size && fabric->switches[far])
			return far;
	}
	return NONE;
}

static bool matches_any(char **patterns, const char *adapter)
{
	for (char **pattern = patterns; pattern && *pattern; pattern++)
		if (adapter && g_pattern_match_simple(*pattern, adapter))
			return true;
	return !patterns;
}

/* A host with several adapters goes by its first, which puts the hosts of one rail group together.
 */
static unsigned place_hosts(struct fabric *fabric, const json_t *nodes, char **adapters)
{
	g_autoptr(GHashTable) slots = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) placed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	json_auto_t *sorted = rows_sorted(nodes, "name");
	unsigned unnamed = 0;

	for (uint32_t at = 0; at < fabric->size; at++)
		if (fabric->switches[at])
			g_hash_table_insert(
				slots, (void *)member_text_or(fabric->switches[at], "guid", ""),
				&fabric->hosts[at]);
	for (size_t i = 0; i < json_array_size(sorted); i++) {
		const json_t *node = json_array_get(sorted, i);
		json_t **hosts =
			g_hash_table_lookup(slots, member_text_or(node, "attached_to_guid", ""));
		g_auto(GStrv) words = g_strsplit(member_text_or(node, "name", ""), " ", 3);

		if (!hosts || !member_is_true(node, "is_host"))
			continue;
		if (!words[0] || g_strv_length(words) > 2 ||
		    words[0][strspn(words[0], NAME_CHARACTERS)]) {
			unnamed++;
		} else if (matches_any(adapters, words[1]) &&
			   g_hash_table_add(placed, g_strdup(words[0]))) {
			*hosts = *hosts ? *hosts : json_array();
			json_array_append_new(*hosts, json_string(words[0]));
		}
	}
	return unnamed;
}

/* By distance from the switches that are surely leaves. Returns the highest. */
static uint32_t find_tiers(struct fabric *fabric)
{
	g_autofree uint32_t *queue = g_new(uint32_t, fabric->size);
	uint32_t count = 0;
	long long most = 1;

	for (uint32_t at = 0; at < fabric->size; at++)
		most = MAX(most, member_number(fabric->switches[at], "hosts"));
	for (uint32_t at = 0; at < fabric->size; at++)
		if (member_number(fabric->switches[at], "hosts") * LEAF_FACTOR > most) {
			fabric->tiers[at] = 0;
			queue[count++] = at;
		}
	for (uint32_t next = 0; next < count; next++)
		EACH_NEIGHBOUR(far, fabric, queue[next])
			if (fabric->tiers[far] == NONE) {
				fabric->tiers[far] = fabric->tiers[queue[next]] + 1;
				queue[count++] = far;
			}
	return count ? fabric->tiers[queue[count - 1]] : 0;
}

static char *unique_name(struct fabric *fabric, const char *wanted, const json_t *sw)
{
	g_autofree char *plain =
		g_strcanon(g_strndup(wanted, NAME_LENGTH_MAX), NAME_CHARACTERS, '_');
	char *name = *plain && !g_hash_table_contains(fabric->names, plain)
			     ? g_strdup(plain)
			     : g_strdup_printf("%s-%s", plain, member_text_or(sw, "guid", ""));

	g_hash_table_add(fabric->names, name);
	return name;
}

static void add_leaves(struct fabric *fabric, const json_t *switches)
{
	json_auto_t *sorted = rows_sorted(switches, "name");

	for (size_t i = 0; i < json_array_size(sorted); i++) {
		const json_t *sw = json_array_get(sorted, i);
		struct group leaf = { .at = member_number(sw, "slot") };

		if (!fabric->hosts[leaf.at])
			continue;
		leaf.name = unique_name(fabric, member_text_or(sw, "name", ""), sw);
		json_array_append_new(fabric->rows,
				      json_pack("{s:s, s:o}", "name", leaf.name, "nodes",
						g_steal_pointer(&fabric->hosts[leaf.at])));
		g_array_append_val(fabric->groups, leaf);
	}
}

/* Gives a parent to the groups that the sets now join. */
static void add_parents(struct fabric *fabric)
{
	g_autofree json_t **children = g_new0(json_t *, fabric->size);
	g_autoptr(GArray) former = g_steal_pointer(&fabric->groups);

	fabric->groups = g_array_new(FALSE, FALSE, sizeof(struct group));
	for (unsigned i = 0; i < former->len; i++) {
		struct group group = g_array_index(former, struct group, i);

		group.at = sets_find(fabric->sets, group.at);
		if (!children[group.at]) {
			children[group.at] = json_array();
			g_array_append_val(fabric->groups, group);
		}
		json_array_append_new(children[group.at], json_string(group.name));
	}
	for (unsigned i = 0; i < fabric->groups->len; i++) {
		struct group *group = &g_array_index(fabric->groups, struct group, i);
		json_auto_t *names = children[group->at];
		g_autofree char *name = g_strdup_printf("group%zu", json_array_size(fabric->rows));

		if (json_array_size(names) == 1)
			continue;
		group->name = unique_name(fabric, name, fabric->switches[group->at]);
		json_array_append_new(fabric->rows, json_pack("{s:s, s:O}", "name", group->name,
							      "switches", names));
	}
}

static void join_tiers(struct fabric *fabric, uint32_t upper, uint32_t lower)
{
	for (uint32_t at = 0; at < fabric->size; at++)
		EACH_NEIGHBOUR(far, fabric, at)
			if (fabric->tiers[at] == upper && fabric->tiers[far] == lower)
				sets_join(fabric->sets, at, far);
}

/* A leaf with few hosts lies beyond its spines by distance, but unlike a core it has only one
 * pod's. */
static void join_sparse_leaves(struct fabric *fabric, uint32_t tier)
{
	for (uint32_t at = 0; at < fabric->size; at++) {
		uint32_t only = NONE;
		bool has_one = fabric->tiers[at] == tier + 1;

		EACH_NEIGHBOUR(far, fabric, at) {
			only = only == NONE ? sets_find(fabric->sets, far) : only;
			has_one &=
				fabric->tiers[far] == tier && sets_find(fabric->sets, far) == only;
		}
		if (has_one && only != NONE)
			sets_join(fabric->sets, only, at);
	}
}

static void add_tiers(struct fabric *fabric)
{
	uint32_t top = find_tiers(fabric);

	for (uint32_t tier = 0; tier <= top; tier++) {
		if (tier) {
			join_tiers(fabric, tier, tier - 1);
			join_sparse_leaves(fabric, tier);
			add_parents(fabric);
		}
		/* Cables within a tier, as between the groups of a dragonfly+, make a level of
		 * their own. */
		join_tiers(fabric, tier, tier);
		add_parents(fabric);
	}
}

json_t *hierarchy_of(const json_t *switches, const json_t *nodes, char **adapters,
		     unsigned *unnamed)
{
	struct fabric fabric = { .groups = g_array_new(FALSE, FALSE, sizeof(struct group)),
				 .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								NULL),
				 .rows = json_array() };

	for (size_t i = 0; i < json_array_size(switches); i++)
		fabric.size =
			MAX(fabric.size, member_number(json_array_get(switches, i), "slot") + 1);
	fabric.switches = g_new0(const json_t *, fabric.size + 1);
	fabric.hosts = g_new0(json_t *, fabric.size + 1);
	fabric.tiers = unset_array_new(fabric.size);
	fabric.sets = indices_new(fabric.size);

	for (size_t i = 0; i < json_array_size(switches); i++)
		fabric.switches[member_number(json_array_get(switches, i), "slot")] =
			json_array_get(switches, i);
	*unnamed = place_hosts(&fabric, nodes, adapters);
	add_leaves(&fabric, switches);
	add_tiers(&fabric);
	g_free(fabric.switches);
	g_free(fabric.hosts);
	g_free(fabric.tiers);
	g_free(fabric.sets);
	g_array_unref(fabric.groups);
	g_hash_table_unref(fabric.names);
	return fabric.rows;
}
