/* qos-policy.conf as its parser builds it. Each GArray is a set of sm/config/ranges.h. */
#pragma once

#include "sm/config/qos.h"

#define QOS_SELF_BIT 1U /* in `kinds`, beside 1 << node type */

struct port_group {
	GArray *guids, *pkeys;
	GHashTable *port_names; /* "DESCRIPTION/P1" */
	unsigned kinds;
	uint64_t meaning;
};

/* A criterion that is NULL or empty matches every query. */
struct qos_rule {
	GPtrArray *sources, *destinations; /* struct port_group, not owned */
	GArray *qos_classes, *service_ids, *pkeys;
	const struct qos_level *level;
};

struct qos_policy {
	GPtrArray *groups, *levels;
	GPtrArray *rules, *ulp_rules; /* tried in this order */
	const struct qos_level *default_level;
};

struct qos_policy *qos_policy_new(void);
/* Each returns a blank one that the policy owns. */
struct port_group *qos_policy_add_group(struct qos_policy *policy);
struct qos_level *qos_policy_add_level(struct qos_policy *policy);
struct qos_rule *qos_policy_add_rule(struct qos_policy *policy, bool is_ulp);
/* Makes it ready for lookups, and returns a hash of what it means. Every rule needs a level. */
uint64_t qos_policy_finish(struct qos_policy *policy);
