/* PortCounters. Other tools read them too, so an SM that resets them fails the run. */
#include "tests/sim/sma.h"

enum {
	PORT_COUNTERS = 0x12
};

static unsigned shown(const struct sim_port *port, enum port_counter counter)
{
	return MIN(port->errors[counter], port_counter_max(counter));
}

static uint16_t read_counters(struct packet *packet)
{
	const struct device *device = packet->to->device;
	uint8_t *data = smp_data(packet);

	if (packet->header.method != METHOD_GET)
		return sma_reject(packet, "the counters are not the SM's to reset");
	if (packet->header.attribute != PORT_COUNTERS)
		return STATUS_UNSUPPORTED_ATTRIBUTE;
	if (data[1] > device->port_count)
		return STATUS_INVALID_FIELD;

	const struct sim_port *port = &device->ports[data[1]];

	bytes_store(data + 4, 2, shown(port, COUNT_SYMBOL_ERRORS));
	data[6] = shown(port, COUNT_LINK_RECOVERIES);
	data[7] = shown(port, COUNT_LINK_DOWNED);
	bytes_store(data + 8, 2, shown(port, COUNT_RECEIVE_ERRORS));
	bytes_store(data + 10, 2, shown(port, COUNT_REMOTE_ERRORS));
	bytes_store(data + 12, 2, shown(port, COUNT_RELAY_ERRORS));
	bytes_store(data + 14, 2, shown(port, COUNT_TRANSMIT_DISCARDS));
	data[19] = shown(port, COUNT_INTEGRITY_ERRORS) << 4 | shown(port, COUNT_BUFFER_OVERRUNS);
	return 0;
}

void pma_serve(struct packet *packet)
{
	packet_answer(packet, read_counters(packet));
}
