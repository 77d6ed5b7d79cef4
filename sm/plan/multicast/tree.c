#include "sm/plan/multicast/tree.h"

#include "sm/plan/multicast/growth.h"

#include <string.h>

/* Which unwritable switches without a member a tree may pass through. */
enum transit {
	TRANSIT_IN_USE, /* those that packets are sent to now, if it is sure what they hold */
	TRANSIT_NONE,
	TRANSIT_ANY,
};

struct attempt {
	enum transit transit;
	bool afresh, avoids_slow, takes_quarantined;
};

static int compare_ranks(const void *a, const void *b)
{
	return (*(const struct node *const *)a)->record.rank -
	       (*(const struct node *const *)b)->record.rank;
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
		tree->has_spanning_tree |= node->record.parent_port != 0;
		tree->has_slow_switch |= vertex_is_slow(vertex);
		if (node_takes_sets(node))
			g_ptr_array_add(tree->writable, (void *)node);
	}
	return tree;
}

/* To an MLID above its MulticastFDBCap, a switch is as one that holds nothing and takes no Set. */
static void find_writable(struct tree *tree, unsigned index)
{
	bool has_changed = false;

	g_ptr_array_set_size(tree->unwritable, 0);
	EACH_VERTEX(at, tree) {
		bool is_writable =
			node_takes_sets(at->node) && index < at->node->record.switch_info.mft_cap;

		has_changed |= is_writable != at->is_writable;
		at->is_writable = is_writable;
		if (!is_writable)
			g_ptr_array_add(tree->unwritable, at);
	}
	if (!has_changed)
		return;
	EACH_VERTEX(at, tree) {
		at->can_climb = growth_can_climb(tree, at);
		if (tree->has_slow_switch)
			at->slow_switches = growth_count_slow_switches(tree, at);
	}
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
			vertex_set_port(vertex, home->port, true);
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
	return masks_have_port(vertex_at(tree, port)->held, port->number);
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
		if (masks_have_port(vertex->in_doubt, port->number) ||
		    (link_is_drained(port) && !branch_may_take(port->far)))
			return false;
		if (is_installed(tree, port->far))
			is_sent_to = true;
		else if (!vertex_at(tree, port->far)->is_writable)
			return false;
	}
	return is_sent_to;
}

/* Whether the tree would hold together only if a Set that got no answer has taken effect. */
static bool joins_in_doubt(const struct tree *tree, const struct vertex *vertex)
{
	unsigned branches = 0;
	bool is_in_doubt = false;

	EACH_PORT(port, vertex->node)
		if (forwards(tree, port)) {
			branches++;
			is_in_doubt |= masks_have_port(vertex->in_doubt, port->number);
		}
	return is_in_doubt && branches > 1;
}

/*
 * An unwritable switch sends what reaches it along all its branches, so the tree takes all or none.
 * Returns false if they close a loop, or lead to a switch that must not be relied on.
 */
static bool adopt(const struct tree *tree, struct vertex *vertex, enum transit transit)
{
	if (vertex->is_writable || vertex->is_adopted)
		return true;
	if (transit != TRANSIT_ANY && joins_in_doubt(tree, vertex))
		return false;
	vertex->is_adopted = true;
	EACH_PORT(port, vertex->node)
		if (forwards(tree, port) &&
		    !(branches_add(tree, port) && adopt(tree, vertex_at(tree, port->far), transit)))
			return false;
	return true;
}

/* Those with members first. Returns false, having marked one, if the tree must begin again. */
static bool adopt_unwritable(const struct tree *tree, enum transit transit, bool with_members)
{
	EACH_ITEM(struct vertex, at, tree->unwritable) {
		bool is_wanted = with_members
					 ? at->has_member && !joins_in_doubt(tree, at)
					 : transit == TRANSIT_ANY || (transit == TRANSIT_IN_USE &&
								      is_surely_in_use(tree, at));

		if (is_wanted && !at->is_left_out && !adopt(tree, at, transit)) {
			at->is_left_out = true;
			return false;
		}
	}
	return true;
}

static void begin(struct tree *tree, const GArray *attachments, struct attempt attempt)
{
	enum transit transit = attempt.transit;

	tree->takes_quarantined = attempt.takes_quarantined;
	EACH_ITEM(struct vertex, at, tree->unwritable)
		at->is_left_out = false;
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
	return (branch_may_take(port) || branch_is_last_resort(tree, port)) &&
			       vertex_at(tree, port->far)->is_writable
		       ? branches_add(tree, port)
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
		if (vertex_has_port(vertex, port->number) && !is_installed(tree, port) &&
		    branch_leads_back(tree, port))
			return true;
	return false;
}

/* Zero for a whole tree with no new turn from down to up. Such turns are the lesser fault. */
static unsigned count_faults(struct tree *tree, unsigned index, const GArray *attachments,
			     struct attempt attempt)
{
	bool turns = false;

	begin(tree, attachments, attempt);
	if (!attempt.afresh)
		keep_installed_branches(tree);
	growth_join_parts(tree, index, attempt.avoids_slow);

	unsigned parts = MAX(growth_count_parts(tree), 1);

	branches_prune(tree);
	EACH_VERTEX(at, tree)
		turns = turns || adds_down_up_turn(tree, at);
	return 2 * (parts - 1) + turns;
}

/*
 * A tree that must grow beside an unwritable switch may have to turn from down to up, which can
 * close a credit loop. Moving the tree costs only a gap of one pass.
 */
static struct attempt choose_attempt(struct tree *tree, unsigned index, const GArray *attachments,
				     bool afresh)
{
	const struct attempt attempts[] = {
		{ TRANSIT_IN_USE, .afresh = afresh },
		{ TRANSIT_NONE, .afresh = afresh },
		{ TRANSIT_NONE, .afresh = true },
		{ TRANSIT_IN_USE, .afresh = afresh, .takes_quarantined = true },
		{ TRANSIT_NONE, .afresh = afresh, .takes_quarantined = true },
		{ TRANSIT_ANY, .afresh = afresh },
	};
	struct attempt best = attempts[0];
	unsigned least = tree->unwritable->len && attachments->len ? UINT_MAX : 0;

	for (size_t i = 0; least && i < G_N_ELEMENTS(attempts); i++) {
		unsigned faults = count_faults(tree, index, attachments, attempts[i]);
		/* These are only for members that have no other way. */
		bool is_last_resort =
			attempts[i].takes_quarantined || attempts[i].transit == TRANSIT_ANY;

		if (is_last_resort ? faults / 2 < least / 2 : faults < least) {
			least = faults;
			best = attempts[i];
		}
	}
	return best;
}

static unsigned count_slow_switches_that_grow(const struct tree *tree)
{
	unsigned count = 0;

	EACH_VERTEX(at, tree)
		count += vertex_is_slow(at) && has_any(at->masks, at->held);
	return count;
}

/* A way round may meet the rest of the tree only through a slow switch, so both are tried. */
static bool should_avoid_slow(struct tree *tree, unsigned index, const GArray *attachments,
			      struct attempt attempt)
{
	if (!tree->has_slow_switch || !attachments->len)
		return false;

	unsigned faults = count_faults(tree, index, attachments, attempt);
	unsigned slow = count_slow_switches_that_grow(tree);

	attempt.avoids_slow = true;
	return slow && count_faults(tree, index, attachments, attempt) <= faults &&
	       count_slow_switches_that_grow(tree) < slow;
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

	find_writable(tree, index);
	read_installed(tree, index);

	struct attempt attempt = choose_attempt(tree, index, attachments, afresh);

	attempt.avoids_slow = should_avoid_slow(tree, index, attachments, attempt);
	begin(tree, attachments, attempt);
	if (!attachments->len)
		return true;

	bool may_grow = attempt.afresh || keep_installed_branches(tree);

	if (may_grow)
		growth_join_parts(tree, index, attempt.avoids_slow);
	branches_prune(tree);
	return attempt.afresh ? !cut_to_installed(tree) : may_grow;
}

static bool is_in_spanning_tree(const struct port *port)
{
	return port->node->record.parent_port == port->number ||
	       port->far->node->record.parent_port == port->far->number;
}

bool tree_takes_forbidden_turn(const struct tree *tree)
{
	EACH_VERTEX(at, tree) {
		if (at->parents > 1)
			return true;
		/* A lone branch takes no turn yet, but the next join would add one. */
		if (at->branches && tree->has_spanning_tree)
			EACH_PORT(port, at->node)
				if (vertex_has_port(at, port->number) &&
				    vertex_at(tree, port->far) && !is_in_spanning_tree(port))
					return true;
	}
	return false;
}

static bool delivers_to_end_port(const struct vertex *vertex)
{
	EACH_PORT(port, vertex->node)
		if (masks_have_port(vertex->held, port->number) && !far_switch(port))
			return true;
	return masks_have_port(vertex->held, 0);
}

bool tree_is_still_held(const struct tree *tree)
{
	EACH_VERTEX(at, tree)
		if (at->is_writable ? has_any(at->held, at->masks) : delivers_to_end_port(at))
			return true;
	return false;
}
