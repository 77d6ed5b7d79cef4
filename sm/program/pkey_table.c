/* A port's P_Key table: read it whole, arrange it, and write the blocks that differ. */
#include "sm/base/log.h"
#include "sm/model/names.h"
#include "sm/model/registry.h"
#include "sm/model/reregistration.h"
#include "sm/program/pkey_enforcement.h"
#include "sm/program/port_task.h"
#include "sm/program/spare_pkeys.h"

#include <string.h>

LOG_EVENT(pkeys_do_not_fit, LEVEL_ERROR, 6);

/* What a task holds. It has its own capacity, since the node's may be read again while it runs. */
struct pkey_tables {
	unsigned capacity;
	struct pkey_block blocks[]; /* the table as read, then the table as wanted */
};

static unsigned capacity_of(const struct port_task *task)
{
	return ((const struct pkey_tables *)task->table)->capacity;
}

static unsigned blocks_of(const struct port_task *task)
{
	return DIV_ROUND_UP(capacity_of(task), PKEY_BLOCK_SIZE);
}

static struct pkey_block *live_table(const struct port_task *task)
{
	return ((struct pkey_tables *)task->table)->blocks;
}

static struct pkey_block *wanted_table(const struct port_task *task)
{
	return live_table(task) + blocks_of(task);
}

static uint16_t *key_at(struct pkey_block *table, unsigned index)
{
	return &table[index / PKEY_BLOCK_SIZE].keys[index % PKEY_BLOCK_SIZE];
}

static struct smp_request block_request(const struct port_task *task, const struct port *port)
{
	unsigned port_bits = node_is_switch(port->node) ? port->number << 16 : 0;

	return (struct smp_request){ .attribute = SMP_PKEY_TABLE,
				     .modifier = port_bits | task->block };
}

static void write_next_block(struct port_task *task, const struct port *port);

static bool only_spare_is_left(const struct port_task *task)
{
	uint16_t spare = spare_pkey_of(task->writer->subnet);

	for (unsigned i = task->block * PKEY_BLOCK_SIZE; i < capacity_of(task); i++) {
		uint16_t live = *key_at(live_table(task), i);
		uint16_t wanted = *key_at(wanted_table(task), i);

		if (live != wanted && (live != spare || wanted))
			return false;
	}
	return true;
}

static void on_written(struct port_task *task, const struct port *port)
{
	struct subnet *subnet = task->writer->subnet;
	struct pkey_block stored;

	/* The spare key lets nothing through, so the port's other operations need not wait. */
	if (task->reply->error && only_spare_is_left(task)) {
		port_task_defer(task);
		return;
	}
	if (task->reply->error) {
		port_task_fail(task, port, "refuses its P_Key table");
		return;
	}
	/* Some adapters report success and drop the keys that they have no room for. */
	wire_decode(&pkey_block_layout, task->reply->data, &stored);
	if (memcmp(&stored, &wanted_table(task)[task->block], sizeof stored) != 0)
		log_emit(subnet_runtime(subnet), &pkeys_do_not_fit,
			 "%s did not store all of its P_Keys",
			 port_name(subnet_config(subnet), port).text);
	task->block++;
	write_next_block(task, port);
}

static void write_next_block(struct port_task *task, const struct port *port)
{
	for (; task->block < blocks_of(task); task->block++) {
		const struct pkey_block *wanted = &wanted_table(task)[task->block];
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
static bool record(const struct port_task *task, const struct port *port,
		   const struct pkey_slot *slots)
{
	struct state *state = subnet_state(task->writer->subnet);
	bool changed = false;

	for (unsigned block = 0; block < blocks_of(task); block++) {
		struct pkey_record record = { port->guid, .block = block };
		bool is_used = false;

		for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++, slots++) {
			record.slots.keys[i] = slots->key;
			record.former.keys[i] = slots->former;
			record.ages[i] = slots->age;
			is_used |= slots->key || slots->former;
		}
		changed |= is_used ? state_put_pkey(state, &record)
				   : state_remove_pkey(state, &record);
	}
	registry_drop_keyless(state, port->endport);
	return changed;
}

static struct pkey_slot recorded_slot(const struct port *port, unsigned index)
{
	const struct pkey_record *record =
		port->endport ? endport_pkey_block(port->endport, index / PKEY_BLOCK_SIZE) : NULL;
	unsigned i = index % PKEY_BLOCK_SIZE;

	if (!record)
		return (struct pkey_slot){ 0 };
	return (struct pkey_slot){ record->slots.keys[i], record->former.keys[i], record->ages[i] };
}

/*
 * A port that is not Active has no live keys, nor has a switch with no LID. It gets back the slots
 * that it last had.
 */
static struct pkey_slot present_slot(const struct port_task *task, const struct port *port,
				     unsigned index, uint16_t spare)
{
	struct pkey_slot recorded = recorded_slot(port, index);
	uint16_t live = *key_at(live_table(task), index);

	if (port->info.state != PORT_ACTIVE || (!port->number && !port->info.lid))
		return recorded;
	/* 0x8000 is as empty as zero. */
	if (live & PKEY_BASE_MASK && live != spare)
		return (struct pkey_slot){ .key = live };
	return recorded.key ? (struct pkey_slot){ .former = recorded.key } : recorded;
}

static void arrange(struct port_task *task, const struct port *port)
{
	struct subnet *subnet = task->writer->subnet;
	uint16_t spare = spare_pkey_of(subnet);
	bool keeps_spare = spare_pkeys_has(task->writer->spare_pkeys, port);
	unsigned capacity = capacity_of(task);
	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	g_autofree struct pkey_slot *slots = g_new0(struct pkey_slot, capacity + PKEY_BLOCK_SIZE);
	struct pkey_request request = port_wanted_pkeys(subnet, port, keys);

	for (unsigned i = 0; i < capacity; i++)
		slots[i] = present_slot(task, port, i, spare);

	size_t left_out = pkey_slots_arrange(slots, capacity, &request);

	/* A switch's port then enforces nothing, and has an alarm. */
	if (left_out && !port_is_external(port))
		log_emit(subnet_runtime(subnet), &pkeys_do_not_fit,
			 "%s has room for %u P_Keys, so %zu are left out",
			 port_name(subnet_config(subnet), port).text, capacity, left_out);
	for (unsigned i = 0; i < blocks_of(task) * PKEY_BLOCK_SIZE; i++) {
		uint16_t live = *key_at(live_table(task), i);
		bool stays = i >= capacity || (live == spare && keeps_spare && !slots[i].key);

		*key_at(wanted_table(task), i) = stays ? live : slots[i].key;
	}
	task->block = 0;

	/* A switch's port has no record, but its keys may come of a change that is not committed.
	 */
	bool must_commit = port->endport ? record(task, port, slots)
					 : memcmp(live_table(task), wanted_table(task),
						  blocks_of(task) * sizeof(struct pkey_block)) != 0;

	if (must_commit)
		port_task_commit(task, write_next_block);
	else
		write_next_block(task, port);
}

/* It sees no P_Key event, so it must be told that its memberships are gone. */
void pkeys_withdraw_unwanted(struct subnet *subnet, const struct port *port)
{
	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint16_t));
	struct pkey_request wanted = port_wanted_pkeys(subnet, port, keys);

	if (registry_limit_keys(subnet_state(subnet), port->endport, wanted.keys, wanted.count) &&
	    port->number)
		reregistration_require(subnet_state(subnet), port->endport);
}

static void on_read(struct port_task *task, const struct port *port)
{
	if (task->reply->error) {
		port_task_fail(task, port, "will not give its P_Key table");
		return;
	}
	wire_decode(&pkey_block_layout, task->reply->data, &live_table(task)[task->block]);
	if (++task->block < blocks_of(task))
		port_task_send(task, block_request(task, port), on_read);
	else
		arrange(task, port);
}

/* Keys also change with no sweep to follow, as when SELF comes to include the standby. */
static void review_enforcement(struct port_task *task, const struct port *port)
{
	enforcement_alarm_check(task->writer->enforcement_alarm, port);
	if (port->info.state == PORT_ACTIVE && !(task->ops & PORT_OP_CONFIGURE) &&
	    port_needs_configuring(task->writer->subnet, port))
		port_writer_request(task->writer, port, PORT_OP_CONFIGURE);
}

void pkeys_begin(struct port_task *task, const struct port *port)
{
	const struct node_record *node = &port->node->record;
	unsigned capacity = MIN(port_is_external(port) ? node->switch_info.enforcement_cap
						       : node->info.partition_cap,
				PKEY_MAX_SLOTS);
	bool enforces = !far_switch(port) &&
			subnet_config(task->writer->subnet)->part_enforce != ENFORCE_OFF;

	if (port_is_external(port))
		review_enforcement(task, port);
	if (!capacity || (port_is_external(port) && !enforces)) {
		port_task_done(task);
		return;
	}

	struct pkey_tables *tables =
		g_malloc0(sizeof *tables +
			  sizeof(struct pkey_block) * 2 * DIV_ROUND_UP(capacity, PKEY_BLOCK_SIZE));

	tables->capacity = capacity;
	task->table = tables;
	port_task_send(task, block_request(task, port), on_read);
}
