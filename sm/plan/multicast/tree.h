/*
 * A group's tree. It starts from the branches that are installed, so members that stay are never
 * cut off, and grows towards a switch at the top of the fabric by turns that unicast may take too.
 * A switch that takes no Set lends the branches that it holds, and gets no other. A slow one gets
 * a new branch only for want of another way, and one whose table ends below the MLID gets none.
 */
#pragma once

#include "sm/plan/multicast/member_ports.h"

/*
 * Scratch space, good for many groups while the state's topology stays as it is. It takes
 * `unconfirmed`: the blocks (struct mft_record) that switches may hold instead of the state's.
 */
struct tree *tree_new(const struct state *state, GArray *unconfirmed);
void tree_free(struct tree *tree);

/* The switches whose tables are ours to write. */
const GPtrArray *tree_switches(const struct tree *tree);

/*
 * Plans an MLID, with or without a group. Returns false if this is only a first step towards it.
 * `afresh` plans it as if it were new, and so cuts off for a step the members whose branch moves.
 */
bool tree_plan(struct tree *tree, uint16_t mlid, const struct member_ports *member_ports,
	       bool afresh);
/*
 * Whether a new group must wait for the MLID last planned: a switch has yet to clear it, or one
 * that cannot would deliver it to the old group's ports.
 */
bool tree_is_still_held(const struct tree *tree);
/* Whether the tree last planned takes a turn that unicast may not, or would if it grew. */
bool tree_takes_forbidden_turn(const struct tree *tree);
/* The plan's port masks for a switch, by MFT position. */
const uint16_t *tree_masks(const struct tree *tree, const struct node *node);
