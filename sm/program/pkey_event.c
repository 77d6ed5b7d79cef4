/*
 * Linux caches the SA's address, and mlx4 and mlx5 raise no event when MasterSMLID is rewritten. A
 * change to the P_Key table makes the kernel reread it and costs no rejoin, so one spare slot is
 * flipped between empty and a key that lets nothing through. spare_pkeys.c takes that out again.
 */
#include "sm/base/counter.h"
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/program/port_task.h"
#include "sm/program/spare_pkeys.h"

#include <string.h>

COUNTER(hosts_refreshed, "Hosts made to reread the master's LID by a P_Key event.");
LOG_EVENT(no_pkey_event, LEVEL_WARNING, 12);

/* `why` completes "PORT ...". */
static void fall_back_to_reregister(struct port_task *task, const struct port *port,
				    const char *why)
{
	struct port_writer *writer = task->writer;
	bool can_reregister = port->endport && port->info.capabilities & CAP_CLIENT_REREGISTER;

	log_emit(subnet_runtime(writer->subnet), &no_pkey_event, "%s %s, %s",
		 port_name(subnet_config(writer->subnet), port).text, why,
		 can_reregister ? "so it is told to reregister"
				: "and cannot reregister; reset its link if it loses the SA");
	if (can_reregister) {
		reregistration_require(subnet_state(writer->subnet), port->endport);
		port_writer_request(writer, port, PORT_OP_ACTIVATE);
	}
	writer->events.pkey_event_ended(writer->events.context, port, false);
	port_task_done(task);
}

static void on_written(struct port_task *task, const struct port *port)
{
	if (task->reply->error || memcmp(task->reply->data, task->table, SMP_DATA_SIZE) != 0) {
		fall_back_to_reregister(task, port, "does not take the spare P_Key");
		return;
	}
	counter_add(subnet_runtime(task->writer->subnet), &hosts_refreshed, 1);
	task->writer->events.pkey_event_ended(task->writer->events.context, port, true);
	port_task_done(task);
}

/* The block's last, since partitions take the first. Returns -1 for none. */
static int find_slot(const struct port_task *task, const struct port *port,
		     const struct pkey_block *block, uint16_t spare)
{
	int empty = -1;

	for (int slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
		if (!pkey_slot_may_be_spare(port, task->block * PKEY_BLOCK_SIZE + slot))
			continue;
		if (block->keys[slot] == spare)
			return slot;
		if (!(block->keys[slot] & PKEY_BASE_MASK))
			empty = slot;
	}
	return empty;
}

static void on_read(struct port_task *task, const struct port *port)
{
	uint16_t spare = spare_pkey_of(task->writer->subnet);
	struct pkey_block block;

	if (task->reply->error) {
		fall_back_to_reregister(task, port, "will not give its P_Key table");
		return;
	}
	wire_decode(&pkey_block_layout, task->reply->data, &block);

	int slot = find_slot(task, port, &block, spare);

	if (slot < 0) {
		task->block++;
		pkey_event_begin(task, port);
		return;
	}
	block.keys[slot] = block.keys[slot] == spare ? 0 : spare;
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
		fall_back_to_reregister(task, port, "has no spare P_Key slot");
	else
		port_task_send(task,
			       (struct smp_request){ .attribute = SMP_PKEY_TABLE,
						     .modifier = task->block },
			       on_read);
}
