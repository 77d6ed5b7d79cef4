#include "sm/plan/cabling.h"

#include "sm/config/hash.h"
#include "sm/model/names.h"
#include "sm/model/slow_links.h"

#include <string.h>

/* Of things that are alike: how many there are, and the commonest value among them. */
struct tally {
	uint64_t key, usual;
	unsigned count, usual_count;
};

struct uplinks {
	unsigned count, most_to_one;
	uint64_t ends; /* a hash of where they lead, in any order */
};

struct survey {
	const struct state *state;
	GArray *oddities;
	bool *is_joined; /* by slot: a switch of the largest set, whose level means something */
};

#define ADD(survey, ...) g_array_append_vals((survey)->oddities, &(struct oddity){ __VA_ARGS__ }, 1)

static struct tally *tally_of(GHashTable *tallies, uint64_t key)
{
	struct tally *tally = g_hash_table_lookup(tallies, &key);

	if (!tally) {
		tally = g_new0(struct tally, 1);
		tally->key = key;
		g_hash_table_insert(tallies, &tally->key, tally);
	}
	return tally;
}

static void count_value(GHashTable *tallies, uint64_t like, uint64_t value)
{
	struct tally *all = tally_of(tallies, like);
	unsigned count = ++tally_of(tallies, hash_add(mix64(like), value))->count;

	all->count++;
	if (count > all->usual_count) {
		all->usual_count = count;
		all->usual = value;
	}
}

/* Gives `mark` to each switch that is joined to `first`, and returns their number. */
static unsigned mark_joined(const struct node *first, unsigned *marks, unsigned mark)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new();

	marks[first->slot] = mark;
	g_ptr_array_add(found, (void *)first);
	for (unsigned i = 0; i < found->len; i++)
		EACH_PORT(port, (const struct node *)found->pdata[i])
			if (far_switch(port) && !marks[far_switch(port)->slot]) {
				marks[far_switch(port)->slot] = mark;
				g_ptr_array_add(found, port->far->node);
			}
	return found->len;
}

static void find_cut_off(const struct survey *survey)
{
	g_autofree unsigned *marks = g_new0(unsigned, survey->state->node_slots->len);
	unsigned sets = 0, largest = 0, most = 0;

	EACH_SWITCH(node, survey->state) {
		unsigned size = marks[node->slot] ? 0 : mark_joined(node, marks, ++sets);

		if (size > most) {
			most = size;
			largest = sets;
		}
	}
	EACH_SWITCH(node, survey->state) {
		survey->is_joined[node->slot] = marks[node->slot] == largest;
		if (!survey->is_joined[node->slot])
			ADD(survey, ODD_CUT_OFF, .port = node->ports);
	}
}

static void claim_lids(const struct survey *survey, const struct port **holders,
		       const struct port *port)
{
	unsigned count = 1U << port->info.lmc, first = port->info.lid & ~(count - 1);
	bool is_reported = false;

	if (!port->info.lid || port->info.lid > LID_UNICAST_MAX)
		return;
	for (unsigned lid = first; lid < first + count; lid++) {
		if (!holders[lid]) {
			holders[lid] = port;
		} else if (!is_reported) {
			ADD(survey, ODD_SHARED_LID, port, holders[lid], .value = lid);
			is_reported = true;
		}
	}
}

static void find_shared_lids(const struct survey *survey)
{
	g_autofree const struct port **holders = g_new0(const struct port *, LID_UNICAST_MAX + 1);

	EACH_NODE(node, survey->state) {
		if (node_is_switch(node))
			claim_lids(survey, holders, node->ports);
		else
			EACH_PORT(port, node)
				if (port->far)
					claim_lids(survey, holders, port);
	}
}

static void find_odd_cables(const struct survey *survey, bool is_tree)
{
	EACH_SWITCH(node, survey->state)
		EACH_PORT(port, node) {
			const struct node *far = far_switch(port);

			if (!far || !port_is_first_end(port))
				continue;

			int apart = ABS(node->record.level - far->record.level);

			if (far == node)
				ADD(survey, ODD_SELF_CABLE, port, .value = port->far->number);
			else if (is_tree && survey->is_joined[node->slot] && apart != 1)
				ADD(survey, apart ? ODD_SKIPPING_CABLE : ODD_LEVEL_CABLE,
				    .port = port);
		}
}

static bool is_uplink(const struct port *port)
{
	return far_switch(port) && far_switch(port)->record.level < port->node->record.level;
}

/* `cables` is scratch space by slot, which is zero before and after. */
static struct uplinks uplinks_of(const struct node *node, uint8_t *cables)
{
	struct uplinks uplinks = { 0 };

	EACH_PORT(port, node)
		if (is_uplink(port)) {
			unsigned to_this = ++cables[port->far->node->slot];

			uplinks.count++;
			uplinks.most_to_one = MAX(uplinks.most_to_one, to_this);
			uplinks.ends += mix64(port->far->node->record.guid);
		}
	EACH_PORT(port, node)
		if (is_uplink(port))
			cables[port->far->node->slot] = 0;
	return uplinks;
}

static uint64_t like_of_switch(const struct node *node)
{
	return node->record.level << 8 | node->record.info.port_count;
}

/* The value that more than half have, or else zero. */
static uint64_t majority(GHashTable *tallies, uint64_t like)
{
	const struct tally *all = tally_of(tallies, like);

	return 2 * all->usual_count > all->count ? all->usual : 0;
}

/*
 * The leaves of a pod have the same spines. One that matches no other, under a spine of some that
 * do, has a cable in the wrong pod or the wrong spine.
 */
static void find_odd_ends(const struct survey *survey, GPtrArray *regular,
			  const struct uplinks *uplinks)
{
	g_autoptr(GHashTable) ends = guid_table_new(g_free);
	g_autoptr(GHashTable) matched = guid_table_new(g_free);
	g_autofree bool *has_pod = g_new0(bool, survey->state->node_slots->len);

	EACH_ITEM(const struct node, node, regular)
		tally_of(ends, uplinks[node->slot].ends)->count++;
	EACH_ITEM(const struct node, node, regular) {
		bool matches = tally_of(ends, uplinks[node->slot].ends)->count > 1;

		count_value(matched, like_of_switch(node), matches);
		EACH_PORT(port, node)
			if (matches && is_uplink(port))
				has_pod[port->far->node->slot] = true;
	}
	EACH_ITEM(const struct node, node, regular) {
		if (tally_of(ends, uplinks[node->slot].ends)->count > 1 ||
		    !majority(matched, like_of_switch(node)))
			continue;
		EACH_PORT(port, node)
			if (is_uplink(port) && has_pod[port->far->node->slot]) {
				ADD(survey, ODD_UPLINK_ENDS, .port = node->ports);
				break;
			}
	}
}

/* Whether every switch under the first of its spines has just the uplinks that it has. */
static bool is_like_its_pod(const struct node *node, const struct uplinks *uplinks)
{
	EACH_PORT(up, node) {
		if (!is_uplink(up))
			continue;
		EACH_PORT(down, up->far->node)
			if (far_switch(down) && is_uplink(down->far) &&
			    uplinks[down->far->node->slot].ends != uplinks[node->slot].ends)
				return false;
		return true;
	}
	return false;
}

/* A dead spine leaves its whole pod short, which is one oddity. `pods` gives its index. */
static void add_few_uplinks(const struct survey *survey, GHashTable *pods, const struct node *node,
			    const struct uplinks *uplinks, unsigned usual)
{
	const struct uplinks *own = &uplinks[node->slot];
	struct tally *pod = is_like_its_pod(node, uplinks) ? tally_of(pods, own->ends) : NULL;

	if (pod && pod->count++) {
		g_array_index(survey->oddities, struct oddity, pod->usual).others++;
		return;
	}
	if (pod)
		pod->usual = survey->oddities->len;
	ADD(survey, ODD_FEW_UPLINKS, node->ports, .value = own->count, .usual = usual);
}

static void find_odd_uplinks(const struct survey *survey)
{
	unsigned slots = survey->state->node_slots->len;
	g_autofree struct uplinks *uplinks = g_new0(struct uplinks, slots);
	g_autofree uint8_t *cables = g_new0(uint8_t, slots);
	g_autoptr(GHashTable) counts = guid_table_new(g_free);
	g_autoptr(GHashTable) spreads = guid_table_new(g_free);
	g_autoptr(GHashTable) pods = guid_table_new(g_free);
	g_autoptr(GPtrArray) regular = g_ptr_array_new();

	EACH_SWITCH(node, survey->state) {
		if (!survey->is_joined[node->slot])
			continue;
		uplinks[node->slot] = uplinks_of(node, cables);
		count_value(counts, like_of_switch(node), uplinks[node->slot].count);
		count_value(spreads, like_of_switch(node), uplinks[node->slot].most_to_one);
	}
	EACH_SWITCH(node, survey->state) {
		const struct uplinks *own = &uplinks[node->slot];
		unsigned count = majority(counts, like_of_switch(node));
		unsigned most_to_one = majority(spreads, like_of_switch(node));

		if (!survey->is_joined[node->slot] || !count || own->count > count)
			continue;
		if (own->count < count)
			add_few_uplinks(survey, pods, node, uplinks, count);
		else if (most_to_one && own->most_to_one > most_to_one)
			ADD(survey, ODD_UPLINK_SPREAD, node->ports, .value = own->most_to_one,
			    .usual = most_to_one);
		else
			g_ptr_array_add(regular, (void *)node);
	}
	find_odd_ends(survey, regular, uplinks);
}

static bool leads_to_host(const struct survey *survey, const struct port *port)
{
	return survey->is_joined[port->node->slot] && port->far && node_is_host(port->far->node) &&
	       port->far->node->record.info.type != NODE_ROUTER;
}

static void find_high_hosts(const struct survey *survey)
{
	unsigned hosts[UINT8_MAX + 1] = { 0 }, leaf_level = 0;

	EACH_SWITCH(node, survey->state)
		EACH_PORT(port, node)
			hosts[node->record.level] += leads_to_host(survey, port);
	for (unsigned level = 0; level <= UINT8_MAX; level++)
		if (hosts[level] >= hosts[leaf_level])
			leaf_level = level;
	EACH_SWITCH(node, survey->state)
		EACH_PORT(port, node)
			if (node->record.level < leaf_level && leads_to_host(survey, port))
				ADD(survey, ODD_HIGH_HOST, .port = port);
}

static void find_slow_links(const struct survey *survey, const struct config *config)
{
	EACH_NODE(node, survey->state)
		EACH_PORT(port, node) {
			if (!port->far || !port_is_first_end(port))
				continue;

			struct shortfall shortfall = link_shortfall(config, port);

			if (shortfall.kind)
				ADD(survey,
				    shortfall.kind == SHORT_OF_ITS_ENDS ? ODD_DEGRADED_LINK
									: ODD_SLOW_LINK,
				    .port = port);
		}
}

static void find_shared_descriptions(const struct survey *survey)
{
	g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree struct oddity *shared = g_new0(struct oddity, survey->state->node_slots->len);

	EACH_NODE(node, survey->state) {
		g_autofree char *text =
			g_strndup((const char *)node->record.description, NODE_DESCRIPTION_SIZE);
		struct oddity *first = g_hash_table_lookup(firsts, text);

		/* An adapter has its maker's name until its host has booted. */
		if (!node_is_host(node) || !*text || strstr(text, "Mellanox Technologies"))
			continue;
		if (!first) {
			shared[node->slot] =
				(struct oddity){ ODD_SHARED_DESCRIPTION, node->ports, .value = 1 };
			g_hash_table_insert(firsts, g_steal_pointer(&text), &shared[node->slot]);
		} else if (++first->value == 2) {
			first->other = node->ports;
		}
	}
	EACH_NODE(node, survey->state)
		if (shared[node->slot].other)
			g_array_append_val(survey->oddities, shared[node->slot]);
}

static int compare_kinds(const void *a, const void *b)
{
	return (int)((const struct oddity *)a)->kind - (int)((const struct oddity *)b)->kind;
}

GArray *cabling_oddities(const struct config *config, const struct state *state, bool is_tree)
{
	g_autofree bool *is_joined = g_new0(bool, state->node_slots->len);
	struct survey survey = { state, g_array_new(FALSE, FALSE, sizeof(struct oddity)),
				 is_joined };

	find_cut_off(&survey);
	find_shared_lids(&survey);
	find_odd_cables(&survey, is_tree);
	if (is_tree) {
		find_odd_uplinks(&survey);
		find_high_hosts(&survey);
	}
	find_slow_links(&survey, config);
	find_shared_descriptions(&survey);
	g_array_sort(survey.oddities, compare_kinds); /* which is stable */
	return survey.oddities;
}

char *oddity_text(const struct config *config, const struct oddity *oddity)
{
	const struct port *port = oddity->port;
	struct name name = port->far && oddity->kind != ODD_SHARED_LID ? cable_name(config, port)
								       : port_name(config, port);
	g_autofree char *shortfall = link_shortfall_text(config, port);

	switch (oddity->kind) {
	case ODD_CUT_OFF:
		return g_strdup_printf("%s is cut off from the other switches", name.text);
	case ODD_SHARED_LID:
		return g_strdup_printf("%s and %s both have LID %u",
				       port_name(config, oddity->other).text, name.text,
				       oddity->value);
	case ODD_SELF_CABLE:
		return g_strdup_printf("%s is cabled to its own port %u",
				       port_name(config, port).text, oddity->value);
	case ODD_LEVEL_CABLE:
		return g_strdup_printf("%s joins two switches of one level", name.text);
	case ODD_SKIPPING_CABLE:
		return g_strdup_printf("%s skips a level", name.text);
	case ODD_FEW_UPLINKS:
		if (oddity->others)
			return g_strdup_printf("%s and the other %u of its pod each have %u of the "
					       "usual %u uplinks: a switch above them may be down",
					       name.text, oddity->others, oddity->value,
					       oddity->usual);
		return g_strdup_printf("%s has %u %s, where most of its level have %u", name.text,
				       oddity->value, oddity->value == 1 ? "uplink" : "uplinks",
				       oddity->usual);
	case ODD_UPLINK_SPREAD:
		return g_strdup_printf("%s has %u uplinks to one switch, where most of its level "
				       "have no more than %u",
				       name.text, oddity->value, oddity->usual);
	case ODD_UPLINK_ENDS:
		return g_strdup_printf(
			"%s has its uplinks to other switches than its neighbours do", name.text);
	case ODD_HIGH_HOST:
		return g_strdup_printf("%s puts a host above the leaves", name.text);
	case ODD_DEGRADED_LINK:
	case ODD_SLOW_LINK:
		return g_strdup_printf("%s runs %s", name.text, shortfall);
	case ODD_SHARED_DESCRIPTION:
		return g_strdup_printf(
			"%u adapters have the description of %s, such as " GUID_FORMAT
			" and " GUID_FORMAT,
			oddity->value, name.text, port->node->record.guid,
			oddity->other->node->record.guid);
	}
	g_assert_not_reached();
}

const char *oddity_kind_name(enum oddity_kind kind)
{
	static const char *const names[] = {
		[ODD_CUT_OFF] = "cut_off",
		[ODD_SHARED_LID] = "shared_lid",
		[ODD_SELF_CABLE] = "self_cable",
		[ODD_LEVEL_CABLE] = "level_cable",
		[ODD_SKIPPING_CABLE] = "skipping_cable",
		[ODD_FEW_UPLINKS] = "few_uplinks",
		[ODD_UPLINK_SPREAD] = "uplink_spread",
		[ODD_UPLINK_ENDS] = "uplink_ends",
		[ODD_HIGH_HOST] = "high_host",
		[ODD_DEGRADED_LINK] = "degraded_link",
		[ODD_SLOW_LINK] = "slow_link",
		[ODD_SHARED_DESCRIPTION] = "shared_description",
	};

	return names[kind];
}
