#include "sm/plan/routing/input.h"

#include "sm/model/names.h"
#include "sm/model/port_qos.h"
#include "sm/model/slow_links.h"
#include "sm/plan/lids.h"

#include <string.h>

/* Work is counted in ports looked at, and a table block costs half of one in new memory. */
enum {
	WORK_PER_STEP = 8192,
	BLOCKS_PER_WORK = 2,
	RECYCLED_BLOCKS_PER_WORK = 16,
};

struct entry {
	uint64_t guid;
	uint32_t index;
};

struct route_input {
	const struct config *config;
	const struct state *state;
	enum route_goal goal;
	struct route_plan *plan;
	GArray *switches, *targets; /* breadth first from our port */
	GHashTable *indices;	    /* struct entry, by GUID */
	uint32_t described, copied;
	unsigned top_lid;
	unsigned vls_checked;  /* the kind of the last port, in check_vls */
	size_t recycled_bytes; /* of the tables, which an earlier plan has touched */
};

static struct route_switch *switch_at(const struct route_input *input, uint32_t index)
{
	return &g_array_index(input->switches, struct route_switch, index);
}

static bool has_lid(const struct port *port)
{
	return port->endport && port->endport->record.lid;
}

/* Adds the switch if it is new. */
static uint32_t index_of(struct route_input *input, const struct node *node)
{
	struct entry *entry = g_hash_table_lookup(input->indices, &node->record.guid);

	if (entry)
		return entry->index;

	struct route_switch sw = { .guid = node->record.guid,
				   .name = g_strdup(node_name(input->config, node).text),
				   .port_count = node->record.info.port_count,
				   .rank = node->record.rank,
				   .parent_port = node->record.parent_port };

	sw.links = g_new(struct route_link, sw.port_count + 1);
	for (unsigned port = 0; port <= sw.port_count; port++)
		sw.links[port] = (struct route_link){ .far = NO_SWITCH };
	entry = g_new(struct entry, 1);
	*entry = (struct entry){ sw.guid, input->switches->len };
	g_hash_table_insert(input->indices, &entry->guid, entry);
	g_array_append_val(input->switches, sw);
	return entry->index;
}

static bool is_free(const struct route_switch *sw, unsigned port)
{
	return port <= sw->port_count && sw->links[port].far == NO_SWITCH;
}

/*
 * A drained switch keeps one link, for its own LID, and so does one whose table is too small. A
 * link that is not Active carries nothing.
 */
static uint8_t avoidance_of(const struct route_input *input, const struct port *port)
{
	bool drops_lids =
		MIN(node_last_lid(port->node), node_last_lid(port->far->node)) < input->top_lid;
	bool is_active = port->info.state == PORT_ACTIVE && port->far->info.state == PORT_ACTIVE;

	if (!is_active)
		return UINT8_MAX;
	return AVOID_DRAINED * (port->drained + port->far->drained) +
	       (link_quarantine(port) || drops_lids ? AVOID_QUARANTINED : 0);
}

/* Links that are all as slow as each other need no routes moved. */
static uint8_t shortfall_of(const struct config *config, const struct port *port)
{
	unsigned due = link_has_faster_like(port) ? link_shortfall(config, port).mbps : 0;

	return port->mbps < due ? MIN(FULL_RATE - (uint64_t)FULL_RATE * port->mbps / due, UINT8_MAX)
				: 0;
}

/* Ports with the same VLs and table sizes fare alike, so most are not looked at. */
static void check_vls(struct route_input *input, const struct port *port)
{
	struct route_plan *plan = input->plan;
	unsigned kind = 1U << 24 | port->info.operational_vls << 16 |
			port->info.vl_arb_high_cap << 8 | port->info.vl_arb_low_cap;

	if (!plan->has_spare_vls ||
	    (input->vls_checked == kind && !node_may_have_last_hop_vl(port->node) &&
	     port->node->ports->info.capabilities & CAP_SL_MAPPING))
		return;
	input->vls_checked = kind;
	plan->vl_shortage = port_vl_shortage(input->config, port);
	plan->has_spare_vls = !plan->vl_shortage;
}

/* Both ends at once, so that they agree whatever happens to the cable later. */
static void add_link(struct route_input *input, uint32_t at, const struct port *port)
{
	uint32_t far = index_of(input, port->far->node);
	uint8_t avoidance = avoidance_of(input, port),
		shortfall = shortfall_of(input->config, port);

	if (!is_free(switch_at(input, far), port->far->number))
		return;
	if (avoidance != UINT8_MAX) {
		check_vls(input, port);
		check_vls(input, port->far);
	}
	switch_at(input, at)->links[port->number] =
		(struct route_link){ far, port->far->number, avoidance, .shortfall = shortfall };
	switch_at(input, far)->links[port->far->number] =
		(struct route_link){ at, port->number, avoidance, .shortfall = shortfall };
}

static void add_target(struct route_input *input, uint32_t home, uint8_t port,
		       const struct port *end)
{
	if (!has_lid(end))
		return;

	const struct endport_record *record = &end->endport->record;
	struct route_target target = { record->guid, record->lid,
				       record->lmc,  home,
				       port,	     node_is_aggregation_node(end->node) };
	unsigned blocks = DIV_ROUND_UP(record->lid + (1U << record->lmc), LFT_BLOCK_SIZE);

	g_array_append_val(input->targets, target);
	input->plan->lid_count = MAX(input->plan->lid_count, blocks * LFT_BLOCK_SIZE);
}

/* This and the next return how much work it was. */
static unsigned describe(struct route_input *input, uint32_t at)
{
	const struct node *node = state_node(input->state, switch_at(input, at)->guid);

	if (!node)
		return 1;
	add_target(input, at, 0, node->ports);
	EACH_PORT(port, node) {
		if (!is_free(switch_at(input, at), port->number) || !port->far)
			continue;
		if (!far_switch(port))
			add_target(input, at, port->number, port->far);
		else if (has_lid(far_switch(port)->ports))
			add_link(input, at, port);
	}
	return 1 + node->record.info.port_count;
}

/* The SM's LID is routed as the master's own, so a switch that holds them apart serves neither. */
static void drop_unless_sm_lid_follows(const struct route_input *input, const struct node *node,
				       uint8_t *lft)
{
	const struct subnet_record *subnet = &input->state->subnet;
	const struct endport *master = state_endport(input->state, subnet->master_guid);

	for (unsigned i = 0; master && subnet->sm_lid && i < 1U << master->record.lmc; i++) {
		unsigned own = master->record.lid + i, moving = subnet->sm_lid + i;

		if (own < input->plan->lid_count && (moving > node->record.switch_info.lft_top ||
						     node_route(node, moving) != lft[own]))
			lft[own] = LFT_NO_ROUTE;
	}
}

/* Tables that may not have been written are of no help if they cannot be written again. */
static void copy_last_hop_vls(const struct node *node, struct route_switch *out)
{
	out->last_hop_inputs = g_new0(struct port_mask, PORT_MASK_BITS);
	EACH_PORT(port, node) {
		const struct last_hop_vl_record *record = port_last_hop_vl(port);

		if (record && (record->status == LAST_HOP_VL_WRITTEN || !out->is_unwritable))
			out->last_hop_inputs[port->number] = record->inputs;
	}
}

/* Of the ports that an MLID leaves by, those that lead to switches. */
static struct port_mask branches_of(const struct node *node, unsigned index,
				    const struct port_mask *to_switches)
{
	struct port_mask branches = { 0 };

	for (unsigned position = 0; position < node_mft_positions(node); position++) {
		const struct mft_block *block =
			node_mft_block(node, index / MFT_BLOCK_SIZE, position);
		unsigned mask = block ? block->masks[index % MFT_BLOCK_SIZE] : 0;

		for (unsigned byte = 2 * position; byte < 2 * position + 2; byte++, mask >>= 8)
			branches.bytes[byte] = mask & to_switches->bytes[byte];
	}
	return branches;
}

static unsigned copy_trees(const struct route_input *input, struct route_switch *out)
{
	const struct node *node = state_node(input->state, out->guid);
	unsigned mlids = node ? state_mlids_in_use(input->state) : 0;
	struct port_mask to_switches = { 0 };

	out->tree_inputs = g_new0(struct port_mask, PORT_MASK_BITS);
	for (unsigned port = 1; port <= out->port_count; port++)
		port_mask_set(&to_switches, port, !is_free(out, port));
	for (unsigned index = 0; index < mlids; index++) {
		struct port_mask branches = branches_of(node, index, &to_switches);

		EACH_PORT_IN(port, &branches)
			port_mask_add(&out->tree_inputs[port], &branches);
	}
	return mlids;
}

static unsigned copy_table(const struct route_input *input, struct route_switch *out)
{
	const struct node *node = state_node(input->state, out->guid);
	unsigned lid_count = input->plan->lid_count;
	unsigned end = node ? MIN(lid_count, node->record.switch_info.lft_top + 1U) : 0;

	for (unsigned lid = 0; lid < end; lid += LFT_BLOCK_SIZE) {
		const uint8_t *block = node_lft_block(node, lid / LFT_BLOCK_SIZE);

		/* Whole blocks, since a copy of constant length is several times as fast. */
		if (block)
			memcpy(out->lft + lid, block, LFT_BLOCK_SIZE);
		else
			memset(out->lft + lid, LFT_NO_ROUTE, LFT_BLOCK_SIZE);
	}
	memset(out->lft + end, LFT_NO_ROUTE, lid_count - end);
	out->is_unwritable =
		node && (!node_takes_sets(node) ||
			 (input->goal == ROUTE_REPAIR_AT_ONCE && node->ports->agent == AGENT_SLOW));
	if (out->is_unwritable)
		drop_unless_sm_lid_follows(input, node, out->lft);
	if (node && node_may_have_last_hop_vl(node))
		copy_last_hop_vls(node, out);

	bool is_recycled = (size_t)(out->lft - input->plan->tables) < input->recycled_bytes;

	return 1 + lid_count / LFT_BLOCK_SIZE /
			   (is_recycled ? RECYCLED_BLOCKS_PER_WORK : BLOCKS_PER_WORK);
}

struct route_input *route_input_new(const struct config *config, const struct state *state,
				    const struct port *own, enum route_goal goal)
{
	struct route_input *input = g_new(struct route_input, 1);
	const struct node *first = NULL;

	*input = (struct route_input){
		.config = config,
		.goal = goal,
		.state = state,
		.top_lid = lids_top(state),
		.plan = g_new0(struct route_plan, 1),
		.switches = g_array_new(false, false, sizeof(struct route_switch)),
		.targets = g_array_new(false, false, sizeof(struct route_target)),
		.indices = guid_table_new(g_free),
	};
	input->plan->rebalance = goal == ROUTE_REBALANCE || goal == ROUTE_ADOPT;
	input->plan->adopt = goal == ROUTE_ADOPT;
	input->plan->even_out = goal == ROUTE_EVEN_OUT;
	input->plan->policy = route_policy_new(input->config);
	input->plan->has_spare_vls = true;
	if (own)
		first = own->number ? far_switch(own) : own->node;
	if (first && has_lid(first->ports))
		index_of(input, first);
	return input;
}

void route_input_recycle(struct route_input *input, struct route_plan *earlier)
{
	input->plan->tables = g_steal_pointer(&earlier->tables);
	input->recycled_bytes = earlier->engine ? earlier->table_bytes : 0;
	route_plan_free(earlier);
}

static void show_in_plan(const struct route_input *input)
{
	struct route_plan *plan = input->plan;

	plan->switches = (struct route_switch *)input->switches->data;
	plan->switch_count = input->switches->len;
	plan->targets = (struct route_target *)input->targets->data;
	plan->target_count = input->targets->len;
}

bool route_input_read_more(struct route_input *input)
{
	unsigned work = 0;

	while (input->described < input->switches->len) {
		if (work >= WORK_PER_STEP)
			return false;
		work += describe(input, input->described++);
	}
	if (!input->plan->table_bytes) {
		show_in_plan(input);
		route_plan_add_tables(input->plan);
	}
	while (input->copied < input->switches->len && work < WORK_PER_STEP) {
		struct route_switch *sw = switch_at(input, input->copied++);

		work += copy_table(input, sw);
		if (input->goal == ROUTE_JUDGE_TREES)
			work += copy_trees(input, sw);
	}
	return input->copied == input->switches->len;
}

struct route_plan *route_input_end(struct route_input *input)
{
	struct route_plan *plan = input->plan;

	show_in_plan(input);
	g_array_free(input->switches, false);
	g_array_free(input->targets, false);
	g_hash_table_unref(input->indices);
	g_free(input);
	return plan;
}
