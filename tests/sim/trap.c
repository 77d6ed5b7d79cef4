#include "tests/sim/sma.h"

#define REPEAT_US MS(250)

static void send_trap(struct sim_port *about, enum trap_number number, uint64_t tid)
{
	struct sim_port *port = addressed_port(about);
	struct smp smp = { .header = { .base_version = MAD_BASE_VERSION,
				       .mgmt_class = CLASS_SMP_LID_ROUTED,
				       .class_version = SMP_CLASS_VERSION,
				       .method = METHOD_TRAP,
				       .tid = tid,
				       .attribute = SMP_NOTICE } };
	struct notice notice = { .is_generic = true,
				 .type = number == TRAP_LINK_STATE ? 1 : NOTICE_INFORMATIONAL,
				 .producer_type = port->device->is_switch ? NODE_SWITCH : NODE_CA,
				 .trap_number = number,
				 .issuer_lid = port->info.lid };
	uint8_t bytes[MAD_SIZE];

	if (port->device->sickness.is_mute)
		return;
	bytes_store(notice.details + (number == TRAP_LINK_STATE ? 0 : 2), 2, port->info.lid);
	if (number >= TRAP_LINK_INTEGRITY && number <= TRAP_FLOW_CONTROL_WATCHDOG)
		notice.details[4] = about->number;
	if (number == TRAP_LOCAL_CHANGE)
		bytes_store(notice.details + 6, 4, port->info.capabilities);
	wire_encode(&notice_layout, &notice, smp.data);
	wire_encode(&smp_layout, &smp, bytes);
	port->device->fabric->counts.traps++;
	packet_send(packet_new(port, bytes, sizeof bytes), port->info.sm_lid);
}

static void repeat(void *context)
{
	struct device *device = context;

	event_start(&device->trap.repeat, REPEAT_US);
	send_trap(device->trap.port, device->trap.number, device->trap.tid);
}

void trap_init(struct device *device)
{
	event_init(&device->trap.repeat, device->fabric->world, repeat, device);
}

void trap_raise(struct sim_port *port, enum trap_number number)
{
	struct device *device = port->device;

	if (!device->is_on || !port->info.sm_lid)
		return;
	device->trap.port = port;
	device->trap.number = number;
	device->trap.tid = random_below(device->fabric->world, UINT64_MAX);
	event_start(&device->trap.repeat, random_between(device->fabric->world, 100, MS(2)));
}

void trap_send_once(struct sim_port *port, enum trap_number number)
{
	if (addressed_port(port)->info.sm_lid)
		send_trap(port, number, random_below(port->device->fabric->world, UINT64_MAX));
}

void trap_repress(struct device *device, uint64_t tid)
{
	if (tid == device->trap.tid)
		event_stop(&device->trap.repeat);
}
