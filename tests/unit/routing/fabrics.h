/* Routing problems to test on, and a judge of their tables that shares no code with the engines. */
#pragma once

#include "sm/mad/attributes.h"
#include "sm/plan/routing/routing.h"
#include "tests/meshes.h"

#define FABRIC_PORTS 72

/* Switches with no cables, at their own LIDs. The fabric has room for `max_lids`. */
struct route_plan *fabric_new(unsigned switches, unsigned max_lids);
void fabric_cable(struct route_plan *fabric, uint32_t a, uint32_t b);
void fabric_add_hosts(struct route_plan *fabric, uint32_t home, unsigned count, uint8_t lmc);
/* To a tree, one in each switch. */
void fabric_add_aggregation_nodes(struct route_plan *fabric);
void fabric_remove_target(struct route_plan *fabric, size_t index);
/* With its cables and its LIDs. It must have no last-hop VL. */
void fabric_remove_switch(struct route_plan *fabric, uint32_t gone);

/* The leaves come first, then the spines, then the cores. */
struct route_plan *fabric_two_levels(unsigned leaves, unsigned spines, unsigned cables,
				     unsigned hosts_per_leaf, uint8_t lmc);
struct route_plan *fabric_three_levels(unsigned radix);
/* Each group has `size` leaves, then as many spines, which take its cables to the others in turn.
 */
struct route_plan *fabric_dragonfly_plus(unsigned groups, unsigned size, unsigned hosts_per_leaf,
					 unsigned cables_per_pair);
struct route_plan *fabric_ring(unsigned switches, unsigned hosts_each);
/* Given dice, the cables are plugged in in any order. */
void fabric_cable_mesh(struct route_plan *fabric, enum mesh_shape shape, unsigned size,
		       GRand *dice);
struct route_plan *fabric_mesh_with_hosts(enum mesh_shape shape, unsigned size, unsigned hosts_each,
					  GRand *dice);
/* With two on each switch. */
struct route_plan *fabric_mesh(enum mesh_shape shape, unsigned size, GRand *dice);
/* Connected, with parallel cables, switches cabled to themselves and switches with no host. */
struct route_plan *fabric_random(GRand *dice, unsigned switches);
/* A small one of those, or a tree that may be damaged and have a host on a spine. */
struct route_plan *fabric_any(GRand *dice);

/* Each of the two returns false, and does nothing, if that would split the fabric. */
bool fabric_pull(struct route_plan *fabric, uint32_t at, uint8_t port);
bool fabric_pull_any(struct route_plan *fabric, GRand *dice);

/* Avoids a link that is sound, unless the sound ones would then not join all switches. */
bool fabric_avoid_any(struct route_plan *fabric, GRand *dice);
void fabric_plug(struct route_plan *fabric, uint32_t a, uint8_t a_port, uint32_t b, uint8_t b_port);

/* `engines` is a list with commas. The arrays, which may be NULL, are taken. */
void fabric_set_policy(struct route_plan *fabric, const char *engines, GArray *root_guids,
		       GArray *file_routes);

/* All the tables, one after the other, to be freed. */
uint8_t *fabric_tables(const struct route_plan *fabric);

static inline bool target_is_host(const struct route_target *target)
{
	return target->port && !target->is_aggregation_node;
}

/* Counts the entries that have changed although their old route still arrives. */
unsigned judge_needless_moves(const struct route_plan *fabric, const uint8_t *before);

/* Links between switches on the way to a target's LID by those tables, or -1 if it is lost. */
int judge_hops(const struct route_plan *fabric, const uint8_t *tables, uint32_t from,
	       const struct route_target *target, unsigned lid);

struct findings {
	unsigned lost;	       /* pairs of a switch and a LID */
	bool loop, hosts_loop; /* among all routes, and among those from host to host */
	unsigned heaviest;     /* pairs of hosts on one link, one way */
	unsigned longest;      /* links between switches, from host to host */
	unsigned hops;	       /* the same, summed over all pairs of hosts */
};

struct findings judge(const struct route_plan *fabric);

/* Solves, and requires no lost route, no loop, and that the plan tells its load truly. */
struct findings solve_flawlessly(struct route_plan *fabric);

/* With more traffic from host to host, such as multicast. */
struct findings judge_beside(const struct route_plan *fabric, const struct turn *more,
			     size_t count);

/* The most flows on one link when every host i sends to host i + n, for the worst n. */
unsigned judge_shifts(const struct route_plan *fabric);
