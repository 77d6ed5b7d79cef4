#include "sm/survey/dry_run.h"

#include "sm/model/all_partitions.h"
#include "sm/model/registry.h"
#include "sm/plan/lids.h"
#include "sm/plan/port_order.h"
#include "sm/plan/routing/input.h"
#include "sm/plan/routing/routing.h"
#include "sm/sa/group_parameters.h"
#include "sm/survey/survey.h"

#include <string.h>

static const struct port *own_port(const struct dry_run *run)
{
	return state_port_by_guid(run->setup.state, run->setup.own_guid);
}

static struct route_plan *read_plan(const struct dry_run *run, const struct port *from,
				    enum route_goal goal)
{
	struct route_input *input =
		route_input_new(run->setup.config, run->setup.state, from, goal);

	while (!route_input_read_more(input))
		continue;

	struct route_plan *plan = route_input_end(input);

	plan->run_both = run->setup.runtime->platform.run_both;
	if (plan->switch_count)
		route_plan_sort(plan);
	return plan;
}

static void compare_ports(struct dry_run *run)
{
	run->port_changes =
		port_changes_new(run->setup.config, run->setup.state, run->setup.own_guid,
				 run->setup.state->subnet.standby_guid);
	EACH_NODE(node, run->setup.state) {
		if (run->setup.source == SOURCE_DUMP)
			port_changes_add_lmc(run->port_changes, node);
		else
			port_changes_add(run->port_changes, node);
		EACH_PORT(port, node)
			run->reregisters += port_is_configured(port) && node_is_host(node);
	}
}

static void judge_live_routes(struct dry_run *run)
{
	struct route_plan *plan = read_plan(run, own_port(run), ROUTE_REPAIR);

	route_judge(plan);
	run->has_live_routes = plan->switch_count;
	run->live_heaviest_link = plan->heaviest_link;
	run->live_flaw = g_strdup(plan->flaw);
	route_plan_free(plan);
}

static const struct port *end_port_at(const struct state *state, const GArray *ports,
				      unsigned index)
{
	const struct port *port =
		state_port_by_id(state, g_array_index(ports, struct port_id, index));

	return port->guid ? port : NULL;
}

static bool renumbers(const struct dry_run_setup *setup)
{
	return setup->config->reassign_lids && setup->source != SOURCE_MASTER;
}

/* A first start begins with those of guid2lid. */
static void forget_lids(const struct dry_run_setup *setup)
{
	const struct endport *endport;

	while ((endport = guid_tree_ceiling(setup->state->endports, 0)))
		registry_forget_port(setup->state, endport);
	if (!renumbers(setup))
		lids_import(setup->runtime, setup->config, setup->state);
}

static void give_lids(struct dry_run *run)
{
	const struct dry_run_setup *setup = &run->setup;
	struct state *state = setup->state;
	g_autoptr(GArray) ports = g_array_new(FALSE, FALSE, sizeof(struct port_id));
	struct lid_round round = { setup->runtime,  setup->config, state,
				   setup->own_guid, IDS_DENSE,	   .displaced = ports };
	const struct port *port;

	if (setup->source != SOURCE_MASTER)
		forget_lids(setup);
	list_ports_in_sweep_order(state, own_port(run), ports);
	lids_begin(&round);
	lids_honor_file(&round);
	for (unsigned i = 0; i < ports->len && !renumbers(setup); i++)
		if ((port = end_port_at(state, ports, i)))
			lids_keep(&round, port);
	for (unsigned i = 0; i < ports->len; i++)
		if ((port = end_port_at(state, ports, i)))
			lids_give(&round, port);
}

/* The report has master_sm_lid by itself. */
static bool moves_with_mastership(const struct dry_run *run, const struct port *port)
{
	return port->guid == run->setup.own_guid && run->setup.source == SOURCE_MASTER &&
	       port->info.lid == run->setup.config->master_sm_lid;
}

static void compare_lids(struct dry_run *run)
{
	EACH_ENDPORT(endport, run->setup.state) {
		const struct port *port = endport->port;

		if (!port)
			continue;

		struct lid_change change = { port_id_of(port), port->info.lid,
					     endport->record.lid };

		if (!port_is_configured(port))
			run->new_lids++;
		else if (change.from != change.to && !moves_with_mastership(run, port))
			g_array_append_val(run->lid_changes, change);
	}
}

/* As a sweep does before it routes. */
static void activate_links(struct state *state)
{
	EACH_SWITCH(node, state)
		EACH_PORT(port, node) {
			struct port_record record = { node->record.guid, port->number,
						      .info = port->info };

			record.info.state = PORT_ACTIVE;
			if (far_switch(port))
				state_put_port(state, &record);
		}
}

static void take_tables(struct dry_run *run, const struct route_switch *sw)
{
	struct state *state = run->setup.state;
	const struct node *node = state_node(state, sw->guid);
	struct node_record record = node->record;

	for (unsigned block = 0; block < run->plan->lid_count / LFT_BLOCK_SIZE; block++) {
		const uint8_t *held = node_lft_block(node, block);
		struct lft_record lft = { sw->guid, .block = block };

		memcpy(lft.ports, sw->lft + (size_t)block * LFT_BLOCK_SIZE, LFT_BLOCK_SIZE);
		for (unsigned i = 0; held && i < LFT_BLOCK_SIZE; i++)
			run->routes_changed +=
				held[i] != lft.ports[i] && held[i] != LFT_NO_ROUTE &&
				lft.ports[i] != LFT_NO_ROUTE &&
				block * LFT_BLOCK_SIZE + i <= record.switch_info.lft_top;
		state_put_lft(state, &lft);
	}
	record.level = sw->level;
	record.rank = sw->rank;
	record.parent_port = sw->parent_port;
	record.switch_info.lft_top = lids_top(state);
	state_put_node(state, &record);
}

static void solve(struct dry_run *run, struct route_plan *plan)
{
	uint64_t began_us = runtime_now_us(run->setup.runtime);

	route_solve(plan);
	run->routing_us = runtime_now_us(run->setup.runtime) - began_us;
	g_clear_pointer(&run->plan, route_plan_free);
	run->plan = plan;
	run->routes_changed = 0;
	for (size_t at = 0; at < plan->switch_count; at++)
		take_tables(run, &plan->switches[at]);
}

/* After a reload that changes addresses, as after a start. */
static bool begins_cold(const struct dry_run *run)
{
	GTreeNode *worst = g_tree_node_first(port_changes_list(run->port_changes));

	return run->setup.source != SOURCE_MASTER ||
	       (worst &&
		((const struct port_change *)g_tree_node_value(worst))->kind <= CHANGE_OF_LMC);
}

static bool is_among(const struct sa_member_record *group, const GArray *wanted)
{
	for (unsigned i = 0; i < wanted->len; i++) {
		const struct sa_member_record *other =
			&g_array_index(wanted, struct sa_member_record, i);

		if (gid_equal(group->mgid, other->mgid))
			return !group_parameters_differ(group, other);
	}
	return false;
}

/* Only a master's state has groups: no SMP reads them. */
static void compare_groups(struct dry_run *run)
{
	g_autoptr(GArray) wanted = partition_groups(run->setup.config, run->setup.state);

	run->groups = wanted->len;
	EACH_GROUP(group, run->setup.state)
		run->changed_groups += group->record.permanent && tree_size(group->members) &&
				       !is_among(&group->record.attribute, wanted);
}

static enum route_goal goal_of(const struct dry_run *run)
{
	if (run->setup.source != SOURCE_MASTER)
		return renumbers(&run->setup) ? ROUTE_REBALANCE : ROUTE_ADOPT;
	return run->setup.reroutes || begins_cold(run) ? ROUTE_REBALANCE : ROUTE_REPAIR;
}

struct dry_run *dry_run_new(const struct dry_run_setup *setup)
{
	struct dry_run *run = g_new(struct dry_run, 1);

	*run = (struct dry_run){ *setup, .lid_changes = g_array_new(FALSE, FALSE,
								    sizeof(struct lid_change)) };
	compare_ports(run);
	compare_groups(run);
	if (!begins_cold(run))
		run->reregisters = 0;
	if (setup->source != SOURCE_DUMP)
		judge_live_routes(run);
	give_lids(run);
	compare_lids(run);
	activate_links(setup->state);
	solve(run, read_plan(run, own_port(run), goal_of(run)));
	return run;
}

void dry_run_free(struct dry_run *run)
{
	port_changes_free(run->port_changes);
	g_array_unref(run->lid_changes);
	route_plan_free(run->plan);
	g_free(run->live_flaw);
	g_free(run);
}

void dry_run_unplug(struct dry_run *run, const struct port *port)
{
	EACH_PORT(cabled, port->node)
		if (cabled->far && (cabled == port || !port->number))
			state_remove_link(run->setup.state,
					  &(struct link_record){ port->node->record.guid,
								 .number = cabled->number });
}

void dry_run_repair(struct dry_run *run)
{
	g_autoptr(GHashTable) planned = guid_table_new(NULL);
	struct route_plan *largest = read_plan(run, NULL, ROUTE_REPAIR);

	EACH_SWITCH(node, run->setup.state) {
		if (g_hash_table_contains(planned, &node->record.guid))
			continue;

		struct route_plan *part = read_plan(run, node->ports, ROUTE_REPAIR);

		for (size_t at = 0; at < part->switch_count; at++)
			g_hash_table_add(planned, (void *)&state_node(run->setup.state,
								      part->switches[at].guid)
							  ->record.guid);
		if (part->target_count > largest->target_count) {
			route_plan_free(largest);
			largest = part;
		} else {
			route_plan_free(part);
		}
	}
	solve(run, largest);
}
