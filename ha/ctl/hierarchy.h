/*
 * The fabric as a scheduler wants it: a tree of groups, with each host in one leaf. Switches that
 * serve the same leaves are one group, and a fabric that is no tree has one group above its leaves.
 */
#pragma once

#include <jansson.h>

/*
 * Takes the listings `switches` and `nodes`, and patterns for adapter names, or NULL for any. Each
 * row has a `name`, and `nodes` or `switches`; children come first. *unnamed gets the number of
 * adapters that are left out since their description is not "HOST" or "HOST ADAPTER".
 */
json_t *hierarchy_of(const json_t *switches, const json_t *nodes, char **adapters,
		     unsigned *unnamed);
