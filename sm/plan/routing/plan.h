/* What routing is asked, and what it answers. A plan owns all that it points to. */
#pragma once

#include "sm/config/config.h"

#define NO_SWITCH UINT32_MAX
#define FULL_RATE 256

struct route_link {
	uint32_t far; /* an index into the switches, or NO_SWITCH */
	uint8_t far_port;
	uint8_t avoidance; /* unless zero, it is used only where there is no path with less */
	uint8_t shortfall; /* how much of its due rate a slow link lacks, of FULL_RATE */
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
	uint16_t rank; /* out: its index in the order of updn_order.h */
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
	char **engines; /* each of the three may be NULL */
	GArray *root_guids;
	GArray *file_routes;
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
	/* With `rebalance`: routes stay if they are within a tenth of fresh ones. Out: they have.
	 */
	bool adopt;
	struct route_policy *policy;

	/* Out. The texts are NULL, or for an alarm, and are freed with the plan. */
	const char *engine;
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

/* Gives each switch an lft, whose content is undefined. */
void route_plan_add_tables(struct route_plan *plan);
void route_plan_clear_texts(struct route_plan *plan);
void route_plan_free(struct route_plan *plan);

/* Puts switches and targets in GUID order, and renumbers the links and homes to match. */
void route_plan_sort(struct route_plan *plan);
/* Its name and GUID. */
void route_switch_append(GString *text, const struct route_switch *sw);
/* NULL if there is none. */
const struct route_switch *route_plan_switch(const struct route_plan *plan, uint64_t guid);
const struct route_target *route_plan_target(const struct route_plan *plan, uint64_t guid);
