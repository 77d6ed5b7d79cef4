/* Checks LFTs for unreachable LIDs and credit loops before they are written. */
#pragma once

#include "sm/plan/routing/cdg.h"

/*
 * Returns NULL, or a text to be freed that names a LID that some switch cannot reach or the links
 * of a credit loop. A LID that no writable table could bring within reach is no flaw. Loops are
 * sought among all routes, or only among those from host to host, as they are
 * wherever the plan has a last-hop VL.
 * `of_all` has at least the turns of cdg_of_all, or is NULL.
 */
char *tables_check(struct graph *graph, const struct route_plan *plan, const struct cdg *of_all,
		   bool hosts_only);

/* Names, to be freed, a credit loop that multicast adds to the routes between hosts. Or NULL. */
char *tables_check_trees(struct graph *graph, const struct route_plan *plan);

/* Names the busiest link, to be freed, if the graph's load on it is far above what it need be. */
char *tables_check_balance(const struct graph *graph, const struct route_plan *plan);
