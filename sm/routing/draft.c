#include "sm/routing/draft.h"

#include "sm/model/names.h"

#include <string.h>

/* Work is counted in ports looked at, and a table block costs half of one. */
enum {
	WORK_PER_STEP = 8192,
	BLOCKS_PER_WORK = 2,
};

struct entry {
	uint64_t guid;
	uint32_t index;
};

struct draft {
	const struct subnet *subnet;
	struct route_problem *problem;
	GArray *switches, *targets; /* breadth first from our port */
	GHashTable *indices;	    /* struct entry, by GUID */
	uint32_t described, copied;
};

static struct route_switch *switch_at(const struct draft *draft, uint32_t index)
{
	return &g_array_index(draft->switches, struct route_switch, index);
}

static bool has_lid(const struct port *port)
{
	return port->endpoint && port->endpoint->fact.lid;
}

/* Adds the switch if it is new. */
static uint32_t index_of(struct draft *draft, const struct node *node)
{
	struct entry *entry = g_hash_table_lookup(draft->indices, &node->fact.guid);

	if (entry)
		return entry->index;

	struct route_switch sw = { .guid = node->fact.guid,
				   .name = g_strdup(node_name(draft->subnet->config, node).text),
				   .port_count = node->fact.info.port_count };

	sw.links = g_new(struct route_link, sw.port_count + 1);
	for (unsigned port = 0; port <= sw.port_count; port++)
		sw.links[port] = (struct route_link){ .far = NO_SWITCH };
	entry = g_new(struct entry, 1);
	*entry = (struct entry){ sw.guid, draft->switches->len };
	g_hash_table_insert(draft->indices, &entry->guid, entry);
	g_array_append_val(draft->switches, sw);
	return entry->index;
}

static bool is_free(const struct route_switch *sw, unsigned port)
{
	return port <= sw->port_count && sw->links[port].far == NO_SWITCH;
}

/* Both ends at once, so that they agree whatever happens to the cable later. */
static void add_link(struct draft *draft, uint32_t at, const struct port *port)
{
	uint32_t far = index_of(draft, port->far->node);
	bool shunned = !link_is_sound(port);

	if (!is_free(switch_at(draft, far), port->far->number))
		return;
	switch_at(draft, at)->links[port->number] =
		(struct route_link){ far, port->far->number, shunned };
	switch_at(draft, far)->links[port->far->number] =
		(struct route_link){ at, port->number, shunned };
}

static void add_target(struct draft *draft, uint32_t home, uint8_t port, const struct port *end)
{
	if (!has_lid(end))
		return;

	const struct endpoint_fact *fact = &end->endpoint->fact;
	struct route_target target = { fact->guid, fact->lid, fact->lmc, home, port };
	unsigned blocks = DIV_ROUND_UP(fact->lid + (1U << fact->lmc), LFT_BLOCK_SIZE);

	g_array_append_val(draft->targets, target);
	draft->problem->lid_count = MAX(draft->problem->lid_count, blocks * LFT_BLOCK_SIZE);
}

/* This and the next return how much work it was. */
static unsigned describe(struct draft *draft, uint32_t at)
{
	const struct node *node = state_node(draft->subnet->state, switch_at(draft, at)->guid);

	if (!node)
		return 1;
	add_target(draft, at, 0, node->ports);
	EACH_PORT(port, node) {
		if (!is_free(switch_at(draft, at), port->number) || !port->far)
			continue;
		if (!far_switch(port))
			add_target(draft, at, port->number, port->far);
		else if (has_lid(far_switch(port)->ports))
			add_link(draft, at, port);
	}
	return 1 + node->fact.info.port_count;
}

static unsigned copy_table(const struct draft *draft, const struct route_switch *out)
{
	const struct node *node = state_node(draft->subnet->state, out->guid);
	unsigned lid_count = draft->problem->lid_count;
	unsigned end = node ? MIN(lid_count, node->fact.switch_info.lft_top + 1U) : 0;

	memset(out->lft, LFT_NO_ROUTE, lid_count);
	for (unsigned lid = 0; lid < end; lid += LFT_BLOCK_SIZE) {
		const uint8_t *block = node_lft_block(node, lid / LFT_BLOCK_SIZE);

		if (block)
			memcpy(out->lft + lid, block, MIN(LFT_BLOCK_SIZE, end - lid));
	}
	return 1 + lid_count / LFT_BLOCK_SIZE / BLOCKS_PER_WORK;
}

struct draft *draft_new(const struct subnet *subnet, bool rebalance)
{
	struct draft *draft = g_new(struct draft, 1);
	const struct port *own = subnet_own_port(subnet);
	const struct node *first = NULL;

	*draft = (struct draft){
		.subnet = subnet,
		.problem = g_new0(struct route_problem, 1),
		.switches = g_array_new(false, false, sizeof(struct route_switch)),
		.targets = g_array_new(false, false, sizeof(struct route_target)),
		.indices = guid_table_new(g_free),
	};
	draft->problem->rebalance = rebalance;
	draft->problem->policy = route_policy_new(subnet->config);
	if (own)
		first = own->number ? far_switch(own) : own->node;
	if (first && has_lid(first->ports))
		index_of(draft, first);
	return draft;
}

static void show_in_problem(const struct draft *draft)
{
	struct route_problem *problem = draft->problem;

	problem->switches = (struct route_switch *)draft->switches->data;
	problem->switch_count = draft->switches->len;
	problem->targets = (struct route_target *)draft->targets->data;
	problem->target_count = draft->targets->len;
}

bool draft_read_more(struct draft *draft)
{
	unsigned work = 0;

	while (draft->described < draft->switches->len) {
		if (work >= WORK_PER_STEP)
			return false;
		work += describe(draft, draft->described++);
	}
	if (!draft->problem->tables) {
		show_in_problem(draft);
		route_problem_add_tables(draft->problem);
	}
	while (draft->copied < draft->switches->len && work < WORK_PER_STEP)
		work += copy_table(draft, switch_at(draft, draft->copied++));
	return draft->copied == draft->switches->len;
}

struct route_problem *draft_end(struct draft *draft)
{
	struct route_problem *problem = draft->problem;

	show_in_problem(draft);
	g_array_free(draft->switches, false);
	g_array_free(draft->targets, false);
	g_hash_table_unref(draft->indices);
	g_free(draft);
	return problem;
}
