#include "tests/sim/sma.h"

#include "tests/sim/host.h"

#include <string.h>

static bool is_set(const struct packet *packet)
{
	return packet->header.method == METHOD_SET;
}

uint16_t sma_reject(const struct packet *packet, const char *why)
{
	struct fabric *fabric = packet->to->device->fabric;

	if (is_set(packet))
		fabric_note_violation(fabric, &fabric->counts.illegal_sets,
				      "%s rejects Set %04x/%x from %s: %s",
				      packet->to->device->name, packet->header.attribute,
				      packet->header.modifier, packet->from->device->name, why);
	return STATUS_INVALID_FIELD;
}

static uint16_t serve_description(struct packet *packet)
{
	g_strlcpy(memset(smp_data(packet), 0, SMP_DATA_SIZE), packet->to->device->name,
		  NODE_DESCRIPTION_SIZE);
	return 0;
}

static uint16_t serve_node_info(struct packet *packet)
{
	const struct device *device = packet->to->device;
	struct node_info info = { .base_version = MAD_BASE_VERSION,
				  .class_version = SMP_CLASS_VERSION,
				  .type = device->is_switch ? NODE_SWITCH : NODE_CA,
				  .port_count = device->port_count,
				  .system_guid = device->guid,
				  .node_guid = device->guid,
				  .port_guid = addressed_port(packet->to)->guid,
				  .partition_cap = device->model.partition_cap,
				  .device_id = device->model.device_id,
				  .local_port = packet->to->number,
				  .vendor_id = device->guid >> 40 };

	wire_encode(&node_info_layout, &info, smp_data(packet));
	return 0;
}

static uint16_t set_switch_info(const struct packet *packet, const struct switch_info *wanted)
{
	struct device *device = packet->to->device;
	struct switch_info *info = &device->switch_info;

	if (device->model.refuses_mft_top && wanted->mft_top)
		return STATUS_INVALID_FIELD;
	info->life_time = wanted->life_time;
	info->port_state_change &= !wanted->port_state_change;
	if (wanted->lft_top >= info->lft_cap)
		return sma_reject(packet, "LinearFDBTop is past the table");
	if (wanted->lft_top < info->lft_top &&
	    wanted->lft_top + 1U < device->fabric->steady_lids->len)
		fabric_disturb(device->fabric, DISTURBED_BY_ROUTE_CHANGE, device);
	info->lft_top = wanted->lft_top;
	if (!device->model.has_mft_top)
		return 0;
	if (wanted->mft_top >= MLID_FIRST + info->mft_cap)
		return sma_reject(packet, "MulticastFDBTop is past the table");

	unsigned old_top = info->mft_top;

	info->mft_top = wanted->mft_top;
	for (unsigned mlid = MAX(info->mft_top + 1, MLID_FIRST); mlid <= old_top; mlid++)
		if (device->fabric->observer.mft_changed)
			device->fabric->observer.mft_changed(device->fabric->observer.context,
							     mlid);
	return 0;
}

static uint16_t serve_switch_info(struct packet *packet)
{
	struct switch_info wanted;
	uint16_t status = 0;

	if (is_set(packet)) {
		wire_decode(&switch_info_layout, smp_data(packet), &wanted);
		status = set_switch_info(packet, &wanted);
	}
	wire_encode(&switch_info_layout, &packet->to->device->switch_info, smp_data(packet));
	return status;
}

static uint16_t serve_guids(struct packet *packet)
{
	struct sim_port *port = addressed_port(packet->to);
	uint64_t first = (uint64_t)packet->header.modifier * GUID_BLOCK_SIZE;
	struct guid_block block;

	if (first >= port->info.guid_cap)
		return sma_reject(packet, "no such GUID block");
	wire_decode(&guid_block_layout, smp_data(packet), &block);
	for (unsigned i = 0, index = first; i < GUID_BLOCK_SIZE; i++, index++) {
		if (is_set(packet) && index && index < port->info.guid_cap &&
		    port->guids[index] != block.guids[i]) {
			if (!port->is_exempt && !port->device->fabric->stray_alias_sets &&
			    host_uses_alias(port->host, port->guids[index]))
				fabric_disturb(port->device->fabric, DISTURBED_BY_ALIAS_CHANGE,
					       port->device);
			port->guids[index] = block.guids[i];
		}
		block.guids[i] = port->guids[index];
	}
	wire_encode(&guid_block_layout, &block, smp_data(packet));
	return 0;
}

static bool write_pkey(struct sim_port *port, unsigned slot, uint16_t key)
{
	uint16_t old = port->pkeys[slot];

	if (old == key)
		return false;

	const struct fabric *fabric = port->device->fabric;
	bool was_asked = fabric->observer.pkey_written &&
			 fabric->observer.pkey_written(fabric->observer.context, port, old, key);

	if (port->host && !port->is_exempt && !was_asked &&
	    (old & PKEY_FULL || old == PKEY_DEFAULT))
		fabric_disturb(port->device->fabric, DISTURBED_BY_PKEY_CHANGE, port->device);
	port->pkeys[slot] = key;
	return true;
}

static uint16_t serve_pkeys(struct packet *packet)
{
	struct device *device = packet->to->device;
	unsigned number = device->is_switch ? packet->header.modifier >> 16 : packet->to->number;
	unsigned first = (packet->header.modifier & 0xffff) * PKEY_BLOCK_SIZE;
	unsigned capacity = device->is_switch && number ? device->model.enforcement_cap
							: device->model.partition_cap;
	struct pkey_block block;
	bool changed = false;

	if (number > device->port_count || first >= capacity)
		return sma_reject(packet, "no such P_Key block");
	if (is_set(packet) && device->sickness.refuses_pkeys)
		return STATUS_INVALID_FIELD;

	struct sim_port *port = &device->ports[number];

	wire_decode(&pkey_block_layout, smp_data(packet), &block);
	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++) {
		if (is_set(packet) && first + i < capacity)
			changed |= write_pkey(port, first + i, block.keys[i]);
		block.keys[i] = port->pkeys[first + i];
	}
	wire_encode(&pkey_block_layout, &block, smp_data(packet));
	if (!changed || device->model.raises_no_pkey_event)
		return 0;
	port->pkey_events++;
	if (port->host)
		host_notice(port->host, HOST_PKEY_CHANGE);
	return 0;
}

static uint16_t serve_lft(struct packet *packet)
{
	struct device *device = packet->to->device;
	uint32_t block = packet->header.modifier;

	if (block >= device->switch_info.lft_cap / LFT_BLOCK_SIZE)
		return sma_reject(packet, "no such LFT block");
	if (is_set(packet) && device->oddities.ignores_lft_above_top &&
	    block * LFT_BLOCK_SIZE > device->switch_info.lft_top)
		return 0;
	if (is_set(packet) && !device->oddities.keeps_its_routes)
		lft_write(device, block, smp_data(packet));
	else
		for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
			smp_data(packet)[i] = lft_entry(device, block * LFT_BLOCK_SIZE + i);
	return 0;
}

static uint16_t serve_mft(struct packet *packet)
{
	struct device *device = packet->to->device;
	unsigned block = packet->header.modifier & 0x1ff, position = packet->header.modifier >> 28;
	struct mft_block entries;

	if (block >= device->switch_info.mft_cap / MFT_BLOCK_SIZE ||
	    position > device->port_count / MFT_PORTS_PER_POSITION)
		return sma_reject(packet, "no such MFT block");
	if (is_set(packet)) {
		wire_decode(&mft_block_layout, smp_data(packet), &entries);
		mft_write(device, block, position, &entries);
		return 0;
	}
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		entries.masks[i] =
			mft_entry(device, MLID_FIRST + block * MFT_BLOCK_SIZE + i, position);
	wire_encode(&mft_block_layout, &entries, smp_data(packet));
	return 0;
}

static const struct {
	uint16_t (*serve)(struct packet *packet);
	bool is_read_only, needs_switch;
} attributes[] = {
	[SMP_NODE_DESCRIPTION] = { serve_description, .is_read_only = true },
	[SMP_NODE_INFO] = { serve_node_info, .is_read_only = true },
	[SMP_SWITCH_INFO] = { serve_switch_info, .needs_switch = true },
	[SMP_GUID_INFO] = { .serve = serve_guids },
	[SMP_PORT_INFO] = { .serve = sma_port_info },
	[SMP_PKEY_TABLE] = { .serve = serve_pkeys },
	[SMP_SL_TO_VL_TABLE] = { .serve = sma_sl_to_vl },
	[SMP_VL_ARBITRATION] = { .serve = sma_arbitration },
	[SMP_LFT] = { serve_lft, .needs_switch = true },
	[SMP_MFT] = { serve_mft, .needs_switch = true },
};

static uint16_t serve_attribute(struct packet *packet)
{
	uint16_t id = packet->header.attribute;

	if (id >= G_N_ELEMENTS(attributes) || !attributes[id].serve)
		return STATUS_UNSUPPORTED_ATTRIBUTE;
	if ((attributes[id].needs_switch && !packet->to->device->is_switch) ||
	    (attributes[id].is_read_only && is_set(packet))) {
		sma_reject(packet, "this device has no such attribute to write");
		return STATUS_UNSUPPORTED_ATTRIBUTE;
	}

	const struct device *device = packet->to->device;

	if (is_set(packet) && (device->sickness.refuses_sets ||
			       (device->fabric->refuses && device->fabric->refuses(packet))))
		return STATUS_INVALID_FIELD;
	return attributes[id].serve(packet);
}

static bool passes_m_key_check(const struct packet *packet)
{
	struct sim_port *port = addressed_port(packet->to);
	struct fabric *fabric = port->device->fabric;
	struct port_info *info = &port->info;

	if (port->m_key_lease_ends_us && fabric->world->now_us >= port->m_key_lease_ends_us)
		info->m_key_protection = 0;
	if (!info->m_key || bytes_load(packet->bytes + MAD_HEADER_SIZE, 8) == info->m_key) {
		port->m_key_lease_ends_us = 0;
		return true;
	}
	if (packet->header.method == METHOD_GET && info->m_key_protection < 2)
		return true;
	info->m_key_violations++;
	fabric->counts.m_key_violations++;
	if (info->m_key_lease_s && !port->m_key_lease_ends_us)
		port->m_key_lease_ends_us = fabric->world->now_us + SECONDS(info->m_key_lease_s);
	if (packet->header.method != METHOD_TRAP_REPRESS)
		trap_send_once(port, TRAP_BAD_M_KEY);
	return false;
}

static bool is_ignored(const struct packet *packet)
{
	const struct sickness *sickness = &packet->to->device->sickness;

	return sickness->is_mute || (sickness->drops_sets && is_set(packet));
}

void sma_serve(struct packet *packet)
{
	struct device *device = packet->to->device;

	if (!device->is_on || is_ignored(packet) || !passes_m_key_check(packet)) {
		g_free(packet);
	} else if (packet->header.method == METHOD_TRAP_REPRESS) {
		trap_repress(device, packet->header.tid);
		g_free(packet);
	} else {
		device->fabric->counts.smps++;
		device->fabric->counts.sets += is_set(packet);
		packet_answer(packet, serve_attribute(packet));
	}
}

static void reach_head_of_queue(void *context)
{
	struct packet *packet = context;

	packet->to->device->sma_queued--;
	sma_serve(packet);
}

/* Its refusal is no sign of a sick agent. */
static bool is_vl_table(const struct packet *packet)
{
	return packet->header.attribute == SMP_SL_TO_VL_TABLE ||
	       packet->header.attribute == SMP_VL_ARBITRATION;
}

static bool is_harmed(const struct packet *packet)
{
	const struct sickness *sickness = &packet->to->device->sickness;

	return packet->header.method != METHOD_TRAP_REPRESS &&
	       (is_ignored(packet) || sickness->delay_us ||
		(sickness->refuses_sets && is_set(packet) && !is_vl_table(packet)));
}

static void note_harm(struct device *device, const uint8_t *path)
{
	uint64_t now_us = device->fabric->world->now_us;

	if (!device->smps_harmed++)
		device->first_harmed_us = now_us;
	if (memcmp(device->harmed_path, path, sizeof device->harmed_path) != 0)
		device->harmed_path_since_us = now_us;
	memcpy(device->harmed_path, path, sizeof device->harmed_path);
}

void sma_receive(struct packet *packet)
{
	struct device *device = packet->to->device;
	struct fabric *fabric = device->fabric;
	uint64_t now_us = fabric->world->now_us;
	uint64_t wait_us = MAX(device->sma_free_us, now_us) - now_us;
	uint64_t service_us = fabric->sma_service_us + device->sickness.delay_us;

	device->smps_received++;
	if (is_harmed(packet))
		note_harm(device, smp_initial_path(packet));
	if (is_ignored(packet)) {
		g_free(packet);
		return;
	}
	if (packet_is_optimized_sl_to_vl(packet))
		service_us += device->sickness.optimized_sl_to_vl_us;
	if (device->sma_queued >= fabric->vl15_queue) {
		fabric->counts.vl15_drops++;
		TRACE(fabric->world, TRACE_WRITES, "    %s: VL15 is full", device->name);
		g_free(packet);
		return;
	}
	device->sma_queued++;
	device->sma_free_us = now_us + wait_us + service_us;
	packet->event.run = reach_head_of_queue;
	event_start(&packet->event, wait_us + service_us);
}
