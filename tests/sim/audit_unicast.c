#include "sm/model/m_keys.h"
#include "tests/sim/audit.h"

#include "tests/sim/host.h"

#include <string.h>

static const char *link_flaw(const struct sim_port *port)
{
	const struct port_info *info = &port->info, *far = &port->far->info;

	if (info->state != PORT_ACTIVE)
		return "is not Active";
	if (info->neighbor_mtu != MIN(info->mtu_cap, far->mtu_cap))
		return "has the wrong NeighborMTU";
	if (info->operational_vls != far->operational_vls)
		return "has other OperationalVLs than its neighbour";
	if (port->device->is_switch && (!info->hoq_life || !port->device->switch_info.life_time))
		return "has a lifetime of zero";
	return NULL;
}

static bool has_default_pkey(const struct sim_port *port)
{
	for (unsigned slot = 0; slot < PORT_PKEYS_MAX; slot++)
		if ((port->pkeys[slot] & PKEY_BASE_MASK) == PKEY_DEFAULT)
			return true;
	return false;
}

static const char *host_flaw(const struct host *host, const struct sim_port *master)
{
	if (host->sa_lid != master->info.lid)
		return "still sends its queries to the old SA";
	EACH_ITEM(const struct registration, registration, host->registrations)
		if (registration->kind == ALIAS_GUID && registration->state == HELD &&
		    host->port->guids[registration->id] != registration->granted)
			return "lacks an acknowledged alias in its GUID table";
	return NULL;
}

static const char *end_port_flaw(const struct sim_port *port, const struct sim_port *master,
				 const struct config *config)
{
	const struct port_info *info = &port->info;

	if (!info->lid ||
	    (info->state != PORT_ACTIVE && (port->number || !port->device->oddities.port0_is_down)))
		return "is not up";
	if (info->lid & ((1 << info->lmc) - 1))
		return "has a LID that its LMC does not allow";
	if (info->sm_lid != master->info.lid)
		return "does not point at the master";
	if (config->master_sm_lid && (port == master) != (info->lid == config->master_sm_lid))
		return "is wrong about master_sm_lid";
	if (info->gid_prefix != config->subnet_prefix ||
	    info->m_key != m_key_configured(config, port->guid))
		return "has the wrong prefix or M_Key";
	if (!has_default_pkey(port))
		return "has no key of the default partition";
	return port->host ? host_flaw(port->host, master) : NULL;
}

/* Fills in the port that holds each LID. */
static char *index_lids(struct sim_port *master, GPtrArray *holders)
{
	EACH_ITEM(struct device, device, master->device->fabric->devices) {
		for (struct sim_port *port = device->ports;
		     port <= &device->ports[device->port_count]; port++) {
			if (!port->guid || !port->info.lid || !port_is_with(port, master))
				continue;

			unsigned end = port->info.lid + (1U << port->info.lmc);

			g_ptr_array_set_size(holders, MAX(holders->len, end));
			for (unsigned lid = port->info.lid; lid < end; lid++) {
				const struct sim_port *rival = holders->pdata[lid];

				if (rival)
					return g_strdup_printf("%s and %s both hold LID %u",
							       rival->device->name, device->name,
							       lid);
				holders->pdata[lid] = port;
			}
		}
	}
	return NULL;
}

char *audit_ports(struct sim_port *master, const struct config *config)
{
	g_autoptr(GPtrArray) holders = g_ptr_array_new();

	EACH_ITEM(struct device, device, master->device->fabric->devices) {
		for (struct sim_port *port = device->ports;
		     port <= &device->ports[device->port_count]; port++) {
			if ((!port->number && !port->guid) || !port_is_with(port, master))
				continue;

			const char *flaw = port->number ? link_flaw(port) : NULL;

			if (!flaw && port->guid)
				flaw = end_port_flaw(port, master, config);
			if (flaw)
				return g_strdup_printf("%s/%u %s", device->name, port->number,
						       flaw);
		}
	}
	return index_lids(master, holders);
}

struct route_audit {
	struct sim_port *master;
	GPtrArray *switches;
	unsigned *last_walks; /* through each switch. They are the first devices */
	unsigned walks;
};

/* Where a switch's route for a LID leads: an end port, a port of another switch, or nowhere. */
static struct sim_port *next_port(struct device *device, unsigned lid)
{
	unsigned number = switch_route(device, lid);

	if (!number)
		return device->ports;
	return number != LFT_NO_ROUTE && link_is_up(&device->ports[number])
		       ? device->ports[number].far
		       : NULL;
}

/* Each walk stops where an earlier one for the same LID has been, so the cost is linear. */
static char *audit_lid(struct route_audit *audit, unsigned lid, const struct sim_port *holder)
{
	unsigned first_walk = audit->walks + 1;

	EACH_ITEM(struct device, at, audit->switches) {
		for (audit->walks++; audit->last_walks[at->index] < first_walk;) {
			struct sim_port *next = next_port(at, lid);

			audit->last_walks[at->index] = audit->walks;
			if (holder && next != holder && (!next || next->guid))
				return g_strdup_printf("%s has no route to %s at LID %u", at->name,
						       holder->device->name, lid);
			if (!next || next->guid)
				break;
			at = next->device;
			if (audit->last_walks[at->index] == audit->walks)
				return g_strdup_printf("LID %u loops through %s", lid, at->name);
		}
	}
	return NULL;
}

static char *audit_lids(struct route_audit *audit)
{
	g_autoptr(GPtrArray) holders = g_ptr_array_new();
	char *flaw = index_lids(audit->master, holders);

	EACH_ITEM(struct device, device, audit->switches)
		g_ptr_array_set_size(holders, MAX(holders->len, device->switch_info.lft_top + 1U));
	for (unsigned lid = 1; !flaw && lid < holders->len; lid++)
		flaw = audit_lid(audit, lid, holders->pdata[lid]);
	return flaw;
}

char *audit_routes(struct sim_port *master)
{
	struct fabric *fabric = master->device->fabric;
	g_autoptr(GPtrArray) switches = g_ptr_array_new();
	g_autofree unsigned *last_walks = g_new0(unsigned, fabric->switches->len + 1);
	struct route_audit audit = { master, switches, last_walks, 0 };

	EACH_ITEM(struct device, device, fabric->switches)
		if (device_is_with(device, master))
			g_ptr_array_add(switches, device);
	return audit_lids(&audit);
}
