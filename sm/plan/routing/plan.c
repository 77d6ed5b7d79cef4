#include "sm/plan/routing/plan.h"

#include "sm/config/hash.h"

#include <stdlib.h>

struct route_policy *route_policy_new(const struct config *config)
{
	struct route_policy *policy = g_new0(struct route_policy, 1);

	policy->engines = g_strdupv(config->routing_engine);
	/* Nothing changes these once they are read, and the routes can run to millions. */
	if (config->root_guids)
		policy->root_guids = g_array_ref(config->root_guids);
	if (config->file_routes)
		policy->file_routes = g_array_ref(config->file_routes);
	if (config->port_orders)
		policy->port_orders = g_array_ref(config->port_orders);
	if (config->routing_order)
		policy->routing_order = g_array_ref(config->routing_order);
	return policy;
}

void route_policy_free(struct route_policy *policy)
{
	g_strfreev(policy->engines);
	g_clear_pointer(&policy->root_guids, g_array_unref);
	g_clear_pointer(&policy->file_routes, g_array_unref);
	g_clear_pointer(&policy->port_orders, g_array_unref);
	g_clear_pointer(&policy->routing_order, g_array_unref);
	g_free(policy);
}

uint64_t route_policy_hash(const struct config *config)
{
	uint64_t hash =
		hash_add(hash_add(0, config->root_guid_file.meaning), config->lfts_file.meaning);

	hash = hash_add(hash_add(hash, config->port_search_ordering_file.meaning),
			config->guid_routing_order_file.meaning);
	for (char **name = config->routing_engine; name && *name; name++)
		hash = hash_add_text(hash, *name);
	return hash;
}

void route_plan_add_tables(struct route_plan *plan)
{
	size_t stride = lft_stride(plan->lid_count);

	plan->table_bytes = plan->switch_count * stride;
	plan->tables = g_realloc(plan->tables, plan->table_bytes);
	for (size_t at = 0; at < plan->switch_count; at++)
		plan->switches[at].lft = plan->tables + at * stride;
}

void route_plan_clear_texts(struct route_plan *plan)
{
	g_clear_pointer(&plan->fallback, g_free);
	g_clear_pointer(&plan->flaw, g_free);
	g_clear_pointer(&plan->unlisted_roots, g_free);
	g_clear_pointer(&plan->imbalance, g_free);
}

void route_plan_free(struct route_plan *plan)
{
	for (size_t at = 0; at < plan->switch_count; at++) {
		g_free(plan->switches[at].name);
		g_free(plan->switches[at].links);
		g_free(plan->switches[at].last_hop_inputs);
		g_free(plan->switches[at].tree_inputs);
	}
	g_free(plan->tables);
	g_free(plan->switches);
	g_free(plan->targets);
	g_clear_pointer(&plan->policy, route_policy_free);
	route_plan_clear_texts(plan);
	g_free(plan);
}

void route_plan_set_vl(struct route_plan *plan, struct turn turn, bool is_last_hop_vl)
{
	struct route_switch *sw = &plan->switches[turn.at];

	if (!sw->last_hop_inputs)
		sw->last_hop_inputs = g_new0(struct port_mask, PORT_MASK_BITS);
	port_mask_set(&sw->last_hop_inputs[turn.out], turn.in, is_last_hop_vl);
}

bool route_plan_uses_last_hop_vl(const struct route_plan *plan)
{
	for (size_t at = 0; at < plan->switch_count; at++) {
		const struct route_switch *sw = &plan->switches[at];

		for (unsigned port = 1; sw->last_hop_inputs && port <= sw->port_count; port++)
			if (!port_mask_is_empty(&sw->last_hop_inputs[port]))
				return true;
	}
	return false;
}

bool route_plan_allows_turn(const struct route_plan *plan, struct turn turn, bool is_last)
{
	const struct route_link *in = route_plan_far_end(plan, turn.at, turn.in);

	if (!in || !route_plan_far_end(plan, turn.at, turn.out))
		return true;
	return route_plan_changes_vl(plan, turn)
		       ? is_last
		       : in->rank <= plan->switches[turn.at].links[turn.out].rank;
}

void route_switch_append(GString *text, const struct route_switch *sw)
{
	g_string_append_printf(text, "%s (" GUID_FORMAT ")", sw->name, sw->guid);
}

/* Switches and targets both begin with their GUID. */
static int compare_guids(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

const struct route_switch *route_plan_switch(const struct route_plan *plan, uint64_t guid)
{
	return bsearch(&guid, plan->switches, plan->switch_count, sizeof(*plan->switches),
		       compare_guids);
}

const struct route_target *route_plan_target(const struct route_plan *plan, uint64_t guid)
{
	if (!plan->target_count)
		return NULL;
	return bsearch(&guid, plan->targets, plan->target_count, sizeof(*plan->targets),
		       compare_guids);
}

void route_plan_sort(struct route_plan *plan)
{
	g_autofree uint64_t *guids = g_new(uint64_t, plan->switch_count);
	g_autofree uint32_t *moved_to = g_new(uint32_t, plan->switch_count);

	for (size_t at = 0; at < plan->switch_count; at++)
		guids[at] = plan->switches[at].guid;
	qsort(plan->switches, plan->switch_count, sizeof(*plan->switches), compare_guids);
	if (plan->target_count)
		qsort(plan->targets, plan->target_count, sizeof(*plan->targets), compare_guids);
	for (size_t at = 0; at < plan->switch_count; at++)
		moved_to[at] = route_plan_switch(plan, guids[at]) - plan->switches;
	for (size_t i = 0; i < plan->target_count; i++)
		plan->targets[i].home = moved_to[plan->targets[i].home];
	for (size_t at = 0; at < plan->switch_count; at++)
		for (unsigned port = 1; port <= plan->switches[at].port_count; port++) {
			struct route_link *link = &plan->switches[at].links[port];

			if (link->far != NO_SWITCH)
				link->far = moved_to[link->far];
		}
}
