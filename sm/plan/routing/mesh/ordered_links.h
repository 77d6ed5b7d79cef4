/* The turns that the routes of one graph may take, and the spanning tree that is among them. */
#pragma once

#include "sm/plan/routing/mesh/turn_use.h"

struct ordered_links {
	struct graph *graph;
	struct turns turns;
	bool *tree; /* of spanning_tree.h */
};

/* It has neither tree nor order yet, and its turns are not in force. */
struct ordered_links ordered_links_of(struct graph *graph, const struct route_plan *plan);
void ordered_links_clear(struct ordered_links *links);

/* The same, on a view of its own that has a copy of the graph's routes, and the right last hops. */
struct ordered_links *ordered_links_on_copy(const struct graph *graph,
					    const struct route_plan *plan);
void ordered_links_free(struct ordered_links *links);

/* Takes the tree. */
void ordered_links_set_tree(struct ordered_links *links, bool *tree);

/* Each of these puts the turns in force. */
void ordered_links_allow_any_turn(struct ordered_links *links);
void ordered_links_copy(struct ordered_links *to, const struct ordered_links *from);
/* Orders them anew for the tree, and then for the graph's routes. Returns whether it is whole. */
MUST_CHECK bool ordered_links_fit(struct ordered_links *links, enum ties ties);
