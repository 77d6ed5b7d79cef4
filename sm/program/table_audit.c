#include "sm/program/table_audit.h"

#include "sm/plan/lids.h"

#include <errno.h>

struct table_audit {
	struct subnet *subnet;
	void (*audited)(void *context, bool needs_writing);
	void *context;
	GHashTable *readers;
	unsigned awaited, awaited_audits; /* readers that have not been late */
};

/* Reads one switch's LFT blocks, then its MFT blocks, a few at a time. */
struct reader {
	uint64_t guid;
	struct table_audit *audit;
	enum smp_priority priority;
	unsigned *awaited; /* where it counts, if it does */
	bool is_trusted, needs_writing;
	unsigned lft_blocks, mft_positions, count, next, in_flight;
};

struct table_audit *table_audit_new(struct subnet *subnet,
				    void (*audited)(void *context, bool needs_writing),
				    void *context)
{
	struct table_audit *audit = g_new(struct table_audit, 1);

	*audit =
		(struct table_audit){ subnet, audited, context, .readers = guid_table_new(g_free) };
	return audit;
}

void table_audit_free(struct table_audit *audit)
{
	g_hash_table_unref(audit->readers);
	g_free(audit);
}

bool table_audit_has_settled(const struct table_audit *audit, enum smp_priority priority)
{
	return !audit->awaited && (priority != SMP_AUDIT || !audit->awaited_audits);
}

static void stop_awaiting(struct reader *reader, bool needs_writing)
{
	if (reader->awaited)
		--*g_steal_pointer(&reader->awaited);
	reader->audit->audited(reader->audit->context, needs_writing);
}

static void on_late(void *reader)
{
	stop_awaiting(reader, false);
}

static void on_read(void *context, const struct smp_result *result);

static void read_more(struct reader *reader, const struct node *node)
{
	struct subnet *subnet = reader->audit->subnet;

	for (; reader->next < reader->count &&
	       reader->in_flight < subnet_config(subnet)->max_node_smps;
	     reader->next++) {
		struct smp_request request = { .target.port.node_guid = reader->guid,
					       .attribute = SMP_LFT,
					       .modifier = reader->next,
					       .priority = reader->priority,
					       .late = on_late,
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
		subnet_send(subnet, &request);
	}
}

/* A block that cannot be read is forgotten, and so will be written. */
static void record_block(struct subnet *subnet, const struct node *node,
			 const struct smp_result *result)
{
	struct state *state = subnet_state(subnet);
	struct mft_record mft = { .node_guid = node->record.guid,
				  .block = mft_modifier_block(result->modifier),
				  .position = mft_modifier_position(result->modifier) };

	if (result->attribute == SMP_LFT && result->error) {
		state_remove_lft(state, &(struct lft_record){ .node_guid = node->record.guid,
							      .block = result->modifier });
	} else if (result->attribute == SMP_LFT) {
		subnet_record_lft(subnet, node, result->modifier, result->data);
	} else if (result->error) {
		state_remove_mft(state, &mft);
	} else {
		wire_decode(&mft_block_layout, result->data, &mft.entries);
		state_put_mft(state, &mft);
	}
}

static void on_read(void *context, const struct smp_result *result)
{
	struct reader *reader = context;
	struct table_audit *audit = reader->audit;
	const struct node *node = state_node(subnet_state(audit->subnet), reader->guid);

	reader->in_flight--;
	/* A switch that has fallen silent most likely still holds what it did. */
	if (node && (!result->error || result->error == -EPROTO)) {
		uint64_t serial = subnet_state(audit->subnet)->serial;
		bool held_routes =
			result->attribute == SMP_LFT && node_lft_block(node, result->modifier);

		record_block(audit->subnet, node, result);

		bool differs = subnet_state(audit->subnet)->serial != serial;

		reader->needs_writing |= differs;
		/* A slow switch may take a minute over the rest, and routes can go around it now.
		 */
		if (differs && held_routes && !reader->awaited)
			audit->audited(audit->context, true);
		read_more(reader, node);
	}
	if (reader->in_flight)
		return;
	stop_awaiting(reader, reader->needs_writing);
	g_hash_table_remove(audit->readers, &result->target.port.node_guid);
}

void table_audit_switch(struct table_audit *audit, const struct node *node, bool is_trusted,
			enum smp_priority priority)
{
	struct state *state = subnet_state(audit->subnet);
	const struct switch_info *info = &node->record.switch_info;

	if (!info->lft_top || !node->ports->info.lid) {
		state_forget_tables(state, node, 0, 0);
		audit->audited(audit->context, true);
		return;
	}

	struct reader *reader = g_hash_table_lookup(audit->readers, &node->record.guid);

	/* What it has read so far may be older than the reason for distrust. */
	if (reader) {
		if (!is_trusted)
			reader->next = 0;
		reader->is_trusted &= is_trusted;
		return;
	}

	unsigned lft_blocks = MIN(info->lft_top, lids_top(state)) / LFT_BLOCK_SIZE + 1;
	unsigned mft_blocks =
		DIV_ROUND_UP(MIN(state_mlids_in_use(state), info->mft_cap), MFT_BLOCK_SIZE);

	reader = g_new(struct reader, 1);
	if (!is_trusted)
		state_forget_tables(state, node, lft_blocks, mft_blocks);
	*reader = (struct reader){ .guid = node->record.guid,
				   .audit = audit,
				   .priority = priority,
				   .is_trusted = is_trusted,
				   .needs_writing = !is_trusted,
				   .lft_blocks = lft_blocks,
				   .mft_positions = node_mft_positions(node),
				   .count = lft_blocks + mft_blocks * node_mft_positions(node) };
	read_more(reader, node);
	if (!reader->in_flight) {
		g_free(reader);
		return;
	}
	reader->awaited = priority == SMP_AUDIT ? &audit->awaited_audits : &audit->awaited;
	++*reader->awaited;
	g_hash_table_insert(audit->readers, &reader->guid, reader);
}
