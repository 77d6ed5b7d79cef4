/* A link outside a spanning tree is spare, and so is each link of the cycle that it closes. */
#include "sm/plan/spare_links.h"

struct vertex {
	const struct port *up; /* towards the root */
	unsigned depth;	       /* 1 at the root, and 0 if it is not in the tree */
	bool up_is_spare;
};

struct spare_links {
	struct vertex *vertices; /* by slot */
};

static bool is_in_tree(const struct spare_links *spare, const struct port *port)
{
	return spare->vertices[port->node->slot].up == port ||
	       spare->vertices[port->far->node->slot].up == port->far;
}

static void mark_cycle(struct spare_links *spare, const struct port *port)
{
	struct vertex *a = &spare->vertices[port->node->slot];
	struct vertex *b = &spare->vertices[port->far->node->slot];

	while (a != b) {
		struct vertex **deeper = a->depth > b->depth ? &a : &b;

		(*deeper)->up_is_spare = true;
		*deeper = &spare->vertices[(*deeper)->up->far->node->slot];
	}
}

struct spare_links *spare_links_new(const struct state *state, const struct node *root)
{
	struct spare_links *spare = g_new(struct spare_links, 1);
	GQueue frontier = G_QUEUE_INIT;

	spare->vertices = g_new0(struct vertex, state->node_slots->len);
	if (!root || !node_takes_sets(root))
		return spare;
	spare->vertices[root->slot].depth = 1;
	for (const struct node *node = root; node; node = g_queue_pop_head(&frontier))
		EACH_PORT(port, node) {
			const struct node *next = far_switch(port);

			if (!next || !link_is_sound(port) || !node_takes_sets(next) ||
			    is_in_tree(spare, port))
				continue;
			if (spare->vertices[next->slot].depth) {
				mark_cycle(spare, port);
				continue;
			}
			spare->vertices[next->slot] =
				(struct vertex){ port->far, spare->vertices[node->slot].depth + 1,
						 false };
			g_queue_push_tail(&frontier, (void *)next);
		}
	return spare;
}

void spare_links_free(struct spare_links *spare)
{
	g_free(spare->vertices);
	g_free(spare);
}

static bool can_do_without(const struct spare_links *spare, const struct port *port)
{
	const struct vertex *vertex = &spare->vertices[port->node->slot];

	return vertex->depth && (vertex->up != port || vertex->up_is_spare);
}

bool link_is_spare(const struct spare_links *spare, const struct port *port)
{
	return can_do_without(spare, port) && can_do_without(spare, port->far);
}
