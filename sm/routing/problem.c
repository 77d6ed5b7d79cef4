#include "sm/routing/problem.h"

#include "sm/config/hash.h"
#include "sm/mad/attributes.h"

#include <stdlib.h>

#define BYTES_SHED_AT_ONCE (4 << 20)

struct route_policy *route_policy_new(const struct config *config)
{
	struct route_policy *policy = g_new0(struct route_policy, 1);

	policy->engines = g_strdupv(config->routing_engine);
	/* Nothing changes these once they are read, and the routes can run to millions. */
	if (config->root_guids)
		policy->root_guids = g_array_ref(config->root_guids);
	if (config->file_routes)
		policy->file_routes = g_array_ref(config->file_routes);
	return policy;
}

void route_policy_free(struct route_policy *policy)
{
	g_strfreev(policy->engines);
	g_clear_pointer(&policy->root_guids, g_array_unref);
	g_clear_pointer(&policy->file_routes, g_array_unref);
	g_free(policy);
}

uint64_t route_policy_hash(const struct config *config)
{
	uint64_t hash =
		hash_add(hash_add(0, config->root_guid_file.meaning), config->lfts_file.meaning);

	for (char **name = config->routing_engine; name && *name; name++)
		hash = hash_add_text(hash, *name);
	return hash;
}

void route_problem_add_tables(struct route_problem *problem)
{
	/* An odd number of cache lines, or one LID's entries would all compete for the same few. */
	size_t stride = problem->lid_count | LFT_BLOCK_SIZE;

	problem->table_bytes = problem->switch_count * stride;
	problem->tables = g_malloc(problem->table_bytes);
	for (size_t at = 0; at < problem->switch_count; at++)
		problem->switches[at].lft = problem->tables + at * stride;
}

void route_problem_free(struct route_problem *problem)
{
	for (size_t at = 0; at < problem->switch_count; at++) {
		g_free(problem->switches[at].name);
		g_free(problem->switches[at].links);
	}
	g_free(problem->tables);
	g_free(problem->switches);
	g_free(problem->targets);
	g_clear_pointer(&problem->policy, route_policy_free);
	g_free(problem->fallback);
	g_free(problem->flaw);
	g_free(problem);
}

bool route_problem_shed(struct route_problem *problem)
{
	problem->table_bytes -= MIN(problem->table_bytes, BYTES_SHED_AT_ONCE);
	problem->tables = g_realloc(problem->tables, problem->table_bytes);
	return !problem->table_bytes;
}

/* Switches and targets both begin with their GUID. */
static int compare_guids(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

const struct route_switch *route_problem_switch(const struct route_problem *problem, uint64_t guid)
{
	return bsearch(&guid, problem->switches, problem->switch_count, sizeof(*problem->switches),
		       compare_guids);
}

const struct route_target *route_problem_target(const struct route_problem *problem, uint64_t guid)
{
	if (!problem->target_count)
		return NULL;
	return bsearch(&guid, problem->targets, problem->target_count, sizeof(*problem->targets),
		       compare_guids);
}

void route_problem_sort(struct route_problem *problem)
{
	g_autofree uint64_t *guids = g_new(uint64_t, problem->switch_count);
	g_autofree uint32_t *moved_to = g_new(uint32_t, problem->switch_count);

	for (size_t at = 0; at < problem->switch_count; at++)
		guids[at] = problem->switches[at].guid;
	qsort(problem->switches, problem->switch_count, sizeof(*problem->switches), compare_guids);
	if (problem->target_count)
		qsort(problem->targets, problem->target_count, sizeof(*problem->targets),
		      compare_guids);
	for (size_t at = 0; at < problem->switch_count; at++)
		moved_to[at] = route_problem_switch(problem, guids[at]) - problem->switches;
	for (size_t i = 0; i < problem->target_count; i++)
		problem->targets[i].home = moved_to[problem->targets[i].home];
	for (size_t at = 0; at < problem->switch_count; at++)
		for (unsigned port = 1; port <= problem->switches[at].port_count; port++) {
			struct route_link *link = &problem->switches[at].links[port];

			if (link->far != NO_SWITCH)
				link->far = moved_to[link->far];
		}
}
