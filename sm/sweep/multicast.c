#include "sm/sweep/multicast.h"

#include "sm/base/alarm.h"
#include "sm/base/backoff.h"
#include "sm/base/log.h"
#include "sm/base/timer.h"
#include "sm/plan/multicast/tree.h"
#include "sm/program/mft_writer.h"
#include "sm/sweep/mft_size_alarm.h"
#include "sm/sweep/tree_check.h"

#include <string.h>

LOG_EVENT(trees_moved, LEVEL_WARNING, 6);
ALARM(multicast_flaw, ALARM_FABRIC,
      "Traffic may stall. See to switches that take no Set, and set routing_engine to auto.");

enum {
	WORK_PER_STEP = 6000, /* switches and members visited */
	REPLAN_WORK_PER_PASS = 32 * WORK_PER_STEP,
	BLOCKS_PER_PASS = 4096,
	PASSES_PER_REPAIR = 2, /* one takes branches out, and one puts others in */
};

/* A pass waits for a burst of joins to pause, up to a limit that doubles while the burst lasts. */
#define PAUSE_US (1 * US_PER_MS)
#define FIRST_MAX_DELAY_US (25 * US_PER_MS)
#define LAST_MAX_DELAY_US (200 * US_PER_MS)

/*
 * On a large fabric one join takes milliseconds to plan. Work is charged at several times its cost,
 * and past a burst joins wait until it is paid for, so that a steady stream leaves time for the
 * rest.
 */
#define CHARGE_PER_WORK_US 5
#define BURST_US (250 * US_PER_MS)

enum pass_phase {
	PASS_NONE,
	PASS_GATHERING,
	PASS_PLANNING,
	PASS_WRITING,
};

struct multicast {
	struct subnet *subnet;
	void (*loop_remains)(void *context);
	void *context;
	struct mft_writer *writer;
	struct change_sink observer;
	struct timer step, retry, paid;
	uint64_t retry_us; /* zero unless writes are failing */
	uint64_t failing_since_us, last_failed_guid;

	enum pass_phase phase;
	uint64_t gathering_since_us, max_delay_us;
	uint64_t charged_until_us;
	bool has_changes;
	bool has_written;	/* since second passes were last made due */
	unsigned repair_passes; /* still to come since the last fault */
	uint64_t switch_links_serial;
	GHashTable *unwritable; /* a set of the GUIDs of switches */
	/* By block, a bit for each MLID. */
	uint32_t dirty[MFT_BLOCKS], failed[MFT_BLOCKS];
	/* Old branches go first. New ones, or the release of a retired MLID, come in the next. */
	uint32_t needs_second_pass[MFT_BLOCKS];
	uint32_t afresh[MFT_BLOCKS];   /* trees that are not to keep their branches */
	bool needs_replan[MFT_BLOCKS]; /* since the fabric last changed */
	unsigned replan_from;
	unsigned block, blocks_seen;
	uint32_t planning;		  /* what is left of the present block */
	struct member_ports member_ports; /* of the first of those */

	struct tree_check *check;
	uint32_t out_of_order[MFT_BLOCKS]; /* trees that take a turn that unicast may not */
	uint32_t moved[MFT_BLOCKS];	   /* those of them that have been moved in vain */
	struct routing_summary routes;
	bool needs_check;    /* since trees or routes have changed */
	bool has_new_routes; /* between switches, since the trees were last checked */
};

static uint16_t mlid_at(unsigned block, unsigned slot)
{
	return MLID_FIRST + block * MFT_BLOCK_SIZE + slot;
}

static void wake(struct multicast *multicast)
{
	multicast->has_changes = true;
	if (multicast->phase != PASS_NONE)
		return;
	multicast->phase = PASS_GATHERING;
	multicast->gathering_since_us = runtime_now_us(subnet_runtime(multicast->subnet));
	timer_start(&multicast->step, 0);
}

static void on_paid(void *multicast)
{
	wake(multicast);
}

static void charge(struct multicast *multicast, unsigned work)
{
	uint64_t now_us = runtime_now_us(subnet_runtime(multicast->subnet));

	multicast->charged_until_us =
		MIN(MAX(multicast->charged_until_us, now_us) + (uint64_t)work * CHARGE_PER_WORK_US,
		    now_us + BURST_US + LAST_MAX_DELAY_US);
}

static void mark_dirty(struct multicast *multicast, uint16_t mlid)
{
	uint64_t credit_us = runtime_now_us(subnet_runtime(multicast->subnet)) + BURST_US;

	multicast->dirty[(mlid - MLID_FIRST) / MFT_BLOCK_SIZE] |= UINT32_C(1)
								  << mlid % MFT_BLOCK_SIZE;
	if (multicast->charged_until_us > credit_us)
		timer_start_within(&multicast->paid, multicast->charged_until_us - credit_us);
	else
		wake(multicast);
}

/* A tree that was moved in vain may now have a better way. */
static void check_anew(struct multicast *multicast)
{
	memset(multicast->moved, 0, sizeof multicast->moved);
	multicast->needs_check = true;
}

static void observe_agent(struct multicast *multicast, const struct change *change)
{
	const uint64_t *guid = &change->port.node_guid;
	const struct node *node = state_node(subnet_state(multicast->subnet), *guid);
	bool is_unwritable = node && !node_takes_sets(node);

	if (is_unwritable == g_hash_table_contains(multicast->unwritable, guid))
		return;
	if (is_unwritable) {
		g_hash_table_add(multicast->unwritable, g_memdup2(guid, sizeof *guid));
	} else {
		g_hash_table_remove(multicast->unwritable, guid);
		mft_writer_retry_switch(multicast->writer, *guid);
		check_anew(multicast);
	}
	if (is_unwritable)
		multicast->repair_passes = PASSES_PER_REPAIR;
	multicast_replan_all(multicast, false);
}

static void observe(void *context, const struct change *change)
{
	if (change->kind == RECORD_MEMBER)
		mark_dirty(context, change->member.mlid);
	else if (change->kind == RECORD_GROUP && !change->removed)
		mark_dirty(context, change->group.mlid);
	else if (change->kind == RECORD_PORT && !change->port.number)
		observe_agent(context, change);
}

void multicast_replan_all(struct multicast *multicast, bool afresh)
{
	const struct state *state = subnet_state(multicast->subnet);
	unsigned blocks = DIV_ROUND_UP(state_mlids_in_use(state), MFT_BLOCK_SIZE);

	if (multicast->switch_links_serial != state->switch_links_serial)
		multicast->repair_passes = PASSES_PER_REPAIR;
	multicast->switch_links_serial = state->switch_links_serial;
	for (unsigned block = 0; block < blocks; block++) {
		multicast->needs_replan[block] = true;
		if (afresh)
			multicast->afresh[block] = UINT32_MAX;
	}
	wake(multicast);
}

bool multicast_is_repaired(const struct multicast *multicast)
{
	return multicast->phase == PASS_NONE ||
	       (!multicast->repair_passes && !memchr(multicast->needs_replan, true, MFT_BLOCKS));
}

/* Thousands of groups on a large fabric take seconds, for which no join or repair should wait. */
static void replan_some(struct multicast *multicast)
{
	int budget = REPLAN_WORK_PER_PASS;

	for (unsigned i = 0; i < MFT_BLOCKS; i++) {
		unsigned block = (multicast->replan_from + i) % MFT_BLOCKS;

		if (!multicast->needs_replan[block])
			continue;
		if (budget <= 0) {
			multicast->replan_from = block;
			multicast->has_changes = true;
			return;
		}
		multicast->needs_replan[block] = false;
		multicast->dirty[block] = UINT32_MAX;
		budget -= MFT_BLOCK_SIZE * g_tree_nnodes(subnet_state(multicast->subnet)->switches);
	}
	multicast->replan_from = 0;
}

static bool is_known_everywhere(const struct tree *tree, unsigned block)
{
	EACH_ITEM(const struct node, node, tree_switches(tree))
		if (block * MFT_BLOCK_SIZE < node->record.switch_info.mft_cap &&
		    !mft_block_is_known(node, block))
			return false;
	return true;
}

/* Blocks take turns across passes, so that a busy low one cannot starve the rest. */
static bool begin_next_block(struct multicast *multicast, const struct tree *tree)
{
	while (multicast->blocks_seen < MFT_BLOCKS &&
	       mft_writer_pending(multicast->writer) < BLOCKS_PER_PASS) {
		unsigned block = multicast->block = (multicast->block + 1) % MFT_BLOCKS;

		multicast->blocks_seen++;
		if (!multicast->dirty[block])
			continue;
		multicast->planning =
			is_known_everywhere(tree, block) ? multicast->dirty[block] : UINT32_MAX;
		multicast->dirty[block] = 0;
		return true;
	}
	multicast->has_changes |= multicast->blocks_seen < MFT_BLOCKS;
	return false;
}

static void plan_one(struct multicast *multicast, struct tree *tree, int *budget)
{
	struct state *state = subnet_state(multicast->subnet);
	unsigned block = multicast->block, slot = g_bit_nth_lsf(multicast->planning, -1);
	uint32_t bit = UINT32_C(1) << slot;
	uint16_t mlid = mlid_at(block, slot);
	const struct group *group = state_group(state, mlid);

	if (!member_ports_read_more(&multicast->member_ports, state, mlid, budget))
		return;
	multicast->needs_second_pass[block] &= ~bit;
	if (tree_plan(tree, mlid, &multicast->member_ports, multicast->afresh[block] & bit))
		multicast->afresh[block] &= ~bit;
	else
		multicast->needs_second_pass[block] |= bit;
	multicast->out_of_order[block] &= ~bit;
	if (tree_takes_forbidden_turn(tree))
		multicast->out_of_order[block] |= bit;
	else if (!(multicast->needs_second_pass[block] & bit))
		multicast->moved[block] &= ~bit;
	EACH_ITEM(const struct node, node, tree_switches(tree))
		mft_writer_want(multicast->writer, node, mlid, tree_masks(tree, node));
	if (group && group->record.retired) {
		if (tree_is_still_held(tree) || !is_known_everywhere(tree, block))
			multicast->needs_second_pass[block] |= bit;
		else
			state_remove_group(state, &(struct group_record){ .mlid = mlid });
	}
	member_ports_restart(&multicast->member_ports);
	multicast->planning &= ~bit;
	*budget -= 1 + tree_switches(tree)->len;
}

static void plan(struct multicast *multicast)
{
	struct tree *tree = tree_new(subnet_state(multicast->subnet),
				     mft_writer_unconfirmed(multicast->writer));
	int budget = WORK_PER_STEP;

	while (budget > 0 && (multicast->planning || begin_next_block(multicast, tree)))
		plan_one(multicast, tree, &budget);
	charge(multicast, WORK_PER_STEP - budget + tree_switches(tree)->len);
	tree_free(tree);
	if (budget <= 0) {
		timer_start(&multicast->step, 0);
		return;
	}
	multicast->phase = PASS_WRITING;
	mft_writer_flush(multicast->writer, multicast->repair_passes ? SMP_REPAIR : SMP_NORMAL);
}

static void step(void *context)
{
	struct multicast *multicast = context;
	uint64_t now_us = runtime_now_us(subnet_runtime(multicast->subnet));

	if (multicast->phase == PASS_GATHERING) {
		bool has_paused = !multicast->has_changes;

		multicast->has_changes = false;
		if (!has_paused &&
		    now_us - multicast->gathering_since_us < multicast->max_delay_us) {
			timer_start(&multicast->step, PAUSE_US);
			return;
		}
		multicast->max_delay_us =
			has_paused ? FIRST_MAX_DELAY_US
				   : MIN(2 * multicast->max_delay_us, LAST_MAX_DELAY_US);
		multicast->phase = PASS_PLANNING;
		multicast->blocks_seen = 0;
		replan_some(multicast);
	}
	plan(multicast);
}

static void on_failed(void *context, uint64_t switch_guid, unsigned block)
{
	struct multicast *multicast = context;

	if (!multicast->retry_us)
		multicast->failing_since_us = runtime_now_us(subnet_runtime(multicast->subnet));
	multicast->last_failed_guid = switch_guid;
	multicast->failed[block] = UINT32_MAX;
	if (!timer_is_running(&multicast->retry))
		timer_start(&multicast->retry, backoff_next_us(&multicast->retry_us));
}

const struct node *multicast_failing_switch(const struct multicast *multicast, uint64_t before_us)
{
	if (!multicast->retry_us || multicast->failing_since_us >= before_us)
		return NULL;
	return state_node(subnet_state(multicast->subnet), multicast->last_failed_guid);
}

static void retry(void *context)
{
	struct multicast *multicast = context;

	for (unsigned block = 0; block < MFT_BLOCKS; block++) {
		multicast->dirty[block] |= multicast->failed[block];
		multicast->failed[block] = 0;
	}
	mft_writer_retry_failed(multicast->writer);
	wake(multicast);
}

static bool has_tree_out_of_order(const struct multicast *multicast)
{
	uint32_t any = 0;

	for (unsigned block = 0; block < MFT_BLOCKS; block++)
		any |= multicast->out_of_order[block];
	return any;
}

/* Returns false if there is none to move, or moving them has not helped. */
static bool move_trees_out_of_order(struct multicast *multicast, const char *why)
{
	uint32_t any = 0;

	for (unsigned block = 0; block < MFT_BLOCKS; block++) {
		uint32_t moving = multicast->out_of_order[block] & ~multicast->moved[block];

		multicast->afresh[block] |= moving;
		multicast->dirty[block] |= moving;
		multicast->moved[block] |= moving;
		any |= moving;
	}
	if (!any)
		return false;
	log_emit(subnet_runtime(multicast->subnet), &trees_moved,
		 "moving the multicast trees that take a turn that unicast does not: %s", why);
	multicast->needs_check = true;
	wake(multicast);
	return true;
}

static bool may_have_loop(const struct multicast *multicast)
{
	return (multicast->routes.engine && !multicast->routes.is_ordered) ||
	       has_tree_out_of_order(multicast);
}

static void on_checked(void *context, const char *loop)
{
	struct multicast *multicast = context;

	/* A search of earlier tables may end now, and no other would follow to clear the alarm. */
	if (!may_have_loop(multicast))
		loop = NULL;
	multicast->needs_check |= multicast->phase != PASS_NONE;
	if (multicast->needs_check || (loop && move_trees_out_of_order(multicast, loop)))
		return;
	alarm_set(subnet_runtime(multicast->subnet), &multicast_flaw, loop);
	if (loop)
		multicast->loop_remains(multicast->context);
}

/*
 * Moving a tree cuts members off for a pass. A fat tree's routes take few of the turns that they
 * may, so there it is done only for a loop that is found. Elsewhere the next join could close one
 * with new routes. A host that comes or goes may change the order too, but no route.
 */
static void check_trees(struct multicast *multicast)
{
	bool is_urgent = multicast->has_new_routes && !multicast->routes.is_fat_tree &&
			 multicast->routes.is_ordered;

	multicast->needs_check = multicast->has_new_routes = false;
	if (is_urgent && move_trees_out_of_order(multicast, "it could close a credit loop"))
		return;
	if (may_have_loop(multicast))
		tree_check_request(multicast->check);
	else
		on_checked(multicast, NULL);
}

void multicast_routes_changed(struct multicast *multicast, struct routing_summary routes)
{
	multicast->routes = routes;
	multicast->has_new_routes |= !routes.keeps_routes;
	check_anew(multicast);
	wake(multicast);
}

/* Until some write has taken effect, a second pass would only plan the first again. */
static void begin_next_pass(struct multicast *multicast)
{
	uint32_t due = 0;

	for (unsigned block = 0; multicast->has_written && block < MFT_BLOCKS; block++) {
		due |= multicast->needs_second_pass[block];
		multicast->dirty[block] |= multicast->needs_second_pass[block];
	}
	multicast->has_written = false;
	if (due || multicast->has_changes)
		wake(multicast);
	else if (multicast->needs_check)
		check_trees(multicast);
}

static void on_written(void *context)
{
	struct multicast *multicast = context;

	multicast->has_written = multicast->needs_check = true;
	if (multicast->phase == PASS_NONE)
		begin_next_pass(multicast);
}

static void on_flushed(void *context)
{
	struct multicast *multicast = context;

	if (!timer_is_running(&multicast->retry))
		multicast->retry_us = 0;
	if (multicast->repair_passes && !memchr(multicast->needs_replan, true, MFT_BLOCKS))
		multicast->repair_passes--;
	multicast->phase = PASS_NONE;
	mft_size_alarm_update(multicast->subnet);
	begin_next_pass(multicast);
}

struct multicast *multicast_new(struct subnet *subnet, void (*loop_remains)(void *context),
				void *context)
{
	struct multicast *multicast = g_new0(struct multicast, 1);

	multicast->subnet = subnet;
	multicast->loop_remains = loop_remains;
	multicast->context = context;
	multicast->max_delay_us = FIRST_MAX_DELAY_US;
	multicast->writer =
		mft_writer_new(subnet, &(struct mft_writer_events){ multicast, on_failed,
								    on_written, on_flushed });
	multicast->check = tree_check_new(subnet, on_checked, multicast);
	multicast->switch_links_serial = subnet_state(subnet)->switch_links_serial;
	multicast->unwritable = guid_table_new(g_free);
	EACH_SWITCH(node, subnet_state(subnet))
		if (!node_takes_sets(node))
			g_hash_table_add(multicast->unwritable,
					 g_memdup2(&node->record.guid, sizeof node->record.guid));
	member_ports_init(&multicast->member_ports);
	multicast->observer = (struct change_sink){ observe, multicast };
	timer_init(&multicast->step, subnet_runtime(subnet), step, multicast);
	timer_init(&multicast->paid, subnet_runtime(subnet), on_paid, multicast);
	timer_init(&multicast->retry, subnet_runtime(subnet), retry, multicast);
	state_observe(subnet_state(subnet), &multicast->observer);
	multicast_replan_all(multicast, false);
	return multicast;
}

void multicast_free(struct multicast *multicast)
{
	state_unobserve(subnet_state(multicast->subnet), &multicast->observer);
	timer_stop(&multicast->step);
	timer_stop(&multicast->retry);
	timer_stop(&multicast->paid);
	tree_check_free(multicast->check);
	mft_writer_free(multicast->writer);
	g_hash_table_unref(multicast->unwritable);
	member_ports_free(&multicast->member_ports);
	g_free(multicast);
}
