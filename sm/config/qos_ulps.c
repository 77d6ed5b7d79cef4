#include "sm/config/qos_ulps.h"

#include "sm/config/ranges.h"
#include "sm/mad/mad.h"

/* Protocols that are known by a service ID, whose low 16 bits are a TCP port. */
static const struct service {
	const char *name;
	uint64_t base;
	uint16_t first_port, last_port; /* when the rule gives none */
} services[] = {
	{ "sdp", 0x10000, 0, UINT16_MAX },
	{ "rds", 0x1060000, 0x48ca, 0x48ca },
	{ "iser", 0x1060000, 0x0cbc, 0x0cbc },
};

static struct qos_rule *add_rule(struct qos_policy *policy, const struct qos_level *level)
{
	struct qos_rule *rule = qos_policy_add_rule(policy, true);

	rule->level = level;
	return rule;
}

static bool add_port_rules(struct qos_policy *policy, const struct source *source,
			   const struct qos_level *level, const char *criterion, char *list)
{
	struct port_group *group = qos_policy_add_group(policy);

	if (starts_with(criterion, "source"))
		g_ptr_array_add(add_rule(policy, level)->sources, group);
	if (!same_word(criterion, "source-port-guid"))
		g_ptr_array_add(add_rule(policy, level)->destinations, group);
	return ranges_parse(&group->guids, source, list, 0, UINT64_MAX);
}

static bool add_rules(struct qos_policy *policy, const struct source *source,
		      const struct qos_level *level, const char *protocol, char *list)
{
	const char *criterion = list ? take_word(&list) : "";
	bool is_any = same_word(protocol, "any"), is_ipoib = same_word(protocol, "ipoib");

	for (const struct service *at = services; at < services + G_N_ELEMENTS(services); at++) {
		if (same_word(protocol, at->name) && same_word(criterion, "port-num"))
			return ranges_parse(&add_rule(policy, level)->service_ids, source, list,
					    at->base, UINT16_MAX);
		if (same_word(protocol, at->name) && !list) {
			ranges_add(&add_rule(policy, level)->service_ids, at->base + at->first_port,
				   at->base + at->last_port);
			return true;
		}
	}
	if (is_ipoib && !list) {
		ranges_add(&add_rule(policy, level)->pkeys, PKEY_DEFAULT, PKEY_DEFAULT);
		return true;
	}
	if ((is_any || is_ipoib) && same_word(criterion, "pkey"))
		return ranges_parse_pkeys(&add_rule(policy, level)->pkeys, source, list);
	if (is_any && same_word(criterion, "service-id"))
		return ranges_parse(&add_rule(policy, level)->service_ids, source, list, 0,
				    UINT64_MAX);
	if (((is_any || same_word(protocol, "srp")) && same_word(criterion, "target-port-guid")) ||
	    (is_any && (same_word(criterion, "source-port-guid") ||
			same_word(criterion, "source-target-port-guid"))))
		return add_port_rules(policy, source, level, criterion, list);
	return SOURCE_FAIL(
		source,
		"a rule must be for default; sdp, rds or iser [, port-num]; ipoib [, pkey]; "
		"srp, target-port-guid; or any, with service-id, pkey, target-port-guid, "
		"source-port-guid or source-target-port-guid");
}

bool qos_ulps_parse(struct qos_policy *policy, const struct source *source, char *line)
{
	const char *sl_text = split_at(line, ':');
	char *list = split_at(line, ',');
	struct qos_level *level = qos_policy_add_level(policy);
	uint64_t sl;

	if (!sl_text)
		return SOURCE_FAIL(source, "expected 'PROTOCOL : SL' or end-qos-ulps");
	if (!source_number(source, "an SL", sl_text, QOS_SLS - 1, &sl))
		return false;
	level->sl = (int)sl;
	if (list || !same_word(line, "default"))
		return add_rules(policy, source, level, line, list);
	policy->default_level = level;
	return true;
}
