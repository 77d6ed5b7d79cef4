/* The tables of switches. */
#include "sm/model/kinds.h"

enum {
	LFT_BLOCKS = (LID_UNICAST_MAX + 1) / LFT_BLOCK_SIZE,
	BLOCK_BYTES = 64,
	GROWTH_BLOCKS = 16,
};

G_STATIC_ASSERT(sizeof(struct mft_block) == BLOCK_BYTES && (int)LFT_BLOCK_SIZE == BLOCK_BYTES);

/* Flat, since the unicast tables are most of the memory that a large subnet takes. */
struct table {
	uint8_t (*blocks)[BLOCK_BYTES];
	bool *known;
	unsigned count, room;
};

struct tables {
	struct table lft, mft;
	struct last_hop_vl_record *last_hop_vls; /* by port, or NULL. Those in use have a GUID */
};

void tables_free(struct tables *tables)
{
	if (!tables)
		return;
	g_free(tables->lft.blocks);
	g_free(tables->lft.known);
	g_free(tables->mft.blocks);
	g_free(tables->mft.known);
	g_free(tables->last_hop_vls);
	g_free(tables);
}

static const void *table_get(const struct table *table, unsigned index)
{
	return index < table->count && table->known[index] ? table->blocks[index] : NULL;
}

static void table_reserve(struct table *table, unsigned room)
{
	table->room = room;
	table->blocks = g_realloc_n(table->blocks, room, BLOCK_BYTES);
	table->known = g_renew(bool, table->known, room);
}

/* A NULL block is forgotten. */
static bool table_set(struct table *table, unsigned index, const void *block)
{
	bool was_known = table_get(table, index);

	if (!block) {
		if (was_known)
			table->known[index] = false;
		return was_known;
	}
	if (was_known)
		return update(table->blocks[index], block, BLOCK_BYTES);
	if (!table->blocks || index >= table->room)
		table_reserve(table, index + index / 8 + GROWTH_BLOCKS);
	for (; table->count <= index; table->count++)
		table->known[table->count] = false;
	memcpy(table->blocks[index], block, BLOCK_BYTES);
	table->known[index] = true;
	return true;
}

static struct node *switch_with_tables(struct state *state, uint64_t guid)
{
	struct node *node = g_hash_table_lookup(state->nodes_by_guid, &guid);

	if (!node || !node_is_switch(node))
		return NULL;
	if (!node->tables)
		node->tables = g_new0(struct tables, 1);
	return node;
}

const uint8_t *node_lft_block(const struct node *node, unsigned block)
{
	return node->tables ? table_get(&node->tables->lft, block) : NULL;
}

unsigned node_lft_blocks(const struct node *node)
{
	return node->tables ? node->tables->lft.count : 0;
}

uint8_t node_route(const struct node *node, unsigned lid)
{
	const uint8_t *block = node_lft_block(node, lid / LFT_BLOCK_SIZE);

	if (!block || block[lid % LFT_BLOCK_SIZE] > node->record.info.port_count)
		return LFT_NO_ROUTE;
	return block[lid % LFT_BLOCK_SIZE];
}

int lft_apply(struct state *state, const struct change *change)
{
	const struct lft_record *record = &change->lft;
	struct node *node = switch_with_tables(state, record->node_guid);

	if (!node)
		return -ENOENT;
	if (record->block >= LFT_BLOCKS)
		return -EINVAL;
	/* LinearFDBTop is known before the blocks are, so the table need not grow step by step. */
	if (!node->tables->lft.room)
		table_reserve(&node->tables->lft,
			      node->record.switch_info.lft_top / LFT_BLOCK_SIZE + 1);
	return table_set(&node->tables->lft, record->block, change->removed ? NULL : record->ports);
}

bool lft_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct node *node = node_from(state->switches, owner);

	for (unsigned block = 0; node && block < node_lft_blocks(node); block++) {
		const uint8_t *ports = node_lft_block(node, block);
		struct change change = { RECORD_LFT,
					 .lft = { .node_guid = *owner, .block = block } };

		if (!ports)
			continue;
		memcpy(change.lft.ports, ports, LFT_BLOCK_SIZE);
		sink->take(sink->context, &change);
	}
	return node;
}

const struct mft_block *node_mft_block(const struct node *node, unsigned block, unsigned position)
{
	if (!node->tables || position >= node_mft_positions(node))
		return NULL;
	return table_get(&node->tables->mft, block * node_mft_positions(node) + position);
}

unsigned node_mft_blocks(const struct node *node)
{
	return node->tables ? DIV_ROUND_UP(node->tables->mft.count, node_mft_positions(node)) : 0;
}

int mft_apply(struct state *state, const struct change *change)
{
	const struct mft_record *record = &change->mft;
	struct node *node = switch_with_tables(state, record->node_guid);

	if (!node)
		return -ENOENT;
	if (record->block >= MFT_BLOCKS || record->position >= node_mft_positions(node))
		return -EINVAL;
	return table_set(&node->tables->mft,
			 record->block * node_mft_positions(node) + record->position,
			 change->removed ? NULL : &record->entries);
}

bool mft_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct node *node = node_from(state->switches, owner);

	for (unsigned block = 0; node && block < node_mft_blocks(node); block++)
		for (unsigned position = 0; position < node_mft_positions(node); position++) {
			const struct mft_block *entries = node_mft_block(node, block, position);

			if (entries)
				EMIT(sink, MFT, .mft = { *owner, block, position, *entries });
		}
	return node;
}

const struct last_hop_vl_record *port_last_hop_vl(const struct port *port)
{
	const struct tables *tables = port->node->tables;

	return tables && tables->last_hop_vls && tables->last_hop_vls[port->number].node_guid
		       ? &tables->last_hop_vls[port->number]
		       : NULL;
}

bool node_may_have_last_hop_vl(const struct node *node)
{
	return node->tables && node->tables->last_hop_vls;
}

int last_hop_vl_apply(struct state *state, const struct change *change)
{
	const struct last_hop_vl_record *record = &change->last_hop_vl;
	struct node *node = switch_with_tables(state, record->node_guid);
	static const struct last_hop_vl_record none;

	if (!node)
		return -ENOENT;
	if (!record->number || record->number > node->record.info.port_count)
		return -EINVAL;
	if (!node->tables->last_hop_vls)
		node->tables->last_hop_vls = g_new0(struct last_hop_vl_record, PORT_MASK_BITS);
	return update(&node->tables->last_hop_vls[record->number], change->removed ? &none : record,
		      sizeof none);
}

bool last_hop_vl_list(const struct state *state, uint64_t *owner, const struct change_sink *sink)
{
	const struct node *node = node_from(state->switches, owner);

	if (node && node_may_have_last_hop_vl(node))
		EACH_PORT(port, node)
			if (port_last_hop_vl(port))
				EMIT(sink, LAST_HOP_VL, .last_hop_vl = *port_last_hop_vl(port));
	return node;
}

void state_forget_tables(struct state *state, const struct node *node, unsigned first_lft_block,
			 unsigned first_mft_block)
{
	for (unsigned block = first_lft_block; block < node_lft_blocks(node); block++)
		state_remove_lft(state, &(struct lft_record){ .node_guid = node->record.guid,
							      .block = block });
	for (unsigned block = first_mft_block; block < node_mft_blocks(node); block++)
		for (unsigned position = 0; position < node_mft_positions(node); position++)
			state_remove_mft(state,
					 &(struct mft_record){ .node_guid = node->record.guid,
							       .block = block,
							       .position = position });
}
