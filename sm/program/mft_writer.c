#include "sm/program/mft_writer.h"

#include "sm/base/counter.h"
#include "sm/fabric/switch_info.h"

#include <errno.h>
#include <string.h>

COUNTER(mft_blocks_written, "Blocks of multicast forwarding tables written.");
COUNTER(mft_top_refusals, "Switches found to offer MulticastFDBTop and refuse it.");

/* What one switch is to be sent. A late one keeps at it from one flush to the next. */
struct backlog {
	uint64_t guid;
	struct mft_writer *writer;
	GTree *unsent, *unconfirmed; /* struct mft_record and struct sent_block, by modifier */
	unsigned in_flight;
	bool is_due;	 /* at the next flush */
	bool is_awaited; /* by the present one */
	bool has_failed, refuses_top;
	uint16_t top_sent;
};

struct sent_block {
	struct mft_record record;
	bool is_in_flight;
	bool was_in_doubt; /* an earlier Set of it had no answer */
};

struct mft_writer {
	struct subnet *subnet;
	struct mft_writer_events events;
	GTree *backlogs; /* by GUID */
	unsigned pending, awaited;
	enum smp_priority priority;
};

static int compare_modifiers(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return (GPOINTER_TO_UINT(a) > GPOINTER_TO_UINT(b)) -
	       (GPOINTER_TO_UINT(a) < GPOINTER_TO_UINT(b));
}

static void *key_of(unsigned block, unsigned position)
{
	return GUINT_TO_POINTER(mft_modifier(block, position));
}

static void free_backlog(void *data)
{
	struct backlog *backlog = data;

	g_tree_unref(backlog->unsent);
	g_tree_unref(backlog->unconfirmed);
	g_free(backlog);
}

struct mft_writer *mft_writer_new(struct subnet *subnet, const struct mft_writer_events *events)
{
	struct mft_writer *writer = g_new(struct mft_writer, 1);

	*writer = (struct mft_writer){ .subnet = subnet,
				       .events = *events,
				       .backlogs = guid_tree_new(free_backlog) };
	return writer;
}

void mft_writer_free(struct mft_writer *writer)
{
	g_tree_unref(writer->backlogs);
	g_free(writer);
}

static struct backlog *add_backlog(struct mft_writer *writer, const struct node *node)
{
	struct backlog *backlog = g_new(struct backlog, 1);

	*backlog =
		(struct backlog){ .guid = node->record.guid,
				  .writer = writer,
				  .unsent = g_tree_new_full(compare_modifiers, NULL, NULL, g_free),
				  .unconfirmed =
					  g_tree_new_full(compare_modifiers, NULL, NULL, g_free) };
	g_tree_insert(writer->backlogs, &backlog->guid, backlog);
	return backlog;
}

static void want_mask(struct backlog *backlog, const struct node *node, unsigned index,
		      unsigned position, uint16_t mask)
{
	unsigned block = index / MFT_BLOCK_SIZE, slot = index % MFT_BLOCK_SIZE;
	struct mft_record *record = g_tree_lookup(backlog->unsent, key_of(block, position));

	if (!record) {
		const struct sent_block *sent =
			g_tree_lookup(backlog->unconfirmed, key_of(block, position));
		const struct mft_block *latest =
			sent ? &sent->record.entries : node_mft_block(node, block, position);

		if (latest && latest->masks[slot] == mask && (!sent || sent->is_in_flight))
			return;
		record = g_new0(struct mft_record, 1);
		record->node_guid = backlog->guid;
		record->block = block;
		record->position = position;
		if (latest)
			record->entries = *latest;
		g_tree_insert(backlog->unsent, key_of(block, position), record);
		backlog->writer->pending++;
		backlog->is_due = true;
	}
	record->entries.masks[slot] = mask;
}

static bool must_raise_top(const struct backlog *backlog, const struct node *node, unsigned mlid)
{
	return node->ports->info.capabilities & CAP_MFT_TOP &&
	       mlid > node->record.switch_info.mft_top && !backlog->refuses_top &&
	       subnet_config(backlog->writer->subnet)->use_mfttop;
}

void mft_writer_want(struct mft_writer *writer, const struct node *node, uint16_t mlid,
		     const uint16_t *masks)
{
	struct backlog *backlog = g_tree_lookup(writer->backlogs, &node->record.guid);
	unsigned index = mlid - MLID_FIRST;

	if (index >= node->record.switch_info.mft_cap)
		return;
	if (!backlog)
		backlog = add_backlog(writer, node);
	/* An earlier SM may have left MulticastFDBTop below entries that are right. */
	backlog->is_due |= must_raise_top(backlog, node, mlid);
	for (unsigned position = 0; position < node_mft_positions(node); position++)
		want_mask(backlog, node, index, position, masks[position]);
}

unsigned mft_writer_pending(const struct mft_writer *writer)
{
	return writer->pending;
}

GArray *mft_writer_unconfirmed(const struct mft_writer *writer)
{
	GArray *records = g_array_new(false, false, sizeof(struct mft_record));

	EACH_VALUE(const struct backlog, backlog, writer->backlogs)
		EACH_VALUE(const struct sent_block, sent, backlog->unconfirmed)
			g_array_append_val(records, sent->record);
	return records;
}

void mft_writer_retry_failed(struct mft_writer *writer)
{
	EACH_VALUE(struct backlog, backlog, writer->backlogs)
		backlog->has_failed = false;
}

void mft_writer_retry_switch(struct mft_writer *writer, uint64_t guid)
{
	struct backlog *backlog = g_tree_lookup(writer->backlogs, &guid);

	if (backlog)
		backlog->has_failed = backlog->refuses_top = false;
}

static const struct node *node_of(const struct backlog *backlog)
{
	return state_node(subnet_state(backlog->writer->subnet), backlog->guid);
}

static void fail(struct backlog *backlog, unsigned block)
{
	backlog->has_failed = true;
	backlog->writer->events.failed(backlog->writer->events.context, backlog->guid, block);
}

static void finish_one(struct mft_writer *writer)
{
	if (!--writer->awaited)
		writer->events.flushed(writer->events.context);
}

static void stop_awaiting(void *context)
{
	struct backlog *backlog = context;

	if (!backlog->is_awaited)
		return;
	backlog->is_awaited = false;
	finish_one(backlog->writer);
}

/* How many MFT blocks from the first on are known. What the others hold is undefined. */
static unsigned count_defined_blocks(const struct node *node)
{
	unsigned blocks = 0;

	while (mft_block_is_known(node, blocks))
		blocks++;
	return blocks;
}

static void write_more(struct backlog *backlog);

/*
 * Some switches offer MulticastFDBTop, refuse it, and forward every MLID without it. One that holds
 * 0xBFFF has taken it before, and forwards none.
 */
static void on_top_written(void *context, G_GNUC_UNUSED uint64_t guid, int error,
			   G_GNUC_UNUSED bool was_late)
{
	struct backlog *backlog = context;
	const struct node *node = node_of(backlog);

	backlog->in_flight--;
	if (node && node->record.switch_info.mft_top < backlog->top_sent) {
		if ((!error || error == -EPROTO) &&
		    node->record.switch_info.mft_top < LID_UNICAST_MAX) {
			backlog->refuses_top = true;
			counter_add(subnet_runtime(backlog->writer->subnet), &mft_top_refusals, 1);
		} else {
			fail(backlog, (backlog->top_sent - MLID_FIRST) / MFT_BLOCK_SIZE);
		}
	}
	write_more(backlog);
}

/* MulticastFDBTop goes to the end of a block, so that it need not move with every group. */
static void raise_top(struct backlog *backlog, const struct node *node)
{
	unsigned blocks = count_defined_blocks(node);
	unsigned top =
		MLID_FIRST - 1 + MIN(blocks * MFT_BLOCK_SIZE, node->record.switch_info.mft_cap);

	top = MIN(top, MLID_LAST);
	if (top < MLID_FIRST || !must_raise_top(backlog, node, top))
		return;
	if (backlog->has_failed) {
		fail(backlog, blocks - 1);
		return;
	}
	backlog->top_sent = top;
	backlog->in_flight++;
	switch_info_update(backlog->writer->subnet, backlog->guid,
			   &(struct switch_info_edit){ .mft_top = top,
						       .done = on_top_written,
						       .late = stop_awaiting,
						       .context = backlog });
}

static void on_written(void *context, const struct smp_result *result);

static void send_block(struct backlog *backlog, const struct mft_record *record)
{
	void *key = key_of(record->block, record->position);
	struct sent_block sent = { *record, true, g_tree_lookup(backlog->unconfirmed, key) };
	uint8_t data[SMP_DATA_SIZE];

	g_tree_insert(backlog->unconfirmed, key, g_memdup2(&sent, sizeof sent));
	wire_encode(&mft_block_layout, &record->entries, data);
	backlog->in_flight++;
	subnet_send(
		backlog->writer->subnet,
		&(struct smp_request){ .target.port.node_guid = backlog->guid,
				       .attribute = SMP_MFT,
				       .modifier = mft_modifier(record->block, record->position),
				       .set = data,
				       .priority = backlog->writer->priority,
				       .late = stop_awaiting,
				       .done = on_written,
				       .context = backlog });
}

static void write_more(struct backlog *backlog)
{
	const struct node *node = node_of(backlog);
	bool takes_sets = node && node_takes_sets(node);
	GTreeNode *first;

	if (!takes_sets)
		tree_clear(backlog->unsent);
	while ((first = g_tree_node_first(backlog->unsent)) &&
	       backlog->in_flight < subnet_config(backlog->writer->subnet)->max_node_smps) {
		const struct mft_record *record = g_tree_node_value(first);
		const struct sent_block *sent =
			g_tree_lookup(backlog->unconfirmed, g_tree_node_key(first));

		/* Two Sets of one block could land in either order. */
		if (sent && sent->is_in_flight)
			break;
		if (backlog->has_failed)
			fail(backlog, record->block);
		else
			send_block(backlog, record);
		g_tree_remove(backlog->unsent, g_tree_node_key(first));
	}
	if (!backlog->in_flight && takes_sets)
		raise_top(backlog, node);
	if (!backlog->in_flight)
		stop_awaiting(backlog);
}

/* Returns false if the switch ignored the write. */
static bool record_reply(struct subnet *subnet, const struct mft_record *sent, const uint8_t *data)
{
	struct mft_record record = *sent;

	counter_add(subnet_runtime(subnet), &mft_blocks_written, 1);
	wire_decode(&mft_block_layout, data, &record.entries);
	return state_put_mft(subnet_state(subnet), &record) ||
	       !memcmp(&record.entries, &sent->entries, sizeof record.entries);
}

/* After a failure the state keeps the old block: the trees that it holds must still be known. */
static void on_written(void *context, const struct smp_result *result)
{
	struct backlog *backlog = context;
	struct mft_writer *writer = backlog->writer;
	void *key = GUINT_TO_POINTER(result->modifier);
	struct sent_block *sent = g_tree_lookup(backlog->unconfirmed, key);
	bool is_present = node_of(backlog);
	bool had_no_effect =
		result->error == -EPROTO || (result->error == -EHOSTDOWN && !result->was_late);

	backlog->in_flight--;
	sent->is_in_flight = false;
	if (is_present && !result->error &&
	    record_reply(writer->subnet, &sent->record, result->data))
		writer->events.written(writer->events.context);
	else if (is_present)
		fail(backlog, sent->record.block);
	if (!result->error || (had_no_effect && !sent->was_in_doubt))
		g_tree_remove(backlog->unconfirmed, key);
	write_more(backlog);
}

void mft_writer_flush(struct mft_writer *writer, enum smp_priority priority)
{
	g_autoptr(GPtrArray) gone = g_ptr_array_new();

	writer->priority = priority;
	writer->pending = 0;
	writer->awaited = 1;
	EACH_VALUE(struct backlog, backlog, writer->backlogs) {
		bool is_late = backlog->in_flight;

		if (backlog->is_due) {
			backlog->is_due = false;
			backlog->is_awaited = !is_late;
			writer->awaited += !is_late;
			write_more(backlog);
		} else if (!is_late && !node_of(backlog)) {
			g_ptr_array_add(gone, backlog);
		}
	}
	EACH_ITEM(const struct backlog, backlog, gone)
		g_tree_remove(writer->backlogs, &backlog->guid);
	finish_one(writer);
}

bool mft_block_is_known(const struct node *node, unsigned block)
{
	for (unsigned position = 0; position < node_mft_positions(node); position++)
		if (!node_mft_block(node, block, position))
			return false;
	return true;
}
