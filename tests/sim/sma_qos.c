/* The SL-to-VL and VL arbitration tables. They are stored, and only audits read them. */
#include "tests/sim/sma.h"

#include <string.h>

#define FROM_EVERY_PORT (UINT32_C(1) << 17)

/* NULL if the modifier names no port with VLs of its own. */
static struct sim_port *egress_of(const struct packet *packet)
{
	struct device *device = packet->to->device;
	unsigned number = packet->header.modifier & 0xff;

	if (!device->is_switch)
		return packet->to;
	if (number > device->port_count || (!number && !device->model.has_enhanced_port0))
		return NULL;
	return &device->ports[number];
}

bool packet_is_optimized_sl_to_vl(const struct packet *packet)
{
	return packet->header.method == METHOD_SET &&
	       packet->header.attribute == SMP_SL_TO_VL_TABLE &&
	       packet->header.modifier & FROM_EVERY_PORT;
}

uint16_t sma_sl_to_vl(struct packet *packet)
{
	struct device *device = packet->to->device;
	struct sim_port *port = egress_of(packet);
	bool is_for_all = packet->header.modifier & FROM_EVERY_PORT;
	unsigned input = device->is_switch ? packet->header.modifier >> 8 & 0xff : 0;

	if (!port || input > device->port_count ||
	    (is_for_all && !device->switch_info.optimized_sl_to_vl))
		return sma_reject(packet, "no such SL-to-VL table");
	if (device->oddities.refuses_sl_to_vl ||
	    (is_for_all && device->sickness.refuses_optimized_sl_to_vl))
		return STATUS_INVALID_FIELD;
	if (!port->sl_to_vl)
		port->sl_to_vl = g_new0(uint64_t, device->port_count + 1);
	for (unsigned i = 0; packet->header.method == METHOD_SET && i <= device->port_count; i++)
		if (is_for_all || i == input)
			port->sl_to_vl[i] = bytes_load(smp_data(packet), 8);
	bytes_store(smp_data(packet), 8, port->sl_to_vl[input]);
	return 0;
}

uint16_t sma_arbitration(struct packet *packet)
{
	struct sim_port *port = egress_of(packet);
	unsigned block = packet->header.modifier >> 16;

	if (!port || port->info.vl_cap == 1 || (block != 1 && block != 3))
		return sma_reject(packet, "no such VL arbitration block");
	if (port->device->oddities.refuses_arbitration)
		return STATUS_INVALID_FIELD;

	uint8_t *table = port->arbitration[block / 2];

	if (packet->header.method == METHOD_SET)
		memcpy(table, smp_data(packet), sizeof *port->arbitration);
	memcpy(memset(smp_data(packet), 0, SMP_DATA_SIZE), table, sizeof *port->arbitration);
	return 0;
}
