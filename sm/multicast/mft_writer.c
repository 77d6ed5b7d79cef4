#include "sm/multicast/mft_writer.h"

#include "sm/base/counter.h"
#include "sm/sweep/switch_info.h"

COUNTER(mft_blocks_written, "Blocks of multicast forwarding tables written.");

struct mft_writer {
	struct subnet *subnet;
	struct mft_writer_events events;
	GPtrArray *pending; /* struct mft_fact, in the order first wanted */
	GHashTable *by_key;
	unsigned in_flight;
	bool is_raising_tops;
};

static guint hash_block(const void *key)
{
	const struct mft_fact *fact = key;

	return (guint)mix64(fact->node_guid + mix64(mft_modifier(fact->block, fact->position)));
}

static gboolean same_block(const void *a, const void *b)
{
	const struct mft_fact *left = a, *right = b;

	return left->node_guid == right->node_guid && left->block == right->block &&
	       left->position == right->position;
}

struct mft_writer *mft_writer_new(struct subnet *subnet, const struct mft_writer_events *events)
{
	struct mft_writer *writer = g_new(struct mft_writer, 1);

	*writer = (struct mft_writer){ .subnet = subnet,
				       .events = *events,
				       .pending = g_ptr_array_new_with_free_func(g_free),
				       .by_key = g_hash_table_new(hash_block, same_block) };
	return writer;
}

void mft_writer_free(struct mft_writer *writer)
{
	g_hash_table_unref(writer->by_key);
	g_ptr_array_unref(writer->pending);
	g_free(writer);
}

void mft_writer_want(struct mft_writer *writer, const struct node *node, uint16_t mlid,
		     const uint16_t *masks)
{
	unsigned block = (mlid - MLID_FIRST) / MFT_BLOCK_SIZE,
		 slot = (mlid - MLID_FIRST) % MFT_BLOCK_SIZE;

	if (mlid - MLID_FIRST >= node->fact.switch_info.mft_cap)
		return;
	for (unsigned position = 0; position < node_mft_positions(node); position++) {
		const struct mft_block *held = node_mft_block(node, block, position);

		if (held && held->masks[slot] == masks[position])
			continue;

		struct mft_fact key = { .node_guid = node->fact.guid,
					.block = block,
					.position = position };
		struct mft_fact *pending = g_hash_table_lookup(writer->by_key, &key);

		if (!pending) {
			pending = g_memdup2(&key, sizeof key);
			if (held)
				pending->entries = *held;
			g_ptr_array_add(writer->pending, pending);
			g_hash_table_add(writer->by_key, pending);
		}
		pending->entries.masks[slot] = masks[position];
	}
}

unsigned mft_writer_pending(const struct mft_writer *writer)
{
	return writer->pending->len;
}

static void finish_one(struct mft_writer *writer);

static void on_top_written(void *context, G_GNUC_UNUSED uint64_t guid, int error)
{
	struct mft_writer *writer = context;

	if (error)
		writer->events.failed(writer->events.context, 0);
	finish_one(writer);
}

/* The end of the blocks that have been written, so that it does not move with every group. */
static uint16_t wanted_top(const struct node *node)
{
	unsigned blocks = node_mft_blocks(node);

	while (blocks && !node_mft_block(node, blocks - 1, 0))
		blocks--;
	return MLID_FIRST - 1 + MIN(blocks * MFT_BLOCK_SIZE, node->fact.switch_info.mft_cap);
}

static void raise_tops(struct mft_writer *writer)
{
	EACH_SWITCH(node, writer->subnet->state) {
		if (!(node->ports->info.capabilities & CAP_MFT_TOP) || !node_mft_blocks(node) ||
		    node->fact.switch_info.mft_top >= wanted_top(node))
			continue;
		writer->in_flight++;
		switch_info_update(writer->subnet, node->fact.guid,
				   &(struct switch_info_edit){ .mft_top = wanted_top(node),
							       .done = on_top_written,
							       .context = writer });
	}
}

static void finish_one(struct mft_writer *writer)
{
	if (--writer->in_flight)
		return;
	writer->is_raising_tops = !writer->is_raising_tops;
	if (writer->is_raising_tops)
		raise_tops(writer);
	if (writer->in_flight)
		return;
	writer->is_raising_tops = false;
	writer->events.flushed(writer->events.context);
}

static void on_written(void *context, const struct smp_result *result)
{
	struct mft_writer *writer = context;
	struct subnet *subnet = writer->subnet;
	const struct node *node = state_node(subnet->state, result->target.port.node_guid);
	struct mft_fact fact = { .node_guid = result->target.port.node_guid,
				 .block = mft_modifier_block(result->modifier),
				 .position = mft_modifier_position(result->modifier) };

	if (node && result->error) {
		state_remove_mft(subnet->state, &fact);
		writer->events.failed(writer->events.context, fact.block);
	} else if (node) {
		wire_decode(&mft_block_layout, result->data, &fact.entries);
		state_put_mft(subnet->state, &fact);
		counter_add(subnet->runtime, &mft_blocks_written, 1);
	}
	finish_one(writer);
}

void mft_writer_flush(struct mft_writer *writer)
{
	uint8_t data[SMP_DATA_SIZE];

	writer->in_flight = writer->pending->len + 1;
	EACH_ITEM(const struct mft_fact, fact, writer->pending) {
		wire_encode(&mft_block_layout, &fact->entries, data);
		smp_send(writer->subnet->window,
			 &(struct smp_request){ .target.port.node_guid = fact->node_guid,
						.attribute = SMP_MFT,
						.modifier =
							mft_modifier(fact->block, fact->position),
						.set = data,
						.done = on_written,
						.context = writer });
	}
	g_hash_table_remove_all(writer->by_key);
	g_ptr_array_set_size(writer->pending, 0);
	finish_one(writer);
}
