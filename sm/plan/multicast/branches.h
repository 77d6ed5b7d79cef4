/* Private to this folder: the switches of a tree that is being planned, and its branches. */
#pragma once

#include "sm/model/state.h"

enum {
	MAX_POSITIONS = 256 / MFT_PORTS_PER_POSITION
};

struct vertex {
	const struct node *node;
	bool is_writable; /* for one MLID, as are the next two */
	/* It can be joined to the switch of rank 0, or to a neighbour of it, by writable ones. */
	bool can_climb;
	/* The fewest slow switches on a way from it to rank 0, itself included. */
	unsigned slow_switches;

	/* For one MLID: the ports that the switch may be forwarding to, and those in doubt. */
	uint16_t held[MAX_POSITIONS], in_doubt[MAX_POSITIONS];

	/* For one attempt at its tree. */
	struct vertex *set_parent;  /* union-find over connected parts; NULL at a root */
	unsigned branches, parents; /* the second: those of them that lead to a lower rank */
	bool has_member;
	bool is_adopted, is_left_out; /* if unwritable: the tree has its branches, or must not */
	uint16_t masks[MAX_POSITIONS];
};

struct tree {
	const struct state *state;
	GArray *unconfirmed;
	struct vertex *vertices, *end; /* by rank */
	struct vertex **by_slot;
	GPtrArray *writable;   /* struct node: those that take Sets */
	GPtrArray *unwritable; /* struct vertex: for one MLID */
	bool has_slow_switch;
	bool takes_quarantined; /* for one attempt */
	bool has_spanning_tree; /* see parent_port */
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the first argument is declared, not evaluated. */
#define EACH_VERTEX(at, tree) for (struct vertex *at = (tree)->vertices; at < (tree)->end; at++)

static inline struct vertex *vertex_at(const struct tree *tree, const struct port *port)
{
	return port ? tree->by_slot[port->node->slot] : NULL;
}

static inline bool vertex_is_slow(const struct vertex *vertex)
{
	return vertex->node->ports->agent == AGENT_SLOW;
}

static inline bool masks_have_port(const uint16_t *masks, unsigned number)
{
	return masks[number / MFT_PORTS_PER_POSITION] >> number % MFT_PORTS_PER_POSITION & 1;
}

static inline bool vertex_has_port(const struct vertex *vertex, unsigned number)
{
	return masks_have_port(vertex->masks, number);
}

/* A link that is not sound still carries unicast routes where there is no other way. */
bool branch_may_take(const struct port *port);
/* Unicast may go on crossing an unwritable switch where a tree has only a quarantined link. */
bool branch_is_last_resort(const struct tree *tree, const struct port *port);
bool branch_leads_back(const struct tree *tree, const struct port *port);
struct vertex *branches_part_of(struct vertex *vertex);
/* Adds a link unless it would close a loop. Returns whether the tree has it. */
bool branches_add(const struct tree *tree, const struct port *port);
void branches_prune(const struct tree *tree);
void vertex_set_port(struct vertex *vertex, unsigned number, bool on);
