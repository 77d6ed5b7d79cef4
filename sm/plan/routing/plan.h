/* What routing is asked, and what it answers. A plan owns all that it points to. */
#pragma once

#include "sm/base/port_mask.h"
#include "sm/base/runtime.h"
#include "sm/config/config.h"
#include "sm/mad/attributes.h"

#include <stdatomic.h>

#define NO_SWITCH UINT32_MAX
#define FULL_RATE 256

/* What a link's avoidance is the sum of. */
enum {
	AVOID_QUARANTINED = 1,
	AVOID_DRAINED = 2,
};

struct route_link {
	uint32_t far; /* an index into the switches, or NO_SWITCH */
	uint8_t far_port;
	uint8_t avoidance; /* unless zero, it is used only where there is no path with less */
	uint8_t shortfall; /* how much of its due rate a slow link lacks, of FULL_RATE */
	uint32_t rank;	   /* out: a turn onto a link of no lower rank closes no credit loop */
};

/* A route that enters a switch from another by one port, and leaves for a third. */
struct turn {
	uint32_t at;
	uint8_t in, out;
};

struct route_switch {
	uint64_t guid;
	char *name; /* for alarms */
	uint8_t port_count;
	struct route_link *links; /* 0 to port_count; only links between switches are filled in */
	/* By LID, lid_count long. In: what is installed, or LFT_NO_ROUTE. Out: what should be. */
	uint8_t *lft;
	/* It forwards but takes no Set, so its lft comes out as it went in. */
	bool is_unwritable;
	uint8_t level; /* out: 0 at the top of the tree, rising towards the leaves */
	/* In and out: its index in the order of updn_order.h, or in the spanning tree. */
	uint16_t rank;
	/* In and out, and only under mesh.h: the port towards the root of the spanning tree. */
	uint8_t parent_port;
	/* The same. By output port, or NULL: the inputs from which packets take the last-hop VL. */
	struct port_mask *last_hop_inputs;
	/* For route_judge_trees. By output port, or NULL: the inputs that multicast comes from. */
	struct port_mask *tree_inputs;
};

struct route_target {
	uint64_t guid;
	uint16_t lid;
	uint8_t lmc;
	uint32_t home; /* the switch that it hangs from, or is */
	uint8_t port;  /* on that switch; 0 for the switch itself */
	bool is_aggregation_node;
};

struct route_policy {
	char **engines; /* any of these may be NULL */
	GArray *root_guids, *file_routes, *port_orders, *routing_order;
};

struct route_plan {
	struct route_switch *switches; /* in GUID order, and connected */
	size_t switch_count;
	struct route_target *targets; /* in GUID order */
	size_t target_count;
	unsigned lid_count; /* a multiple of LFT_BLOCK_SIZE; LIDs of no target get no route */
	uint8_t *tables;    /* what each lft points into */
	size_t table_bytes;
	/* Route afresh. Otherwise every installed route that is still good is kept. */
	bool rebalance;
	/* Good routes may move if fresh ones would be better by a tenth. Out: some have moved. */
	bool even_out;
	/* With `rebalance`: routes within a tenth of fresh ones stay. Out: they have. */
	bool adopt;
	/* Another thread may set it. The long searches then end, and the result is of no use. */
	atomic_bool is_abandoned;
	struct route_policy *policy;
	run_both_fn *run_both; /* or NULL. The result is the same */
	/* Each link between switches has a last-hop VL for each in use. Or else why not. */
	bool has_spare_vls;
	const char *vl_shortage;

	/* Out. The texts are NULL, or for an alarm, and are freed with the plan. */
	const char *engine;
	const char *method;    /* how credit loops are ruled out */
	bool is_ordered;       /* the routes between hosts take only turns that it allows */
	bool would_be_ordered; /* if they were made afresh: they are another SM's */
	bool depends_on_vls;   /* the engine has a use for spare VLs on this fabric */
	bool has_unwritable;
	bool is_stopgap; /* far better routes may be had once every switch is writable */
	uint32_t hosts;
	uint32_t tiers;		/* of a fat tree, or zero for another shape */
	uint64_t heaviest_link; /* routes between hosts on a link, one way; more if it is slow */
	bool may_be_uneven;	/* or else even_out would change nothing */
	char *fallback;		/* why the engine that the site chose is not the one that ran */
	char *flaw;		/* a credit loop or an unreachable target in the result */
	char *unlisted_roots;	/* the top switches that root_guid_file lacks */
	char *imbalance;	/* a link that carries far more than the cabling forces on it */
};

/* A copy of what routing needs from the configuration. */
struct route_policy *route_policy_new(const struct config *config);
void route_policy_free(struct route_policy *policy);
/* Changes when the policy does. */
uint64_t route_policy_hash(const struct config *config);

/* An odd number of cache lines, or one LID's entries would all compete for the same few. */
static inline size_t lft_stride(unsigned lid_count)
{
	return lid_count | LFT_BLOCK_SIZE;
}

/* Gives each switch an lft, whose content is undefined. */
void route_plan_add_tables(struct route_plan *plan);
void route_plan_clear_texts(struct route_plan *plan);
void route_plan_free(struct route_plan *plan);

/* Puts switches and targets in GUID order, and renumbers the links and homes to match. */
void route_plan_sort(struct route_plan *plan);

/* The other end of a cable that joins two different switches, if both ends agree on it. */
static inline const struct route_link *route_plan_far_end(const struct route_plan *plan,
							  uint32_t at, unsigned port)
{
	const struct route_switch *sw = &plan->switches[at];

	if (port > sw->port_count || sw->links[port].far >= plan->switch_count ||
	    sw->links[port].far == at || port == LFT_NO_ROUTE)
		return NULL;

	const struct route_switch *far = &plan->switches[sw->links[port].far];
	uint8_t far_port = sw->links[port].far_port;

	if (!far_port || far_port > far->port_count || far_port == LFT_NO_ROUTE)
		return NULL;

	const struct route_link *back = &far->links[far_port];

	return back->far == at && back->far_port == port ? back : NULL;
}

/* Whether packets that take the turn go on in the last-hop VL. */
static inline bool route_plan_changes_vl(const struct route_plan *plan, struct turn turn)
{
	const struct port_mask *inputs = plan->switches[turn.at].last_hop_inputs;

	return inputs && port_mask_has(&inputs[turn.out], turn.in);
}

void route_plan_set_vl(struct route_plan *plan, struct turn turn, bool is_last_hop_vl);
bool route_plan_uses_last_hop_vl(const struct route_plan *plan);
/* Of a solved plan. Routes close no credit loop while it allows all their turns. */
bool route_plan_allows_turn(const struct route_plan *plan, struct turn turn, bool is_last);

/* Its name and GUID. */
void route_switch_append(GString *text, const struct route_switch *sw);
/* NULL if there is none. */
const struct route_switch *route_plan_switch(const struct route_plan *plan, uint64_t guid);
const struct route_target *route_plan_target(const struct route_plan *plan, uint64_t guid);
