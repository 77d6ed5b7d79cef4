#include "tests/sim/audit.h"
#include "tests/sim/host.h"

/* A tree that is sound from a few senders is sound from all, and every sender costs a flood. */
#define SENDERS_MAX 8

static const struct registration *held(const struct host *host, enum registration_kind kind,
				       unsigned id)
{
	const struct registration *registration = host_registration(host, kind, id);

	return registration && registration->state == HELD ? registration : NULL;
}

uint8_t *multicast_copies(struct sim_port *sender, unsigned mlid)
{
	uint8_t *copies = g_malloc0(sender->device->fabric->devices->len);
	g_autoptr(GPtrArray) entries = g_ptr_array_new();

	if (link_is_up(sender))
		g_ptr_array_add(entries, sender->far);
	while (entries->len) {
		struct sim_port *entry = g_ptr_array_steal_index_fast(entries, entries->len - 1);
		struct device *device = entry->device;

		if (copies[device->index]++ || !device->is_switch)
			continue;
		for (unsigned number = 1; number <= device->port_count; number++)
			if (number != entry->number &&
			    device->ports[number].info.state == PORT_ACTIVE &&
			    switch_forwards(device, mlid, number))
				g_ptr_array_add(entries, device->ports[number].far);
	}
	return copies;
}

static char *audit_sender(struct sim_port *master, const struct registration *sender)
{
	struct sim_port *from = sender->host->port;
	g_autofree uint8_t *copies = multicast_copies(from, sender->granted);

	EACH_ITEM(struct device, device, from->device->fabric->switches)
		if (copies[device->index] > 1)
			return g_strdup_printf("group %u loops through %s", sender->id,
					       device->name);
	EACH_ITEM(struct host, host, sender->host->hosts->all) {
		const struct registration *member = held(host, MEMBERSHIP, sender->id);
		const struct device *device = host->port->device;

		if (member && host != sender->host && port_is_with(host->port, master) &&
		    (copies[device->index] != 1 || member->granted != sender->granted))
			return g_strdup_printf(
				"group %u does not pass from %s (MLID %x) to %s (%x)", sender->id,
				from->device->name, (unsigned)sender->granted, device->name,
				(unsigned)member->granted);
	}
	return NULL;
}

static bool uses_mlid(const struct host *host, unsigned mlid)
{
	EACH_ITEM(const struct registration, registration, host->registrations)
		if ((registration->kind == MEMBERSHIP || registration->kind == SENDERSHIP) &&
		    registration->state == HELD && registration->granted == mlid)
			return true;
	return false;
}

static unsigned highest_mlid_held(const struct hosts *hosts)
{
	unsigned highest = 0;

	EACH_ITEM(const struct host, host, hosts->all)
		EACH_ITEM(const struct registration, registration, host->registrations)
			if ((registration->kind == MEMBERSHIP ||
			     registration->kind == SENDERSHIP) &&
			    registration->state == HELD)
				highest = MAX(highest, registration->granted);
	return highest;
}

/* Garbage from power-on may stay above every MLID that has been used: nobody sends there. */
static char *find_stray(const struct host *host, unsigned highest_held)
{
	const struct sim_port *entry = host->port->far;

	if (!entry->device->is_switch)
		return NULL;

	unsigned last = MAX(highest_held, switch_last_written_mlid(entry->device));

	for (unsigned mlid = MLID_FIRST; mlid <= last; mlid++)
		if (switch_forwards(entry->device, mlid, entry->number) && !uses_mlid(host, mlid))
			return g_strdup_printf("%s forwards MLID %x to %s, which is no member",
					       entry->device->name, mlid, host->port->device->name);
	return NULL;
}

char *audit_multicast(struct sim_port *master)
{
	unsigned senders[GROUP_IDS] = { 0 };
	unsigned highest_held = highest_mlid_held(master->host->hosts);
	char *flaw = NULL;

	EACH_ITEM(struct host, host, master->host->hosts->all) {
		if (!port_is_with(host->port, master))
			continue;
		EACH_ITEM(const struct registration, registration, host->registrations)
			if (registration->state == HELD &&
			    (registration->kind == SENDERSHIP ||
			     registration->kind == MEMBERSHIP) &&
			    senders[registration->id]++ < SENDERS_MAX &&
			    (flaw = audit_sender(master, registration)))
				return flaw;
		if ((flaw = find_stray(host, highest_held)))
			return flaw;
	}
	return NULL;
}

char *audit_group_among(struct fabric *fabric, unsigned group_id, const bool *marked)
{
	unsigned senders = 0;

	EACH_ITEM(struct sim_port, from, fabric->adapter_ports) {
		const struct registration *sender = held(from->host, MEMBERSHIP, group_id);

		if (marked[from->device->index] && !sender)
			return g_strdup_printf("%s is not in group %u", from->device->name,
					       group_id);
		if (!marked[from->device->index] || senders++ >= SENDERS_MAX)
			continue;

		g_autofree uint8_t *copies = multicast_copies(from, sender->granted);

		EACH_ITEM(struct sim_port, to, fabric->adapter_ports)
			if (to != from && marked[to->device->index] &&
			    copies[to->device->index] != 1)
				return g_strdup_printf("group %u brings %u copies from %s to %s",
						       group_id, copies[to->device->index],
						       from->device->name, to->device->name);
	}
	return NULL;
}

bool multicast_flows(struct fabric *fabric, unsigned group_id)
{
	unsigned senders = 0;

	EACH_ITEM(struct sim_port, from, fabric->adapter_ports) {
		const struct registration *sender = held(from->host, MEMBERSHIP, group_id);

		if (!sender || from->is_exempt || senders++ >= SENDERS_MAX)
			continue;

		g_autofree uint8_t *copies = multicast_copies(from, sender->granted);

		EACH_ITEM(struct sim_port, to, fabric->adapter_ports)
			if (to != from && !to->is_exempt && held(to->host, MEMBERSHIP, group_id) &&
			    !copies[to->device->index])
				return false;
	}
	return true;
}
