#include "tests/kernel/adapter.h"

#include "tests/sim/audit.h"

#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define GSI_QKEY 0x80010000
#define LOCAL_SMP_US 20

/* Linux's enum ib_event_type. mlx5 has no event for a new MasterSMLID. */
enum {
	EVENT_PORT_ACTIVE = 9,
	EVENT_PORT_ERROR = 10,
	EVENT_LID_CHANGE = 11,
	EVENT_PKEY_CHANGE = 12,
	EVENT_CLIENT_REREGISTER = 17,
	EVENT_GID_CHANGE = 18,
};

enum {
	HOP_POINTER_AT = 6,
};

G_STATIC_ASSERT((int)VIEW_PKEYS == PORT_PKEYS_MAX && (int)VIEW_GUIDS == PORT_GUIDS);

static void tell_kernel(const struct adapter *adapter, const struct message *message)
{
	if (write(adapter->fd, message, MESSAGE_HEADER + message->length) < 0)
		err(EXIT_FAILURE, "cannot write to %s", adapter->port->device->name);
}

static struct port_view view_of(const struct sim_port *port)
{
	struct port_view view = { 0 };

	g_strlcpy(view.name, port->device->name, sizeof view.name);
	bytes_store(view.node_guid, 8, port->device->guid);
	wire_encode(&port_info_layout, &port->info, view.info);
	for (size_t i = 0; i < VIEW_PKEYS; i++)
		bytes_store(view.pkeys + 2 * i, 2, port->pkeys[i]);
	for (size_t i = 0; i < VIEW_GUIDS; i++)
		bytes_store(view.guids + 8 * i, 8, port->guids[i]);
	return view;
}

static uint32_t events_due(const struct adapter *adapter, const struct port_view *view)
{
	const struct port_view *shown = &adapter->shown;
	const struct sim_port *port = adapter->port;
	struct port_info old;
	uint32_t events = 0;

	wire_decode(&port_info_layout, shown->info, &old);
	if ((old.state == PORT_ACTIVE) != (port->info.state == PORT_ACTIVE))
		events |= 1 << (old.state == PORT_ACTIVE ? EVENT_PORT_ERROR : EVENT_PORT_ACTIVE);
	if (old.lid != port->info.lid || old.lmc != port->info.lmc)
		events |= 1 << EVENT_LID_CHANGE;
	if (adapter->raises_pkey_event &&
	    memcmp(shown->pkeys, view->pkeys, sizeof view->pkeys) != 0)
		events |= 1 << EVENT_PKEY_CHANGE;
	if (adapter->times_told != port->times_told && link_is_up(port))
		events |= 1 << EVENT_CLIENT_REREGISTER;
	if (old.gid_prefix != port->info.gid_prefix ||
	    memcmp(shown->guids, view->guids, sizeof view->guids) != 0)
		events |= 1 << EVENT_GID_CHANGE;
	return events;
}

void adapter_update(struct adapter *adapter)
{
	struct port_view view = view_of(adapter->port);

	if (adapter->fd < 0 || (adapter->times_told == adapter->port->times_told &&
				!memcmp(&view, &adapter->shown, sizeof view)))
		return;

	struct message message = { MESSAGE_PORT, .events = events_due(adapter, &view),
				   .length = sizeof view };

	if (message.events)
		TRACE(adapter->port->device->fabric->world, TRACE_EVENTS, "%s gets events %x",
		      view.name, message.events);
	adapter->shown = view;
	adapter->times_told = adapter->port->times_told;
	memcpy(message.payload, &view, sizeof view);
	tell_kernel(adapter, &message);
}

static void pass_to_kernel(struct adapter *adapter, const struct packet *packet)
{
	const struct mad_header *header = &packet->header;
	struct message message = { MESSAGE_PACKET,
				   .source_qp = packet->from_qpn,
				   .destination_qp = !packet_is_smp(packet),
				   .qkey = GSI_QKEY,
				   .slid = packet->slid,
				   .pkey = PKEY_FULL | PKEY_DEFAULT,
				   .length = MAD_SIZE };

	memcpy(message.payload, packet->bytes, MAD_SIZE);
	/* The simulator has taken the last step of the route, which is the kernel's to take. */
	if (header->mgmt_class == CLASS_SMP_DIRECTED)
		message.payload[HOP_POINTER_AT] = header->hop_pointer ? header->hop_count : 1;
	sa_count_received(&adapter->sa, packet);
	tell_kernel(adapter, &message);
}

static bool receive(void *context, struct packet *packet)
{
	struct adapter *adapter = context;

	if (packet_is_for_sma(packet) ||
	    (packet->header.mgmt_class == CLASS_PERFORMANCE && !packet_is_response(packet)))
		return false;
	if (packet_is_local(packet)) {
		adapter->local_response = packet;
	} else {
		pass_to_kernel(adapter, packet);
		g_free(packet);
	}
	return true;
}

/* The kernel waits for this inside write(), answered or not. */
static void serve_local_smp(struct adapter *adapter, struct message *message)
{
	struct packet *request = packet_new(adapter->port, message->payload, MAD_SIZE);

	adapter->local_sets += request->header.method == METHOD_SET;
	packet_send(request, LID_PERMISSIVE);
	world_run(adapter->port->device->fabric->world, LOCAL_SMP_US);

	g_autofree struct packet *response = g_steal_pointer(&adapter->local_response);

	if (response)
		memcpy(message->payload, response->bytes, MAD_SIZE);
	message->length = response ? MAD_SIZE : 0;
	adapter->local_unanswered += !response;
	adapter_update(adapter);
	tell_kernel(adapter, message);
}

static bool is_lost(struct adapter *adapter, const struct message *message,
		    const struct packet *packet)
{
	/* The simulator's MADs carry no P_Key, so they are all in the default partition. */
	if (!packet_is_smp(packet) && (message->pkey & PKEY_BASE_MASK) != PKEY_DEFAULT)
		return true;
	if (rmpp_type(packet) != RMPP_ACK)
		return false;
	if (!adapter->acks_left)
		return true;
	adapter->acks_left--;
	return false;
}

static void send_mad(struct adapter *adapter, const struct message *message)
{
	struct packet *packet = packet_new(adapter->port, message->payload, MAD_SIZE);

	sa_count_sent(&adapter->sa, packet, message->dlid);
	if (is_lost(adapter, message, packet))
		g_free(packet);
	else
		packet_send(packet, message->dlid);
}

/* Simulated hosts take no data. */
static void deliver_data(const struct sim_port *to, const struct message *message)
{
	if (to && to->agent && to->info.state == PORT_ACTIVE)
		tell_kernel(to->agent->context, message);
}

static void send_data(struct sim_port *from, struct message *message)
{
	message->slid = from->info.lid;
	if (from->info.state != PORT_ACTIVE)
		return;
	if (message->dlid < MLID_FIRST) {
		deliver_data(unicast_destination(from, message->dlid), message);
		return;
	}

	g_autofree uint8_t *copies = multicast_copies(from, message->dlid);

	EACH_ITEM(struct device, device, from->device->fabric->devices)
		while (!device->is_switch && copies[device->index]--)
			deliver_data(&device->ports[1], message);
}

bool adapter_serve(struct adapter *adapter)
{
	struct message message;

	if (adapter->fd < 0 || read(adapter->fd, &message, sizeof message) < 0)
		return false;
	if (message.kind == MESSAGE_IS_SM)
		port_set_is_sm(adapter->port, message.is_sm);
	else if (message.kind == MESSAGE_LOCAL_SMP)
		serve_local_smp(adapter, &message);
	else if (message.source_qp <= 1)
		send_mad(adapter, &message);
	else
		send_data(adapter->port, &message);
	return true;
}

struct adapter *adapter_new(struct sim_port *port)
{
	struct adapter *adapter = g_new(struct adapter, 1);

	*adapter = (struct adapter){ .port = port,
				     .agent = { adapter, receive },
				     .fd = -1,
				     .raises_pkey_event = true,
				     .acks_left = UINT_MAX };
	sa_counts_init(&adapter->sa);
	return adapter;
}

void adapter_add(struct adapter *adapter)
{
	g_clear_pointer(&adapter->removal, g_thread_join);
	adapter->fd = open("/dev/sim_hca", O_RDWR | O_CLOEXEC);
	if (adapter->fd < 0)
		err(EXIT_FAILURE, "this runs only in the guest: /dev/sim_hca");
	adapter->port->agent = &adapter->agent;
	adapter->shown = (struct port_view){ 0 };
	device_set_power(adapter->port->device, true);
	adapter_update(adapter);
}

static void *close_device(void *fd)
{
	close(GPOINTER_TO_INT(fd));
	return NULL;
}

void adapter_remove(struct adapter *adapter)
{
	/* The close waits for each user in the kernel, and the rest of the fabric must not. */
	adapter->removal = g_thread_new("removal", close_device, GINT_TO_POINTER(adapter->fd));
	adapter->fd = -1;
	adapter->port->agent = NULL;
	device_set_power(adapter->port->device, false);
}
