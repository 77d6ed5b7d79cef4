/*
 * Linux caches the SA's address, and mlx4 and mlx5 raise no event when MasterSMLID is rewritten. A
 * change to the P_Key table makes the kernel reread it and costs no rejoin, so one spare slot is
 * flipped between empty and a key that lets nothing through.
 */
#include "sm/base/counter.h"
#include "sm/plan/pkey_slots.h"
#include "sm/program/port_task.h"
#include "sm/program/spare_pkeys.h"

#include <string.h>

COUNTER(hosts_refreshed, "Hosts made to reread the master's LID by a P_Key event.");

static void fall_back_to_reregister(struct port_task *task, const struct port *port)
{
	if (port->endport && port->info.capabilities & CAP_CLIENT_REREGISTER) {
		reregistration_require(subnet_state(task->writer->subnet), port->endport);
		port_writer_request(task->writer, port, PORT_OP_ACTIVATE);
	}
	port_task_done(task);
}

static void on_written(struct port_task *task, const struct port *port)
{
	if (task->reply->error || memcmp(task->reply->data, task->table, SMP_DATA_SIZE) != 0) {
		fall_back_to_reregister(task, port);
		return;
	}
	counter_add(subnet_runtime(task->writer->subnet), &hosts_refreshed, 1);
	port_task_done(task);
}

/* Neither the first slot nor the last, which drivers treat specially. Returns zero for none. */
static unsigned find_slot(const struct pkey_block *block, unsigned usable, uint16_t spare)
{
	unsigned empty = 0;

	for (unsigned slot = 1; slot + 1 < MIN(usable, PKEY_BLOCK_SIZE); slot++) {
		if (block->keys[slot] == spare)
			return slot;
		if (!block->keys[slot])
			empty = slot;
	}
	return empty;
}

static void on_read(struct port_task *task, const struct port *port)
{
	uint16_t spare = pkey_spare(subnet_config(task->writer->subnet)->partitions);
	unsigned usable = port->node->record.info.partition_cap - task->block * PKEY_BLOCK_SIZE;
	struct pkey_block block;

	if (task->reply->error) {
		fall_back_to_reregister(task, port);
		return;
	}
	wire_decode(&pkey_block_layout, task->reply->data, &block);

	unsigned slot = find_slot(&block, usable, spare);

	if (!slot) {
		task->block++;
		pkey_event_begin(task, port);
		return;
	}
	block.keys[slot] ^= spare;
	if (block.keys[slot])
		spare_pkeys_add(task->writer->spare_pkeys, port);
	task->table = g_malloc(SMP_DATA_SIZE);
	wire_encode(&pkey_block_layout, &block, task->table);
	port_task_send(task,
		       (struct smp_request){ .attribute = SMP_PKEY_TABLE,
					     .modifier = task->block,
					     .set = task->table },
		       on_written);
}

void pkey_event_begin(struct port_task *task, const struct port *port)
{
	if (task->block * PKEY_BLOCK_SIZE >= port->node->record.info.partition_cap)
		fall_back_to_reregister(task, port);
	else
		port_task_send(task,
			       (struct smp_request){ .attribute = SMP_PKEY_TABLE,
						     .modifier = task->block },
			       on_read);
}
