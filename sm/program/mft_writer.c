#include "sm/program/mft_writer.h"

#include "sm/base/counter.h"
#include "sm/fabric/switch_info.h"

#include <errno.h>

COUNTER(mft_blocks_written, "Blocks of multicast forwarding tables written.");

/* What one switch is to be sent. */
struct backlog {
	uint64_t guid;
	struct mft_writer *writer;
	GArray *blocks; /* struct mft_record */
	unsigned sent, in_flight;
};

struct mft_writer {
	struct subnet *subnet;
	struct mft_writer_events events;
	GPtrArray *backlogs;
	GHashTable *by_guid;
	GHashTable *failed_switches; /* a set of GUIDs */
	unsigned pending, busy;
};

static void free_backlog(void *backlog)
{
	g_array_unref(((struct backlog *)backlog)->blocks);
	g_free(backlog);
}

struct mft_writer *mft_writer_new(struct subnet *subnet, const struct mft_writer_events *events)
{
	struct mft_writer *writer = g_new(struct mft_writer, 1);

	*writer = (struct mft_writer){ .subnet = subnet,
				       .events = *events,
				       .backlogs = g_ptr_array_new_with_free_func(free_backlog),
				       .by_guid = guid_table_new(NULL),
				       .failed_switches = guid_table_new(g_free) };
	return writer;
}

void mft_writer_free(struct mft_writer *writer)
{
	g_hash_table_unref(writer->failed_switches);
	g_hash_table_unref(writer->by_guid);
	g_ptr_array_unref(writer->backlogs);
	g_free(writer);
}

static struct backlog *backlog_of(struct mft_writer *writer, const struct node *node)
{
	struct backlog *backlog = g_hash_table_lookup(writer->by_guid, &node->record.guid);

	if (backlog)
		return backlog;
	backlog = g_new(struct backlog, 1);
	*backlog =
		(struct backlog){ .guid = node->record.guid,
				  .writer = writer,
				  .blocks = g_array_new(false, false, sizeof(struct mft_record)) };
	g_ptr_array_add(writer->backlogs, backlog);
	g_hash_table_insert(writer->by_guid, &backlog->guid, backlog);
	return backlog;
}

static struct mft_block *pending_block(struct mft_writer *writer, const struct node *node,
				       unsigned block, unsigned position)
{
	GArray *blocks = backlog_of(writer, node)->blocks;
	struct mft_record *records = (struct mft_record *)blocks->data;

	for (unsigned i = blocks->len; i-- > 0 && records[i].block == block;)
		if (records[i].position == position)
			return &records[i].entries;

	const struct mft_block *held = node_mft_block(node, block, position);
	struct mft_record record = { .node_guid = node->record.guid,
				     .block = block,
				     .position = position };

	if (held)
		record.entries = *held;
	writer->pending++;
	g_array_append_val(blocks, record);
	return &g_array_index(blocks, struct mft_record, blocks->len - 1).entries;
}

static bool is_above_top(const struct node *node, unsigned mlid)
{
	return node->ports->info.capabilities & CAP_MFT_TOP &&
	       mlid > node->record.switch_info.mft_top;
}

void mft_writer_want(struct mft_writer *writer, const struct node *node, uint16_t mlid,
		     const uint16_t *masks)
{
	unsigned index = mlid - MLID_FIRST;
	unsigned block = index / MFT_BLOCK_SIZE, slot = index % MFT_BLOCK_SIZE;

	if (index >= node->record.switch_info.mft_cap)
		return;
	/* An earlier SM may have left MulticastFDBTop below entries that are right. */
	if (is_above_top(node, mlid))
		backlog_of(writer, node);
	for (unsigned position = 0; position < node_mft_positions(node); position++) {
		const struct mft_block *held = node_mft_block(node, block, position);

		if (!held || held->masks[slot] != masks[position])
			pending_block(writer, node, block, position)->masks[slot] = masks[position];
	}
}

unsigned mft_writer_pending(const struct mft_writer *writer)
{
	return writer->pending;
}

void mft_writer_retry_failed(struct mft_writer *writer)
{
	g_hash_table_remove_all(writer->failed_switches);
}

static bool has_failed(const struct backlog *backlog)
{
	return g_hash_table_contains(backlog->writer->failed_switches, &backlog->guid);
}

static void fail(struct backlog *backlog, unsigned block)
{
	struct mft_writer *writer = backlog->writer;

	if (!has_failed(backlog))
		g_hash_table_add(writer->failed_switches,
				 g_memdup2(&backlog->guid, sizeof backlog->guid));
	writer->events.failed(writer->events.context, block);
}

static void finish_one(struct mft_writer *writer)
{
	if (--writer->busy)
		return;
	g_hash_table_remove_all(writer->by_guid);
	g_ptr_array_set_size(writer->backlogs, 0);
	writer->pending = 0;
	writer->events.flushed(writer->events.context);
}

/* How many MFT blocks from the first on are known. What the others hold is undefined. */
static unsigned count_defined_blocks(const struct node *node)
{
	unsigned blocks = 0;

	while (mft_block_is_known(node, blocks))
		blocks++;
	return blocks;
}

static void on_top_written(void *context, G_GNUC_UNUSED uint64_t guid, int error,
			   G_GNUC_UNUSED bool was_late)
{
	struct backlog *backlog = context;
	const struct node *node = state_node(subnet_state(backlog->writer->subnet), backlog->guid);

	if (error && node)
		fail(backlog, MAX(count_defined_blocks(node), 1) - 1);
	finish_one(backlog->writer);
}

/* MulticastFDBTop goes to the end of a block, so that it need not move with every group. */
static void raise_top(struct backlog *backlog, const struct node *node)
{
	unsigned blocks = count_defined_blocks(node);
	unsigned top =
		MLID_FIRST - 1 + MIN(blocks * MFT_BLOCK_SIZE, node->record.switch_info.mft_cap);

	top = MIN(top, MLID_LAST);
	if (!blocks || !is_above_top(node, top))
		finish_one(backlog->writer);
	else if (has_failed(backlog))
		on_top_written(backlog, backlog->guid, -EAGAIN, false);
	else
		switch_info_update(backlog->writer->subnet, backlog->guid,
				   &(struct switch_info_edit){ .mft_top = top,
							       .done = on_top_written,
							       .context = backlog });
}

static void on_written(void *context, const struct smp_result *result);

static void send_block(struct backlog *backlog, const struct mft_record *record)
{
	uint8_t data[SMP_DATA_SIZE];

	wire_encode(&mft_block_layout, &record->entries, data);
	backlog->in_flight++;
	subnet_send(
		backlog->writer->subnet,
		&(struct smp_request){ .target.port.node_guid = backlog->guid,
				       .attribute = SMP_MFT,
				       .modifier = mft_modifier(record->block, record->position),
				       .set = data,
				       .done = on_written,
				       .context = backlog });
}

static void write_more(struct backlog *backlog)
{
	const struct subnet *subnet = backlog->writer->subnet;
	const struct node *node = state_node(subnet_state(subnet), backlog->guid);

	while (node && backlog->sent < backlog->blocks->len &&
	       backlog->in_flight < subnet_config(subnet)->max_node_smps) {
		const struct mft_record *record =
			&g_array_index(backlog->blocks, struct mft_record, backlog->sent++);

		if (has_failed(backlog))
			fail(backlog, record->block);
		else
			send_block(backlog, record);
	}
	if (backlog->in_flight)
		return;
	if (node)
		raise_top(backlog, node);
	else
		finish_one(backlog->writer);
}

/* Returns false if the write was lost, refused or ignored. */
static bool record_reply(struct subnet *subnet, struct mft_record *record,
			 const struct smp_result *result)
{
	if (result->error) {
		state_remove_mft(subnet_state(subnet), record);
		return false;
	}
	counter_add(subnet_runtime(subnet), &mft_blocks_written, 1);
	wire_decode(&mft_block_layout, result->data, &record->entries);
	return state_put_mft(subnet_state(subnet), record);
}

static void on_written(void *context, const struct smp_result *result)
{
	struct backlog *backlog = context;
	struct subnet *subnet = backlog->writer->subnet;
	struct mft_record record = { .node_guid = backlog->guid,
				     .block = mft_modifier_block(result->modifier),
				     .position = mft_modifier_position(result->modifier) };

	backlog->in_flight--;
	if (state_node(subnet_state(subnet), backlog->guid) &&
	    !record_reply(subnet, &record, result))
		fail(backlog, record.block);
	write_more(backlog);
}

void mft_writer_flush(struct mft_writer *writer)
{
	writer->busy = writer->backlogs->len + 1;
	EACH_ITEM(struct backlog, backlog, writer->backlogs)
		write_more(backlog);
	finish_one(writer);
}

bool mft_block_is_known(const struct node *node, unsigned block)
{
	for (unsigned position = 0; position < node_mft_positions(node); position++)
		if (!node_mft_block(node, block, position))
			return false;
	return true;
}
