#include "tests/sim/foreign.h"

#include "tests/sim/audit.h"
#include "tests/sim/host.h"
#include "tests/sim/sma.h"

#define POLL_US MS(500)
#define STATUS_REFUSED 0x0700
#define DEFAULT_SM_KEY 1

/* Finds a shortest directed route by searching outward from its far end. */
static bool find_route(struct sim_port *from, struct sim_port *to, struct smp *smp)
{
	g_autofree uint8_t *exits = g_malloc0(from->device->fabric->devices->len);
	g_autoptr(GPtrArray) reached = g_ptr_array_new();

	g_ptr_array_add(reached, to->device);
	for (unsigned i = 0; i < reached->len; i++) {
		struct device *device = reached->pdata[i];

		for (unsigned n = 1; n <= device->port_count && (!i || device->is_switch); n++) {
			struct sim_port *far = device->ports[n].far;

			if (!link_is_up(&device->ports[n]) || exits[far->device->index])
				continue;
			exits[far->device->index] = far->number;
			g_ptr_array_add(reached, far->device);
		}
	}
	for (struct device *at = from->device; at != to->device;
	     at = at->ports[exits[at->index]].far->device) {
		if (!exits[at->index])
			return false;
		smp->initial_path[++smp->header.hop_count] = exits[at->index];
	}
	return true;
}

void foreign_sm_send(struct foreign_sm *sm, struct sim_port *to, uint8_t method, uint32_t modifier)
{
	struct smp smp = { .header = { .base_version = MAD_BASE_VERSION,
				       .mgmt_class = CLASS_SMP_DIRECTED,
				       .class_version = SMP_CLASS_VERSION,
				       .method = method,
				       .tid = ++sm->last_tid,
				       .attribute = SMP_SM_INFO,
				       .modifier = modifier },
			   .dr_slid = LID_PERMISSIVE,
			   .dr_dlid = LID_PERMISSIVE };
	uint8_t bytes[MAD_SIZE];

	if (!find_route(sm->port, to, &smp))
		return;
	if (method == METHOD_SET)
		wire_encode(&sm_info_layout, &sm->info, smp.data);
	wire_encode(&smp_layout, &smp, bytes);
	packet_send(packet_new(sm->port, bytes, sizeof bytes), LID_PERMISSIVE);
}

static void poll_managers(void *context)
{
	struct foreign_sm *sm = context;

	event_start(&sm->poll, POLL_US);
	EACH_ITEM(struct sim_port, port, sm->port->device->fabric->adapter_ports)
		if (port != sm->port && port->info.capabilities & CAP_IS_SM)
			foreign_sm_send(sm, port, METHOD_GET, 0);
}

static void become_master(struct foreign_sm *sm)
{
	struct fabric *fabric = sm->port->device->fabric;

	TRACE(fabric->world, TRACE_EVENTS, "the third SM is master");
	sm->info.state = SM_MASTER;
	EACH_ITEM(struct device, device, fabric->switches)
		if (device_is_with(device, sm->port))
			device->ports[0].info.sm_lid = sm->port->info.lid;
	EACH_ITEM(struct sim_port, port, fabric->adapter_ports) {
		if (port_is_with(port, sm->port)) {
			port->info.sm_lid = sm->port->info.lid;
			host_notice(port->host, HOST_REREGISTER);
		}
	}
}

static void take_poll_answer(struct foreign_sm *sm, struct packet *packet)
{
	struct sm_info other;

	wire_decode(&sm_info_layout, smp_data(packet), &other);
	if (packet->header.status & ~STATUS_RETURNING || packet->header.modifier ||
	    other.sm_key != sm->info.sm_key || other.guid != packet->from->guid)
		return;

	bool other_wins = other.priority != sm->info.priority ? other.priority > sm->info.priority
							      : other.guid < sm->info.guid;

	if (sm->info.state == SM_MASTER && other_wins && other.state != SM_NOT_ACTIVE) {
		foreign_sm_send(sm, packet->from, METHOD_SET, SM_CONTROL_HANDOVER);
		sm->info.state = SM_STANDBY;
	} else if (other.state == SM_MASTER && !other_wins) {
		trap_send_once(sm->port, TRAP_LOCAL_CHANGE);
	}
}

/* The reply shows the state before the change, and no ACKNOWLEDGE ever follows. */
static void answer(struct foreign_sm *sm, struct packet *packet)
{
	bool is_set = packet->header.method == METHOD_SET;
	uint32_t control = packet->header.modifier;
	struct sm_info sender;

	wire_decode(&sm_info_layout, smp_data(packet), &sender);

	bool is_accepted = control == SM_CONTROL_ACKNOWLEDGE
				   ? sender.state == SM_STANDBY
				   : control == SM_CONTROL_HANDOVER && sender.state == SM_MASTER;

	wire_encode(&sm_info_layout, &sm->info, smp_data(packet));
	packet_answer(packet, is_set && !is_accepted ? STATUS_REFUSED : 0);
	if (is_set && is_accepted && control == SM_CONTROL_HANDOVER)
		become_master(sm);
}

static bool receive(void *context, struct packet *packet)
{
	struct foreign_sm *sm = context;
	bool is_sm_info = packet_is_smp(packet) && packet->header.attribute == SMP_SM_INFO;

	if (!is_sm_info && (packet_is_smp(packet) || packet_is_response(packet) ||
			    packet->header.method == METHOD_REPORT))
		return false;
	sm->polls_received += is_sm_info && !packet_is_response(packet);
	if (is_sm_info && !packet_is_response(packet) && sm->behavior != FOREIGN_MUTE) {
		answer(sm, packet);
		return true;
	}
	if (is_sm_info && packet_is_response(packet))
		take_poll_answer(sm, packet);
	g_free(packet);
	return true;
}

struct foreign_sm *foreign_sm_new(struct sim_port *port, unsigned priority,
				  enum foreign_behavior behavior)
{
	struct foreign_sm *sm = g_new(struct foreign_sm, 1);
	struct world *world = port->device->fabric->world;

	TRACE(world, TRACE_EVENTS, "== a third SM starts on %s", port->device->name);
	*sm = (struct foreign_sm){
		.port = port,
		.agent = { sm, receive },
		.behavior = behavior,
		.info = { .guid = port->guid,
			  .sm_key = DEFAULT_SM_KEY,
			  .priority = priority,
			  .state = behavior == FOREIGN_NEVER_YIELDS ? SM_MASTER : SM_STANDBY }
	};
	event_init(&sm->poll, world, poll_managers, sm);
	if (behavior == FOREIGN_COMPLIANT)
		event_start(&sm->poll, MS(10));
	port_set_agent(port, &sm->agent);
	return sm;
}

void foreign_sm_free(struct foreign_sm *sm)
{
	event_stop(&sm->poll);
	port_set_agent(sm->port, NULL);
	g_free(sm);
}
