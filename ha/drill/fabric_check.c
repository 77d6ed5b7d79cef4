#include "ha/drill/fabric_check.h"

#include "ha/drill/comparison.h"
#include "sm/fabric/smp_window.h"
#include "sm/sm.h"

#include <errno.h>
#include <string.h>

/* An end port. It is sent one SMP at a time, which leaves room for the master's own. */
struct target {
	uint64_t guid;
	struct fabric_check *check;
	struct smp_route route;
	struct endport_record record;
	GArray *readings; /* struct reading */
	unsigned next;
};

struct fabric_check {
	struct drill_env *env;
	struct smp_window *window;
	GTree *targets;
	bool is_verifying, has_more;
	uint64_t last_guid;
	unsigned targets_busy;
};

static void free_target(void *target)
{
	g_array_unref(((struct target *)target)->readings);
	g_free(target);
}

static void plan(struct target *target, enum smp_attribute attribute, uint32_t modifier)
{
	const struct reading reading = { .attribute = attribute, .modifier = modifier };

	g_array_append_val(target->readings, reading);
}

static void plan_tables(struct target *target, const struct node *node)
{
	for (unsigned block = 0; block < node_lft_blocks(node); block++)
		if (node_lft_block(node, block))
			plan(target, SMP_LFT, block);
	for (unsigned block = 0; block < node_mft_blocks(node); block++)
		for (unsigned position = 0; position < node_mft_positions(node); position++)
			if (node_mft_block(node, block, position))
				plan(target, SMP_MFT, mft_modifier(block, position));
}

static void plan_target(struct target *target, const struct endport *endport)
{
	unsigned guid_blocks = 0;

	plan(target, SMP_PORT_INFO, endport->port->number);
	EACH_ITEM(const struct pkey_record, record, endport->pkeys)
		plan(target, SMP_PKEY_TABLE, record->block);
	EACH_ITEM(const struct alias_record, record, endport->aliases)
		guid_blocks = MAX(guid_blocks, record->index / GUID_BLOCK_SIZE + 1U);
	for (unsigned block = 0; block < guid_blocks; block++)
		plan(target, SMP_GUID_INFO, block);
	if (node_is_switch(endport->port->node))
		plan_tables(target, endport->port->node);
}

/* The master's state says what there is to read, and how to get there. */
static struct target *add_next_target(struct fabric_check *check)
{
	struct sm *sm = twin_sm(check->env->twin);
	const struct subnet *subnet = sm ? sm_subnet(sm) : NULL;
	const struct endport *endport;
	struct dr_path path;

	while (subnet && check->last_guid < UINT64_MAX &&
	       (endport =
			guid_tree_ceiling(subnet_state(subnet)->endports, check->last_guid + 1))) {
		check->last_guid = endport->record.guid;
		if (!endport->port || !endport->record.in_service ||
		    !dr_routes_to(subnet_routes(subnet), endport->port, &path))
			continue;

		struct target *target = g_new(struct target, 1);

		*target = (struct target){
			.guid = endport->record.guid,
			.check = check,
			.route = { path, m_key_to_try(subnet_config(subnet), subnet_state(subnet),
						      endport->port, 0) },
			.record = endport->record,
			.readings = g_array_new(FALSE, FALSE, sizeof(struct reading)),
		};
		plan_target(target, endport);
		g_tree_insert(check->targets, &target->guid, target);
		return target;
	}
	return NULL;
}

static struct target *revisit_next_target(struct fabric_check *check)
{
	GTreeNode *place = g_tree_upper_bound(check->targets, &check->last_guid);
	struct target *target = place ? g_tree_node_value(place) : NULL;

	if (target) {
		check->last_guid = target->guid;
		target->next = 0;
	}
	return target;
}

static void on_read(void *context, const struct smp_result *result);

/* Returns false if the port has no attribute left to read. */
static bool read_next(struct target *target)
{
	if (target->next >= target->readings->len)
		return false;

	const struct reading *reading =
		&g_array_index(target->readings, struct reading, target->next);

	smp_send(target->check->window,
		 &(struct smp_request){ .target.port.node_guid = target->guid,
					.attribute = reading->attribute,
					.modifier = reading->modifier,
					.done = on_read,
					.context = target });
	return true;
}

static void visit_more(struct fabric_check *check)
{
	while (check->has_more && check->targets_busy < check->env->config->max_wire_smps) {
		struct target *target =
			check->is_verifying ? revisit_next_target(check) : add_next_target(check);

		check->has_more = target;
		check->targets_busy += target && read_next(target);
	}
}

/* What cannot be read before the failover says nothing about the failover, and is left out. */
static void record(struct target *target, const struct smp_result *result)
{
	if (!result->error)
		memcpy(g_array_index(target->readings, struct reading, target->next++).data,
		       result->data, SMP_DATA_SIZE);
	else if (result->error == -EPROTO)
		g_array_remove_index(target->readings, target->next);
	else
		g_array_set_size(target->readings, target->next);
}

static void verify(struct target *target, const struct smp_result *result)
{
	struct drill_env *env = target->check->env;

	if (!result->error)
		compare_reading(env, target->guid,
				&g_array_index(target->readings, struct reading, target->next),
				result->data);
	target->next = result->error ? target->readings->len : target->next + 1;
	if (target->next < target->readings->len)
		return;
	if (drill_report_check(&env->report, SUBJECT_REACHABLE, !result->error))
		drill_report_describe(&env->report, SUBJECT_REACHABLE, 0, "%s no longer answers",
				      env_name(env, target->guid).text);
	compare_reregistration(env, &target->record);
}

static void on_read(void *context, const struct smp_result *result)
{
	struct target *target = context;

	if (target->check->is_verifying)
		verify(target, result);
	else
		record(target, result);
	if (read_next(target))
		return;
	target->check->targets_busy--;
	visit_more(target->check);
}

static bool find_route(void *context, struct smp_target wanted, G_GNUC_UNUSED unsigned attempt,
		       struct smp_route *route)
{
	const struct fabric_check *check = context;
	const struct target *target = g_tree_lookup(check->targets, &wanted.port.node_guid);

	*route = target->route;
	return true;
}

struct fabric_check *fabric_check_new(struct drill_env *env)
{
	const struct config *config = env->config;
	struct fabric_check *check = g_new(struct fabric_check, 1);
	const struct smp_window_setup setup = {
		.runtime = env->runtime,
		.limits = { config->max_wire_smps, 1, config->transaction_timeout,
			    config->transaction_retries },
		.context = check,
		.find_route = find_route,
	};

	*check = (struct fabric_check){ env, smp_window_new(&setup), guid_tree_new(free_target),
					.has_more = true };
	visit_more(check);
	return check;
}

void fabric_check_free(struct fabric_check *check)
{
	smp_window_free(check->window);
	g_tree_unref(check->targets);
	g_free(check);
}

void fabric_check_verify(struct fabric_check *check)
{
	check->is_verifying = check->has_more = true;
	check->last_guid = 0;
	visit_more(check);
}

bool fabric_check_is_idle(const struct fabric_check *check)
{
	return !check->targets_busy;
}

bool fabric_check_receive(struct fabric_check *check, const struct smp *smp, bool timed_out)
{
	return smp_window_receive(check->window, smp, timed_out);
}
