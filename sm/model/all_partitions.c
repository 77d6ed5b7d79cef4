#include "sm/model/all_partitions.h"

#include "sm/base/text.h"
#include "sm/mad/rates.h"
#include "sm/mad/records.h"

#include <stdio.h>

struct partition_port partition_port_of(const struct state *state, const struct port *port)
{
	return (struct partition_port){ port->guid, port->node->record.info.type,
					port->guid == state->subnet.master_guid ||
						port->guid == state->subnet.standby_guid,
					state_grants_of(state, port->guid) };
}

const struct partition *partition_with_key(const struct config *config, const struct state *state,
					   uint16_t pkey)
{
	const struct partition *of_file = partitions_find(config->partitions, pkey);
	const struct run_time_partition *other = state_partition(state, pkey);

	return of_file || !other ? of_file : &other->view;
}

const struct partition *partition_from_key(const struct config *config, const struct state *state,
					   unsigned pkey)
{
	const struct partition *of_file = partitions_from(config->partitions, pkey);
	const struct run_time_partition *other =
		guid_tree_ceiling(state->run_time.partitions, pkey);

	return other && (!of_file || other->key < of_file->pkey) ? &other->view : of_file;
}

const struct partition *partition_named(const struct config *config, const struct state *state,
					const char *name)
{
	EACH_RUN_TIME_PARTITION(partition, state)
		if (g_str_equal(partition->record.name, name))
			return &partition->view;
	EACH_ITEM(const struct partition, partition, partitions_list(config->partitions))
		if (g_str_equal(partition->name, name))
			return partition;
	return NULL;
}

size_t partition_count(const struct config *config, const struct state *state)
{
	return partitions_list(config->partitions)->len + tree_size(state->run_time.partitions);
}

uint8_t partition_sl(const struct config *config, const struct state *state, uint16_t pkey)
{
	const struct partition *partition = partition_with_key(config, state, pkey);

	return partition && config->qos ? partition->sl : 0;
}

static struct sa_member_record broadcast_group(const struct config *config,
					       const struct partition_record *record)
{
	return (struct sa_member_record){ .mgid = broadcast_mgid_of(record->pkey, SCOPE_LINK_LOCAL),
					  .qkey = IPOIB_QKEY,
					  .mtu_selector = SELECT_EXACTLY,
					  .mtu = record->mtu,
					  .pkey = record->pkey | PKEY_FULL,
					  .rate_selector = SELECT_EXACTLY,
					  .rate = record->rate,
					  .life_selector = SELECT_EXACTLY,
					  .life = config->subnet_timeout,
					  .sl = config->qos ? record->sl : 0,
					  .scope = SCOPE_LINK_LOCAL };
}

GArray *partition_groups(const struct config *config, const struct state *state)
{
	GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct sa_member_record));
	const struct sa_member_record *of_file;
	size_t count = partitions_groups(config->partitions, &of_file);

	g_array_append_vals(groups, of_file, count);
	EACH_RUN_TIME_PARTITION(partition, state) {
		struct sa_member_record group = broadcast_group(config, &partition->record);

		if (partition->record.ipoib && !partitions_find(config->partitions, partition->key))
			g_array_append_val(groups, group);
	}
	return groups;
}

char *partition_keys_taken(const struct config *config, const struct state *state)
{
	GString *text = g_string_new(NULL);
	unsigned count = 0;

	EACH_RUN_TIME_PARTITION(partition, state) {
		const struct partition *taker = partitions_find(config->partitions, partition->key);

		if (taker && text_list_next(text, &count))
			g_string_append_printf(
				text,
				"the partitions file gives %s the P_Key 0x%04x, which "
				"the run-time partition %s has",
				taker->name, taker->pkey, partition->record.name);
	}
	text_list_end(text, count);
	return g_string_free(text, !count);
}

/* indx0 is a flag of a rule, so the members that have it need a rule of their own. */
static void print_rule(GString *text, const struct partition *partition, bool index0)
{
	size_t start = text->len;
	unsigned count = 0;

	g_string_append_printf(text, "%s=0x%04x%s%s, mtu=%u, rate=%u", partition->name,
			       partition->pkey, partition->has_ipoib ? ", ipoib" : "",
			       index0 ? ", indx0" : "", partition->mtu, partition->rate);
	if (partition->sl)
		g_string_append_printf(text, ", sl=%u", partition->sl);
	g_string_append(text, " :");
	EACH_MEMBER(member, partition->members) {
		char line[48];

		if (member->index0 != index0)
			continue;
		snprintf(line, sizeof line, "%s\n    " GUID_FORMAT "=%s", count++ ? "," : "",
			 member->guid, membership_name(member->membership));
		g_string_append(text, line);
	}
	g_string_append(text, count ? ";\n" : " NONE;\n");
	if (!count && (index0 || partition->members->len))
		g_string_truncate(text, start);
}

GString *partition_export(const struct config *config, const struct state *state)
{
	GString *text = g_string_new(partitions_rules(config->partitions));

	if (tree_size(state->run_time.partitions))
		g_string_append(text, "\n# Made at run time\n");
	EACH_RUN_TIME_PARTITION(partition, state) {
		if (partitions_find(config->partitions, partition->key))
			continue;
		print_rule(text, &partition->view, false);
		print_rule(text, &partition->view, true);
	}
	return text;
}
