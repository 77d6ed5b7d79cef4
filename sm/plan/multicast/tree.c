#include "sm/plan/multicast/tree.h"

enum {
	MAX_POSITIONS = 256 / MFT_PORTS_PER_POSITION
};

struct vertex {
	const struct node *node;
	struct vertex *set_parent; /* union-find over connected parts; NULL at a root */
	unsigned branches;
	bool has_member;
	uint16_t masks[MAX_POSITIONS];
};

struct tree {
	GPtrArray *switches;	 /* by rank */
	struct vertex *vertices; /* one for each of them */
	struct vertex **by_slot;
};

static int compare_ranks(const void *a, const void *b)
{
	return (*(const struct node *const *)a)->record.rank -
	       (*(const struct node *const *)b)->record.rank;
}

struct tree *tree_new(const struct state *state)
{
	struct tree *tree = g_new(struct tree, 1);

	*tree = (struct tree){ g_ptr_array_new(),
			       g_new(struct vertex, g_tree_nnodes(state->switches)),
			       g_new0(struct vertex *, state->node_slots->len) };
	EACH_SWITCH(node, state)
		if (node->ports->endport && node->record.switch_info.lft_top)
			g_ptr_array_add(tree->switches, (void *)node);
	g_ptr_array_sort(tree->switches, compare_ranks);

	struct vertex *vertex = tree->vertices;

	EACH_ITEM(const struct node, node, tree->switches)
		tree->by_slot[node->slot] = vertex++;
	return tree;
}

void tree_free(struct tree *tree)
{
	g_ptr_array_unref(tree->switches);
	g_free(tree->vertices);
	g_free(tree->by_slot);
	g_free(tree);
}

const GPtrArray *tree_switches(const struct tree *tree)
{
	return tree->switches;
}

const uint16_t *tree_masks(const struct tree *tree, const struct node *node)
{
	return tree->by_slot[node->slot]->masks;
}

static struct vertex *vertex_at(const struct tree *tree, const struct port *port)
{
	return port ? tree->by_slot[port->node->slot] : NULL;
}

static bool has_port(const struct vertex *vertex, unsigned number)
{
	return vertex->masks[number / MFT_PORTS_PER_POSITION] >> number % MFT_PORTS_PER_POSITION &
	       1;
}

static void set_port(struct vertex *vertex, unsigned number, bool on)
{
	if (has_port(vertex, number) != on)
		vertex->masks[number / MFT_PORTS_PER_POSITION] ^=
			1U << number % MFT_PORTS_PER_POSITION;
}

static struct vertex *set_root(struct vertex *vertex)
{
	for (; vertex->set_parent; vertex = vertex->set_parent)
		if (vertex->set_parent->set_parent)
			vertex->set_parent = vertex->set_parent->set_parent;
	return vertex;
}

static void set_branch(const struct tree *tree, const struct port *port, bool on)
{
	const struct port *ends[] = { port, port->far };

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		set_port(vertex_at(tree, ends[i]), ends[i]->number, on);
		vertex_at(tree, ends[i])->branches += on ? 1 : -1;
	}
}

/* Adds a link unless it would close a loop. Returns whether the tree has it. */
static bool add_branch(const struct tree *tree, const struct port *port)
{
	struct vertex *near = set_root(vertex_at(tree, port)),
		      *far = set_root(vertex_at(tree, port->far));

	if (near != far) {
		near->set_parent = far;
		set_branch(tree, port, true);
	}
	return has_port(vertex_at(tree, port), port->number);
}

/* A port that only sends needs the tree to pass its switch, but no packets from it. */
static void add_members(const struct tree *tree, const GArray *attachments)
{
	for (unsigned i = 0; i < attachments->len; i++) {
		const struct attachment *home = &g_array_index(attachments, struct attachment, i);
		struct vertex *vertex = tree->by_slot[home->node_slot];

		if (!vertex)
			continue;
		vertex->has_member = true;
		if (home->receives)
			set_port(vertex, home->port, true);
	}
}

/* A link that is not sound still carries unicast routes where there is no other way. */
static bool may_carry(const struct port *port)
{
	const struct endport *far = port->far->node->ports->endport;

	return link_is_sound(port) || node_route(port->node, far->record.lid) == port->number;
}

static unsigned installed_mask(const struct node *node, unsigned index, unsigned position)
{
	const struct mft_block *block = node_mft_block(node, index / MFT_BLOCK_SIZE, position);

	return block && index < node->record.switch_info.mft_cap
		       ? block->masks[index % MFT_BLOCK_SIZE]
		       : 0;
}

static bool is_installed(const struct port *port, unsigned index)
{
	return installed_mask(port->node, index, port->number / MFT_PORTS_PER_POSITION) &
	       1U << port->number % MFT_PORTS_PER_POSITION;
}

/* This and the next two return false if a branch that still forwards had to be left out. */
static bool keep_branch(const struct tree *tree, const struct port *port)
{
	return may_carry(port) ? add_branch(tree, port) : port->info.state != PORT_ACTIVE;
}

static bool keep_two_way_branches(const struct tree *tree, const struct vertex *vertex,
				  unsigned index, GPtrArray *one_way)
{
	const struct node *node = vertex->node;
	bool kept_all = true;

	for (unsigned position = 0; position < node_mft_positions(node); position++)
		for (unsigned left =
			     installed_mask(node, index, position) & ~vertex->masks[position];
		     left; left &= left - 1) {
			unsigned number =
				position * MFT_PORTS_PER_POSITION + g_bit_nth_lsf(left, -1);
			const struct port *port = number <= node->record.info.port_count
							  ? &node->ports[number]
							  : NULL;

			if (!port || !vertex_at(tree, port->far))
				continue;
			if (is_installed(port->far, index))
				kept_all &= keep_branch(tree, port);
			else
				g_ptr_array_add(one_way, (void *)port);
		}
	return kept_all;
}

/*
 * A branch that only one end holds was half written, or is what a switch woke up with. It must not
 * take the place of one that works.
 */
static bool keep_installed_branches(const struct tree *tree, unsigned index)
{
	g_autoptr(GPtrArray) one_way = g_ptr_array_new();
	bool kept_all = true;

	for (unsigned i = 0; i < tree->switches->len; i++)
		kept_all &= keep_two_way_branches(tree, &tree->vertices[i], index, one_way);
	EACH_ITEM(const struct port, port, one_way)
		kept_all &= keep_branch(tree, port);
	return kept_all;
}

static void prune(const struct tree *tree)
{
	for (unsigned i = 0; i < tree->switches->len; i++)
		for (struct vertex *leaf = &tree->vertices[i];
		     !leaf->has_member && leaf->branches == 1;) {
			const struct port *port = leaf->node->ports;

			while (!has_port(leaf, port->number))
				port++;
			set_branch(tree, port, false);
			leaf = vertex_at(tree, port->far);
		}
}

static bool leads_up(const struct tree *tree, const struct port *port)
{
	return vertex_at(tree, port->far) && link_is_sound(port) &&
	       port->far->node->record.level < port->node->record.level;
}

/*
 * Consecutive MLIDs take different uplinks at every level and, over two levels, take each top
 * switch in turn. No choice depends on those below it, so a tree that grows later ends at the same
 * root.
 */
static struct vertex *climb(const struct tree *tree, struct vertex *vertex, unsigned index)
{
	const struct port *ways_up[UINT8_MAX];

	for (;;) {
		unsigned count = 0;

		EACH_PORT(port, vertex->node)
			if (leads_up(tree, port))
				ways_up[count++] = port;
		if (!count)
			return vertex;

		unsigned skew = (vertex->node->record.level - 1) * (index / count);

		vertex = vertex_at(tree, ways_up[(index + skew) % count]->far);
	}
}

static bool is_used(const struct vertex *vertex)
{
	return vertex->has_member || vertex->branches;
}

/* Above the highest switch that the tree has. NULL if it has none. */
static const struct node *find_root(const struct tree *tree, unsigned index)
{
	struct vertex *highest = NULL;

	for (unsigned i = 0; i < tree->switches->len; i++) {
		struct vertex *vertex = &tree->vertices[i];

		if (is_used(vertex) &&
		    (!highest || vertex->node->record.level < highest->node->record.level))
			highest = vertex;
	}
	return highest ? climb(tree, highest, index)->node : NULL;
}

static bool leads_back(const struct tree *tree, const struct port *port)
{
	return vertex_at(tree, port->far) &&
	       port->far->node->record.rank < port->node->record.rank && may_carry(port);
}

/* A link to a switch of lower rank: for choice, the one that unicast takes to the root. */
static const struct port *find_parent(const struct tree *tree, const struct node *node,
				      const struct node *root)
{
	uint8_t number = node_route(node, root->ports->endport->record.lid);

	if (number != LFT_NO_ROUTE && leads_back(tree, &node->ports[number]))
		return &node->ports[number];
	EACH_PORT(port, node)
		if (leads_back(tree, port))
			return port;
	return NULL;
}

/*
 * Joins each disconnected part to the switch of rank 0, from its own switch of lowest rank. So no
 * switch has two branches to lower ranks, and packets take only up/down turns, as unicast does.
 * Pruning takes off the excess.
 */
static void join_parts(const struct tree *tree, const struct node *root)
{
	for (unsigned i = 1; i < tree->switches->len; i++) {
		struct vertex *at = &tree->vertices[i];
		const struct port *parent;

		while (is_used(at) && set_root(at) != set_root(tree->vertices) &&
		       (parent = find_parent(tree, at->node, root))) {
			add_branch(tree, parent);
			at = vertex_at(tree, parent->far);
		}
	}
}

static void grow(const struct tree *tree, unsigned index)
{
	const struct node *root = find_root(tree, index);

	if (root)
		join_parts(tree, root);
}

/* If the switches hold more than the plan does, cuts it down to what they share and says so. */
static bool cut_to_installed(const struct tree *tree, unsigned index)
{
	struct vertex *end = tree->vertices + tree->switches->len;
	unsigned excess = 0;

	for (struct vertex *at = tree->vertices; at < end; at++)
		for (unsigned position = 0; position < node_mft_positions(at->node); position++)
			excess |= installed_mask(at->node, index, position) & ~at->masks[position];
	for (struct vertex *at = tree->vertices; excess && at < end; at++)
		for (unsigned position = 0; position < node_mft_positions(at->node); position++)
			at->masks[position] &= installed_mask(at->node, index, position);
	return excess;
}

/* Packets would loop if a branch went in before the one that it replaces is out: so, two steps. */
bool tree_plan(struct tree *tree, uint16_t mlid, const struct member_ports *member_ports,
	       bool afresh)
{
	unsigned index = mlid - MLID_FIRST;

	for (unsigned i = 0; i < tree->switches->len; i++)
		tree->vertices[i] = (struct vertex){ .node = tree->switches->pdata[i] };
	if (!member_ports->attachments->len)
		return true;
	add_members(tree, member_ports->attachments);

	bool may_grow = afresh || keep_installed_branches(tree, index);

	if (may_grow)
		grow(tree, index);
	prune(tree);
	return afresh ? !cut_to_installed(tree, index) : may_grow;
}
