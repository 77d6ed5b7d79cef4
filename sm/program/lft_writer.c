/*
 * An entry is written only once the switches after it on its new route hold theirs, so a change
 * spreads outward from each destination in passes, and no packet meets an old entry after a new
 * one.
 */
#include "sm/program/lft_writer.h"

#include "sm/base/counter.h"
#include "sm/base/timer.h"
#include "sm/fabric/switch_info.h"
#include "sm/plan/lids.h"
#include "sm/program/turn_guard.h"

#include <string.h>

COUNTER(lft_blocks_written, "Blocks of unicast forwarding tables written.");

/* Work is counted in blocks compared and hops followed. */
enum {
	WORK_PER_STEP = 20000,
	WORK_PER_REPLY = 1000,
	WORK_PER_SEND = 16,
};

struct table {
	GList link; /* its data is set while the table waits for a step */
	uint64_t guid;
	struct lft_writer *writer;
	const uint8_t *planned; /* NULL: what is installed */
	uint32_t at;		/* its index in the plan */
	unsigned top_lid;
	unsigned next_block, in_flight, prompt; /* the last leaves out late SMPs */
	enum {
		PASS_OVER,
		PASS_AWAITED,
		PASS_LATE, /* the others' next pass does not wait for it */
	} pass;
	bool is_draining; /* its SMPs in flight are for an earlier plan */
	bool has_work;	  /* for the next pass */
	bool has_failed, was_written;
	bool has_read_sm_block; /* since it was last written */
	enum {
		TOP_UNSENT, /* in this pass */
		TOP_SENT,
		TOP_FAILED, /* the routes under the old top are mended all the same */
	} top;
};

struct lft_writer {
	struct subnet *subnet;
	struct lft_writer_events events;
	struct timer step;

	enum {
		WRITER_STOPPED,
		WRITER_BUSY,
		WRITER_SETTLED,
	} stage;
	const struct route_plan *plan;
	struct turn_guard guard;
	GPtrArray *tables;
	GHashTable *by_guid;
	/* LIDs from moving_lid follow those from masters_lid. The count is zero if none do. */
	unsigned moving_lid, masters_lid, moving_count;

	bool is_blank;	 /* no switch has a route that a new one could form a loop with */
	bool is_forcing; /* the last passes write even what seems to be in place */

	GQueue waiting;
	size_t awaited, late; /* tables that are not through their pass */
	unsigned busy;	      /* tables with an SMP in flight that is not late */
	int budget;	      /* of work, before the main loop gets its turn */
	bool made_progress;
};

static unsigned planned_lid(const struct lft_writer *writer, unsigned lid)
{
	return lid - writer->moving_lid < writer->moving_count
		       ? writer->masters_lid + lid - writer->moving_lid
		       : lid;
}

static uint8_t wanted(const struct table *table, const struct node *node, unsigned lid)
{
	const struct lft_writer *writer = table->writer;

	lid = planned_lid(writer, lid);
	if (!table->planned)
		return node_installed_route(node, lid);
	return lid < writer->plan->lid_count ? table->planned[lid] : LFT_NO_ROUTE;
}

static const struct node *next_switch(const struct node *node, uint8_t port)
{
	return port <= node->record.info.port_count ? far_switch(&node->ports[port]) : NULL;
}

static bool leads_onto_new_route(const struct table *table, const struct node *node, unsigned lid)
{
	uint8_t old = node_installed_route(node, lid), port = wanted(table, node, lid);
	bool old_leads_on = old != LFT_NO_ROUTE && node->ports[old].far;
	bool is_new_block = !node_lft_block(node, lid / LFT_BLOCK_SIZE);

	for (unsigned hops = 0; hops < SMP_MAX_HOPS && (node = next_switch(node, port)); hops++) {
		const struct table *next =
			g_hash_table_lookup(table->writer->by_guid, &node->record.guid);

		table->writer->budget--;
		if (!next || lid > next->top_lid)
			break;
		port = wanted(next, node, lid);
		/*
		 * With no entry yet it drops the packet, which is no worse than a dead route. But a
		 * block that it alone lacks may hold anything, for LIDs that are being sent to.
		 */
		if (port != node_installed_route(node, lid))
			return node_installed_route(node, lid) == LFT_NO_ROUTE && !old_leads_on &&
			       (is_new_block || node_lft_block(node, lid / LFT_BLOCK_SIZE));
	}
	return true;
}

static bool may_change(const struct table *table, const struct node *node, unsigned lid)
{
	struct lft_writer *writer = table->writer;
	struct lft_change change = { node,
				     table->at,
				     lid,
				     planned_lid(writer, lid),
				     node_installed_route(node, lid),
				     wanted(table, node, lid) };

	return leads_onto_new_route(table, node, lid) &&
	       turn_guard_allows(&writer->guard, &change, &writer->budget);
}

static bool next_is_written(const struct table *table, const struct node *node)
{
	const struct lft_writer *writer = table->writer;
	const struct node *next = next_switch(node, wanted(table, node, writer->moving_lid));
	const struct table *its =
		next ? g_hash_table_lookup(writer->by_guid, &next->record.guid) : NULL;

	return !its || its->was_written;
}

static bool holds_moving_lid(const struct lft_writer *writer, unsigned block)
{
	return writer->moving_count && block >= writer->moving_lid / LFT_BLOCK_SIZE &&
	       block <= (writer->moving_lid + writer->moving_count - 1) / LFT_BLOCK_SIZE;
}

/* Fills in as much of the wanted block as is safe now. Returns whether that is worth writing. */
static bool next_content(struct table *table, const struct node *node, unsigned block,
			 uint8_t *ports)
{
	const struct lft_writer *writer = table->writer;
	const uint8_t *held = node_lft_block(node, block);
	unsigned first = block * LFT_BLOCK_SIZE;

	if (!table->planned && !(held && holds_moving_lid(writer, block)))
		return false;
	if (table->planned && first < writer->plan->lid_count && !holds_moving_lid(writer, block))
		memcpy(ports, table->planned + first, LFT_BLOCK_SIZE);
	else
		for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
			ports[i] = wanted(table, node, first + i);
	if (writer->is_forcing) {
		table->has_work = !next_is_written(table, node);
		return !table->has_work;
	}
	if (held ? !memcmp(ports, held, LFT_BLOCK_SIZE) : writer->is_blank)
		return !held;
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		if ((!held || ports[i] != held[i]) && !may_change(table, node, first + i)) {
			ports[i] = node_installed_route(node, first + i);
			table->has_work = true;
		}
	return !held || memcmp(ports, held, LFT_BLOCK_SIZE) != 0;
}

static void set_pass(struct table *table, unsigned pass)
{
	struct lft_writer *writer = table->writer;

	writer->awaited += (pass == PASS_AWAITED) - (table->pass == PASS_AWAITED);
	writer->late += (pass == PASS_LATE) - (table->pass == PASS_LATE);
	table->pass = pass;
	if (!writer->awaited)
		timer_start_within(&writer->step, 0);
}

static void end_table(struct table *table)
{
	struct lft_writer *writer = table->writer;

	if (table->has_failed)
		writer->events.failed(writer->events.context, table->guid);
	writer->made_progress |= table->is_draining || table->pass == PASS_LATE;
	table->is_draining = false;
	set_pass(table, PASS_OVER);
}

static void count_request(struct table *table)
{
	table->in_flight++;
	table->writer->busy += !table->prompt++;
}

static void stop_awaiting(struct table *table)
{
	table->writer->busy -= !--table->prompt;
}

static void count_reply(struct table *table, bool was_late)
{
	table->in_flight--;
	if (!was_late)
		stop_awaiting(table);
}

static void on_late(void *context)
{
	struct table *table = context;

	stop_awaiting(table);
	set_pass(table, PASS_LATE);
	timer_start_within(&table->writer->step, 0);
}

static void wait_for_step(struct table *table)
{
	table->link.data = table;
	g_queue_push_tail_link(&table->writer->waiting, &table->link);
	timer_start_within(&table->writer->step, 0);
}

/* One for each place in the window. To go round them all would miss the cache. */
static bool may_take_up_table(const struct lft_writer *writer)
{
	return writer->waiting.length &&
	       writer->busy < subnet_config(writer->subnet)->max_wire_smps;
}

static void on_written(void *context, const struct smp_result *result);

static void on_read(void *context, const struct smp_result *result);

/* Another master shows in the route to the SM's LID, so that is read before it is overwritten. */
static bool must_read_first(const struct table *table, const struct node *node, unsigned block)
{
	unsigned sm_lid = subnet_state(table->writer->subnet)->subnet.sm_lid;

	return table->planned && !table->has_read_sm_block && block == sm_lid / LFT_BLOCK_SIZE &&
	       node_installed_route(node, sm_lid) != LFT_NO_ROUTE;
}

static void send_block(struct table *table, unsigned block, const uint8_t *set)
{
	const struct route_plan *plan = table->writer->plan;

	table->writer->budget -= WORK_PER_SEND;
	count_request(table);
	subnet_send(table->writer->subnet,
		    &(struct smp_request){ .target.port.node_guid = table->guid,
					   .attribute = SMP_LFT,
					   .modifier = block,
					   .set = set,
					   .priority = plan && (plan->rebalance || plan->even_out)
							       ? SMP_NORMAL
							       : SMP_REPAIR,
					   .late = on_late,
					   .done = set ? on_written : on_read,
					   .context = table });
}

/* A repair may be planned around a slow switch before its Set lands, by the routes on record. */
static void forget_removed_routes(struct table *table, const struct node *node, unsigned block,
				  const uint8_t *set)
{
	const uint8_t *held = node_lft_block(node, block);
	struct lft_record record = { .node_guid = table->guid, .block = block };

	if (!held || node->ports->agent != AGENT_SLOW)
		return;
	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		record.ports[i] = set[i] == LFT_NO_ROUTE ? LFT_NO_ROUTE : held[i];
	state_put_lft(subnet_state(table->writer->subnet), &record);
}

static void on_top_written(void *context, uint64_t guid, int error, bool was_late);

/* The top comes first, as with OpenSM: a switch may ignore a block that lies above it. */
static bool must_write_top(const struct table *table, const struct node *node)
{
	const struct switch_info *info = &node->record.switch_info;

	return table->top == TOP_UNSENT && table->planned &&
	       (info->lft_top != table->top_lid ||
		info->life_time != subnet_config(table->writer->subnet)->packet_life_time);
}

static void send_top(struct table *table)
{
	count_request(table);
	switch_info_update(table->writer->subnet, table->guid,
			   &(struct switch_info_edit){ .lft_top = table->top_lid,
						       .late = on_late,
						       .done = on_top_written,
						       .context = table });
}

static void write_more(struct table *table)
{
	struct lft_writer *writer = table->writer;
	struct subnet *subnet = writer->subnet;
	const struct node *node = state_node(subnet_state(subnet), table->guid);
	uint8_t ports[LFT_BLOCK_SIZE];

	table->has_failed |= !node;
	if (!table->has_failed && !table->is_draining && !table->next_block && !table->in_flight &&
	    must_write_top(table, node)) {
		send_top(table);
		return;
	}
	while (!table->has_failed && !table->is_draining &&
	       table->in_flight < subnet_config(subnet)->max_node_smps &&
	       table->next_block <= table->top_lid / LFT_BLOCK_SIZE) {
		if (writer->budget-- <= 0) {
			wait_for_step(table);
			return;
		}

		unsigned block = table->next_block++;

		if (!next_content(table, node, block, ports))
			continue;
		if (must_read_first(table, node, block)) {
			table->next_block = block;
			if (!table->in_flight)
				send_block(table, block, NULL);
			return;
		}
		table->has_read_sm_block = false;
		forget_removed_routes(table, node, block, ports);
		send_block(table, block, ports);
	}
	if (table->in_flight)
		return;
	table->has_failed |= table->top == TOP_FAILED;
	end_table(table);
}

static void after_reply(struct table *table, bool was_late)
{
	struct lft_writer *writer = table->writer;

	count_reply(table, was_late);
	writer->budget = WORK_PER_REPLY;
	if (!table->link.data)
		write_more(table);
	if (may_take_up_table(writer))
		timer_start_within(&writer->step, 0);
}

static void on_top_written(void *context, G_GNUC_UNUSED uint64_t guid, int error, bool was_late)
{
	struct table *table = context;

	table->top = error ? TOP_FAILED : TOP_SENT;
	table->writer->made_progress |= !error;
	after_reply(table, was_late);
}

static void on_read(void *context, const struct smp_result *result)
{
	struct table *table = context;
	struct subnet *subnet = table->writer->subnet;
	const struct node *node = state_node(subnet_state(subnet), table->guid);

	table->has_failed |= result->error || !node;
	table->has_read_sm_block = true;
	if (!table->has_failed)
		subnet_record_lft(subnet, node, result->modifier, result->data);
	after_reply(table, result->was_late);
}

/* Only what leads somewhere counts: how an entry with no route reads back is up to the switch. */
static bool lacks_route(const struct table *table, const struct lft_record *held)
{
	unsigned first = held->block * LFT_BLOCK_SIZE;

	if (!table->planned || table->has_work || first >= table->writer->plan->lid_count ||
	    !memcmp(held->ports, table->planned + first, sizeof held->ports))
		return false;
	for (unsigned i = 0; i < LFT_BLOCK_SIZE && first + i <= table->top_lid; i++) {
		uint8_t port = wanted(table, NULL, first + i);

		if (port != LFT_NO_ROUTE && port != held->ports[i])
			return true;
	}
	return false;
}

static void on_written(void *context, const struct smp_result *result)
{
	struct table *table = context;
	struct lft_writer *writer = table->writer;
	struct state *state = subnet_state(writer->subnet);
	struct lft_record record = { .node_guid = table->guid, .block = result->modifier };

	if (result->error || !state_node(state, table->guid)) {
		table->has_failed = true;
	} else {
		memcpy(record.ports, result->data, sizeof record.ports);
		writer->made_progress |= state_put_lft(state, &record) || writer->is_forcing;
		table->has_failed |= lacks_route(table, &record);
		table->was_written = true;
		counter_add(subnet_runtime(writer->subnet), &lft_blocks_written, 1);
	}
	after_reply(table, result->was_late);
}

void lft_writer_stop(struct lft_writer *writer)
{
	writer->stage = WRITER_STOPPED;
	g_queue_init(&writer->waiting);
	for (unsigned i = writer->tables->len; i-- > 0;) {
		struct table *table = writer->tables->pdata[i];

		table->link = (GList){ 0 };
		table->planned = NULL;
		table->has_work = table->was_written = false;
		table->is_draining = true;
		if (table->in_flight)
			continue;
		if (table->pass)
			end_table(table);
		g_hash_table_remove(writer->by_guid, &table->guid);
		g_ptr_array_remove_index(writer->tables, i);
	}
	writer->plan = NULL;
}

void lft_writer_report_risk(struct lft_writer *writer, const char *why)
{
	turn_guard_warn(&writer->guard, why);
}

bool lft_writer_awaits(const struct lft_writer *writer, uint64_t switch_guid)
{
	const struct table *table = g_hash_table_lookup(writer->by_guid, &switch_guid);

	return writer->stage && table && (table->pass || table->has_work || table->has_failed);
}

/* Returns whether any table has work that it can take up. */
static bool begin_pass(struct lft_writer *writer)
{
	size_t awaited = writer->awaited;

	writer->made_progress = writer->guard.has_held_back = false;
	EACH_ITEM(struct table, table, writer->tables) {
		if (!table->has_work || table->has_failed || table->pass)
			continue;
		table->has_work = table->has_read_sm_block = false;
		table->next_block = 0;
		table->top = TOP_UNSENT;
		set_pass(table, PASS_AWAITED);
		wait_for_step(table);
	}
	timer_start_within(&writer->step, 0);
	return writer->awaited > awaited;
}

/* A Set of the last master may have moved the LID on a switch without reaching the state. */
static void force_writes(struct lft_writer *writer)
{
	writer->is_forcing = true;
	EACH_ITEM(struct table, table, writer->tables) {
		const struct node *node = state_node(subnet_state(writer->subnet), table->guid);

		table->has_work =
			!table->was_written && !table->pass && node && node_takes_sets(node);
	}
	begin_pass(writer);
}

static void end_pass(struct lft_writer *writer)
{
	bool has_work = false, has_failed = false;

	if ((writer->made_progress || turn_guard_lift(&writer->guard)) && begin_pass(writer))
		return;
	EACH_ITEM(const struct table, table, writer->tables) {
		has_work |= table->has_work;
		has_failed |= table->has_failed;
	}
	if (!writer->plan && !has_work && !writer->is_forcing) {
		force_writes(writer);
	} else if (writer->late) {
		bool is_news = writer->stage == WRITER_BUSY;

		writer->stage = WRITER_SETTLED;
		if (is_news && writer->events.settled)
			writer->events.settled(writer->events.context);
	} else {
		lft_writer_stop(writer);
		writer->events.done(writer->events.context, !has_work && !has_failed);
	}
}

static void step(void *context)
{
	struct lft_writer *writer = context;

	if (!writer->stage)
		return;
	writer->budget = WORK_PER_STEP;
	while (may_take_up_table(writer) && writer->budget > 0)
		write_more(g_steal_pointer(&g_queue_pop_head_link(&writer->waiting)->data));
	if (may_take_up_table(writer))
		timer_start_within(&writer->step, 0);
	else if (!writer->awaited)
		end_pass(writer);
}

static void add_table(struct lft_writer *writer, uint64_t guid, const struct route_switch *planned,
		      unsigned top_lid)
{
	const struct node *node = state_node(subnet_state(writer->subnet), guid);
	struct table *table = g_hash_table_lookup(writer->by_guid, &guid);

	if (!table) {
		table = g_new(struct table, 1);
		*table = (struct table){ .guid = guid, .writer = writer };
		g_ptr_array_add(writer->tables, table);
		g_hash_table_insert(writer->by_guid, &table->guid, table);
	}
	table->top_lid = node ? MIN(top_lid, node_last_lid(node)) : top_lid;
	table->planned = planned ? planned->lft : NULL;
	table->at = planned ? planned - writer->plan->switches : 0;
	table->has_work = (!node || node_takes_sets(node)) && !(planned && planned->is_unwritable);
}

void lft_writer_start(struct lft_writer *writer, const struct route_plan *plan)
{
	const struct state *state = subnet_state(writer->subnet);
	const struct endport *master = state_endport(state, state->subnet.master_guid);
	unsigned top_lid = lids_top(state);

	lft_writer_stop(writer);
	writer->stage = WRITER_BUSY;
	writer->plan = plan;
	writer->guard = (struct turn_guard){ writer->subnet, .plan = plan };
	writer->is_blank = true;
	writer->is_forcing = false;
	writer->moving_lid = state->subnet.sm_lid;
	writer->masters_lid = master ? master->record.lid : 0;
	writer->moving_count =
		master && master->record.lid != writer->moving_lid ? 1U << master->record.lmc : 0;
	EACH_SWITCH(node, state) {
		writer->is_blank &= !node_lft_blocks(node) || !node->record.switch_info.lft_top;
		if (!plan)
			add_table(writer, node->record.guid, NULL, top_lid);
	}
	for (size_t i = 0; plan && i < plan->switch_count; i++)
		add_table(writer, plan->switches[i].guid, &plan->switches[i], top_lid);
	begin_pass(writer);
}

struct lft_writer *lft_writer_new(struct subnet *subnet, const struct lft_writer_events *events)
{
	struct lft_writer *writer = g_new(struct lft_writer, 1);

	*writer = (struct lft_writer){ .subnet = subnet,
				       .events = *events,
				       .tables = g_ptr_array_new_with_free_func(g_free),
				       .by_guid = guid_table_new(NULL) };
	timer_init(&writer->step, subnet_runtime(subnet), step, writer);
	return writer;
}

void lft_writer_free(struct lft_writer *writer)
{
	timer_stop(&writer->step);
	g_ptr_array_unref(writer->tables);
	g_hash_table_unref(writer->by_guid);
	g_free(writer);
}
