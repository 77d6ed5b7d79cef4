/* Writes the VL tables of a port: its arbitration, then the SL-to-VL maps that lead out of it. */
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/model/port_qos.h"
#include "sm/program/port_task.h"

LOG_EVENT(qos_refused, LEVEL_WARNING, 6);

#define FROM_EVERY_PORT (UINT32_C(1) << 17)

/* The task's block counts the arbitration blocks, then the input ports. */
enum {
	BLOCK_FIRST_PORT = ARBITRATION_BLOCKS,
	ONE_DATA_VL = 1,
};

/* A switch that offers the optimised Set may yet refuse it, drop it or take long over it. */
struct optimized_trial {
	uint64_t guid;
	bool has_passed;
};

static struct optimized_trial *trial_of(const struct port_task *task)
{
	return g_hash_table_lookup(task->writer->optimized_trials, &task->id.node_guid);
}

static void on_optimized_set(struct port_task *task, const struct port *port)
{
	trial_of(task)->has_passed = !task->reply->error && !task->reply->was_late;
	if (task->reply->error)
		qos_begin(task, port);
	else
		port_task_done(task);
}

/* One port tries it. Until that has gone well, the others go on with one Set for each input. */
static bool choose_optimized_set(struct port_task *task, const struct port *port)
{
	struct optimized_trial *trial = trial_of(task);

	if (!subnet_config(task->writer->subnet)->use_optimized_slvl ||
	    !node_is_switch(port->node) || !(port->node->record.switch_info.optimized_sl_to_vl & 1))
		return false;
	if (trial) {
		/* A timeout fails the task, which then begins again. */
		trial->has_passed &= !task->failures;
		return trial->has_passed;
	}
	trial = g_new(struct optimized_trial, 1);
	*trial = (struct optimized_trial){ task->id.node_guid, false };
	g_hash_table_insert(task->writer->optimized_trials, &trial->guid, trial);
	return true;
}

static void on_written(struct port_task *task, const struct port *port)
{
	struct subnet *subnet = task->writer->subnet;

	/* A link without QoS is better than no link. */
	if (task->reply->error && !task->was_refused) {
		task->was_refused = true;
		log_emit(subnet_runtime(subnet), &qos_refused, "%s refuses some of its QoS tables",
			 port_name(subnet_config(subnet), port).text);
	}
	task->block++;
	qos_begin(task, port);
}

/* Returns false if the port does not have the table that the block stands for. */
static bool prepare(const struct config *config, const struct port *port, unsigned block,
		    struct smp_request *request, uint8_t *data)
{
	bool is_switch = node_is_switch(port->node);
	unsigned number = is_switch ? port->number : 0;

	if (block < ARBITRATION_BLOCKS) {
		struct qos_options tables = port_qos_tables(config, port);

		request->attribute = SMP_VL_ARBITRATION;
		request->modifier = (block + 1) << 16 | number;
		return port->info.vl_cap > ONE_DATA_VL &&
		       qos_encode_arbitration(&tables, port, block + 1, data);
	}
	if (!(management_port(port)->info.capabilities & CAP_SL_MAPPING))
		return false;
	request->attribute = SMP_SL_TO_VL_TABLE;
	qos_encode_sl_to_vl(config, port, block - BLOCK_FIRST_PORT, data);
	request->modifier = (block - BLOCK_FIRST_PORT) << 8 | number;
	return true;
}

static void note_last_hop_vl(const struct port_task *task, struct last_hop_vl_record record)
{
	struct state *state = subnet_state(task->writer->subnet);

	record.status = task->was_refused ? LAST_HOP_VL_REFUSED : LAST_HOP_VL_WRITTEN;
	if (task->was_refused || !port_mask_is_empty(&record.inputs))
		state_put_last_hop_vl(state, &record);
	else
		state_remove_last_hop_vl(state, &record);
}

/* It may have taken the maps and not the arbitration, which could starve the last-hop VL. */
static void give_up_last_hop_vl(struct port_task *task, const struct port *port)
{
	state_put_last_hop_vl(subnet_state(task->writer->subnet),
			      &(struct last_hop_vl_record){ port->node->record.guid, port->number,
							    .status = LAST_HOP_VL_REFUSED });
	task->block = 0;
	qos_begin(task, port);
}

void qos_begin(struct port_task *task, const struct port *port)
{
	const struct config *config = subnet_config(task->writer->subnet);
	const struct last_hop_vl_record *last_hop = port_last_hop_vl(port);
	unsigned last_input = node_is_switch(port->node) ? port->node->record.info.port_count : 0;

	/* A link in Init gets the VLs that both ends have, so the tables wait until it is Armed. */
	if (port->info.state == PORT_INIT && port->far && !port->far->info.state) {
		port_task_done(task);
		return;
	}
	/* The next master must know that these tables may be half written. */
	if (last_hop && last_hop->status == LAST_HOP_VL_PENDING && !task->is_committed) {
		task->is_committed = true;
		port_task_commit(task, qos_begin);
		return;
	}
	for (; !is_base_port0(port) && task->block <= BLOCK_FIRST_PORT + last_input;
	     task->block++) {
		uint8_t data[SMP_DATA_SIZE] = { 0 };
		struct smp_request request = { .set = data };

		if (!prepare(config, port, task->block, &request, data))
			continue;
		if (task->block >= BLOCK_FIRST_PORT && !last_hop &&
		    choose_optimized_set(task, port)) {
			request.modifier = FROM_EVERY_PORT | port->number;
			request.timeout_ms =
				MAX(config->long_transaction_timeout, config->transaction_timeout);
			port_task_send(task, request, on_optimized_set);
		} else {
			port_task_send(task, request, on_written);
		}
		return;
	}
	if (last_hop && task->was_refused && !port_mask_is_empty(&last_hop->inputs)) {
		give_up_last_hop_vl(task, port);
		return;
	}
	if (last_hop && !(task->repeats & PORT_OP_QOS))
		note_last_hop_vl(task, *last_hop);
	if (port->info.state == PORT_INIT)
		port_set_add(task->writer->with_vl_tables, task->id);
	port_task_done(task);
}
