#include "sm/sweep/table_audit.h"

#include "sm/sweep/lids.h"

#include <errno.h>
#include <string.h>

struct table_audit {
	struct subnet *subnet;
	void (*idle)(void *context);
	void *context;
	GHashTable *readers;
};

/* Reads one switch's LFT blocks, then its MFT blocks, a few at a time. */
struct reader {
	uint64_t guid;
	struct table_audit *audit;
	bool is_trusted;
	unsigned lft_blocks, mft_positions, count, next, in_flight;
};

struct table_audit *table_audit_new(struct subnet *subnet, void (*idle)(void *context),
				    void *context)
{
	struct table_audit *audit = g_new(struct table_audit, 1);

	*audit = (struct table_audit){ subnet, idle, context, guid_table_new(g_free) };
	return audit;
}

void table_audit_free(struct table_audit *audit)
{
	g_hash_table_unref(audit->readers);
	g_free(audit);
}

bool table_audit_is_idle(const struct table_audit *audit)
{
	return !g_hash_table_size(audit->readers);
}

static void on_read(void *context, const struct smp_result *result);

static void read_more(struct reader *reader, const struct node *node)
{
	struct subnet *subnet = reader->audit->subnet;

	for (; reader->next < reader->count && reader->in_flight < subnet->config->max_node_smps;
	     reader->next++) {
		struct smp_request request = { .target.port.node_guid = reader->guid,
					       .attribute = SMP_LFT,
					       .modifier = reader->next,
					       .done = on_read,
					       .context = reader };
		bool is_known = node_lft_block(node, reader->next);

		if (reader->next >= reader->lft_blocks) {
			unsigned index = reader->next - reader->lft_blocks;
			unsigned block = index / reader->mft_positions,
				 position = index % reader->mft_positions;

			request.attribute = SMP_MFT;
			request.modifier = mft_modifier(block, position);
			is_known = node_mft_block(node, block, position);
		}
		if (is_known && reader->is_trusted)
			continue;
		reader->in_flight++;
		smp_send(subnet->window, &request);
	}
}

/* A block that cannot be read is forgotten, and so will be written. */
static void record(struct state *state, const struct smp_result *result)
{
	uint64_t guid = result->target.port.node_guid;
	struct change change = { .removed = result->error != 0 };

	if (result->attribute == SMP_LFT) {
		change.kind = FACT_LFT;
		change.lft = (struct lft_fact){ .node_guid = guid, .block = result->modifier };
		if (!result->error)
			memcpy(change.lft.ports, result->data, LFT_BLOCK_SIZE);
	} else {
		change.kind = FACT_MFT;
		change.mft =
			(struct mft_fact){ .node_guid = guid,
					   .block = mft_modifier_block(result->modifier),
					   .position = mft_modifier_position(result->modifier) };
		if (!result->error)
			wire_decode(&mft_block_layout, result->data, &change.mft.entries);
	}
	state_change(state, &change);
}

/* Whoever held master_sm_lid may be gone. An ordinary LID, only the twin can have picked too. */
static bool may_lead_to_master(const struct subnet *subnet, const struct port *port)
{
	uint64_t twin_guid = subnet->state->subnet.standby_guid;

	return subnet->config->master_sm_lid
		       ? !far_switch(port)
		       : twin_guid && port->far && port->far->guid == twin_guid;
}

/* Hosts cannot tell one holder of the master's LID from another, but the last one's switch can. */
static bool shows_another_master(const struct subnet *subnet, const struct node *node,
				 const struct smp_result *result)
{
	unsigned lid = subnet->state->subnet.sm_lid;

	if (!lid || result->error || result->attribute != SMP_LFT ||
	    result->modifier != lid / LFT_BLOCK_SIZE)
		return false;

	const uint8_t *written = node_lft_block(node, result->modifier);
	unsigned number = result->data[lid % LFT_BLOCK_SIZE];

	return written && number != written[lid % LFT_BLOCK_SIZE] && number &&
	       number <= node->fact.info.port_count &&
	       may_lead_to_master(subnet, &node->ports[number]);
}

static void on_read(void *context, const struct smp_result *result)
{
	struct reader *reader = context;
	struct table_audit *audit = reader->audit;
	const struct node *node = state_node(audit->subnet->state, reader->guid);

	reader->in_flight--;
	/* A switch that has fallen silent most likely still holds what it did. */
	if (node && (!result->error || result->error == -EPROTO)) {
		if (shows_another_master(audit->subnet, node, result))
			audit->subnet->sm_lid_was_taken(audit->subnet->context);
		record(audit->subnet->state, result);
		read_more(reader, node);
	}
	if (reader->in_flight)
		return;
	g_hash_table_remove(audit->readers, &result->target.port.node_guid);
	if (table_audit_is_idle(audit))
		audit->idle(audit->context);
}

static void forget_blocks(struct state *state, const struct node *node, unsigned first_lft_block,
			  unsigned first_mft_block)
{
	for (unsigned block = first_lft_block; block < node_lft_blocks(node); block++)
		state_remove_lft(
			state, &(struct lft_fact){ .node_guid = node->fact.guid, .block = block });
	for (unsigned block = first_mft_block; block < node_mft_blocks(node); block++)
		for (unsigned position = 0; position < node_mft_positions(node); position++)
			state_remove_mft(state, &(struct mft_fact){ .node_guid = node->fact.guid,
								    .block = block,
								    .position = position });
}

void table_audit_forget(struct state *state, const struct node *node)
{
	forget_blocks(state, node, 0, 0);
}

bool table_audit_switch(struct table_audit *audit, const struct node *node, bool is_trusted)
{
	struct state *state = audit->subnet->state;
	const struct switch_info *info = &node->fact.switch_info;

	if (!info->lft_top || !node->ports->info.lid) {
		table_audit_forget(state, node);
		return true;
	}
	if (g_hash_table_contains(audit->readers, &node->fact.guid))
		return true;

	unsigned lft_blocks = MIN(info->lft_top, lids_top(state)) / LFT_BLOCK_SIZE + 1;
	unsigned mft_blocks =
		DIV_ROUND_UP(MIN(state_mlids_in_use(state), info->mft_cap), MFT_BLOCK_SIZE);
	struct reader *reader = g_new(struct reader, 1);

	if (!is_trusted)
		forget_blocks(state, node, lft_blocks, mft_blocks);
	*reader = (struct reader){ .guid = node->fact.guid,
				   .audit = audit,
				   .is_trusted = is_trusted,
				   .lft_blocks = lft_blocks,
				   .mft_positions = node_mft_positions(node),
				   .count = lft_blocks + mft_blocks * node_mft_positions(node) };
	read_more(reader, node);
	if (!reader->in_flight) {
		g_free(reader);
		return !is_trusted;
	}
	g_hash_table_insert(audit->readers, &reader->guid, reader);
	return true;
}
