#include "tests/sim/packet.h"

#include "tests/sim/host.h"
#include "tests/sim/sma.h"

#include <string.h>

#define LATENCY_US 5
#define RESPONSE_LATENESS_MAX_US MS(400)

uint64_t bytes_load(const uint8_t *at, size_t size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | *at++;
	return value;
}

void bytes_store(uint8_t *at, size_t size, uint64_t value)
{
	for (; size--; value >>= 8)
		at[size] = (uint8_t)value;
}

struct packet *packet_new(struct sim_port *from, const uint8_t *bytes, size_t length)
{
	struct packet *packet = g_malloc(sizeof *packet + MAX(length, MAD_SIZE));

	*packet = (struct packet){ .from = from, .length = length };
	memcpy(packet->bytes, bytes, length);
	if (length < MAD_SIZE)
		memset(packet->bytes + length, 0, MAD_SIZE - length);
	wire_decode(&mad_header_layout, packet->bytes, &packet->header);
	packet->from_qpn = !packet_is_smp(packet);
	return packet;
}

void packet_store_header(struct packet *packet)
{
	wire_encode(&mad_header_layout, &packet->header, packet->bytes);
}

static void trace(const struct packet *packet, const char *fate)
{
	const struct mad_header *header = &packet->header;
	struct world *world = packet->from->device->fabric->world;
	bool writes = header->method == METHOD_SET || header->method == METHOD_TRAP ||
		      header->method == METHOD_DELETE ||
		      (header->status & ~STATUS_RETURNING && packet_is_smp(packet));

	TRACE(world, writes ? TRACE_WRITES : TRACE_PACKETS,
	      "    %s > %s class %02x method %02x attribute %04x/%x status %x tid %x%s",
	      packet->from->device->name, packet->to ? packet->to->device->name : "nowhere",
	      header->mgmt_class, header->method, header->attribute, header->modifier,
	      header->status & ~STATUS_RETURNING, (uint32_t)header->tid, fate);
}

static struct sim_port *pass_cable(struct sim_port *out)
{
	struct sim_port *in = out->far;

	if (!in->loss || !random_chance(in->device->fabric->world, in->loss))
		return in;
	in->errors[COUNT_RECEIVE_ERRORS] += !in->hides_errors;
	return NULL;
}

/* VL15 has no flow control, so a switch drops the directed SMPs that it cannot queue. */
static bool pass_through(struct packet *packet, struct device *device)
{
	struct fabric *fabric = device->fabric;
	uint64_t arrival_us = fabric->world->now_us + packet->transit_us;
	uint64_t wait_us = MAX(device->transit_free_us, arrival_us) - arrival_us;

	if (wait_us > TRANSIT_QUEUE * device->sickness.transit_us) {
		fabric->counts.vl15_drops++;
		TRACE(fabric->world, TRACE_WRITES, "    %s: VL15 is full in transit", device->name);
		return false;
	}
	device->transit_free_us = arrival_us + wait_us + device->sickness.transit_us;
	packet->transit_us += wait_us + device->sickness.transit_us;
	return true;
}

/* The port at the far end of a device's cable. An adapter sends by its own port alone. */
static struct sim_port *hop(struct packet *packet, struct sim_port *at, unsigned number,
			    bool is_first)
{
	struct device *device = at->device;

	if (!is_first && device->sickness.transit_us && !pass_through(packet, device))
		return NULL;
	if (!device->is_switch && (!is_first || number != at->number))
		return NULL;
	if (number > device->port_count || !link_is_up(&device->ports[number]))
		return NULL;
	return pass_cable(&device->ports[number]);
}

static struct sim_port *follow_directed_route(struct packet *packet)
{
	struct mad_header *header = &packet->header;
	struct sim_port *at = packet->from;
	unsigned hops = header->hop_count;

	if (header->status & STATUS_RETURNING) {
		for (unsigned i = hops; at && i; i--)
			at = hop(packet, at, smp_return_path(packet)[i], i == hops);
		header->hop_pointer = 0;
	} else {
		for (unsigned i = 1;
		     i <= hops && (at = hop(packet, at, smp_initial_path(packet)[i], i == 1)); i++)
			smp_return_path(packet)[i] = at->number;
		header->hop_pointer = hops + 1;
	}
	packet->bytes[6] = header->hop_pointer;
	return at;
}

/* SMPs pass from Init. Data needs an Active sender, and wakes an Armed receiver. */
static struct sim_port *cross(const struct packet *packet, struct sim_port *out)
{
	if (!link_is_up(out))
		return NULL;
	if (packet_is_smp(packet))
		return pass_cable(out);
	if (out->info.state != PORT_ACTIVE || out->far->info.state < PORT_ARMED)
		return NULL;
	port_set_state(out->far, PORT_ACTIVE);
	return pass_cable(out);
}

static struct sim_port *follow_tables(const struct packet *packet, uint16_t dlid)
{
	struct sim_port *at = packet->from;

	if (port_has_lid(addressed_port(at), dlid))
		return at;
	if (!at->device->is_switch)
		at = cross(packet, at);
	for (unsigned hops = 0; at && at->device->is_switch; hops++) {
		unsigned number = switch_route(at->device, dlid);

		if (hops > SMP_MAX_HOPS)
			fabric_disturb(at->device->fabric, DISTURBED_BY_LOOP, at->device);
		if (hops > SMP_MAX_HOPS || number == LFT_NO_ROUTE)
			return NULL;
		if (!number)
			break;
		at = cross(packet, &at->device->ports[number]);
	}
	return at && port_has_lid(addressed_port(at), dlid) ? at : NULL;
}

struct sim_port *unicast_destination(struct sim_port *from, uint16_t dlid)
{
	return follow_tables(&(struct packet){ .from = from }, dlid);
}

bool packet_is_for_sma(const struct packet *packet)
{
	uint8_t method = packet->header.method;

	return packet_is_smp(packet) && packet->header.attribute != SMP_SM_INFO &&
	       (method == METHOD_GET || method == METHOD_SET || method == METHOD_TRAP_REPRESS);
}

static void arrive(void *context)
{
	struct packet *packet = context;
	struct sim_port *port = addressed_port(packet->to);
	uint8_t method = packet->header.method;

	if (port->device->is_on && port->agent &&
	    port->agent->receive(port->agent->context, packet))
		return;
	if (port->device->is_on && packet_is_for_sma(packet)) {
		sma_receive(packet);
	} else if (port->device->is_on && packet->header.mgmt_class == CLASS_PERFORMANCE &&
		   !packet_is_response(packet)) {
		pma_serve(packet);
	} else if (port->device->is_on && (method == METHOD_GET || method == METHOD_SET)) {
		packet_answer(packet, STATUS_UNSUPPORTED_ATTRIBUTE); /* nobody listens */
	} else if (port->host && packet->header.mgmt_class == CLASS_SA) {
		host_receive(port->host, packet);
	} else {
		g_free(packet);
	}
}

static void launch(struct packet *packet, uint64_t delay_us)
{
	struct world *world = packet->from->device->fabric->world;

	for (size_t at = 0; at < packet->length; at += sizeof(uint64_t) * 4)
		world->history = world->history * 31 + packet->bytes[at] + packet->header.tid;
	event_init(&packet->event, world, arrive, packet);
	packet->event.owns_context = true;
	event_start(&packet->event, delay_us);
}

static void apply_impairment(struct packet *packet)
{
	struct fabric *fabric = packet->from->device->fabric;
	struct world *world = fabric->world;
	uint64_t usual_us = LATENCY_US + packet->transit_us, delay_us = usual_us;

	if (random_chance(world, fabric->impairment.loss) ||
	    (fabric->loses && fabric->loses(packet))) {
		fabric->counts.lost++;
		trace(packet, " lost");
		g_free(packet);
		return;
	}
	if (random_chance(world, fabric->impairment.lateness)) {
		fabric->counts.late++;
		delay_us +=
			random_below(world, packet_is_response(packet) ? RESPONSE_LATENESS_MAX_US
								       : REQUEST_LATENESS_MAX_US);
	}
	trace(packet, delay_us > usual_us ? " late" : "");
	if (random_chance(world, fabric->impairment.repetition)) {
		fabric->counts.repeated++;
		trace(packet, " again");
		launch(g_memdup2(packet, sizeof *packet + MAX(packet->length, MAD_SIZE)), delay_us);
	}
	launch(packet, delay_us);
}

void packet_send(struct packet *packet, uint16_t dlid)
{
	bool is_directed = packet->header.mgmt_class == CLASS_SMP_DIRECTED;

	packet->transit_us = 0;
	packet->slid = is_directed ? LID_PERMISSIVE : addressed_port(packet->from)->info.lid;
	packet->to = is_directed ? follow_directed_route(packet) : follow_tables(packet, dlid);
	if (packet->from->is_resetting)
		packet->to = NULL;
	if (packet->to && packet->to != packet->from) {
		apply_impairment(packet);
		return;
	}
	trace(packet, "");
	if (!packet->to)
		g_free(packet);
	else if (packet_is_local(packet) && packet_is_for_sma(packet))
		sma_serve(packet); /* inside write(), so no stall can come between */
	else
		launch(packet, LATENCY_US);
}

void packet_answer(struct packet *packet, uint16_t status)
{
	struct mad_header *header = &packet->header;

	header->method =
		METHOD_RESPONSE | (header->method == METHOD_SET ? METHOD_GET : header->method);
	header->status = status | (header->mgmt_class == CLASS_SMP_DIRECTED ? STATUS_RETURNING : 0);
	packet_store_header(packet);
	g_assert(packet->to);
	packet->from = packet->to;
	packet_send(packet, packet->slid);
}

bool packet_is_between_managers(const struct packet *packet)
{
	return packet->from->agent && packet->to->agent && packet->from != packet->to;
}
