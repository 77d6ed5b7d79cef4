/* A port's GUID table: finding the GUIDInfo blocks that it lacks, and writing them. */
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/program/port_task.h"

#include <string.h>

LOG_EVENT(aliases_refused, LEVEL_WARNING, 6);

static void encode_block(const struct endport *endport, unsigned block, uint8_t *data)
{
	struct guid_block guids = { { block ? 0 : endport->record.guid } };

	EACH_ITEM(const struct alias_record, alias, endport->aliases)
		if (alias->index / GUID_BLOCK_SIZE == block)
			guids.guids[alias->index % GUID_BLOCK_SIZE] = alias->alias;
	wire_encode(&guid_block_layout, &guids, data);
}

static void on_written(struct port_task *task, const struct port *port)
{
	struct subnet *subnet = task->writer->subnet;
	uint8_t wanted[SMP_DATA_SIZE];

	/* The block stays pending, so any later sweep of the port tries it too. */
	if (task->reply->error) {
		log_emit(subnet_runtime(subnet), &aliases_refused, "%s refuses its alias GUIDs",
			 port_name(subnet_config(subnet), port).text);
		port_task_defer(task);
		return;
	}
	/* Asked for again meanwhile: an abandoned Set may have landed after this one. */
	if (task->repeats & PORT_OP_GUIDS) {
		port_task_done(task);
		return;
	}
	if (port->endport) {
		struct endport_record record = port->endport->record;

		encode_block(port->endport, task->block, wanted);
		if (!memcmp(wanted, task->table, sizeof wanted))
			record.pending_guid_blocks &= ~(UINT32_C(1) << task->block);
		state_put_endport(subnet_state(subnet), &record);
	}
	guids_begin(task, port);
}

static void write_block(struct port_task *task, G_GNUC_UNUSED const struct port *port)
{
	port_task_send(task,
		       (struct smp_request){ .attribute = SMP_GUID_INFO,
					     .modifier = task->block,
					     .set = task->table },
		       on_written);
}

void guids_begin(struct port_task *task, const struct port *port)
{
	if (!port->endport || !port->endport->record.pending_guid_blocks) {
		port_task_done(task);
		return;
	}
	task->block = g_bit_nth_lsf(port->endport->record.pending_guid_blocks, -1);
	task->table = g_realloc(task->table, SMP_DATA_SIZE);
	encode_block(port->endport, task->block, task->table);
	port_task_commit(task, write_block);
}

static void on_checked(struct port_task *task, const struct port *port)
{
	uint8_t wanted[SMP_DATA_SIZE];

	if (port->endport && !task->reply->error) {
		struct endport_record record = port->endport->record;

		encode_block(port->endport, task->block, wanted);
		if (memcmp(wanted, task->reply->data, sizeof wanted) != 0) {
			record.pending_guid_blocks |= UINT32_C(1) << task->block;
			state_put_endport(subnet_state(task->writer->subnet), &record);
			port_writer_request(task->writer, port, PORT_OP_GUIDS);
		}
	}
	task->block++;
	guid_check_begin(task, port);
}

/* A deposed master's last Set may have put an old block back. Only those in use are read. */
void guid_check_begin(struct port_task *task, const struct port *port)
{
	gulong used = 0;

	if (port->endport)
		EACH_ITEM(const struct alias_record, alias, port->endport->aliases)
			used |= 1UL << alias->index / GUID_BLOCK_SIZE;

	int block = g_bit_nth_lsf(used, (int)task->block - 1);

	if (block < 0) {
		port_task_done(task);
		return;
	}
	task->block = block;
	port_task_send(task, (struct smp_request){ .attribute = SMP_GUID_INFO, .modifier = block },
		       on_checked);
}
