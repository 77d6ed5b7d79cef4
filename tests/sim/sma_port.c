/* PortInfo. A Set applies its valid fields even when it is rejected for another. */
#include "tests/sim/host.h"
#include "tests/sim/sma.h"

struct port_set {
	const struct packet *packet;
	struct sim_port *port;
	struct port_info wanted;
	uint16_t status;
};

static bool require(struct port_set *set, bool is_valid, const char *otherwise)
{
	if (!is_valid)
		set->status = sma_reject(set->packet, otherwise);
	return is_valid;
}

static void disturb(const struct sim_port *port, enum disturbance what)
{
	if (!port->is_exempt)
		fabric_disturb(port->device->fabric, what, port->device);
}

static void set_addresses(struct port_set *set)
{
	struct sim_port *port = set->port;
	struct port_info *info = &port->info;
	const struct port_info *wanted = &set->wanted;

	info->m_key = wanted->m_key;
	info->m_key_lease_s = wanted->m_key_lease_s;
	info->m_key_protection = wanted->m_key_protection;
	info->gid_prefix = wanted->gid_prefix;
	info->subnet_timeout = wanted->subnet_timeout;
	info->sm_sl = wanted->sm_sl;
	if (!wanted->m_key_violations)
		info->m_key_violations = 0;
	if (require(set, lid_is_unicast(wanted->sm_lid), "MasterSMLID is not a unicast LID"))
		info->sm_lid = wanted->sm_lid;
	if (!require(set, lid_is_unicast(wanted->lid), "the LID is not a unicast LID") ||
	    (info->lid == wanted->lid && info->lmc == wanted->lmc))
		return;
	if (port->last_lid && port->last_lid != wanted->lid)
		disturb(port, DISTURBED_BY_LID_CHANGE);
	port->last_lid = info->lid = wanted->lid;
	info->lmc = wanted->lmc;
	if (port->host)
		host_notice(port->host, HOST_LID_CHANGE);
}

/* Zero changes nothing, and all ones enables all that is supported. */
static void enable(struct port_set *set, uint8_t *enabled, uint8_t wanted, uint8_t supported,
		   uint8_t all)
{
	if (wanted == all)
		*enabled = supported;
	else if (wanted && require(set, !(wanted & ~supported), "unsupported width or speed"))
		*enabled = wanted;
}

static void set_link(struct port_set *set)
{
	struct port_info *info = &set->port->info;
	const struct port_info *wanted = &set->wanted;

	enable(set, &info->width_enabled, wanted->width_enabled, info->width_supported, 0xff);
	enable(set, &info->speed_enabled, wanted->speed_enabled, info->speed_supported, 0xf);
	if (wanted->speed_ext_enabled == 30)
		info->speed_ext_enabled = 0;
	else
		enable(set, &info->speed_ext_enabled, wanted->speed_ext_enabled,
		       info->speed_ext_supported, 31);
	if (require(set, wanted->neighbor_mtu && wanted->neighbor_mtu <= info->mtu_cap,
		    "NeighborMTU is out of range"))
		info->neighbor_mtu = wanted->neighbor_mtu;
	if (wanted->operational_vls && !set->port->device->oddities.keeps_its_vls &&
	    require(set, wanted->operational_vls <= info->vl_cap, "OperationalVLs is above VLCap"))
		info->operational_vls = wanted->operational_vls;
	if (wanted->link_down_default)
		info->link_down_default = wanted->link_down_default;
	info->vl_high_limit = wanted->vl_high_limit;
	info->vl_stall_count = wanted->vl_stall_count;
	info->hoq_life = wanted->hoq_life;
	info->enforce_inbound = wanted->enforce_inbound;
	info->enforce_outbound = wanted->enforce_outbound;
	info->local_phy_errors = wanted->local_phy_errors;
	info->overrun_errors = wanted->overrun_errors;
}

static void take_down(struct sim_port *port, uint8_t physical_state)
{
	if (link_is_up(port)) {
		port->times_told++;
		port->far->times_told++;
		if (!port->far->is_exempt)
			disturb(port, DISTURBED_BY_LINK_RESET);
	}
	if (physical_state)
		port->info.physical_state = MAX(physical_state, PHYSICAL_POLLING);
	link_reset(port);
}

static bool may_be_armed(const struct sim_port *port)
{
	return !port->device->oddities.arms_only_if_agreed || !port->far ||
	       (port->info.neighbor_mtu == port->far->info.neighbor_mtu &&
		port->info.operational_vls == port->far->info.operational_vls);
}

static void set_state(struct port_set *set)
{
	struct sim_port *port = set->port;
	uint8_t state = set->wanted.state, physical_state = set->wanted.physical_state;

	if (!require(set, physical_state <= PHYSICAL_DISABLED,
		     "no such physical state to ask for") ||
	    !require(set, state != PORT_INIT && state <= PORT_ACTIVE, "no such state to ask for") ||
	    !require(set, state != PORT_ARMED || may_be_armed(port), "the ends do not agree") ||
	    !require(set, !state || port->number || !port->device->oddities.port0_is_down,
		     "port 0 is Down") ||
	    !require(set, !physical_state || state < PORT_ARMED, "a physical state while arming"))
		return;
	if (state == PORT_DOWN || physical_state) {
		take_down(port, physical_state);
	} else if (state == port->info.state + 1) {
		port_set_state(port, state);
	} else if (state) {
		port->device->fabric->counts.refused_transitions++;
		set->status = STATUS_INVALID_FIELD;
	}
}

static void reregister(struct port_set *set)
{
	struct sim_port *port = set->port;

	if (!require(set, port->info.capabilities & CAP_CLIENT_REREGISTER,
		     "the port has no ClientReregister"))
		return;
	port->times_told++;
	disturb(port, DISTURBED_BY_REREGISTER);
	if (port->host)
		host_notice(port->host, HOST_REREGISTER);
}

static void apply(struct port_set *set)
{
	struct sim_port *port = set->port;

	if (set->wanted.state && port->device->oddities.changes_state_alone) {
		set_state(set);
		return;
	}
	if (port->guid)
		set_addresses(set);
	if (port->number || port->device->model.has_enhanced_port0) {
		set_link(set);
		set_state(set);
	} else {
		require(set, !set->wanted.state, "a base port 0 has no state to change");
	}
	if (set->wanted.client_reregister)
		reregister(set);
}

uint16_t sma_port_info(struct packet *packet)
{
	struct device *device = packet->to->device;
	const struct port_info *guard = &addressed_port(packet->to)->info;
	bool knows_extended = packet->header.modifier & PORT_INFO_EXTENDED_SPEEDS;
	uint32_t number = packet->header.modifier & ~PORT_INFO_EXTENDED_SPEEDS;
	bool has_key = bytes_load(packet->bytes + MAD_HEADER_SIZE, 8) == guard->m_key;

	if (number > device->port_count || (knows_extended && !device->model.speed_ext))
		return sma_reject(packet, "no such port");

	bool is_base_port0 = device->is_switch && !number && !device->model.has_enhanced_port0;

	if (is_base_port0 && knows_extended && packet->header.method == METHOD_SET &&
	    device->oddities.refuses_extended_port0_set)
		return sma_reject(packet, "extended speeds on a base port 0");

	struct port_set set = { .packet = packet,
				.port = device->is_switch || number ? &device->ports[number]
								    : packet->to };

	if (packet->header.method == METHOD_SET) {
		wire_decode(&port_info_layout, smp_data(packet), &set.wanted);
		if (require(&set, device->is_switch || set.port == packet->to,
			    "it came by another port of the adapter"))
			apply(&set);
		has_key = true;
	}

	struct port_info shown = set.port->info;

	shown.local_port = packet->to->number;
	shown.client_reregister = set.wanted.client_reregister;
	if (!has_key && guard->m_key_protection)
		shown.m_key = 0;
	if (is_base_port0 && device->oddities.hides_port0_state)
		shown.state = 0;
	if (!set.port->number && device->oddities.port0_is_down)
		shown.state = PORT_DOWN;
	if (!knows_extended)
		shown.speed_ext_active = 0;
	wire_encode(&port_info_layout, &shown, smp_data(packet));
	return set.status;
}
