/* A subnet over a tree of modelled agents, behind a model of Linux's pending sends. */
#pragma once

#include "sm/fabric/subnet.h"
#include "tests/unit/fake_platform.h"

/* Node GUIDs. We are on the root's last port, and every leaf hangs from the root by its own. */
enum {
	LEAVES = 30,
	HOSTS_PER_LEAF = 36,
	HOSTS = LEAVES * HOSTS_PER_LEAF,
	OWN = 1,
	ROOT,
	FIRST_LEAF,
	FIRST_HOST = FIRST_LEAF + LEAVES,
	NODES = FIRST_HOST + HOSTS,
};

struct model_agent {
	uint64_t service_us, next_set_us; /* the second is added to one Set */
	uint64_t m_key;
	uint16_t refused_attribute;
	bool is_mute, drops_sets;
	bool link_is_down;  /* the one towards us */
	unsigned link_loss; /* in percent, of round trips */

	uint64_t free_us;
	unsigned gets, sets, queued, most_queued;
	unsigned states_seen; /* a bit for each that agent_changed has told of */
	struct smp last_set;
};

struct tree {
	struct fake_platform *fake;
	struct config *config;
	struct state *state;
	struct commit_barrier barrier;
	struct subnet *subnet;
	struct model_agent agents[NODES];
	uint64_t unlinked; /* the node whose link a test has taken out of the state */
	bool holds_sets;
	uint64_t paused_until_us;
	uint64_t transit_us, transit_free_us; /* at the root, which queues 8 */
	unsigned sent, dropped, pending, most_pending;
	GSequence *events;
	GRand *dice;
};

/* Sends `left` SMPs to one node, each after the last has ended. */
struct chain {
	struct tree *tree;
	struct smp_request request;
	unsigned left, answered, failed, late;
	int error;
	uint64_t late_us, ended_us;
};

struct tree *tree_new(void);
void tree_free(struct tree *tree);
/* A new master, with the same state. */
void tree_take_over(struct tree *tree, bool is_read_only);
void tree_run(struct tree *tree, uint64_t duration_us);
const struct port *tree_port(const struct tree *tree, uint64_t guid);

/* The request's target and callbacks are filled in, and its attribute if it has none. */
void chain_start(struct chain *chain, struct tree *tree, uint64_t guid, unsigned count,
		 struct smp_request request);
