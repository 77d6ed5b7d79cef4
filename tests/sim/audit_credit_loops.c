/* Sends a packet of SL 0 along every way that the switches' tables give, and notes what waits. */
#include "tests/sim/audit.h"

#include "sm/base/port_mask.h"
#include "tests/sim/host.h"

enum {
	VLS = 8
};

/* One VL of a link out of a switch, and the ports of the next switch that its packets wait for. */
struct channel {
	struct port_mask waits_for;
	unsigned waiters;
	unsigned walk; /* the last LID or MLID whose packets were here */
	const struct sim_port *port;
};

struct dependencies {
	struct fabric *fabric;
	struct channel *channels;
	unsigned *first; /* by switch: its port 0 */
	unsigned count, walk;
};

static struct channel *channel_after(const struct dependencies *all, const struct sim_port *in,
				     unsigned number)
{
	const struct sim_port *out = &in->device->ports[number];
	unsigned vl = out->sl_to_vl ? out->sl_to_vl[in->number] >> 60 : 0;
	struct channel *channel =
		&all->channels[(all->first[in->device->index] + number) * VLS + vl % VLS];

	channel->port = out;
	return channel;
}

static bool leads_to_switch(const struct sim_port *port)
{
	return port->number && port->info.state == PORT_ACTIVE && link_is_up(port) &&
	       port->far->device->is_switch;
}

/* Returns the next channel, unless this packet's like has been there before. */
static struct channel *step(const struct dependencies *all, struct channel *from,
			    const struct sim_port *in, unsigned number)
{
	if (number > in->device->port_count || number == in->number ||
	    !leads_to_switch(&in->device->ports[number]))
		return NULL;

	struct channel *next = channel_after(all, in, number);

	if (from && !port_mask_has(&from->waits_for, number)) {
		port_mask_set(&from->waits_for, number, true);
		next->waiters++;
	}
	if (next->walk == all->walk)
		return NULL;
	next->walk = all->walk;
	return next;
}

static void send_unicast(const struct dependencies *all, const struct sim_port *in, unsigned lid)
{
	for (struct channel *at = NULL; (at = step(all, at, in, switch_route(in->device, lid)));)
		in = at->port->far;
}

static void send_multicast(const struct dependencies *all, struct channel *from,
			   const struct sim_port *in, unsigned mlid)
{
	for (unsigned number = 1; number <= in->device->port_count; number++) {
		struct channel *next = switch_forwards(in->device, mlid, number)
					       ? step(all, from, in, number)
					       : NULL;

		if (next)
			send_multicast(all, next, next->port->far, mlid);
	}
}

/* Removes channels that nothing waits for. Whatever is left lies on a loop, or behind one. */
static char *find_loop(const struct dependencies *all)
{
	g_autoptr(GPtrArray) unwaited = g_ptr_array_new();
	const struct channel *end = all->channels + all->count;

	for (struct channel *channel = all->channels; channel < end; channel++)
		if (channel->port && !channel->waiters)
			g_ptr_array_add(unwaited, channel);
	while (unwaited->len) {
		const struct channel *channel =
			g_ptr_array_steal_index_fast(unwaited, unwaited->len - 1);

		EACH_PORT_IN(number, &channel->waits_for) {
			struct channel *next = channel_after(all, channel->port->far, number);

			if (!--next->waiters)
				g_ptr_array_add(unwaited, next);
		}
	}
	for (const struct channel *channel = all->channels; channel < end; channel++)
		if (channel->waiters)
			return g_strdup_printf("a credit loop holds up %s/%u",
					       channel->port->device->name, channel->port->number);
	return NULL;
}

static bool is_live_host(struct sim_port *port, struct sim_port *master)
{
	return port_is_with(port, master) && port->info.lid && port->far->device->is_switch;
}

/* One host's port on each switch stands for the others. */
static void send_between_hosts(struct dependencies *all, struct sim_port *master)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new();
	g_autofree bool *has_entry = g_new0(bool, all->fabric->switches->len + 1);

	EACH_ITEM(struct sim_port, port, all->fabric->adapter_ports)
		if (is_live_host(port, master) && !has_entry[port->far->device->index]) {
			has_entry[port->far->device->index] = true;
			g_ptr_array_add(entries, port->far);
		}
	EACH_ITEM(struct sim_port, port, all->fabric->adapter_ports)
		for (unsigned i = 0; is_live_host(port, master) && i < 1U << port->info.lmc; i++) {
			all->walk++;
			EACH_ITEM(const struct sim_port, entry, entries)
				send_unicast(all, entry, port->info.lid + i);
		}
}

static void send_to_groups(struct dependencies *all, struct sim_port *master)
{
	EACH_ITEM(const struct host, host, master->host->hosts->all)
		EACH_ITEM(const struct registration, registration, host->registrations)
			if (is_live_host(host->port, master) && registration->state == HELD &&
			    (registration->kind == MEMBERSHIP ||
			     registration->kind == SENDERSHIP)) {
				all->walk = LID_UNICAST_MAX + registration->granted;
				send_multicast(all, NULL, host->port->far, registration->granted);
			}
}

char *audit_credit_loops(struct sim_port *master, bool with_multicast)
{
	struct fabric *fabric = master->device->fabric;
	g_autofree unsigned *first = g_new0(unsigned, fabric->switches->len + 1);

	EACH_ITEM(const struct device, device, fabric->switches)
		first[device->index + 1] = first[device->index] + device->port_count + 1;

	unsigned count = first[fabric->switches->len] * VLS;
	g_autofree struct channel *channels = g_new0(struct channel, count + 1);
	struct dependencies all = { fabric, channels, first, .count = count };

	send_between_hosts(&all, master);
	if (with_multicast)
		send_to_groups(&all, master);
	return find_loop(&all);
}
