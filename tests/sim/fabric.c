#include "tests/sim/fabric.h"

#include "tests/sim/host.h"
#include "tests/sim/sma.h"

#include <assert.h>
#include <string.h>

struct fabric *fabric_new(struct world *world)
{
	struct fabric *fabric = g_new0(struct fabric, 1);

	fabric->world = world;
	fabric->devices = g_ptr_array_new_with_free_func(g_free);
	fabric->switches = g_ptr_array_new();
	fabric->adapter_ports = g_ptr_array_new();
	fabric->isls = g_ptr_array_new();
	fabric->steady_lids = g_byte_array_new();
	fabric->sma_service_us = 50;
	fabric->vl15_queue = 8;
	return fabric;
}

void fabric_free(struct fabric *fabric)
{
	EACH_ITEM(struct device, device, fabric->switches) {
		g_array_unref(device->lft);
		g_array_unref(device->mft);
	}
	EACH_ITEM(struct device, device, fabric->devices)
		for (unsigned number = 0; number <= device->port_count; number++)
			g_free(device->ports[number].sl_to_vl);
	g_ptr_array_unref(fabric->devices);
	g_ptr_array_unref(fabric->switches);
	g_ptr_array_unref(fabric->adapter_ports);
	g_ptr_array_unref(fabric->isls);
	g_byte_array_unref(fabric->steady_lids);
	g_free(fabric->first_violation);
	g_free(fabric);
}

const char *disturbance_text(enum disturbance what)
{
#define DISTURBANCE_TEXT(NAME, text) text,
	static const char *const texts[] = { DISTURBANCES(DISTURBANCE_TEXT) };

	return texts[what];
}

void fabric_disturb(struct fabric *fabric, enum disturbance what, const struct device *where)
{
	fabric->disturbances[what]++;
	TRACE(fabric->world, TRACE_EVENTS, "%s: %s", where->name, disturbance_text(what));
}

void fabric_note_violation(struct fabric *fabric, uint64_t *count, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	++*count;
	TRACE(fabric->world, TRACE_EVENTS, "%s", text);
	if (!fabric->first_violation)
		fabric->first_violation = g_steal_pointer(&text);
}

void port_set_state(struct sim_port *port, enum port_state state)
{
	bool was_active = port->info.state == PORT_ACTIVE;

	port->info.state = state;
	if (port->host && was_active != (state == PORT_ACTIVE))
		host_notice(port->host, was_active ? HOST_PORT_ERROR : HOST_PORT_ACTIVE);
}

static void change_link_state(struct sim_port *port, enum port_state state)
{
	struct device *device = port->device;

	port_set_state(port, state);
	if (state == PORT_DOWN && port->guid && device->oddities.forgets_lids)
		port->info.lid = port->info.sm_lid = device->oddities.forgotten_lid;
	port->errors[COUNT_LINK_DOWNED] += state == PORT_DOWN;
	if (port->info.physical_state != PHYSICAL_DISABLED)
		port->info.physical_state =
			state == PORT_DOWN ? PHYSICAL_POLLING : PHYSICAL_LINK_UP;
	if (device->is_switch && device->is_on && !device->switch_info.port_state_change) {
		device->switch_info.port_state_change = true;
		trap_raise(device->ports, TRAP_LINK_STATE);
	}
}

static void note_links_changed(struct fabric *fabric)
{
	fabric->islands_are_known = false;
	if (fabric->observer.links_changed)
		fabric->observer.links_changed(fabric->observer.context);
}

static uint8_t best_of(unsigned modes)
{
	while (modes & (modes - 1))
		modes &= modes - 1;
	return modes;
}

/* Each end starts at its own best, so ends that differ need the SM. */
static void train(struct sim_port *port)
{
	const struct model *own = &port->device->model;
	const struct port_info *far = &port->far->info;

	port->info.neighbor_mtu = own->mtu_cap;
	port->info.operational_vls = own->vl_cap;
	port->info.speed_ext_active =
		best_of(port->info.speed_ext_enabled & far->speed_ext_enabled);
	port->info.speed_active = best_of(port->info.speed_enabled & far->speed_enabled);
	port->info.width_active = best_of(port->info.width_enabled & far->width_enabled);
	change_link_state(port, PORT_INIT);
}

static void finish_training(void *context)
{
	struct sim_port *port = context;

	train(port);
	train(port->far);
	note_links_changed(port->device->fabric);
}

static bool can_train(const struct sim_port *port)
{
	return port->device->is_on && !port->unplugged &&
	       port->info.physical_state != PHYSICAL_DISABLED;
}

void link_reset(struct sim_port *port)
{
	struct fabric *fabric = port->device->fabric;

	if (!port->far)
		return;
	event_stop(&port->training);
	event_stop(&port->far->training);
	if (link_is_up(port)) {
		change_link_state(port, PORT_DOWN);
		change_link_state(port->far, PORT_DOWN);
		note_links_changed(fabric);
	}
	if (can_train(port) && can_train(port->far))
		event_start(&port->training, random_between(fabric->world, MS(5), MS(30)));
}

void cable_connect(struct sim_port *a, struct sim_port *b)
{
	assert(!a->far && !b->far);
	a->far = b;
	b->far = a;
	a->unplugged = b->unplugged = false;
	link_reset(a);
}

void cable_set_plugged(struct sim_port *port, bool plugged)
{
	if (port->unplugged != plugged)
		return;
	TRACE(port->device->fabric->world, TRACE_EVENTS, "== cable %s/%u to %s/%u %s",
	      port->device->name, port->number, port->far->device->name, port->far->number,
	      plugged ? "plugged in" : "pulled");
	port->unplugged = port->far->unplugged = !plugged;
	link_reset(port);
}

void cable_remove(struct sim_port *port)
{
	cable_set_plugged(port, false);
	port->far->far = NULL;
	port->far = NULL;
}

void port_set_agent(struct sim_port *port, struct agent *agent)
{
	port->agent = agent;
	port_set_is_sm(port, agent);
}

void port_set_is_sm(struct sim_port *port, bool is_sm)
{
	port->info.capabilities &= ~CAP_IS_SM;
	port->info.capabilities |= is_sm ? CAP_IS_SM : 0;
	trap_raise(port, TRAP_LOCAL_CHANGE);
}

static uint32_t capabilities_of(const struct device *device)
{
	const struct model *model = &device->model;
	uint32_t capabilities = CAP_SL_MAPPING | (model->speed_ext ? CAP_EXTENDED_SPEEDS : 0);

	if (device->is_switch)
		return capabilities | (model->has_mft_top ? CAP_MFT_TOP : 0);
	return capabilities | (model->can_reregister ? CAP_CLIENT_REREGISTER : 0);
}

static void blank_port(struct sim_port *port)
{
	const struct model *model = &port->device->model;

	port->info = (struct port_info){
		.width_enabled = 3,
		.width_supported = 3,
		.width_active = 2,
		.speed_supported = 7,
		.speed_enabled = 7,
		.speed_active = 4,
		.speed_ext_supported = model->speed_ext ? 2 * model->speed_ext - 1 : 0,
		.speed_ext_enabled = model->speed_ext ? 2 * model->speed_ext - 1 : 0,
		.state = PORT_DOWN,
		.physical_state = PHYSICAL_POLLING,
		.link_down_default = PHYSICAL_POLLING,
		.mtu_cap = model->mtu_cap,
		.neighbor_mtu = model->mtu_cap,
		.vl_cap = model->vl_cap,
		.operational_vls = model->vl_cap,
		.vl_arb_low_cap = ARBITRATION_ENTRIES,
		.vl_arb_high_cap = ARBITRATION_ENTRIES,
	};
	if (port->guid) {
		port->info.gid_prefix = UINT64_C(0xfe80) << 48;
		port->info.capabilities = capabilities_of(port->device);
		port->info.guid_cap = port->device->is_switch ? 1 : PORT_GUIDS;
	}
	memset(port->pkeys, 0, sizeof port->pkeys);
	memset(port->guids, 0, sizeof port->guids);
	memset(port->arbitration, 0, sizeof port->arbitration);
	memset(port->errors, 0, sizeof port->errors);
	g_clear_pointer(&port->sl_to_vl, g_free);
	port->pkeys[0] = PKEY_FULL | PKEY_DEFAULT;
	port->guids[0] = port->guid;
	port->m_key_lease_ends_us = 0;
}

static void blank_switch(struct device *device)
{
	const struct model *model = &device->model;

	device->switch_info = (struct switch_info){
		.lft_cap = LID_UNICAST_MAX + 1,
		.mft_cap = model->mft_cap,
		.enforcement_cap = model->enforcement_cap,
		.can_enforce_inbound = model->enforcement_cap,
		.can_enforce_outbound = model->enforcement_cap,
		.enhanced_port0 = model->has_enhanced_port0,
		.optimized_sl_to_vl = model->has_mft_top,
	};
	device->ports[0].info.state = model->has_enhanced_port0 ? PORT_INIT : PORT_ACTIVE;
	device->ports[0].info.physical_state = PHYSICAL_LINK_UP;
	device->ports[0].info.speed_ext_active = model->speed_ext;
	device->garbage = random_below(device->fabric->world, UINT64_MAX);
	g_array_set_size(device->lft, 0);
	g_array_set_size(device->mft, 0);
}

void device_set_power(struct device *device, bool on)
{
	if (device->is_on == on)
		return;
	if (device->fabric->world->now_us)
		TRACE(device->fabric->world, TRACE_EVENTS, "== %s switched %s", device->name,
		      on ? "on" : "off");
	device->is_on = on;
	event_stop(&device->trap.repeat);
	for (unsigned number = 0; number <= device->port_count; number++) {
		link_reset(&device->ports[number]);
		blank_port(&device->ports[number]);
	}
	if (device->is_switch)
		blank_switch(device);
}

void device_set_sickness(struct device *device, struct sickness sickness)
{
	TRACE(device->fabric->world, TRACE_EVENTS,
	      "== %s's agent%s%s%s%s takes %" PRIu64 " us more, %" PRIu64 " for SL-to-VL, %" PRIu64
	      " in transit",
	      device->name, sickness.is_mute ? " is mute," : "",
	      sickness.drops_sets ? " drops Sets," : "",
	      sickness.refuses_sets ? " refuses Sets," : "",
	      sickness.refuses_optimized_sl_to_vl ? " refuses the optimised SL-to-VL Set," : "",
	      sickness.delay_us, sickness.optimized_sl_to_vl_us, sickness.transit_us);
	device->sickness = sickness;
	device->smps_harmed = 0;
}

struct device *device_new(struct fabric *fabric, bool is_switch, unsigned port_count,
			  const struct model *model)
{
	struct device *device =
		g_malloc0(sizeof *device + (port_count + 1) * sizeof *device->ports);

	assert(port_count <= PORTS_MAX);
	device->fabric = fabric;
	device->index = fabric->devices->len;
	device->is_switch = is_switch;
	device->model = *model;
	device->port_count = port_count;
	/* The order of GUIDs says nothing of the cabling, and differs from seed to seed. */
	device->guid = UINT64_C(0x0002c9) << 40 | random_below(fabric->world, 1 << 16) << 24 |
		       device->index << 4;
	g_snprintf(device->name, sizeof device->name, "%s%u", is_switch ? "switch" : "host",
		   is_switch ? fabric->switches->len : device->index - fabric->switches->len);
	trap_init(device);
	for (unsigned number = 0; number <= port_count; number++) {
		struct sim_port *port = &device->ports[number];

		port->device = device;
		port->number = number;
		port->guid = is_switch == !number ? device->guid + number : 0;
		event_init(&port->training, fabric->world, finish_training, port);
	}
	g_ptr_array_add(fabric->devices, device);
	if (is_switch) {
		device->lft = g_array_new(FALSE, FALSE, sizeof(uint8_t));
		device->mft = g_array_new(FALSE, FALSE, sizeof(uint16_t));
		g_ptr_array_add(fabric->switches, device);
	}
	return device;
}

static void spread_island(struct device *first, GPtrArray *pending)
{
	first->island = first->index + 1;
	g_ptr_array_add(pending, first);
	while (pending->len) {
		struct device *device = g_ptr_array_steal_index_fast(pending, pending->len - 1);

		for (unsigned number = 1; number <= device->port_count; number++) {
			struct sim_port *port = &device->ports[number];

			if (!link_is_up(port) || port->far->device->island)
				continue;
			port->far->device->island = first->island;
			if (port->far->device->is_switch)
				g_ptr_array_add(pending, port->far->device);
		}
	}
}

/* Switches are built first, so an adapter starts an island only if no switch is cabled to it. */
unsigned device_island(struct device *device)
{
	struct fabric *fabric = device->fabric;

	if (!fabric->islands_are_known) {
		g_autoptr(GPtrArray) pending = g_ptr_array_new();

		EACH_ITEM(struct device, each, fabric->devices)
			each->island = 0;
		EACH_ITEM(struct device, each, fabric->devices)
			if (!each->island)
				spread_island(each, pending);
		fabric->islands_are_known = true;
	}
	return device->island;
}

void cables_swap(struct sim_port *one, struct sim_port *other)
{
	struct sim_port *first = one->far, *second = other->far;

	cable_remove(one);
	cable_remove(other);
	cable_connect(one, second);
	cable_connect(other, first);
}

bool port_has_routes(const struct sim_port *port)
{
	for (unsigned lid = 1; lid <= port->device->switch_info.lft_top; lid++)
		if (switch_route(port->device, lid) == port->number)
			return true;
	return false;
}

int slot_of(const struct sim_port *port, uint16_t key)
{
	for (int slot = 0; slot < PORT_PKEYS_MAX; slot++)
		if (port->pkeys[slot] == key)
			return slot;
	return -1;
}
