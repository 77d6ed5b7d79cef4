#include "sm/multicast/tree.h"

#include <string.h>

enum {
	MAX_POSITIONS = 256 / MFT_PORTS_PER_POSITION
};

struct vertex {
	const struct node *node;
	struct vertex *leader; /* of its connected part; NULL for the leader itself */
	unsigned branches;
	bool has_member;
	uint16_t masks[MAX_POSITIONS];
};

struct tree {
	const struct state *state;
	GPtrArray *switches;
	struct vertex *vertices; /* one for each of them */
	struct vertex **by_slot;
};

struct tree *tree_new(const struct state *state)
{
	struct tree *tree = g_new(struct tree, 1);

	*tree = (struct tree){ state, g_ptr_array_new(),
			       g_new(struct vertex, g_tree_nnodes(state->switches)),
			       g_new0(struct vertex *, state->node_slots->len) };
	EACH_SWITCH(node, state) {
		if (!node->ports->endpoint || !node->fact.switch_info.lft_top)
			continue;
		tree->by_slot[node->slot] = &tree->vertices[tree->switches->len];
		g_ptr_array_add(tree->switches, (void *)node);
	}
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

static bool has_port(const struct vertex *vertex, const struct port *port)
{
	return vertex->masks[port->number / MFT_PORTS_PER_POSITION] >>
		       port->number % MFT_PORTS_PER_POSITION &
	       1;
}

static void set_port(struct vertex *vertex, const struct port *port, bool on)
{
	if (has_port(vertex, port) != on)
		vertex->masks[port->number / MFT_PORTS_PER_POSITION] ^=
			1U << port->number % MFT_PORTS_PER_POSITION;
}

static struct vertex *leader_of(struct vertex *vertex)
{
	for (; vertex->leader; vertex = vertex->leader)
		if (vertex->leader->leader)
			vertex->leader = vertex->leader->leader;
	return vertex;
}

static void set_branch(const struct tree *tree, const struct port *port, bool on)
{
	const struct port *ends[] = { port, port->far };

	for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
		set_port(vertex_at(tree, ends[i]), ends[i], on);
		vertex_at(tree, ends[i])->branches += on ? 1 : -1;
	}
}

/* Adds a link unless it would close a loop. Returns whether the tree has it. */
static bool add_branch(const struct tree *tree, const struct port *port)
{
	struct vertex *near = leader_of(vertex_at(tree, port)),
		      *far = leader_of(vertex_at(tree, port->far));

	if (near != far) {
		near->leader = far;
		set_branch(tree, port, true);
	}
	return has_port(vertex_at(tree, port), port);
}

/* A port that only sends needs the tree to pass its switch, but no packets from it. */
static void add_members(const struct tree *tree, const struct group *group)
{
	EACH_VALUE(const struct member_fact, member, group->members) {
		const struct port *port = state_port_by_guid(tree->state, member->guid);
		const struct port *home = port && port->number ? port->far : port;
		struct vertex *vertex = vertex_at(tree, home);

		if (!vertex)
			continue;
		vertex->has_member = true;
		if (member->join_state & JOIN_RECEIVES)
			set_port(vertex, home, true);
	}
}

/* A link that is not sound still carries unicast routes where there is no other way. */
static bool may_carry(const struct port *port)
{
	const struct endpoint *far = port->far->node->ports->endpoint;

	return link_is_sound(port) || node_route(port->node, far->fact.lid) == port->number;
}

/* Returns false if an installed branch that still forwards had to be left out. */
static bool keep_installed_branches(const struct tree *tree, const struct node *node,
				    unsigned index)
{
	bool kept_all = true;

	for (unsigned position = 0; position < node_mft_positions(node); position++) {
		const struct mft_block *block =
			node_mft_block(node, index / MFT_BLOCK_SIZE, position);

		for (unsigned mask = block ? block->masks[index % MFT_BLOCK_SIZE] : 0; mask;
		     mask &= mask - 1) {
			unsigned number =
				position * MFT_PORTS_PER_POSITION + g_bit_nth_lsf(mask, -1);
			const struct port *port =
				&node->ports[MIN(number, node->fact.info.port_count)];

			if (number == port->number && vertex_at(tree, port->far))
				kept_all &= may_carry(port) ? add_branch(tree, port)
							    : port->info.state != PORT_ACTIVE;
		}
	}
	return kept_all;
}

static void prune(const struct tree *tree)
{
	for (unsigned i = 0; i < tree->switches->len; i++)
		for (struct vertex *leaf = &tree->vertices[i];
		     !leaf->has_member && leaf->branches == 1;) {
			const struct port *port = leaf->node->ports;

			while (!has_port(leaf, port))
				port++;
			set_branch(tree, port, false);
			leaf = vertex_at(tree, port->far);
		}
}

static bool leads_up(const struct tree *tree, const struct port *port)
{
	return vertex_at(tree, port->far) && link_is_sound(port) &&
	       port->far->node->fact.level < port->node->fact.level;
}

/* Each choice takes a digit of the MLID, so that consecutive groups have different roots. */
static struct vertex *climb(const struct tree *tree, struct vertex *vertex, unsigned digits)
{
	const struct port *ways_up[UINT8_MAX];

	for (;;) {
		unsigned count = 0;

		EACH_PORT(port, vertex->node)
			if (leads_up(tree, port))
				ways_up[count++] = port;
		if (!count)
			return vertex;
		vertex = vertex_at(tree, ways_up[digits % count]->far);
		digits /= count;
	}
}

/* Above the highest switch that the tree has, so that it grows without a turn from down to up. */
static struct vertex *find_root(const struct tree *tree, unsigned index)
{
	struct vertex *highest = NULL;

	for (struct vertex *vertex = tree->vertices; vertex < tree->vertices + tree->switches->len;
	     vertex++)
		if ((vertex->has_member || vertex->branches) &&
		    (!highest || vertex->node->fact.level < highest->node->fact.level))
			highest = vertex;
	return highest ? climb(tree, highest, index) : NULL;
}

static void graft(const struct tree *tree, struct vertex *member, struct vertex *root)
{
	unsigned root_lid = root->node->ports->endpoint->fact.lid;
	struct vertex *at = member;

	for (unsigned hops = 0; hops < SMP_MAX_HOPS && leader_of(member) != leader_of(root);
	     hops++) {
		uint8_t number = node_route(at->node, root_lid);

		if (number == LFT_NO_ROUTE || !vertex_at(tree, at->node->ports[number].far))
			return;
		add_branch(tree, &at->node->ports[number]);
		at = vertex_at(tree, at->node->ports[number].far);
	}
}

bool tree_plan(struct tree *tree, uint16_t mlid)
{
	const struct group *group = state_group(tree->state, mlid);
	unsigned index = mlid - MLID_FIRST;
	bool kept_all = true;

	for (unsigned i = 0; i < tree->switches->len; i++)
		tree->vertices[i] = (struct vertex){ .node = tree->switches->pdata[i] };
	if (!group || !g_tree_nnodes(group->members))
		return true;
	add_members(tree, group);
	EACH_ITEM(const struct node, node, tree->switches)
		kept_all &= keep_installed_branches(tree, node, index);

	/* A new branch must not go in before the old one that it replaces is out, or packets loop.
	 */
	struct vertex *root = kept_all ? find_root(tree, index) : NULL;

	for (unsigned i = 0; root && i < tree->switches->len; i++)
		if (tree->vertices[i].has_member)
			graft(tree, &tree->vertices[i], root);
	if (kept_all)
		prune(tree);
	return kept_all;
}
