#include "sm/plan/multicast/growth.h"

bool growth_can_climb(const struct tree *tree, const struct vertex *vertex)
{
	if (!vertex->is_writable || !tree->unwritable->len || vertex == tree->vertices)
		return vertex->is_writable;
	EACH_PORT(port, vertex->node) {
		const struct vertex *far = vertex_at(tree, port->far);

		if (branch_leads_back(tree, port) && (far->can_climb || far == tree->vertices))
			return true;
	}
	return false;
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
static struct vertex *climb(const struct tree *tree, struct vertex *vertex, unsigned index,
			    bool avoids_slow)
{
	const struct port *ways_up[UINT8_MAX];

	for (;;) {
		unsigned count = 0, least = UINT_MAX;

		EACH_PORT(port, vertex->node) {
			if (!leads_up(tree, port))
				continue;

			unsigned slow = avoids_slow ? vertex_at(tree, port->far)->slow_switches : 0;

			if (slow < least) {
				least = slow;
				count = 0;
			}
			if (slow == least)
				ways_up[count++] = port;
		}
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
static const struct node *find_root(const struct tree *tree, unsigned index, bool avoids_slow)
{
	struct vertex *highest = NULL;

	EACH_VERTEX(at, tree)
		if (is_used(at) && at->is_writable &&
		    (!highest || at->node->record.level < highest->node->record.level))
			highest = at;
	return highest ? climb(tree, highest, index, avoids_slow)->node : NULL;
}

static bool may_be_parent(const struct tree *tree, const struct port *port, bool avoids_slow)
{
	const struct vertex *near = vertex_at(tree, port), *far = vertex_at(tree, port->far);

	return branch_leads_back(tree, port) &&
	       (near->can_climb ? far->can_climb : far->is_writable) &&
	       (!avoids_slow || far->slow_switches + vertex_is_slow(near) == near->slow_switches);
}

unsigned growth_count_slow_switches(const struct tree *tree, const struct vertex *vertex)
{
	unsigned least = UINT_MAX;

	EACH_PORT(port, vertex->node)
		if (may_be_parent(tree, port, false))
			least = MIN(least, vertex_at(tree, port->far)->slow_switches);
	return vertex_is_slow(vertex) + (least == UINT_MAX ? 0 : least);
}

/* A link to a switch of lower rank: for choice, the spanning tree's or unicast's to the root. */
static const struct port *find_parent(const struct tree *tree, const struct node *node,
				      const struct node *root, bool avoids_slow)
{
	uint8_t number = tree->has_spanning_tree
				 ? node->record.parent_port
				 : node_route(node, root->ports->endport->record.lid);

	if (number <= node->record.info.port_count &&
	    may_be_parent(tree, &node->ports[number], avoids_slow))
		return &node->ports[number];
	/* A spanning tree that has lost a cable is about to be mended. */
	if (tree->has_spanning_tree && !tree->unwritable->len)
		return NULL;
	EACH_PORT(port, node)
		if (may_be_parent(tree, port, avoids_slow))
			return port;
	return NULL;
}

/*
 * Joins each disconnected part to the switch of rank 0, from its own switch of lowest rank. So no
 * switch has two branches to lower ranks, and packets take only up/down turns, as unicast does.
 * Pruning takes off the excess.
 */
static void join_parts(const struct tree *tree, const struct node *root, bool avoids_slow)
{
	EACH_VERTEX(start, tree) {
		struct vertex *at = start;
		const struct port *parent;

		while (is_used(at) && at->is_writable && !at->parents &&
		       branches_part_of(at) != branches_part_of(tree->vertices) &&
		       (parent = find_parent(tree, at->node, root, avoids_slow))) {
			branches_add(tree, parent);
			at = vertex_at(tree, parent->far);
		}
	}
}

unsigned growth_count_parts(const struct tree *tree)
{
	g_autofree bool *is_counted = g_new0(bool, tree->end - tree->vertices + 1);
	unsigned parts = 0;

	EACH_VERTEX(at, tree)
		if (at->has_member && (at->is_writable || at->branches)) {
			parts += !is_counted[branches_part_of(at) - tree->vertices];
			is_counted[branches_part_of(at) - tree->vertices] = true;
		}
	return parts;
}

/* Where unwritable switches bar the way to rank 0, delivery comes before up/down turns. */
static void join_by_any_link(const struct tree *tree,
			     bool (*is_fit)(const struct tree *tree, const struct port *port))
{
	EACH_VERTEX(at, tree)
		EACH_PORT(port, at->node)
			if (at->is_writable && is_fit(tree, port) &&
			    vertex_at(tree, port->far)->is_writable)
				branches_add(tree, port);
}

void growth_join_parts(const struct tree *tree, unsigned index, bool avoids_slow)
{
	const struct node *root = find_root(tree, index, avoids_slow);

	if (root)
		join_parts(tree, root, avoids_slow);
	if (tree->unwritable->len && growth_count_parts(tree) > 1)
		join_by_any_link(tree, branch_leads_back);
	if (tree->takes_quarantined && growth_count_parts(tree) > 1)
		join_by_any_link(tree, branch_is_last_resort);
}
