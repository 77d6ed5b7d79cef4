#include "sm/plan/multicast/tree.h"

#include <string.h>

enum {
	MAX_POSITIONS = 256 / MFT_PORTS_PER_POSITION
};

struct vertex {
	const struct node *node;
	bool is_writable;
	/* It can be joined to the switch of rank 0, or to a neighbour of it, by writable ones. */
	bool can_climb;

	/* For one MLID: the ports that the switch may be forwarding to, and those in doubt. */
	uint16_t held[MAX_POSITIONS], in_doubt[MAX_POSITIONS];

	/* For one attempt at its tree. */
	struct vertex *set_parent;  /* union-find over connected parts; NULL at a root */
	unsigned branches, parents; /* the second: those of them that lead to a lower rank */
	bool has_member;
	bool is_adopted, would_loop; /* if unwritable: the tree has its branches, or must not */
	uint16_t masks[MAX_POSITIONS];
};

struct tree {
	const struct state *state;
	GArray *unconfirmed;
	struct vertex *vertices, *end; /* by rank */
	struct vertex **by_slot;
	GPtrArray *writable;   /* struct node */
	GPtrArray *unwritable; /* struct vertex */
};

/* Which unwritable switches without a member a tree may pass through. */
enum transit {
	TRANSIT_IN_USE, /* those that packets are sent to now, if it is sure what they hold */
	TRANSIT_NONE,
	TRANSIT_ANY,
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the first argument is declared, not evaluated. */
#define EACH_VERTEX(at, tree) for (struct vertex *at = (tree)->vertices; at < (tree)->end; at++)

static int compare_ranks(const void *a, const void *b)
{
	return (*(const struct node *const *)a)->record.rank -
	       (*(const struct node *const *)b)->record.rank;
}

static struct vertex *vertex_at(const struct tree *tree, const struct port *port)
{
	return port ? tree->by_slot[port->node->slot] : NULL;
}

/* A link that is not sound still carries unicast routes where there is no other way. */
static bool may_carry(const struct port *port)
{
	const struct endport *far = port->far->node->ports->endport;

	return link_is_sound(port) || node_route(port->node, far->record.lid) == port->number;
}

static bool leads_back(const struct tree *tree, const struct port *port)
{
	return vertex_at(tree, port->far) &&
	       port->far->node->record.rank < port->node->record.rank && may_carry(port);
}

static bool can_climb(const struct tree *tree, const struct vertex *vertex)
{
	if (!vertex->is_writable || !tree->unwritable->len || vertex == tree->vertices)
		return vertex->is_writable;
	EACH_PORT(port, vertex->node) {
		const struct vertex *far = vertex_at(tree, port->far);

		if (leads_back(tree, port) && (far->can_climb || far == tree->vertices))
			return true;
	}
	return false;
}

struct tree *tree_new(const struct state *state, GArray *unconfirmed)
{
	g_autoptr(GPtrArray) switches = g_ptr_array_new();
	struct tree *tree = g_new(struct tree, 1);

	EACH_SWITCH(node, state)
		if (node->ports->endport && node->record.switch_info.lft_top)
			g_ptr_array_add(switches, (void *)node);
	g_ptr_array_sort(switches, compare_ranks);
	*tree = (struct tree){ state,
			       unconfirmed,
			       g_new0(struct vertex, switches->len + 1),
			       .by_slot = g_new0(struct vertex *, state->node_slots->len),
			       .writable = g_ptr_array_new(),
			       .unwritable = g_ptr_array_new() };
	tree->end = tree->vertices;
	EACH_ITEM(const struct node, node, switches) {
		struct vertex *vertex = tree->by_slot[node->slot] = tree->end++;

		vertex->node = node;
		vertex->is_writable = node_takes_sets(node);
		if (vertex->is_writable)
			g_ptr_array_add(tree->writable, (void *)node);
		else
			g_ptr_array_add(tree->unwritable, vertex);
	}
	EACH_VERTEX(at, tree)
		at->can_climb = can_climb(tree, at);
	return tree;
}

void tree_free(struct tree *tree)
{
	g_array_unref(tree->unconfirmed);
	g_ptr_array_unref(tree->writable);
	g_ptr_array_unref(tree->unwritable);
	g_free(tree->vertices);
	g_free(tree->by_slot);
	g_free(tree);
}

const GPtrArray *tree_switches(const struct tree *tree)
{
	return tree->writable;
}

const uint16_t *tree_masks(const struct tree *tree, const struct node *node)
{
	return tree->by_slot[node->slot]->masks;
}

static bool has_bit(const uint16_t *masks, unsigned number)
{
	return masks[number / MFT_PORTS_PER_POSITION] >> number % MFT_PORTS_PER_POSITION & 1;
}

static bool has_port(const struct vertex *vertex, unsigned number)
{
	return has_bit(vertex->masks, number);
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
	MAX(vertex_at(tree, port), vertex_at(tree, port->far))->parents += on ? 1 : -1;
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

static void read_held(struct vertex *vertex, unsigned index)
{
	const struct node *node = vertex->node;
	const struct switch_info *info = &node->record.switch_info;
	/* A MulticastFDBTop of zero is not in force. */
	bool is_above_top = node->ports->info.capabilities & CAP_MFT_TOP && info->mft_top &&
			    MLID_FIRST + index > info->mft_top;

	for (unsigned position = 0; position < node_mft_positions(node); position++) {
		const struct mft_block *block =
			node_mft_block(node, index / MFT_BLOCK_SIZE, position);

		vertex->held[position] =
			block && index < info->mft_cap ? block->masks[index % MFT_BLOCK_SIZE] : 0;
		vertex->in_doubt[position] = is_above_top ? vertex->held[position] : 0;
	}
}

static void read_installed(const struct tree *tree, unsigned index)
{
	EACH_VERTEX(at, tree)
		read_held(at, index);
	for (unsigned i = 0; i < tree->unconfirmed->len; i++) {
		const struct mft_record *sent =
			&g_array_index(tree->unconfirmed, struct mft_record, i);
		const struct node *node = sent->block == index / MFT_BLOCK_SIZE
						  ? state_node(tree->state, sent->node_guid)
						  : NULL;
		struct vertex *at = node ? tree->by_slot[node->slot] : NULL;
		uint16_t mask = sent->entries.masks[index % MFT_BLOCK_SIZE];

		if (at) {
			at->in_doubt[sent->position] |= at->held[sent->position] ^ mask;
			at->held[sent->position] |= mask;
		}
	}
}

static bool is_installed(const struct tree *tree, const struct port *port)
{
	return has_bit(vertex_at(tree, port)->held, port->number);
}

/* Whether a switch may be sending the group's packets to another through this port. */
static bool forwards(const struct tree *tree, const struct port *port)
{
	return is_installed(tree, port) && vertex_at(tree, port->far) &&
	       port->info.state == PORT_ACTIVE;
}

static bool is_surely_in_use(const struct tree *tree, const struct vertex *vertex)
{
	bool is_sent_to = false;

	EACH_PORT(port, vertex->node) {
		if (!forwards(tree, port))
			continue;
		if (has_bit(vertex->in_doubt, port->number))
			return false;
		if (is_installed(tree, port->far))
			is_sent_to = true;
		else if (!vertex_at(tree, port->far)->is_writable)
			return false;
	}
	return is_sent_to;
}

/*
 * An unwritable switch sends what reaches it along all its branches, so the tree takes all or none.
 * Returns false if they close a loop.
 */
static bool adopt(const struct tree *tree, struct vertex *vertex)
{
	if (vertex->is_writable || vertex->is_adopted)
		return true;
	vertex->is_adopted = true;
	EACH_PORT(port, vertex->node)
		if (forwards(tree, port) &&
		    !(add_branch(tree, port) && adopt(tree, vertex_at(tree, port->far))))
			return false;
	return true;
}

/* Those with members first. Returns false, having marked one, if the tree must begin again. */
static bool adopt_unwritable(const struct tree *tree, enum transit transit, bool with_members)
{
	EACH_ITEM(struct vertex, at, tree->unwritable) {
		bool is_wanted = with_members
					 ? at->has_member
					 : transit == TRANSIT_ANY || (transit == TRANSIT_IN_USE &&
								      is_surely_in_use(tree, at));

		if (is_wanted && !at->would_loop && !adopt(tree, at)) {
			at->would_loop = true;
			return false;
		}
	}
	return true;
}

static void begin(const struct tree *tree, const GArray *attachments, enum transit transit)
{
	EACH_ITEM(struct vertex, at, tree->unwritable)
		at->would_loop = false;
	do {
		EACH_VERTEX(at, tree) {
			at->set_parent = NULL;
			at->branches = at->parents = 0;
			at->has_member = at->is_adopted = false;
			memset(at->masks, 0, sizeof at->masks);
		}
		add_members(tree, attachments);
	} while (!adopt_unwritable(tree, transit, true) || !adopt_unwritable(tree, transit, false));
}

/* This and the next two return false if a branch that still forwards had to be left out. */
static bool keep_branch(const struct tree *tree, const struct port *port)
{
	return may_carry(port) && vertex_at(tree, port->far)->is_writable
		       ? add_branch(tree, port)
		       : port->info.state != PORT_ACTIVE;
}

static bool keep_two_way_branches(const struct tree *tree, const struct vertex *vertex,
				  GPtrArray *one_way)
{
	const struct node *node = vertex->node;
	bool kept_all = true;

	for (unsigned position = 0; position < node_mft_positions(node); position++)
		for (unsigned left = vertex->held[position] & ~vertex->masks[position]; left;
		     left &= left - 1) {
			unsigned number =
				position * MFT_PORTS_PER_POSITION + g_bit_nth_lsf(left, -1);
			const struct port *port = number <= node->record.info.port_count
							  ? &node->ports[number]
							  : NULL;

			if (!port || !vertex_at(tree, port->far))
				continue;
			if (is_installed(tree, port->far))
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
static bool keep_installed_branches(const struct tree *tree)
{
	g_autoptr(GPtrArray) one_way = g_ptr_array_new();
	bool kept_all = true;

	EACH_VERTEX(at, tree)
		if (at->is_writable)
			kept_all &= keep_two_way_branches(tree, at, one_way);
	EACH_ITEM(const struct port, port, one_way)
		kept_all &= keep_branch(tree, port);
	return kept_all;
}

static void prune(const struct tree *tree)
{
	EACH_VERTEX(at, tree)
		for (struct vertex *leaf = at; !leaf->has_member && leaf->branches == 1;) {
			const struct port *port = leaf->node->ports;

			while (!has_port(leaf, port->number))
				port++;
			set_branch(tree, port, false);
			leaf = vertex_at(tree, port->far);
		}
}

static bool leads_up(const struct tree *tree, const struct port *port)
{
	return vertex_at(tree, port->far) && vertex_at(tree, port->far)->can_climb &&
	       link_is_sound(port) && port->far->node->record.level < port->node->record.level;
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

/* Above the highest writable switch that the tree has. NULL if it has none. */
static const struct node *find_root(const struct tree *tree, unsigned index)
{
	struct vertex *highest = NULL;

	EACH_VERTEX(at, tree)
		if (is_used(at) && at->is_writable &&
		    (!highest || at->node->record.level < highest->node->record.level))
			highest = at;
	return highest ? climb(tree, highest, index)->node : NULL;
}

static bool may_be_parent(const struct tree *tree, const struct port *port)
{
	const struct vertex *far = vertex_at(tree, port->far);

	return leads_back(tree, port) &&
	       (vertex_at(tree, port)->can_climb ? far->can_climb : far->is_writable);
}

/* A link to a switch of lower rank: for choice, the one that unicast takes to the root. */
static const struct port *find_parent(const struct tree *tree, const struct node *node,
				      const struct node *root)
{
	uint8_t number = node_route(node, root->ports->endport->record.lid);

	if (number != LFT_NO_ROUTE && may_be_parent(tree, &node->ports[number]))
		return &node->ports[number];
	EACH_PORT(port, node)
		if (may_be_parent(tree, port))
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
	EACH_VERTEX(start, tree) {
		struct vertex *at = start;
		const struct port *parent;

		while (is_used(at) && at->is_writable && !at->parents &&
		       set_root(at) != set_root(tree->vertices) &&
		       (parent = find_parent(tree, at->node, root))) {
			add_branch(tree, parent);
			at = vertex_at(tree, parent->far);
		}
	}
}

/* Of those that have members, but for an unwritable switch that nothing can join. */
static unsigned count_parts(const struct tree *tree)
{
	g_autofree bool *is_counted = g_new0(bool, tree->end - tree->vertices + 1);
	unsigned parts = 0;

	EACH_VERTEX(at, tree)
		if (at->has_member && (at->is_writable || at->branches)) {
			parts += !is_counted[set_root(at) - tree->vertices];
			is_counted[set_root(at) - tree->vertices] = true;
		}
	return parts;
}

/* Where unwritable switches bar the way to rank 0, delivery comes before up/down turns. */
static void join_by_any_link(const struct tree *tree)
{
	EACH_VERTEX(at, tree)
		EACH_PORT(port, at->node)
			if (at->is_writable && leads_back(tree, port) &&
			    vertex_at(tree, port->far)->is_writable)
				add_branch(tree, port);
}

static void grow(const struct tree *tree, unsigned index)
{
	const struct node *root = find_root(tree, index);

	if (root)
		join_parts(tree, root);
	if (tree->unwritable->len && count_parts(tree) > 1)
		join_by_any_link(tree);
}

static bool has_any(const uint16_t *masks, const uint16_t *except)
{
	unsigned any = 0;

	for (unsigned position = 0; position < MAX_POSITIONS; position++)
		any |= masks[position] & ~except[position];
	return any;
}

static bool adds_down_up_turn(const struct tree *tree, const struct vertex *vertex)
{
	if (vertex->parents < 2 || !vertex->is_writable)
		return false;
	EACH_PORT(port, vertex->node)
		if (has_port(vertex, port->number) && !is_installed(tree, port) &&
		    leads_back(tree, port))
			return true;
	return false;
}

struct attempt {
	enum transit transit;
	bool afresh;
};

/* Zero for a whole tree with no new turn from down to up. Such turns are the lesser fault. */
static unsigned count_faults(const struct tree *tree, unsigned index, const GArray *attachments,
			     struct attempt attempt)
{
	bool turns = false;

	begin(tree, attachments, attempt.transit);
	if (!attempt.afresh)
		keep_installed_branches(tree);
	grow(tree, index);

	unsigned parts = MAX(count_parts(tree), 1);

	prune(tree);
	EACH_VERTEX(at, tree)
		turns = turns || adds_down_up_turn(tree, at);
	return 2 * (parts - 1) + turns;
}

/*
 * A tree that must grow beside an unwritable switch may have to turn from down to up, which can
 * close a credit loop. Moving the tree costs only a gap of one pass.
 */
static struct attempt choose_attempt(const struct tree *tree, unsigned index,
				     const GArray *attachments, bool afresh)
{
	const struct attempt attempts[] = {
		{ TRANSIT_IN_USE, afresh },
		{ TRANSIT_NONE, afresh },
		{ TRANSIT_NONE, true },
		{ TRANSIT_ANY, afresh },
	};
	struct attempt best = attempts[0];
	unsigned least = tree->unwritable->len && attachments->len ? UINT_MAX : 0;

	for (size_t i = 0; least && i < G_N_ELEMENTS(attempts); i++) {
		unsigned faults = count_faults(tree, index, attachments, attempts[i]);

		/* What is in doubt is relied on only to reach members that have no other way. */
		if (faults < least &&
		    (attempts[i].transit != TRANSIT_ANY || faults / 2 < least / 2)) {
			least = faults;
			best = attempts[i];
		}
	}
	return best;
}

/* If the switches hold more than the plan does, cuts it down to what they share and says so. */
static bool cut_to_installed(const struct tree *tree)
{
	bool has_excess = false;

	EACH_VERTEX(at, tree)
		has_excess |= at->is_writable && has_any(at->held, at->masks);
	EACH_VERTEX(at, tree)
		for (unsigned position = 0; has_excess && position < MAX_POSITIONS; position++)
			at->masks[position] &= at->held[position];
	return has_excess;
}

/* Packets would loop if a branch went in before the one that it replaces is out: so, two steps. */
bool tree_plan(struct tree *tree, uint16_t mlid, const struct member_ports *member_ports,
	       bool afresh)
{
	const GArray *attachments = member_ports->attachments;
	unsigned index = mlid - MLID_FIRST;

	read_installed(tree, index);

	struct attempt attempt = choose_attempt(tree, index, attachments, afresh);

	begin(tree, attachments, attempt.transit);
	if (!attachments->len)
		return true;

	bool may_grow = attempt.afresh || keep_installed_branches(tree);

	if (may_grow)
		grow(tree, index);
	prune(tree);
	return attempt.afresh ? !cut_to_installed(tree) : may_grow;
}

static bool delivers_to_end_port(const struct vertex *vertex)
{
	EACH_PORT(port, vertex->node)
		if (has_bit(vertex->held, port->number) && !far_switch(port))
			return true;
	return has_bit(vertex->held, 0);
}

bool tree_is_still_held(const struct tree *tree)
{
	EACH_VERTEX(at, tree)
		if (at->is_writable ? has_any(at->held, at->masks) : delivers_to_end_port(at))
			return true;
	return false;
}
