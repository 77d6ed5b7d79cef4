/* Writes the VL tables of a port: its arbitration, then the SL-to-VL maps that lead out of it. */
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/model/port_qos.h"
#include "sm/program/port_task.h"

LOG_EVENT(qos_refused, LEVEL_WARNING, 6);

#define FROM_EVERY_PORT (UINT32_C(1) << 17)

/* The task's block counts the arbitration blocks, then these. */
enum {
	BLOCK_EVERY_PORT = ARBITRATION_BLOCKS,
	BLOCK_FIRST_PORT,
	ONE_DATA_VL = 1,
};

static void on_written(struct port_task *task, const struct port *port)
{
	struct subnet *subnet = task->writer->subnet;
	bool refused = task->reply->error;

	if (task->block == BLOCK_EVERY_PORT && !refused) {
		port_task_done(task);
		return;
	}
	/* A link without QoS is better than no link. */
	if (refused && task->block != BLOCK_EVERY_PORT && !task->was_refused) {
		task->was_refused = true;
		log_emit(subnet_runtime(subnet), &qos_refused, "%s refuses some of its QoS tables",
			 port_name(subnet_config(subnet), port).text);
	}
	task->block++;
	qos_begin(task, port);
}

/* Returns false if the port does not have the table that the block stands for. */
static bool prepare(const struct port *port, const struct qos_options *tables, unsigned block,
		    struct smp_request *request, uint8_t *data)
{
	bool is_switch = node_is_switch(port->node);
	unsigned number = is_switch ? port->number : 0;

	if (block < ARBITRATION_BLOCKS) {
		request->attribute = SMP_VL_ARBITRATION;
		request->modifier = (block + 1) << 16 | number;
		return port->info.vl_cap > ONE_DATA_VL &&
		       qos_encode_arbitration(tables, port, block + 1, data);
	}
	if (!(management_port(port)->info.capabilities & CAP_SL_MAPPING))
		return false;
	request->attribute = SMP_SL_TO_VL_TABLE;
	qos_encode_sl_to_vl(tables, data);
	if (block == BLOCK_EVERY_PORT) {
		request->modifier = FROM_EVERY_PORT | number;
		return is_switch && port->node->record.switch_info.optimized_sl_to_vl & 1;
	}
	request->modifier = (block - BLOCK_FIRST_PORT) << 8 | number;
	return true;
}

void qos_begin(struct port_task *task, const struct port *port)
{
	struct qos_options tables = port_qos_tables(subnet_config(task->writer->subnet), port);
	unsigned last_input = node_is_switch(port->node) ? port->node->record.info.port_count : 0;

	for (; !is_base_port0(port) && task->block <= BLOCK_FIRST_PORT + last_input;
	     task->block++) {
		uint8_t data[SMP_DATA_SIZE] = { 0 };
		struct smp_request request = { .set = data };

		if (prepare(port, &tables, task->block, &request, data)) {
			port_task_send(task, request, on_written);
			return;
		}
	}
	port_task_done(task);
}
