#include "sm/config/qos_policy.h"

#include "sm/config/formats.h"
#include "sm/config/hash.h"
#include "sm/config/ranges.h"
#include "sm/mad/mad.h"

static void free_group(void *item)
{
	struct port_group *group = item;

	ranges_free(group->guids);
	ranges_free(group->pkeys);
	g_hash_table_unref(group->port_names);
	g_free(group);
}

static void free_level(void *item)
{
	struct qos_level *level = item;

	ranges_free(level->pkeys);
	g_free(level);
}

static void free_rule(void *item)
{
	struct qos_rule *rule = item;

	g_ptr_array_unref(rule->sources);
	g_ptr_array_unref(rule->destinations);
	ranges_free(rule->qos_classes);
	ranges_free(rule->service_ids);
	ranges_free(rule->pkeys);
	g_free(rule);
}

struct qos_policy *qos_policy_new(void)
{
	struct qos_policy *policy = g_new0(struct qos_policy, 1);

	policy->groups = g_ptr_array_new_with_free_func(free_group);
	policy->levels = g_ptr_array_new_with_free_func(free_level);
	policy->rules = g_ptr_array_new_with_free_func(free_rule);
	policy->ulp_rules = g_ptr_array_new_with_free_func(free_rule);
	return policy;
}

void qos_policy_free(struct qos_policy *policy)
{
	if (!policy)
		return;
	g_ptr_array_unref(policy->groups);
	g_ptr_array_unref(policy->levels);
	g_ptr_array_unref(policy->rules);
	g_ptr_array_unref(policy->ulp_rules);
	g_free(policy);
}

struct port_group *qos_policy_add_group(struct qos_policy *policy)
{
	struct port_group *group = g_new0(struct port_group, 1);

	group->port_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_ptr_array_add(policy->groups, group);
	return group;
}

struct qos_level *qos_policy_add_level(struct qos_policy *policy)
{
	struct qos_level *level = g_new(struct qos_level, 1);

	*level = (struct qos_level){ QOS_UNSET, QOS_UNSET, QOS_UNSET, QOS_UNSET, NULL };
	g_ptr_array_add(policy->levels, level);
	return level;
}

struct qos_rule *qos_policy_add_rule(struct qos_policy *policy, bool is_ulp)
{
	struct qos_rule *rule = g_new0(struct qos_rule, 1);

	rule->sources = g_ptr_array_new();
	rule->destinations = g_ptr_array_new();
	g_ptr_array_add(is_ulp ? policy->ulp_rules : policy->rules, rule);
	return rule;
}

static void finish_group(struct port_group *group)
{
	GHashTableIter at;

	group->meaning = hash_add(ranges_finish(group->guids), ranges_finish(group->pkeys));
	group->meaning = hash_add(group->meaning, group->kinds);
	g_hash_table_iter_init(&at, group->port_names);
	for (void *name; g_hash_table_iter_next(&at, &name, NULL);)
		group->meaning += hash_add_text(0, name);
}

static uint64_t finish_level(const struct qos_level *level)
{
	uint64_t hash = hash_add(ranges_finish(level->pkeys), level->sl);

	return hash_add(hash_add(hash_add(hash, level->mtu_limit), level->rate_limit),
			level->packet_life);
}

static uint64_t hash_groups(const GPtrArray *groups)
{
	uint64_t sum = 0;

	EACH_ITEM(const struct port_group, group, groups)
		sum += group->meaning;
	return sum;
}

static uint64_t finish_rules(uint64_t hash, const GPtrArray *rules)
{
	EACH_ITEM(const struct qos_rule, rule, rules) {
		hash = hash_add(hash, hash_groups(rule->sources));
		hash = hash_add(hash, hash_groups(rule->destinations));
		hash = hash_add(hash, ranges_finish(rule->qos_classes));
		hash = hash_add(hash, ranges_finish(rule->service_ids));
		hash = hash_add(hash, ranges_finish(rule->pkeys));
		hash = hash_add(hash, finish_level(rule->level));
	}
	return hash;
}

uint64_t qos_policy_finish(struct qos_policy *policy)
{
	EACH_ITEM(struct port_group, group, policy->groups)
		finish_group(group);
	return finish_rules(finish_rules(finish_level(policy->default_level), policy->rules),
			    policy->ulp_rules);
}

static bool has_name(const struct port_group *group, const struct qos_port *port)
{
	if (!g_hash_table_size(group->port_names) || !port->description)
		return false;

	g_autofree char *name = g_strdup_printf("%s/P%u", port->description, port->number);

	return g_hash_table_contains(group->port_names, name);
}

static bool has_key(const struct port_group *group, const struct partitions *partitions,
		    const struct qos_port *port)
{
	if (!group->pkeys)
		return false;

	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));

	partitions_keys_of(partitions, &port->port, keys);
	for (size_t i = 0; i < keys->len; i++)
		if (ranges_contain(group->pkeys, g_array_index(keys, uint16_t, i) & PKEY_BASE_MASK))
			return true;
	return false;
}

static bool has_kind(const struct port_group *group, const struct partition_port *port)
{
	bool is_known = port->node_type >= NODE_CA && port->node_type <= NODE_ROUTER;

	return (is_known && group->kinds & 1U << port->node_type) ||
	       (port->is_self && group->kinds & QOS_SELF_BIT);
}

static bool port_matches(const GPtrArray *groups, const struct partitions *partitions,
			 const struct qos_port *port)
{
	EACH_ITEM(const struct port_group, group, groups)
		if (has_kind(group, &port->port) || ranges_contain(group->guids, port->port.guid) ||
		    has_name(group, port) || has_key(group, partitions, port))
			return true;
	return !groups->len;
}

static bool field_matches(const GArray *wanted, bool is_given, uint64_t value)
{
	return !wanted || (is_given && ranges_contain(wanted, value));
}

static const struct qos_level *first_match(const GPtrArray *rules,
					   const struct partitions *partitions,
					   const struct qos_query *query)
{
	EACH_ITEM(const struct qos_rule, rule, rules)
		if (field_matches(rule->qos_classes, query->has_qos_class, query->qos_class) &&
		    field_matches(rule->service_ids, query->has_service_id, query->service_id) &&
		    field_matches(rule->pkeys, query->has_pkey, query->pkey & PKEY_BASE_MASK) &&
		    port_matches(rule->sources, partitions, &query->source) &&
		    port_matches(rule->destinations, partitions, &query->destination))
			return rule->level;
	return NULL;
}

const struct qos_level *qos_level_for(const struct config *config, const struct qos_query *query)
{
	const struct qos_policy *policy = config->qos_policy;

	if (!config->qos || !policy)
		return NULL;

	const struct qos_level *level = first_match(policy->rules, config->partitions, query);

	if (!level)
		level = first_match(policy->ulp_rules, config->partitions, query);
	return level ? level : policy->default_level;
}

bool qos_level_allows_pkey(const struct qos_level *level, uint16_t pkey)
{
	return field_matches(level->pkeys, true, pkey & PKEY_BASE_MASK);
}
