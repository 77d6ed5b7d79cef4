/* Joins the parts of a tree by new branches between writable switches. */
#pragma once

#include "sm/plan/multicast/branches.h"

void growth_join_parts(const struct tree *tree, unsigned index, bool avoids_slow);
/* Of those that have members, but for an unwritable switch that nothing can join. */
unsigned growth_count_parts(const struct tree *tree);
bool growth_can_climb(const struct tree *tree, const struct vertex *vertex);
unsigned growth_count_slow_switches(const struct tree *tree, const struct vertex *vertex);
