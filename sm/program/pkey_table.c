/* A port's P_Key table: read it whole, arrange it, and write the blocks that differ. */
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/plan/pkey_slots.h"
#include "sm/program/port_task.h"

#include <string.h>

LOG_EVENT(pkeys_do_not_fit, LEVEL_ERROR, 6);

enum {
	MAX_SLOTS = 2048
};

/* A switch's port enforces the keys of the host that it faces. */
static const struct port *member_of(const struct port *port)
{
	return port == management_port(port) ? port : port->far;
}

static unsigned capacity_of(const struct port *port)
{
	const struct node_record *node = &port->node->record;

	return MIN(port == management_port(port) ? node->info.partition_cap
						 : node->switch_info.enforcement_cap,
		   MAX_SLOTS);
}

static unsigned blocks_of(const struct port *port)
{
	return DIV_ROUND_UP(capacity_of(port), PKEY_BLOCK_SIZE);
}

/* The task holds the table as read, then the table as wanted. */
static struct pkey_block *live_table(const struct port_task *task)
{
	return task->table;
}

static struct pkey_block *wanted_table(const struct port_task *task, const struct port *port)
{
	return live_table(task) + blocks_of(port);
}

static struct smp_request block_request(const struct port_task *task, const struct port *port)
{
	unsigned port_bits = node_is_switch(port->node) ? port->number << 16 : 0;

	return (struct smp_request){ .attribute = SMP_PKEY_TABLE,
				     .modifier = port_bits | task->block };
}

static void write_next_block(struct port_task *task, const struct port *port);

static void on_written(struct port_task *task, const struct port *port)
{
	struct subnet *subnet = task->writer->subnet;
	struct pkey_block stored;

	if (task->reply->error) {
		port_task_fail(task, port, "refuses its P_Key table");
		return;
	}
	/* Some adapters report success and drop the keys that they have no room for. */
	wire_decode(&pkey_block_layout, task->reply->data, &stored);
	if (memcmp(&stored, &wanted_table(task, port)[task->block], sizeof stored) != 0)
		log_emit(subnet_runtime(subnet), &pkeys_do_not_fit,
			 "%s did not store all of its P_Keys",
			 port_name(subnet_config(subnet), port).text);
	task->block++;
	write_next_block(task, port);
}

static void write_next_block(struct port_task *task, const struct port *port)
{
	for (; task->block < blocks_of(port); task->block++) {
		const struct pkey_block *wanted = &wanted_table(task, port)[task->block];
		struct smp_request request = block_request(task, port);
		uint8_t data[SMP_DATA_SIZE];

		if (!memcmp(wanted, &live_table(task)[task->block], sizeof *wanted))
			continue;
		wire_encode(&pkey_block_layout, wanted, data);
		request.set = data;
		port_task_send(task, request, on_written);
		return;
	}
	port_task_done(task);
}

/* Returns whether the state changed. */
static bool record(struct state *state, const struct port *port, const struct pkey_block *table,
		   uint16_t spare)
{
	bool changed = false;

	for (unsigned block = 0; block < blocks_of(port); block++) {
		struct pkey_record record = { port->guid, block, table[block] };
		bool is_used = false;

		for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
			if (record.slots.keys[slot] == spare)
				record.slots.keys[slot] = 0;
			is_used |= record.slots.keys[slot] != 0;
		}
		changed |= is_used ? state_put_pkey(state, &record)
				   : state_remove_pkey(state, &record);
	}
	return changed;
}

static void arrange(struct port_task *task, const struct port *port)
{
	struct subnet *subnet = task->writer->subnet;
	const struct subnet_record *heads = &subnet_state(subnet)->subnet;
	const struct port *member = member_of(port);
	struct partition_port who = { member->guid, member->node->record.info.type,
				      member->guid == heads->master_guid ||
					      member->guid == heads->standby_guid };
	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	struct pkey_request request = { .first_in_slot0 = partitions_keys_of(
						subnet_config(subnet)->partitions, &who, keys),
					.spare = pkey_spare(subnet_config(subnet)->partitions) };
	uint16_t *slots = (uint16_t *)wanted_table(task, port);

	request.keys = (const uint16_t *)keys->data;
	request.count = keys->len;
	request.slot0_is_reserved = partitions_reserve_slot0(subnet_config(subnet)->partitions);
	/*
	 * A port that is not Active has no live keys, nor has a switch with no LID. It gets back
	 * the slots that it last had.
	 */
	if (port->info.state == PORT_ACTIVE && (port->number || port->info.lid))
		memcpy(slots, live_table(task), blocks_of(port) * sizeof(struct pkey_block));
	else if (port->endport)
		for (unsigned slot = 0; slot < capacity_of(port); slot++)
			slots[slot] = endport_pkey(port->endport, slot);

	size_t left_out = pkey_slots_arrange(slots, capacity_of(port), &request);

	if (left_out)
		log_emit(subnet_runtime(subnet), &pkeys_do_not_fit,
			 "%s has room for %u P_Keys, so %zu are left out",
			 port_name(subnet_config(subnet), port).text, capacity_of(port), left_out);
	task->block = 0;
	if (port->endport &&
	    record(subnet_state(subnet), port, wanted_table(task, port), request.spare))
		port_task_commit(task, write_next_block);
	else
		write_next_block(task, port);
}

static void on_read(struct port_task *task, const struct port *port)
{
	if (task->reply->error) {
		port_task_fail(task, port, "will not give its P_Key table");
		return;
	}
	wire_decode(&pkey_block_layout, task->reply->data, &live_table(task)[task->block]);
	if (++task->block < blocks_of(port))
		port_task_send(task, block_request(task, port), on_read);
	else
		arrange(task, port);
}

void pkeys_begin(struct port_task *task, const struct port *port)
{
	bool enforces = !far_switch(port) &&
			subnet_config(task->writer->subnet)->part_enforce != ENFORCE_OFF;

	if (!blocks_of(port) || (port != management_port(port) && !enforces)) {
		port_task_done(task);
		return;
	}
	/* Sized for any port, since the node's capacity may be read again while this runs. */
	task->table = g_new0(struct pkey_block, 2 * MAX_SLOTS / PKEY_BLOCK_SIZE);
	port_task_send(task, block_request(task, port), on_read);
}
